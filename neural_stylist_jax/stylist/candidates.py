"""Which items may fill a place in an outfit, and why none may."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.shelves import Shelf

__all__ = ["Filter", "Gap", "Need", "Slot", "Stock"]


class Filter(NamedTuple):
    keep: Callable[[Shelf, np.ndarray], np.ndarray]  # Some of these positions, in their order.
    failure: str  # Completes "none of them ...".


class Need(NamedTuple):
    """An item to add."""

    kind: int
    filters: tuple[Filter, ...] = ()
    wished: str = ""  # The words of a wish that it grants. No offer may then go without it.
    group: str = ""  # That of an item that it replaces, which wins over the outfit's.


class Slot(NamedTuple):
    need: Need
    shelf: Shelf
    positions: np.ndarray  # Of its candidates.


class Gap(NamedTuple):
    need: Need
    why: str


class Stock(NamedTuple):
    """What a catalogue offers to one outfit."""

    catalog: Catalog
    types: Sequence[str]  # The name of each kind.
    group: str  # Items with no group suit any.
    avoid: np.ndarray  # The keys of photos that are worn, or were taken off.

    def slots(self, needs: Sequence[Need]) -> tuple[list[Slot], list[Gap]]:
        """Those needs that can be met, and the others."""
        slots, gaps, taken = list[Slot](), list[Gap](), Counter[int]()
        for need in needs:
            found = self.slot(need)
            if isinstance(found, Gap):
                gaps.append(found)
            elif len(found.positions) <= taken[need.kind] and not need.wished:
                gaps.append(Gap(need, f"too few items of type {self.types[need.kind]} are left"))
            else:
                slots.append(found)
                taken[need.kind] += 1
        return slots, gaps

    def slot(self, need: Need) -> Slot | Gap:
        shelf, name = self.catalog.shelf(need.kind), self.types[need.kind]
        if not len(shelf):
            return Gap(need, f"there is no item of type {name}")
        positions = np.arange(len(shelf))
        for keep, failure in (*self._filters(need.group or self.group), *need.filters):
            count, positions = len(positions), keep(shelf, positions)
            if not len(positions):
                return Gap(need, f"of {count:,} of type {name}, none {failure}")
        return Slot(need, shelf, positions)

    def _filters(self, group: str) -> list[Filter]:
        def offered(shelf: Shelf, positions: np.ndarray) -> np.ndarray:
            return positions[self.catalog.offered[shelf.numbers[positions]]]

        def in_group(shelf: Shelf, positions: np.ndarray) -> np.ndarray:
            groups = shelf.groups[positions]
            return positions[(groups == group) | (groups == "")]

        def new(shelf: Shelf, positions: np.ndarray) -> np.ndarray:
            photos, first_listings = np.unique(shelf.photos[positions], return_index=True)
            return positions[first_listings[~np.isin(photos, self.avoid)]]

        return [
            Filter(offered, "is published, of the chosen source, and passes the filters"),
            Filter(in_group, f"is in the outfit's group, {group!r}"),
            Filter(new, "differs from the outfit's own"),
        ]
