"""What `evaluate` and `compare` return. Metrics run from 0 to 1."""

from typing import NotRequired, TypedDict

__all__ = ["RunComparison", "Details", "Difference", "Evaluation"]


class Details(TypedDict):
    chance: float
    interval: list[float]  # 95%
    count: int  # Of questions.


# A metric that is None had no questions, and one that is absent does not apply.
Evaluation = TypedDict(
    "Evaluation",
    {
        "split": str,
        "restage": str | None,
        "auc": float | None,
        "accuracy": float | None,
        "fitb": float | None,
        "culprit": float | None,
        "binary_auc": NotRequired[float],
        "binary_accuracy": NotRequired[float],
        "fitb_unseen": NotRequired[float],
        "factor": NotRequired[float],
        "calibration_error": NotRequired[float],
        "recall@10": NotRequired[float],
        "recall@30": NotRequired[float],
        "recall@50": NotRequired[float],
        "mean_pool": NotRequired[float],
        "details": dict[str, Details],
        "left_out": dict[str, int],
    },
)


class Difference(TypedDict):
    baseline: float
    value: float
    difference: float
    interval: list[float]  # 95%, of the difference.
    count: int  # Of questions.


class RunComparison(TypedDict):
    """Where a side has several runs, its figures are their means."""

    split: str
    baseline: list[str]
    runs: list[str]
    metrics: dict[str, Difference]
