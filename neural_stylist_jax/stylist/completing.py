"""The ways to complete an outfit: its usual shapes, or given types, with a wish's items placed."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_builders.limits import check_size
from neural_stylist_jax.runs.manifest import Manifest
from neural_stylist_jax.stylist.candidates import Slot
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.offering import NoOffer, Way
from neural_stylist_jax.stylist.shapes import Shapes, lacking
from neural_stylist_jax.stylist.wishes import Granter
from neural_stylist_jax.wishing.parsing import Want

__all__ = ["Completer"]

_PLACINGS = 8  # Of a wish's garments among the types, at most.
_AS_SUITABLE = 0.002  # In cosine, below the shape whose items suit a mood best.

Place = tuple[int, Want | None]  # A kind to add, with what it is to grant.
Placed = list[Place]


def _granting(placed: Placed, n: int, quality: Want) -> Placed:
    kind, taken = placed[n]
    return [*placed[:n], (kind, quality.also(taken)), *placed[n + 1 :]]


def _at_first_able(placings: list[Placed], able: Sequence[int], quality: Want) -> list[Placed]:
    """Those in which it can go earliest. Main garments come first in a shape."""
    by_position = dict[int, list[Placed]]()
    for placed in placings:
        free = [n for n, (kind, taken) in enumerate(placed) if kind in able and not taken]
        if free:
            by_position.setdefault(free[0], []).append(_granting(placed, free[0], quality))
    return by_position[min(by_position)] if by_position else []


class Completer(NamedTuple):
    """The outfit is to gain `types`, or else the usual ones."""

    manifest: Manifest
    shapes: Shapes
    granter: Granter
    worn: Clothes
    types: Sequence[str]

    def ways(self) -> list[Way]:
        """There are none if the outfit is finished."""
        wish = self.granter.wish
        # With nothing worn, `my jeans` are yet to be found.
        garments = [*wish.garments, *(x for x in wish.worn if x.garment and not len(self.worn))]
        lacked = [x for x in garments if self.types or not self.granter.granted_by(x, self.worn)]
        choices = itertools.product(*map(self._places_for, lacked))
        placings = [
            x for wished in itertools.islice(choices, _PLACINGS) for x in self._filled(wished)
        ]
        for quality in wish.qualities:
            placings = self._with_quality(quality, placings)
        for placed in placings:
            check_size(len(self.worn) + len(placed), "the completed outfit", least=1)
        ways: list[Way] = [list(itertools.starmap(self.granter.need, x)) for x in placings if x]
        return self._most_suitable(ways) if wish.mood else ways

    def _places_for(self, garment: Want) -> Placed:
        if not (kinds := self.granter.kinds_of(garment)):
            raise NoOffer(f"nothing on offer is {garment.words!r}")
        asked = [kind for kind in kinds if kind in self.manifest.type_numbers(self.types)]
        if not (fitting := asked or [kind for kind in kinds if self._has_room(kind)]):
            raise NoOffer(
                f"the outfit has no room for {garment.words!r}. Swap an item for it, or choose"
                f" {self.manifest.types[kinds[0]]} as a type to add"
            )
        return [(kind, garment) for kind in fitting]

    def _has_room(self, kind: int, wished: Sequence[Place] = ()) -> bool:
        return self.shapes.has_room(self._types_with(wished), self.manifest.types[kind])

    def _types_with(self, wished: Sequence[Place]) -> list[str]:
        return [*self.worn.types, *(self.manifest.types[kind] for kind, _ in wished)]

    def _filled(self, wished: Sequence[Place]) -> list[Placed]:
        """The wished items with the rest of each shape, in the shape's order."""
        usual = self.shapes.usual(self._types_with(wished))
        additions = [lacking(shape.types, self.worn.types) for shape in usual]
        if self.types:
            additions = [list(self.types)]
        elif not additions[0]:  # The commonest shape lacks nothing, so no other is forced on it.
            additions = [[]]
        placings = []
        for kinds in self._without_ruled_out(additions):
            placed: Placed = [(kind, None) for kind in kinds]
            for kind, want in wished:
                place = placed.index((kind, None)) if (kind, None) in placed else len(placed)
                placed[place : place + 1] = [(kind, want)]
            placings.append(placed)
        return placings

    def _without_ruled_out(self, additions: list[list[str]]) -> list[list[int]]:
        """As kinds. Those that lose the fewest remain, so that `no tops` gets a dress."""
        whole = [self.manifest.type_numbers(names).tolist() for names in additions]
        cut = [[n for n in kinds if self.types or not self.granter.rules_out(n)] for kinds in whole]
        losses = [len(before) - len(after) for before, after in zip(whole, cut, strict=True)]
        return [kinds for kinds, lost in zip(cut, losses, strict=True) if lost == min(losses)]

    def _with_quality(self, quality: Want, placings: list[Placed]) -> list[Placed]:
        """A colour, say, goes to the first type asked for, or else to the first that has it."""
        if self.types:
            return [_granting(placed, 0, quality) for placed in placings]
        for able in self.granter.kinds_with(quality):
            if found := _at_first_able(placings, able, quality):
                return found
            if found := self._on_another_type(placings[0], able, quality):
                return found
        raise NoOffer(f"nothing on offer that the outfit has room for is {quality.words!r}")

    def _on_another_type(self, placed: Placed, able: Sequence[int], quality: Want) -> list[Placed]:
        wished = [place for place in placed if place[1]]
        for kind in able:
            name = self.manifest.types[kind]
            is_worn_at_all = name in self.shapes.usual([name])[0].types
            is_new = name not in self._types_with(wished) and not self.granter.rules_out(kind)
            if is_worn_at_all and is_new and self._has_room(kind, wished):
                return self._filled([*wished, (kind, quality)])
        return []

    def _most_suitable(self, ways: list[Way]) -> list[Way]:
        """Those whose types suit the mood best: a dress for a wedding, a coat for the cold."""
        fits = {kind: self._fit(kind) for kind in {need.kind for way in ways for need in way}}
        stocked = [[fits[need.kind] for need in way if fits[need.kind] > -np.inf] for way in ways]
        means = np.array([np.mean(x) if x else -np.inf for x in stocked])
        least = means.max(initial=-np.inf) - _AS_SUITABLE
        return list(itertools.compress(ways, means >= least))

    def _fit(self, kind: int) -> float:
        """Of the type's best candidates, if it has any."""
        slots = (stock.slot(self.granter.need(kind)) for stock in self.granter.stocks)
        stocked = (slot for slot in slots if isinstance(slot, Slot))
        return max(
            (self.granter.suitability(x.shelf)[x.positions].mean() for x in stocked),
            default=-np.inf,
        )
