"""Our default model: SAT's type-pair space on each of MLCC's levels, under MLCC's attention."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.layers.attention import Transformer
from neural_stylist_jax.layers.basic import MLP, dropout
from neural_stylist_jax.layers.color import histogram
from neural_stylist_jax.layers.norms import masked_mean, unit
from neural_stylist_jax.layers.pairs import pair_index, pair_mask, pair_mean, sides, triangle
from neural_stylist_jax.losses.objective import Embeddings, Objective, Verdict
from neural_stylist_jax.models.base import LEVELS, Items, PairModel, register_model

__all__ = ["StylistModel"]

_SPACES = {"overall": LEVELS, "color": ("palette",)}


class _PairWeights(nn.Module):
    """A weight on each dimension for each pair of types, times that pair's temperature."""

    types: int
    width: int

    def setup(self) -> None:
        pairs = self.types * (self.types + 1) // 2
        weights = self.param("table", nn.initializers.ones, (pairs, self.width + 1))
        # The last column is the temperature's logarithm, scaled so that it learns in few steps.
        self.table = 1.5 * weights[:, :-1] * jnp.exp(10 * (weights[:, -1:] - 1))

    def __call__(self, a: Array, b: Array) -> Array:
        return self.table[pair_index(a, b)]


class _Head(nn.Module):
    """Attends over the items, each told how well it fits the rest."""

    types: int
    classes: int
    width: int = 64

    @nn.compact
    def __call__(self, x: Array, fits: Array, types: Array, mask: Array) -> Array:
        tokens = (
            nn.Dense(self.width)(x)
            + nn.Dense(self.width)(fits)
            + nn.Embed(self.types, self.width)(types)
        )
        return nn.Dense(self.classes)(masked_mean(Transformer(layers=1)(tokens, mask)[0], mask, 1))


@register_model("stylist")
class StylistModel(PairModel):
    """Each level learns its own pair space, so that their mean is an ensemble."""

    width: int = 192
    hidden: int = 512
    dropout: float = 0.25

    recipe = {
        "backbone": "siglip",
        "epochs": 12,
        "batch_size": 128,
        "learning_rate": 1.5e-3,
        "weight_decay": 3.0,
    }

    @nn.nowrap
    def objective(self) -> Objective:
        return Objective({"fill_in": 1.0, "classify": 0.1, "color": 0.1})

    def setup(self) -> None:
        shapes = dict.fromkeys(LEVELS, (self.hidden, self.width)) | {"palette": (128, 32)}
        self.towers = {name: MLP(shape) for name, shape in shapes.items()}
        self.metrics = {
            name: _PairWeights(self.spec.types, shape[1]) for name, shape in shapes.items()
        }
        self.heads = {aspect: _Head(self.spec.types, self.spec.classes) for aspect in _SPACES}

    def embed(self, items: Items, train: bool) -> Embeddings:
        colors = histogram(items.palettes)
        levels = zip(LEVELS, items.levels, strict=True)
        inputs = {
            name: jnp.concatenate([dropout(self, x, self.dropout, train), colors], -1)
            for name, x in levels
        }
        return {
            name: unit(self.towers[name](x)) for name, x in (inputs | {"palette": colors}).items()
        }

    def _similarity(self, name: str, a: Array, b: Array, type_a: Array, type_b: Array) -> Array:
        return (a * b * self.metrics[name](type_a, type_b)).sum(-1)

    def compare(self, a: Embeddings, b: Embeddings, type_a: Array, type_b: Array) -> Array:
        return jnp.stack([self._similarity(n, a[n], b[n], type_a, type_b) for n in LEVELS]).mean(0)

    def _query(self, name: str, worn: Array, types: Array, context: Array, kinds: Array) -> Array:
        """The context [..., L] as one vector, whose product with an item of `kinds` scores it."""
        weighted = jnp.where(context[..., None], worn * self.metrics[name](types, kinds), 0)
        return weighted.sum(-2) * jnp.sqrt(4 / jnp.maximum(context.sum(-1, keepdims=True), 1))

    def blank_scores(
        self, items: Embeddings, outfits: Array, types: Array, mask: Array
    ) -> list[Array]:
        """For each space, [B, L, N]: every item's score for every slot, given the other slots."""
        kinds, others = sides(types[outfits])
        return [
            self._query(n, x[outfits][:, None], others, pair_mask(mask), kinds) @ x.T
            for n, x in items.items()
        ]

    def affinity(
        self,
        worn: Embeddings,
        types: Array,
        mask: Array,
        candidates: Embeddings,
        kind: Array,
        aspect: str,
    ) -> Array:
        """One matrix product a level."""
        return jnp.stack(
            [
                candidates[n] @ self._query(n, worn[n], types, mask, kind[None])
                for n in _SPACES[aspect]
            ]
        ).mean(0)

    def judge(self, worn: Embeddings, types: Array, mask: Array, train: bool) -> Verdict:
        i, j, square = triangle(mask.shape[1])
        kinds, verdicts = (types[:, i], types[:, j]), {}
        for aspect, names in _SPACES.items():
            found = [self._similarity(n, worn[n][:, i], worn[n][:, j], *kinds) for n in names]
            pairs = jnp.stack(found, -1)[:, square]
            inputs = (
                jnp.concatenate([worn[n] for n in names], -1),
                masked_mean(pairs, pair_mask(mask), 2),
            )
            # Calibration weighs the head against the pair space, on validation.
            outputs = (
                self.heads[aspect](*inputs, types, mask),
                pair_mean(pairs.mean(-1, keepdims=True), mask),
            )
            verdicts[aspect] = Verdict(jnp.concatenate(outputs, -1))
        return verdicts["overall"]._replace(color=verdicts["color"])
