"""Checkpoints of a training in progress. The one before the newest is kept as a fallback."""

import shutil
import sys
from pathlib import Path
from typing import Any, NamedTuple

from flax import serialization
from tqdm import tqdm

from neural_stylist_jax.runs import storage
from neural_stylist_jax.training.step import State

__all__ = ["Progress", "restore", "save"]


class Progress(NamedTuple):
    state: State
    best: Any  # The state with the best validation merit so far, without its optimiser.
    merit: float = -1.0
    step: int = 0
    epoch: int = 0
    position: int = 0  # Steps done in this epoch.


def _saved(folder: Path) -> list[Path]:
    return sorted(
        (path for path in folder.iterdir() if path.name.isdigit()), key=lambda path: -int(path.name)
    )


def save(folder: Path, progress: Progress) -> None:
    folder.mkdir(exist_ok=True)
    if not (path := folder / str(progress.step)).exists():
        storage.write_tree(path, serialization.to_state_dict(progress))
    for old in _saved(folder)[2:]:
        shutil.rmtree(old)


def restore(folder: Path, fresh: Progress) -> Progress:
    """The newest checkpoint that is intact, or `fresh`. Damaged ones are set aside, not deleted."""
    try:
        saved = _saved(folder)
    except FileNotFoundError:
        return fresh
    for path in saved:
        try:
            stored = serialization.from_state_dict(fresh, storage.read_tree(path))
        except storage.Damaged as error:
            tqdm.write(f"{error}, so training resumes from an earlier point.", sys.stderr)
            shutil.rmtree(path.with_suffix(".damaged"), ignore_errors=True)
            path.rename(path.with_suffix(".damaged"))
        else:
            return Progress(stored.state, stored.best, *(number.item() for number in stored[2:]))
    return fresh
