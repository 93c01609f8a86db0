"""What a `Stylist` returns. The command line prints these, and the service sends them.

A `level` is an outfit's grade. An item's `levels` are the backbone's four depths.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NotRequired, TypedDict

__all__ = [
    "Appearance",
    "BlamedItem",
    "BlamedPair",
    "Diagnosis",
    "Offer",
    "Offers",
    "Repair",
    "Score",
    "ShownItem",
    "Stop",
    "Substitution",
]

Stop = Literal["threshold", "max_swaps", "no_gain"]


class ShownItem(TypedDict):
    """`familiarity` runs from 1, like the training photos, to 0. A run of 0.1.0 gives none."""

    item_id: str
    type: str
    type_guessed: bool
    title: str
    owned: bool
    familiarity: float | None


class Appearance(TypedDict):
    """`instead` is what the photo shows, if no garment. It then has no type or colour."""

    item_id: str
    type: str | None
    type_guessed: bool
    color: str | None
    familiarity: float | None
    instead: str | None


class _Graded(TypedDict):
    score: float
    level: str
    probabilities: dict[str, float]
    caveat: NotRequired[str]  # From a run whose scores only rank, as a starter's do.


class Score(_Graded):
    """`score` runs from 0 to 1. `level` is the likeliest grade."""

    items: Sequence[ShownItem]


class BlamedItem(ShownItem):
    """`blame` is in log odds, and is the sum of `levels`."""

    blame: float
    levels: dict[str, float]


class BlamedPair(TypedDict):
    items: list[str]
    blame: float


class Diagnosis(_Graded):
    """Items and pairs come worst first.

    `factor` is the trait of the worst item whose change helps most, if any does. `cures` are the
    colours, prints or garments that it could best change to.
    """

    items: list[BlamedItem]
    pairs: list[BlamedPair]
    factor: str | None
    cures: list[str]
    reason: str


class Substitution(TypedDict):
    """`score` is the outfit's afterwards."""

    remove: str
    add: str
    score: float


class Repair(TypedDict):
    """The swaps work together, so one alone may gain nothing. `wished` is as for an `Offer`."""

    score_before: float
    score_after: float
    level_before: str
    level_after: str
    swaps: list[Substitution]
    stopped: Stop
    items: Sequence[ShownItem]
    wished: dict[str, str]
    caveat: NotRequired[str]


class Offer(Score):
    """`missing` lists the types, of those expected, that had no candidate.

    `wished` has, by item id, the words of the wish that the item grants. An offer is `finished`
    if it is the given outfit, which lacks nothing.
    """

    missing: list[str]
    wished: dict[str, str]
    finished: bool


class Offers(list[Offer]):
    """Best first. If there are none, `why` says why."""

    def __init__(self, offers: Iterable[Offer] = (), why: str = ""):
        super().__init__(offers)
        self.why = why
