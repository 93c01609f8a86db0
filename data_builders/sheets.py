"""A file's cells, row by row: CSV with commas, semicolons or tabs, and workbooks."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import python_calamine

from data_builders.errors import InputError
from data_builders.images import read_bytes

__all__ = ["WORKBOOKS", "Rows", "has_formula", "of_text", "of_workbook"]

WORKBOOKS = (".xlsx", ".xls", ".ods")
Rows = Iterator[Sequence[Any]]

csv.field_size_limit(2**31 - 1)  # A description may embed a picture.


def of_text(path: Path, text: str, delimiter: str) -> Rows:
    # The blank line gives a quote that opens in the last row a line to join.
    lines = io.StringIO(f"{text}\n\n", newline="").readlines()
    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True}
    reader, start = csv.reader(lines, **dialect), 0
    for number, cells in enumerate(reader, 1):
        # A stray quote does harm only where it joins lines, so only there must quoting be exact.
        if reader.line_num > start + 1:
            try:
                next(csv.reader(lines[start : reader.line_num], strict=True, **dialect))
            except csv.Error as error:
                raise InputError(f"{path}, row {number}: a quote is not closed ({error})") from None
        start = reader.line_num
        yield cells


def of_workbook(path: Path) -> dict[str, Rows]:
    """By sheet. A cell that is merged over several rows holds its value in each."""
    sheets: dict[str, Rows] = {}
    can_merge = path.suffix.lower() != ".ods"  # Calamine reads no merges from ODS.
    try:
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=can_merge)
            rows: Any = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            for (top, left), (bottom, _) in sheet.merged_cell_ranges if can_merge else ():
                for row in rows[top + 1 : bottom + 1]:
                    row[left : left + 1] = rows[top][left : left + 1]
            sheets[name] = ([_value(cell) for cell in row] for row in rows)
    except python_calamine.CalamineError as error:
        raise InputError(f"{path}: cannot be read as a table ({error})") from None
    return sheets


def _value(cell: Any) -> Any:
    return cell.value if isinstance(cell, python_calamine.CellError) else cell


def has_formula(path: Path, sheet: str, column: int) -> bool:
    """Calamine gives only a formula's stored result, and a file written by a script has none."""
    if path.suffix.lower() != ".xlsx":
        return False
    import openpyxl  # Slow to import.

    book = openpyxl.load_workbook(io.BytesIO(read_bytes(path)), read_only=True)
    rows = book[sheet].iter_rows(min_col=column + 1, max_col=column + 1)
    return any(cell.data_type == "f" for row in rows for cell in row)
