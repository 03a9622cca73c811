"""A table's cells as a labelled data set."""

from __future__ import annotations

import re
from collections import Counter
from fractions import Fraction

import numpy as np

from cvxsvm import progress
from cvxsvm.errors import InputError
from cvxsvm.files.reading import ids
from cvxsvm.files.reading.classes import Selection
from cvxsvm.files.reading.columns import Columns
from cvxsvm.files.reading.dataset import Dataset
from cvxsvm.files.reading.layout import Grid
from cvxsvm.files.reading.notation import MissingValue, Numbers, is_missing, marks
from cvxsvm.files.reading.options import NoClasses, Options
from cvxsvm.files.reading.wording import Facts, listed, quoted, short
from cvxsvm.rationals import Array


def read_table(grid: Grid, kind: str, delimiter: str, options: Options, facts: Facts) -> Dataset:
    """`kind` names the format for the report. `delimiter` is "" where the format has none."""
    columns = Columns(grid, options.ignore)
    features = columns.find_all(options.features or (), "features")
    label: int | None
    if options.label is not None:
        label, reason = columns.find(options.label, "label"), ""
    elif isinstance(options.classes, NoClasses):
        label, reason = columns.guess_target(features, options.classes)
    else:
        label, reason = columns.guess_label(features, options.classes)
    labelled = [] if label is None else [label]
    if twice := [j for j, n in Counter(labelled + features).items() if n > 1]:
        role = "is the label" if twice[0] == label else "is there twice"
        raise InputError(f"{short(grid.name(twice[0]))} {role}. Take it out of --features.")
    name, labels = "", [""] * len(grid.lines)
    if label is not None:
        name, labels = grid.name(label), grid.cells[:, label].tolist()
        number = f" (column {label + 1})" if columns.names[label] else ""
        facts.insert(0, ("label", f"{short(name)}{number}{reason and ', '}{reason}"))

    selection = Selection(labels, grid.lines, short(name), options.classes, facts)
    if label in columns.ignored:
        raise InputError(f"{short(name)} is the label. Take it out of --ignore.")
    features = features or columns.guess_features(label, facts)
    features = [j for j in features if j not in columns.ignored]
    if not features:
        raise InputError("No feature is left. Take one out of --ignore.")
    if columns.ignored:
        facts.append(("ignored", listed([grid.name(j) for j in sorted(columns.ignored)])))
    kept = len(selection.rows)
    if options.drop_missing:
        kept -= sum(any(map(is_missing, grid.cells[i, features])) for i in selection.rows)
    options.check_shape(kept, len(features))
    numeric = features + labelled if options.classes is NoClasses.TARGETS else features
    mark = options.decimal or _decimal_mark(grid, selection.rows, numeric, delimiter, facts)
    numbers = Numbers(mark)
    X = _matrix(grid, features, selection, numbers)
    y, dropped = selection.finish(options.drop_missing, numbers.decimal)
    if numbers.decimal == ",":
        facts.append(("numbers", "the comma is the decimal mark"))
    if cell := numbers.grouped:
        facts.append(
            ("numbers", f"thousands are separated: {short(cell)} is {float(numbers[cell]):.15g}")
        )
    for j in columns.likely_ids(features, mark):
        facts.append(ids.warning(grid.name(j), columns.spelling(j), options))
    names = tuple(map(grid.name, features))
    return Dataset(X, y, names, name, dropped, 1, kind, tuple(facts))


def _decimal_mark(
    grid: Grid, rows: list[int], features: list[int], delimiter: str, facts: Facts
) -> str:
    """The mark that the first telling cell shows. 1,234 and 1.234 tell nothing."""
    if not delimiter:  # workbooks and ARFF have typed numbers
        return "."
    used = grid.cells[np.ix_(rows, features)]
    # With no comma in sight, only a semicolon file may mean thousands by 1.234.
    if delimiter != ";" and not any("," in "".join(column) for column in used.T):
        return "."
    doubtful: dict[str, int] = {}
    for k, cell in enumerate(used.flat):
        if found := re.search("[.,]", cell):
            possible = marks(cell)
            if len(possible) == 1:
                return possible
            if possible:
                doubtful.setdefault(found[0], k)
    if "," in doubtful:
        i, j = divmod(doubtful[","], len(features))
        cell = used[i, j]
        raise InputError(
            f"{grid.place(rows[i], features[j])}: {quoted(cell)} may be {cell.replace(',', '.')} "
            f"or {cell.replace(',', '')}. Say which with --decimal , or --decimal ."
        )
    if doubtful:
        cell = short(used.flat[doubtful["."]])
        facts.append(("numbers", f"the point in {cell} is decimal; for thousands say --decimal ,"))
    return "."


def _matrix(grid: Grid, features: list[int], selection: Selection, numbers: Numbers) -> Array:
    values: list[Fraction] = []
    for k, i in enumerate(selection.rows):
        if k % 10_000 == 0:
            progress.report(f"reading line {grid.lines[i]:,} of {grid.lines[-1]:,}")
        row, start = grid.cells[i].tolist(), len(values)
        try:
            for j in features:
                values.append(numbers[row[j]])
        except MissingValue as error:
            del values[start:]
            selection.miss(i, f"{grid.place(i, j)}: {error}")
        except InputError as error:
            fix = "Correct it, or start the line with # to skip it."
            if marks(row[j]) not in ("", ".,", numbers.decimal):
                fix = "Write every number with the same decimal mark, and name it with --decimal."
            elif i == 0 and grid.header is None:
                fix += " If that line names the columns, say --header."
            raise InputError(f"{grid.place(i, j)}: {error}. {fix}") from None
    return np.fromiter(values, dtype=object, count=len(values)).reshape(-1, len(features))
