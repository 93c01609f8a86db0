"""A shop's photo as other people would have taken it. Backdrops are made up, never loaded.

Only a photo on a plain backdrop is cut out. In a street, the outline may not be the item's.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageChops, ImageFilter, ImageOps
from scipy import ndimage

from neural_stylist_jax.data import framing, outlines
from neural_stylist_jax.data.outlines import Outline

__all__ = ["VERSION", "VIEWS", "restage"]

VERSION = 1  # Part of the cache key of a view: raise it when they change.
_FRAME = 288, 384
Random = np.random.Generator


def _cropped(photo: Image.Image, outline: Outline, rng: Random) -> Image.Image:
    if outline.plain:
        return photo.crop(framing.box_around(outline.extent, photo.size, rng.uniform(0.06, 0.12)))
    left, top, right, bottom = (rng.uniform(0, 0.06, 4) * (photo.size * 2)).astype(int).tolist()
    return ImageOps.crop(photo, (left, top, right, bottom))


def _stencil(mask: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """A mask as the soft-edged alpha channel of a photo of `size`."""
    return Image.fromarray(np.uint8(255) * mask).resize(size, Image.Resampling.BILINEAR)


def _spanned(mask: np.ndarray, axis: int) -> np.ndarray:
    """All that lies between the first and the last of a mask along an axis."""
    so_far = mask.cumsum(axis)
    return mask | ((so_far > 0) & (so_far < mask.sum(axis, keepdims=True)))


def _cut_out(photo: Image.Image, outline: Outline) -> Image.Image:
    """The garment in RGBA. Its body is found in the whole photo, and thin parts close up."""
    body = outline.extent
    box = framing.box_around(body, photo.size, 0.08)
    pixels = np.asarray(photo.resize(body.shape), np.float32)
    if np.median(abs(pixels[body] - np.median(pixels[0], 0)).max(1)) < 25:
        body = _spanned(body, 0) & _spanned(body, 1)  # White on white has gaps in its edges.
    close = photo.crop(box)
    coarse = _stencil(ndimage.binary_erosion(body), photo.size).crop(box)
    fine = _stencil(outlines.find(close).mask, close.size)
    close.putalpha(ImageChops.lighter(coarse, fine))
    return close.crop(close.getbbox())


def _laid(garment: Image.Image, backdrop: Image.Image, rng: Random) -> Image.Image:
    room = np.array(backdrop.size)
    size = np.array(garment.size) * (room / garment.size).min() * rng.uniform(0.7, 0.98)
    garment = garment.resize(np.ceil(size).astype(int).tolist(), Image.Resampling.BICUBIC)
    left, top = ((room - size) * rng.uniform(0.3, 0.7, 2)).astype(int).tolist()
    backdrop.paste(garment, (left, top), garment)
    return backdrop


def _on_white(photo: Image.Image, outline: Outline, rng: Random) -> Image.Image:
    if not outline.plain:
        return _cropped(photo, outline, rng)
    return _laid(_cut_out(photo, outline), Image.new("RGB", (384, 384), "white"), rng)


def _noise(rng: Random, cells: ArrayLike, size: tuple[int, int] = _FRAME) -> np.ndarray:
    """Smooth noise over a frame, with so many cells across and down."""
    coarse = Image.fromarray(rng.standard_normal(np.asarray(cells)[::-1].tolist(), np.float32))
    return np.asarray(coarse.resize(size, Image.Resampling.BICUBIC))[..., None]


def _household_color(rng: Random) -> np.ndarray:
    """Mostly the browns and greys of floors, and sometimes a bedspread's colour."""
    tint = rng.uniform(0.1, 1, 3) if rng.random() < 0.3 else 1 - rng.uniform(0, 0.22) * np.arange(3)
    return (rng.uniform(40, 245) * tint / tint.max()).astype(np.float32)


def _floor(garment: Image.Image, rng: Random) -> np.ndarray:
    """Carpet, boards, tiles or a printed sheet."""
    first, second = _household_color(rng), _household_color(rng)
    grain = sum(rng.uniform(0, 0.08) * _noise(rng, (n, n)) for n in (4, 16, 64, 160))
    kind = rng.choice(["carpet", "boards", "tiles", "print", "cloth"])
    surface = np.broadcast_to(first, (*_FRAME[::-1], 3))
    if kind == "boards":
        grain += 0.08 * _noise(rng, rng.permutation([3, int(rng.integers(20, 90))]))
    elif kind == "tiles":
        rows, columns = np.indices(_FRAME[::-1]) % rng.integers(30, 150) < rng.integers(1, 5)
        surface = np.where((rows | columns)[..., None], second, surface)
    elif kind == "print":
        cells = rng.integers(8, 40)
        surface = np.where(_noise(rng, (cells, cells)) > rng.uniform(0, 1), second, surface)
    elif kind == "cloth":  # The garment's own weave or print, in other colours.
        middle = ImageOps.crop(garment.convert("L"), min(garment.size) // 3).resize((96, 96))
        swatch = np.asarray(ImageOps.autocontrast(middle)) / np.float32(255)
        weave = np.pad(swatch, ((0, _FRAME[1] - 96), (0, _FRAME[0] - 96)), "symmetric")
        surface = first + (second - first) * rng.uniform(0.2, 1) * weave[..., None]
    return surface * (1 + grain)


def _to_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def _in_household_light(scene: Image.Image, rng: Random) -> Image.Image:
    """Dim, tinted, uneven, and shaded as creased cloth is."""
    roughness = rng.random() ** 2
    creases = abs(_noise(rng, rng.integers(6, 24, 2), scene.size)) - 0.7
    shading = 1 + roughness * (0.1 * _noise(rng, (2, 3), scene.size) + 0.1 * creases)
    light = rng.uniform(0.75, 1.03) * (1 + rng.normal(0.015, 0.03) * np.array([1, 0, -1]))
    haze = roughness * rng.uniform(0, 25)  # A phone lifts black to grey.
    soft = scene.filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.6)))
    return _to_image(np.asarray(soft) * shading * light.astype(np.float32) + haze)


def _at_home(photo: Image.Image, outline: Outline, rng: Random) -> Image.Image:
    if not outline.plain:
        return _in_household_light(_cropped(photo, outline, rng), rng)
    garment = _cut_out(photo, outline)
    floor = _to_image(_floor(garment, rng))
    garment = garment.rotate(rng.normal(0, 4), Image.Resampling.BICUBIC, expand=True)
    return _in_household_light(_laid(garment, floor, rng), rng)


VIEWS: dict[str, Callable[[Image.Image, Outline, Random], Image.Image]] = {
    "crop": _cropped,
    "white": _on_white,
    "home": _at_home,
}


def restage(view: str, seed: int, photo: Image.Image) -> Image.Image:
    return VIEWS[view](photo, outlines.find(photo), np.random.default_rng(seed))
