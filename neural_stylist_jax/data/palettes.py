"""A garment's five main colours: our reading of the paper's FoCo vector."""

import numpy as np
from PIL import Image

__all__ = ["COLORS", "cone", "palette", "to_rgb"]

COLORS = 5
_BINS = np.array([15, 8, 6])  # Hue, saturation, brightness.


def palette(image: Image.Image, mask: np.ndarray) -> np.ndarray:
    """Rows of (s cos h, s sin h, s, b, share), largest share first, padded with zeros."""
    small = image.resize(mask.shape, Image.Resampling.NEAREST)
    hsb = np.asarray(small.convert("HSV"))[mask] / 256
    cell = (hsb * _BINS).astype(int)
    cell[cell[:, 2] == 0, 1] = 0  # Near black, saturation is noise;
    cell[cell[:, 1] == 0, 0] = 0  # and greys have no hue.
    bins = np.ravel_multi_index(tuple(cell.T), tuple(_BINS))
    hue, saturation = 2 * np.pi * hsb[:, 0], hsb[:, 1] * (cell[:, 2] > 0)
    values = np.stack(
        [saturation * np.cos(hue), saturation * np.sin(hue), saturation, hsb[:, 2]], 1
    )
    counts = np.bincount(bins)
    rows = np.zeros((COLORS, 5), np.float32)
    for row, top in zip(rows, np.argsort(-counts, kind="stable"), strict=False):
        if counts[top]:
            row[:] = *values[bins == top].mean(0), counts[top] / len(bins)
    return rows


def to_rgb(palettes: np.ndarray) -> np.ndarray:
    """The colours of palette rows as RGB from 0 to 1."""
    hue = np.arctan2(palettes[..., 1:2], palettes[..., :1]) * 3 / np.pi
    k = (np.array([5, 3, 1]) + hue) % 6
    return palettes[..., 3:4] * (1 - palettes[..., 2:3] * np.clip(np.minimum(k, 4 - k), 0, 1))


def cone(rgb: np.ndarray) -> np.ndarray:
    """Coordinates in which hue matters more than shade: cloth is duller than a colour's name."""
    red, green, blue = np.moveaxis(rgb, -1, 0)
    tint = np.stack([red - (green + blue) / 2, 0.866 * (green - blue)], -1)
    chroma = np.linalg.norm(tint, axis=-1, keepdims=True)
    return np.concatenate(
        [
            tint / (chroma + 0.15),
            0.6 * rgb.max(-1, keepdims=True),
            0.6 * rgb.min(-1, keepdims=True),
        ],
        -1,
    )
