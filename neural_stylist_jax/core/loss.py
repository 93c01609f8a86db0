"""The loss as a pair of pure functions, in the manner of an optax transformation."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from jax import Array

from neural_stylist_jax.core.finetuning import FineTuning, Study
from neural_stylist_jax.core.learner import Learner
from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.layers.precision import exact
from neural_stylist_jax.losses import Objective
from neural_stylist_jax.models import Network

__all__ = ["Loss", "Weights", "make_loss"]


class Weights(NamedTuple):
    """Each has an entry for `network`, for `backbone` if it is fine-tuned, and for some terms."""

    params: dict[str, Any]
    stats: dict[str, Any]  # What no gradient moves.

    def variables(self, name: str) -> dict[str, Any]:
        """For the `apply` of the network, or of the backbone."""
        return {"params": self.params.get(name, {}), "batch_stats": self.stats.get(name, {})}

    def with_variables(self, name: str, variables: dict[str, Any]) -> "Weights":
        return Weights(
            self.params | {name: variables.get("params", {})},
            self.stats | {name: variables.get("batch_stats", {})},
        )


# The loss, and then the new `stats` and the value of each term.
Value = tuple[Array, tuple[dict[str, Any], dict[str, Array]]]


class Loss(NamedTuple):
    init: Callable[[Array, Batch], Weights]  # Of a key and a batch.
    apply: Callable[[Any, Any, Batch, Array], Value]  # Of `params`, `stats`, a batch and a key.


def make_loss(network: Network, objective: Objective, tuning: FineTuning | None = None) -> Loss:
    """A batch's `inputs` are features, or `Images` with `tuning`."""
    learner = Learner(network, objective)

    def init(key: Array, batch: Batch) -> Weights:
        variables = jax.jit(learner.init)({"params": key, "dropout": key}, batch)
        return Weights(variables["params"], variables["batch_stats"])

    def apply(params: Any, stats: Any, batch: Batch, key: Array) -> Value:
        variables = {"params": params, "batch_stats": stats}
        result: Any = learner.apply(variables, batch, rngs={"dropout": key}, mutable="batch_stats")
        (loss, terms), moved = result
        return loss, (moved["batch_stats"], terms)

    frozen = Loss(init, apply)
    return _behind_backbone(frozen, tuning, network.model.study) if tuning else frozen


def _behind_backbone(frozen: Loss, tuning: FineTuning, study: Study) -> Loss:
    def init(key: Array, batch: Batch) -> Weights:
        encode = jax.jit(exact(functools.partial(tuning.at_rest, study)))
        weights = frozen.init(key, encode(tuning.variables, batch))
        return weights.with_variables("backbone", tuning.variables)

    def apply(params: Any, stats: Any, batch: Batch, key: Array) -> Value:
        variables = Weights(params, stats).variables("backbone")
        batch, moved = tuning.encoded(variables, batch, study, key)
        loss, (stats, terms) = frozen.apply(params, stats, batch, key)
        return loss, (stats | {"backbone": moved}, terms)

    return Loss(init, apply)
