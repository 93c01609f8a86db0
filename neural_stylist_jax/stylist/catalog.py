"""Items that a run has encoded: a shop's catalogue, a wardrobe, or the photos of one outfit."""

import dataclasses
import difflib
import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from data_builders.errors import InputError, unknown
from data_builders.images import SUFFIXES, read_bytes
from data_builders.item_table import Listed
from data_builders.messages import note, some
from data_builders.tables import clean, column_name
from neural_stylist_jax.inference.scoring import Embedded

__all__ = ["Catalog", "Entry", "Id", "Shelf"]

Id = str | int  # A number stands for its digits.


class Entry(NamedTuple):
    id: str
    type: str
    photo: Path | bytes
    digest: str
    title: str = ""
    group: str = ""
    owned: bool = False
    columns: dict[str, str] = {}  # Its row of the table.
    type_guessed: bool = False
    familiarity: float | None = None  # None from a format-1 run.
    color: str = ""  # If a text tower named it.
    instead: str = ""  # What the photo shows, if no garment.

    @classmethod
    def of(cls, listed: Listed, file: Path, digest: str, owned: bool) -> "Entry":
        item = listed.item
        group = "" if owned else item.group
        return cls(item.id, item.type, file, digest, item.title, group, owned, listed.columns)

    def read(self) -> bytes:
        return self.photo if isinstance(self.photo, bytes) else read_bytes(self.photo)

    def describe(self) -> dict[str, Any]:
        return {
            "item_id": self.id,
            "type": self.type,
            "type_guessed": self.type_guessed,
            "title": self.title,
            "owned": self.owned,
            "familiarity": self.familiarity,
        }

    def with_type(self, given: str | None) -> "Entry":
        return self._replace(type=given, type_guessed=False) if given else self

    def appearance(self, palette_color: str) -> dict[str, Any]:
        garment = not self.instead
        return {
            "item_id": self.id,
            "type": self.type if garment else None,
            "type_guessed": self.type_guessed and garment,
            "color": (self.color or palette_color) if garment else None,
            "familiarity": self.familiarity,
            "instead": self.instead or None,
        }

    def refusal(self) -> str:
        return f"{self.id} shows no garment: it looks like {self.instead}"


@dataclasses.dataclass(frozen=True, eq=False)
class Catalog:
    """Made by `Stylist.index`. `a + b` joins two without encoding; b's entry wins a shared id."""

    entries: Sequence[Entry]
    embedded: Embedded
    palettes: np.ndarray
    offered: np.ndarray  # Whether search may return the item. Any item may be worn.
    left_out: Mapping[str, str] = dataclasses.field(default_factory=dict)  # Why, by id.
    _shelves: dict[int, "Shelf"] = dataclasses.field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.entries)

    def __add__(self, other: "Catalog") -> "Catalog":
        kept = [n for n, entry in enumerate(self.entries) if clean(entry.id) not in other.number]
        return Catalog.join([self.take(kept), other])

    @staticmethod
    def join(parts: Sequence["Catalog"]) -> "Catalog":
        return Catalog(
            [entry for part in parts for entry in part.entries],
            Embedded.join(*(part.embedded for part in parts)),
            np.concatenate([part.palettes for part in parts]),
            np.concatenate([part.offered for part in parts]),
            {name: why for part in parts for name, why in part.left_out.items()},
        )

    def take(self, numbers: Iterable[int]) -> "Catalog":
        index = np.fromiter(numbers, int)
        entries = [self.entries[n] for n in index]
        return Catalog(
            entries,
            self.embedded.take(index),
            self.palettes[index],
            self.offered[index],
            self.left_out,
        )

    def garments(self) -> "Catalog":
        """With the photos of no garment moved to `left_out`."""
        strays = {entry.id: entry.refusal() for entry in self.entries if entry.instead}
        if not strays:
            return self
        kept = self.take(n for n, entry in enumerate(self.entries) if not entry.instead)
        return dataclasses.replace(kept, left_out={**self.left_out, **strays})

    def save_embeddings(self, path: Path) -> None:
        """A NumPy archive: `item_id`, and `embedding` with the model's spaces side by side."""
        spaces = [x for _, x in sorted(self.embedded.embeddings.items())]
        ids = np.array([entry.id for entry in self.entries], str)
        with path.open("wb") as file:
            np.savez(file, item_id=ids, embedding=np.concatenate(spaces, 1))

    @functools.cached_property
    def number(self) -> dict[str, int]:
        return {clean(entry.id): n for n, entry in enumerate(self.entries)}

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
        if (name := clean(item)) not in self.number:
            if name in self.left_out:
                raise InputError(self.left_out[name])
            error = unknown("item", name, self.number)
            if Path(name).suffix.lower() in SUFFIXES:
                hint = "A photo must be a file that exists; in Python, give it as a Path."
                raise InputError(f"{error} {hint}")
            raise error
        return self.number[name]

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

        It is an error if no item has them.
        """
        matching = np.full(len(self), True)
        for name, values in wanted.items():
            several = isinstance(values, Iterable) and not isinstance(values, str)
            matching &= self._having(self._column(name), values if several else [values])
        if wanted and not matching.any():
            raise InputError(f"no item matches the filters on {' and '.join(wanted)} together")
        return self.offering(matching | self.owned)

    def _having(self, column: str, values: Iterable[Any]) -> np.ndarray:
        cells, allowed = self.columns[column], [clean(value).casefold() for value in values]
        found = np.isin(cells, allowed)
        matched = set(cells[found])
        absent = [value for value in allowed if value not in matched]
        if matched and not absent:
            return found
        present = sorted(set(cells) - {""})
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
        stock = self if self.offered.all() else self.take(np.flatnonzero(self.offered))
        entries = [
            entry._replace(columns={n: x for n, x in entry.columns.items() if n in shown})
            for entry in stock.entries
        ]
        return dataclasses.replace(stock, entries=entries, left_out={})

    def offering(self, mask: np.ndarray) -> "Catalog":
        """Offers only those of its items that `mask` marks."""
        narrowed = dataclasses.replace(self, offered=self.offered & mask)
        cached = {name: getattr(self, name) for name in ("number", "owned", "groups")}
        narrowed.__dict__.update(vars(self) | cached | {"offered": narrowed.offered})
        return narrowed

    @functools.cached_property
    def owned(self) -> np.ndarray:
        return np.array([entry.owned for entry in self.entries], bool)

    @functools.cached_property
    def groups(self) -> set[str]:
        return {entry.group for entry in self.entries}

    def shelf(self, kind: int) -> "Shelf":
        if kind not in self._shelves:
            self._shelves[kind] = Shelf(self, np.flatnonzero(self.embedded.types == kind))
        return self._shelves[kind]


class Shelf:
    """A catalogue's items of one type, laid out for search."""

    def __init__(self, catalog: Catalog, numbers: np.ndarray):
        self.numbers, self._embedded = numbers, catalog.embedded
        self.groups = np.array([catalog.entries[n].group for n in numbers], str)
        self.photos = np.array([hash(catalog.entries[n].digest) for n in numbers], np.int64)

    @functools.cached_property
    def blocks(self) -> list[Any]:
        """Their embeddings on the device, in blocks of one of three sizes, so few are compiled."""
        size = next(
            size for size in (1024, 8192, 65_536) if 8 * size >= len(self.numbers) or size == 65_536
        )
        index = np.resize(self.numbers, (-(-len(self.numbers) // size), size))
        return [jax.device_put(self._embedded.take(block).embeddings) for block in index]
