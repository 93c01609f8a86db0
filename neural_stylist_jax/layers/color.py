"""MLCC's colour correlation, Eq. 8-11."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float

from neural_stylist_jax.layers.norms import masked_mean

__all__ = ["color_differences", "correlate", "histogram"]

Matrix = Float[Array, "outfits slots slots"]


# Reference colours: six greys, and twelve hues at two saturations and two brightnesses.
_ANCHORS = np.array(
    [(0, 0, 0, value) for value in np.linspace(0.1, 0.95, 6)]
    + [
        (saturation * np.cos(hue), saturation * np.sin(hue), saturation, value)
        for hue in np.arange(12) * np.pi / 6
        for saturation in (0.25, 0.65)
        for value in (0.35, 0.8)
    ],
    np.float32,
)


def histogram(palettes: Float[Array, "items 25"]) -> Float[Array, "items 54"]:
    """A palette as soft shares of reference colours, which do not jump when two ranks swap."""
    colors = palettes.reshape(-1, 5, 1, 5)
    nearness = nn.softmax(-jnp.square(colors[..., :4] - _ANCHORS[None, None]).sum(-1) / 0.04)
    # Scaled to hold its own beside a level of standardised features.
    return 32 * (nearness * colors[..., 4]).sum(1)


def color_differences(palettes: Float[Array, "outfits slots values"]) -> Matrix:
    """Eq. 8, on flattened palettes."""
    return jnp.square(palettes[:, :, None] - palettes[:, None]).sum(-1)


def correlate(
    embeddings: Float[Array, "outfits slots width"],
    differences: Matrix,
    mask: Bool[Array, "outfits slots"],
) -> tuple[Float[Array, "outfits slots width"], Matrix]:
    """Eq. 9-11: the colour-weighted embeddings and the correlation that weighs them.

    Eq. 10 multiplies by the sum of an item's channels, which a layer norm holds near zero. We
    take the mean of their softplus, and average Eq. 11 over the items.
    """
    average = masked_mean(differences, mask, 1)
    correlation = nn.softplus(embeddings).mean(-1)[:, :, None] * average[:, None]
    weights = jnp.where(mask[:, None], correlation, 0) / jnp.maximum(mask.sum(1), 1)[:, None, None]
    return weights @ embeddings, correlation
