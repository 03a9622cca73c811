"""The first sheet of an Excel workbook as the cells of its CSV, read by openpyxl or xlrd."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterable, Sequence

from cvxsvm import limits, progress
from cvxsvm.errors import InputError
from cvxsvm.files.reading.cells import Cells
from cvxsvm.files.reading.lines import COMMENT, SMALLER, open_zip, reading_as
from cvxsvm.files.reading.wording import Facts, quoted

Sheet = Iterable[Sequence[object]]


def read_workbook(content: bytes, suffix: str, decimal: str, facts: Facts) -> Cells:
    with reading_as("an Excel workbook", "Open it, and save its data as CSV."):
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            names, sheet = _xls(content) if suffix == ".xls" else _xlsx(content)
            cells = _cells(sheet, decimal)
        if not cells.rows:
            raise InputError(f"Its first sheet, {quoted(names[0])}, is empty. Put the data first.")
    if len(names) > 1:
        facts.append(("sheet", f"{quoted(names[0])}, the first of {len(names)}"))
    return cells


def _xlsx(content: bytes) -> tuple[list[str], Sheet]:
    import openpyxl  # slow to import, and seldom needed

    open_zip(content).close()
    sheets = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
    sheets[0].reset_dimensions()  # some programs declare too few rows
    return [sheet.title for sheet in sheets], sheets[0].values


def _xls(content: bytes) -> tuple[list[str], Sheet]:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, on_demand=True, logfile=io.StringIO())

    def value(cell: xlrd.sheet.Cell) -> object:
        """xlrd gives errors, dates and truth values as numbers."""
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    sheet = book.sheet_by_index(0)
    limits.require(sheet.nrows * sheet.ncols, limits.FILE_CELLS, "cells", SMALLER)
    return book.sheet_names(), (list(map(value, row)) for row in sheet.get_rows())


def _cells(sheet: Sheet, decimal: str) -> Cells:
    cells, width = Cells(delimiter=""), 1
    for number, values in enumerate(sheet, 1):
        if number % 10_000 == 0:
            progress.report(f"reading row {number:,}")
        width = max(width, len(values))
        limits.require(number * width, limits.FILE_CELLS, f"cells, by row {number:,},", SMALLER)
        if not values:
            continue
        row = tuple(_text(value, decimal) for value in values)
        if COMMENT.match(f"{row[0]},"):
            cells.comments.append(number)
            if not cells.rows:
                cells.top_comment = (row[0].lstrip("#% "), *row[1:])
        elif any(row):
            cells.rows.append(row)
            cells.lines.append(number)
    cells.rows = [row + ("",) * (width - len(row)) for row in cells.rows]
    return cells


def _text(value: object, decimal: str) -> str:
    if isinstance(value, float):  # Excel shows 15 digits, and so =0.1+0.2 is 0.3
        return f"{value:.15g}".replace(".", decimal)
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else str(value).strip()
