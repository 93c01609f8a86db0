"""A catalogue's items of one type, laid out for search."""

import functools
import math
from typing import Any

import jax
import numpy as np

from neural_stylist_jax.stylist.clothes import Clothes

__all__ = ["Shelf", "shelves_of"]

_BLOCKS = (1024, 8192, 65_536)


class Shelf:
    """Its items have positions in the order of their photos, so a table's order decides nothing.

    Of a photo's listings, an owned one comes first.
    """

    def __init__(self, items: Clothes, kind: int):
        def order(n: int) -> tuple[str, bool, str]:
            entry = items.entries[n]
            return entry.digest, not entry.owned, entry.id

        self.items, self.kind = items, kind
        numbers = sorted(np.flatnonzero(items.embedded.types == kind).tolist(), key=order)
        self.numbers = np.array(numbers, int)  # In `items`, by position.
        self.groups = np.array([items.entries[n].group for n in numbers], str)
        self.photos = items.photo_keys[self.numbers]

    def __len__(self) -> int:
        return len(self.numbers)

    @functools.cached_property
    def blocks(self) -> list[Any]:
        """The embeddings on the device, in blocks of one of three sizes, so few are compiled."""
        size = next((size for size in _BLOCKS if 8 * size >= len(self)), _BLOCKS[-1])
        index = np.resize(self.numbers, (math.ceil(len(self) / size), size))
        return [jax.device_put(self.items.embedded.take(block).embeddings) for block in index]


def shelves_of(worn: Clothes) -> list[Shelf]:
    return [Shelf(worn, kind) for kind in np.unique(worn.embedded.types).tolist()]
