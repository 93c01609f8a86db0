"""Pairs of items: which exist, their type-pair masks, and the papers' predictors on them."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from neural_stylist_jax.layers.basic import MLP
from neural_stylist_jax.layers.norms import BatchNorm, masked_mean

__all__ = [
    "Comparison",
    "PairMasks",
    "PairPredictor",
    "mask_init",
    "masked_cosine",
    "masked_distance",
    "pair_index",
    "pair_mask",
    "pair_mean",
    "probed",
    "sides",
    "triangle",
]


def sides(x: Array) -> tuple[Array, Array]:
    """[outfits, slots, ...] as the two members of every pair, which broadcast together."""
    return x[:, :, None], x[:, None]


def triangle(slots: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two slots of each unordered pair, and each pair's number. The diagonal is arbitrary.

    >>> [x.tolist() for x in triangle(3)]
    [[0, 0, 1], [1, 2, 2], [[0, 0, 1], [0, 0, 2], [1, 2, 0]]]
    """
    i, j = np.triu_indices(slots, 1)
    square = np.zeros((slots, slots), int)
    square[i, j] = square[j, i] = np.arange(len(i))
    return i, j, square


def pair_mask(mask: Bool[Array, "outfits slots"]) -> Bool[Array, "outfits slots slots"]:
    """True for two different filled slots."""
    return mask[:, :, None] & mask[:, None] & ~jnp.eye(mask.shape[1], dtype=bool)[None]


def pair_mean(values: Array, mask: Bool[Array, "outfits slots"]) -> Array:
    return masked_mean(values, pair_mask(mask), (1, 2))


def pair_index(a: Int[Array, "..."], b: Int[Array, "..."]) -> Int[Array, "..."]:
    """Numbers the unordered pairs of types.

    >>> pair_index(jnp.array([0, 0, 1, 1]), jnp.array([0, 1, 0, 1])).tolist()
    [0, 1, 1, 2]
    """
    high = jnp.maximum(a, b)
    return high * (high + 1) // 2 + jnp.minimum(a, b)


def probed(module: nn.Module, pairs: Array) -> Array:
    """Marks a predictor's input for the printed rule of diagnosis, and adds nothing to `init`."""
    return pairs if module.is_initializing() else module.perturb("pairs", pairs)


def masked_cosine(a: Array, b: Array, mask: Array) -> Array:
    """The cosine of a * mask and b * mask, over the last axis."""
    weight = jnp.square(mask)
    ab, aa, bb = ((x * weight).sum(-1) for x in (a * b, a * a, b * b))
    return ab * jax.lax.rsqrt((aa + 1e-8) * (bb + 1e-8))


def masked_distance(a: Array, b: Array, mask: Array) -> Array:
    """The Euclidean distance between a * mask and b * mask, each scaled to unit length."""
    return jnp.sqrt(nn.relu(2 - 2 * masked_cosine(a, b, mask)) + 1e-4)


def mask_init(key: Array, shape: tuple[int, ...]) -> Array:
    return 0.9 + 0.7 * jax.random.normal(key, shape)


class PairMasks(nn.Module):
    """One learned mask per pair of types."""

    types: int
    width: int
    rectified: bool = True

    def setup(self) -> None:
        shape = (self.types * (self.types + 1) // 2, self.width)
        table = self.param("table", mask_init, shape)
        self.table = nn.relu(table) if self.rectified else table

    def __call__(self, a: Int[Array, "..."], b: Int[Array, "..."]) -> Float[Array, "... width"]:
        return self.table[pair_index(a, b)]


def _likeness(key: Array, shape: Any, dtype: Any = None, out_sharding: Any = None) -> Array:
    """The product form starts as a dot product: the more alike a pair, the better its grade."""
    return jnp.broadcast_to(jnp.linspace(2, -2, shape[1]) / shape[0] ** 0.5, shape)


class PairPredictor(nn.Module):
    """MLCC's Eq. 15-18: a prediction matrix [B, L, L, classes] from the members of each pair."""

    classes: int
    concatenate: bool  # As in the paper. If not, it reads their product.

    @nn.compact
    def __call__(self, a: Array, b: Array) -> Array:
        pair = jnp.concatenate(jnp.broadcast_arrays(a, b), -1) if self.concatenate else a * b
        init = nn.initializers.lecun_normal() if self.concatenate else _likeness
        pair = probed(self, pair)
        # Rectified products are all positive, and would start every outfit far on the good side.
        return nn.Dense(self.classes, kernel_init=init)(pair if self.concatenate else pair - 0.2)


class Comparison(nn.Module):
    """MCN's predictor: similarities averaged per type pair, batch norm, and two layers."""

    types: int
    classes: int

    @nn.compact
    def __call__(
        self,
        similarities: Float[Array, "outfits slots slots levels"],
        types: Int[Array, "outfits slots"],
        mask: Bool[Array, "outfits slots"],
        train: bool,
    ) -> Float[Array, "outfits classes"]:
        similarities = probed(self, similarities)
        count = self.types * (self.types + 1) // 2
        cells = jax.nn.one_hot(jnp.where(pair_mask(mask), pair_index(*sides(types)), -1), count)
        sums = jnp.einsum("bijc,bijl->bcl", cells, similarities)
        means = (sums / jnp.maximum(cells.sum((1, 2)), 1)[..., None]).reshape(len(mask), -1)
        x = BatchNorm()(means, mask.any(1), train)
        return MLP((min(x.shape[1], 256), self.classes))(x)
