"""The weights that a training starts from."""

import functools
from typing import Any

import jax
import numpy as np

from neural_stylist_jax.core import FineTuning, Weights, make_loss
from neural_stylist_jax.layers import correction
from neural_stylist_jax.training import inheriting
from neural_stylist_jax.training.data import TrainingData

__all__ = ["first_weights", "statistics_alone"]

_SAMPLE = 20_000  # Items behind the feature statistics,
_SAMPLE_TO_ENCODE = 256  # and how many when fine-tuning, which has no features at hand.


def first_weights(data: TrainingData, tuning: FineTuning | None) -> Weights:
    plan, backbone = data.plan, tuning.variables if tuning else None
    weights = _random_weights(data, tuning)
    network = weights.variables("network")
    if plan.parent:
        network = inheriting.variables(plan.manifest.network.model, network, plan.parent)
    else:
        network["batch_stats"]["standardize"] = _statistics(data, backbone)
    inherits_correction = plan.parent and plan.parent.manifest.config.corrects_staging
    if plan.config.corrects_staging and not inherits_correction:
        network["batch_stats"]["correction"] = _correction(data, network)
    weights = weights.with_variables("network", network)
    return weights.with_variables("backbone", backbone) if backbone else weights


def statistics_alone(data: TrainingData) -> Weights:
    """All the weights of a starter run, which has no model."""
    return Weights({}, {"network": {"standardize": _statistics(data, None)}})


def _random_weights(data: TrainingData, tuning: FineTuning | None) -> Weights:
    """From blank features, which spares compiling the backbone."""
    network, batch = data.plan.manifest.network, next(iter(data.batches))
    if tuning:
        encode = functools.partial(tuning.at_rest, network.model.study)
        shapes = jax.eval_shape(encode, tuning.variables, batch)
        blank = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
        batch = batch._replace(inputs=blank.inputs, studies=blank.studies)
    key = jax.random.key(data.plan.config.seed, impl="rbg")  # The default compiles much longer.
    return jax.device_get(make_loss(network, data.plan.objective).init(key, batch))


def _statistics(data: TrainingData, backbone: Any) -> dict[str, np.ndarray]:
    """Of many more items than a batch holds."""
    shuffled = np.random.default_rng(0).permutation(np.sort(data.plan.sample))
    sample = np.sort(shuffled[: _SAMPLE_TO_ENCODE if data.plan.config.finetune else _SAMPLE])
    features = data.encoded(backbone, sample).rows.take("inputs", sample)
    return {"mean": features.mean(0), "var": features.var(0)}


def _correction(data: TrainingData, variables: Any) -> dict[str, np.ndarray]:
    network, statistics = data.plan.manifest.network, {"batch_stats": variables["batch_stats"]}
    standardized = jax.jit(functools.partial(network.apply, method="standardized"))
    before, after = (np.asarray(standardized(statistics, x)) for x in data.before_and_after)
    return correction.fit(before, after)
