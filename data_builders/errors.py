"""The error that users are meant to read."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator
from pathlib import Path

from data_builders.messages import printable

__all__ = ["InputError", "malformed", "unknown"]


class InputError(ValueError):
    """Something the user can mend. The command line prints it without a traceback."""


def unknown(what: str, name: str, choices: Iterable[str], where: str = "") -> InputError:
    """The error for a name that is not among `choices`, with the nearest one."""
    names = list(choices)
    prefix = f"{where}: " if where else ""
    message = f"{prefix}unknown {what} {name!r}."
    if near := difflib.get_close_matches(name, names[:5000], n=1):
        message += f" Did you mean {near[0]!r}?"
    if 0 < len(names) <= 20:
        message += f" Choose from: {', '.join(names)}."
    return InputError(printable(message))


@contextlib.contextmanager
def malformed(path: Path) -> Iterator[None]:
    """Blames a file whose content lacks the structure that its parser reaches for."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not in the expected format ({error!r})") from None
