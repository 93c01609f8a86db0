"""Shows a backbone every garment alike: centred, filling a square, in its own proportions."""

import numpy as np
from PIL import Image

from neural_stylist_jax.data.outlines import Outline

__all__ = ["box_around", "on_garment"]


def box_around(mask: np.ndarray, size: tuple[int, int], margin: float) -> tuple[int, int, int, int]:
    """The pixels that a mask spans in a photo of `size`, and a share of its longer side around."""
    rows, columns = np.nonzero(mask)
    scale = np.array(size) / mask.shape[::-1]
    low = np.array([columns.min(), rows.min()]) * scale
    high = np.array([columns.max() + 1, rows.max() + 1]) * scale
    extra = margin * (high - low).max()
    left, top = np.floor(np.maximum(low - extra, 0)).astype(int).tolist()
    right, bottom = np.ceil(np.minimum(high + extra, size)).astype(int).tolist()
    return left, top, right, bottom


def on_garment(image: Image.Image, outline: Outline, side: int) -> Image.Image:
    margin = 0.04 if outline.plain else 0.08  # An outline is less sure in clutter.
    garment = image.crop(box_around(outline.extent, image.size, margin))
    scale = side / max(garment.size)
    width, height = (max(round(length * scale), 1) for length in garment.size)
    garment = garment.resize((width, height), Image.Resampling.BICUBIC)
    pixels = np.asarray(garment)
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    square = Image.new("RGB", (side, side), tuple(np.median(border, 0).astype(int).tolist()))
    square.paste(garment, ((side - width) // 2, (side - height) // 2))
    return square
