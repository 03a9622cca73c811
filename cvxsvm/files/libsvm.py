"""LIBSVM's format: a label and then index:value pairs on each line, with zeros left out."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import islice
from typing import Any

import numpy as np

from cvxsvm.core import limits, progress
from cvxsvm.core.exceptions import InputError
from cvxsvm.core.rationals import Array, Rationals
from cvxsvm.core.sparse_rationals import SparseRationals
from cvxsvm.core.text import count
from cvxsvm.files import ids
from cvxsvm.files.classes import Selection
from cvxsvm.files.dataset import Dataset, quoted
from cvxsvm.files.lines import COMMENT, SMALLER
from cvxsvm.files.numerals import ZERO, MissingValue, Numbers, is_missing
from cvxsvm.files.read_options import REGRESSION, Options, numbered_features

_INDEX = re.compile(r"\s([0-9]+):")


def is_libsvm(lines: list[str]) -> bool:
    """Whether most lines at the top are made of pairs. A time such as 12:30 in a CSV is not one."""
    votes = []
    for _, text in islice((row for row in _rows(lines) if re.search(r"[\s,;|]", row[1])), 50):
        tokens = text.split(maxsplit=20)[1:20]
        value = r"[^:]*" if len(tokens) > 1 else r"[^:,;|]*"
        pairs = sum(bool(re.fullmatch(rf"(qid|-?\d+):{value}", token)) for token in tokens)
        votes.append(3 * pairs > 2 * len(tokens))
    return any(votes) and 2 * sum(votes) >= len(votes)


def parse_pairs(
    tokens: Iterable[str], line: int, numbers: Numbers | None = None
) -> dict[int, Fraction]:
    """The exact values of one line's index:value tokens, by index as written.

    Give the same `numbers` for every line of a file, and repeated values are shared.
    """
    numbers = Numbers() if numbers is None else numbers
    values: dict[int, Fraction] = {}
    for token in tokens:
        digits, colon, cell = token.partition(":")
        if not (colon and cell and digits.isascii() and digits.isdecimal()):
            raise InputError(
                f"Line {line}: {quoted(token)} is not an index:value pair. Write it like 3:0.5, "
                "with a whole index from 0 and no spaces."
            )
        index = _index(digits, line)
        if index in values:
            raise InputError(f"Line {line} has the index {index} twice. Remove one.")
        try:
            if "," in cell:  # 1,234 is in doubt, and LIBSVM would stop reading at the comma
                raise InputError(f"{quoted(cell)} is not a number with a decimal point")
            values[index] = numbers[cell]
        except MissingValue as error:
            raise MissingValue(f"Line {line}, index {index}: {error}") from None
        except InputError as error:
            raise InputError(f"Line {line}, index {index}: {error}. Correct it.") from None
    return values


class _Pairs:
    """The values that are not 0, row by row."""

    def __init__(self, width: int) -> None:
        self.width, self.starts = width, [0]
        self.columns: list[int] = []
        self.values: list[Fraction] = []

    def add_row(self, row: dict[int, Fraction]) -> None:
        columns = sorted(row)
        self.columns += columns
        self.values += [row[j] for j in columns]
        self.starts.append(len(self.columns))

    def full_columns(self) -> Callable[[int], Any]:
        """A function that gives a column's entries; or none, if it has too many zeros to be ids."""
        columns, values = np.array(self.columns, dtype=int), self._fractions()
        sizes, order = np.bincount(columns, minlength=self.width), columns.argsort(kind="stable")
        ends, least = sizes.cumsum(), len(self.starts) - 2
        return lambda k: values[order[ends[k] - sizes[k] : ends[k]]] if sizes[k] >= least else ()

    def _fractions(self) -> Array:
        return np.fromiter(self.values, dtype=object, count=len(self.values))

    def dense(self) -> Array:
        m = len(self.starts) - 1
        X = np.full((m, self.width), ZERO, dtype=object)
        X[np.repeat(np.arange(m), np.diff(self.starts)), self.columns] = self._fractions()
        return X

    def sparse(self) -> SparseRationals:
        entries = Rationals.of(self._fractions(), "X")
        return SparseRationals(entries, np.array(self.columns), np.array(self.starts), self.width)


