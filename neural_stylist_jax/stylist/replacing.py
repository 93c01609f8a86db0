"""What a wish means for items that are worn: which must go, and what may take their place."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from data_builders.errors import InputError
from neural_stylist_jax.stylist.candidates import Gap, Need
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.offering import NoOffer, Way
from neural_stylist_jax.stylist.shelves import Shelf
from neural_stylist_jax.stylist.wishes import Granter
from neural_stylist_jax.wishing.parsing import Want

__all__ = ["Replacer"]

_SURELY = 0.5  # The chance from which a worn item grants a wish as it is.
_OUT_OF_PLACE = 0.5  # An item is, if a greater share of its type suits the mood better.


class Replacer(NamedTuple):
    granter: Granter
    worn: Clothes

    def ways_to_swap(self, kind: int, is_asked_for: bool) -> list[Way]:
        """For one item of this kind. Unless that `is_asked_for`, a wish may name another."""
        wants = self.granter.wish.wants
        if sum(bool(want.nouns) for want in wants) > 1:
            raise InputError("swap replaces one item, and this wish names several")
        if not wants:
            return [[self.granter.need(kind)]]
        want = Want(
            " ".join(want.words for want in sorted(wants, key=lambda want: bool(want.nouns))),
            tuple(trait for want in wants for trait in want.traits),
            " ".join(want.manner for want in wants).strip(),
        )
        kinds = self.granter.kinds_of(want) if want.nouns and not is_asked_for else []
        return [
            [self.granter.need(n, want)] for n in (kinds if kinds and kind not in kinds else [kind])
        ]

    def for_repair(
        self, locked: Collection[int], main_first: Sequence[int], max_swaps: int
    ) -> tuple[dict[int, Need], list[int]]:
        """The substitute for each slot that may change, and the slots that the wish must change."""
        kinds = self.worn.embedded.types.tolist()
        free = [slot for slot in main_first if slot not in locked]
        needs, forced = {slot: self.granter.need(kinds[slot]) for slot in free}, list[int]()
        for want in self.granter.wish.wants:
            if granting := np.flatnonzero(self._chances(want) >= _SURELY).tolist():
                needs.pop(granting[0], None)
                continue
            slot = self._slot_for(want, [n for n in needs if n not in forced])
            needs[slot] = self.granter.need(kinds[slot], want)
            if isinstance(gap := self.granter.stocks[0].slot(needs[slot]), Gap):
                raise NoOffer(gap.why)
            forced.append(slot)
        if len(forced) > max_swaps:
            raise InputError(f"this wish takes {len(forced)} swaps: raise max_swaps")
        misfits = self._misfits()
        for slot in sorted(needs, key=lambda slot: -misfits[slot]):
            has_substitute = not isinstance(self.granter.stocks[0].slot(needs[slot]), Gap)
            if misfits[slot] > _OUT_OF_PLACE and has_substitute and slot not in forced:
                forced.append(slot)
        return needs, forced[:max_swaps]

    def _slot_for(self, want: Want, free: Sequence[int]) -> int:
        able = self.granter.kinds_of(want) if want.nouns else self.granter.best_kinds(want)
        fitting = [slot for slot in free if self.worn.embedded.types[slot] in able]
        if not able:
            raise NoOffer(f"nothing on offer is {want.words!r}")
        if not fitting and (want.nouns or not free):
            raise NoOffer(f"no unlocked item is of a type that {want.words!r} could replace")
        return (fitting or free)[0]

    def _shelves(self) -> list[Shelf]:
        return [Shelf(self.worn, kind) for kind in np.unique(self.worn.embedded.types).tolist()]

    def _chances(self, want: Want) -> np.ndarray:
        chances = np.zeros(len(self.worn))
        for shelf in self._shelves():
            chances[shelf.numbers] = self.granter.chances(want, shelf)
        return chances

    def _misfits(self) -> np.ndarray:
        """For each slot, the share of its type that suits the mood better; 2 if it is ruled out."""
        misfits = np.zeros(len(self.worn))
        for shelf in self._shelves():
            rivals = np.sort(
                self.granter.suitability(self.granter.stocks[0].catalog.shelf(shelf.kind))
            )
            better = len(rivals) - np.searchsorted(rivals, self.granter.suitability(shelf), "right")
            shares = better / max(len(rivals), 1)
            misfits[shelf.numbers] = np.where(self.granter.is_unwanted(shelf), 2, shares)
        return misfits
