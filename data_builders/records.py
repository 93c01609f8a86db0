"""What every builder yields: items, outfits and questions, as plain records."""

import collections
import dataclasses
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from data_builders.limits import MAX_ITEMS, MIN_ITEMS

__all__ = [
    "BINARY",
    "GRADES",
    "RESERVED",
    "Item",
    "LeftOut",
    "Outfit",
    "Question",
    "Release",
    "hashed_split",
]

GRADES = ("good", "normal", "bad")
BINARY = ("compatible", "incompatible")
RESERVED = ("photos", "items", "questions")  # The splits of prepared data that hold no outfits.


class Item(NamedTuple):
    id: str
    type: str
    title: str = ""
    group: str = ""
    photo: str = ""  # The file's digest, which the base builder fills in.


class Outfit(NamedTuple):
    id: str
    items: tuple[str, ...]
    split: str = ""  # Empty: the base builder assigns one.
    label: str = ""  # One of GRADES or BINARY. Empty: a positive.
    culprit: str = ""
    factor: str = ""


class Question(NamedTuple):
    kind: str  # compatibility, fitb or diagnosis
    split: str
    items: tuple[str, ...]
    answer: str  # By kind: a label, the right candidate, or the culprit.
    candidates: tuple[str, ...] = ()
    factor: str = ""


class LeftOut(NamedTuple):
    kind: str  # item, outfit or question
    id: str
    reason: str
    detail: str = ""


def hashed_split(photos: Iterable[str]) -> str:
    """Of an outfit that names none, by its photos' digests."""
    tenth = int(hashlib.sha256(" ".join(sorted(photos)).encode()).hexdigest(), 16) % 10
    return "train" if tenth < 7 else "validation" if tenth < 9 else "test"


@dataclasses.dataclass
class Release:
    items: list[Item]
    outfits: list[Outfit]
    # Yields (item id, the photo's name for messages, its bytes), in the same order each call.
    # A photo that cannot be had comes with None, and the cause in place of its name.
    photos: Callable[[], Iterator[tuple[str, str, bytes | None]]]
    questions: list[Question] = dataclasses.field(default_factory=list)
    left_out: list[LeftOut] = dataclasses.field(default_factory=list)
    # By item id, its cells in the columns that the option `features` names.
    attributes: dict[str, dict[str, str]] = dataclasses.field(default_factory=dict)

    def without(self, faulty: Mapping[str, LeftOut]) -> "Release":
        """Leaves out these items and all that needs them, and records each."""
        items = [item for item in self.items if item.id not in faulty]
        known = {item.id for item in items}
        left_out = [*self.left_out, *faulty.values()]

        def keep(kind: str, name: str, ids: tuple[str, ...], size: int) -> bool:
            if absent := [item for item in ids if item not in known]:
                left_out.append(LeftOut(kind, name, "lacks an item", absent[0]))
            elif not MIN_ITEMS <= size <= MAX_ITEMS:
                left_out.append(LeftOut(kind, name, f"not {MIN_ITEMS} to {MAX_ITEMS} items"))
            return not absent and MIN_ITEMS <= size <= MAX_ITEMS

        outfits = [o for o in self.outfits if keep("outfit", o.id, o.items, len(o.items))]
        questions, numbers = [], collections.Counter[str]()
        for q in self.questions:
            numbers[series := f"{q.split}/{q.kind}"] += 1
            size = len(q.items) + bool(q.candidates)
            if keep("question", f"{series}/{numbers[series]}", q.items + q.candidates, size):
                questions.append(q)
        attributes = {item: cells for item, cells in self.attributes.items() if item in known}
        return Release(items, outfits, self.photos, questions, left_out, attributes)

    def with_splits(self) -> "Release":
        """Splits 7:2:1 by a hash of the photos, so copies stay together as a catalogue grows."""
        photo = {item.id: item.photo for item in self.items}
        outfits = [
            o if o.split else o._replace(split=hashed_split(photo[item] for item in o.items))
            for o in self.outfits
        ]
        return dataclasses.replace(self, outfits=outfits)
