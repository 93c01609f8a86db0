"""Filters on a column of numbers, such as `20..50` or `<100`."""

import operator
import re
from collections.abc import Callable, Collection

from data_builders.errors import InputError
from neural_stylist_jax.data.numerals import has_decimal_commas, is_numeral, number

__all__ = ["within"]

_SIGNS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}

Bound = tuple[Callable[[float, float], bool], str]


def _bounds(text: str) -> list[Bound]:
    """Empty if the text is no range."""
    if compared := re.fullmatch("(<=|>=|<|>)(.+)", text):
        bounds: list[Bound] = [(_SIGNS[compared[1]], compared[2])]
    elif ends := re.fullmatch(r"(.*?)\.\.(.*)", text) or re.fullmatch("(.+?)[-\u2013](.+)", text):
        bounds = [(operator.ge, ends[1]), (operator.le, ends[2])]
    else:
        return []
    given = [(holds, end.strip()) for holds, end in bounds if end.strip()]
    return given if all(is_numeral(end) for _, end in given) else []


def _clear(column: str, text: str, among_commas: bool) -> float:
    if (value := number(text, among_commas)) is None:
        raise InputError(f"{column}: {text!r} is not clearly a number. Write it as 1299.5.")
    return value


def within(column: str, wanted: str, cells: Collection[str]) -> set[str]:
    """Those of a column's distinct cells that lie in the range. A word or a blank lies in none.

    >>> sorted(within("price", "20..50", {"9", "20", "49,99 €", "on request"}))
    ['20', '49,99 €']
    """
    limits = [(holds, _clear(column, end, False)) for holds, end in _bounds(wanted)]
    if not limits:
        return set()
    among_commas = has_decimal_commas(cells)
    values = {text: _clear(column, text, among_commas) for text in cells if is_numeral(text)}
    return {text for text, x in values.items() if all(holds(x, end) for holds, end in limits)}
