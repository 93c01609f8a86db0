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

Blame = dict[str, np.ndarray]  # Each level's blame on each item.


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

    def worst_first(self, worn: Clothes) -> list[int]:
        """The outfit's slots, by their blame."""
        levels, _ = self._blame(worn)
        return np.argsort(-np.sum(list(levels.values()), 0), kind="stable").tolist()

    def diagnose(self, worn: Clothes) -> Diagnosis:
        scored = self.score(worn)
        levels, stand_ins = self._blame(worn)
        items = sorted(_blamed_items(worn, levels), key=lambda item: -item["blame"])
        worst = worn.find(items[0]["item_id"])
        by_pair = blame.pair_blame(self.run.scorer, worn.embedded, stand_ins, self.aspect)
        cause = self._cause(worn, worst)
        wording = Wording(worn, self.run.alternatives.describer if self.run.alternatives else None)
        if scored["level"] == self.run.manifest.grades[0]:
            reason = wording.praise(worst)
        else:
            reason = wording.fault(worst, by_pair[worst], cause)
        return {
            **scored,
            "items": items,
            "pairs": _blamed_pairs(worn, by_pair),
            "factor": self._factor(worn, levels, worst, cause),
            "cures": [cure.name for cure in cause.cures] if cause else [],
            "reason": reason,
        }

    def pairs_by_level(self, worn: Clothes) -> dict[str, np.ndarray]:
        """For each of the model's embeddings, its blame on each pair of slots."""
        scorer, (levels, stand_ins) = self.run.scorer, self._blame(worn)
        return {
            level: blame.pair_blame(scorer, worn.embedded, stand_ins, self.aspect, level)
            for level in levels
        }

    def _blame(self, worn: Clothes) -> tuple[Blame, Chosen]:
        """And the stand-ins that it was measured against."""
        scorer, outfits = self.run.scorer, np.arange(len(worn))[None]
        groups = np.array([self.stand_in_group(worn)])
        chosen = self.run.stand_ins.choose(scorer, worn.embedded, outfits, groups, self.aspect)
        levels = blame.integrated(scorer, worn.embedded, outfits, chosen, self.aspect)
        return {name: values[0] for name, values in levels.items()}, chosen

    def _cause(self, worn: Clothes, slot: int) -> Cause | None:
        if not self.run.alternatives or worn.looks is None:
            return None
        outfits, groups = np.arange(len(worn))[None], np.array([self.stand_in_group(worn)])
        suspects = Suspects(outfits, np.array([slot]), worn.looks[[slot]], groups)
        scorer = self.run.scorer
        (cause,) = self.run.alternatives.causes(scorer, worn.embedded, suspects, self.aspect)
        return cause

    def _factor(self, worn: Clothes, levels: Blame, slot: int, cause: Cause | None) -> str | None:
        if cause:
            return cause.factor or None
        # A run of format 1 keeps nothing to test with, and goes by the levels.
        if self.aspect == "color":
            return "color"
        by_color = None
        if "color" in self.run.scorer.calibration:
            by_color, _ = Critic(self.run, "color")._blame(worn)
        return str(blame.factors(levels, by_color)[slot]) or None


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
