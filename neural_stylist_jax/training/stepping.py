"""Takes the steps between two reports, in the way that keeps the devices busiest."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from neural_stylist_jax.core.step import State, Step
from neural_stylist_jax.data.batches import Batch, Batcher, Draw, Features
from neural_stylist_jax.data.prefetch import prefetch
from neural_stylist_jax.layers import hardware
from neural_stylist_jax.training.parallel import Form, stream

__all__ = ["Stretch", "stretches"]

_LENGTH = 8  # Steps in a stretch, at most. One also ends with its epoch.


class Stretch(NamedTuple):
    end: int  # Steps done.
    state: State  # On the devices. It is valid until the next stretch is asked for.
    scalars: list[dict[str, Any]]  # Of each step, on the host.


def stretches(step: Step, form: Form, batcher: Batcher, start: State) -> Iterator[Stretch]:
    """Trains from `start`, as far as it is asked for stretches."""
    first, state = int(start.step), form.replicate(start)
    groups = _grouped(batcher.draws(first), set(batcher.epoch_ends))
    if features := batcher.features(hardware.spare_bytes()):
        return _from_table(step, form, batcher, state, groups, features)
    batches = stream(form, batcher, batcher.draws(first))
    return _one_by_one(form.compile(step), form, batches, state, groups)


def _grouped(draws: Iterable[Draw], epoch_ends: set[int]) -> Iterator[list[Draw]]:
    group = []
    for draw in draws:
        group.append(draw)
        if draw.step + 1 in epoch_ends or (draw.step + 1) % _LENGTH == 0:
            yield group
            group = []


def _one_by_one(
    step: Step, form: Form, batches: Iterator[Batch], state: State, groups: Iterable[list[Draw]]
) -> Iterator[Stretch]:
    for group in groups:
        history = []
        for batch in itertools.islice(batches, len(group)):
            state, scalars = step(state, batch)
            history.append(scalars)
        yield Stretch(group[-1].step + 1, state, form.to_host(history))


def _from_table(
    step: Step,
    form: Form,
    batcher: Batcher,
    state: State,
    groups: Iterable[list[Draw]],
    features: Features,
) -> Iterator[Stretch]:
    """The features stay on the devices, and a stretch is one call with its batches' numbers."""
    several = form.compile(functools.partial(_several, step), donates=False)
    table = form.replicate(features)

    def placed(group: list[Draw]) -> tuple[list[Draw], Any]:
        batches = [batcher.numbered(draw) for draw in group]
        batches += batches[-1:] * (_LENGTH - len(group))
        return group, form.replicate((jax.tree.map(lambda *x: np.stack(x), *batches), len(group)))

    def fetched(group: list[Draw], state: State, scalars: Any) -> Stretch:
        columns = form.to_host(scalars)
        history = [{name: x[n] for name, x in columns.items()} for n in range(len(group))]
        return Stretch(group[-1].step + 1, state, history)

    # A stretch is reported once the next one is under way.
    running = None
    for group, (batches, count) in prefetch(placed, groups):
        state, scalars = several(state, (table, batches, count))
        if running:
            yield fetched(*running)
        running = group, state, scalars
    if running:
        yield fetched(*running)


def _several(step: Step, state: State, given: tuple[Features, Batch, Any]) -> tuple[State, Any]:
    """The first `count` of the stacked batches."""
    features, batches, count = given

    @jax.jit  # So that it is traced once, for its shapes and for the loop.
    def nth(state: State, n: Any) -> tuple[State, Any]:
        return step(state, features.gathered(jax.tree.map(lambda x: x[n], batches)))

    def onward(n: Any, done: tuple[State, Any]) -> tuple[State, Any]:
        state, scalars = nth(done[0], n)
        return state, jax.tree.map(lambda column, x: column.at[n].set(x), done[1], scalars)

    zero = jnp.zeros((), jnp.int32)
    blank = jax.tree.map(lambda x: jnp.zeros(_LENGTH, x.dtype), nth.eval_shape(state, zero)[1])
    return jax.lax.fori_loop(zero, count, onward, (state, blank))
