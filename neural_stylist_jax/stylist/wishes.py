"""Turns a wish into needs: which type grants which words, and with which of its items."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neural_stylist_jax.stylist.candidates import Filter, Need, Slot, Stock
from neural_stylist_jax.stylist.matching import Matcher
from neural_stylist_jax.stylist.shelves import Shelf
from neural_stylist_jax.wishing.parsing import Want, Wish

__all__ = ["Granter"]

_LIKELY = 0.3  # The chance from which an item has a trait.
_POSSIBLE = 0.1  # The same for one shade or fabric, which has close rivals.
_AS_SURE = 0.95  # Times the surest item's chance: all such items are candidates,
_NEARLY, _FEW = 0.6, 6  # and so are a few that are nearly as sure.
_AS_GOOD = 0.75  # Times the surest item's chance, for a type to grant a colour as well as any.
_MINOR = 0.2  # Times the count of a garment in its main type, under which a type has only strays.
_SUITING, _FEWEST, _MOST = 0.06, 3, 12  # The share and number of candidates that a mood keeps.


class Granter(NamedTuple):
    matcher: Matcher
    wish: Wish
    stocks: Sequence[Stock]

    def need(self, kind: int, want: Want | None = None) -> Need:
        """An item that suits the wish, and is the `want` if one is given."""
        filters = [
            Filter(functools.partial(self._lacking, other), f"does without {other.words!r}")
            for other in self.wish.unwanted
        ]
        if want:
            filters.append(Filter(functools.partial(self._having, want), f"is {want.words!r}"))
        if self.wish.mood or self.wish.unwanted_mood or (want and want.manner):
            filters.append(Filter(functools.partial(self._suiting, want), "suits the wish"))
        return Need(kind, tuple(filters), want.words if want else "")

    def kinds_of(self, want: Want) -> list[int]:
        """The types that have such a garment on offer."""
        garment = want._replace(traits=tuple(want.nouns))
        counts = np.array([(chances >= _LIKELY).sum() for chances in self._on_offer(garment)])
        return np.flatnonzero(counts >= max(_MINOR * counts.max(), 1)).tolist()

    def best_kinds(self, want: Want) -> list[int]:
        """The types that have a colour, say, about as surely as any. The surest comes first."""
        surest = np.array([chances.max(initial=0) for chances in self._on_offer(want)])
        order = np.argsort(-surest, kind="stable").tolist()
        return [kind for kind in order if surest[kind] >= _AS_GOOD * surest.max()]

    def rules_out(self, kind: int) -> bool:
        """Whether it wants no item of this type at all."""
        name = self.stocks[0].types[kind]
        whole_types = (x.traits[0] for x in self.wish.unwanted if len(x.traits) == 1)
        return any(trait.field == "type" and name in trait.names for trait in whole_types)

    def chances(self, want: Want, shelf: Shelf) -> np.ndarray:
        """For each position. It is 0 where any trait is unlikely."""
        total = np.ones(len(shelf))
        for trait in want.traits:
            chances = self.matcher.chances(trait, shelf)
            has_rivals = trait.field in ("color", "fabric") and len(trait.names) == 1
            total *= np.where(chances >= (_POSSIBLE if has_rivals else _LIKELY), chances, 0)
        return total

    def is_unwanted(self, shelf: Shelf) -> np.ndarray:
        chances = [self.chances(want, shelf) for want in self.wish.unwanted]
        return np.max([np.zeros(len(shelf)), *chances], 0) >= _LIKELY

    def suitability(self, shelf: Shelf) -> np.ndarray:
        """For each position, how well the item suits the mood."""
        liked, disliked = (
            self.matcher.suits(mood, shelf) if mood else np.zeros(len(shelf))
            for mood in (self.wish.mood, self.wish.unwanted_mood)
        )
        return liked - disliked

    def _on_offer(self, want: Want) -> list[np.ndarray]:
        """For each kind, the chances of its candidates."""
        by_kind = []
        for kind in range(len(self.stocks[0].types)):
            slots = [stock.slot(Need(kind)) for stock in self.stocks]
            found = (self.chances(want, x.shelf)[x.positions] for x in slots if isinstance(x, Slot))
            by_kind.append(np.concatenate([np.zeros(0), *found]))
        return by_kind

    def _lacking(self, unwanted: Want, shelf: Shelf, positions: np.ndarray) -> np.ndarray:
        return positions[self.chances(unwanted, shelf)[positions] < _POSSIBLE]

    def _having(self, want: Want, shelf: Shelf, positions: np.ndarray) -> np.ndarray:
        chances = self.chances(want, shelf)[positions]
        surest, among_few = chances.max(), chances >= np.sort(chances)[-_FEW:][0]
        kept = (chances >= _AS_SURE * surest) | (among_few & (chances >= _NEARLY * surest))
        return positions[kept & (chances > 0)]

    def _suiting(self, want: Want | None, shelf: Shelf, positions: np.ndarray) -> np.ndarray:
        fits = self.suitability(shelf)
        if want and want.manner:
            fits = fits + self.matcher.resembles(want.words, shelf)
        fits = fits[positions]
        count = np.clip(round(_SUITING * len(fits)), _FEWEST, _MOST)
        least = np.sort(fits)[-count:][0]
        if len(fits) > count and least == fits.min() < fits.max():  # Few titles have the words.
            return positions[fits > least]
        return positions[fits >= least]
