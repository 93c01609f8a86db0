"""Scores and diagnoses an outfit."""

import collections
import itertools
from typing import NamedTuple

import numpy as np

from neural_stylist_jax.explaining.causes import Cause, Suspects
from neural_stylist_jax.inference import blame, calibration
from neural_stylist_jax.inference.stand_ins import Chosen
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.reasons import Wording
from neural_stylist_jax.stylist.results import (
    BlamedItem,
    BlamedPair,
    Diagnosis,
    Score,
)

__all__ = ["Critic", "named_group"]

Blame = dict[str, np.ndarray]  # Each level's blame on each slot.


class _Grouped(NamedTuple):
    items: Clothes
    outfits: np.ndarray  # Rows of indices into `items`, padded with -1.
    each: list[Clothes]  # What each row wears.
    groups: np.ndarray  # The `stand_in_group` of each.


def named_group(worn: Clothes) -> str:
    """The commonest among its items, or the empty text if none has one."""
    named = sorted(entry.group for entry in worn.entries if entry.group)
    return collections.Counter(named).most_common(1)[0][0] if named else ""


class Critic(NamedTuple):
    """Judges by one aspect."""

    run: Run
    aspect: str = "overall"

    def scores(self, items: Clothes, outfits: np.ndarray) -> list[Score]:
        """`outfits` are rows of indices into `items`, padded with -1."""
        grades = self.run.manifest.grades
        chances = self.run.scorer.probabilities(items.embedded, outfits, self.aspect)
        shown = {n: items.entries[n].shown() for n in np.setdiff1d(outfits, -1).tolist()}
        columns = outfits, calibration.score(chances), chances.argmax(1), chances
        scores: list[Score] = [
            {
                "score": score,
                "level": grades[likeliest],
                "probabilities": dict(zip(grades, row, strict=True)),
                "items": [shown[n].copy() for n in outfit if n >= 0],
            }
            for outfit, score, likeliest, row in zip(*(x.tolist() for x in columns), strict=True)
        ]
        if caveat := self.run.caveat:
            for scored in scores:
                scored["caveat"] = caveat
        return scores

    def score(self, worn: Clothes) -> Score:
        return self.scores(worn, np.arange(len(worn))[None])[0]

    def stand_in_group(self, worn: Clothes) -> int:
        """The number of the outfit's own group, or else of the one that it looks like."""
        groups, name = self.run.manifest.groups, named_group(worn)
        if name in groups and (name or len(groups) == 1):
            return groups.index(name)
        return self.run.stand_ins.nearest_group(worn.embedded)

    def worst_first(self, items: Clothes, outfits: np.ndarray) -> list[list[int]]:
        """Each outfit's slots, by their blame. `outfits` are as for `scores`."""
        chosen = self._stand_ins(self._grouped(items, outfits))
        blames = blame.item_blame(self.run.scorer, items.embedded, outfits, chosen, self.aspect)
        orders = np.argsort(np.where(outfits >= 0, -blames, np.inf), kind="stable")
        return [order[row >= 0].tolist() for order, row in zip(orders, outfits, strict=True)]

    def diagnose(self, worn: Clothes) -> Diagnosis:
        return self.diagnoses(worn, np.arange(len(worn))[None])[0]

    def diagnoses(self, items: Clothes, outfits: np.ndarray) -> list[Diagnosis]:
        """`outfits` are as for `scores`."""
        grouped = self._grouped(items, outfits)
        levels, stand_ins = self._blame(grouped)
        worst = _total(levels, outfits).argmax(1)
        by_pair = blame.pair_blame(self.run.scorer, items.embedded, outfits, stand_ins, self.aspect)
        causes = self._causes(grouped, levels, worst)
        diagnoses: list[Diagnosis] = []
        scores = self.scores(items, outfits)
        for n, (worn, scored) in enumerate(zip(grouped.each, scores, strict=True)):
            blamed = _blamed_items(worn, {name: values[n] for name, values in levels.items()})
            pairs = by_pair[n, : len(worn), : len(worn)]
            diagnoses.append(
                {
                    **scored,
                    "items": sorted(blamed, key=lambda item: -item["blame"]),
                    "pairs": _blamed_pairs(worn, pairs),
                    "factor": causes[n].factor or None,
                    "cures": [cure.name for cure in causes[n].cures],
                    "reason": self._reason(worn, scored, worst[n], pairs, causes[n]),
                }
            )
        return diagnoses

    def pairs_by_level(self, worn: Clothes) -> dict[str, np.ndarray]:
        """For each of the model's embeddings, its blame on each pair of slots."""
        grouped, scorer = self._grouped(worn, np.arange(len(worn))[None]), self.run.scorer
        levels, stand_ins = self._blame(grouped)

        def pairs(level: str) -> np.ndarray:
            chosen = stand_ins.at_level(level, worn.embedded)
            return blame.pair_blame(scorer, worn.embedded, grouped.outfits, chosen, self.aspect)[0]

        return {level: pairs(level) for level in levels}

    def _grouped(self, items: Clothes, outfits: np.ndarray) -> _Grouped:
        each = [items.take(row[row >= 0]) for row in outfits]
        groups = np.array([self.stand_in_group(worn) for worn in each])
        return _Grouped(items, outfits, each, groups)

    def _stand_ins(self, grouped: _Grouped) -> Chosen:
        given = self.run.scorer, grouped.items.embedded, grouped.outfits
        return self.run.stand_ins.choose(*given, grouped.groups, self.aspect)

    def _blame(self, grouped: _Grouped) -> tuple[Blame, Chosen]:
        """And the stand-ins that it was measured against."""
        given = self.run.scorer, grouped.items.embedded, grouped.outfits
        chosen = self._stand_ins(grouped)
        return blame.integrated(*given, chosen, self.aspect), chosen

    def _causes(self, grouped: _Grouped, levels: Blame, worst: np.ndarray) -> list[Cause]:
        (items, outfits, _, groups), slots = grouped, (np.arange(len(worst)), worst)
        if self.run.alternatives and items.looks is not None:
            suspects = Suspects(outfits, worst, items.looks[outfits[slots]], groups)
            return self.run.alternatives.causes(
                self.run.scorer, items.embedded, suspects, self.aspect
            )
        # A run of format 1 keeps nothing to test with, and goes by the levels.
        if self.aspect == "color":
            return [Cause("color", [])] * len(worst)
        by_color = None
        if "color" in self.run.scorer.calibration:
            by_color, _ = Critic(self.run, "color")._blame(grouped)
        return [Cause(str(factor), []) for factor in blame.factors(levels, by_color)[slots]]

    def _reason(
        self, worn: Clothes, scored: Score, worst: int, pairs: np.ndarray, cause: Cause
    ) -> str:
        tested = self.run.alternatives
        wording = Wording(worn, tested.describer if tested else None)
        if scored["level"] == self.run.manifest.grades[0]:
            return wording.praise(worst)
        return wording.fault(worst, pairs[worst], cause if tested else None)


def _total(levels: Blame, outfits: np.ndarray) -> np.ndarray:
    """Each slot's blame. An empty slot has the least."""
    return np.where(outfits >= 0, np.sum(list(levels.values()), 0), -np.inf)


def _blamed_items(worn: Clothes, levels: Blame) -> list[BlamedItem]:
    items: list[BlamedItem] = []
    for n, entry in enumerate(worn.entries):
        own = {name: float(values[n]) for name, values in levels.items()}
        items.append({**entry.shown(), "blame": sum(own.values()), "levels": own})
    return items


def _blamed_pairs(worn: Clothes, matrix: np.ndarray) -> list[BlamedPair]:
    slots = sorted(itertools.combinations(range(len(worn)), 2), key=lambda ij: -matrix[ij])
    return [
        {"items": [worn.entries[i].id, worn.entries[j].id], "blame": float(matrix[i, j])}
        for i, j in slots
    ]
