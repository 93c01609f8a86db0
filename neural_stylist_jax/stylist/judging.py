"""Scores and diagnoses an outfit."""

import collections
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from data_builders.limits import check_size
from neural_stylist_jax.data.dataset import padded
from neural_stylist_jax.inference import blame, calibration
from neural_stylist_jax.inference.stand_ins import Chosen
from neural_stylist_jax.stylist.catalog import Catalog, Id
from neural_stylist_jax.stylist.reading import Outfit, Reader

__all__ = ["Critic", "Result"]

Result = dict[str, Any]
_CAUSES = {"color": "colour", "print": "print or texture", "style": "style"}


class Critic(Reader):
    """The part of `Stylist` that needs no candidates."""

    def _group(self, worn: Catalog) -> tuple[int, str]:
        """The number of the outfit's stand-in group, and the name that candidates must have."""
        manifest, named = self.run.manifest, [entry.group for entry in worn.entries if entry.group]
        name = collections.Counter(sorted(named)).most_common(1)[0][0] if named else ""
        if name in manifest.groups and (name or len(manifest.groups) == 1):
            return manifest.groups.index(name), name
        return self.run.stand_ins.nearest_group(worn.embedded), name

    def _verdicts(self, items: Catalog, outfits: np.ndarray, aspect: str) -> list[Result]:
        chances = self.run.scorer.probabilities(items.embedded, outfits, aspect)
        described = {n: items.entries[n].describe() for n in np.setdiff1d(outfits, -1).tolist()}
        return [
            {
                "score": score,
                "level": self.levels[best],
                "probabilities": dict(zip(self.levels, row, strict=True)),
                "items": [described[n].copy() for n in outfit if n >= 0],
            }
            for outfit, score, best, row in zip(
                outfits.tolist(),
                calibration.score(chances).tolist(),
                chances.argmax(1).tolist(),
                chances.tolist(),
                strict=True,
            )
        ]

    def score(
        self, outfit: Outfit, items: Catalog | None = None, *, aspect: str = "overall"
    ) -> Result:
        """`score` from 0 to 1, the likeliest `level`, each level's probability, and the `items`."""
        worn = self.wear(outfit, items)
        return self._verdicts(worn, np.arange(len(worn))[None], aspect)[0]

    def score_many(
        self, outfits: Sequence[Sequence[Id]], items: Catalog, *, aspect: str = "overall"
    ) -> list[Result]:
        """`score` for outfits of item ids, in batches."""
        rows = [list(dict.fromkeys(map(items.find, outfit))) for outfit in outfits]
        for n, row in enumerate(rows, 1):
            check_size(len(row), f"outfit {n}")
        return self._verdicts(items, padded(rows), aspect) if rows else []

    def _blame(
        self, worn: Catalog, group: int, aspect: str
    ) -> tuple[dict[str, np.ndarray], Chosen]:
        """Each level's blame on each item, and the stand-ins that it was measured against."""
        judged = self.run.scorer, worn.embedded, np.arange(len(worn))[None]
        chosen = self.run.stand_ins.choose(*judged, np.array([group]), aspect)
        levels = blame.integrated(*judged, chosen, aspect)
        return {name: values[0] for name, values in levels.items()}, chosen

    def diagnose(
        self, outfit: Outfit, items: Catalog | None = None, *, aspect: str = "overall"
    ) -> Result:
        """`score`, with `items` and `pairs` worst first, and the worst item's likely `factor`.

        Blame is what a well-chosen substitute would add to the score's log odds.
        """
        worn = self.wear(outfit, items)
        verdict, group = self.score(worn, aspect=aspect), self._group(worn)[0]
        (levels, chosen), ranked = self._blame(worn, group, aspect), list[Result]()
        for n, entry in enumerate(worn.entries):
            own = {name: float(values[n]) for name, values in levels.items()}
            ranked.append(entry.describe() | {"blame": sum(own.values()), "levels": own})
        ranked.sort(key=lambda item: -item["blame"])
        matrix = blame.pair_blame(self.run.scorer, worn.embedded, chosen, aspect)
        pairs = [
            {"items": [worn.entries[i].id, worn.entries[j].id], "blame": float(matrix[i, j])}
            for i, j in sorted(
                itertools.combinations(range(len(worn)), 2), key=lambda ij: -matrix[ij]
            )
        ]
        factor: str | None = "color"
        if aspect != "color":
            has_color = "color" in self.run.scorer.calibration
            color = self._blame(worn, group, "color")[0] if has_color else None
            factor = str(blame.factors(levels, color)[worn.find(ranked[0]["item_id"])]) or None
        result = verdict | {"items": ranked, "pairs": pairs, "factor": factor}
        return result | {"reason": _reason(result, self.levels[0])}


def _reason(diagnosis: Result, best: str) -> str:
    """The diagnosis in a sentence."""
    worst = diagnosis["items"][0]
    if diagnosis["level"] == best:
        return f"This outfit works. Its weakest item is the {worst['type']}."
    kinds = {item["item_id"]: item["type"] for item in diagnosis["items"]}
    partners = (
        kinds[i]
        for p in diagnosis["pairs"]
        if worst["item_id"] in p["items"]
        for i in p["items"]
        if i != worst["item_id"]
    )
    partner, factor = next(partners, None), diagnosis["factor"]
    return (
        f"The weakest item is the {worst['type']}"
        + f", above all next to the {partner}" * bool(partner)
        + "."
        + (f" The cause may be {_CAUSES[factor]}." if factor else "")
    )
