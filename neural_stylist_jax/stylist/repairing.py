"""Neural Stylist's Algorithm 1, looking ahead: the fewest swaps that mend an outfit."""

import dataclasses
import itertools
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from data_builders.errors import InputError
from neural_stylist_jax.inference import calibration
from neural_stylist_jax.stylist.candidates import Need, Slot, Stock
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.judging import Critic
from neural_stylist_jax.stylist.offering import NoOffer
from neural_stylist_jax.stylist.results import Repair, Score, Stop, Substitution
from neural_stylist_jax.stylist.search import NARROW, Search

__all__ = ["Aim", "Case", "Repairer"]

_TRIED = 10  # Sets of slots of each size.
_VISIBLE = 0.01  # Of score. A swap that gains less is not worth making, unless it ends the repair.


@dataclasses.dataclass(frozen=True)
class Aim:
    max_swaps: int
    threshold: float  # For the probability of the best grade.

    def __post_init__(self) -> None:
        if self.max_swaps < 0 or not 0 <= self.threshold <= 1:
            raise InputError("max_swaps must be at least 0, and threshold from 0 to 1")

    def is_met_by(self, scored: Score) -> bool:
        best_grade, *_ = scored["probabilities"].values()
        return best_grade >= self.threshold


class Case(NamedTuple):
    """An outfit to repair, with what is quicker to find for many outfits at once."""

    worn: Clothes
    before: Score
    worst_first: list[int]  # Its slots. Empty if it is to stay as it is.


class _Trial(NamedTuple):
    slots: tuple[int, ...]
    numbers: np.ndarray  # Of their substitutes, in the catalogue.
    score: float
    is_enough: bool


class Repairer(NamedTuple):
    critic: Critic
    search: Search
    stock: Stock
    aim: Aim

    def repair(self, case: Case, needs: Mapping[int, Need], forced: Collection[int]) -> Repair:
        """`needs` has the substitute for each slot that may change. The `forced` ones must."""
        worn, before, _ = case
        best = _Trial((), np.zeros(0, int), before["score"], self.aim.is_met_by(before))
        if self.aim.max_swaps and (forced or not best.is_enough):
            best = self._searched(case, needs, tuple(forced), best)
        stopped: Stop = "max_swaps" if len(best.slots) == self.aim.max_swaps else "no_gain"
        return self._report(worn, before, best, needs, "threshold" if best.is_enough else stopped)

    def _searched(
        self, case: Case, needs: Mapping[int, Need], forced: tuple[int, ...], best: _Trial
    ) -> _Trial:
        """Tries more and more swaps, starting from the outfit as it is."""
        found = {n: self.stock.slot(needs[n]) for n in case.worst_first if n in needs}
        open_slots = {n: slot for n, slot in found.items() if isinstance(slot, Slot)}
        for size in range(max(len(forced), 1), self.aim.max_swaps + 1):
            if not (trial := self._best_of(self._trials(case.worn, open_slots, forced, size))):
                break
            is_worth_it = trial.score >= best.score + _VISIBLE * (size - len(best.slots))
            if trial.is_enough or is_worth_it or size == len(forced):
                best = trial
            if best.is_enough:
                break
        if forced and not best.slots:
            raise NoOffer("too few different items are on offer to replace all that must go")
        return best

    def _trials(
        self, worn: Clothes, open_slots: Mapping[int, Slot], forced: tuple[int, ...], size: int
    ) -> Iterator[_Trial]:
        """The best substitutes for sets of so many slots, which come most blamed first."""
        free = [n for n in open_slots if n not in forced]
        # In this order, every set of the k most blamed comes before any with the next.
        sets = (
            (*others, last)
            for k, last in enumerate(free)
            for others in itertools.combinations(free[:k], size - len(forced) - 1)
        )
        for chosen in itertools.islice(sets, _TRIED) if size > len(forced) else [()]:
            slots = (*forced, *chosen)
            kept = worn.take(n for n in range(len(worn)) if n not in slots)
            search = self.search if size == 1 else self.search._replace(effort=NARROW)
            found = search.fill(kept, [open_slots[n] for n in slots])
            if len(found.odds):
                score = float(calibration.score(found.chances[0]))
                is_enough = found.chances[0, 0] >= self.aim.threshold
                yield _Trial(slots, found.numbers[0], score, is_enough)

    def _best_of(self, trials: Iterator[_Trial]) -> _Trial | None:
        """The first that is enough, or else the one that scores highest."""
        tried = []
        for trial in trials:
            if trial.is_enough:
                return trial
            tried.append(trial)
        return max(tried, key=lambda trial: trial.score, default=None)

    def _report(
        self, worn: Clothes, before: Score, trial: _Trial, needs: Mapping[int, Need], stopped: Stop
    ) -> Repair:
        pool, order = worn.joined(self.search.catalog.take(trial.numbers)), list(range(len(worn)))
        now, swaps, wished = before, list[Substitution](), dict[str, str]()
        for n, slot in enumerate(trial.slots, len(worn)):
            order[slot] = n
            now, added = self.critic.score(pool.take(order)), pool.entries[n].id
            swaps.append({"remove": worn.entries[slot].id, "add": added, "score": now["score"]})
            if needs[slot].wished:
                wished[added] = needs[slot].wished
        repair: Repair = {
            "score_before": before["score"],
            "score_after": now["score"],
            "level_before": before["level"],
            "level_after": now["level"],
            "swaps": swaps,
            "stopped": stopped,
            "items": now["items"],
            "wished": wished,
        }
        if "caveat" in now:
            repair["caveat"] = now["caveat"]
        return repair
