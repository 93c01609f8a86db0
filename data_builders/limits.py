"""Limits on input. docs/data.md states them for users."""

from data_builders.errors import InputError

MIN_ITEMS = 2
MAX_ITEMS = 32
MAX_TYPES = 256
MAX_PIXELS = 64_000_000


def check_size(count: int, where: str, least: int = MIN_ITEMS) -> None:
    if not least <= count <= MAX_ITEMS:
        raise InputError(f"{where}: an outfit needs {least} to {MAX_ITEMS} items, not {count}")
