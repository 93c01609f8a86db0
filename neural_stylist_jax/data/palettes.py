"""The garment's outline and its five main colours: our reading of the paper's FoCo vector."""

import numpy as np
from PIL import Image
from scipy import ndimage

__all__ = ["COLORS", "foreground", "palette", "to_rgb"]

COLORS = 5
_SIDE = 64
_BINS = np.array([15, 8, 6])  # Hue, saturation, brightness.
_Y, _X = np.mgrid[-1 : 1 : _SIDE * 1j, -1 : 1 : _SIDE * 1j]
_SURFACE = np.stack([_X**i * _Y**j for i in range(5) for j in range(5 - i)], -1)
_RIM = np.maximum(abs(_X), abs(_Y)) > 0.95


def _largest(channels: np.ndarray) -> np.ndarray:
    """`max(-1)`, which NumPy is slow at over so short an axis."""
    return np.maximum(np.maximum(channels[..., 0], channels[..., 1]), channels[..., 2])


def foreground(image: Image.Image) -> np.ndarray:
    """A 64 x 64 mask of the garment.

    Backdrops are gradients and garments may be white, so no threshold on whiteness will do.
    The garment is what sharp edges enclose, less whatever matches the smooth backdrop.
    """
    pixels = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BOX), np.float32)
    down, across = np.gradient(pixels, axis=(0, 1))
    slope = _largest(np.square(down) + np.square(across))
    # Edges do not close around a garment that touches the frame, so far colours count too.
    far = _largest(abs(pixels - np.median(pixels[_RIM], axis=0))) > 80
    outline = ndimage.binary_fill_holes((slope > 3**2) | far)
    behind = ~outline | (_RIM & ~far)
    surface = _SURFACE[behind]
    fit = np.linalg.solve(surface.T @ surface + 1e-6 * np.eye(15), surface.T @ pixels[behind])
    distance = _largest(abs(pixels - _SURFACE @ fit))
    inside = ndimage.binary_erosion(outline)
    for mask in (inside & (distance > 30), inside & (distance > 4)):
        if mask.sum() > max(0.4 * inside.sum(), 4):
            return mask
    # Mostly backdrop inside the outline: thin jewellery if it is bold, else white on white.
    bold = distance > 30
    if bold.sum() > max(0.15 * inside.sum(), 4):
        return bold
    return inside if inside.any() else np.ones_like(inside)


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
