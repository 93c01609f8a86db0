"""The ways to complete an outfit: its usual shapes, or given types, with a wish's items placed."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_builders.limits import check_size
from neural_stylist_jax.runs.manifest import Manifest
from neural_stylist_jax.stylist.candidates import Slot
from neural_stylist_jax.stylist.offering import NoOffer, Way
from neural_stylist_jax.stylist.shapes import Shapes, lacking
from neural_stylist_jax.stylist.wishes import Granter
from neural_stylist_jax.wishing.parsing import Want

__all__ = ["Completer"]

_PLACINGS = 8  # Of a wish's garments among the types, at most.
_AS_SUITABLE = 0.002  # In cosine, below the shape whose items suit a mood best.

Placed = list[tuple[int, Want | None]]  # The kinds to add, each with what it is to grant.


class Completer(NamedTuple):
    manifest: Manifest
    shapes: Shapes
    granter: Granter
    worn: Sequence[str]  # The outfit's types.

    def ways(self, types: Sequence[str] = ()) -> list[Way]:
        """To add `types`, or else the usual ones. There are none if the outfit is finished."""
        wants = self.granter.wish.wants
        garments, qualities = [x for x in wants if x.nouns], [x for x in wants if not x.nouns]
        placings = self._around(garments, types)
        for quality in qualities:
            placings = self._with_quality(quality, placings, types)
        for placed in placings:
            check_size(len(self.worn) + len(placed), "the completed outfit", least=1)
        ways: list[Way] = [list(itertools.starmap(self.granter.need, x)) for x in placings]
        return self._most_suitable(ways) if self.granter.wish.mood else ways

    def _around(self, garments: Sequence[Want], types: Sequence[str]) -> list[Placed]:
        choices = [self.granter.kinds_of(want) for want in garments]
        for want, kinds in zip(garments, choices, strict=True):
            if not kinds:
                raise NoOffer(f"nothing on offer is {want.words!r}")
        placings = []
        for chosen in itertools.islice(itertools.product(*choices), _PLACINGS):
            placings += self._filled(list(zip(chosen, garments, strict=True)), types)
        return placings

    def _filled(self, wished: Placed, types: Sequence[str]) -> list[Placed]:
        """The wished items with the rest of each shape, in the shape's order."""
        have = [*self.worn, *(self.manifest.types[kind] for kind, _ in wished)]
        if types:
            additions = [list(types)]
        else:
            additions = [lacking(shape.types, self.worn) for shape in self.shapes.usual(have)]
            if not additions[0]:  # The commonest shape lacks nothing, so no other is forced on it.
                additions = [[]] if wished else []
        placings = []
        for names in additions:
            placed: Placed = [(kind, None) for kind in self.manifest.type_numbers(names).tolist()]
            for kind, want in wished:
                place = placed.index((kind, None)) if (kind, None) in placed else len(placed)
                placed[place : place + 1] = [(kind, want)]
            placings.append(
                [x for x in placed if x[1] or types or not self.granter.rules_out(x[0])]
            )
        return placings

    def _with_quality(
        self, want: Want, placings: list[Placed], types: Sequence[str]
    ) -> list[Placed]:
        """A colour, say, goes to the first type asked for, or else the first that has it."""
        able = range(len(self.manifest.types)) if types else self.granter.best_kinds(want)
        by_place = dict[int, list[Placed]]()
        for placed in placings:
            free = (n for n, (kind, taken) in enumerate(placed) if kind in able and not taken)
            if (place := next(free, None)) is not None:
                granting = [*placed[:place], (placed[place][0], want), *placed[place + 1 :]]
                by_place.setdefault(place, []).append(granting)
        if by_place or not placings:
            return by_place[min(by_place)] if by_place else []
        # Only a type outside these shapes has it.
        unworn = [kind for kind in able if self.manifest.types[kind] not in self.worn]
        if types or not unworn:
            raise NoOffer(f"nothing that the outfit lacks can be {want.words!r}")
        return self._filled([*(x for x in placings[0] if x[1]), (unworn[0], want)], ())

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
