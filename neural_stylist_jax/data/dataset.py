"""A prepared data set as tables of indices."""

import dataclasses
import functools
import hashlib
import random
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from data_builders.limits import MIN_ITEMS
from data_builders.records import BINARY, GRADES, Item, LeftOut, Outfit, Question, hashed_split
from neural_stylist_jax.data.attributes import Cells
from neural_stylist_jax.data.encoding import Photo

if TYPE_CHECKING:
    from data_builders.prepared import Prepared

__all__ = ["Dataset", "codes", "padded"]


def codes(values: Iterable[Hashable]) -> np.ndarray:
    """Numbers equal values alike, in order of first appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values], np.int32)


def padded(rows: Sequence[Sequence[int]]) -> np.ndarray:
    """Rows of unequal length as one array, with -1 in the empty slots."""
    table = np.full((len(rows), max(map(len, rows), default=1)), -1, np.int32)
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = row
    return table


class Dataset:
    """Items are numbered as listed. Copies of a photo count as one item, the `canonical` one."""

    def __init__(self, prepared: "Prepared", fold: int = -1, trained: Iterable[int] = ()):
        """Copies of a training outfit, or of one whose key is in `trained`, test nothing."""
        self.stored, self.photo_of = prepared, {item.id: item.photo for item in prepared.items}
        self._identity = {item.id: (item.photo, item.type, item.group) for item in prepared.items}
        if fold >= 0:
            prepared = _folded(prepared, fold)
        earlier = set(trained)
        self._known = {*earlier, *self._training_keys(prepared)}
        # A photo that is saved again has another digest, which may move its outfits to any split.
        self._known_names = earlier if earlier and self._is_split_by_photos() else set()
        outfits = [o for o in prepared.outfits if o.split == "train" or not self._is_copy(o.items)]
        self.copies = len(prepared.outfits) - len(outfits)
        prepared = self._without_namesakes(dataclasses.replace(prepared, outfits=outfits))
        prepared = _with_validation(prepared)
        # After the shuffles, which one outfit less would change for a stored run.
        self.prepared = prepared = self._without_twins(prepared)
        self.items = prepared.items
        self.number = {item.id: n for n, item in enumerate(self.items)}
        # Negatives and stand-ins are drawn from an item's pool: its type, within its group.
        self.pools = codes((item.type, item.group) for item in self.items)
        self.canonical = self._first_copies()
        labels = {outfit.label for outfit in prepared.outfits}
        self.labelled = len(labels) > 1 or not labels <= {"", "good", "compatible"}
        self.grades: tuple[str, ...] = GRADES if self.labelled and labels & set(GRADES) else BINARY

    def key(self, outfit: Iterable[str]) -> int:
        """64 bits that are equal for outfits of the same photos."""
        return sum(int(photo[:16], 16) for photo in {self.photo_of[i] for i in outfit}) % 2**64

    def _name_key(self, outfit: Iterable[str]) -> int:
        """The same for outfits of the same ids and titles."""
        return sum(self._name_digests[item] for item in set(outfit)) % 2**64

    @functools.cached_property
    def _name_digests(self) -> dict[str, int]:
        return {item.id: _name_digest(item) for item in self.stored.items}

    def _training_keys(self, prepared: "Prepared") -> list[int]:
        return [self.key(outfit.items) for outfit in prepared.outfits if outfit.split == "train"]

    @property
    def training_keys(self) -> np.ndarray:
        """What to give as `trained`: two keys for each outfit, by its photos and by its names."""
        training = {outfit.id for outfit in self.split("train")}
        by_name = [self._name_key(o.items) for o in self.stored.outfits if o.id in training]
        return np.unique(np.array(self._training_keys(self.prepared) + by_name, np.uint64))

    def _is_split_by_photos(self) -> bool:
        return all(
            outfit.split == hashed_split(self.photo_of[item] for item in outfit.items)
            for outfit in self.stored.outfits
        )

    def _is_copy(self, outfit: Iterable[str]) -> bool:
        return self.key(outfit) in self._known

    def _is_namesake(self, outfit: Iterable[str]) -> bool:
        return bool(self._known_names) and self._name_key(outfit) in self._known_names

    def _without_namesakes(self, prepared: "Prepared") -> "Prepared":
        def is_lost(outfit: Outfit) -> bool:
            return outfit.split != "train" and self._is_namesake(outfit.items)

        return _leaving_out(prepared, is_lost, "the ids and titles of a training outfit")

    def distinct(self, items: Iterable[str], besides: Iterable[str] = ()) -> tuple[str, ...]:
        """One id for each item. Two sizes of one top would tell a real outfit from a drawn one."""
        first: dict[Hashable, str] = {}
        for item in items:
            first.setdefault(self._identity[item], item)
        for item in besides:
            first.pop(self._identity[item], None)
        return tuple(first.values())

    def _without_twins(self, prepared: "Prepared") -> "Prepared":
        outfits = [o._replace(items=self.distinct(o.items)) for o in prepared.outfits]
        prepared = dataclasses.replace(prepared, outfits=outfits)
        return _leaving_out(prepared, lambda o: len(o.items) < MIN_ITEMS, "one item, several ids")

    def asks_a_copy(self, question: Question) -> bool:
        """Whether a question shows a training outfit, or asks to complete one."""
        answer = [question.answer] if question.kind == "fitb" else []
        outfit = [*question.items, *answer]
        return question.split != "train" and (self._is_copy(outfit) or self._is_namesake(outfit))

    def _first_copies(self) -> np.ndarray:
        """A training copy goes first, so that training meets no other split's title."""
        identities = [self._identity[item.id] for item in self.items]
        trained = [self.number[item] for outfit in self.split("train") for item in outfit.items]
        first: dict[tuple[str, ...], int] = {}
        for n in (*trained, *range(len(self.items))):
            first.setdefault(identities[n], n)
        return np.array([first[identity] for identity in identities])

    def split(self, name: str) -> list[Outfit]:
        return [outfit for outfit in self.prepared.outfits if outfit.split == name]

    def table(self, outfits: Iterable[Sequence[str]]) -> np.ndarray:
        """Outfits of ids as padded rows of canonical item numbers."""
        rows = padded([[self.number[item] for item in outfit] for outfit in outfits])
        return np.where(rows >= 0, self.canonical[rows], -1)

    def positives(self, split: str | None = None) -> np.ndarray:
        """The outfits that are not bad, of one split or of all."""
        outfits = self.split(split) if split else self.prepared.outfits
        return self.table(o.items for o in outfits if o.label not in ("bad", "incompatible"))

    @functools.cached_property
    def worn(self) -> np.ndarray:
        """The items of the training outfits, once for each wearing."""
        outfits = self.table(outfit.items for outfit in self.split("train"))
        return outfits[outfits >= 0]

    def cells(self, numbers: Iterable[int]) -> Cells:
        """Those of these items, in the columns that `--features` named."""
        ids = (self.items[n].id for n in numbers)
        return [(item, self.prepared.attributes.get(item, {})) for item in ids]

    def photos(self, numbers: Iterable[int]) -> list[Photo]:
        read = self.prepared.read_photo
        chosen = (self.items[n] for n in numbers)
        return [Photo(i.photo, f"item {i.id}", functools.partial(read, i.photo)) for i in chosen]


