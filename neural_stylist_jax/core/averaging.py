"""An exponential moving average of the parameters, as an optax transformation."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jax import Array

from neural_stylist_jax.core.loss import Weights
from neural_stylist_jax.core.step import State

__all__ = ["averaged", "track_average"]


class Average(NamedTuple):
    steps: Array
    params: Any


def track_average(decay: float) -> optax.GradientTransformation:
    """Chain it last. It leaves the updates as they are; `optax.ema` would average those."""

    def init(params: Any) -> Average:
        return Average(jnp.zeros((), jnp.int32), optax.tree.zeros_like(params))

    def update(updates: Any, state: Any, params: Any = None) -> tuple[Any, Average]:
        steps = state.steps + 1
        share = (1 - decay) / (1 - decay**steps)  # Debiased: the first step counts in full.
        newest = optax.apply_updates(params, updates)
        return updates, Average(steps, optax.incremental_update(newest, state.params, share))

    return optax.GradientTransformation(init, update)


def averaged(state: State) -> Weights:
    """The state's weights, with the average for their parameters if the optimiser tracks one."""
    average = optax.tree.get(state.optimizer, Average.__name__)
    return state.weights._replace(params=average.params) if average else state.weights
