"""Parses a catalogue's files. Training and the stylist both use this, so it imports no TFDS."""

import io
import json
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from data_builders import images
from data_builders.errors import InputError, unknown
from data_builders.limits import MAX_ITEMS, MIN_ITEMS
from data_builders.records import BINARY, GRADES, Item, Outfit, Question
from data_builders.tables import Row, clean, read_table, read_text

__all__ = [
    "KINDS",
    "Listed",
    "check_size",
    "read_items",
    "read_outfits",
    "read_questions",
    "type_name",
]

KINDS = ("compatibility", "fitb", "diagnosis")
_SPLITS = {name: name for name in ("train", "validation", "test")}
_SPLITS |= {"training": "train", "valid": "validation", "val": "validation", "testing": "test"}
_LABELS = {name: name for name in GRADES + BINARY} | {"1": BINARY[0], "0": BINARY[1]}


class Listed(NamedTuple):
    item: Item
    path: Path
    where: str
    columns: dict[str, str]  # The whole row.


def type_name(text: str) -> str:
    return " ".join(clean(text).casefold().split())


def check_size(count: int, where: str, least: int = MIN_ITEMS) -> None:
    if not least <= count <= MAX_ITEMS:
        raise InputError(f"{where}: an outfit needs {least} to {MAX_ITEMS} items, not {count}")


def read_items(path: Path, *, typed: bool = True) -> list[Listed]:
    """The items of a table, or of a folder, where a photo's subfolder is its type.

    Unless they must be `typed`, an item's type may be the empty text.
    """
    if path.is_dir():
        return _read_folder(path)
    listed: dict[str, Listed] = {}
    required = ("item_id", "image", "type") if typed else ("item_id", "image")
    for where, cells in read_table(path, required, ("type", "title", "group")):
        title, group = " ".join(cells.get("title", "").split()), type_name(cells.get("group", ""))
        item = Item(cells["item_id"], type_name(cells.get("type", "")), title, group)
        entry = Listed(item, path.parent / cells["image"].replace("\\", "/"), where, cells)
        first = listed.setdefault(item.id, entry)
        if first[:2] != entry[:2]:
            raise InputError(f"{where}: item {item.id!r} is already described in {first.where}")
    return list(listed.values())


def _read_folder(folder: Path) -> list[Listed]:
    listed = []
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        if path.suffix.lower() in images.SUFFIXES and not any(p[0] == "." for p in parts):
            kind = type_name(parts[0]) if len(parts) > 1 else ""
            listed.append(Listed(Item(clean("/".join(parts)), kind), path, str(folder), {}))
    if not listed:
        raise InputError(f"{folder}: no photos")
    return listed


def _shared(rows: list[Row], column: str, choices: dict[str, str]) -> str:
    """The one value that an outfit's rows give in a column. Some may leave it blank."""
    found = ""
    for where, cells in rows:
        if text := cells.get(column, "").casefold():
            if text not in choices:
                raise unknown(column, text, dict.fromkeys(choices.values()), where)
            if found not in ("", choices[text]):
                raise InputError(
                    f"{where}: outfit {cells['outfit_id']!r} already has {column} {found}"
                )
            found = choices[text]
    return found


def read_outfits(
    path: Path, known: Collection[str], *, annotated: bool = True, least: int = MIN_ITEMS
) -> list[Outfit]:
    """A table with one row per item worn. With `annotated`, splits and labels are read too."""
    grouped: dict[str, list[Row]] = {}
    for row in read_table(path, ("outfit_id", "item_id"), ("split", "label") * annotated):
        if row.cells["item_id"] not in known:
            raise unknown("item", row.cells["item_id"], known, row.where)
        grouped.setdefault(row.cells["outfit_id"], []).append(row)
    outfits = []
    for name, rows in grouped.items():
        items = tuple(dict.fromkeys(row.cells["item_id"] for row in rows))
        check_size(len(items), f"{rows[0].where}, outfit {name!r}", least)
        notes = (
            (_shared(rows, "split", _SPLITS), _shared(rows, "label", _LABELS)) if annotated else ()
        )
        outfits.append(Outfit(name, items, *notes))
    for column in ("split", "label"):
        blank = [outfit.id for outfit in outfits if not getattr(outfit, column)]
        if 0 < len(blank) < len(outfits):
            raise InputError(
                f"{grouped[blank[0]][0].where}: outfit {blank[0]!r} has no {column}; others do"
            )
    labels = {outfit.label for outfit in outfits}
    if labels & set(GRADES) and labels & set(BINARY):
        raise InputError(f"{path}: labels mix {', '.join(GRADES)} with {', '.join(BINARY)}")
    return outfits


def read_questions(folder: Path, split: str, known: Collection[str]) -> list[Question]:
    questions = []
    for kind, key in zip(KINDS, ("label", "answer", "culprit"), strict=True):
        if not (path := folder / f"{kind}.jsonl").exists():
            continue
        if not (text := read_text(path)).strip():
            raise InputError(f"{path} is empty")
        for number, line in enumerate(io.StringIO(text, newline=None), 1):
            if line.strip():
                questions.append(_question(line, kind, key, split, known, f"{path}, line {number}"))
    return questions


def _question(
    line: str, kind: str, key: str, split: str, known: Collection[str], where: str
) -> Question:
    try:
        record = json.loads(line)
        items = tuple(map(clean, record["items"]))
        candidates = tuple(map(clean, record["candidates"])) if kind == "fitb" else ()
        answer = clean(int(record[key]) if isinstance(record[key], bool) else record[key])
    except (ValueError, TypeError, KeyError):
        keys = f"items, {'candidates, ' * (kind == 'fitb')}{key}"
        raise InputError(f"{where}: expected a JSON object with {keys}") from None
    for item in items + candidates:
        if item not in known:
            raise unknown("item", item, known, where)
    check_size(len(items) + bool(candidates), where)
    if kind == "compatibility":
        if answer.casefold() not in _LABELS:
            raise unknown(key, answer, _LABELS, where)
        answer = _LABELS[answer.casefold()]
    elif answer not in (choices := candidates if kind == "fitb" else items):
        raise unknown(key, answer, choices, where)
    return Question(kind, split, items, answer, candidates)