def _leaving_out(
    prepared: "Prepared", is_lost: Callable[[Outfit], bool], reason: str
) -> "Prepared":
    kept, left_out = [], list(prepared.left_out)
    for outfit in prepared.outfits:
        if is_lost(outfit):
            left_out.append(LeftOut("outfit", outfit.id, reason))
        else:
            kept.append(outfit)
    return dataclasses.replace(prepared, outfits=kept, left_out=left_out)


def _name_digest(item: Item) -> int:
    return int.from_bytes(hashlib.sha256(repr((item.id, item.title)).encode()).digest()[:8])


def _move(prepared: "Prepared", seed: int, part: slice, split: str) -> "Prepared":
    """Moves a seeded part of the training outfits to `split`, copies together."""
    photo = {item.id: item.photo for item in prepared.items}
    keys = [frozenset(photo[item] for item in outfit.items) for outfit in prepared.outfits]
    pairs = list(zip(prepared.outfits, keys, strict=True))
    distinct = list(dict.fromkeys(key for outfit, key in pairs if outfit.split == "train"))
    random.Random(seed).shuffle(distinct)
    moved = set(distinct[part])
    outfits = [
        o._replace(split=split) if o.split == "train" and key in moved else o for o, key in pairs
    ]
    return dataclasses.replace(prepared, outfits=outfits)


def _with_validation(prepared: "Prepared") -> "Prepared":
    """Holds out a fifth of training where there is no validation split to calibrate on."""
    if any(outfit.split == "validation" for outfit in prepared.outfits):
        return prepared
    return _move(prepared, 0, slice(1, None, 5), "validation")


def _folded(prepared: "Prepared", fold: int) -> "Prepared":
    """Fold 0 to 9 of 5x2 cross-validation: half of the training outfits become the test split."""
    outfits = [outfit for outfit in prepared.outfits if outfit.split != "test"]
    questions = [question for question in prepared.questions if question.split != "test"]
    prepared = dataclasses.replace(prepared, outfits=outfits, questions=questions)
    return _move(prepared, fold // 2, slice(fold % 2, None, 2), "test")
