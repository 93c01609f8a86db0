"""The optimiser that a plan trains with."""

from collections.abc import Sequence
from typing import Any

import jax
import optax

from data_builders.errors import InputError
from neural_stylist_jax.runs import objects
from neural_stylist_jax.runs.config import Config
from neural_stylist_jax.training.custom import Optimizer

__all__ = ["optimizer_for"]


def optimizer_for(
    config: Config, given: Optimizer | None, epoch_ends: Sequence[int]
) -> optax.GradientTransformation:
    if given is None:
        optimizer = objects.make_optimizer(config, objects.make_schedule(config, epoch_ends))
    else:
        made = given(epoch_ends[-1]) if callable(given) else given
        if not hasattr(made, "update"):
            raise InputError("optimizer takes an optax transformation, as in optax.sgd(1e-2)")
        optimizer = _without_typed_keys(made)
    return objects.with_groups_and_average(config, optimizer)


def _is_key(x: Any) -> bool:
    return jax.dtypes.issubdtype(getattr(x, "dtype", float), jax.dtypes.prng_key)


def _without_typed_keys(optimizer: optax.GradientTransformation) -> optax.GradientTransformation:
    """Keeps any random keys in its state as their data, which NumPy can hold and store."""
    inner = optax.with_extra_args_support(optimizer)

    def unwrapped(state: Any) -> Any:
        return jax.tree.map(lambda x: jax.random.key_data(x) if _is_key(x) else x, state)

    def wrapped(state: Any, params: Any) -> Any:
        def wrap(x: Any, like: Any) -> Any:
            return jax.random.wrap_key_data(x) if _is_key(like) else x

        return jax.tree.map(wrap, state, jax.eval_shape(inner.init, params))

    def update(updates: Any, state: Any, params: Any = None, **extra: Any) -> tuple[Any, Any]:
        updates, state = inner.update(updates, wrapped(state, params), params, **extra)
        return updates, unwrapped(state)

    return optax.GradientTransformationExtraArgs(lambda p: unwrapped(inner.init(p)), update)