def read_libsvm(lines: list[str], options: Options) -> Dataset:
    facts = options.facts
    if options.label not in (None, 1, "1", "label") or options.header or options.decimal == ",":
        raise InputError(
            "It is in LIBSVM format, which has the label first, no header and decimal points. "
            "Leave out --label, --header and --decimal."
        )
    limits.require(sum(s.count(":") for s in lines), limits.FILE_PAIRS, "pairs", SMALLER)
    line_numbers, labels, indices = _survey(lines)
    base = 0 if 0 in indices else 1
    present = range(base, max(indices, default=0) + 1)
    if not present:
        raise InputError("No line has an index:value pair. Give the rows a feature.")
    facts.insert(0, ("label", "the first field of each line"))
    is_gram = base == 0 and present[-1] == len(labels) and _has_serial_numbers(lines)
    if is_gram:
        facts.append(
            ("note", "index 0 numbers the rows; it is a feature, except under a precomputed kernel")
        )
    features = numbered_features(options, present)
    selection = Selection(labels, line_numbers, "first field", options)
    m, d = len(selection.rows), len(features)
    unused, kept = indices - set(features), m
    if options.drop_missing:
        kept -= sum(_lacks_a_value(lines[line_numbers[i] - 1], unused) for i in selection.rows)
    options.check_shape(kept, d)
    is_dense = m * d <= limits.FILE_DENSE_CELLS and max(features) <= limits.COLUMNS
    if not is_dense:
        limits.require_sparse(kept, d)
    if options.task == REGRESSION:  # it makes the rows dense
        limits.require_solvable(kept, d, "linear")

    pairs = _Pairs(d)
    column = {index: k for k, index in enumerate(features)}
    numbers, queries = Numbers(), 0
    for done, i in enumerate(selection.rows):
        line = line_numbers[i]
        if done % 10_000 == 0:
            progress.report(f"reading line {line:,} of {len(lines):,}")
        tokens = _tokens(lines[line - 1], unused)
        if tokens and tokens[0].startswith("qid:"):
            tokens, queries = tokens[1:], queries + 1
        try:
            found = parse_pairs(tokens, line, numbers)
            pairs.add_row({column[index]: value for index, value in found.items() if value})
        except MissingValue as error:
            selection.miss(i, str(error))
    y = selection.finish()
    X = pairs.dense() if is_dense else pairs.sparse()
    if not is_gram:
        ids.ask_of_numbered(options, features, present[0], pairs.full_columns())
    if queries:
        facts.append(("skipped", f"the qid of {count(queries, 'row')}"))
    if comments := [n for n, text in enumerate(lines, 1) if COMMENT.match(text)]:
        facts.append(("skipped", f"{count(len(comments), 'comment')}, from line {comments[0]}"))
    names = tuple(f"x{index}" for index in features)
    kind = f"LIBSVM format, indices from {base}"
    return Dataset(X, y, names, "label", selection.dropped, base, kind, tuple(facts))


def _rows(lines: list[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, 1):
        if not COMMENT.match(line) and (text := line.partition("#")[0].strip()):
            yield number, text


def _tokens(text: str, unused: set[int]) -> list[str]:
    """What follows a line's label, without the pairs of unused features."""
    tokens = text.partition("#")[0].split()[1:]
    if not unused:
        return tokens
    return [t for t in tokens if not (n := _INDEX.match(f" {t}")) or int(n[1]) not in unused]


def _lacks_a_value(text: str, unused: set[int]) -> bool:
    return any(is_missing(token.partition(":")[2]) for token in _tokens(text, unused))


def _survey(lines: list[str]) -> tuple[list[int], list[str], set[int]]:
    """Each row's line and label, and every index, so that a file too large is refused at once."""
    line_numbers, labels = [], []
    indices: set[int] = set()
    seen: set[str] = set()
    for line, text in _rows(lines):
        label = text.split(maxsplit=1)[0]
        if ":" in label or "," in label:
            raise InputError(
                f"Line {line} starts with {quoted(label)}. Start each line with one label, or "
                "with # to skip it."
            )
        if (found := _INDEX.findall(text)) and not seen.issuperset(found):
            indices.update(_index(digits, line) for digits in found)
            seen.update(found)
        elif not found and label != text:
            parse_pairs((token for token in text.split()[1:] if not token.startswith("qid:")), line)
        line_numbers.append(line)
        labels.append(label)
    return line_numbers, labels, indices


def _index(digits: str, line: int) -> int:
    if len(digits) > 20 or int(digits) > limits.SPARSE_COLUMNS:
        raise InputError(
            f"Line {line}: the index {quoted(digits)} is past the limit of "
            f"{limits.SPARSE_COLUMNS:,} columns. Number the features from 1, without gaps."
        )
    return int(digits)


def _has_serial_numbers(lines: list[str]) -> bool:
    return all(f"0:{i}" in text.split(maxsplit=2) for i, (_, text) in enumerate(_rows(lines), 1))
