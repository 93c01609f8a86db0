"""What validation says of a model: its figures, and how far its scores may be trusted."""

import numpy as np

from neural_stylist_jax.evaluation import answers
from neural_stylist_jax.evaluation.metrics import CLEARLY, Metric
from neural_stylist_jax.inference import calibration
from neural_stylist_jax.inference.scoring import Embedded, Scorer
from neural_stylist_jax.training.setup import Setup

__all__ = ["calibrated", "measure", "tempered"]

_CERTAINLY = 4.5  # Standard errors above chance from which calibration is taken as it is.
_LEAST_TRUST = 0.01  # Not 0, so that outfits keep their order.


def _labels(setup: Setup) -> np.ndarray:
    return answers.labels_for(setup.questions, len(setup.manifest.levels))


def calibrated(setup: Setup, scorer: Scorer, items: Embedded) -> Scorer:
    return scorer.calibrated(items, setup.questions.outfits, _labels(setup))


def tempered(setup: Setup, scorer: Scorer, items: Embedded) -> Scorer:
    """With each aspect's scores drawn toward the base rate, as far as its AUC may be luck."""
    matrices = {}
    for aspect, matrix in scorer.calibration.items():
        auc = answers.compatibility(scorer, items, setup.questions, aspect).metrics["auc"]
        trust = float(np.interp(auc.lead, (CLEARLY, _CERTAINLY), (_LEAST_TRUST, 1)))
        matrices[aspect] = calibration.toward_base_rate(matrix, _labels(setup), trust)
    return Scorer(scorer.network, scorer.variables, matrices)


def measure(setup: Setup, scorer: Scorer, items: Embedded) -> dict[str, Metric]:
    """AUC, with accuracy where outfits have labels and FITB where they have none."""
    questions = setup.questions
    found = answers.compatibility(scorer, items, questions).metrics
    if setup.dataset.labelled or not len(questions.blanks):
        return {name: found[name] for name in ("auc", "accuracy")}
    filled = answers.fill_in_the_blank(scorer, items, questions, np.full(len(setup.types), True))
    return {"auc": found["auc"], "fitb": filled.metrics["fitb"]}
