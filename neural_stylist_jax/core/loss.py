"""The loss as a pair of pure functions, in the manner of an optax transformation."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from jax import Array

from neural_stylist_jax.core.finetuning import FineTuning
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
    return _behind_backbone(frozen, tuning) if tuning else frozen


def _behind_backbone(frozen: Loss, tuning: FineTuning) -> Loss:
    def with_features(batch: Batch, features: Array) -> Batch:
        # The images may be padded further, to divide among devices.
        return batch._replace(inputs=features[: len(batch.present)])

    def init(key: Array, batch: Batch) -> Weights:
        features = jax.jit(exact(tuning.backbone.apply))(tuning.variables, batch.inputs.pixels)
        weights = frozen.init(key, with_features(batch, features))
        return weights.with_variables("backbone", tuning.variables)

    def apply(params: Any, stats: Any, batch: Batch, key: Array) -> Value:
        variables = Weights(params, stats).variables("backbone")
        features, moved = tuning.features(variables, batch.inputs)
        loss, (stats, terms) = frozen.apply(params, stats, with_features(batch, features), key)
        return loss, (stats | {"backbone": moved}, terms)

    return Loss(init, apply)
