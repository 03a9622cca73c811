"""A table's cells as a labelled data set: which column is the label, and which are features."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, cached_property

import numpy as np

from cvxsvm.core import limits, progress
from cvxsvm.core.exceptions import InputError
from cvxsvm.core.rationals import Array
from cvxsvm.files import ids
from cvxsvm.files.classes import Label, Selection, folded
from cvxsvm.files.dataset import Dataset, listed, quoted, short
from cvxsvm.files.layout import LABEL_NAMES, Grid
from cvxsvm.files.lines import SMALLER
from cvxsvm.files.numerals import (
    NO_LABEL,
    ZERO,
    MissingValue,
    Numbers,
    is_missing,
    is_number,
    marks,
    mostly_numbers,
    whole_numbers,
)
from cvxsvm.files.read_options import MULTICLASS, REGRESSION, UNLABELLED, Column, Options, span

_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.1")  # as pandas and R write an index, or read it back
# Such a name never settles the label, but it is reason enough to ask.
_OUTCOME = re.compile(
    r"(?i)outcome|response|diagnosis|survived|target|price|salary|fraud|churn|spam|malignant"
    r"|disease|^(rent|mpg|medv|charges)$"
)
# Words under such a name often stand last, and yet are seldom the label.
_GROUPING = re.compile(r"(?i)sex|gender|split|set|subset|fold|partition|country|region|city")
FEW_VALUES = 10  # A column of numbers with no more may be a code for classes.
ONE = Fraction(1)


def read_table(grid: Grid, kind: str, delimiter: str, options: Options) -> Dataset:
    """`kind` names the format for the report. `delimiter` is "" where the format has none."""
    columns, facts = Columns(grid, options), options.facts
    chosen = columns.find_all(options.features or (), "features")
    label, reason = columns.label(chosen)
    name, labels = "", [""] * len(grid.lines)
    if label is not None:
        name, labels = grid.name(label), grid.cells[:, label].tolist()
        number = f" (column {label + 1})" if columns.names[label] else ""
        facts.insert(0, ("label", f"{short(name)}{number}{reason and ', '}{reason}"))
    if label in chosen or label in columns.ignored:
        raise InputError(f"{short(name)} is the label. Take it out of --features and --ignore.")
    if len(set(chosen)) < len(chosen):
        raise InputError("--features names a column twice. Name each once.")
    selection = Selection(labels, grid.lines, short(name), options, grid.nominal.get(label, ()))
    if "task" in options.answers and label is not None and reason.startswith("the only"):
        options.answers["label"] = columns.spelling(label)  # That task has its own rules for it.
    features = columns.features(chosen, label)
    nominal = {j: values for j in features if (values := columns.categories(j, selection.rows))}
    names: list[str] = []
    for j in features:
        names += [f"{grid.name(j)}={v}" for v in nominal[j]] if j in nominal else [grid.name(j)]
    if columns.ignored:
        facts.append(("ignored", listed([grid.name(j) for j in sorted(columns.ignored)])))
    if nominal:
        facts.append(
            ("nominal", f"a column for each value of {listed([*map(grid.name, nominal)])}")
        )

    kept, numeric = len(selection.rows), [j for j in features if j not in nominal]
    if options.drop_missing:
        kept -= sum(any(map(is_missing, grid.cells[i, numeric])) for i in selection.rows)
    limits.require(kept * len(names), limits.FILE_DENSE_CELLS, "cells, once encoded,", SMALLER)
    options.check_shape(kept, len(names))
    numeric += [label] if label is not None and options.task == REGRESSION else []
    if delimiter and not options.decimal:  # workbooks and ARFF have typed numbers
        _find_decimal_mark(grid, selection.rows, numeric, delimiter, options)
    numbers = Numbers(options.decimal or ".")
    X = _matrix(grid, features, nominal, selection, numbers).reshape(-1, len(names))
    y = selection.finish()
    if numbers.decimal == ",":
        facts.append(("numbers", "the comma is the decimal mark"))
    if cell := numbers.grouped:
        value = f"{float(numbers[cell]):.15g}"
        facts.append(("numbers", f"thousands are separated: {short(cell)} is {value}"))
    weights = None if grid.weights is None else grid.weights[selection.rows]
    return Dataset(X, y, tuple(names), name, selection.dropped, 1, kind, tuple(facts), weights)


def _find_decimal_mark(
    grid: Grid, rows: list[int], columns: list[int], delimiter: str, options: Options
) -> None:
    """The mark that the first telling cell shows. 1,234 and 1.234 tell nothing."""
    used = grid.cells[np.ix_(rows, columns)]
    # With no comma in sight, only a semicolon file may mean thousands by 1.234.
    if delimiter != ";" and not any("," in "".join(column) for column in used.T):
        return
    doubtful: dict[str, str] = {}
    for cell in used.flat:
        if (found := re.search("[.,]", cell)) and (possible := marks(cell)):
            if len(possible) == 1:
                options.decimal = possible
                return
            doubtful.setdefault(found[0], cell)
    for mark, cell in sorted(doubtful.items())[:1]:
        readings = f"{cell.replace(mark, '.')} (--decimal {mark}) or {cell.replace(mark, '')}"
        options.ask(f"{quoted(cell)} may be {readings}.", decimal="." if delimiter == "," else ",")


def _matrix(
    grid: Grid,
    features: list[int],
    nominal: dict[int, Sequence[str]],
    selection: Selection,
    numbers: Numbers,
) -> Array:
    values: list[Fraction] = []
    for k, i in enumerate(selection.rows):
        if k % 10_000 == 0:
            progress.report(f"reading line {grid.lines[i]:,} of {grid.lines[-1]:,}")
        row, start = grid.cells[i].tolist(), len(values)
        try:
            for j in features:
                if j in nominal and row[j] in nominal[j]:
                    values += [ONE if row[j] == value else ZERO for value in nominal[j]]
                else:
                    values.append(numbers[row[j]])
        except MissingValue as error:
            del values[start:]
            selection.miss(i, f"{grid.place(i, j)}: {error}")
        except InputError as error:
            fix = "Correct it, or remove the line."
            if marks(row[j]) not in ("", ".,", numbers.decimal):
                fix = "Write every number with the same decimal mark, and name it with --decimal."
            elif i == 0 and grid.header is None:
                fix += " If that line names the columns, say --header."
            raise InputError(f"{grid.place(i, j)}: {error}. {fix}") from None
    return np.fromiter(values, dtype=object, count=len(values))


class Columns:
    """The columns of a grid, by what their names and their cells say."""

    def __init__(self, grid: Grid, options: Options) -> None:
        self.grid, self.cells, self.options = grid, grid.cells, options
        self.names = grid.header or ("",) * self.cells.shape[1]
        self._is_text, self._whole = cache(self._has_words), cache(self._whole_numbers)
        # A table that does not start in a sheet's first column has blank ones beside it.
        self.present = [j for j, name in enumerate(self.names) if name or any(self.cells[:, j])]
        self._by_name: dict[str, list[int]] = defaultdict(list)
        for j in self.present:
            self._by_name[grid.name(j).lower()].append(j)
        self.ignored = set(self.find_all(options.ignore, "ignore"))
        self.all = [j for j in self.present if j not in self.ignored]
        if not self.all:
            raise InputError("No column is left. Take the label and a feature out of --ignore.")

    # Columns as the user names them.

    def find_all(self, columns: Sequence[Column], option: str) -> list[int]:
        """The indices of columns and of ranges of them. A column may be named 18-25."""
        found: list[int] = []
        for column in columns:
            numbers = range(1, len(self.names) + 1)
            spanned = None if self._matching(column) else span(column, numbers, option)
            found += [n - 1 for n in spanned] if spanned else [self.find(column, option)]
        return found

    def _matching(self, column: Column) -> list[int]:
        if isinstance(column, str) and (named := self._by_name.get(column.lower())):
            return [j for j in named if self.names[j] == column] or named
        n = int(column) if re.fullmatch(r"-?[0-9]{1,9}", str(column)) else 0
        return [n - 1 if n > 0 else len(self.names) + n] if 0 < abs(n) <= len(self.names) else []

    def spelling(self, j: int) -> str:
        """What to type for column j: its name, if that is short and its own, or else a number."""
        name = self.names[j]
        is_plain = 0 < len(name) <= 40 and name.isprintable() and not re.search('[,"]', name)
        if is_plain and self._matching(name) == [j]:
            return name
        return str(j + 1) if self._matching(str(j + 1)) == [j] else str(j - len(self.names))

    def find(self, column: Column, option: str) -> int:
        """The index of a column given by name, by its number from 1, or from -1 at the end."""
        found, shown = self._matching(column), quoted(str(column))
        if len(found) == 1:
            return found[0]
        if found:
            numbers = listed([str(j + 1) for j in found])
            raise InputError(f"Columns {numbers} are all named {shown}. Give --{option} a number.")
        choices = f"a number from 1 to {len(self.names):,}"
        if self.grid.header:
            choices = f"one of {listed([*map(self.grid.name, self.present)], 200)}, or {choices}."
        else:
            choices += ", or say --header if the first row names the columns."
        raise InputError(f"It has no column {shown}. Give --{option} {choices}")

    # The label.

    def label(self, features: list[int]) -> tuple[int | None, str]:
        """The label's column and the reason for it. Unlabelled rows need have none."""
        task, taken = self.options.task, set(features)
        if self.options.label is not None:
            return self.find(self.options.label, "label"), ""
        free = [j for j in self.all if j not in taken]
        named = [j for j in free if self.names[j].lower() in set(LABEL_NAMES) - {"y"}]
        last = len(self.names) - 1
        if self.grid.is_arff and last in free and (last in named or not named):
            is_label = task != UNLABELLED or last in self.grid.nominal or last in named
            return (last, "the last attribute") if is_label else (None, "")
        if not named and task != UNLABELLED:
            named = [j for j in free if self.names[j].lower() == "y" and not self._is_coordinate(j)]
        if task == REGRESSION:  # A passenger's class is no quantity.
            named = [j for j in named if self.names[j].lower() != "class" or j == last]
        if len(named) == 1:
            return named[0], "chosen by its name"
        if task == UNLABELLED and not named:
            return None, ""
        if not free:
            raise InputError("--features names every column. Leave one for the label.")
        if features and len(free) == 1:
            return free[0], "the only column that is not a feature"
        others = [j for j in free if not self._names_rows(j)] or free
        if named:
            return self._ask_for_label(named, named[-1]), ""
        if task == REGRESSION:
            return self._target(others, free[-1])
        return self._classes(others, free)

    def _is_coordinate(self, y: int) -> bool:
        """Beside x, so is y; unless it is to be predicted, and stands at an end of the table."""
        is_target = self.options.task == REGRESSION and y in (self.all[0], self.all[-1])
        return "x" in self._by_name and not is_target

    def _target(self, columns: list[int], last: int) -> tuple[int, str]:
        """Only its place tells a target from the other numbers, so the place must be the last."""
        numeric = [j for j in columns if not self._is_text(j)] or columns
        hinted = [j for j in numeric if self._has_outcome_name(j)]
        ys = [j for j in numeric if self.names[j].lower() == "y"]  # perhaps a coordinate
        is_code = self._is_code(last) and len(numeric) > 1
        if last == numeric[-1] and (last in hinted or not (hinted or ys or is_code)):
            return last, "the last column"
        ends = [numeric[-1], numeric[0]] if last == numeric[-1] else [numeric[0], numeric[-1]]
        return self._ask_for_label([*ends, *ys], [*hinted[::-1], *ends][0]), ""

    def _classes(self, columns: list[int], free: list[int]) -> tuple[int, str]:
        given = self.options.classes or ([self.options.positive] if self.options.positive else [])
        holding = [j for j in free if given and set(map(folded, given)) <= self._values(j, 100)]
        if len(holding) == 1:
            return holding[0], f"the only column with {listed(given)}"
        first, end, last = columns[0], columns[-1], free[-1]
        values = {j: self._values(j, 2) for j in columns}
        worded = [j for j in columns if self._is_text(j) and len(set(self.cells[:, j])) > 1]
        binary = [j for j in columns if len(values[j]) == 2]
        signs = [j for j in binary if values[j] == {-1, 1}]
        if self.options.task == MULTICLASS:
            rivals = sorted({*worded, *filter(self._is_code, columns)}) or binary
        else:
            is_rival = self._is_code(end, times=3 if first in binary else 2)
            rivals = sorted({*worded, *binary, *([end] if is_rival else [])})
        # Words or ±1 at the end outweigh 0/1 features, but not a column that could well be y.
        is_contested = any(j in rivals and j != end and self._has_outcome_name(j) for j in columns)
        is_contested |= bool(_GROUPING.fullmatch(self.names[end]))
        is_plain = worded == [end] and not self.options.one_hot
        is_signed = not worded and (signs == [end] or signs == binary == [first])
        if (is_plain or is_signed) and not is_contested:
            return (worded or signs)[0], f"the only column of {'words' if worded else '±1'}"
        # A 0/1 feature may stand first in the table of a regression.
        is_outranked = self._has_outcome_name(end) and not self._has_outcome_name(first)
        is_sole = rivals == [end] or (rivals == [first] and not is_outranked)
        if is_sole and (end == last or not self._is_code(rivals[0])):
            return rivals[0], "the only column that looks like classes"
        # Most data sets end with their label, and the others mostly start with it.
        ends = [end, first] if end == last else [first, end]
        likely = [j for j in rivals[::-1] if self._has_outcome_name(j)]
        if is_outranked and REGRESSION in self.options.other_tasks and not given:
            likely.append(end)
        likely += [j for j in (end, first) if j in worded or j in binary]
        if REGRESSION in self.options.other_tasks and not given:
            likely += [j for j in ends[:1] if len(values[j]) > 2]
        return self._ask_for_label(holding or rivals, [*holding, *likely, *rivals, end][0]), ""

    def _ask_for_label(self, candidates: list[int], likely: int) -> int:
        shown = []
        for j in dict.fromkeys([likely, *candidates[:5]]):
            cells = [c for c in dict.fromkeys(self.cells[:1000, j]) if c.lower() not in NO_LABEL]
            shown.append(f"{short(self.grid.name(j))} ({listed(cells, 30)})")
        question = f"Which column is to be predicted? --label could be {'; or '.join(shown)}."
        self.options.ask(question, label=self.spelling(likely))
        return likely

    # The features.

    def features(self, chosen: list[int], label: int | None) -> list[int]:
        """Those that were chosen; or else every other column that can be one."""
        options, others = self.options, [j for j in self.present if j != label]
        features = [j for j in chosen or others if j not in self.ignored]
        for j in [] if chosen else list(filter(self._is_named_id, features)):
            name = short(self.names[j]) or "unnamed"
            options.facts.append(("skipped", f"column {j + 1} ({name}), which names the rows"))
            features.remove(j)
        found = ids.doubted(options, others, lambda j: self._may_be_id(j, others[0]))
        doubted = [j for j in found if j in features]
        ids.ask(options, [*map(self.grid.name, doubted)], [*map(self.spelling, doubted)])
        features = [j for j in features if j not in doubted]
        if unusable := [] if chosen else [j for j in features if self._is_unusable(j)]:
            question = f"These hold no numbers, and are no categories: {self._examples(unusable)}."
            options.ask(question, ignore=[*map(self.spelling, unusable)])
            features = [j for j in features if j not in unusable]
        for j in [] if chosen else self._by_name.get("sample_weight", []):
            if j in features:
                options.ask(
                    "sample_weight may be weights, which a table cannot give.",
                    ignore=[self.spelling(j)],
                )
                features.remove(j)
        if not features:
            raise InputError("No feature is left. Name one with --features, or --ignore fewer.")
        worded = [j for j in features if j not in self.grid.nominal and self._is_text(j)]
        if worded and not options.one_hot:
            fix = "Give each value a column with --one-hot, or leave them out with --ignore."
            options.ask(f"These hold words: {self._examples(worded)}. {fix}", one_hot=True)
        return features

    def categories(self, j: int, rows: list[int]) -> Sequence[str]:
        """The values that each get a column, or none if the column holds numbers."""
        if j in self.grid.nominal or not self._is_text(j):
            return self.grid.nominal.get(j, ())
        return sorted(cell for cell in set(self.cells[rows, j]) if cell.lower() not in NO_LABEL)

    # What a column's cells say.

    def _values(self, j: int, most: int) -> set[Label]:
        """The classes that column j would give, or any `most` + 1 of them."""
        seen: set[str] = set()
        values: set[Label] = set()
        for cell in self.cells[:, j]:
            if cell not in seen and cell.lower() not in NO_LABEL:
                seen.add(cell)
                values.add(folded(cell))
                if len(values) > most:
                    break
        return values

    def _has_outcome_name(self, j: int) -> bool:
        return bool(_OUTCOME.search(self.names[j]))

    def _is_code(self, j: int, times: int = 2) -> bool:
        """Whether it has a few whole numbers, each so many times on average."""
        few = min(FEW_VALUES, len(self.cells) // times)
        values = self._values(j, few)
        return 2 < len(values) <= few and all(isinstance(value, int) for value in values)

    def _has_words(self, j: int) -> bool:
        column = self.cells[:, j]
        if mostly_numbers(column[:: 1 + len(column) // 20]):
            return False
        return not mostly_numbers(column) and any(cell.lower() not in NO_LABEL for cell in column)

    def _whole_numbers(self, j: int) -> list[int]:
        """Its values, if they are whole and hardly repeat."""
        column = self.cells[:, j]
        if j in self.grid.nominal or len(set(column[:40])) < min(len(column), 40) / 2:
            return []
        values = whole_numbers(column, self._mark)
        return values if ids.nearly_distinct(values) else []

    @cached_property
    def _mark(self) -> str:
        """The decimal mark, as far as the first rows show it."""
        return self.options.decimal or ",."["," not in map(marks, self.cells[:20, :50].flat)]

    def _has_many_words(self, j: int) -> bool:
        most = min(limits.CLASSES, max(3, 2 * len(self.cells) / 3))
        return j not in self.grid.nominal and self._is_text(j) and len(set(self.cells[:, j])) > most

    def _has_names(self, j: int) -> bool:
        return self._has_many_words(j) and ids.nearly_distinct(self.cells[:, j])

    def _is_unnamed(self, j: int) -> bool:
        return j == 0 and self.grid.header is not None and bool(_UNNAMED.fullmatch(self.names[0]))

    def _is_named_id(self, j: int) -> bool:
        name = self.names[j]
        if self._is_unnamed(j):
            whole = sorted(self._whole(j))
            return self._has_names(j) or len(whole) >= 10 or whole[:1] in ([0], [1])
        if ids.ID_NAME.fullmatch(name) or ids.INDEX_NAME.fullmatch(name):
            return bool(ids.PLAIN_NAME.fullmatch(name) or self._whole(j) or self._has_names(j))
        return bool(ids.PLAIN_NAME.fullmatch(name))

    def _names_rows(self, j: int) -> bool:
        """Whether it is too much like ids to be the label."""
        if self._is_named_id(j) or self._has_many_words(j):
            return True
        if j == self.present[0]:
            return ids.look_like_ids(self._whole(j), is_first=True)
        return j == self.all[-1] and bool(self._whole(j)) and ids.count_rows(self._whole(j))

    def _may_be_id(self, j: int, first: int) -> bool:
        is_named = self._is_unnamed(j) or bool(ids.ID_NAME.fullmatch(self.names[j]))
        is_padded = bool(self._whole(j)) and bool(re.match(r"00\d", self.cells[0, j]))
        is_named |= bool(ids.VAGUE_NAME.fullmatch(self.names[j]) and self._whole(j))
        return is_named or is_padded or ids.look_like_ids(self._whole(j), is_first=j == first)

    def _is_unusable(self, j: int) -> bool:
        if self._has_many_words(j):
            return self._has_names(j) or not self.options.one_hot
        return not self._is_text(j) and all(map(is_missing, self.cells[:, j]))

    def _examples(self, columns: list[int]) -> str:
        shown = []
        for j in columns[:5]:
            cells = zip(self.grid.lines, self.cells[:, j])
            words = (f"{quoted(c)} on line {n}" for n, c in cells if c and not is_number(c))
            shown.append(f"{short(self.grid.name(j))} ({next(words, 'empty')})")
        return ", ".join(shown + (["…"] if len(columns) > 5 else []))
