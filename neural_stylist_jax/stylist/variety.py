"""Outfits that a search has scored, and which of them to show."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neural_stylist_jax.inference import calibration

__all__ = ["MARGIN", "Found", "varied"]

MARGIN = 0.1  # Of score: the most that an offer gives up for variety.


class Found(NamedTuple):
    """A row for each outfit."""

    numbers: np.ndarray  # The catalogue's items by slot, or -1.
    photos: np.ndarray  # Their keys, sorted, or 0.
    odds: np.ndarray
    chances: np.ndarray

    @classmethod
    def of(cls, parts: Sequence["Found"]) -> "Found":
        """All their rows, in turn."""
        slots = max(part.numbers.shape[1] for part in parts)
        return cls(
            *map(np.concatenate, zip(*(part._widened(slots) for part in parts), strict=True))
        )

    def _widened(self, slots: int) -> "Found":
        extra = slots - self.numbers.shape[1]
        if not extra:
            return self
        numbers = np.pad(self.numbers, ((0, 0), (0, extra)), constant_values=-1)
        return self._replace(numbers=numbers, photos=np.pad(self.photos, ((0, 0), (extra, 0))))

    def take(self, rows: np.ndarray) -> "Found":
        return Found(*(column[rows] for column in self))

    def best_first(self) -> np.ndarray:
        """The rows of the distinct outfits. Photos break ties, so no table's order does."""
        _, rows = np.unique(self.photos.sum(1), return_index=True)
        return rows[np.argsort(-self.odds[rows], kind="stable")]

    def distinct(self) -> "Found":
        return self.take(self.best_first())


def varied(
    found: Found, count: int, margin: float | None = None, shapes: np.ndarray | None = None
) -> list[int]:
    """Picks rows in turn from outfits that are best first: the best that repeats the least.

    With a `margin`, a pick is within that of the best score left, and of no worse a grade.
    `shapes` number the outfits' shapes. To repeat one counts less than to repeat an item.
    """
    scores, grades = calibration.score(found.chances), found.chances.argmax(1)
    left, repeats = np.full(len(scores), True), np.zeros(len(scores))
    picked = list[int]()
    for _ in range(min(count, len(scores))):
        allowed, best = left.copy(), left.argmax()
        if margin is not None:
            allowed &= (scores >= scores[best] - margin) & (grades <= grades[best])
        pick = int(np.where(allowed, repeats, np.inf).argmin())
        picked.append(pick)
        left[pick] = False
        for photo in found.photos[pick][found.photos[pick] > 0]:
            repeats += (found.photos == photo).any(1)
        if shapes is not None:
            repeats += (shapes == shapes[pick]) / count
    return picked
