"""The items of a table or a folder, with their types fitted to a run's."""

import collections
import dataclasses
from pathlib import Path
from typing import NamedTuple

from data_builders.item_table import Listed, read_items
from data_builders.messages import note, some
from data_builders.options import Options
from data_builders.paths import local_path
from neural_stylist_jax.runs.run import Run

__all__ = ["Listing", "of_unknown_types", "read", "retyped"]


class Listing(NamedTuple):
    path: Path
    entries: list[Listed]
    options: Options


def read(path: Path | str, run: Run, options: Options = Options()) -> Listing:
    """Types are guessed where most subfolders or departments name none, as `summer` does not."""
    source = local_path(path)
    listed = read_items(source, options)
    listed = [_with_type(entry, run.manifest.own_type(entry.item.type)) for entry in listed]
    names = {entry.item.type for entry in listed} - {""}
    strange = sorted(names - set(run.manifest.types))
    if listed[0].free_type and run.recognizer and 2 * len(strange) > len(names):
        named = some(list(map(repr, strange)))
        note(path, f"types are guessed in {named}: the run has no such types")
        listed = [retyped(entry, run) for entry in listed]
    header = listed[0].columns  # A folder has none.
    if header and (lacking := [a.name for a in run.manifest.attributes if a.name not in header]):
        note(path, f"has no column {some(lacking)}, which this run would judge better with")
    return Listing(source, listed, options)


def retyped(entry: Listed, run: Run) -> Listed:
    """Without its type, if the run lacks that type and can guess another."""
    if entry.item.type in run.manifest.types or not run.recognizer:
        return entry
    return _with_type(entry, "")


def _with_type(entry: Listed, name: str) -> Listed:
    if name == entry.item.type:
        return entry
    return dataclasses.replace(entry, item=entry.item._replace(type=name))


def of_unknown_types(listing: Listing, run: Run) -> dict[str, str]:
    """By id, why each is left out. If that is all, none is: the reader names the known types."""
    known = {"", *run.manifest.types}
    strange = [entry.item for entry in listing.entries if entry.item.type not in known]
    if len(strange) == len(listing.entries):
        return {}
    for kind, count in collections.Counter(item.type for item in strange).items():
        note(listing.path, f"left out {count} of type {kind!r}, which this run does not know")
    if strange and run.recognizer:
        note(
            listing.path,
            f"give those a type of {', '.join(run.manifest.types)}, or none to guess it",
        )
    return {x.id: f"{x.id} is of type {x.type!r}, which this run does not know" for x in strange}
