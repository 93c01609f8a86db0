"""What validation says of a model: its figures, and how far its scores may be trusted."""

import functools
from collections.abc import Collection, Mapping

import numpy as np

from data_builders.errors import InputError, unknown
from neural_stylist_jax.core import Weights
from neural_stylist_jax.evaluation import answers
from neural_stylist_jax.evaluation.metrics import CLEARLY, Metric
from neural_stylist_jax.inference import calibration
from neural_stylist_jax.inference.scoring import Embedded, Scorer
from neural_stylist_jax.models import Network
from neural_stylist_jax.training import hosts
from neural_stylist_jax.training.custom import CustomMetric, Validated, is_number
from neural_stylist_jax.training.data import TrainingData
from neural_stylist_jax.training.planning import Plan

__all__ = ["calibrated", "custom_figures", "measure", "selecting", "tempered", "validate"]

_CERTAINLY = 4.5  # Standard errors above chance from which calibration is taken as it is.
_LEAST_TRUST = 0.01  # Not 0, so that outfits keep their order.
_BUILT_IN = ("auc", "accuracy", "fitb")


class _SharedScorer(Scorer):
    """Every host must make the same calls."""

    def logits(self, items: Embedded, outfits: np.ndarray, only: str = "") -> dict[str, np.ndarray]:
        return hosts.shared(functools.partial(super().logits, items, only=only), outfits)


def validate(
    data: TrainingData,
    network: Network,
    weights: Weights,
    metrics: Mapping[str, CustomMetric] | None = None,
) -> dict[str, float]:
    """The figures of `measure`, and those of any custom metrics."""
    plan, needed = data.plan, data.plan.questions.items
    scorer: Scorer = _SharedScorer(network, weights.variables("network"), {})
    items = scorer.embed(data.encoded(weights.variables("backbone"), needed), needed)
    scorer = calibrated(plan, scorer, items)
    figures = {name: metric.value for name, metric in measure(plan, scorer, items).items()}
    alone = Scorer(network, scorer.variables, scorer.calibration)  # A metric may differ by host.
    return figures | custom_figures(plan, alone, items, metrics or {})


def _usual(plan: Plan) -> tuple[str, ...]:
    has_blanks = len(plan.questions.blanks) > 0
    return ("auc", "fitb") if has_blanks and not plan.dataset.labelled else ("auc", "accuracy")


def selecting(plan: Plan, extra: Collection[str]) -> tuple[str, ...]:
    """The metrics whose mean chooses the weights to keep."""
    if taken := set(extra) & set(_BUILT_IN):
        raise InputError(f"{min(taken)} is a built-in metric: give yours another name")
    known = [name for name in _BUILT_IN if name != "fitb" or len(plan.questions.blanks)]
    for name in plan.config.select:
        if name not in (*known, *extra):
            raise unknown("metric", name, (*known, *extra), "--select")
    return plan.config.select or _usual(plan)


def measure(plan: Plan, scorer: Scorer, items: Embedded) -> dict[str, Metric]:
    """AUC, with accuracy where outfits have labels and FITB where not, and any selected one."""
    wanted = dict.fromkeys((*_usual(plan), *plan.config.select))
    found = answers.compatibility(scorer, items, plan.questions).metrics
    if "fitb" in wanted:
        seen = np.full(len(items.types), True)
        found |= answers.fill_in_the_blank(scorer, items, plan.questions, seen).metrics
    return {name: found[name] for name in wanted if name in _BUILT_IN}


def custom_figures(
    plan: Plan, scorer: Scorer, items: Embedded, metrics: Mapping[str, CustomMetric]
) -> dict[str, float]:
    if not metrics:
        return {}
    scores = scorer.scores(items, plan.questions.outfits)
    validated = Validated(scores, _labels(plan), plan.questions, items, scorer)
    figures = {name: metric(validated) for name, metric in metrics.items()}
    for name, figure in figures.items():
        if not (is_number(figure) and np.isfinite(figure)):
            raise InputError(f"the metric {name} must return one finite number, not {figure!r:.60}")
    return {name: float(figure) for name, figure in figures.items()}


def _labels(plan: Plan) -> np.ndarray:
    return answers.labels_for(plan.questions, len(plan.manifest.grades))


def calibrated(plan: Plan, scorer: Scorer, items: Embedded) -> Scorer:
    return scorer.calibrated(items, plan.questions.outfits, _labels(plan))


def tempered(plan: Plan, scorer: Scorer, items: Embedded) -> Scorer:
    """With each aspect's scores drawn toward the base rate, as far as its AUC may be luck."""
    matrices = {}
    for aspect, matrix in scorer.calibration.items():
        auc = answers.compatibility(scorer, items, plan.questions, aspect).metrics["auc"]
        trust = float(np.interp(auc.lead, (CLEARLY, _CERTAINLY), (_LEAST_TRUST, 1)))
        matrices[aspect] = calibration.toward_base_rate(matrix, _labels(plan), trust)
    return Scorer(scorer.network, scorer.variables, matrices)
