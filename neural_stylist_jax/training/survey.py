"""What a run records of its data: the grades, types, groups, words and attributes."""

import collections
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from neural_stylist_jax.data import attributes, words
from neural_stylist_jax.data.attributes import Attribute, Cells
from neural_stylist_jax.data.dataset import Dataset
from neural_stylist_jax.runs.manifest import Manifest

__all__ = ["Survey", "of"]

_SHAPES = 20


class Survey(TypedDict):
    """These are fields of `Manifest`."""

    grades: list[str]
    labelled: bool
    types: list[str]
    shapes: list[list[str]]
    groups: list[str]
    vocabulary: list[str]
    attributes: list[Attribute]


def of(dataset: Dataset, features: Sequence[str], parent: Manifest | None) -> Survey:
    """A parent's types and categories keep their numbers, and with them what it learned."""
    trained = np.unique(dataset.worn)
    inherited = parent.types if parent else []
    types = [*inherited, *sorted(_used_types(dataset) - set(inherited))]
    return Survey(
        grades=list(dataset.grades),
        labelled=dataset.labelled,
        types=types,
        shapes=_shapes(dataset),
        groups=sorted({dataset.items[n].group for n in trained}),
        vocabulary=words.vocabulary(dataset.items[n].title for n in trained),
        attributes=_attributes(features, dataset.cells(trained), parent),
    )


def _used_types(dataset: Dataset) -> set[str]:
    used = {item for outfit in dataset.prepared.outfits for item in outfit.items}
    for question in dataset.prepared.questions:
        used.update(question.items, question.candidates)
    return {item.type for item in dataset.items if item.id in used}


def _shapes(dataset: Dataset) -> list[list[str]]:
    """Commonest first. Within one, the types with more items lead."""
    variety = collections.Counter(item.type for item in dataset.items)
    type_of = {item.id: item.type for item in dataset.items}
    counts = collections.Counter(
        tuple(sorted(map(type_of.__getitem__, outfit.items), key=lambda t: (-variety[t], t)))
        for outfit in dataset.split("train")
    )
    return [list(shape) for shape, _ in counts.most_common(_SHAPES)]


def _attributes(names: Sequence[str], cells: Cells, parent: Manifest | None) -> list[Attribute]:
    inherited = {attribute.name: attribute for attribute in parent.attributes} if parent else {}
    return [
        inherited[name].extended(cells) if name in inherited else attributes.fit(name, cells)
        for name in names
    ]
