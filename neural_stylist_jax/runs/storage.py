"""Trees of arrays on disk: written whole or not at all, and checked when read."""

import contextlib
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from data_builders.errors import InputError
from data_builders.paths import read_through
from neural_stylist_jax.backbones.weights import fingerprint

__all__ = [
    "Damaged",
    "alone",
    "handler",
    "read_tree",
    "sealed",
    "write_text",
    "write_tree",
    "writing",
]

# TensorStore's errors are all ValueErrors, which begin with a status and may name an errno.
_BAD_CONTENT = re.compile("DATA_LOSS|OUT_OF_RANGE|NOT_FOUND|FAILED_PRECONDITION|INVALID_ARGUMENT")
_SYSTEM_ERROR = re.compile(r"os_error_code='(?!2')")  # Any but a missing file.


class Damaged(InputError):
    """The files hold something else than was written."""


def alone() -> ocp.options.MultiprocessingOptions:
    """State is replicated, so one process writes it and none waits for another."""
    me = jax.process_index()
    return ocp.options.MultiprocessingOptions(me, {me}, f"process{me}")


def handler() -> ocp.PyTreeCheckpointHandler:
    return ocp.PyTreeCheckpointHandler(multiprocessing_options=alone())


def _checkpointer() -> ocp.Checkpointer:
    return ocp.Checkpointer(handler(), multiprocessing_options=alone())


def _checksum(tree: Any) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(fingerprint(tree)), np.uint8)


def sealed(tree: Any) -> dict[str, Any]:
    """Nested dicts as `read_tree` expects them: host arrays, for any devices, and a checksum."""
    tree = jax.tree.map(np.asarray, tree)
    return {"tree": tree, "checksum": _checksum(tree)}


@contextlib.contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Explains a failed write, and clears away what it left."""
    try:
        yield
    except ValueError as error:  # How TensorStore reports a full disk.
        raise OSError(f"cannot write {folder}: {str(error).split('[')[0].strip()}") from None
    finally:
        for partial in folder.parent.glob("*.orbax-checkpoint-tmp*"):
            shutil.rmtree(partial, ignore_errors=True)


def write_tree(folder: Path, tree: Any) -> None:
    with writing(folder):
        _checkpointer().save(folder.resolve(), sealed(tree), force=True)


def read_tree(folder: Path) -> Any:
    """Raises `Damaged` only on proof: every file can be read, and twice the content is wrong."""
    for _ in range(2):
        try:
            stored = _checkpointer().restore(folder.resolve())
            if np.array_equal(stored["checksum"], _checksum(stored["tree"])):
                return stored["tree"]
        except Exception as error:  # Orbax, TensorStore and JSON each raise their own.
            if not _blames_the_content(error):
                raise _unreadable(folder, error) from None
    try:
        read_through(folder)
    except OSError as error:
        raise _unreadable(folder, error) from None
    raise Damaged(f"{folder} is damaged")


def _blames_the_content(error: Exception) -> bool:
    if isinstance(error, json.JSONDecodeError | UnicodeDecodeError | KeyError | FileNotFoundError):
        return True
    return bool(_BAD_CONTENT.match(str(error))) and not _SYSTEM_ERROR.search(str(error))


def _unreadable(folder: Path, error: Exception) -> OSError:
    cause = f"{type(error).__name__} {str(error).split(' [source')[0]}".strip()
    return OSError(f"cannot read {folder} ({cause}). Nothing was changed: try again.")


def write_text(path: Path, text: str) -> None:
    """Whole or not at all, and through any link."""
    target = path.resolve()
    partial = target.with_name(f".{target.name}.partial")
    try:
        partial.write_text(text, "utf-8")
        partial.replace(target)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None
