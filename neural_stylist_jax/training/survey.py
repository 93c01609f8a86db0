"""What a run records of its data: the grades, types, groups, words and attributes."""

import collections
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from neural_stylist_jax.data import attributes, words
from neural_stylist_jax.data.attributes import Attribute, Cells
from neural_stylist_jax.data.dataset import Dataset
from neural_stylist_jax.recognition import built_in
from neural_stylist_jax.runs.manifest import Manifest

__all__ = ["Survey", "of"]

_SHAPES = 100

_Shapes = collections.Counter[tuple[str, ...]]


class Survey(TypedDict):
    """These are fields of `Manifest`."""

    grades: list[str]
    labelled: bool
    types: list[str]
    shapes: list[list[str]]
    shape_counts: list[int]
    groups: list[str]
    vocabulary: list[str]
    attributes: list[Attribute]


def of(
    dataset: Dataset,
    known: np.ndarray,
    features: Sequence[str],
    parent: Manifest | None,
    starter: bool,
    vocabulary: Sequence[str] = (),
) -> Survey:
    """Of the `known` items. A parent's types and categories, and `vocabulary`, keep their order."""
    inherited = parent.types if parent else built_in.TYPES if starter else []
    types = [*inherited, *sorted(_used_types(dataset) - set(inherited))]
    shapes = _shapes(dataset)
    if starter:  # A few outfits add to the built-in shapes, and many outweigh them.
        shapes = _with_built_in(shapes, {dataset.items[n].type for n in known})
    commonest = shapes.most_common(_SHAPES)
    own_words = words.vocabulary(dataset.items[n].title for n in np.unique(dataset.worn))
    return Survey(
        grades=list(dataset.grades),
        labelled=dataset.labelled,
        types=types,
        shapes=[list(shape) for shape, _ in commonest],
        shape_counts=[count for _, count in commonest],
        groups=sorted({dataset.items[n].group for n in known}),
        vocabulary=list(dict.fromkeys([*vocabulary, *own_words])),
        attributes=_attributes(features, dataset.cells(np.unique(dataset.worn)), parent),
    )


def _used_types(dataset: Dataset) -> set[str]:
    used = {item for outfit in dataset.prepared.outfits for item in outfit.items}
    for question in dataset.prepared.questions:
        used.update(question.items, question.candidates)
    return {item.type for item in dataset.items if item.id in used}


def _shapes(dataset: Dataset) -> _Shapes:
    """Within one, the types with more items lead."""
    variety = collections.Counter(item.type for item in dataset.items)
    type_of = {item.id: item.type for item in dataset.items}
    return collections.Counter(
        tuple(sorted(map(type_of.__getitem__, outfit.items), key=lambda t: (-variety[t], t)))
        for outfit in dataset.split("train")
    )


def _with_built_in(shapes: _Shapes, stocked: set[str]) -> _Shapes:
    """All in the order of the built-in types, in which main garments lead."""
    merged = _Shapes()
    for shape, count in (*built_in.SHAPES.items(), *shapes.items()):
        expected = (name for name in shape if name in stocked or name not in built_in.EXTRAS)
        merged[tuple(sorted(expected, key=built_in.TYPES.index))] += count
    return merged


def _attributes(names: Sequence[str], cells: Cells, parent: Manifest | None) -> list[Attribute]:
    inherited = {attribute.name: attribute for attribute in parent.attributes} if parent else {}
    return [
        inherited[name].extended(cells) if name in inherited else attributes.fit(name, cells)
        for name in names
    ]
