"""Trees of arrays on disk: written whole or not at all, and checked when read."""

import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from data_builders.errors import InputError
from neural_stylist_jax.backbones.weights import fingerprint

__all__ = ["read_tree", "write_text", "write_tree"]


def _checkpointer() -> ocp.Checkpointer:
    # State is replicated, so one process writes it and none waits for another.
    me = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(me, {me}, f"process{me}")
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _checksum(tree: Any) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(fingerprint(tree)), np.uint8)


def write_tree(folder: Path, tree: Any) -> None:
    """Stores nested dicts of host arrays, so that any number of devices can read them."""
    tree = jax.tree.map(np.asarray, tree)
    try:
        _checkpointer().save(
            folder.resolve(), {"tree": tree, "checksum": _checksum(tree)}, force=True
        )
    except ValueError as error:  # How TensorStore reports a full disk.
        raise OSError(f"cannot write {folder}: {str(error).split('[')[0].strip()}") from None
    finally:
        for partial in folder.parent.glob("*.orbax-checkpoint-tmp*"):
            shutil.rmtree(partial, ignore_errors=True)


def read_tree(folder: Path) -> Any:
    try:
        stored = _checkpointer().restore(folder.resolve())
        intact = np.array_equal(stored["checksum"], _checksum(stored["tree"]))
    except Exception:  # Orbax, TensorStore and JSON each raise their own.
        intact = False
    if not intact:
        raise InputError(f"{folder} is damaged")
    return stored["tree"]


def write_text(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_text(text, "utf-8")
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None
