"""Read a labelled data set from a table or from a file in LIBSVM's format."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from cvxsvm import progress
from cvxsvm.errors import InputError
from cvxsvm.files.reading import cells, libsvm, options, spreadsheet
from cvxsvm.files.reading.dataset import Dataset
from cvxsvm.files.reading.lines import read_lines
from cvxsvm.files.reading.wording import Facts

__all__ = ["Dataset", "read"]


def read(
    path: str | os.PathLike[str],
    *,
    label: str | int | None = None,
    features: Sequence[str | int] | str | None = None,
    classes: Sequence[Any] | str | None = None,
    drop_missing: bool = False,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    check_shape: Callable[[int, int], None] | None = None,
) -> Dataset:
    """The data in a table or a LIBSVM file, with every number exact: 0.1 there is 1/10.

    `label` and `features` are columns, by name or by number from 1. `classes` keeps the rows of
    two classes. A missing value is an error, unless `drop_missing` leaves out its row.

    `header`, `delimiter`, `decimal` and `encoding` are found from the file when they are None.
    What was decided is in the result's `facts()`; what is in doubt raises `InputError`.

    `check_shape(rows, features)` may refuse the file before the slow work of reading its numbers.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"read takes the name of a file, not {type(path).__name__}.")
    given = options.checked(
        label, features, classes, drop_missing, header, delimiter, decimal, check_shape
    )
    progress.report(f"reading {path}")
    try:
        lines, used = read_lines(Path(os.path.expanduser(path)), encoding and str(encoding))
        facts: Facts = []
        if not used.lower().startswith(("ascii", "utf")):  # a code page is a guess
            facts.append(("encoding", f"{used}; if names look wrong, give --encoding"))
        if given.delimiter is None and libsvm.is_libsvm(lines):
            return libsvm.read_libsvm(lines, given, facts)
        found = cells.split(lines, given.delimiter)
        del lines  # the fractions need the memory
        return spreadsheet.read_table(found, given, facts)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
