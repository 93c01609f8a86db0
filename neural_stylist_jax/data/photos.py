"""From a photo's bytes to the pixels that a backbone sees, and its palette."""

import dataclasses
from collections.abc import Callable

import numpy as np
from PIL import Image

from data_builders import images
from neural_stylist_jax.data import emptiness, framing, outlines, palettes

__all__ = ["Change", "Preprocessing"]

Change = Callable[[Image.Image], Image.Image]


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """`framing` is `garment`, or `squash`, which fills the square as the papers' code does.

    `version` is part of every cache key, and a run keeps its own: raise it when pixels or
    palettes change. Version 1 ignores colour profiles, and takes every backdrop to be plain.
    """

    size: int = 224
    framing: str = "garment"
    version: int = 2

    def __call__(
        self, data: bytes, name: str = "photo", change: Change | None = None
    ) -> tuple[np.ndarray, np.ndarray, int]:
        """The pixels, the palette, and the `emptiness.kind`."""
        side = max(512, 2 * self.size)
        image = images.decode(data, name, side=side, use_profile=self.version > 1)
        if change:
            image = change(image)
        outline = outlines.find(image) if self.version > 1 else outlines.on_plain_backdrop(image)
        if self.framing == "garment":
            square = framing.on_garment(image, outline, self.size)
        else:
            square = image.resize((self.size, self.size), Image.Resampling.BICUBIC)
        return np.asarray(square), palettes.palette(image, outline.mask), emptiness.kind(image)
