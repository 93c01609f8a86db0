"""Reads tables as people save them: CSV with commas, semicolons or tabs, and workbooks."""

import csv
import difflib
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import python_calamine

from data_builders.errors import InputError
from data_builders.images import read_bytes

__all__ = ["Row", "clean", "column_name", "read_json", "read_table", "read_text"]

_HEADER_WITHIN = 30  # Rows.


class Row(NamedTuple):
    where: str  # The file and row, for messages.
    cells: dict[str, str]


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
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return unicodedata.normalize("NFC", str(cell)).strip()


def column_name(cell: Any) -> str:
    return re.sub(r"[\s_-]+", "_", clean(cell).casefold())


def _readings(path: Path) -> Iterator[Iterator[Sequence[Any]]]:
    """Each way to read the file as rows: by sheet, or by delimiter."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        for name in book.sheet_names:
            yield iter(book.get_sheet_by_name(name).to_python(skip_empty_area=False))
    else:
        text = read_text(path)
        for delimiter in ",;\t":
            yield csv.reader(
                io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
            )


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows below the header, which is the first row that has the `required` columns."""
    tables, nearest = [], set[str]()
    try:
        for rows in _readings(path):
            for number, cells in zip(range(1, _HEADER_WITHIN + 1), rows, strict=False):
                header = [column_name(cell) for cell in cells]
                nearest = max(nearest, set(required) & set(header), key=len)
                if set(required) <= set(header):
                    tables.append(list(_rows(path, header, enumerate(rows, number + 1), required)))
                    break
    except (csv.Error, python_calamine.CalamineError) as error:
        raise InputError(f"{path}: cannot be read as a table ({error})") from None
    if not tables:
        missing = ", ".join(name for name in required if name not in nearest)
        raise InputError(f"{path}: the header needs {', '.join(required)}. Missing: {missing}.")
    if len(tables) > 1:
        raise InputError(
            f"{path}: several sheets have the columns {', '.join(required)}. Keep one."
        )
    if not tables[0]:
        raise InputError(f"{path}: no rows below the header")
    others = set(tables[0][0].cells) - {*required, *optional}
    for name in set(optional) - set(tables[0][0].cells):
        # Passing over `labels` as an extra column would train on bad outfits as good ones.
        if near := difflib.get_close_matches(name, others, n=1, cutoff=0.8):
            raise InputError(f"{path}: is the column {near[0]!r} meant to be {name!r}? Rename it.")
    return tables[0]


def _rows(
    path: Path,
    header: list[str],
    rows: Iterator[tuple[int, Sequence[Any]]],
    required: Sequence[str],
) -> Iterator[Row]:
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path}: two columns are named {repeated[0]}")
    for number, raw in rows:
        where, cells = f"{path}, row {number}", [clean(cell) for cell in raw]
        if (
            not any(cells)
            or [column_name(cell) for cell in cells[:1]] == header[:1]
            and list(map(column_name, cells)) == header
        ):
            continue  # A blank row, or the header again where two exports were joined.
        if any(cells[len(header) :]):
            raise InputError(
                f"{where}: more cells than the header. Quote text that holds the delimiter."
            )
        for cell in cells:
            if any(
                max(map(line.count, ",;\t")) >= len(header) - 1 for line in cell.splitlines()[1:]
            ):
                raise InputError(f"{where}: a quote is not closed, and swallows the rows below")
        named = {
            name: cell
            for name, cell in zip(header, cells + [""] * len(header), strict=False)
            if name
        }
        if empty := [name for name in required if not named[name]]:
            raise InputError(f"{where}: {empty[0]} is empty")
        yield Row(where, named)
