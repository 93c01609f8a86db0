"""Text for the terminal. Ids, titles and file names are other people's, and must not steer it."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

__all__ = ["listing", "note", "printable", "some"]

_NAMED = 5  # In a note.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """On one line, with control characters written as their escapes."""
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)


def note(about: Path | str, text: str) -> None:
    print(printable(f"{about}: {text}"), file=sys.stderr)


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def listing(what: str, problems: Sequence[str]) -> str:
    lines = [printable(problem) for problem in problems]
    return lines[0] if len(lines) == 1 else "\n  ".join([f"{len(lines)} {what}:", *lines])
