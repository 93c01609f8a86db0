"""Turns a wish into needs: which type grants which words, and with which of its items."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from neural_stylist_jax.stylist.candidates import Filter, Need, Slot, Stock
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.matching import Matcher
from neural_stylist_jax.stylist.shelves import Shelf, shelves_of
from neural_stylist_jax.wishing.parsing import Want, Wish
from neural_stylist_jax.wishing.vocabulary import Trait

__all__ = ["Granter"]

_LIKELY = 0.3  # The chance from which an item has a trait.
_POSSIBLE = 0.1  # The same for one shade or fabric, which has close rivals.
_AS_SURE = 0.95  # Times the surest item's chance: all such items are candidates,
_NEARLY, _FEW = 0.6, 6  # and so are a few that are nearly as sure.
_AS_GOOD = 0.75  # Times the surest item's chance, for a type to grant a colour as well as any.
_MINOR = 0.2  # Times the count of a garment in its main type, under which a type has only strays.
_SUITING, _FEWEST, _MOST = 0.06, 3, 12  # The share and number of candidates that a mood keeps.


def _marked(worn: Clothes, test: Callable[[Shelf], np.ndarray]) -> list[int]:
    return sorted(n for shelf in shelves_of(worn) for n in shelf.numbers[test(shelf)].tolist())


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
        elif self.wish.throughout:
            filters.append(Filter(functools.partial(self._if_any_has_it, self.wish.throughout), ""))
        if self.wish.mood or self.wish.unwanted_mood or (want and want.manner):
            filters.append(Filter(functools.partial(self._suiting, want), "suits the wish"))
        return Need(kind, tuple(filters), want.words if want else "")

    def kinds_of(self, garment: Want) -> list[int]:
        """The types that have such a garment on offer, whatever its colour."""
        kinds = set[int]()
        for option in (garment.garment or garment).options:
            by_kind = self._on_offer(Want("", (option,)))
            counts = np.array([np.count_nonzero(chances) for chances in by_kind])
            kinds.update(np.flatnonzero(counts >= max(_MINOR * counts.max(), 1)).tolist())
        return sorted(kinds)

    def kinds_with(self, quality: Want) -> list[list[int]]:
        """The types that have it about as surely as any, and then all that have it."""
        surest = np.array([chances.max(initial=0) for chances in self._on_offer(quality)])
        having = [kind for kind in np.argsort(-surest, kind="stable").tolist() if surest[kind]]
        return [[kind for kind in having if surest[kind] >= _AS_GOOD * surest.max()], having]

    def rules_out(self, kind: int) -> bool:
        """Whether it wants no item of this type at all."""
        whole_type = (Trait("type", frozenset([self.stocks[0].types[kind]])),)
        return any(whole_type in want.options for want in self.wish.unwanted)

    def chances(self, want: Want, shelf: Shelf) -> np.ndarray:
        """For each position. It is 0 where any trait is unlikely."""
        by_option = [[self._likely(trait, shelf) for trait in option] for option in want.options]
        return np.max([np.prod(chances, 0) for chances in by_option], 0)

    def granted_by(self, want: Want, worn: Clothes) -> list[int]:
        """The slots whose items are what is wanted."""
        return _marked(worn, lambda shelf: self.chances(want, shelf) >= _LIKELY)

    def unwanted_in(self, worn: Clothes) -> list[int]:
        """The slots whose items are ruled out."""
        tests = (functools.partial(self._may_be, want) for want in self.wish.unwanted)
        return sorted({slot for test in tests for slot in _marked(worn, test)})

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

    def _likely(self, trait: Trait, shelf: Shelf) -> np.ndarray:
        chances = self.matcher.chances(trait, shelf)
        has_rivals = trait.field in ("color", "fabric") and len(trait.names) == 1
        return np.where(chances >= (_POSSIBLE if has_rivals else _LIKELY), chances, 0)

    def _may_be(self, want: Want, shelf: Shelf) -> np.ndarray:
        return self.chances(want, shelf) >= _POSSIBLE

    def _lacking(self, unwanted: Want, shelf: Shelf, positions: np.ndarray) -> np.ndarray:
        return positions[~self._may_be(unwanted, shelf)[positions]]

    def _having(self, want: Want, shelf: Shelf, positions: np.ndarray) -> np.ndarray:
        chances = self.chances(want, shelf)[positions]
        surest, among_few = chances.max(), chances >= np.sort(chances)[-_FEW:][0]
        kept = (chances >= _AS_SURE * surest) | (among_few & (chances >= _NEARLY * surest))
        return positions[kept & (chances > 0)]

    def _if_any_has_it(self, want: Want, shelf: Shelf, positions: np.ndarray) -> np.ndarray:
        having = self._having(want, shelf, positions)
        return having if len(having) else positions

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
