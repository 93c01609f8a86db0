"""The ids and types that a caller names, checked and in the form that a search takes."""

import functools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from data_builders.errors import InputError, unknown
from data_builders.item_table import type_name
from data_builders.limits import check_size
from data_builders.tables import clean
from neural_stylist_jax.data.dataset import padded
from neural_stylist_jax.runs.arguments import several
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.clothes import Clothes, Id

__all__ = ["check_indexed", "check_listed", "locked_ids", "locked_slots", "rows", "types"]


def check_indexed(items: Any) -> None:
    if not isinstance(items, Clothes):
        raise InputError(f"items must be what `index` or `photos` returns, not {items!r:.60}")


def rows(outfits: Sequence[Sequence[Id]], items: Clothes) -> np.ndarray:
    """Of indices into `items`, padded with -1. As in a table, a repeated id counts once."""
    check_indexed(items)
    find, found = functools.cache(items.find), []
    for n, outfit in enumerate(several(outfits, "outfits"), 1):
        row = list(dict.fromkeys(map(find, several(outfit, f"outfit {n}"))))
        check_size(len(row), f"outfit {n}")
        found.append(row)
    return padded(found)


def types(names: Sequence[str]) -> list[str]:
    return [type_name(name) for name in several(names, "types")]


def locked_ids(locked: Collection[Id]) -> set[str]:
    return {clean(item) for item in several(locked, "locked")}


def check_listed(locked: set[str], items: Catalog) -> None:
    check_indexed(items)
    if absent := [item for item in locked if not items.lists(item)]:
        raise unknown("item", min(absent), items.number, "locked")


def locked_slots(worn: Clothes, locked: Collection[Id]) -> list[int]:
    kept = locked_ids(locked)
    if absent := kept - worn.number.keys():
        raise InputError(f"{min(absent)} is locked, but is not in the outfit")
    return sorted(map(worn.find, kept))
