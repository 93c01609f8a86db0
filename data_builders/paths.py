"""Paths as people type them, and whether they can be read."""

import hashlib
import os
import re
import unicodedata
from pathlib import Path

from data_builders.errors import InputError

__all__ = ["as_stored", "local_path", "output_path", "read_through", "refuse_address"]

_ADDRESS = re.compile(r"([a-z][a-z0-9+]+):/", re.IGNORECASE)  # One letter would be a drive.


def as_stored(path: Path) -> Path:
    """With each accented name in the Unicode form that the disk has. macOS decomposes them."""
    if str(path).isascii() or os.path.lexists(path):
        return path
    folder = as_stored(path.parent)
    forms = (folder / unicodedata.normalize(form, path.name) for form in ("NFC", "NFD"))
    return next(filter(os.path.lexists, forms), folder / path.name)


def refuse_address(given: Path | str) -> None:
    if address := _ADDRESS.match(str(given)):
        raise InputError(
            f"{given}: {address[1]}:// addresses are not supported. Give a local path: copy the"
            " files, or mount the bucket."
        )


def local_path(given: Path | str) -> Path:
    """Every path that a user gives goes through here."""
    refuse_address(given)
    return as_stored(Path(os.path.expanduser(given)))


def output_path(given: Path | str, what: str, mark: bytes) -> Path:
    """Refuses a file that is there, unless the pattern `mark` shows it to be an earlier output."""
    path = local_path(given)
    if path.is_file() and (content := path.read_bytes()) and not re.search(mark, content):
        raise InputError(f"{path} holds something else than {what}: name another, or delete it")
    return path


def read_through(path: Path) -> None:
    """Raises `OSError` unless all under `path` can be read. Only then may it be called damaged."""
    if path.is_file():
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")
    else:
        for child in path.iterdir():
            read_through(child)
