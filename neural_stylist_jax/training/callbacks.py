"""What the loop tells its callbacks, and the two that `train` always has."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from absl import logging
from tensorboardX import SummaryWriter
from tqdm import tqdm

from neural_stylist_jax.core import State

__all__ = ["VALIDATION", "Callback", "Report", "progress_bar", "scalar_log"]

VALIDATION = "validation/"  # Before the names of validation figures.
_BAR = "Training: {percentage:3.0f}%|{bar}| epoch {n:.1f}/{total} [{elapsed}<{remaining}{postfix}]"


class Report(NamedTuple):
    """Made every eight steps, and at the end of each epoch."""

    step: int  # Steps done.
    epoch: float  # Epochs done.
    scalars: dict[str, float]  # Means since the last report, and any new validation figures.
    state: Callable[[], State]  # Copies the state to the host. It works during the call only.

    @property
    def validation(self) -> dict[str, float]:
        """Empty unless validation has just run."""
        found = (name for name in self.scalars if name.startswith(VALIDATION))
        return {name.removeprefix(VALIDATION): self.scalars[name] for name in found}


# Returning True ends the training there, as if it were complete.
Callback = Callable[[Report], Any]


@contextlib.contextmanager
def progress_bar(epochs: int, done: float) -> Iterator[Callback]:
    with tqdm(total=epochs, initial=done, mininterval=1, bar_format=_BAR) as bar:

        def show(report: Report) -> None:
            bar.update(report.epoch - bar.n)
            if report.validation:
                bar.set_postfix({name: f"{x:.3f}" for name, x in report.validation.items()})

        yield show


@contextlib.contextmanager
def scalar_log(folder: Path, first_step: int) -> Iterator[Callback]:
    """For TensorBoard, and for absl's log."""
    with SummaryWriter(str(folder), purge_step=first_step + 1) as writer:

        def write(report: Report) -> None:
            logging.info("Step %d: %s", report.step, report.scalars)
            for name, value in report.scalars.items():
                writer.add_scalar(name, value, report.step)

        yield write
