"""Attention over the items of an outfit. There are no positions: outfits are sets."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from neural_stylist_jax.layers.basic import MLP

__all__ = ["Transformer", "attend"]

Tokens = Float[Array, "outfits slots width"]
Mask = Bool[Array, "outfits slots"]


def attend(
    query: Tokens, key: Tokens, value: Tokens, mask: Mask, heads: int
) -> tuple[Tokens, Float[Array, "outfits slots slots"]]:
    """Eq. 1-2: the mixed values, and the weights averaged over heads."""
    q, k, v = (x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2) for x in (query, key, value))
    scores = q @ k.mT / q.shape[-1] ** 0.5
    weights = nn.softmax(jnp.where(mask[:, None, None], scores, -1e9))
    return (weights @ v).swapaxes(1, 2).reshape(value.shape), weights.mean(1)


class Transformer(nn.Module):
    """Eq. 1-3 as pre-norm encoder layers. Also returns the attention, summed over layers."""

    layers: int = 3
    heads: int = 4
    expansion: int = 1

    @nn.compact
    def __call__(self, x: Tokens, mask: Mask) -> tuple[Tokens, Float[Array, "outfits slots slots"]]:
        width, total = x.shape[-1], jnp.zeros((*mask.shape, mask.shape[1]))
        # Branches start small, so that an item is mostly itself until attention has learned.
        scale = (2 * self.layers) ** -1
        for _ in range(self.layers):
            query, key, value = jnp.split(nn.Dense(3 * width)(nn.LayerNorm()(x)), 3, -1)
            mixed, weights = attend(query, key, value, mask, self.heads)
            x += scale * nn.Dense(width)(mixed)
            x += scale * MLP((self.expansion * width, width))(nn.LayerNorm()(x))
            total += weights
        return nn.LayerNorm()(x), total
