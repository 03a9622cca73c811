"""The formats that declare their own layout: Excel, ARFF, .mat and .npz."""

from __future__ import annotations

import io
import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
from numpy.lib import format as npy

from cvxsvm.core import limits, progress
from cvxsvm.core.exceptions import InputError
from cvxsvm.core.rationals import Array, rational
from cvxsvm.files import ids
from cvxsvm.files.classes import Selection
from cvxsvm.files.dataset import Dataset, listed, quoted
from cvxsvm.files.layout import Grid
from cvxsvm.files.lines import COMMENT, SMALLER, Cells, Row, open_zip, reading_as
from cvxsvm.files.read_options import REGRESSION, UNLABELLED, Options, numbered_features

# A sheet of an Excel workbook as the cells of its CSV, read by openpyxl or xlrd.


Sheet = Iterable[Sequence[object]]


def read_workbook(content: bytes, suffix: str, options: Options) -> Cells:
    quietly = warnings.catch_warnings(action="ignore")  # about styles, which do not matter here
    with reading_as("an Excel workbook", "Open it, and save its data as CSV."), quietly:
        sheets, rows = _xls(content) if suffix == ".xls" else _xlsx(content)
        names, given = list(sheets), str(options.sheet).lower()
        found = [name for name in names if name.lower() == given]
        found += [name for k, name in enumerate(names, 1) if str(k) == given]
        if options.sheet is None:
            found = [name for name, is_visible in sheets.items() if is_visible] or names
        if not found:
            raise InputError(f"It has no such sheet. Give --sheet one of {listed(names, 200)}.")
        cells = _cells(rows(found[0]), options.decimal or ".")
    if not cells.rows and not cells.comments:
        raise InputError(f"The sheet {quoted(found[0])} is empty. Name another with --sheet.")
    if len(names) > 1:
        options.facts.append(("sheet", f"{quoted(found[0])}, of {len(names)}"))
    return cells


def _xlsx(content: bytes) -> tuple[dict[str, bool], Callable[[str], Sheet]]:
    """Whether each sheet is visible, and a function that gives a sheet's rows."""
    import openpyxl  # slow to import, and seldom needed

    with open_zip(content) as archive:
        parts = [archive.read(name) for name in archive.namelist() if name.endswith(".xml")]
    has_formulas = any(re.search(rb"<(\w+:)?f[ >/]", part) for part in parts)
    # A program that cannot calculate stores no result; or it stores 0, and asks Excel to do it.
    is_stale = any(re.search(rb'fullCalcOnLoad="(1|true)"', part) for part in parts)
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)

    def rows(name: str) -> Iterator[list[object]]:
        source = (
            openpyxl.load_workbook(io.BytesIO(content), read_only=True) if has_formulas else book
        )
        for sheet in (book[name], source[name]):
            sheet.reset_dimensions()  # some programs declare too few rows
        written = source[name].rows
        for row in book[name].rows:
            for cell, own in zip(row, next(written) if has_formulas else ()):
                is_blank = cell.value is None and cell.data_type == "n"
                if own.data_type == "f" and (is_blank or (is_stale and cell.value == 0)):
                    raise InputError(
                        f"The formula in {own.coordinate} was never calculated. Open the workbook "
                        "in a spreadsheet, have it calculate everything, and save it."
                    )
            yield [cell.value for cell in row]

    return {sheet.title: sheet.sheet_state == "visible" for sheet in book.worksheets}, rows


def _xls(content: bytes) -> tuple[dict[str, bool], Callable[[str], Sheet]]:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, logfile=io.StringIO(), ragged_rows=True)

    def value(cell: xlrd.sheet.Cell) -> object:
        """xlrd gives errors, dates and truth values as numbers."""
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    sheets = {sheet.name: not sheet.visibility for sheet in book.sheets()}
    return sheets, lambda name: ([*map(value, row)] for row in book.sheet_by_name(name).get_rows())


def _cells(sheet: Sheet, decimal: str) -> Cells:
    cells, width = Cells(delimiter=""), 1
    for number, values in enumerate(sheet, 1):
        if number % 10_000 == 0:
            progress.report(f"reading row {number:,}")
        width = max(width, len(values))
        limits.require(number * width, limits.FILE_CELLS, f"cells, by row {number:,},", SMALLER)
        row = tuple(_text(value, decimal) for value in values)
        if row and COMMENT.match(f"{row[0]},"):
            cells.comments[number] = row
        elif any(row):
            cells.rows.append(row)
            cells.lines.append(number)
    cells.rows = [row + ("",) * (width - len(row)) for row in cells.rows]
    cells.comments = {n: row + ("",) * (width - len(row)) for n, row in cells.comments.items()}
    return cells


def _text(value: object, decimal: str) -> str:
    if isinstance(value, float):  # Excel shows 15 digits, and so =0.1+0.2 is 0.3
        return f"{value:.15g}".replace(".", decimal)
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else str(value).strip()


