"""Checkpoints of a training in progress. The one before the newest is kept as a fallback."""

import functools
import shutil
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import numpy as np
import optax
import orbax.checkpoint as ocp
from flax import serialization
from tqdm import tqdm

from neural_stylist_jax.core import State, Weights
from neural_stylist_jax.runs import storage

__all__ = ["Checkpoints", "Checkpoint"]

_ITEM = "default"  # The subfolder in which a `CheckpointManager` puts a step's tree.


class Checkpoint(NamedTuple):
    state: State
    best: Weights  # Those with the best merit on validation so far.
    merit: float = -np.inf


class Checkpoints:
    """Leaving its `with` block waits for the last save."""

    def __init__(self, folder: Path):
        self.folder = folder
        self._writer = ThreadPoolExecutor(1)
        self._saving: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        with self._writer:
            self.wait()

    def save(self, checkpoint: Checkpoint) -> None:
        """Takes host arrays, and returns at once unless the previous save is still under way."""
        self.wait()
        self._saving = self._writer.submit(self._write, checkpoint)

    def wait(self) -> None:
        """Raises what the last save raised."""
        saving, self._saving = self._saving, None
        if saving:
            saving.result()

    def restore(self, fresh: Checkpoint) -> Checkpoint:
        """The newest that is intact, or `fresh`. Damaged ones are set aside, not deleted."""
        try:
            saved = [path for path in self.folder.iterdir() if path.name.isdigit()]
        except FileNotFoundError:
            return fresh
        for path in sorted(saved, key=lambda path: -int(path.name)):
            try:
                if _ITEM in (child.name for child in path.iterdir()):
                    return _from_tree(fresh, storage.read_tree(path / _ITEM))
                return _from_format_1(fresh, storage.read_tree(path))
            except storage.Damaged as error:
                tqdm.write(f"{error}, so training resumes from an earlier point.", sys.stderr)
                shutil.rmtree(path.with_suffix(".damaged"), ignore_errors=True)
                path.rename(path.with_suffix(".damaged"))
        return fresh

    @functools.cached_property
    def _manager(self) -> ocp.CheckpointManager:
        self.folder.mkdir(exist_ok=True)
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2,
            create=False,
            enable_async_checkpointing=False,  # Our thread also takes the checksum off the loop.
            multiprocessing_options=storage.alone(),
        )
        return ocp.CheckpointManager(
            self.folder.resolve(), options=options, item_handlers=storage.handler()
        )

    def _write(self, checkpoint: Checkpoint) -> None:
        step = int(checkpoint.state.step)
        with storage.writing(self.folder / str(step)):
            self._manager.save(step, args=ocp.args.PyTreeSave(storage.sealed(_to_tree(checkpoint))))


def _by_path(optimizer: Any) -> dict[str, Any]:
    """An optimiser's state may be any pytree, so its leaves are stored flat."""
    return {jax.tree_util.keystr(path): x for path, x in jax.tree.leaves_with_path(optimizer)}


def _flattened(checkpoint: Checkpoint) -> Checkpoint:
    state = checkpoint.state
    return checkpoint._replace(state=state._replace(optimizer=_by_path(state.optimizer)))


def _to_tree(checkpoint: Checkpoint) -> dict[str, Any]:
    return serialization.to_state_dict(_flattened(checkpoint))


def _from_tree(fresh: Checkpoint, tree: dict[str, Any]) -> Checkpoint:
    state, best, merit = serialization.from_state_dict(_flattened(fresh), tree)
    optimizer = jax.tree.map_with_path(
        lambda path, _: state.optimizer[jax.tree_util.keystr(path)], fresh.state.optimizer
    )
    return Checkpoint(state._replace(optimizer=optimizer), best, float(merit))


def _from_format_1(fresh: Checkpoint, tree: dict[str, Any]) -> Checkpoint:
    """It nested all but the backbone under `learner`, and its schedule kept no count."""

    def unnested(like: Any, old: dict[str, Any]) -> Any:
        beside_backbone = old | old["learner"]
        return serialization.from_state_dict(like, beside_backbone)

    def weights(old: dict[str, Any]) -> Weights:
        params, stats = fresh.best
        return Weights(unnested(params, old["params"]), unnested(stats, old["stats"]))

    step = np.int32(tree["step"])
    adam_or_momentum = tree["state"]["optimizer"]["1"]  # The second link of its chain.
    moments = {
        name: unnested(fresh.best.params, moment)
        for name, moment in adam_or_momentum.items()
        if name != "count"
    }
    counted = jax.tree.map_with_path(
        lambda path, x: step if getattr(path[-1], "name", "") == "count" else x,
        fresh.state.optimizer,
    )
    optimizer = optax.tree.set(counted, **moments)
    state = fresh.state._replace(weights=weights(tree["state"]), optimizer=optimizer, step=step)
    return Checkpoint(state, weights(tree["best"]), float(tree["merit"]))
