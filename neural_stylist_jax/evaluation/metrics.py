"""Metrics, each with its chance level and an interval bootstrapped by outfit."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from neural_stylist_jax.evaluation.results import Details

__all__ = ["CLEARLY", "Metric", "auc", "credit", "mean", "paired_interval"]

_RESAMPLES = 300
_PAIRED_RESAMPLES = 1000  # More, since it matters just where such an interval ends.
_ENDS = (0.025, 0.975)
_SHARES = np.linspace(0, 1, 10_001)
# Standard errors above chance. Two would not do: weights are chosen on the same questions.
CLEARLY = 3.0


@dataclasses.dataclass(frozen=True)
class Metric:
    statistic: Callable[[np.ndarray], float]  # Of a weight per question.
    chance: float
    clusters: np.ndarray  # Equal for questions from one outfit, which are resampled together.
    variance: Callable[[Any], Any]  # Of the statistic, by theory, if its true value were this.

    @property
    def value(self) -> float:
        return self.statistic(np.ones(len(self.clusters)))

    @property
    def lead(self) -> float:
        """Over chance, in standard errors."""
        return (self.value - self.chance) / float(np.sqrt(self.variance(self.chance)))

    def details(self) -> Details:
        return {"chance": self.chance, "interval": self.interval(), "count": len(self.clusters)}

    def interval(self) -> list[float]:
        """95%: the wider of the bootstrap's and Wilson's, since a few questions may all agree."""
        plausible = _SHARES[np.square(_SHARES - self.value) <= 1.96**2 * self.variance(_SHARES)]
        ends = [*self._bootstrapped(), *plausible[:1].tolist(), *plausible[-1:].tolist()]
        return [min(ends), max(ends)]

    def _bootstrapped(self) -> list[float]:
        values = [self.value, *map(self.statistic, _resamples(self.clusters, _RESAMPLES))]
        return np.nanquantile(values, _ENDS).tolist()


def _resamples(clusters: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """Weights for the questions: how often each one's outfit was drawn."""
    distinct, cluster = np.unique(clusters, return_inverse=True)
    rng = np.random.default_rng(0)
    outfits = len(distinct)
    for _ in range(count):
        yield np.bincount(rng.integers(outfits, size=outfits), minlength=outfits)[cluster]


def paired_interval(ours: Sequence[Metric], theirs: Sequence[Metric]) -> list[float]:
    """95%, for the mean of `ours` less that of `theirs`. All are of the same questions."""

    def difference(weights: np.ndarray) -> float:
        first, second = (np.mean([m.statistic(weights) for m in side]) for side in (ours, theirs))
        return float(first - second)

    clusters = ours[0].clusters
    weights = [np.ones(len(clusters)), *_resamples(clusters, _PAIRED_RESAMPLES)]
    return np.nanquantile(list(map(difference, weights)), _ENDS).tolist()


def mean(values: np.ndarray, chance: float, clusters: np.ndarray) -> Metric:
    outfits = len(np.unique(clusters))
    return Metric(
        lambda weights: float(np.average(values, weights=weights)),
        float(chance),
        clusters,
        lambda share: share * (1 - share) / outfits,
    )


def _area(scores: np.ndarray, wanted: np.ndarray) -> Callable[[np.ndarray], float]:
    """Weighted ROC AUC. It sorts once, where scikit-learn's would for each of 1,000 resamples."""
    _, rank = np.unique(scores, return_inverse=True)

    def area(weights: np.ndarray) -> float:
        ours, others = (np.bincount(rank, weights * side) for side in (wanted, ~wanted))
        beaten = others.cumsum() - others / 2  # A tie counts half.
        return ours @ beaten / (ours.sum() * others.sum())

    return area


def auc(chances: np.ndarray, labels: np.ndarray, clusters: np.ndarray) -> Metric:
    """The area under the ROC curve; with three grades, the mean of each against the rest."""
    present = np.unique(labels)
    ranked = present[:1] if chances.shape[1] == 2 else present  # Two grades have one curve.

    areas = [_area(chances[:, n], labels == n) for n in ranked]

    def statistic(weights: np.ndarray) -> float:
        if not np.bincount(labels, weights)[present].all():
            return np.nan  # A resample that lost a grade.
        return float(np.mean([area(weights) for area in areas]))

    rarest = int(np.unique(labels, return_counts=True)[1].min())

    def variance(area: Any) -> Any:
        """Hanley and McNeil's, in Newcombe's form (2006), for the rarest grade."""
        overlap = (len(labels) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area))
        return area * (1 - area) * (1 + overlap) / (rarest * (len(labels) - rarest))

    return Metric(statistic, 0.5, clusters, variance)


def credit(values: np.ndarray, offered: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each row, the share of its highest values that are right: a tie earns its chance.

    >>> credit(np.array([[1.0, 1.0, 0.0]]), np.full((1, 3), True), np.array([[True, False, False]]))
    array([0.5])
    """
    values = np.where(offered, values, -np.inf)
    best = np.isclose(values, values.max(1, keepdims=True), rtol=1e-7, atol=1e-12)
    return (best & right).sum(1) / best.sum(1)