# Weka's ARFF format as a table.


# A quoted value, a brace or comma, a bare value, a comment, or a quote that is not closed.
_TOKEN = re.compile(r"""'(?:\\.|[^\\'])*'|"(?:\\.|[^\\"])*"|[{},]|[^\s{},%'"][^\s{},%]*|%.*|['"]""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _values(tokens: list[str]) -> Row:
    """Commas and blanks both separate values."""
    return tuple(
        re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), t[1:-1]) if t[0] in "'\"" else t
        for t in tokens
        if t != ","
    )


def read_arff(lines: list[str], options: Options) -> Grid:
    start = next((n for n, s in enumerate(lines, 1) if s.lstrip().lower().startswith("@data")), 0)
    names, nominal = list[str](), dict[int | None, Row]()
    for n, tokens in enumerate(map(_tokens, lines[:start]), 1):
        if tokens and tokens[0].lower() == "@attribute":
            kind = "".join(tokens[2:3]).lower()
            if kind == "{" and tokens[-1] == "}":
                nominal[len(names)] = _values(tokens[3:-1])
            elif kind not in ("numeric", "real", "integer", "string", "date"):
                raise InputError(f"The attribute on line {n} is of no type of ARFF's. Correct it.")
            names += _values(tokens[1:2])
    limits.require((len(lines) - start) * len(names), limits.FILE_CELLS, "cells", SMALLER)
    zeros = [nominal[j][0] if nominal.get(j) else "0" for j in range(len(names))]
    rows, numbers, weights = [], [], []
    for n, tokens in enumerate(map(_tokens, lines[start:] if start else ()), start + 1):
        if not tokens:
            continue
        try:
            is_weighted = len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"
            weight = rational(tokens[-2]) if is_weighted else 1
            rows.append(_arff_row(tokens[:-3] if is_weighted else tokens, zeros, nominal))
        except (ValueError, IndexError):
            if tokens[0].startswith("#"):  # a comment, as some programs write them
                continue
            raise InputError(
                f"Line {n} does not fit the {len(names):,} attributes that the file declares. "
                "Correct the line, or start it with % to skip it."
            ) from None
        numbers.append(n)
        weights.append(weight)
    if not rows:
        raise InputError("It has no rows under a line @data, as ARFF needs. Save the data again.")
    row_weights = None if set(weights) == {1} else np.array(weights, dtype=object)
    if row_weights is not None:
        options.facts.append(("weights", "the rows have their own"))
        if not options.weighted:
            options.ask("Its rows have weights. Pass on the result's sample_weight.", weighted=True)
    return Grid(np.array(rows, dtype=object), numbers, tuple(names), True, nominal, row_weights)


def _arff_row(tokens: list[str], zeros: list[str], nominal: dict[Any, Row]) -> list[str]:
    tokens = tokens[:-1] if tokens[-1] == "," else tokens
    row = list(_values(tokens))
    if tokens[0] == "{" and tokens[-1] == "}":  # a sparse row: each index, and then its value
        pairs, row = row[1:-1], zeros.copy()
        for index, value in zip(pairs[::2], pairs[1::2], strict=True):
            row[int(index) if index.isdecimal() else len(row)] = value
    is_declared = all(row[j] in values or row[j] == "?" for j, values in nominal.items())
    if len(row) != len(zeros) or not is_declared or {"'", '"'} & set(tokens):
        raise ValueError
    return row


# The arrays of a MATLAB .mat file or a numpy .npz file. Nothing is unpickled.


Shapes = dict[str, tuple[int, ...]]
_NO_LABELS = re.compile(r"(?i)(^|_)(ids?|idx|index|indices)$|mask|weight|split|fold")
_PLAIN = "Save X as a matrix of real numbers, and y as a vector of numbers or of text."


def read_arrays(content: bytes, suffix: str, options: Options) -> Dataset:
    with reading_as(f"a {suffix} file", "Save it with numpy.savez, or in MATLAB with -v7."):
        shapes, load = _npz(content) if suffix == ".npz" else _mat(content)
        x_name, y_name = _x_and_y(shapes, options)
        X, y = load(x_name), None if y_name is None else load(y_name).ravel()
    X = X.reshape(len(X), -1)
    if y is None:
        y = np.ones(len(X))
    elif len(X) != len(y):
        X = X.T
        options.facts.append(("turned", f"each column of {x_name} is a row"))
    if X.dtype.kind not in "biuf" or y.dtype.kind not in "biufSU":
        raise InputError(f"X holds {X.dtype.name} and y holds {y.dtype.name}. {_PLAIN}")
    limits.require_shape(*X.shape)
    features = numbered_features(options, range(1, X.shape[1] + 1))
    X = X[:, np.array(features) - 1]
    if y_name:
        options.facts.insert(0, ("label", f"the array {y_name}"))
    if unused := [name for name in shapes if name not in (x_name, y_name)]:
        options.facts.append(("unused", listed(unused)))
    labels = [_as_label(value, options.task == REGRESSION) for value in y.tolist()]
    selection = Selection(labels, range(1, len(X) + 1), y_name or "", options)
    rows = np.array(selection.rows, dtype=np.intp)
    for i in rows[np.isinf(X[rows]).any(axis=1)][:1]:
        raise InputError(f"Row {i + 1} of {x_name} has an infinite value. Correct it.")
    for i in rows[np.isnan(X[rows]).any(axis=1)].tolist():
        selection.miss(i, f"Row {i + 1} of {x_name}: a value is missing (NaN)")
    y = selection.finish()
    options.check_shape(len(y), len(features))
    X = X[selection.rows].astype(np.uint8 if X.dtype == bool else X.dtype)
    ids.ask_of_numbered(options, features, 1, lambda k: X[:, k].astype(float))
    names, kind = tuple(f"x{index}" for index in features), f"the array {x_name} of a {suffix} file"
    return Dataset(X, y, names, y_name or "", selection.dropped, 1, kind, tuple(options.facts))


def _x_and_y(shapes: Shapes, options: Options) -> tuple[str, str | None]:
    """By the options, by the names X and y, or by the one pair of shapes that fit."""
    if {"format", "shape", "data"} <= set(shapes):
        raise InputError("It is one sparse matrix, with no labels. Save it in LIBSVM's format.")
    usable = {
        name: shape for name, shape in shapes.items() if math.prod(shape) > 1 and len(shape) < 3
    }
    vectors = [name for name, shape in usable.items() if math.prod(shape) in shape]
    xs = [name for name in options.features or () if name in shapes]
    if xs:
        options.features = [name for name in options.features if name not in xs] or None
    xs = xs or [n for n in "Xx" if n in shapes][:1] or [n for n in usable if n not in vectors]
    ys = [options.label] if options.label else [n for n in "yY" if n in shapes][:1] or vectors
    pairs: list[tuple[str, str | None]] = [(x, None) for x in xs or vectors if x in usable]
    if options.task != UNLABELLED:
        fitting = [(x, y) for x, _ in pairs for y in ys if y in vectors and x != y]
        pairs = [(x, y) for x, y in fitting if max(usable[y]) == usable[x][0]]
        pairs = pairs or [(x, y) for x, y in fitting if max(usable[y]) in usable[x]]
    held = listed([f"{name} {shape}" for name, shape in shapes.items()], 200) or "nothing"
    if not pairs:
        raise InputError(
            f"It holds {held}. Name a matrix with --features, and with --label a vector that has "
            "an entry for each of its rows. If y is a column of the matrix, save it as CSV."
        )
    x, y = pairs[0]
    if len(pairs) > 1 or (y and not options.label and _NO_LABELS.search(y)):
        question = f"It holds {held}. Which has the rows (--features), and which y (--label)?"
        options.ask(question, **{"label": y} if y else {})
        options.answers["features"] = [x, *(options.features or ())]
    return x, y


def _npz(content: bytes) -> tuple[Shapes, Callable[[str], Array]]:
    archive, headers = open_zip(content), {}
    for member in archive.namelist():
        with archive.open(member) as file:
            is_old = npy.read_magic(file) == (1, 0)
            header = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
            headers[member.removesuffix(".npy")] = header(file)

    def load(name: str) -> Array:
        shape, _, dtype = headers[name]
        if dtype.hasobject:
            raise InputError(f"{name} holds pickled objects, which are not read. {_PLAIN}")
        _require_size(name, shape, dtype.itemsize)
        return npy.read_array(archive.open(f"{name}.npy"), allow_pickle=False)

    return {name: header[0] for name, header in headers.items()}, load


def _mat(content: bytes) -> tuple[Shapes, Callable[[str], Array]]:
    found = scipy.io.whosmat(io.BytesIO(content), chars_as_strings=False)
    declared = {name: (shape, kind) for name, shape, kind in found}

    def load(name: str) -> Array:
        shape, kind = declared[name]
        if kind in ("cell", "struct", "object", "function", "opaque"):  # of unknown size
            raise InputError(f"{name} is a MATLAB {kind}. {_PLAIN}")
        _require_size(name, shape, 8)
        array = scipy.io.loadmat(io.BytesIO(content), variable_names=[name])[name]
        return array.toarray() if scipy.sparse.issparse(array) else array

    return {name: shape[:1] if kind == "char" else shape for name, shape, kind in found}, load


def _require_size(name: str, shape: tuple[int, ...], bytes_each: int) -> None:
    size = math.prod(map(int, shape)) * max(bytes_each, 8)  # the solver needs a float64 for each
    limits.require(size, limits.FILE_BYTES, f"bytes for {name}, of shape {shape},", SMALLER)


def _as_label(value: float | str | bytes, is_target: bool) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    if isinstance(value, bool) or (is_target and isinstance(value, float) and math.isfinite(value)):
        return str(rational(value))
    return str(value).strip()
