"""Reads tables as people save them: finds the header, and gives each row's cells by name."""

import contextlib
import difflib
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_builders import sheets
from data_builders.errors import InputError
from data_builders.images import read_bytes

__all__ = ["NoHeader", "Row", "clean", "column_name", "read_json", "read_table", "read_text"]

_HEADER_WITHIN = 30  # Rows.
_FORMULA_ERROR = re.compile(r"#(N/A|NAME\?|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|NO VALUE)!)")

Aliases = Sequence[tuple[str, str]]


class NoHeader(InputError):
    """No row has the required columns."""


class Row(NamedTuple):
    where: str  # The file and row, for messages.
    cells: dict[str, str]

    def require(self, columns: Iterable[str]) -> None:
        for name in columns:
            if not self.cells[name]:
                raise InputError(f"{self.where}: {name} is empty. Fill it in, or delete the row.")


class _Table(NamedTuple):
    header: list[str]
    columns: dict[str, int]  # The position of each name, aliases included.
    below: Iterator[tuple[int, Sequence[Any]]]


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8. Save it as UTF-8 (CSV UTF-8).") from None


def read_json(path: Path, **options: Any) -> Any:
    try:
        return json.loads(read_text(path), **options)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg})") from None


def clean(cell: Any) -> str:
    """A cell as text. A workbook holds the id 7 as the number 7.0."""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        cell = int(cell)
    return unicodedata.normalize("NFC", str(cell)).strip()


def column_name(cell: Any) -> str:
    return re.sub(r"[\s_-]+", "_", clean(cell).casefold())


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    aliases: Aliases = (),
    filled: Sequence[str] | None = None,
    sheet: str = "",
) -> list[Row]:
    """The rows below the header, which is the first row that has the `required` columns.

    `aliases` are (theirs, ours) pairs of names; of those that apply, the last wins. The `filled`
    columns, by default the required ones, may have no empty cell. If a workbook has a sheet named
    `sheet`, its others are passed over.
    """
    table = _find_table(path, required, aliases, sheet)
    rows = list(_rows(path, table))
    if not rows:
        raise InputError(f"{path}: no rows below the header")
    used = [name for name in dict.fromkeys((*required, *optional)) if name in table.columns]
    is_workbook = path.suffix.lower() in sheets.WORKBOOKS
    for row in rows:
        row.require(required if filled is None else filled)
        for name in (name for name in used if _FORMULA_ERROR.fullmatch(row.cells[name])):
            if name != "title":
                raise InputError(f"{row.where}: {name} is {_explained(row.cells[name])}")
            if is_workbook:  # An item does without a title.
                row.cells[name] = ""
    others = set(table.columns) - {*used, *dict(aliases)}
    for name in set(optional) - set(used):
        if near := difflib.get_close_matches(name, others, n=1, cutoff=0.8):
            raise InputError(f"{path}: is the column {near[0]!r} meant to be {name!r}? Rename it.")
    return rows


def _explained(error: str) -> str:
    if error == sheets.UNCOMPUTED:
        return "a formula without a value. Open the workbook in a spreadsheet program and save it."
    return f"{error}, a formula's error"


def _find_table(path: Path, required: Sequence[str], aliases: Aliases, sheet: str) -> _Table:
    is_workbook = path.suffix.lower() in sheets.WORKBOOKS
    if is_workbook:
        readings = sheets.of_workbook(path)
        named = {name: x for name, x in readings.items() if column_name(name) == column_name(sheet)}
        readings = named or readings
    else:
        text = read_text(path)
        readings = {delimiter: sheets.of_text(path, text, delimiter) for delimiter in ",;\t"}
    tables, missing = [], list(required)
    for rows in readings.values():
        # Under the wrong delimiter, quotes make no sense.
        with contextlib.suppress(InputError):
            for number, cells in zip(range(1, _HEADER_WITHIN + 1), rows, strict=False):
                header = [column_name(cell) for cell in cells]
                columns = {name: n for n, name in enumerate(header) if name}
                columns |= {ours: columns[theirs] for theirs, ours in aliases if theirs in columns}
                lacking = [name for name in required if name not in columns]
                missing = min(missing, lacking, key=len)
                if not lacking:
                    tables.append(_Table(header, columns, enumerate(rows, number + 1)))
                    break
    if not tables:
        raise NoHeader(
            f"{path}: the header needs {', '.join(required)}. Missing: {', '.join(missing)}."
            f" If yours has another name, add --column_map=THEIRS:{missing[0]}."
        )
    if is_workbook and len(tables) > 1:
        raise InputError(
            f"{path}: several sheets have the columns {', '.join(required)}. Keep one."
        )
    return max(tables, key=lambda table: len(table.header))


def _rows(path: Path, table: _Table) -> Iterator[Row]:
    header = table.header
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path}: two columns are named {repeated[0]}")
    # An unnamed column on the left is an index, as pandas writes it. Text can only spill right.
    first = min(table.columns.values())
    unnamed = [n for n, name in enumerate(header) if not name and n > first]
    for number, raw in table.below:
        where, cells = f"{path}, row {number}", [clean(cell) for cell in raw]
        cells += [""] * (len(header) - len(cells))
        beyond = any(cells[len(header) :])
        filled = ((cell, name) for cell, name in zip(cells, header, strict=False) if cell)
        if not beyond and all(column_name(cell) == name for cell, name in filled):
            continue  # A blank row; or the header again, merged or where two exports were joined.
        if beyond or any(cells[n] for n in unnamed):
            raise InputError(
                f"{where}: more cells than the header names. Quote text that holds the delimiter,"
                " or give the column a name."
            )
        yield Row(where, {name: cells[n] for name, n in table.columns.items()})
