"""From a model's raw outputs to probabilities: a linear map fitted on validation."""

from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

__all__ = ["expected_error", "fit", "log_odds", "probabilities", "score", "toward_base_rate"]


def fit(outputs: np.ndarray, labels: np.ndarray, classes: int, penalty: float = 1) -> np.ndarray:
    """A matrix [K + 1, classes], bias last, by logistic regression."""
    from sklearn.linear_model import LogisticRegression  # Slow to import; scoring needs none.

    mean = outputs.mean(0, dtype=float)
    spread = outputs.std(0, dtype=float) + 1e-6
    # One average outfit of each grade keeps a grade that validation lacks possible.
    x = np.concatenate([(outputs - mean) / spread, np.zeros((classes, len(mean)))])
    model = LogisticRegression(max_iter=500)
    # Lighter examples act as a heavier penalty, whose own argument scikit-learn is renaming.
    weights = np.full(len(x), 1 / penalty)
    with threadpool_limits(1):  # NumPy's threads and SciPy's would take the cores from each other.
        model.fit(x, np.concatenate([labels, np.arange(classes)]), weights)
    matrix = np.vstack(
        [model.coef_.T / spread[:, None], model.intercept_ - model.coef_ @ (mean / spread)]
    )
    return np.hstack([np.zeros_like(matrix), matrix]) if classes == 2 else matrix


def toward_base_rate(matrix: np.ndarray, labels: np.ndarray, trust: float) -> np.ndarray:
    """At a `trust` of 0, every outfit gets the grades' shares among `labels`."""
    counts = np.bincount(labels, minlength=matrix.shape[1]) + 1
    base = np.zeros_like(matrix)
    base[-1] = np.log(counts / counts[0])
    return trust * matrix + (1 - trust) * base


def probabilities(outputs: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """In double precision, so that confident scores do not tie."""
    logits = outputs.astype(float) @ matrix[:-1] + matrix[-1]
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def score(chances: np.ndarray) -> np.ndarray:
    """P(good) + P(normal) / 2, or P(compatible)."""
    return chances @ np.linspace(1, 0, chances.shape[-1])


def log_odds(outputs: Any, matrix: Any) -> Any:
    """The logit of `score`, whose gradient does not vanish on a very bad outfit. NumPy or JAX."""
    logits, total = outputs @ matrix[:-1] + matrix[-1:], outputs.__array_namespace__().logaddexp
    shares = np.log(np.linspace(1, 0, matrix.shape[1])[None, :-1])
    good, bad = logits[:, :-1] + shares, logits[:, 1:] + shares[:, ::-1]
    return total.reduce(good, 1) - total.reduce(bad, 1)


def expected_error(chances: np.ndarray, labels: np.ndarray, bins: int = 10) -> float:
    """The expected calibration error of the most likely grade, in bins of equal width."""
    confidence = chances.max(1)
    gap = (chances.argmax(1) == labels) - confidence
    return float(
        abs(np.bincount(np.minimum(confidence * bins, bins - 1).astype(int), gap)).sum() / len(gap)
    )
