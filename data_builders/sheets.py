"""A file's cells, row by row: CSV with commas, semicolons or tabs, and workbooks."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import python_calamine

from data_builders.errors import InputError
from data_builders.images import read_bytes

__all__ = ["UNCOMPUTED", "WORKBOOKS", "Rows", "of_text", "of_workbook"]

WORKBOOKS = (".xlsx", ".xls", ".ods")
UNCOMPUTED = "#NO VALUE!"  # Stands for a formula whose result the file lacks.
Rows = Iterator[Sequence[Any]]

csv.field_size_limit(2**31 - 1)  # A description may embed a picture.


def of_text(path: Path, text: str, delimiter: str) -> Rows:
    # The blank line gives a quote that opens in the last row a line to join.
    lines = io.StringIO(f"{text}\n\n", newline="").readlines()
    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True}
    reader, start = csv.reader(lines, **dialect), 0
    padding = re.compile(f'" +(?=[{delimiter}\r\n])')  # Spaces after a closing quote.
    for number, cells in enumerate(reader, 1):
        # A stray quote does harm only where it joins lines, so only there must quoting be exact.
        if reader.line_num > start + 1:
            joined = (padding.sub('"', line) for line in lines[start : reader.line_num])
            try:
                next(csv.reader(joined, strict=True, **dialect))
            except csv.Error as error:
                raise InputError(f"{path}, row {number}: a quote is not closed ({error})") from None
        start = reader.line_num
        yield cells


def of_workbook(path: Path) -> dict[str, Rows]:
    """By sheet. A cell that is merged over several rows holds its value in each."""
    sheets: dict[str, Rows] = {}
    can_merge = path.suffix.lower() != ".ods"  # Calamine reads no merges from ODS.
    file = io.BytesIO(read_bytes(path))
    try:
        book = python_calamine.CalamineWorkbook.from_filelike(file)
        formulas = _formulas(file) if path.suffix.lower() == ".xlsx" else {}
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=can_merge)
            rows: Any = sheet.to_python(
                skip_empty_area=False, preserve_errors=True, empty_as_none=True
            )
            for y, x in formulas.get(name, ()):
                rows += [[] for _ in range(len(rows), y + 1)]
                rows[y] += [None] * (x + 1 - len(rows[y]))
                rows[y][x] = UNCOMPUTED if rows[y][x] is None else rows[y][x]
            for (top, left), (bottom, _) in sheet.merged_cell_ranges if can_merge else ():
                for row in rows[top + 1 : bottom + 1]:
                    row[left : left + 1] = rows[top][left : left + 1]
            sheets[name] = ([_value(cell) for cell in row] for row in rows)
    except python_calamine.CalamineError as error:
        raise InputError(f"{path}: cannot be read as a table ({error})") from None
    return sheets


def _value(cell: Any) -> Any:
    if isinstance(cell, python_calamine.CellError):
        return cell.value
    return "" if cell is None else cell


def _formulas(file: io.BytesIO) -> dict[str, list[tuple[int, int]]]:
    """Their rows and columns, by sheet. Calamine gives only a result, which scripts do not save."""
    if not zipfile.is_zipfile(file):
        return {}
    with zipfile.ZipFile(file) as archive:
        parts = (archive.read(name) for name in archive.namelist() if "worksheets/" in name)
        if not any(re.search(rb"[/:]f>", part) for part in parts):
            return {}
    import openpyxl  # Slow to import and to read with, hence the look above.

    return {
        sheet.title: [
            (cell.row - 1, cell.column - 1)
            for row in sheet
            for cell in row
            if cell.data_type == "f"
        ]
        for sheet in openpyxl.load_workbook(file, read_only=True).worksheets
    }
