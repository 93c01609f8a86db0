"""Which types make an outfit, going by how often training outfits have each shape."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from neural_stylist_jax.runs.manifest import Manifest

__all__ = ["Shape", "lacking", "usual"]

_USUAL = 0.2  # Times the count of the commonest shape that would do, at least.
_MOST = 6


class Shape(NamedTuple):
    types: Sequence[str]  # Main garments first.
    frequency: float


def lacking(wanted: Sequence[str], have: Sequence[str]) -> list[str]:
    return list((Counter(wanted) - Counter(have)).elements())


def usual(manifest: Manifest, have: Sequence[str] = ()) -> list[Shape]:
    """The common shapes that have a place for as many of these types as any has, commonest first.

    A mere part of a commoner shape is taken for an unfinished outfit.
    """
    # Format 1 kept only their order, so Zipf's law stands in for the counts.
    by_rank = [1 / rank for rank, _ in enumerate(manifest.shapes, 1)]
    shapes = list(map(Shape, manifest.shapes, manifest.shape_counts or by_rank))
    misfits = [len(lacking(have, shape.types)) for shape in shapes]
    fewest = min(misfits)
    fitting = [shape for shape, count in zip(shapes, misfits, strict=True) if count == fewest]
    kept = list[Shape]()
    for shape in fitting:
        is_common = shape.frequency >= _USUAL * fitting[0].frequency
        if is_common and all(lacking(shape.types, commoner.types) for commoner in kept):
            kept.append(shape)
    return kept[:_MOST]
