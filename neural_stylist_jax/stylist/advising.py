"""Each kind of offer as ways to fill an outfit, for the one search."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_builders.errors import InputError
from data_builders.limits import MIN_ITEMS
from neural_stylist_jax.stylist import likeness
from neural_stylist_jax.stylist.candidates import Stock
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.completing import Completer
from neural_stylist_jax.stylist.judging import Critic, named_group
from neural_stylist_jax.stylist.matching import Matcher
from neural_stylist_jax.stylist.offering import NoOffer, Offerer, Way
from neural_stylist_jax.stylist.repairing import Aim, Case, Repairer
from neural_stylist_jax.stylist.replacing import Replacer
from neural_stylist_jax.stylist.results import Offers, Repair
from neural_stylist_jax.stylist.search import Search
from neural_stylist_jax.stylist.shapes import Shapes, lacking
from neural_stylist_jax.stylist.wishes import Granter
from neural_stylist_jax.wishing.parsing import Wish

__all__ = ["Advisor"]


class Advisor(NamedTuple):
    """For one request. Items that are worn are given by slot."""

    critic: Critic
    search: Search
    shapes: Shapes
    matcher: Matcher
    wish: Wish
    offered: int  # How many outfits to offer.

    def complete(self, worn: Clothes, types: Sequence[str], shape: Sequence[str] = ()) -> Offers:
        """`shape` chooses one of the usual ones, if the wish leaves it open."""
        manifest, granter = self.critic.run.manifest, self._granter(worn)
        try:
            ways = Completer(manifest, self.shapes, granter, worn, types).ways()
        except NoOffer as reason:
            return Offers(why=str(reason))
        if not ways and self.wish:
            return Offers(why="the wish leaves nothing to add. To change an item, swap it")
        if not ways:
            return self._as_it_is(worn, finished=True)
        added = sorted(manifest.type_numbers(lacking(shape, worn.types)).tolist())
        in_shape = [way for way in ways if sorted(need.kind for need in way) == added]
        return self._offers(granter, worn, in_shape or ways)

    def among(self, locked: Clothes) -> Offers:
        """The best outfits of the whole catalogue, which is a cart. Every one is scored."""
        exact = self.search._replace(effort=self.search.effort._replace(exact=math.inf))
        offers = self._replace(search=exact).complete(locked, ())
        return offers if offers or len(locked) < MIN_ITEMS else self._as_it_is(locked, False)

    def similar(self, worn: Clothes, locked: Sequence[int]) -> Offers:
        way = [likeness.one_like(worn, slot) for slot in range(len(worn)) if slot not in locked]
        if not way:
            return Offers(why="every item is locked")
        return self._offers(self._granter(worn), worn.take(locked), [way])

    def swap(self, worn: Clothes, slot: int, to_type: str) -> Offers:
        granter = self._granter(worn)
        kind = int(self.critic.run.manifest.type_numbers([to_type])[0]) if to_type else None
        try:
            ways = Replacer(self.shapes, granter, worn).ways_to_swap(slot, kind)
        except NoOffer as reason:
            return Offers(why=str(reason))
        return self._offers(granter, worn.without(slot), ways)

    def cases(self, items: Clothes, outfits: np.ndarray, aim: Aim) -> list[Case]:
        """For `repair`. `outfits` are rows of indices into `items`, padded with -1."""
        scores = self.critic.scores(items, outfits)
        # Only those that may be searched need blame. A wish can force a swap at any score.
        unsettled = [n for n, scored in enumerate(scores) if self.wish or not aim.is_met_by(scored)]
        orders = dict[int, list[int]]()
        if unsettled and aim.max_swaps:
            found = self.critic.worst_first(items, outfits[unsettled])
            orders = dict(zip(unsettled, found, strict=True))
        return [
            Case(items.take(row[row >= 0]), scores[n], orders.get(n, []))
            for n, row in enumerate(outfits)
        ]

    def repair(self, case: Case, locked: Sequence[int], aim: Aim) -> Repair:
        """Where the outfit could draw on several groups, the best repair of any."""
        repairs, reasons = list[Repair](), list[str]()
        for stock in self._stocks(case.worn):
            replacer = Replacer(self.shapes, Granter(self.matcher, self.wish, [stock]), case.worn)
            repairer = Repairer(self.critic, self.search, stock, aim)
            try:
                repairs.append(repairer.repair(case, *replacer.for_repair(locked, aim.max_swaps)))
            except NoOffer as reason:
                reasons.append(str(reason))
        if not repairs:
            raise InputError(f"no repair grants this wish: {reasons[0]}")
        return max(repairs, key=lambda repair: repair["score_after"])

    def _offers(self, granter: Granter, kept: Clothes, ways: Sequence[Way]) -> Offers:
        return Offerer(self.critic, self.search, granter.stocks).offers(kept, ways, self.offered)

    def _as_it_is(self, worn: Clothes, finished: bool) -> Offers:
        scored = self.critic.score(worn)
        return Offers([{**scored, "missing": [], "wished": {}, "finished": finished}])

    def _granter(self, worn: Clothes) -> Granter:
        return Granter(self.matcher, self.wish, self._stocks(worn))

    def _stocks(self, worn: Clothes) -> list[Stock]:
        """Of the outfit's group. Loose photos take the one that they look like, or else any."""
        catalog, manifest = self.search.catalog, self.critic.run.manifest
        groups = sorted(catalog.groups - {""}) or [""]
        if named := named_group(worn):
            groups = [named]
        elif len(worn) and len(groups) > 1:
            guess = manifest.groups[self.critic.stand_in_group(worn)]
            groups = [guess] if guess in groups else groups
        return [Stock(catalog, manifest.types, group, worn.photo_keys) for group in groups]
