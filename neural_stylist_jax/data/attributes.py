"""Columns of the item table as numbers: the `--features` of a run.

A value becomes its position among the values that training saw. A number between two of them gets
a position in between, so a column of few numbers, such as sizes, acts as one of categories.
"""

import collections
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from data_builders.errors import InputError
from neural_stylist_jax.data.numerals import has_decimal_commas, is_numeral, number

__all__ = ["Attribute", "fit", "positions"]

_KNOTS = 16  # A column with more distinct numbers keeps only so many quantiles.
_CATEGORIES = 512  # The commonest are kept.
_LEAST = 2  # Training items that share a category. With one, it would only name that item.
_UNKNOWN = -1.0
_BLANKS = ("", "-", "n/a", "nan", "null")

Cells = Sequence[tuple[str, Mapping[str, str]]]  # Each item's id, and its cells by column.


class Attribute(NamedTuple):
    name: str
    values: list[Any]  # Categories, or rising numbers.

    def positions(self, cells: Cells) -> np.ndarray:
        texts = [(item, _text(row, self.name)) for item, row in cells]
        if isinstance(self.values[0], str):
            place = {value: n for n, value in enumerate(self.values)}
            return np.array([place.get(text, _UNKNOWN) for _, text in texts])
        numbers = _numbers(self.name, texts)
        between = np.interp(numbers, np.array(self.values), np.arange(len(self.values)))
        return np.where(np.isnan(numbers), _UNKNOWN, between)

    def extended(self, cells: Cells) -> "Attribute":
        """With the new categories of other training items after its own. Numbers stay."""
        if not isinstance(self.values[0], str):
            return self
        found = _categories(_text(row, self.name) for _, row in cells)
        return Attribute(self.name, list(dict.fromkeys([*self.values, *found])))


def _text(row: Mapping[str, str], column: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", row.get(column, "")).casefold().split())
    return "" if text in _BLANKS else text


def _numbers(column: str, texts: Sequence[tuple[str, str]]) -> list[float]:
    """Of each item's text, with NaN for a blank."""
    among_commas = has_decimal_commas(text for _, text in texts)
    found = []
    for item, text in texts:
        value = number(text, among_commas) if text else np.nan
        if value is None:
            raise InputError(
                f"item {item!r}: its {column} is {text!r}, which is not clearly a number."
                " Write it as 1299.5, or leave it blank."
            )
        found.append(value)
    return found


def fit(column: str, cells: Cells) -> Attribute:
    """From the training items."""
    if not any(column in row for _, row in cells):
        raise InputError(f"--features: the item table has no column {column!r}")
    texts = [(item, text) for item, row in cells if (text := _text(row, column))]
    if not texts:
        raise InputError(f"--features: no training item has a value in the column {column!r}")
    distinct = {text for _, text in texts}
    numerals = sum(map(is_numeral, distinct))
    shared = _categories(text for _, text in texts)
    # A few recurring numbers among words, as with sizes, are categories too.
    mostly_numbers = numerals > len(distinct) / 2 and (numerals > _KNOTS or not shared)
    if numerals == len(distinct) or mostly_numbers:
        values = _numbers(column, texts)
        if len(set(values)) > _KNOTS:
            values = np.quantile(values, np.linspace(0, 1, _KNOTS)).tolist()
        return Attribute(column, sorted(set(values)))
    if not shared:
        raise InputError(f"--features: no two training items share a value of {column!r}")
    return Attribute(column, shared)


def _categories(texts: Iterable[str]) -> list[str]:
    counts = collections.Counter(filter(None, texts))
    commonest = sorted(counts, key=lambda text: (-counts[text], text))[:_CATEGORIES]
    return sorted(text for text in commonest if counts[text] >= _LEAST)


def positions(attributes: Sequence[Attribute], cells: Cells) -> np.ndarray:
    """[items, attributes], with -1 for a value that is blank, absent or new."""
    columns = [attribute.positions(cells) for attribute in attributes]
    return np.array(columns, np.float32).reshape(len(attributes), len(cells)).T
