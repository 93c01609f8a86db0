"""From a photo's bytes to the pixels that a backbone sees, and its palette."""

import dataclasses

import numpy as np
from PIL import Image

from data_builders import images
from neural_stylist_jax.data import palettes

__all__ = ["Preprocessing"]


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """Squashes a photo to a square, as the papers' code does.

    `version` is part of every cache key: raise it when pixels or palettes change.
    """

    size: int = 224
    version: int = 1

    def __call__(self, data: bytes, name: str = "photo") -> tuple[np.ndarray, np.ndarray]:
        image = images.decode(data, name, side=max(512, 2 * self.size))
        colors = palettes.palette(image, palettes.foreground(image))
        return np.asarray(image.resize((self.size, self.size), Image.Resampling.BICUBIC)), colors
