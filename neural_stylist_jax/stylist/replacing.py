"""What a wish means for items that are worn: which must go, and what may take their place."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_builders.errors import InputError
from neural_stylist_jax.stylist.candidates import Gap, Need
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.offering import NoOffer, Way
from neural_stylist_jax.stylist.shapes import Shapes
from neural_stylist_jax.stylist.shelves import shelves_of
from neural_stylist_jax.stylist.wishes import Granter
from neural_stylist_jax.wishing.parsing import Want

__all__ = ["Replacer"]

_OUT_OF_PLACE = 0.5  # An item is, if a greater share of its type suits the mood better.


class Replacer(NamedTuple):
    shapes: Shapes
    granter: Granter
    worn: Clothes

    def ways_to_swap(self, slot: int, to_kind: int | None) -> list[Way]:
        """For an item of the same kind, unless `to_kind` or the wish names another."""
        wish, kinds = self.granter.wish, [int(self.worn.embedded.types[slot])]
        if len(wish.garments) > 1:
            raise InputError("swap replaces one item, and this wish names several")
        want = wish.garments[0] if wish.garments else None
        if to_kind is not None:
            kinds = [to_kind]
        elif want and (named := self.granter.kinds_of(want)) and kinds[0] not in named:
            rest, types = self.worn.without(slot).types, self.granter.stocks[0].types
            if not (kinds := [kind for kind in named if self.shapes.has_room(rest, types[kind])]):
                raise NoOffer(f"the rest of the outfit leaves no room for {want.words!r}")
        for quality in wish.qualities:
            want = quality.also(want)
        return [[self._need(slot, kind, want)] for kind in kinds]

    def for_repair(
        self, locked: Sequence[int], max_swaps: int
    ) -> tuple[dict[int, Need], list[int]]:
        """The substitute for each slot that may change, and the slots that the wish must change."""
        kinds, free = self.worn.embedded.types.tolist(), self._free(locked)
        wants, unmet = self._wants_by_slot(free)
        needs = {slot: self._need(slot, kinds[slot], wants.get(slot)) for slot in free}
        unwanted = [slot for slot in self.granter.unwanted_in(self.worn) if slot in free]
        forced = list(dict.fromkeys([*unmet, *unwanted]))
        stock = self.granter.stocks[0]
        for slot in forced:
            if self.granter.rules_out(kinds[slot]):
                raise NoOffer(f"it only swaps, so take {self.worn.entries[slot].id} off yourself")
            if isinstance(gap := stock.slot(needs[slot]), Gap):
                raise NoOffer(gap.why)
        if len(forced) > max_swaps:
            raise NoOffer(f"that takes {len(forced)} swaps, so raise max_swaps")
        misfits = self._misfits()
        out_of_place = [n for n in free if misfits[n] > _OUT_OF_PLACE and n not in forced]
        replaceable = [n for n in out_of_place if not isinstance(stock.slot(needs[n]), Gap)]
        return needs, [*forced, *sorted(replaceable, key=lambda n: -misfits[n])][:max_swaps]

    def _need(self, slot: int, kind: int, want: Want | None) -> Need:
        return self.granter.need(kind, want)._replace(group=self.worn.entries[slot].group)

    def _free(self, locked: Sequence[int]) -> list[int]:
        """The slots that neither a lock nor the wish keeps. Main garments come first."""
        spoken_of = (want.garment or want for want in self.granter.wish.worn)
        kept = {*locked, *(n for x in spoken_of for n in self.granter.granted_by(x, self.worn))}
        order = [*self.shapes.usual(self.worn.types)[0].types, *self.worn.types]
        free = (slot for slot in range(len(self.worn)) if slot not in kept)
        return sorted(free, key=lambda slot: order.index(self.worn.types[slot]))

    def _wants_by_slot(self, free: Sequence[int]) -> tuple[dict[int, Want], list[int]]:
        """What each slot is to grant, and those whose items do not yet."""
        wants, unmet, wish = dict[int, Want](), list[int](), self.granter.wish
        for want in (*wish.garments, *wish.qualities):
            granting = [n for n in self.granter.granted_by(want, self.worn) if n not in unmet]
            if not granting:
                granting = [self._slot_for(want, [n for n in free if n not in wants])]
                unmet += granting
            wants[granting[0]] = want.also(wants.get(granting[0]))
        return wants, unmet

    def _slot_for(self, want: Want, free: Sequence[int]) -> int:
        choices = [self.granter.kinds_of(want)] if want.garment else self.granter.kinds_with(want)
        if not any(choices):
            raise NoOffer(f"nothing on offer is {want.words!r}")
        for able in choices:
            if fitting := [slot for slot in free if self.worn.embedded.types[slot] in able]:
                return fitting[0]
        raise NoOffer(
            f"no unlocked item has the type of {want.words!r}. To add a type, use complete or swap"
        )

    def _misfits(self) -> np.ndarray:
        """For each slot, the share of its type that suits the mood better. Off colour, it is 1."""
        misfits, catalog = np.zeros(len(self.worn)), self.granter.stocks[0].catalog
        for shelf in shelves_of(self.worn) if self.granter.wish else ():
            fellows = catalog.shelf(shelf.kind)
            better = self.granter.suitability(fellows) > self.granter.suitability(shelf)[:, None]
            shares = better.sum(1) / max(len(fellows), 1)
            if (want := self.granter.wish.throughout) and self.granter.chances(want, fellows).any():
                shares[self.granter.chances(want, shelf) == 0] = 1
            misfits[shelf.numbers] = shares
        return misfits
