"""From ways to fill an outfit to the offers that are shown."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_builders.limits import MIN_ITEMS
from neural_stylist_jax.stylist.candidates import Gap, Need, Slot, Stock
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.judging import Critic
from neural_stylist_jax.stylist.results import Offer, Offers
from neural_stylist_jax.stylist.search import NARROW, Effort, Search
from neural_stylist_jax.stylist.variety import MARGIN, Found, varied

__all__ = ["NoOffer", "Offerer", "Way"]

_FOR_OWNED = NARROW._replace(exact=Effort().exact)  # A small space is still searched whole.

Way = Sequence[Need]  # The items to add, for one shape of outfit.


class NoOffer(Exception):
    """The request is sound, but the catalogue cannot meet it. The message says why."""


class _Attempt(NamedTuple):
    """One way, within one group."""

    stock: Stock
    slots: list[Slot]
    gaps: list[Gap]


class Offerer(NamedTuple):
    critic: Critic
    search: Search
    stocks: Sequence[Stock]  # One for each group that the outfit may draw on.

    def offers(self, worn: Clothes, ways: Sequence[Way], count: int) -> Offers:
        """Best first, from the ways that leave the fewest needs unmet."""
        attempts = [_Attempt(stock, *stock.slots(way)) for stock in self.stocks for way in ways]
        viable = [attempt for attempt in attempts if _is_viable(worn, attempt)]
        if not viable:
            return Offers(why=_why_none(attempts))
        fewest = min(len(attempt.gaps) for attempt in viable)
        viable = [attempt for attempt in viable if len(attempt.gaps) == fewest]
        offers = self._picked(worn, viable, count)
        if count > 1 and not any(_adds_owned(worn, offer) for offer in offers):
            narrow = self._replace(search=self.search._replace(effort=_FOR_OWNED))
            with_owned = narrow._picked(worn, self._with_one_owned(viable), 1)
            offers = [*offers[: count - len(with_owned)], *with_owned]
        best_first = sorted(offers, key=lambda offer: -offer["score"])
        return Offers(best_first, why="" if offers else "too few different items are on offer")

    def _picked(self, worn: Clothes, attempts: Sequence[_Attempt], count: int) -> list[Offer]:
        if not attempts:
            return []
        parts = [self.search.fill(worn, attempt.slots) for attempt in attempts]
        everything = Found.of(parts)
        rows = everything.best_first()
        found = everything.take(rows)
        origins = np.repeat(range(len(parts)), [len(part.odds) for part in parts])[rows]
        return [
            self._offer(worn, found.numbers[n], attempts[origins[n]])
            for n in varied(found, count, MARGIN, origins)
        ]

    def _offer(self, worn: Clothes, numbers: np.ndarray, attempt: _Attempt) -> Offer:
        added = self.search.catalog.take(numbers[numbers >= 0])
        needs = (slot.need for slot in attempt.slots)
        pairs = zip(added.entries, needs, strict=True)
        return {
            **self.critic.score(worn.joined(added)),
            "missing": [attempt.stock.types[gap.need.kind] for gap in attempt.gaps],
            "wished": {entry.id: need.wished for entry, need in pairs if need.wished},
            "finished": False,
        }

    def _with_one_owned(self, attempts: Sequence[_Attempt]) -> list[_Attempt]:
        """Each again, for each of its slots that an owned item could fill."""
        narrowed, owned = [], self.search.catalog.owned
        for attempt in attempts:
            for n, slot in enumerate(attempt.slots):
                if len(positions := slot.positions[owned[slot.shelf.numbers[slot.positions]]]):
                    slots = attempt.slots.copy()
                    slots[n] = slot._replace(positions=positions)
                    narrowed.append(attempt._replace(slots=slots))
        return narrowed


def _is_viable(worn: Clothes, attempt: _Attempt) -> bool:
    grants_wishes = not any(gap.need.wished for gap in attempt.gaps)
    return grants_wishes and bool(attempt.slots) and len(worn) + len(attempt.slots) >= MIN_ITEMS


def _why_none(attempts: Sequence[_Attempt]) -> str:
    """By the attempt that came closest."""
    gaps = min((attempt.gaps for attempt in attempts), key=len, default=[])
    decisive = [gap for gap in gaps if gap.need.wished] or gaps
    return (
        "; ".join(dict.fromkeys(gap.why for gap in decisive))
        or "one item makes no outfit: give an item to start from, or more types"
    )


def _adds_owned(worn: Clothes, offer: Offer) -> bool:
    return any(item["owned"] for item in offer["items"][len(worn) :])
