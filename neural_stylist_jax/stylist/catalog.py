"""Items to choose from: a shop's catalogue, a wardrobe, or both."""

import dataclasses
import difflib
import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from data_builders.errors import InputError, unknown
from data_builders.messages import note, some
from data_builders.tables import clean, column_name
from neural_stylist_jax.stylist import ranges
from neural_stylist_jax.stylist.clothes import Clothes, Entry, Id
from neural_stylist_jax.stylist.shelves import Shelf

__all__ = ["Catalog"]


def _check_same(first: Entry, second: Entry) -> None:
    """Two tables may both number their rows from 1."""
    if first.owned != second.owned and first.digest != second.digest:
        raise InputError(
            f"{second.id!r} is the id of an item of the shop, and of another photo in the wardrobe."
            " Give the wardrobe's another id or file name."
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Catalog(Clothes):
    """Made by `Stylist.index`. `a + b` joins two without encoding; b's entry wins a shared id."""

    offered: np.ndarray  # Whether search may return the item. Any item may be worn.
    left_out: Mapping[str, str] = dataclasses.field(default_factory=dict)  # Why, by id.
    _shelves: dict[int, Shelf] = dataclasses.field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        clothes: Clothes,
        offered: np.ndarray | None = None,
        left_out: Mapping[str, str] | None = None,
    ) -> "Catalog":
        """By default, all are on offer."""
        offered = np.full(len(clothes), True) if offered is None else offered
        parts = clothes.entries, clothes.embedded, clothes.palettes
        return cls(*parts, offered, left_out or {}, looks=clothes.looks, gists=clothes.gists)

    def __add__(self, other: "Catalog") -> "Catalog":
        if shared := [name for name in other.number if name in self.number]:
            for name in shared:
                _check_same(self.entries[self.number[name]], other.entries[other.number[name]])
            replaced = {self.number[name] for name in shared}
            return self.subset(n for n in range(len(self)) if n not in replaced) + other
        offered = np.concatenate([self.offered, other.offered])
        both = Catalog.of(self.joined(other), offered, {**self.left_out, **other.left_out})
        # A service adds a wardrobe to a large shop on every request, so the shop's index is kept.
        vars(both).update(
            number=self.number | {name: len(self) + n for name, n in other.number.items()},
            photo_keys=np.concatenate([self.photo_keys, other.photo_keys]),
            owned=np.concatenate([self.owned, other.owned]),
            groups=self.groups | other.groups,
        )
        both._shelves.update({kind: Shelf(both, kind, x) for kind, x in self._shelves.items()})
        return both

    def subset(self, numbers: Iterable[int]) -> "Catalog":
        index = np.fromiter(numbers, int)
        return Catalog.of(self.take(index), self.offered[index], self.left_out)

    def garments(self) -> "Catalog":
        """With the photos of no garment moved to `left_out`."""
        strays = {entry.id: entry.refusal() for entry in self.entries if entry.instead}
        if not strays:
            return self
        kept = self.subset(n for n, entry in enumerate(self.entries) if not entry.instead)
        return dataclasses.replace(kept, left_out={**self.left_out, **strays})

    def lists(self, item: str) -> bool:
        """Whether it has this id, if only among those left out."""
        return clean(item) in self.number or clean(item) in self.left_out

    def wearable(self, outfits: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
        """The outfits of ids, less those with an item that was left out. A note counts them."""
        spoiled = {
            key: f"{key!r} ({self.left_out[item]})"
            for key, outfit in outfits.items()
            for item in outfit
            if item in self.left_out and item not in self.number
        }
        if spoiled:
            causes = some(list(spoiled.values()))
            if len(spoiled) == len(outfits):
                raise InputError(f"no outfit can be judged: {causes}")
            note("outfits", f"left out {len(spoiled):,}: {causes}")
        return {key: outfit for key, outfit in outfits.items() if key not in spoiled}

    def find(self, item: Id) -> int:
        name = clean(item)
        if name in self.left_out and name not in self.number:
            raise InputError(self.left_out[name])
        return super().find(item)

    @functools.cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """The table's columns, in lower case. An item from elsewhere has empty cells."""
        names = dict.fromkeys(name for entry in self.entries for name in entry.columns)
        return {
            n: np.array([e.columns.get(n, "").casefold() for e in self.entries], object)
            for n in names
        }

    def _column(self, name: str) -> str:
        if (known := column_name(name)) not in self.columns:
            raise unknown("column", known, self.columns)
        return known

    def where(self, /, **wanted: Any) -> "Catalog":
        """Offers only owned items and those with the value, or one of the values, in each column.

        A value may be a range, as "20..50" or "<100". It is an error if no item has them.
        """
        matching = np.full(len(self), True)
        for name, values in wanted.items():
            several = isinstance(values, Iterable) and not isinstance(values, str)
            matching &= self._having(self._column(name), values if several else [values])
        if wanted and not matching.any():
            raise InputError(f"no item matches the filters on {' and '.join(wanted)} together")
        return self.offering(matching | self.owned)

    def _having(self, column: str, values: Iterable[Any]) -> np.ndarray:
        cells = self.columns[column]
        distinct = set(cells)
        matched, absent = set[str](), []
        for value in (clean(value).casefold() for value in values):
            # A cell's own text wins, since a size may be 36-38.
            fitting = {value} if value in distinct else ranges.within(column, value, distinct)
            matched |= fitting
            if not fitting:
                absent.append(value)
        found = np.array([cell in matched for cell in cells], bool)
        if matched and not absent:
            return found
        present = sorted(distinct - {""})
        near = [x for value in absent[:5] for x in difflib.get_close_matches(value, present[:5000])]
        hint = f"Near: {some(near)}" if near else f"Its values: {some(present)}"
        problem = f"no item has {column} {some(list(map(repr, absent)))}. {hint}."
        if not matched:
            raise InputError(problem)
        note("where", problem)
        return found

    def public(self, columns: Collection[str]) -> "Catalog":
        """All that a visitor may learn of: the items on offer, with these of their columns."""
        if isinstance(columns, str):
            raise InputError(f"the columns to show are a list, such as [{columns!r}]")
        shown = {"item_id", "type", "title", *map(self._column, columns)}
        stock = self if self.offered.all() else self.subset(np.flatnonzero(self.offered))
        entries = [
            entry._replace(columns={n: x for n, x in entry.columns.items() if n in shown})
            for entry in stock.entries
        ]
        return dataclasses.replace(stock, entries=entries, left_out={})

    def offering(self, mask: np.ndarray) -> "Catalog":
        """Offers only those of its items that `mask` marks."""
        narrowed = dataclasses.replace(self, offered=self.offered & mask)
        # The items are the same, so a request need not index them again.
        for name in ("number", "owned", "groups", "photo_keys"):
            vars(narrowed)[name] = getattr(self, name)
        if "columns" in vars(self):
            vars(narrowed).update(columns=self.columns)
        return narrowed

    @functools.cached_property
    def owned(self) -> np.ndarray:
        return np.array([entry.owned for entry in self.entries], bool)

    @functools.cached_property
    def groups(self) -> set[str]:
        return {entry.group for entry in self.entries}

    def shelf(self, kind: int) -> Shelf:
        if kind not in self._shelves:
            self._shelves[kind] = Shelf(self, kind)
        return self._shelves[kind]
