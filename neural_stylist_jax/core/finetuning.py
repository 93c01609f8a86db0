"""A backbone inside the loss."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.backbones import Backbone
from neural_stylist_jax.data.batches import Images

__all__ = ["FineTuning"]


class FineTuning(NamedTuple):
    """If the backbone has an `axis_name`, each device along it holds a share of the images."""

    backbone: Backbone
    variables: Any  # To start from.
    augment: tuple[str, ...] = ()  # `flip`, `crop` or both.
    batch_norm: bool = False  # Whether batch statistics move.

    def features(self, variables: Any, images: Images) -> tuple[Array, Any]:
        """Those of all devices' images, in training, and the backbone's new statistics."""
        pixels = jax.vmap(functools.partial(_augmented, self.augment))(images.pixels, images.noise)
        features, moved = self.backbone.apply(
            variables, pixels, images.present, self.batch_norm, mutable="batch_stats"
        )
        if self.backbone.axis_name:
            features = jax.lax.all_gather(features, self.backbone.axis_name, tiled=True)
        return features, moved["batch_stats"]


def _augmented(kinds: tuple[str, ...], pixels: Array, noise: Array) -> Array:
    """Mirrors one image half of the time, and shifts it by up to a sixteenth of its side."""
    if "flip" in kinds:
        pixels = jnp.where(noise[0] < 0.5, pixels[:, ::-1], pixels)
    if "crop" in kinds:
        margin = len(pixels) // 16
        framed = jnp.pad(pixels, ((margin, margin), (margin, margin), (0, 0)), "edge")
        y, x = (noise[1:] * (2 * margin + 1)).astype(int)
        pixels = jax.lax.dynamic_slice(framed, (y, x, 0), pixels.shape)
    return pixels
