"""Neural Stylist's Algorithm 1: swap the most blamed item while the score rises."""

from collections.abc import Collection
from typing import NamedTuple

from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.judging import Critic
from neural_stylist_jax.stylist.results import Repair, Score, Stop, Substitution
from neural_stylist_jax.stylist.search import Search

__all__ = ["Repairer"]

_LEAST_GAIN = 1e-6  # Less is rounding.


class _Swapped(NamedTuple):
    slot: int
    outfit: Clothes


class Repairer(NamedTuple):
    critic: Critic
    search: Search
    group: str  # Of the candidates for an item that has none.
    max_swaps: int
    threshold: float  # For the probability of the best grade.

    def repair(self, worn: Clothes, locked: Collection[int]) -> Repair:
        """`locked` slots keep their items, and so does a slot once it has been swapped."""
        before = now = self.critic.score(worn)
        swaps: list[Substitution] = []
        fixed = set(locked)
        removed = list[str]()
        while not (stopped := self._stop(now, swaps)):
            found = self._swap(worn, now, fixed, removed)
            if found is None:
                break
            old, new = worn.entries[found.slot], found.outfit.entries[found.slot]
            worn, now = found.outfit, self.critic.score(found.outfit)
            swaps.append({"remove": old.id, "add": new.id, "score": now["score"]})
            fixed.add(found.slot)
            removed.append(old.digest)
        return {
            "score_before": before["score"],
            "score_after": now["score"],
            "level_before": before["level"],
            "level_after": now["level"],
            "swaps": swaps,
            "stopped": stopped or "no_gain",
            "items": now["items"],
        }

    def _stop(self, now: Score, swaps: list[Substitution]) -> Stop | None:
        best_grade = self.critic.run.manifest.grades[0]
        if now["probabilities"][best_grade] >= self.threshold:
            return "threshold"
        return "max_swaps" if len(swaps) == self.max_swaps else None

    def _swap(
        self, worn: Clothes, now: Score, fixed: Collection[int], removed: list[str]
    ) -> _Swapped | None:
        """Of the most blamed item that has a better substitute. A removed photo stays out."""
        for slot in self.critic.worst_first(worn):
            if slot in fixed:
                continue
            old, kind = worn.entries[slot], worn.embedded.types[slot]
            avoid = [*removed, old.digest]
            best = self.search.additions(
                worn.without(slot), kind, old.group or self.group, 1, avoid
            )
            if best and best[0].score > now["score"] + _LEAST_GAIN:
                added = len(worn) - 1  # Search puts it last.
                order = [*range(slot), added, *range(slot, added)]
                return _Swapped(slot, best[0].outfit.take(order))
        return None
