"""A scorer's answers to each kind of question, and what they are worth."""

import math
from typing import NamedTuple

import jax
import numpy as np

from neural_stylist_jax.evaluation import metrics
from neural_stylist_jax.evaluation.metrics import Metric
from neural_stylist_jax.evaluation.questions import Questions
from neural_stylist_jax.inference import calibration
from neural_stylist_jax.inference.scoring import Embedded, Scorer

__all__ = [
    "Answers",
    "compatibility",
    "diagnosis",
    "fill_in_the_blank",
    "labels_for",
    "retrieval",
    "total_blame",
]

_POOL = 3000
_BLOCK = 1024  # Pools are padded to a multiple of this, so that few shapes are compiled.


class Answers(NamedTuple):
    metrics: dict[str, Metric]
    details: dict[str, np.ndarray]  # One row per question.


def labels_for(questions: Questions, classes: int) -> np.ndarray:
    """The labels for a model of so many grades. With two, only the worst is incompatible."""
    if classes == len(questions.grades):
        return questions.labels
    return (questions.labels == len(questions.grades) - 1) * (classes - 1)


def _classification(
    chances: np.ndarray, labels: np.ndarray, clusters: np.ndarray
) -> dict[str, Metric]:
    right = labels[:, None] == np.arange(chances.shape[1])
    earned = metrics.credit(chances, np.ones_like(right), right)
    found = {"auc": metrics.auc(chances, labels, clusters)} if len(set(labels)) > 1 else {}
    majority = right.mean(0).max()
    return found | {"accuracy": metrics.mean(earned, majority, clusters)}


def compatibility(
    scorer: Scorer, items: Embedded, questions: Questions, aspect: str = "overall"
) -> Answers:
    chances = scorer.probabilities(items, questions.outfits, aspect)
    clusters = questions.clusters["compatibility"]
    merged = np.stack([chances[:, :-1].sum(1), chances[:, -1]], 1)
    found = _classification(merged, labels_for(questions, 2), clusters)
    if chances.shape[1] == len(questions.grades) == 3:
        binary = {f"binary_{name}": metric for name, metric in found.items()}
        found = _classification(chances, questions.labels, clusters) | binary
    return Answers(found, {"score": calibration.score(chances), "probabilities": chances})


def fill_in_the_blank(
    scorer: Scorer, items: Embedded, questions: Questions, seen: np.ndarray, aspect: str = "overall"
) -> Answers:
    """`seen` marks the items that were in a training outfit."""
    offered, clusters = questions.candidates >= 0, questions.clusters["fitb"]
    completed = np.column_stack(
        [questions.candidates[offered], questions.blanks[np.nonzero(offered)[0]]]
    )
    scores = np.full(offered.shape, np.nan)
    scores[offered] = scorer.scores(items, completed, aspect)
    right = questions.candidates == questions.answers[:, None]
    earned = metrics.credit(scores, offered, right)
    chance = right.sum(1) / offered.sum(1)
    parts = {"fitb": np.full(len(earned), True), "fitb_unseen": ~seen[questions.answers]}
    found = {
        name: metrics.mean(earned[p], chance[p].mean(), clusters[p])
        for name, p in parts.items()
        if p.any()
    }
    return Answers(found, {"scores": scores, "credit": earned})


def total_blame(levels: dict[str, np.ndarray], questions: Questions) -> np.ndarray:
    """[spoiled outfits, slots], with NaN in empty ones."""
    return np.where(questions.spoiled >= 0, np.sum(list(levels.values()), 0), np.nan)


def diagnosis(total: np.ndarray, factors: np.ndarray | None, questions: Questions) -> Answers:
    """From the `total_blame`, and the factor named for each outfit's most blamed item."""
    worn, clusters = questions.spoiled >= 0, questions.clusters["diagnosis"]
    right = questions.spoiled == questions.culprits[:, None]
    earned = metrics.credit(total, worn, right)
    found = {"culprit": metrics.mean(earned, (right.sum(1) / worn.sum(1)).mean(), clusters)}
    details = {"blame": total, "credit": earned}
    if factors is not None:
        details["named_factor"] = factors
        truth = np.array([question.factor for question in questions.records["diagnosis"]])
        majority = np.unique(truth, return_counts=True)[1].max() / len(truth)
        found["factor"] = metrics.mean(factors == truth, majority, clusters)
    return Answers(found, details)


def retrieval(
    scorer: Scorer, items: Embedded, questions: Questions, pools: np.ndarray, stock: np.ndarray
) -> Answers:
    """Recall of each blank's item among the first 3,000 of `stock` of its type and group."""
    above, tied, sizes = (np.zeros(len(questions.answers)) for _ in range(3))
    for pool in np.unique(pools[questions.answers]):
        members = stock[pools[stock] == pool][:_POOL]
        here = np.flatnonzero(pools[questions.answers] == pool)
        # The answers follow the pool, since some may lie beyond its end.
        listed = np.concatenate([members, np.setdiff1d(questions.answers[here], members)])
        padded = np.resize(listed, _BLOCK * math.ceil(len(listed) / _BLOCK))
        table = jax.device_put(items.take(padded).embeddings)
        rows = scorer.affinities(items, questions.blanks[here], table, items.types[listed[0]])
        for n, scores in zip(here, rows, strict=True):
            own = scores[np.argmax(listed == questions.answers[n])]
            is_rival = ~np.isin(members, [questions.answers[n], *questions.blanks[n]])
            rivals = scores[: len(members)][is_rival][: _POOL - 1]
            above[n] = (rivals > own).sum()
            tied[n] = (rivals == own).sum() + 1
            sizes[n] = len(rivals) + 1
    found = {
        f"recall@{k}": metrics.mean(
            np.clip((k - above) / tied, 0, 1),
            np.minimum(k / sizes, 1).mean(),
            questions.clusters["fitb"],
        )
        for k in (10, 30, 50)
    }
    return Answers(found, {"rank": above + 1, "pool": sizes})
