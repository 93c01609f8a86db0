"""The loop: steps, validation, logs and checkpoints."""

import contextlib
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
from neural_stylist_jax.runs.config import Config
from neural_stylist_jax.training import checkpoints
from neural_stylist_jax.training.checkpoints import Progress
from neural_stylist_jax.training.parallel import Jitted
from neural_stylist_jax.training.step import State

__all__ = ["Interrupted", "fit"]

_VALIDATIONS = 6  # At most, evenly spread, the last at the end.
_CHECK_EVERY = 8  # Steps between looks at the loss, each of which waits for the device.
_BAR = "Training: {percentage:3.0f}%|{bar}| epoch {n:.1f}/{total} [{elapsed}<{remaining}{postfix}]"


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


def _resumed(saves: Path, start: State) -> Progress:
    """Process 0 alone reads checkpoints, and tells the others."""
    at = Progress(start, start._replace(optimizer=()))
    at = checkpoints.restore(saves, at) if jax.process_index() == 0 else at
    if jax.process_count() == 1:
        return at
    shared = multihost_utils.broadcast_one_to_all(at)
    return Progress(*shared[:2], *(number.item() for number in shared[2:]))


def _stretches(
    form: Jitted, batcher: Batcher, at: Progress, epochs: int
) -> Iterator[tuple[Progress, float, dict[str, Any]]]:
    """Trains to the end, pausing after a few steps and after each epoch.

    Yields the progress, the epochs done, and the mean scalars since the last pause. The state is
    on the devices, and is donated when the caller asks for more.
    """
    at, history = at._replace(state=form.replicate(at.state)), []
    while at.epoch < epochs:
        plan, first = batcher.plan(at.epoch), at.step - at.position
        jobs = [
            (*plan[n], first + n, (at.epoch + n / len(plan)) / epochs)
            for n in range(at.position, len(plan))
        ]
        for inputs in form.stream(batcher, jobs):
            state, scalars = form(at.state, *inputs)
            history.append(scalars)
            finished, position = divmod(at.position + 1, len(plan))
            at = at._replace(
                state=state, step=at.step + 1, epoch=at.epoch + finished, position=position
            )
            if finished or at.step % _CHECK_EVERY == 0:
                yield at, at.epoch + position / len(plan), _checked(form.to_host(history), at.step)
                history = []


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
    epochs, leader, saves = config.epochs or 1, jax.process_index() == 0, folder / "checkpoints"
    resumed, saved_at = _resumed(saves, start), time.monotonic()
    best, merit, period = resumed.best, resumed.merit, -(-epochs // _VALIDATIONS)
    log = SummaryWriter(str(folder / "logs"), purge_step=resumed.step + 1, write_to_disk=leader)
    bar = tqdm(
        total=epochs, initial=resumed.epoch, disable=not leader, mininterval=1, bar_format=_BAR
    )
    with log, bar, _stop_requests() as requested:
        for at, done, scalars in _stretches(form, batcher, resumed, epochs):
            bar.update(done - bar.n)
            if at.position == 0 and (epochs - at.epoch) % period == 0:
                current = form.to_host(at.state._replace(optimizer=()))
                figures = validate(current)
                scalars |= {f"validation/{name}": x for name, x in figures.items()}
                bar.set_postfix({name: f"{x:.3f}" for name, x in figures.items()})
                if (mean := float(np.mean(list(figures.values())))) >= merit:
                    best, merit = current, mean
            for name, value in scalars.items():
                log.add_scalar(name, float(value), at.step)
            stop = _anywhere(requested.is_set())
            if leader and (stop or time.monotonic() - saved_at >= config.save_every):
                checkpoints.save(
                    saves, at._replace(state=form.to_host(at.state), best=best, merit=merit)
                )
                saved_at = time.monotonic()
            if stop:
                raise Interrupted(f"Saved at step {at.step}. The same command resumes.")
    return best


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
