"""Items that a run has embedded."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_builders.errors import InputError, unknown
from data_builders.images import SUFFIXES, read_bytes
from data_builders.item_table import Listed
from data_builders.tables import clean
from neural_stylist_jax.inference.scoring import Embedded
from neural_stylist_jax.runs.run import photo_keys
from neural_stylist_jax.stylist.results import Appearance, ShownItem

__all__ = ["ARCHIVE_MARK", "Clothes", "Entry", "Id", "Vectors"]

Id = str | int  # A number stands for its digits.
ARCHIVE_MARK = rb"(?s)item_id\.npy.*embedding\.npy.*space\.npy"  # What `Vectors.save` writes.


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

    def shown(self) -> ShownItem:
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

    def appearance(self, palette_color: str) -> Appearance:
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


class Vectors(NamedTuple):
    """One vector an item: the model's embeddings, side by side in the order of their names."""

    item_id: np.ndarray  # [items]
    embedding: np.ndarray  # [items, width]
    space: np.ndarray  # [width]: the name of the embedding that each column belongs to.

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, **self._asdict())


def _both(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return None if first is None or second is None else np.concatenate([first, second])


@dataclasses.dataclass(frozen=True, eq=False)
class Clothes:
    """An outfit, a cart, or some loose photos."""

    entries: Sequence[Entry]
    embedded: Embedded
    palettes: np.ndarray
    # See `explaining.looks`. A run of format 1 gives none.
    looks: np.ndarray | None = dataclasses.field(default=None, kw_only=True)
    # See `phrases.gists`. A run without a text tower gives none.
    gists: np.ndarray | None = dataclasses.field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def types(self) -> list[str]:
        return [entry.type for entry in self.entries]

    @functools.cached_property
    def photo_keys(self) -> np.ndarray:
        """Equal for listings of one photo."""
        return photo_keys(entry.digest for entry in self.entries)

    def take(self, numbers: Iterable[int]) -> "Clothes":
        index = np.fromiter(numbers, int)
        entries = [self.entries[n] for n in index]
        looks, gists = (None if x is None else x[index] for x in (self.looks, self.gists))
        parts = entries, self.embedded.take(index), self.palettes[index]
        return Clothes(*parts, looks=looks, gists=gists)

    def without(self, slot: int) -> "Clothes":
        return self.take(n for n in range(len(self)) if n != slot)

    def joined(self, other: "Clothes") -> "Clothes":
        return Clothes(
            [*self.entries, *other.entries],
            self.embedded.join(other.embedded),
            np.concatenate([self.palettes, other.palettes]),
            looks=_both(self.looks, other.looks),
            gists=_both(self.gists, other.gists),
        )

    @functools.cached_property
    def number(self) -> dict[str, int]:
        return {clean(entry.id): n for n, entry in enumerate(self.entries)}

    def find(self, item: Id) -> int:
        if (name := clean(item)) in self.number:
            return self.number[name]
        error = unknown("item", name, self.number)
        if Path(name).suffix.lower() in SUFFIXES:
            hint = "A photo must be a file that exists; in Python, give it as a Path."
            raise InputError(f"{error} {hint}")
        raise error

    def vectors(self) -> Vectors:
        names = sorted(self.embedded.embeddings)
        parts = [self.embedded.embeddings[name] for name in names]
        return Vectors(
            item_id=np.array([entry.id for entry in self.entries], str),
            embedding=np.concatenate(parts, 1),
            space=np.repeat(names, [part.shape[1] for part in parts]),
        )
