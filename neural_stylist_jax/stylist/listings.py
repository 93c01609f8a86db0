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
    """A subfolder that names no type, such as `summer`, is just a place to keep photos."""
    source = Path(path).expanduser()
    listed = read_items(source, typed=False)
    if not (source.is_dir() and run.recognizer):
        return listed
    if strange := sorted({entry.item.type for entry in listed} - {"", *run.manifest.types}):
        names = some([repr(name) for name in strange])
        note(path, f"types are guessed in {names}, which are not this run's types")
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
