"""The one search: fills some slots beside the items that are worn.

A small space is searched whole. A larger one gets a beam search, after which each slot of the best
outfits is chosen again beside all the others. Outfits are ranked by log odds, which still differ
where scores all round to 0 or 1.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neural_stylist_jax.inference import calibration
from neural_stylist_jax.inference.scoring import Embedded, Scorer
from neural_stylist_jax.stylist.candidates import Slot
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.variety import Found, varied

__all__ = ["NARROW", "Effort", "Search"]


class Effort(NamedTuple):
    exact: float = 4096  # Up to so many outfits are all scored.
    width: int = 16  # Of the beam.
    trials: int = 256  # Outfits that a step scores, where a pair space can shortlist them.

    @classmethod
    def for_offers(cls, count: int) -> "Effort":
        width = max(cls().width, 4 * count)
        return cls(width=width, trials=width * max(16, 2 * count))


NARROW = Effort(exact=256, width=4, trials=64)  # For one of many searches, each for one outfit.


class Search(NamedTuple):
    scorer: Scorer
    catalog: Catalog
    aspect: str = "overall"
    effort: Effort = Effort()

    def fill(self, worn: Clothes, slots: Sequence[Slot]) -> Found:
        """Every whole outfit that it scored, best first. An outfit needs two items or more."""
        sizes = [len(slot.positions) for slot in slots]
        # For one slot, the shortlist holds the best, and is much quicker.
        limit = self.effort.exact if len(slots) > 1 else self.effort.trials
        if math.prod(sizes) <= limit:
            grids = np.meshgrid(*(slot.shelf.numbers[slot.positions] for slot in slots))
            return self._ranked(worn, np.stack(grids, -1).reshape(-1, len(slots)))

        scarcest_first = np.argsort(sizes, kind="stable").tolist()
        beam = np.full((1, len(slots)), -1)
        if not len(worn):  # One item has no score, so any will do until it is chosen again.
            column = scarcest_first[0]
            leads = slots[column].positions[: 2 * self.effort.width]
            beam = beam.repeat(len(leads), 0)
            beam[:, column] = slots[column].shelf.numbers[leads]
        for column in scarcest_first[0 if len(worn) else 1 :]:
            found = self._ranked(worn, self._grown(worn, beam, column, slots[column]))
            if not len(found.odds):
                return found
            beam = self._beam(found)
        for column in scarcest_first[:-1]:
            again = self._ranked(worn, self._grown(worn, beam, column, slots[column]))
            found = Found.of([found, again]).distinct()
            beam = self._beam(found)
        return found

    def _beam(self, found: Found) -> np.ndarray:
        """The best, and as many more that reuse few items, for the sake of later offers."""
        half = self.effort.width // 2
        chosen = dict.fromkeys([*range(min(half, len(found.odds))), *varied(found, half)])
        return found.numbers[list(chosen)]

    def _grown(self, worn: Clothes, beam: np.ndarray, column: int, slot: Slot) -> np.ndarray:
        """Each row of `beam` with each of its likeliest candidates in that column."""
        rests = beam.copy()
        rests[:, column] = -1
        rests = np.array(list(dict.fromkeys(map(tuple, rests.tolist()))))
        # Enough to leave a choice where the outfit has items of this type already.
        keep = max(self.effort.trials // len(beam), beam.shape[1] + 1)
        positions = np.tile(slot.positions, (len(rests), 1))
        if self.scorer.retrieves and len(slot.positions) > keep:
            items, rows = self._table(worn, rests)
            blocks = [
                self.scorer.affinities(items, rows, block, slot.need.kind, self.aspect)
                for block in slot.shelf.blocks
            ]
            affinity = np.concatenate(blocks, 1)[:, slot.shelf.rows[slot.positions]]
            positions = slot.positions[np.sort(np.argpartition(-affinity, keep)[:, :keep])]
        grown = rests.repeat(positions.shape[1], 0)
        grown[:, column] = slot.shelf.numbers[positions.ravel()]
        return grown

    def _table(self, worn: Clothes, numbers: np.ndarray) -> tuple[Embedded, np.ndarray]:
        """As the scorer takes them: the items in use, and each outfit as a row of those."""
        filled = numbers[:, numbers[0] >= 0]
        used, places = np.unique(filled, return_inverse=True)
        given = np.tile(np.arange(len(worn)), (len(filled), 1))
        rows = np.hstack([given, len(worn) + places.reshape(filled.shape)])
        return worn.embedded.join(self.catalog.embedded.take(used)), rows

    def _ranked(self, worn: Clothes, numbers: np.ndarray) -> Found:
        """Those that wear no photo twice, each once, best first."""
        photos = np.sort(np.where(numbers >= 0, self.catalog.photo_keys[numbers], 0))
        twice = ((photos[:, 1:] == photos[:, :-1]) & (photos[:, 1:] > 0)).any(1)
        numbers, photos = numbers[~twice], photos[~twice]
        matrix = self.scorer.calibration[self.aspect]
        logits = np.zeros((0, len(matrix) - 1))
        if len(numbers):
            logits = self.scorer.logits(*self._table(worn, numbers), self.aspect)[self.aspect]
        odds, chances = (
            calibration.log_odds(logits, matrix),
            calibration.probabilities(logits, matrix),
        )
        return Found(numbers, photos, odds, chances).distinct()
