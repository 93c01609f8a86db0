"""OutfitTransformer (Sarkar et al., 2023): a Transformer reads the items behind a task's token.

Only the abstract was at hand. The rest follows third parties' ports; see docs/models.md.
"""

from typing import Literal, Protocol, runtime_checkable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.layers.attention import Transformer
from neural_stylist_jax.layers.basic import MLP
from neural_stylist_jax.layers.norms import masked_mean, norm, unit
from neural_stylist_jax.layers.pairs import pair_mask
from neural_stylist_jax.losses import functions
from neural_stylist_jax.losses.in_batch import rival_sets
from neural_stylist_jax.losses.needs import require
from neural_stylist_jax.losses.objective import (
    Embeddings,
    Objective,
    Outputs,
    Verdict,
    register_loss,
)
from neural_stylist_jax.models.base import Items, OutfitModel, Projection, register_model

__all__ = ["OutfitTransformer", "Queries", "set_ranking"]

_NEGATIVES = 10
_LENGTH = 8.0  # Of an item. Left free, it shrinks under the hinge on the nearest negative.
_UNTITLED = 0.3  # How often training hides a title, since an upload has none.


@runtime_checkable
class Queries(Protocol):
    def query(self, worn: Array, mask: Array, kinds: Array) -> Array: ...


@register_model("outfit_transformer")
class OutfitTransformer(OutfitModel):
    width: int = 128  # Half for the photo, and half for the title.
    layers: int = 2  # Ports have 6,
    heads: int = 4  # with 16 heads.
    # The paper trains `compatibility`, and then `retrieval` from it. `both` trains them at once.
    stage: Literal["both", "compatibility", "retrieval"] = "both"
    titles: bool = True
    residual: bool = True  # Whether a query starts from the outfit's mean item. Not in the paper.
    dropout: float = 0.05

    recipe = {"epochs": 24, "batch_size": 128, "learning_rate": 3e-3, "weight_decay": 0.5}
    changeable = ("stage",)

    @property
    def retrieves(self) -> bool:
        return self.stage != "compatibility"

    @nn.nowrap
    def objective(self) -> Objective:
        stages = {"compatibility": {"focal": 1.0}, "retrieval": {"set_ranking": 1.0}}
        return Objective(stages.get(self.stage, {"focal": 1.0, "set_ranking": 0.1}))

    def setup(self) -> None:
        half, token = self.width // 2, nn.initializers.normal(1.0)
        self.project = Projection(half, self.dropout)
        self.words = nn.Embed(self.spec.words + 1, half)
        self.encoder = Transformer(self.layers, self.heads, expansion=2)
        self.outfit_token = self.param("outfit_token", token, (1, 2 * half))
        self.grader = MLP((self.width, self.spec.classes))
        # A target token is like an item: a picture of nothing, and the name of a type.
        self.no_picture = self.param("no_picture", token, (1, half))
        self.type_names = nn.Embed(self.spec.types, half, embedding_init=token)
        self.seeker = MLP((self.width, 2 * half))

    def embed(self, items: Items, train: bool) -> Embeddings:
        picture = self.project(items.levels[3], train)
        words = jnp.zeros((len(picture), 1), int) if items.words is None else items.words
        read = (words > 0) & self.titles
        if train:
            read &= jax.random.bernoulli(self.make_rng("dropout"), 1 - _UNTITLED, (len(words), 1))
        both = jnp.concatenate([picture, masked_mean(self.words(words), read, 1)], -1)
        return {"item": _LENGTH * unit(both)}

    def _read(self, tokens: Array, worn: Array, mask: Array) -> Array:
        """The encoder's output for one token [B, width] that goes before each outfit."""
        tokens = jnp.concatenate([tokens[:, None], worn], 1)
        return self.encoder(tokens, jnp.pad(mask, ((0, 0), (1, 0)), constant_values=True))[0][:, 0]

    def query(self, worn: Array, mask: Array, kinds: Array) -> Array:
        """[B, width]: where the item that each outfit lacks should lie. It knows only the type."""
        target = jnp.concatenate(
            [self.no_picture.repeat(len(kinds), 0), self.type_names(kinds)], -1
        )
        wanted = self.seeker(self._read(target, worn, mask))
        return wanted + masked_mean(worn, mask, 1) if self.residual else wanted

    def judge(self, worn: Embeddings, types: Array, mask: Array, train: bool) -> Verdict:
        items = worn["item"]
        if self.stage == "retrieval":
            return Verdict(-self._mean_distance(items, types, mask)[:, None])
        if self.retrieves and self.is_initializing():
            self.query(items, mask, types[:, 0])
        return Verdict(self.grader(self._read(self.outfit_token.repeat(len(mask), 0), items, mask)))

    def _mean_distance(self, items: Array, types: Array, mask: Array) -> Array:
        """From each item to the query that the rest of its outfit makes for it."""
        slots = mask.shape[1]
        rests = pair_mask(mask).reshape(-1, slots)
        queries = self.query(items.repeat(slots, 0), rests, types.ravel()).reshape(items.shape)
        return masked_mean(norm(queries - items), mask, 1)

    def affinity(
        self,
        worn: Embeddings,
        types: Array,
        mask: Array,
        candidates: Embeddings,
        kind: Array,
        aspect: str,
    ) -> Array:
        """No candidate passes through the encoder, so a catalogue is indexed once."""
        return -norm(candidates["item"] - self.query(worn["item"][None], mask[None], kind[None]))


@register_loss("set_ranking")
def set_ranking(outputs: Outputs, batch: Batch) -> Array:
    """Takes out each outfit's first item, which is a random one, and has the rest ask for it."""
    model: Queries = require(outputs.model, Queries)
    items, answers = outputs.embeddings["item"], batch.outfits[:, 0]
    queries = model.query(items[batch.outfits[:, 1:]], batch.mask[:, 1:], batch.types[answers])
    rivals, exist = rival_sets(batch, _NEGATIVES)
    near, far = norm(queries - items[answers]), norm(queries[:, None] - items[rivals[:, 0]])
    return functions.set_ranking(near, far, mask=exist[:, 0])
