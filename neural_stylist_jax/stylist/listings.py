"""The items of a table or a folder, with their types fitted to a run's."""

import collections
import sys
from collections.abc import Sequence
from pathlib import Path

from data_builders.catalog_files import Listed, read_items
from neural_stylist_jax.runs.run import Run

__all__ = ["note", "of_known_types", "read", "retyped", "some"]

_NAMED = 5  # In a note.


def note(path: Path | str, text: str) -> None:
    print(f"{path}: {text}", file=sys.stderr)


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def read(path: Path | str, run: Run) -> list[Listed]:
    """Where most subfolders name no type, as `summer` does not, they only hold photos."""
    source = Path(path).expanduser()
    listed = read_items(source, typed=False)
    names = {entry.item.type for entry in listed} - {""}
    strange = sorted(names - set(run.manifest.types))
    if not (source.is_dir() and run.recognizer and 2 * len(strange) > len(names)):
        return listed
    note(path, f"types are guessed in {some(list(map(repr, strange)))}: the run has no such types")
    return [retyped(entry, run) for entry in listed]


def retyped(entry: Listed, run: Run) -> Listed:
    """Without its type, if the run lacks that type and can guess another."""
    if entry.item.type in run.manifest.types or not run.recognizer:
        return entry
    return entry._replace(item=entry.item._replace(type=""))


def of_known_types(path: Path | str, listed: list[Listed], run: Run) -> list[Listed]:
    """If none is known they all stay, for the reader to refuse with the names to choose from."""
    known = {"", *run.manifest.types}
    strange = collections.Counter(e.item.type for e in listed if e.item.type not in known)
    if strange.total() == len(listed):
        return listed
    for kind, count in strange.items():
        note(path, f"left out {count} of type {kind!r}, which this run does not know")
    return [entry for entry in listed if entry.item.type in known]
