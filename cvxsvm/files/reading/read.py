"""Read a labelled data set from a file, in any of the formats."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from cvxsvm import progress
from cvxsvm.errors import InputError
from cvxsvm.files.reading import arrays, cells, layout, libsvm, options, weka, workbook
from cvxsvm.files.reading.dataset import Dataset
from cvxsvm.files.reading.lines import decode, read_bytes
from cvxsvm.files.reading.spreadsheet import read_table
from cvxsvm.files.reading.wording import Facts

__all__ = ["Dataset", "IdWarning", "read"]


class IdWarning(UserWarning):
    """A feature looks like ids or row numbers."""


def read(
    path: str | os.PathLike[str],
    *,
    label: str | int | None = None,
    features: Sequence[str | int] | str | None = None,
    ignore: Sequence[str | int] | str | None = None,
    classes: Sequence[Any] | str | None = None,
    drop_missing: bool = False,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    check_shape: Callable[[int, int], None] | None = None,
) -> Dataset:
    """The data in a file, with every number exact: 0.1 in a table is 1/10.

    It may be a table, a LIBSVM or ARFF file, an Excel workbook, or X and y in a .mat or .npz file,
    and it may be compressed as .gz, .bz2 or .xz.

    `label`, `features` and `ignore` are columns, by name or by number from 1; -1 is the last, and
    "3-32" is a range. A feature that looks like ids gives a warning. `classes` keeps the rows of
    two classes. A missing value is an error, unless `drop_missing` leaves out its row.

    `header`, `delimiter`, `decimal` and `encoding` are found from the file when they are None.
    What was decided is in the result's `facts()`; what is in doubt raises `InputError`.

    `check_shape(rows, features)` may refuse the file before the slow work of reading its numbers.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "fish.csv")
    ...     _ = file.write_text("length,label\\n0.1,small\\n2,large\\n")
    ...     data = read(file)
    >>> print(data.feature_names, *data.X[:, 0], *data.y)
    ('length',) 1/10 2 small large
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"read takes the name of a file, not {type(path).__name__}.")
    given = options.checked(
        label, features, ignore, classes, drop_missing, header, delimiter, decimal, check_shape
    )
    progress.report(f"reading {path}")
    try:
        data = _read(Path(os.path.expanduser(path)), encoding and str(encoding), given)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    for key, text in data.notes:
        if key == "warning":
            warnings.warn(f"{path}: {text}", IdWarning, stacklevel=2)
    return data


def _read(path: Path, encoding: str | None, given: options.Options) -> Dataset:
    facts: Facts = []
    content, suffix = read_bytes(path)
    is_binary = b"\0" in content  # MATLAB's save -ascii also writes files named .mat
    if is_binary and suffix in (".mat", ".npz"):
        return arrays.read_arrays(content, suffix, given, facts)
    if is_binary and suffix in (".xlsx", ".xlsm", ".xls"):
        found = workbook.read_workbook(content, suffix, given.decimal or ".", facts)
        kind = "Excel workbook"
    else:
        lines, used = decode(content, encoding)
        del content  # the fractions need the memory
        if not used.lower().startswith(("ascii", "utf")):  # a code page is a guess
            facts.append(("encoding", f"{used}; if names look wrong, give --encoding"))
        if suffix == ".arff":
            return read_table(weka.read_arff(lines), "ARFF", "", given, facts)
        if given.delimiter is None and libsvm.is_libsvm(lines):
            return libsvm.read_libsvm(lines, given, facts)
        found = cells.split(lines, given.delimiter)
        del lines
        kind = f"{cells.DELIMITERS.get(found.delimiter, repr(found.delimiter))}-separated table"
    grid = layout.arrange(found, given.header, given.label, facts)
    kind += " with a header" if grid.header else " with no header"
    return read_table(grid, kind, found.delimiter, given, facts)
