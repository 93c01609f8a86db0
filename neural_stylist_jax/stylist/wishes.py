"""Wishes that narrow a search: a colour, or a style to stay close to."""

import re
from collections.abc import Callable

import numpy as np
from PIL import ImageColor

from data_builders.errors import InputError
from neural_stylist_jax.data.palettes import cone, to_rgb
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.clothes import Clothes

__all__ = ["in_color", "similar_to"]

Narrow = Callable[[int, np.ndarray], np.ndarray]
_NEAREST = 24


def in_color(catalog: Catalog, color: str, kind: int) -> Narrow:
    """Keeps, of one type, the items that are mainly of a colour, the closest first."""
    name = color.lower().replace(" ", "")
    if digits := re.fullmatch("#?([0-9a-f]{6}|[0-9a-f]{3})", name):
        name = f"#{digits[1]}"
    elif name not in ImageColor.colormap:
        raise InputError(
            f"unknown colour {color!r}. Give a CSS name like navy, or hex like #1f3a5f."
        )
    wanted = cone(np.array(ImageColor.getrgb(name)) / 255)

    def narrow(asked: int, numbers: np.ndarray) -> np.ndarray:
        if asked != kind:
            return numbers
        palettes = catalog.palettes[numbers]
        near = np.exp(-np.square(cone(to_rgb(palettes)) - wanted).sum(-1) / 0.15)
        match = (near * palettes[..., 4]).sum(1) / palettes[..., 4].sum(1)
        return numbers[match > max(0.25, 0.7 * match.max(initial=0))]

    return narrow


def similar_to(catalog: Catalog, outfit: Clothes) -> Narrow:
    """Keeps the items nearest the outfit's own of the same type, but not those themselves."""
    worn = {entry.digest for entry in outfit.entries}

    def narrow(kind: int, numbers: np.ndarray) -> np.ndarray:
        models = outfit.embedded.take(outfit.embedded.types == kind).embeddings
        distance = np.zeros((len(numbers), len(next(iter(models.values())))))
        for name, y in models.items():
            x = catalog.embedded.embeddings[name][numbers]
            distance += np.square(x).sum(1, keepdims=True) - 2 * x @ y.T + np.square(y).sum(1)
        nearest = numbers[np.argsort(distance.min(1))[: _NEAREST + len(worn)]]
        return np.array([n for n in nearest if catalog.entries[n].digest not in worn], int)

    return narrow
