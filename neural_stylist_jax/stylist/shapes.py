"""Which types make an outfit, going by how often training outfits have each shape."""

import functools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from data_builders.limits import MIN_ITEMS
from neural_stylist_jax.runs.manifest import Manifest

__all__ = ["Shape", "Shapes", "lacking"]

_USUAL = 0.15  # Times the count of the commonest shape that would do, at least.
_MOST = 6


class Shape(NamedTuple):
    types: Sequence[str]  # Main garments first.
    frequency: float


def lacking(wanted: Sequence[str], have: Sequence[str]) -> list[str]:
    return list((Counter(wanted) - Counter(have)).elements())


class Shapes:
    def __init__(self, manifest: Manifest):
        # Format 1 kept only their order, so Zipf's law stands in for the counts.
        by_rank = [1 / rank for rank, _ in enumerate(manifest.shapes, 1)]
        self._worn = list(
            map(Shape, manifest.shapes, manifest.shape_counts or by_rank, strict=True)
        )
        self._plain = _plain(self._worn)
        self._usual = functools.lru_cache(1024)(self._find)

    def usual(self, have: Sequence[str] = ()) -> list[Shape]:
        """The common shapes that best hold these types, commonest first.

        A mere part of a commoner shape is taken for an unfinished outfit.
        """
        return self._usual(tuple(sorted(have)))

    def has_room(self, have: Sequence[str], name: str) -> bool:
        """Whether a type is not much rarer beside these than it is in general."""

        def share(shapes: list[Shape], have: Sequence[str]) -> float:
            adding = sum(x.frequency for x in shapes if name in lacking(x.types, have))
            return adding / sum(x.frequency for x in shapes)

        return share(_holding(self._worn, have), have) >= _USUAL * share(self._worn, ())

    def _find(self, have: tuple[str, ...]) -> list[Shape]:
        fitting = _holding(self._plain, have)
        kept = list[Shape]()
        for shape in fitting:
            is_common = shape.frequency >= _USUAL * fitting[0].frequency
            if is_common and all(lacking(shape.types, commoner.types) for commoner in kept):
                kept.append(shape)
        return kept[:_MOST]


def _holding(shapes: list[Shape], have: Sequence[str]) -> list[Shape]:
    """Those with a place for as many of these types as any has."""
    misfits = [len(lacking(have, shape.types)) for shape in shapes]
    fewest = min(misfits)
    return [shape for shape, count in zip(shapes, misfits, strict=True) if count == fewest]


def _plain(shapes: list[Shape]) -> list[Shape]:
    """Without a type's second item, unless most outfits with one have two.

    A second piece of jewellery would be chosen for its likeness to the first: more earrings.
    """
    reaching = defaultdict[tuple[str, int], float](float)
    for shape in shapes:
        for name_and_rank in _numbered(shape.types):
            reaching[name_and_rank] += shape.frequency
    merged = defaultdict[tuple[str, ...], float](float)
    for shape in shapes:
        kept = (x for x, rank in _numbered(shape.types) if 2 * reaching[x, rank] > reaching[x, 0])
        merged[tuple(kept)] += shape.frequency
    whole = (Shape(types, count) for types, count in merged.items() if len(types) >= MIN_ITEMS)
    return sorted(whole, key=lambda shape: -shape.frequency) or shapes


def _numbered(types: Sequence[str]) -> list[tuple[str, int]]:
    """Each with how many of its name came before it."""
    return [(name, types[:n].count(name)) for n, name in enumerate(types)]
