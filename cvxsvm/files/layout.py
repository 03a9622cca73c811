"""Which rows of a table are its title, its header and its data.

A row is taken for a title or a header only on evidence. In doubt it stays a row of data, where a
cell that is no number stops the reading with a message.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from cvxsvm.core import limits
from cvxsvm.core.exceptions import InputError
from cvxsvm.core.rationals import Array
from cvxsvm.core.text import count
from cvxsvm.files.dataset import listed, quoted, short
from cvxsvm.files.lines import Cells, Row
from cvxsvm.files.numerals import is_missing, is_number, mostly_numbers
from cvxsvm.files.read_options import DELIMITERS, UNLABELLED, Options

LABEL_NAMES = ("label", "labels", "class", "target", "y", "@@class@@")  # the last is Weka's
_TOTAL = re.compile(r"(?i)(grand )?totals?|sum|average|mean|合计|总计|平均")
_TOP = 50  # the data starts within this many rows


@dataclass(frozen=True)
class Grid:
    """The data as a rectangle of text. `header` is None if there is none; a name may be ""."""

    cells: Array
    lines: list[int]
    header: Row | None
    is_arff: bool = False
    nominal: dict[int | None, Row] = field(default_factory=dict)  # the values that it declares
    weights: Array | None = None

    def name(self, j: int) -> str:
        return (self.header and self.header[j]) or f"column {j + 1}"

    def place(self, i: int, j: int) -> str:
        name = f" ({short(self.header[j])})" if self.header and self.header[j] else ""
        return f"Line {self.lines[i]}, column {j + 1}{name}"


class _Body:
    """What the rows of data look like, judged by those a little below the top."""

    def __init__(self, rows: list[Row]) -> None:
        top = rows[: 4 * _TOP]
        lower = top[len(top) // 2 :]
        self.length = Counter(map(len, reversed(lower))).most_common(1)[0][0]
        limits.require_shape(1, self.length - 1)
        self.rows = [row for row in rows if len(row) == self.length]
        self.width = max(map(_filled, self.rows))
        columns = list(zip(*(row for row in lower[-20:] if len(row) == self.length)))
        self.numeric = [j for j, column in enumerate(columns) if mostly_numbers(column)]
        self.worded = sorted(set(range(self.width)) - set(self.numeric))

    def numbers(self, row: Row) -> list[str]:
        """The cells of `row` that stand where the data has numbers."""
        return [row[j] for j in self.numeric if j < len(row) and not is_missing(row[j])]

    def is_data(self, row: Row) -> bool:
        found = sum(map(is_number, self.numbers(row)))
        return len(row) >= self.width and 2 * found >= max(1, len(self.numeric))

    def recurs(self, row: Row, j: int) -> bool:
        """Whether another row has the same cell in column j, as with a label."""
        cell = row[j].lower() if j < min(len(row), self.length) else ""
        others = (other for other in self.rows if other is not row)
        return bool(cell) and any(other[j].lower() == cell for other in others)

    def has_label(self, row: Row) -> bool:
        return any(self.recurs(row, j) for j in self.worded)

    def is_full(self, row: Row) -> bool:
        return _filled(row) >= max(min(2, self.width), self.width - 1)

    def is_header(self, row: Row) -> bool:
        if not self.is_full(row):
            return False
        if len(row) == self.length - 1 and len(row) < self.width:  # R leaves out the first name
            row = ("", *row)
        names = self.numbers(row)
        if not self.numeric:
            return not self.has_label(row) and not any(map(is_number, row))
        if not names or any(map(is_number, names)):
            return False
        words = {name for name in names if not re.match(r"[\W_]*\d", name)}
        # One odd cell beside a label is a typo; but a column "spam" may hold spam and ham.
        return len(words) > 1 or (not self.has_label(row) and len(words) + len(names) > 1)

    def is_units(self, row: Row) -> bool:
        """Whether `row` is like "cm, kg, -", or the rule under a Markdown header."""
        beside = (row[j] for j in self.worded if j < len(row))
        return (
            all(re.fullmatch(r"[-–—:=]*|\(.*\)|\[.*\]", cell) for cell in beside)
            and bool(self.numbers(row) or set("".join(row)) <= set("-–—"))
            and not any(re.match(r"[\W_]*\d", cell) for cell in row)
            and not self.has_label(row)
        )


def _take_back_rows(cells: Cells) -> None:
    """A line that starts with # is data if it fits the table, and the table starts with words.

    Before a number, or before a label that other rows have, the # is there to skip the row.
    """
    marked = {n: row for n, row in cells.comments.items() if row[0].startswith("#")}
    if not marked:
        return
    body = _Body(cells.rows if len(cells.rows) > 1 else [*cells.rows, *marked.values()])
    rows = dict(zip(cells.lines, cells.rows))
    for line, row in marked.items() if 0 not in body.numeric else ():
        if len(row) == body.length and body.is_data(row):
            if not row[0].startswith("# ") and row[0] != "#":
                rows[line] = cells.comments.pop(line)
            elif not body.recurs((row[0].lstrip("# "),), 0):
                raise InputError(
                    f"Line {line} may be a comment or a row. Remove it, or quote its first cell."
                )
    cells.lines = sorted(rows)
    cells.rows = [rows[line] for line in cells.lines]


def arrange(cells: Cells, options: Options) -> Grid:
    """The data under its header. What is skipped is added to the facts."""
    _take_back_rows(cells)
    rows, lines, header, facts = cells.rows, cells.lines, options.header, options.facts
    if not rows:
        raise InputError("It has no rows: every line is empty or a # comment. Save the data again.")
    body = _Body(rows)
    if body.width < 2 and options.task != UNLABELLED:
        fix = "If it has more, name what separates them, as in --delimiter ';'."
        raise InputError(
            "It has one column, and a label and a feature need two. "
            + (fix if cells.delimiter else "If the data are on another sheet, give --sheet.")
        )
    first = next((i for i, row in enumerate(rows[:_TOP]) if body.is_data(row)), _TOP)
    at = None if header is False else _find_header(cells, body, first)
    if at is None and header is not False:
        at = _find_numeric_header(cells, body, first, options)
    start = _count_titles(cells, body, header) if at is None else at
    if start:
        title = quoted(" ".join(filter(None, rows[0])))
        where = f"line {lines[0]}" if start == 1 else f"lines {lines[0]}–{lines[start - 1]}"
        facts.append(("skipped", f"{where}, above the table: {title}"))

    # The last comment above the rows is where numpy.savetxt puts the header.
    names, comments = None, list(cells.comments)
    line = max((n for n in comments if n < lines[0]), default=0)
    mark, *top = cells.comments.get(line, ("",))
    if mark.lstrip("#% ") or cells.delimiter != " ":
        top.insert(0, mark.lstrip("#% "))
    if at is not None:
        names, start = rows[at], at + 1
        if start < min(first, len(rows) - 1) and body.is_units(rows[start]):
            facts.append(
                ("skipped", f"line {lines[start]}, under the header: {listed(rows[start], 40)}")
            )
            start += 1
    elif header is not False and start == 0 and _is_commented_header(tuple(top), body):
        names = (top[0] or "#", *top[1:])
        comments.remove(line)
        facts.append(("header", f"the comment on line {line} names the columns"))
    if comments:
        facts.append(("skipped", f"{count(len(comments), 'comment')}, from line {comments[0]}"))
    if cells.multiline:
        spanning = count(len(cells.multiline), "row")
        facts.append(("quotes", f"{spanning} of several lines, from line {cells.multiline[0]}"))
    if start == len(rows):
        raise InputError(f"It has no rows of data after line {lines[-1]}. Save the data again.")

    if _ends_with_total(rows[start:], body):
        raise InputError(f"Line {lines[-1]} is a total or a mean, and no row of data. Remove it.")

    width = max(body.width, _filled(names or ()))
    grid = _rectangle(rows[start:], lines[start:], width, cells.delimiter)
    if at is not None and len(rows[at]) < width:
        row_names = grid[:, 0].tolist()
        if len(set(row_names)) < len(grid) or any(is_number(c) != c.isdecimal() for c in row_names):
            raise _ragged(lines[at], len(rows[at]), width, cells.delimiter)
        names = ("", *rows[at])
    return Grid(grid, lines[start:], names and names[:width])


def _find_header(cells: Cells, body: _Body, first: int) -> int | None:
    """The row of words, above the row `first`, that names the columns."""
    rows, lines = cells.rows, cells.lines
    double_spaced = len(lines) > 1 and lines[-1] - lines[-2] > 1
    merits = {}
    for i, row in enumerate(rows[:first]):
        joined = double_spaced or lines[i + 1 : i + 2] == [lines[i] + 1]  # a title is set apart
        if body.is_header(row) and (joined or len(row) >= body.width):
            # Group names above the header, and units below it, leave gaps or repeat.
            merits[i] = _filled(row) <= body.length, len(set(row) - {""}), joined
    return max(merits, key=merits.__getitem__, default=None)


def _find_numeric_header(cells: Cells, body: _Body, first: int, options: Options) -> int | None:
    """The header if it has numbers for names, as in "2019,2020,label" or pandas' "0,1,2"."""
    i = next((i for i, row in enumerate(cells.rows) if body.is_full(row)), 0)
    if options.header:
        return i
    if i > first:
        return None
    row, label = cells.rows[i], options.label
    names = set(LABEL_NAMES) | ({label.lower()} if isinstance(label, str) else set())
    for j, cell in enumerate(map(str.lower, row)):
        # A first-row `y` in a text column may be the label "yes", not a header.
        word = cell in names and not is_number(cell) and (cell != "y" or j in body.numeric)
        if word and not body.recurs(row, j):
            return i
    is_from_pandas = body.width >= 3 and row[: body.width] == _numbers(body.width)
    if _has_a_lone_word(row, body) or (_counts_up(row, body) and not is_from_pandas):
        options.ask(f"Line {cells.lines[i]} may be data (--no-header), or names.", header=True)
        return i
    numbered = row[row[0] == "" : body.width]
    if body.width < 3 or numbered != _numbers(len(numbered)):
        return None
    if row[0] and any(body.recurs(row, j) for j in range(body.width)):
        question = f"Line {cells.lines[i]} ({listed(row, 30)}) may be data (--no-header), or"
        options.ask(f"{question} the column numbers that pandas writes.", header=True)
    return i


