"""A starter run's scorer, and that of a model trained from one."""

from collections.abc import Sequence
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
_OWN_LOOKS = 0.9  # Outfits are taken for the starter's own if most beat this share of random ones.
_TILT = 0.4  # The model's greatest share of the score, if so.
_MANY = 1000  # Approved looks that earn half of that.


def variables(plan: Plan, encoded: Encoded, phrases: Phrases, sample: np.ndarray) -> Any:
    """The `starter` collection: the parent's, or else one for the `sample` of items."""
    if plan.parent:
        return plan.parent.scorer.variables["starter"]
    vectors = {"mood": phrases.moods.vectors, "hue": phrases.colors.vectors}
    features = encoded.rows.take("inputs", sample)
    return starter.fit(vectors, features, encoded.types[sample], len(plan.manifest.types))


def calibrated(plan: Plan, scorer: Scorer, items: Embedded, sample: np.ndarray) -> Scorer:
    """Scores move from the starter's toward the model's, as far as validation shows to be safe.

    Of the raw outputs, the last is the starter's, and the one before it the model's pair space.
    """
    by_chance = scorer.logits(items, _random_outfits(plan, items, sample))
    classes = len(plan.manifest.grades)
    if not plan.manifest.trained:
        matrices = {aspect: _ranking(x, [1], classes) for aspect, x in by_chance.items()}
        return Scorer(scorer.network, scorer.variables, matrices)

    labels = answers.labels_for(plan.questions, classes)
    validated, is_positive = scorer.logits(items, plan.questions.outfits), labels < classes - 1
    typical = np.median(validated["overall"][labels == labels.min(), -1])
    are_own_looks = np.mean(by_chance["overall"][:, -1] < typical) > _OWN_LOOKS
    trusts = {aspect: _trust(x[:, -2], is_positive) for aspect, x in validated.items()}
    matrices = {}
    for aspect, trust in trusts.items():
        if are_own_looks:
            share = _share_for_own_looks(plan, trust)
            matrices[aspect] = _ranking(by_chance[aspect], [share, 1 - share], classes)
        else:
            fitted = calibration.fit(validated[aspect], labels, classes)
            alone = _ranking(by_chance[aspect], [1], classes)
            matrices[aspect] = trust * fitted + (1 - trust) * alone
    only_ranks = np.bool_(are_own_looks or trusts["overall"] < 0.5)
    weight = _model_weight(by_chance["overall"], matrices["overall"])
    own = scorer.variables["starter"] | {"model_weight": weight, "only_ranks": only_ranks}
    return Scorer(scorer.network, scorer.variables | {"starter": own}, matrices)


def _trust(pair_scores: np.ndarray, is_positive: np.ndarray) -> float:
    """By the pair space alone, since a fit on a few outfits would flatter itself."""
    if is_positive.all() or not is_positive.any():
        return 0
    chances, labels = np.column_stack([pair_scores, -pair_scores]), np.where(is_positive, 0, 1)
    lead = metrics.auc(chances, labels, np.arange(len(labels))).lead
    return float(np.interp(lead, _TRUSTED, (0, 1)))


def _share_for_own_looks(plan: Plan, trust: float) -> float:
    """The starter's own looks all lie at one extreme, so a fit on them misjudges ordinary outfits.

    The model's pair space may only tilt the starter's order. If no look was rejected, nothing can
    show that it learned more than to copy the starter, so it goes by their number.
    """
    if plan.dataset.labelled:
        return _TILT * trust
    count = len(plan.dataset.split("train"))
    return _TILT * count / (count + _MANY)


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


def _ranking(by_chance: np.ndarray, shares: Sequence[float], classes: int) -> np.ndarray:
    """The matrix for a mix of the last outputs, at one log odds a standard deviation."""
    weights = np.zeros(by_chance.shape[1])
    weights[-len(shares) :] = shares
    weights /= by_chance.std(0) + 1e-6
    weights /= (by_chance @ weights).std() + 1e-6
    bias = -np.quantile(by_chance @ weights, 1 - _PASSING)
    return np.outer(np.append(weights, bias), np.linspace(0, -1, classes))


def _model_weight(by_chance: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The share of the model's pair space, against the starter's, that best gives the scores."""
    pair_means = by_chance[:, -2:] - by_chance[:, -2:].mean(0)
    slopes = np.linalg.lstsq(pair_means, calibration.log_odds(by_chance, matrix))[0].clip(0)
    return np.array(slopes[0] / (slopes.sum() + 1e-9), np.float32)
