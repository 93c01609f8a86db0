"""The loop: steps, validation, logs and checkpoints."""

import contextlib
import functools
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from tensorboardX import SummaryWriter
from tqdm import tqdm

from neural_stylist_jax.data.batches import Batcher
from neural_stylist_jax.data.prefetch import prefetch
from neural_stylist_jax.runs.config import Config
from neural_stylist_jax.training import checkpoints
from neural_stylist_jax.training.checkpoints import Progress
from neural_stylist_jax.training.parallel import Jitted
from neural_stylist_jax.training.step import State

__all__ = ["Interrupted", "fit"]

_VALIDATIONS = 6  # At most, evenly spread, the last at the end.
_CHECK_EVERY = 8  # Steps between looks at the loss, each of which waits for the device.


class Interrupted(KeyboardInterrupt):
    """Training saved a checkpoint and stopped, on SIGTERM or Ctrl-C."""


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    requested = threading.Event()
    kinds = (
        (signal.SIGINT, signal.SIGTERM)
        if threading.current_thread() is threading.main_thread()
        else ()
    )
    before = {kind: signal.signal(kind, lambda *_: requested.set()) for kind in kinds}
    try:
        yield requested
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler or signal.SIG_DFL)


def _feed(form: Jitted, batcher: Batcher, job: tuple[Any, ...]) -> Any:
    return form.feed(batcher.batch(*job), batcher.rows)


def fit(
    config: Config,
    folder: Path,
    form: Jitted,
    batcher: Batcher,
    start: State,
    validate: Callable[[State], dict[str, float]],
) -> State:
    """Trains from the last checkpoint, or from `start`. Returns the best state on validation.

    A state's merit is the mean of the figures that `validate` gives for it.
    """
    epochs, leader = config.epochs or 1, jax.process_index() == 0
    saves, at = folder / "checkpoints", Progress(start, start._replace(optimizer=()))
    at = checkpoints.restore(saves, at) if leader else at
    if jax.process_count() > 1:
        shared = multihost_utils.broadcast_one_to_all(at)
        at = Progress(*shared[:2], *(number.item() for number in shared[2:]))
    state, saved_at = form.replicate(at.state), time.monotonic()
    log = SummaryWriter(str(folder / "logs"), purge_step=at.step + 1, write_to_disk=leader)
    bar = tqdm(
        desc="Training",
        total=epochs,
        initial=at.epoch,
        disable=not leader,
        mininterval=1,
        bar_format=_BAR,
    )

    def record(scalars: dict[str, Any]) -> None:
        for name, value in scalars.items():
            log.add_scalar(name, float(value), at.step)

    with log, bar, _stop_requests() as requested:
        while at.epoch < epochs:
            plan = batcher.plan(at.epoch)
            first = at.step - at.position
            jobs = [
                (*plan[n], first + n, (at.epoch + n / len(plan)) / epochs)
                for n in range(at.position, len(plan))
            ]
            waited, began = 0.0, time.monotonic()
            asked, unchecked = began, []
            for shard, batch in prefetch(functools.partial(_feed, form, batcher), jobs, threads=2):
                waited += time.monotonic() - asked
                state, scalars = form(state, shard, batch)
                unchecked.append(scalars)
                at = at._replace(step=at.step + 1, position=at.position + 1)
                last = at.position == len(plan)
                if (
                    last
                    or at.step % _CHECK_EVERY == 0
                    or (requested.is_set() and jax.process_count() == 1)
                ):
                    record(_checked(form.to_host(unchecked), at.step))
                    unchecked = []
                    bar.update(at.epoch + at.position / len(plan) - bar.n)
                    if last:
                        record({"input_wait_share": waited / (time.monotonic() - began)})
                        at = at._replace(epoch=at.epoch + 1, position=0)
                    if last and (epochs - at.epoch) % -(-epochs // _VALIDATIONS) == 0:
                        current = form.to_host(state._replace(optimizer=()))
                        figures = validate(current)
                        record({f"validation/{name}": x for name, x in figures.items()})
                        bar.set_postfix({name: f"{x:.3f}" for name, x in figures.items()})
                        if (merit := float(np.mean(list(figures.values())))) >= at.merit:
                            at = at._replace(best=current, merit=merit)
                    stop = _anywhere(requested.is_set())
                    if leader and (stop or time.monotonic() - saved_at >= config.save_every):
                        checkpoints.save(saves, at._replace(state=form.to_host(state)))
                        saved_at = time.monotonic()
                    if stop:
                        raise Interrupted(f"Saved at step {at.step}. The same command resumes.")
                asked = time.monotonic()
    return at.best


_BAR = "{desc}: {percentage:3.0f}%|{bar}| epoch {n:.1f}/{total} [{elapsed}<{remaining}{postfix}]"


def _anywhere(flag: bool) -> bool:
    return (
        bool(multihost_utils.process_allgather(np.array(flag)).any())
        if jax.process_count() > 1
        else flag
    )


def _checked(history: list[dict[str, Any]], step: int) -> dict[str, Any]:
    """The mean scalars of the steps up to `step`, which must all be finite."""
    for n, scalars in enumerate(history, step - len(history) + 1):
        if broken := [name for name, value in scalars.items() if not np.isfinite(value)]:
            raise FloatingPointError(
                f"training stopped: {', '.join(broken)} not finite at step {n}. Earlier checkpoints"
                " are untouched. Try a lower --learning_rate, or --clip=1, in a new --workdir."
            )
    return {name: np.mean([scalars[name] for scalars in history]) for name in history[0]}