def _numbers(n: int) -> Row:
    return tuple(map(str, range(n)))


def _has_a_lone_word(row: Row, body: _Body) -> bool:
    """Whether it has a word of its own above a column in which every other word recurs."""
    for j in body.worded if len(body.rows) > 6 and len(row) == body.length else ():
        others = Counter(other[j] for other in body.rows if other is not row)
        if row[j] and not body.recurs(row, j) and len(others) > 1 and min(others.values()) > 2:
            return True
    return False


def _counts_up(row: Row, body: _Body) -> bool:
    """Whether it has such as 0, 1 or 2019, 2020 above two columns that are not whole numbers."""
    below = [other for other in body.rows[:_TOP] if other is not row]
    if len(below) < 5 or len(row) != body.length or not all(map(str.isdecimal, filter(None, row))):
        return False
    names = [
        int(row[j]) if row[j] and 3 * sum(r[j].isdecimal() for r in below) < len(below) else None
        for j in body.numeric
    ]
    return any(a is not None and b == a + 1 for a, b in pairwise(names))


def _ends_with_total(rows: list[Row], body: _Body) -> bool:
    """By the last row's name, or by its having the sum of each column."""
    row = rows[-1]
    if _TOTAL.fullmatch(row[0]):
        return not body.recurs(row, 0)
    columns = [j for j in body.numeric if j < len(row) and row[j]]
    if len(rows) < 6 or len(columns) < 2 or body.has_label(row):
        return False

    def is_sum(j: int) -> bool:
        *parts, last = (float(r[j].replace(",", ".") or 0) for r in rows)
        return last != 0 and math.isclose(math.fsum(parts), last, rel_tol=1e-6)

    with suppress(ValueError, OverflowError, IndexError):  # Some cell is no plain number.
        return all(map(is_sum, columns))
    return False


