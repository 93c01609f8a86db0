"""A drawn wardrobe whose outfits are graded by known rules."""

import functools
import itertools
import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from data_builders.builder import OutfitBuilder, config
from data_builders.drawing import COLORS, PRINTS, SHAPES, draw
from data_builders.errors import InputError
from data_builders.records import GRADES, Item, Outfit, Release

__all__ = ["Garment", "Sketches", "clashes", "drawn", "grade"]

# By config and split: drawings of each kind of garment, and outfits.
_SIZES = {
    "default": {"train": (12, 4500), "validation": (4, 600), "test": (4, 600)},
    "small": {"train": (1, 192), "validation": (1, 48), "test": (1, 48)},
}


class Garment(NamedTuple):
    id: str
    type: str
    style: str
    color: str  # warm, cool or neutral
    print: str


def clashes(outfit: Sequence[Garment]) -> list[str]:
    """The factors on which the outfit clashes. Neutral and plain go with everything."""
    return [
        factor
        for factor in ("color", "print", "style")
        if len({getattr(garment, factor) for garment in outfit} - {"neutral", "plain"}) > 1
    ]


def grade(outfit: Sequence[Garment]) -> str:
    if clashes(outfit):
        return "bad"
    return "good" if sum(garment.color != "neutral" for garment in outfit) >= 2 else "normal"


def _outfit(
    rng: random.Random, wardrobe: list[Garment], label: str
) -> tuple[list[Garment], str, str]:
    """An outfit of that grade; for a bad one, also its only culprit and its only clash."""
    factor = rng.choice(("color", "print", "style")) if label == "bad" else ""
    while True:
        theme = (
            rng.choice(("casual", "formal")),
            rng.choice(("warm", "cool")),
            rng.choice(PRINTS[1:]),
        )
        allowed = {*theme, "neutral", "plain"}
        suited = [g for g in wardrobe if allowed.issuperset(g[2:])]
        by_type = [[g for g in suited if g.type == kind] for kind in SHAPES]
        for _ in range(50):
            outfit = [rng.choice(garments) for garments in by_type]
            if factor:
                intruder = rng.choice(wardrobe)
                outfit = [intruder if g.type == intruder.type else g for g in outfit]
                culprits = [g for g in outfit if not clashes([h for h in outfit if h != g])]
                if clashes(outfit) == [factor] and culprits == [intruder]:
                    return outfit, intruder.id, factor
            elif grade(outfit) == label:
                return outfit, "", ""


@functools.cache  # The demo and a sweep open the data again and again.
def drawn(
    variant: str,
) -> tuple[Sequence[Item], Sequence[Outfit], Sequence[tuple[str, str, bytes]]]:
    """A config's items, outfits and `Release.photos`."""
    rng = random.Random(0)
    items = list[Item]()
    outfits = []
    photos = []
    for split, (copies, count) in _SIZES[variant].items():
        wardrobe = []
        for kind, style, family, pattern, _ in itertools.product(
            SHAPES, ("casual", "formal"), COLORS, PRINTS, range(copies)
        ):
            name = f"{kind}-{len(items)}"
            color, rgb = rng.choice(list(COLORS[family].items()))
            wardrobe.append(Garment(name, kind, style, family, pattern))
            items.append(Item(name, kind, f"{pattern} {color} {SHAPES[kind][style][0]}"))
            photos.append((name, name, draw(kind, style, rgb, pattern, rng)))
        for n in range(count):
            label = GRADES[min(n % 4, 2)]  # Half are bad: they teach three factors.
            worn, culprit, factor = _outfit(rng, wardrobe, label)
            ids = tuple(garment.id for garment in worn)
            outfits.append(Outfit(f"{split}-{n}", ids, split, label, culprit, factor))
    return tuple(items), tuple(outfits), tuple(photos)


class Sketches(OutfitBuilder):
    """Drawn tops, bottoms, shoes and bags. Each split has its own items.

    An outfit is bad if it mixes warm with cool colours, stripes with dots, or casual with formal
    shapes; one planted item is then at fault, on one factor. Otherwise it is good if at least
    two items share a colour family, and normal if not.
    """

    DRAWN = True
    BUILDER_CONFIGS = [
        config("default", "5,700 outfits."),
        config("small", "288 outfits, for tests."),
    ]

    def read(self) -> Release:
        if self.source != Path():
            raise InputError("--dataset=sketches is drawn on the spot, and does not use --source")
        items, outfits, photos = drawn(self.variant)
        return Release(list(items), list(outfits), lambda: iter(photos))
