"""The loop: steps, validation, callbacks and checkpoints."""

import contextlib
import dataclasses
import functools
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from neural_stylist_jax.core import State, Weights, averaged
from neural_stylist_jax.core.step import Step
from neural_stylist_jax.data.batches import Batcher
from neural_stylist_jax.training import hosts
from neural_stylist_jax.training.callbacks import VALIDATION, Callback, Report
from neural_stylist_jax.training.checkpoints import Checkpoint, Checkpoints
from neural_stylist_jax.training.custom import is_number
from neural_stylist_jax.training.parallel import Form
from neural_stylist_jax.training.stepping import stretches

__all__ = ["Interrupted", "Loop"]

_VALIDATIONS = 6  # At most, evenly spread, the last at the end.
_DIVERGED = "Try a lower --learning_rate, or --clip=1, in a new --workdir."
_NO_GRADIENT = (
    "Every term is finite, so look for a norm, a root or a logarithm of zero, also in masked rows."
    " `layers.norms.norm` is safe there."
)


class Interrupted(KeyboardInterrupt):
    """Training saved a checkpoint and stopped, on SIGTERM or Ctrl-C."""


@dataclasses.dataclass(frozen=True)
class Loop:
    step: Step
    form: Form
    batches: Batcher
    validate: Callable[[Weights], dict[str, float]]
    select: Sequence[str]  # The validation figures whose mean is the merit of some weights.
    checkpoints: Checkpoints
    save_every: float  # Seconds.

    def run(self, start: Checkpoint, callbacks: Sequence[Callback]) -> tuple[Weights, int]:
        """Trains to the end. Returns the weights of the greatest merit, and the steps done."""
        kept, saved_at = start, time.monotonic()
        with _interruptions() as interrupted:
            for report in self._reports(start.state):
                if report.step in self._validation_steps:
                    report, kept = self._validated(report, kept)
                if hosts.anywhere(_asks_to_stop(callbacks, report)):
                    if not report.validation:
                        _, kept = self._validated(report, kept)
                    return kept.best, report.step
                leaving = hosts.anywhere(interrupted.is_set())
                is_due = time.monotonic() - saved_at >= self.save_every
                if hosts.is_leader() and (leaving or is_due):
                    self.checkpoints.save(kept._replace(state=report.state()))
                    saved_at = time.monotonic()
                if leaving:
                    self.checkpoints.wait()
                    raise Interrupted(f"Saved at step {report.step}. The same command resumes.")
        return kept.best, len(self.batches)

    def _reports(self, start: State) -> Iterator[Report]:
        """Trains as far as it is asked for reports."""
        for done, state, history in stretches(self.step, self.form, self.batches, start):
            on_host = functools.cache(functools.partial(self.form.to_host, state))
            yield Report(
                done, self.batches.epochs_done(done), _finite_means(history, done), on_host
            )

    @functools.cached_property
    def _validation_steps(self) -> list[int]:
        period = math.ceil(self.batches.epochs / _VALIDATIONS)
        return self.batches.epoch_ends[::-period]

    def _validated(self, report: Report, kept: Checkpoint) -> tuple[Report, Checkpoint]:
        weights = averaged(report.state())
        figures = self.validate(weights)
        merit = float(np.mean([figures[name] for name in self.select]))
        if merit >= kept.merit:
            kept = kept._replace(best=weights, merit=merit)
        named = {VALIDATION + name: figure for name, figure in figures.items()}
        return report._replace(scalars=report.scalars | named), kept


def _asks_to_stop(callbacks: Sequence[Callback], report: Report) -> bool:
    """Only a true boolean does, so that a callback may end in `file.write`."""
    replies = [callback(report) for callback in callbacks]
    return any(is_number(reply) and np.asarray(reply).item() is True for reply in replies)


@contextlib.contextmanager
def _interruptions() -> Iterator[threading.Event]:
    """Set on Ctrl-C or SIGTERM. Python delivers signals to the main thread alone."""
    requested = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()
    kinds = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    before = {kind: signal.signal(kind, lambda *_: requested.set()) for kind in kinds}
    try:
        yield requested
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler or signal.SIG_DFL)


def _finite_means(history: list[dict[str, Any]], step: int) -> dict[str, float]:
    """The mean scalars of the steps up to `step`, which must all be finite."""
    for n, scalars in enumerate(history, step - len(history) + 1):
        if broken := [name for name, value in scalars.items() if not np.isfinite(value)]:
            raise FloatingPointError(
                f"training stopped: {', '.join(broken)} not finite at step {n}. Earlier checkpoints"
                f" are untouched. {_NO_GRADIENT if broken == ['gradient_norm'] else _DIVERGED}"
            )
    return {name: float(np.mean([scalars[name] for scalars in history])) for name in history[0]}
