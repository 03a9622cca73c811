"""Weka's ARFF format as a table, read by liac-arff."""

from __future__ import annotations

import re

import arff
import numpy as np

from cvxsvm import limits
from cvxsvm.errors import InputError
from cvxsvm.files.reading.layout import Grid
from cvxsvm.files.reading.lines import SMALLER, reading_as

_NOT_NOMINAL = re.compile(
    r"""@attribute\s+('[^']*'|"[^"]*"|\S+)\s+(numeric|real|integer|date)\b.*""", re.IGNORECASE
)


def read_arff(lines: list[str]) -> Grid:
    lines = ["" if line.lstrip().startswith(("%", "#")) else line.strip() for line in lines]
    start = next((n for n, line in enumerate(lines, 1) if line.lower().startswith("@data")), 0)
    numbers = [n for n, line in enumerate(lines, 1) if line and n > start]
    if not start or not numbers:
        raise InputError("It has no rows under a line @data, as ARFF needs. Save the data again.")
    # Declared as strings, numbers keep their digits. The library would round them to floats.
    head = [_NOT_NOMINAL.sub(r"@attribute \1 string", line) for line in lines[:start]]
    with reading_as("ARFF", "Correct that line."):
        found = arff.load(iter(head + lines[start:]), return_type=arff.DENSE_GEN)
    names = tuple(name for name, _ in found["attributes"])
    limits.require(len(numbers) * len(names), limits.FILE_CELLS, "cells", SMALLER)
    cells = np.empty((len(numbers), len(names)), dtype=object)
    for i, line in enumerate(numbers):
        try:
            cells[i] = ["?" if cell is None else cell for cell in next(found["data"])]
        except (arff.ArffException, ValueError):
            raise InputError(
                f"Line {line} does not fit the {len(names):,} attributes that the file declares. "
                "Correct the line, or start it with % to skip it."
            ) from None
    return Grid(cells, numbers, names)
