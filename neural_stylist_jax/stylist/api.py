"""`Stylist`: every use of a trained run. The command line and the service only call it."""

import collections
import dataclasses
from collections.abc import Collection, Sequence

import numpy as np

from data_builders.errors import InputError
from data_builders.item_table import type_name
from data_builders.limits import check_size
from neural_stylist_jax.stylist import wishes
from neural_stylist_jax.stylist.catalog import Catalog, Id
from neural_stylist_jax.stylist.judging import Critic, Result
from neural_stylist_jax.stylist.reading import Outfit
from neural_stylist_jax.stylist.search import Found, Search

__all__ = ["Stylist"]


class Stylist(Critic):
    """Methods take an outfit, and the `items` that its ids and any candidates come from."""

    def _candidate_group(self, worn: Catalog, items: Catalog) -> str:
        """Loose photos draw on the group that they look like, if the catalogue has it."""
        if not len(worn):
            return ""
        number, name = self._group(worn)
        guess = self.run.manifest.groups[number]
        return name or (guess if guess in items.groups else "")

    def recommend(
        self,
        outfit: Outfit,
        items: Catalog,
        *,
        aspect: str = "overall",
        max_swaps: int = 2,
        threshold: float = 0.9,
        locked: Collection[Id] = (),
    ) -> Result:
        """Algorithm 1: swaps the most blamed item for its best substitute while the score rises.

        `stopped` is `threshold` (the best level is that likely), `max_swaps` or `no_gain`.
        """
        if max_swaps < 0 or not 0 <= threshold <= 1:
            raise InputError("max_swaps must be at least 0, and threshold from 0 to 1")
        worn = self.wear(outfit, items)
        fixed = {worn.find(item) for item in locked}
        search, group = Search(self.run.scorer, items, aspect), self._candidate_group(worn, items)
        before = now = self.score(worn, aspect=aspect)
        swaps, removed, stopped = list[Result](), list[str](), ""
        while not stopped:
            if now["probabilities"][self.levels[0]] >= threshold:
                stopped = "threshold"
            elif len(swaps) == max_swaps:
                stopped = "max_swaps"
            else:
                stopped = "no_gain"
                levels, _ = self._blame(worn, self._group(worn)[0], aspect)
                for slot in np.argsort(-np.sum(list(levels.values()), 0), kind="stable"):
                    old, rest = (
                        worn.entries[slot],
                        worn.take(n for n in range(len(worn)) if n != slot),
                    )
                    kind, avoid = worn.embedded.types[slot], [*removed, old.digest]
                    among = old.group or group
                    best = [] if slot in fixed else search.additions(rest, kind, among, 1, avoid)
                    if best and best[0].score > now["score"] + 1e-6:
                        worn = best[0].outfit.take(np.insert(np.arange(len(rest)), slot, len(rest)))
                        now, removed, stopped = self.score(worn, aspect=aspect), avoid, ""
                        swaps.append(
                            {"remove": old.id, "add": worn.entries[slot].id, "score": now["score"]}
                        )
                        fixed.add(slot)
                        break
        return {
            "score_before": before["score"],
            "score_after": now["score"],
            "level_before": before["level"],
            "level_after": now["level"],
            "swaps": swaps,
            "stopped": stopped,
            "items": [entry.describe() for entry in worn.entries],
        }

    def _kinds(self, types: Sequence[str]) -> list[int]:
        return self.run.manifest.type_numbers([type_name(name) for name in types]).tolist()

    def _outfits(self, found: list[Found], aspect: str, kinds: Sequence[int] = ()) -> list[Result]:
        """Best first. `missing` lists the types, of those expected, that had no candidate."""
        results = []
        for outfit, _ in found:
            lacking = collections.Counter(kinds) - collections.Counter(
                outfit.embedded.types.tolist()
            )
            missing = [self.types[kind] for kind in lacking.elements()]
            results.append(self.score(outfit, aspect=aspect) | {"missing": missing})
        return sorted(results, key=lambda result: -result["score"])

    def _search(self, items: Catalog, aspect: str, count: int) -> Search:
        self.run.scorer.check_aspect(aspect)
        if count < 1:
            raise InputError("count must be at least 1")
        return Search(self.run.scorer, items, aspect)

    def complete(
        self,
        outfit: Outfit,
        items: Catalog,
        *,
        types: Sequence[str] = (),
        color: str = "",
        count: int = 3,
        aspect: str = "overall",
    ) -> list[Result]:
        """Up to `count` different outfits that add one item of each of `types`.

        Without `types`, it fills the commonest shape of training outfit that holds the given
        items. With `color`, the first type added is in that colour; the outfit may then be empty.
        """
        worn = self.wear(outfit, items, least=0 if color or types else 1)
        have = worn.embedded.types.tolist()
        kinds = self._kinds(types) or self._usual_additions(have, items)
        if not kinds:
            raise InputError("this outfit has all the usual types. Name the types to add.")
        check_size(len(have + kinds), "the completed outfit")
        search = self._search(items, aspect, count)
        if color:
            search = dataclasses.replace(search, narrow=wishes.in_color(items, color, kinds[0]))
            if not len(
                search.candidates(worn, kinds[0], self._candidate_group(worn, items), (), 1)
            ):
                return []
        return self._outfits(
            search.complete(worn, kinds, self._candidate_group(worn, items), count),
            aspect,
            have + kinds,
        )

    def _usual_additions(self, have: list[int], items: Catalog) -> list[int]:
        worn, stocked = collections.Counter(have), set(items.embedded.types[items.offered].tolist())
        shapes = [collections.Counter(self._kinds(shape)) for shape in self.run.manifest.shapes]
        shape = min(
            shapes, key=lambda s: ((worn - s).total(), not s - worn, len(set(s - worn) - stocked))
        )
        return list((shape - worn).elements())

    def similar(
        self, outfit: Outfit, items: Catalog, *, count: int = 3, aspect: str = "overall"
    ) -> list[Result]:
        """Good outfits of other items, each close to the given item of its type."""
        worn = self.wear(outfit, items)
        search = dataclasses.replace(
            self._search(items, aspect, count), narrow=wishes.similar_to(items, worn)
        )
        kinds, group = worn.embedded.types.tolist(), self._candidate_group(worn, items)
        return self._outfits(search.complete(worn.take([]), kinds, group, count), aspect, kinds)

    def swap(
        self,
        outfit: Outfit,
        items: Catalog,
        *,
        remove: Id,
        to_type: str = "",
        count: int = 3,
        aspect: str = "overall",
    ) -> list[Result]:
        """The best outfits with one item replaced by another of its type, or of `to_type`."""
        worn = self.wear(outfit, items)
        old = worn.entries[worn.find(remove)]
        rest, (kind,) = (
            worn.take(n for n, e in enumerate(worn.entries) if e is not old),
            self._kinds([to_type or old.type]),
        )
        found = self._search(items, aspect, count).additions(
            rest, kind, old.group or self._candidate_group(worn, items), count, [old.digest]
        )
        return self._outfits(found, aspect)

    def cart(
        self, cart: Outfit, items: Catalog | None = None, *, count: int = 3, aspect: str = "overall"
    ) -> list[Result]:
        """The best outfits that the cart's items make among themselves."""
        held = self.wear(cart, items)
        entries = [
            entry._replace(group="") for entry in held.entries
        ]  # The shopper has mixed them.
        held = Catalog(entries, held.embedded, held.palettes, np.full(len(held), True))
        stock, search = (
            collections.Counter(entry.type for entry in entries),
            self._search(held, aspect, count),
        )
        # Each usual shape, as far as the cart can fill it, unless another holds it and more.
        filled = [collections.Counter(shape) & stock for shape in self.run.manifest.shapes]
        shapes = dict.fromkeys(
            tuple(s.elements()) for s in filled if not any(s < other for other in filled)
        )
        found = [
            f
            for shape in shapes
            for f in search.complete(held.take([]), self._kinds(shape), "", count)
        ]
        return self._outfits(found, aspect)[:count]
