"""Dropout and a small perceptron."""

import math
from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

__all__ = ["MLP", "dropout"]


def dropout(module: nn.Module, x: Array, rate: float, train: bool) -> Array:
    """Spends one random byte a value. Flax's spends four, and on a CPU that can be half a step."""
    if not train or not rate:
        return x
    words = jax.random.bits(module.make_rng("dropout"), (math.ceil(x.size / 4),), jnp.uint32)
    chance = jax.lax.bitcast_convert_type(words, jnp.uint8).ravel()[: x.size].reshape(x.shape)
    threshold = round(256 * rate)
    return jnp.where(chance >= threshold, x * (256 / (256 - threshold)), 0)


class MLP(nn.Module):
    widths: Sequence[int]
    rate: float = 0.0  # Of dropout, after each hidden layer.

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        for width in self.widths[:-1]:
            x = dropout(self, nn.relu(nn.Dense(width)(x)), self.rate, train)
        return nn.Dense(self.widths[-1])(x)
