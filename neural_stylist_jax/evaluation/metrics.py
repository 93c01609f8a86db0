"""Metrics, each with its chance level and an interval bootstrapped by outfit."""

import dataclasses
from collections.abc import Callable

import numpy as np
from sklearn.metrics import roc_auc_score

__all__ = ["Metric", "auc", "credit", "mean"]

_RESAMPLES = 300


@dataclasses.dataclass(frozen=True)
class Metric:
    statistic: Callable[[np.ndarray], float]  # Of a weight per question.
    chance: float
    sources: np.ndarray  # Equal for questions from one outfit, which are resampled together.

    @property
    def value(self) -> float:
        return self.statistic(np.ones(len(self.sources)))

    def interval(self) -> list[float]:
        """The central 95%."""
        distinct, source = np.unique(self.sources, return_inverse=True)
        rng, count = np.random.default_rng(0), len(distinct)
        weights = (
            np.bincount(rng.integers(count, size=count), minlength=count)[source]
            for _ in range(_RESAMPLES)
        )
        return np.nanquantile([self.value, *map(self.statistic, weights)], (0.025, 0.975)).tolist()


def mean(values: np.ndarray, chance: float, sources: np.ndarray) -> Metric:
    return Metric(
        lambda weights: float(np.average(values, weights=weights)), float(chance), sources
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

    return Metric(statistic, 0.5, sources)


def credit(values: np.ndarray, offered: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each row, the share of its highest values that are right: a tie earns its chance.

    >>> credit(np.array([[1.0, 1.0, 0.0]]), np.full((1, 3), True), np.array([[True, False, False]]))
    array([0.5])
    """
    values = np.where(offered, values, -np.inf)
    best = np.isclose(values, values.max(1, keepdims=True), rtol=1e-7, atol=1e-12)
    return (best & right).sum(1) / best.sum(1)
