"""Columns of the item table as inputs, for any model."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

__all__ = ["Attributes", "spread"]

_BARE = 0.2  # How often training hides all of an item's attributes, as an upload has none.
_HIDDEN = 0.1  # How often it hides any one of them.
_GAIN = 8.0  # Lets a rare value move the features within a short training.

Features = Float[Array, "items features"]


def spread(positions: Float[Array, " items"], width: int) -> Float[Array, "items width"]:
    """One-hot at a whole position, shared by two neighbours in between, and zero at -1.

    >>> spread(jnp.array([2.0, 0.25, -1.0]), 3).tolist()
    [[0.0, 0.0, 1.0], [0.75, 0.25, 0.0], [0.0, 0.0, 0.0]]
    """
    return nn.relu(1 - jnp.abs(positions[:, None] - jnp.arange(width)[None]))


class Attributes(nn.Module):
    """Adds a learned vector for each of an item's values to its features. They start at zero."""

    widths: tuple[tuple[str, int], ...]

    @nn.compact
    def __call__(
        self, features: Features, positions: Float[Array, "items attributes"], train: bool
    ) -> tuple[Features, dict[str, Array]]:
        """The features, and each attribute as `spread` gives it."""
        if not self.widths:
            return features, {}
        if train:
            positions = jnp.where(self._hidden(positions.shape), -1, positions)
        values = {}
        for n, (name, width) in enumerate(self.widths):
            values[name] = spread(positions[:, n], width)
            vectors = nn.Dense(features.shape[1], use_bias=False, kernel_init=nn.initializers.zeros)
            features += _GAIN * vectors(values[name])
        return features, values

    def _hidden(self, shape: tuple[int, ...]) -> Array:
        bare = jax.random.bernoulli(self.make_rng("dropout"), _BARE, (shape[0], 1))
        return bare | jax.random.bernoulli(self.make_rng("dropout"), _HIDDEN, shape)
