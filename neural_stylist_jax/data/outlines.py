"""Where the garment is in a photo, as a small mask: on a plain backdrop, or on a floor."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import linalg, ndimage

__all__ = ["Outline", "find", "on_plain_backdrop"]

_SIDE = 64
_Y, _X = np.mgrid[-1 : 1 : _SIDE * 1j, -1 : 1 : _SIDE * 1j]
_SURFACE = np.stack([_X**i * _Y**j for i in range(5) for j in range(5 - i)], -1)
_RIM = np.maximum(abs(_X), abs(_Y)) > 0.95
_MIDDLE = np.exp(-(_X**2 + _Y**2) / 0.25)
_SHADES = 24  # A cluttered photo is reduced to this many, each of which takes a side.


class Outline(NamedTuple):
    mask: np.ndarray  # [64, 64]: surely the garment.
    extent: np.ndarray  # [64, 64]: all that may belong to it, such as straps and white parts.
    plain: bool  # Whether the backdrop is a studio's.


def _largest(channels: np.ndarray) -> np.ndarray:
    """`max(-1)`, which NumPy is slow at over so short an axis."""
    return np.maximum(np.maximum(channels[..., 0], channels[..., 1]), channels[..., 2])


def _shrunk(image: Image.Image) -> Image.Image:
    return image.resize((_SIDE, _SIDE), Image.Resampling.BOX)


def _edges(pixels: np.ndarray) -> np.ndarray:
    down, across = np.gradient(pixels, axis=(0, 1))
    return _largest(np.square(down) + np.square(across)) > 3**2


def find(image: Image.Image) -> Outline:
    small = _shrunk(image)
    pixels = np.asarray(small, np.float32)
    return on_plain_backdrop(small) if _is_plain(pixels) else _in_clutter(small)


def _is_plain(pixels: np.ndarray) -> bool:
    """A garment may touch the frame or come close to it, so only most of the rim need be even."""
    backdrop = np.median(pixels[_RIM], axis=0)
    bumps = sum(
        _largest(abs(pixels - ndimage.uniform_filter(pixels, window)))
        for window in ((1, 3, 1), (3, 1, 1))
    )
    smooth = np.asarray(bumps)[_RIM] < 1.5
    drift = _largest(abs(pixels[_RIM] - backdrop))
    if backdrop.min() > 140:
        return bool((smooth & (drift < 32)).mean() > 0.6)
    # A dark or coloured backdrop may as well be a dim wall or a sheet, unless it is quite flat.
    return bool((smooth & (drift < 4)).mean() > 0.8)


def on_plain_backdrop(image: Image.Image) -> Outline:
    """The garment is what sharp edges enclose, less whatever matches the smooth backdrop.

    Backdrops are gradients and garments may be white, so no threshold on whiteness will do.
    """
    pixels = np.asarray(_shrunk(image), np.float32)
    # Edges do not close around a garment that touches the frame, so far colours count too.
    far = _largest(abs(pixels - np.median(pixels[_RIM], axis=0))) > 80
    enclosed = ndimage.binary_fill_holes(_edges(pixels) | far)
    behind = ~enclosed | (_RIM & ~far)
    surface = _SURFACE[behind]
    fit = np.linalg.solve(surface.T @ surface + 1e-6 * np.eye(15), surface.T @ pixels[behind])
    distance = _largest(abs(pixels - _SURFACE @ fit))
    mask = _unlike_backdrop(ndimage.binary_erosion(enclosed), distance)
    extent = mask | (enclosed & (distance > 4) & ~(_RIM & ~far))
    return Outline(mask, _main_parts(extent, np.ones(extent.shape), 0.03), plain=True)


def _main_parts(mask: np.ndarray, weights: np.ndarray, least: float) -> np.ndarray:
    """The connected parts that weigh more than a share of the heaviest."""
    parts, _ = ndimage.label(mask, np.ones((3, 3)))
    totals = np.bincount(parts.ravel(), (mask * weights).ravel())
    return (totals > least * totals.max())[parts]


def _unlike_backdrop(inside: np.ndarray, distance: np.ndarray) -> np.ndarray:
    for mask in (inside & (distance > 30), inside & (distance > 4)):
        if mask.sum() > max(0.4 * inside.sum(), 4):
            return mask
    # Mostly backdrop inside the outline: thin jewellery if it is bold, else white on white.
    bold = distance > 30
    if bold.sum() > max(0.15 * inside.sum(), 4):
        return bold
    return inside if inside.any() else np.ones_like(inside)


def _in_clutter(small: Image.Image) -> Outline:
    """The garment has the shades that fill the middle and not the rim.

    As in GrabCut, each shade's side and each pixel's are estimated in turn.
    """
    pixels = np.asarray(small.convert("YCbCr"), np.float32) * np.array([1, 2.5, 2.5], np.float32)
    shades = np.asarray(small.quantize(_SHADES, kmeans=1))
    smoother = _smoother(pixels)

    def share(region: np.ndarray) -> np.ndarray:
        return np.bincount(shades.ravel(), region.ravel()) / (region.sum() + 1e-6) + 1e-3

    at_rim = share(_RIM.astype(float))
    garment, backdrop = share(_MIDDLE), at_rim
    for _ in range(3):
        odds = (garment / backdrop)[shades] * (0.15 + 1.5 * _MIDDLE**0.5) * np.where(_RIM, 0.2, 1)
        chance = linalg.cho_solve_banded((smoother, True), (odds / (1 + odds)).ravel())
        chance = chance.reshape(shades.shape)
        mask = chance > 0.5
        garment = share(mask * _MIDDLE**0.5)
        backdrop = (share(1.0 * ~mask) + at_rim) / 2
    if not mask.any():
        return Outline(_MIDDLE > 0.5, np.ones_like(mask), plain=False)
    mask = _main_parts(mask, _MIDDLE, 0.15)
    return Outline(mask, ndimage.binary_fill_holes(mask), plain=False)


def _smoother(pixels: np.ndarray) -> np.ndarray:
    """The Cholesky factor of I + L, where the graph L links neighbours of like colour.

    Solving with it averages values within regions, and not across their edges.
    """
    bands = np.zeros((_SIDE + 1, _SIDE, _SIDE))
    right, below = bands[1, :, :-1], bands[_SIDE, :-1]
    for links, axis in ((right, 1), (below, 0)):
        change = np.square(np.diff(pixels, axis=axis)).sum(-1)
        links[:] = -12 * np.exp(-change / (2 * np.median(change) + 60))
    bands[0] = 1 - bands[1] - bands[_SIDE]
    bands[0, :, 1:] -= right
    bands[0, 1:] -= below
    return linalg.cholesky_banded(bands.reshape(_SIDE + 1, -1), lower=True, check_finite=False)
