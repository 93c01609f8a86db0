"""Fixed questions, as JSON Lines."""

import io
import json
from collections.abc import Collection
from pathlib import Path

from data_builders.errors import InputError, unknown
from data_builders.limits import check_size
from data_builders.messages import note, some
from data_builders.outfit_table import LABELS
from data_builders.records import Question
from data_builders.tables import clean, read_text

__all__ = ["KINDS", "note_unread", "read_questions"]

KINDS = ("compatibility", "fitb", "diagnosis")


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


def note_unread(folder: Path, parts: Collection[str]) -> None:
    """Names the files that look like questions, but are not those of these subfolders."""
    read = {Path(part, f"{kind}.jsonl") for part in parts for kind in KINDS}
    found = (path.relative_to(folder) for path in folder.rglob("[!.]*.json*", case_sensitive=False))
    if unread := sorted(str(path) for path in found if path not in read):
        expected = ", ".join(sorted(map(str, read)))
        note(folder, f"these files are not used: {some(unread)}. Questions go in {expected}")


def _question(
    line: str, kind: str, key: str, split: str, known: Collection[str], where: str
) -> Question:
    try:
        record = json.loads(line)
        items = tuple(map(clean, record["items"]))
        candidates = tuple(map(clean, record["candidates"])) if kind == "fitb" else ()
        answer = clean(int(record[key]) if isinstance(record[key], bool) else record[key])
    except ValueError, TypeError, KeyError:
        keys = f"items, candidates, {key}" if kind == "fitb" else f"items, {key}"
        raise InputError(f"{where}: expected a JSON object with {keys}") from None
    for item in items + candidates:
        if item not in known:
            raise unknown("item", item, known, where)
    check_size(len(items) + bool(candidates), where)
    if kind == "compatibility":
        if answer.casefold() not in LABELS:
            raise unknown(key, answer, LABELS, where)
        answer = LABELS[answer.casefold()]
    elif answer not in (choices := candidates if kind == "fitb" else items):
        raise unknown(key, answer, choices, where)
    return Question(kind, split, items, answer, candidates)
