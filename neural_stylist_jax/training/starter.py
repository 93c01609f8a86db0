"""A starter run's scorer, and that of a model trained from one."""

from typing import Any

import numpy as np

from neural_stylist_jax.evaluation import answers, metrics
from neural_stylist_jax.inference import calibration
from neural_stylist_jax.inference.scoring import Embedded, Encoded, Scorer
from neural_stylist_jax.models import starter
from neural_stylist_jax.recognition.phrases import Phrases
from neural_stylist_jax.training.planning import Plan

__all__ = ["calibrated", "variables"]

_RANDOM = 2000  # Outfits that set the scale.
_PASSING = 0.25  # The share of those that the starter calls compatible.
# Standard errors above chance on validation, from which a model counts at all, and in full.
_TRUSTED = 1.5, 6.0


def variables(plan: Plan, encoded: Encoded, phrases: Phrases, sample: np.ndarray) -> Any:
    """The `starter` collection: the parent's, or else one for the `sample` of items."""
    if plan.parent:
        return plan.parent.scorer.variables["starter"]
    vectors = {"mood": phrases.moods.vectors, "hue": phrases.colors.vectors}
    features = encoded.rows.take("inputs", sample)
    return starter.fit(vectors, features, encoded.types[sample], len(plan.manifest.types))


def calibrated(plan: Plan, scorer: Scorer, items: Embedded, sample: np.ndarray) -> Scorer:
    """Scores move from the starter's toward a fit on validation, as far as that is no luck."""
    random = _random_outfits(plan, items, sample)
    by_chance, classes = scorer.logits(items, random), len(plan.manifest.grades)
    matrices = {aspect: _by_starter(outputs, classes) for aspect, outputs in by_chance.items()}
    if not plan.manifest.trained:
        return Scorer(scorer.network, scorer.variables, matrices)

    labels = answers.labels_for(plan.questions, classes)
    # Looks that were offered and rejected are all of a kind, so random outfits stand beside them.
    extra = int((labels < classes - 1).sum()) if plan.dataset.labelled else 0
    for aspect, outputs in scorer.logits(items, plan.questions.outfits).items():
        drawn = by_chance[aspect][:extra]
        x, y = np.vstack([outputs, drawn]), np.append(labels, np.full(len(drawn), classes - 1))
        fitted = calibration.fit(x, y, classes)
        lead = metrics.auc(calibration.probabilities(x, fitted), y, np.arange(len(y))).lead
        trust = np.interp(lead, _TRUSTED, (0, 1))
        matrices[aspect] = trust * fitted + (1 - trust) * matrices[aspect]
    weight = _model_weight(by_chance["overall"], matrices["overall"])
    own = scorer.variables["starter"] | {"model_weight": weight}
    return Scorer(scorer.network, scorer.variables | {"starter": own}, matrices)


def _random_outfits(plan: Plan, items: Embedded, sample: np.ndarray) -> np.ndarray:
    """In the run's shapes, as far as they are stocked. Each keeps to one item's group."""
    rng, manifest = np.random.default_rng(0), plan.manifest
    groups = np.array([plan.dataset.items[n].group for n in sample])
    shares = np.array(manifest.shape_counts) / sum(manifest.shape_counts)
    shapes = rng.choice(len(shares), _RANDOM, p=shares)
    outfits = np.full((_RANDOM, max(map(len, manifest.shapes))), -1)
    for row, shape, group in zip(outfits, shapes, rng.choice(groups, _RANDOM), strict=True):
        fellows = sample[np.isin(groups, (group, ""))]
        kinds = manifest.type_numbers(manifest.shapes[shape])
        pools = (fellows[items.types[fellows] == kind] for kind in kinds)
        worn = [rng.choice(pool) for pool in pools if len(pool)]
        if len(worn) < 2:
            worn = list(rng.choice(sample, 2, replace=False))
        row[: len(worn)] = worn
    return outfits


def _by_starter(by_chance: np.ndarray, classes: int) -> np.ndarray:
    """The matrix that goes by the last output alone, at one log odds a standard deviation."""
    own, matrix = by_chance[:, -1], np.zeros((by_chance.shape[1] + 1, classes))
    slopes = np.linspace(0, -1, classes) / (own.std() + 1e-6)
    matrix[-2:] = slopes, -slopes * np.quantile(own, 1 - _PASSING)
    return matrix


def _model_weight(by_chance: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The share of the model's pair space, against the starter's, that best gives the scores."""
    pair_means = by_chance[:, -2:] - by_chance[:, -2:].mean(0)
    slopes = np.linalg.lstsq(pair_means, calibration.log_odds(by_chance, matrix))[0].clip(0)
    return np.array(slopes[0] / (slopes.sum() + 1e-9), np.float32)
