"""A catalogue's items of one type, laid out for search."""

import functools
import math
from typing import Any

import jax
import numpy as np

from neural_stylist_jax.runs.run import photo_keys
from neural_stylist_jax.stylist.clothes import Clothes

__all__ = ["Shelf", "shelves_of"]

_BLOCKS = (1024, 8192, 65_536)


class Shelf:
    """Its items have positions in the order of their photos, so a table's order decides nothing.

    Of a photo's listings, an owned one comes first.
    """

    def __init__(self, items: Clothes, kind: int, base: "Shelf | None" = None):
        """`base` is this shelf of the first of `items`, whose work is not done again."""
        # Not a `Catalog`, which holds its shelves: such a cycle would outlive its request.
        parts = items.entries, items.embedded, items.palettes
        self.items, self.kind = Clothes(*parts, looks=items.looks, gists=items.gists), kind
        start = len(base.items) if base is not None else 0
        added = (start + np.flatnonzero(items.embedded.types[start:] == kind)).tolist()
        added.sort(key=lambda n: (items.entries[n].digest, items.entries[n].id))
        self._added, self._base = np.array(added, int), base
        self._size = next((size for size in _BLOCKS if 8 * size >= len(added)), _BLOCKS[-1])
        first_row: int = base._end if base is not None else 0
        self._end: int = first_row + self._size * math.ceil(len(added) / self._size)

        entries = [items.entries[n] for n in added]
        columns = [
            self._added,
            first_row + np.arange(len(added)),
            np.array([entry.group for entry in entries], str),
            photo_keys(entry.digest for entry in entries),
            np.array([entry.owned for entry in entries], bool),
        ]
        if base is not None:
            columns = list(map(np.concatenate, zip(base._table, columns, strict=True)))
        *_, photos, owned = columns
        order = np.lexsort((~owned, photos))
        self._table: list[np.ndarray] = [column[order] for column in columns]
        # By position: each item's number in `items`, its row among `blocks`, its group and photo.
        self.numbers, self.rows, self.groups, self.photos, _ = self._table

    def __len__(self) -> int:
        return len(self.numbers)

    @functools.cached_property
    def blocks(self) -> list[Any]:
        """The embeddings on the device, in blocks of one of three sizes, so few are compiled."""
        index = np.resize(self._added, (math.ceil(len(self._added) / self._size), self._size))
        own = [jax.device_put(self.items.embedded.take(block).embeddings) for block in index]
        return own if self._base is None else [*self._base.blocks, *own]


def shelves_of(worn: Clothes) -> list[Shelf]:
    return [Shelf(worn, kind) for kind in np.unique(worn.embedded.types).tolist()]
