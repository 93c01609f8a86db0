"""Metrics, each with its chance level and an interval bootstrapped by outfit."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

__all__ = ["CLEARLY", "Metric", "auc", "credit", "mean"]

_RESAMPLES = 300
_SHARES = np.linspace(0, 1, 10_001)
# Standard errors above chance. Two would not do: weights are chosen on the same questions.
CLEARLY = 3.0


@dataclasses.dataclass(frozen=True)
class Metric:
    statistic: Callable[[np.ndarray], float]  # Of a weight per question.
    chance: float
    sources: np.ndarray  # Equal for questions from one outfit, which are resampled together.
    variance: Callable[[Any], Any]  # Of the statistic, by theory, if its true value were this.

    @property
    def value(self) -> float:
        return self.statistic(np.ones(len(self.sources)))

    @property
    def lead(self) -> float:
        """Over chance, in standard errors."""
        return (self.value - self.chance) / float(np.sqrt(self.variance(self.chance)))

    def details(self) -> dict[str, Any]:
        return {"chance": self.chance, "interval": self.interval(), "count": len(self.sources)}

    def interval(self) -> list[float]:
        """95%: the wider of the bootstrap's and Wilson's, since a few questions may all agree."""
        plausible = _SHARES[np.square(_SHARES - self.value) <= 1.96**2 * self.variance(_SHARES)]
        ends = [*self._bootstrapped(), *plausible[:1].tolist(), *plausible[-1:].tolist()]
        return [min(ends), max(ends)]

    def _bootstrapped(self) -> list[float]:
        distinct, source = np.unique(self.sources, return_inverse=True)
        rng, count = np.random.default_rng(0), len(distinct)
        weights = (
            np.bincount(rng.integers(count, size=count), minlength=count)[source]
            for _ in range(_RESAMPLES)
        )
        return np.nanquantile([self.value, *map(self.statistic, weights)], (0.025, 0.975)).tolist()


def mean(values: np.ndarray, chance: float, sources: np.ndarray) -> Metric:
    outfits = len(np.unique(sources))
    return Metric(
        lambda weights: float(np.average(values, weights=weights)),
        float(chance),
        sources,
        lambda share: share * (1 - share) / outfits,
    )


def auc(chances: np.ndarray, labels: np.ndarray, sources: np.ndarray) -> Metric:
    """The area under the ROC curve; with three levels, the mean of each against the rest."""
    levels = np.unique(labels)[: 1 if chances.shape[1] == 2 else None]

    def statistic(weights: np.ndarray) -> float:
        if not np.bincount(labels, weights)[np.unique(labels)].all():
            return np.nan  # A resample that lost a level.
        return float(
            np.mean(
                [roc_auc_score(labels == n, chances[:, n], sample_weight=weights) for n in levels]
            )
        )

    rarest = int(np.unique(labels, return_counts=True)[1].min())

    def variance(area: Any) -> Any:
        """Hanley and McNeil's, in Newcombe's form (2006), for the rarest level."""
        overlap = (len(labels) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area))
        return area * (1 - area) * (1 + overlap) / (rarest * (len(labels) - rarest))

    return Metric(statistic, 0.5, sources, variance)


def credit(values: np.ndarray, offered: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each row, the share of its highest values that are right: a tie earns its chance.

    >>> credit(np.array([[1.0, 1.0, 0.0]]), np.full((1, 3), True), np.array([[True, False, False]]))
    array([0.5])
    """
    values = np.where(offered, values, -np.inf)
    best = np.isclose(values, values.max(1, keepdims=True), rtol=1e-7, atol=1e-12)
    return (best & right).sum(1) / best.sum(1)
