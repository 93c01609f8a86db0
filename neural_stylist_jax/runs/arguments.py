"""Checks what Python callers give, as absl checks flags."""

import dataclasses
import math
import numbers
import os
import types
import typing
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from data_builders.errors import InputError

__all__ = ["several", "typed"]


def several[T](given: Iterable[T], what: str) -> list[T]:
    """Refuses a text, which would pass for its letters, and a dict, which would for its keys."""
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InputError(f"{what} must be a list, not {given!r:.60}")
    return list(given)


def typed[T](settings: T) -> T:
    """A dataclass with each field in its declared type, and the default in place of None.

    Lists, paths and NumPy's numbers then equal what a run stores.
    """
    values = {}
    for field in dataclasses.fields(settings):  # type: ignore[arg-type]
        value, kind = getattr(settings, field.name), field.type
        if isinstance(kind, types.UnionType):
            kind, _ = typing.get_args(kind)
        values[field.name] = field.default if value is None else _as(kind, value, field.name)
    return type(settings)(**values)


def _as(kind: Any, value: Any, name: str) -> Any:
    if typing.get_origin(kind) in (tuple, Sequence):
        entries = [value] if isinstance(value, str | os.PathLike) else several(value, name)
        return tuple(_text(entry, name) for entry in entries)
    if kind is str:
        return _text(value, name)
    return _number(kind, value, name) if kind in (bool, int, float) else value


def _text(value: Any, name: str) -> str:
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    if callable(value):
        raise InputError(
            f"{name} takes names, not {value!r}. Register it, or see what `train` takes as objects."
        )
    raise InputError(f"{name} takes text, not {value!r:.60}")


def _number(kind: type, value: Any, name: str) -> Any:
    number = value.item() if getattr(value, "ndim", None) == 0 else value  # NumPy's, or JAX's.
    is_real = isinstance(number, numbers.Real)
    if is_real and (kind is float or (math.isfinite(number) and kind(number) == number)):
        return kind(number)
    wanted = {bool: "True or False", int: "a whole number", float: "a number"}[kind]
    raise InputError(f"{name} takes {wanted}, not {value!r:.60}")
