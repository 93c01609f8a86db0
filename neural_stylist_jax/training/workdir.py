"""Guards a run's folder against another training, and against another process."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from data_builders.errors import InputError
from neural_stylist_jax.runs.manifest import Manifest

__all__ = ["claim", "is_finished"]


def is_finished(folder: Path, manifest: Manifest) -> bool:
    """Refuses a folder that holds anything but this very training."""
    names = {path.name for path in folder.glob("*") if not path.name.startswith(".")}
    if "run.json" in names:
        stored = Manifest.read(folder)
        if not (stored.trained or manifest.trained) and stored.data != manifest.data:
            raise InputError(
                f"{folder} holds a starter run of other photos. It can judge new ones as it is."
                " To make one of these, use a new --workdir."
            )
        if differences := stored.differences(manifest):
            raise InputError(
                f"{folder} holds another training: {'; '.join(differences)}."
                " Use a new --workdir, with --init_from to start from this one."
            )
    elif names:
        raise InputError(f"{folder} holds files but no run. Use a new or empty --workdir.")
    return "model" in names


@contextlib.contextmanager
def claim(folder: Path, manifest: Manifest) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another process is training in {folder}") from None
    try:
        if is_finished(folder, manifest):
            raise InputError(f"another process has just finished training in {folder}")
        manifest.write(folder)
        yield
    finally:
        lock.release()