def _count_titles(cells: Cells, body: _Body, header: bool | None) -> int:
    """How many rows above a table with no header are plainly not data."""
    spaced = cells.delimiter == " "
    for i, row in enumerate(cells.rows[:_TOP]):
        words = [cell for cell in row if not is_missing(cell)]
        # Several cells may be the header of rows that were split wrongly, at decimal commas.
        alone = len(words) == 1 and row[0] == words[0] and (len(row) == 1 or body.width > 2)
        prose = (spaced or header is False) and words and len(row) != body.length
        numeric = any(map(is_number, words)) or re.fullmatch(r"[\W\d_]*\d\S*", row[0])
        if not (alone or prose) or numeric or body.has_label(row):
            return i
    return 0


def _is_commented_header(row: Row, body: _Body) -> bool:
    return _filled(row) == body.width and body.is_header(row) and ":" not in row[0]


def _rectangle(rows: list[Row], lines: list[int], width: int, delimiter: str) -> Array:
    for row, line in zip(rows, lines):
        if len(row) < width or any(row[width:]):
            raise _ragged(line, len(row) if len(row) < width else _filled(row), width, delimiter)
    return np.array([row[:width] for row in rows], dtype=object)


def _ragged(line: int, found: int, width: int, delimiter: str) -> InputError:
    return InputError(
        f"Line {line} has {count(found, 'cell')}, but the table has {width:,} columns. Correct "
        f"or remove the line. If no {DELIMITERS.get(delimiter, delimiter)} "
        "separates the columns, name what does with --delimiter."
    )


def _filled(row: Row) -> int:
    """The length of `row` without the empty cells that trailing separators make."""
    n = len(row)
    while n and not row[n - 1]:
        n -= 1
    return n
