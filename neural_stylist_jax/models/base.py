"""The one interface that training, evaluation and the stylist know."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from data_builders.errors import InputError
from neural_stylist_jax.layers.basic import dropout
from neural_stylist_jax.layers.norms import masked_mean
from neural_stylist_jax.layers.pairs import pair_mean, sides
from neural_stylist_jax.losses.objective import Embeddings, Objective, Verdict

__all__ = [
    "LEVELS",
    "MODELS",
    "Items",
    "Levels",
    "OutfitModel",
    "PairModel",
    "Projection",
    "Shots",
    "Spec",
    "register_model",
]

LEVELS = ("level1", "level2", "level3", "level4")


class Spec(NamedTuple):
    """What the data and the backbone decide."""

    types: int
    classes: int
    widths: tuple[int, ...]
    words: int
    labelled: bool  # Whether grades are learned from labels, not from drawn negatives.
    attributes: tuple[tuple[str, int], ...] = ()  # The name and width of each of `--features`.
    finetuned: bool = False  # Whether training sees photos, and so can alter them.


class Items(NamedTuple):
    levels: list[Array]  # Four of [N, width], standardised
    palettes: Array  # [N, 25]
    types: Array  # [N]
    attributes: Mapping[str, Array] = {}  # By name, [N, width]: one-hot, or zero where unknown.
    present: Array | None = None  # [N] false for a batch's padding. None: there is none.
    words: Array | None = None  # [N, W] ids in the title, 0 for none. None: no item has a title.


class Shots(NamedTuple):
    """A batch's photos as fine-tuning sees them, or one device's share of them."""

    pixels: Array  # [N, side, side, 3], from 0 to 255
    keys: Array  # [N] random keys, one a photo
    maps: list[Array]  # The backbone's four levels before pooling, each [N, ..., width]
    # The features of other pictures, of any one size: one for each photo, or several such sets.
    encode: Callable[[Array], Array]


class OutfitModel(nn.Module):
    """Embeds items one at a time, then judges outfits of embeddings. Its fields are options."""

    spec: Spec

    # Its own defaults for some training settings: see `runs.recipes`.
    recipe: ClassVar[Mapping[str, Any]] = {}
    # The options that may differ from those of the run in `--init_from`.
    changeable: ClassVar[tuple[str, ...]] = ()

    @property
    def retrieves(self) -> bool:
        """Whether it has `affinity`, which ranks candidates without judging each outfit."""
        return False

    @nn.nowrap
    def objective(self) -> Objective:
        raise NotImplementedError

    @nn.nowrap
    def grown(self, path: tuple[str, ...], earlier: np.ndarray, fresh: np.ndarray) -> np.ndarray:
        """A variable of a run with fewer types, in its new shape. New types are numbered last."""
        value = np.array(fresh)
        if path[-1] == "kernel":  # New inputs start silent, so the layer computes what it did.
            value[len(earlier) :] = 0
        value[tuple(map(slice, earlier.shape))] = earlier
        return value

    @nn.nowrap
    def study(self, shots: Shots) -> Mapping[str, Array]:
        """When fine-tuning: what its terms need of each photo. They get it as `batch.studies`."""
        return {}

    def __call__(self, items: Items, outfits: Array, mask: Array, train: bool = False) -> Verdict:
        """`outfits` [B, L] index the items, and `mask` marks their filled slots."""
        worn = jax.tree.map(lambda table: table[outfits], self.embed(items, train))
        return self.judge(worn, items.types[outfits], mask, train)

    def embed(self, items: Items, train: bool) -> Embeddings:
        raise NotImplementedError

    def judge(self, worn: Embeddings, types: Array, mask: Array, train: bool) -> Verdict:
        """All arguments are [outfits, slots, ...]. Empty slots hold arbitrary finite values."""
        raise NotImplementedError


class PairModel(OutfitModel):
    """A model with a pair space. By default an outfit scores the mean of its pairs."""

    @property
    def retrieves(self) -> bool:
        return True

    def compare(self, a: Embeddings, b: Embeddings, type_a: Array, type_b: Array) -> Array:
        """How well b goes with a. Leading axes broadcast; higher is better."""
        raise NotImplementedError

    def extras(self) -> dict[str, Array]:
        return {}

    def judge(self, worn: Embeddings, types: Array, mask: Array, train: bool) -> Verdict:
        a, b = ({name: sides(x)[side] for name, x in worn.items()} for side in (0, 1))
        scores = pair_mean(self.compare(a, b, *sides(types)), mask)
        return Verdict(scores[:, None], extras=self.extras())

    def affinity(
        self,
        worn: Embeddings,
        types: Array,
        mask: Array,
        candidates: Embeddings,
        kind: Array,
        aspect: str,
    ) -> Array:
        """Ranks candidates [N, ...] of type `kind` for one outfit [L, ...], for search."""
        a = jax.tree.map(lambda x: x[:, None], worn)
        b = jax.tree.map(lambda x: x[None], candidates)
        return masked_mean(self.compare(a, b, types[:, None], jnp.full((1, 1), kind)), mask, 0)


class Projection(nn.Module):
    """Dropout and a linear layer: how the papers' models read backbone features."""

    width: int
    rate: float

    @nn.compact
    def __call__(self, features: Array, train: bool) -> Array:
        return nn.Dense(self.width)(dropout(self, features, self.rate, train))


class Levels(nn.Module):
    """Projects each level to `width`. At 0, as in the papers, only level 4 is, to 1000."""

    spec: Spec
    width: int
    rate: float

    @property
    def widths(self) -> tuple[int, ...]:
        return (self.width,) * 4 if self.width else (*self.spec.widths[:3], 1000)

    @nn.compact
    def __call__(self, items: Items, train: bool) -> Embeddings:
        return {
            name: Projection(width, self.rate)(x, train) if self.width or name == "level4" else x
            for name, width, x in zip(LEVELS, self.widths, items.levels, strict=True)
        }


MODELS: dict[str, type[OutfitModel]] = {}


def register_model[M: type[OutfitModel]](name: str) -> Callable[[M], M]:
    if not isinstance(name, str):
        raise InputError('register_model needs a name, as in @register_model("mine")')

    def register(model: M) -> M:
        MODELS[name] = model
        return model

    return register
