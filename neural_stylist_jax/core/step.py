"""The training step: a pure function of a loss and any optax transformation."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from neural_stylist_jax.core.loss import Loss, Weights
from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.layers.precision import exact

__all__ = ["State", "Step", "make_state", "make_step"]


class State(NamedTuple):
    """Arrays only."""

    weights: Weights
    optimizer: Any
    step: Any  # Steps done.
    key: Array  # Never advanced: a step's randomness comes from this and its number.


Step = Callable[[State, Batch], tuple[State, dict[str, Array]]]


def make_state(weights: Weights, optimizer: optax.GradientTransformation, seed: int = 0) -> State:
    fresh = jax.jit(optimizer.init)(weights.params)
    return State(weights, fresh, jnp.zeros((), jnp.int32), jax.random.PRNGKey(seed))


def make_step(
    loss: Loss, optimizer: optax.GradientTransformation, axis_name: str | None = None
) -> Step:
    """`step(state, batch)` gives the next state, and scalars to log.

    Under `jax.pmap`, name its axis: gradients and scalars are then averaged over the devices.
    Statistics stay each device's own.
    """
    update = optax.with_extra_args_support(optimizer).update

    def mean(tree: Any) -> Any:
        return jax.lax.pmean(tree, axis_name) if axis_name else tree

    @exact
    def step(state: State, batch: Batch) -> tuple[State, dict[str, Array]]:
        key = jax.random.fold_in(state.key, state.step)

        def loss_at(params: Any) -> Any:
            return loss.apply(params, state.weights.stats, batch, key)

        def mean_loss_at(params: Any) -> Array:
            """For line searches. The inner mean makes its gradient the devices' mean too."""
            return mean(loss_at(mean(params))[0])

        params = state.weights.params
        (value, (stats, terms)), gradients = jax.value_and_grad(loss_at, has_aux=True)(params)
        value, terms, gradients = mean((value, terms, gradients))
        updates, moved = update(
            gradients, state.optimizer, params, value=value, grad=gradients, value_fn=mean_loss_at
        )
        weights = Weights(optax.apply_updates(params, updates), stats)
        scalars = {"loss": value, "gradient_norm": optax.tree.norm(gradients)}
        scalars |= {f"terms/{name}": term for name, term in terms.items()}
        return State(weights, moved, state.step + 1, state.key), scalars | _learning_rate(moved)

    return step


def _learning_rate(optimizer_state: Any) -> dict[str, Array]:
    """If there is just one, and `optax.inject_hyperparams` has recorded it."""
    found = optax.tree.get_all_with_path(optimizer_state, "learning_rate")
    rates = [value for _, value in found if isinstance(value, Array)]
    return {"learning_rate": rates[0]} if len(rates) == 1 else {}
