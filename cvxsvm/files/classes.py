"""A file's labels as classes or as targets, and the rows that are left out."""

from __future__ import annotations

import contextlib
import unicodedata
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from cvxsvm.core import limits
from cvxsvm.core.exceptions import InputError
from cvxsvm.core.labels import label_key
from cvxsvm.core.rationals import Array
from cvxsvm.core.text import count
from cvxsvm.files.dataset import listed, quoted, short
from cvxsvm.files.numerals import NO_LABEL, Numbers, is_missing, marks, mostly_numbers
from cvxsvm.files.read_options import BINARY, MULTICLASS, REGRESSION, UNLABELLED, Options

Label = int | Decimal | Fraction | str
_MOST_LABELS = 10_000


def label_of(cell: str) -> Label:
    """The class that a cell names: 1, +1, 1.0 and 1,0 are all 1. A decimal stays one."""
    value = label_key(unicodedata.normalize("NFC", cell))
    if mark := marks(cell)[:1]:
        with contextlib.suppress(InputError):
            value = Numbers(mark)[cell]
    if isinstance(value, str) or value.denominator == 1:
        return value if isinstance(value, str) else int(value)
    return written if (written := Decimal(value.numerator) / value.denominator) == value else value


def folded(cell: str) -> Label:
    label = label_of(cell)
    return label.lower() if isinstance(label, str) else label


class Selection:
    """The rows that are used. Call `miss` for each of `rows` that lacks a value, then `finish`."""

    def __init__(
        self,
        cells: Sequence[str],
        lines: Sequence[int],
        name: str,
        options: Options,
        declared: Sequence[str] = (),
    ) -> None:
        self._cells, self._lines, self._name, self._options = cells, lines, name, options
        self._missing: dict[int, str] = {}
        counts = Counter(cells)
        # "NA" is a class, such as North America, for those who say so.
        known = {*declared, *(options.classes or ()), options.positive}
        present = {cell for cell in counts if cell.lower() not in NO_LABEL or cell in known}
        kept = present
        if options.task in (BINARY, MULTICLASS):
            kept = self._choose({cell: counts[cell] for cell in counts if cell in present})
        if options.task == REGRESSION:
            kept = present = {cell for cell in counts if not is_missing(cell)}
        elif options.task == UNLABELLED:
            kept = present = set(counts)
        self.rows = [i for i, cell in enumerate(cells) if cell in kept]
        what = "target" if options.task == REGRESSION else "label"
        for i in (i for i, cell in enumerate(cells) if cell not in present):
            shown = quoted(cells[i]) if cells[i] else "empty"
            self.miss(i, f"Line {lines[i]}, {name}: the {what} is missing ({shown})")

    def miss(self, row: int, message: str) -> None:
        self._missing[row] = message

    def finish(self) -> Array:
        """The labels or targets of the rows that stay, which `rows` then lists."""
        options, self.dropped = self._options, len(self._missing)
        if self._missing:
            dropped = f"{count(self.dropped, 'row')} with a missing value"
            if not options.drop_missing:
                fix = f"Fill it in, or leave out the {dropped}, with --drop-missing."
                options.ask(f"{self._missing[min(self._missing)]}. {fix}", drop_missing=True)
            where = listed([str(self._lines[i]) for i in sorted(self._missing)], 30)
            noun = "lines" if self.dropped > 1 else "line"
            options.facts.append(("dropped", f"{dropped} ({noun} {where})"))
        self.rows = [i for i in self.rows if i not in self._missing]
        if not self.rows:
            raise InputError("Every row has a missing value. Leave out a column with --ignore.")
        if options.task == REGRESSION:
            return self._targets(Numbers(options.decimal or "."))
        if options.task == UNLABELLED:
            return np.ones(len(self.rows), dtype=np.int64)
        y = [self._labels[self._cells[i]] for i in self.rows]
        if len(set(y)) < 2 and (lost := set(self._labels.values()) - set(y)):
            raise InputError(
                f"Every row of class {short(min(map(str, lost)))} has a missing value. Fill them "
                "in, or leave out their column with --ignore."
            )
        whole = all(isinstance(label, int) and abs(label) < 2**63 for label in set(y))
        return np.array(y, dtype=np.int64 if whole else object)

    def _targets(self, numbers: Numbers) -> Array:
        targets = np.empty(len(self.rows), dtype=object)
        for k, i in enumerate(self.rows):
            try:
                targets[k] = numbers[self._cells[i]]
            except InputError as error:
                raise InputError(
                    f"Line {self._lines[i]}, {self._name}: {error}. A regression needs a number "
                    "as its target. Correct it, or name another column with --label."
                ) from None
        return targets

    def _choose(self, counts: dict[str, int]) -> set[str]:
        """The cells whose rows are kept."""
        options, sizes = self._options, Counter[Label]()
        self._labels = {cell: label_of(cell) for cell in list(counts)[:_MOST_LABELS]}
        self._merge_cases(counts, options.classes)
        for cell, label in self._labels.items():
            sizes[label] += counts[cell]
        self._sizes = sizes
        if len(sizes) < 2:
            found = f"only one class, {self._described()}" if sizes else "no values"
            raise InputError(
                f"The label ({self._name}) has {found}. An SVM needs rows of two classes. If "
                "another column has them, name it with --label. If NA is a class, give --classes."
            )
        is_settled = options.classes or options.positive is not None
        if len(sizes) > (limits.CLASSES if options.task == MULTICLASS else 2) and not is_settled:
            self._ask_for_task(counts)
        if options.task != REGRESSION and len(counts) > _MOST_LABELS:
            raise InputError(f"{self._name} has {len(counts):,} values. Give another --label.")
        if options.classes:
            kept = [self._find(name) for name in options.classes]
            if kept[0] == kept[1]:
                raise InputError(f"--classes names {quoted(str(kept[0]))} twice. Name two classes.")
            if others := [label for label in sizes if label not in kept]:
                rows = count(sum(sizes[label] for label in others), "row")
                names = listed([str(label) for label in others], 40)
                options.facts.append(("left out", f"{rows} of other classes ({names})"))
            self._labels = {cell: label for cell, label in self._labels.items() if label in kept}
        if options.positive is not None:
            one = self._find(options.positive)
            options.positive = str(one)
            if len(set(self._labels.values())) > 2:
                self._labels = {c: v if v == one else f"not {one}" for c, v in self._labels.items()}
        return set(self._labels)

    def _ask_for_task(self, counts: dict[str, int]) -> None:
        options, sizes, m = self._options, self._sizes, sum(counts.values())
        tasks = [MULTICLASS] if len(sizes) <= limits.CLASSES else []
        if mostly_numbers(self._cells[:1000]):
            are_whole = all(isinstance(label, int) for label in sizes)
            tasks = [*tasks, REGRESSION] if are_whole and 2 * len(sizes) <= m else [REGRESSION]
        try:
            options.check_shape(m, 1)
        except InputError:  # two classes may still be few enough rows
            tasks = []
        tasks = [task for task in tasks if task in options.other_tasks]
        ways = {MULTICLASS: "take them all (--model one_vs_one)"}
        ways[REGRESSION] = "take it as a quantity (--model svr)"
        question = (
            f"The label ({self._name}) has {len(sizes):,} values: {self._described()}. You can "
            f"{''.join(f'{ways[task]}, ' for task in tasks)}keep two (--classes A,B), or set one "
            "against the rest (--positive A)."
        )
        if self._name.startswith("column ") and counts.get(self._cells[0]) == self._lines[0] == 1:
            question += " If line 1 names the columns, say --header."
        answers: dict[str, Any] = {"classes": [str(label) for label, _ in sizes.most_common(2)]}
        answers |= {"task": BINARY} if options.task == MULTICLASS else {}
        options.ask(question, **{"task": tasks[0]} if tasks else answers)

    def _merge_cases(self, counts: dict[str, int], classes: Sequence[str] | None) -> None:
        """Make Yes and yes one class, unless letter case is all that tells the classes apart."""
        commonest: dict[Label, Label] = {}
        for cell in sorted(self._labels, key=lambda cell: -counts[cell]):
            commonest.setdefault(folded(cell), self._labels[cell])
        if len(commonest) < 2 or (classes and folded(classes[0]) == folded(classes[1])):
            return
        changed = [c for c, label in self._labels.items() if commonest[folded(c)] != label]
        if not changed:
            return
        # The greater label is positive, and a stray capital must not change which that is.
        if sorted(commonest, key=str) != sorted(commonest, key=lambda key: str(commonest[key])):
            commonest = {key: key for key in commonest}
            changed = [c for c, label in self._labels.items() if folded(c) != label]
        self._labels = {cell: commonest[folded(cell)] for cell in self._labels}
        pairs = [f"{cell} as {self._labels[cell]}" for cell in changed]
        self._options.facts.append(("spelling", f"letter case is ignored: {listed(pairs, 50)}"))

    def _find(self, name: str) -> Label:
        if label_of(name) in self._sizes:
            return label_of(name)
        alike = [label for label in self._sizes if folded(str(label)) == folded(name)]
        if len(alike) != 1:
            raise InputError(
                f"The label ({self._name}) has no class {quoted(name)}. "
                f"Its classes are {self._described()}."
            )
        return alike[0]

    def _described(self) -> str:
        """Each class with its size. A class of one row, often a typo, has its line."""
        parts, labels = [], list(self._sizes)
        for label in labels[:6]:
            size = count(self._sizes[label], "row")
            if self._sizes[label] == 1:
                rows = zip(self._lines, self._cells)
                size = f"line {next(n for n, c in rows if self._labels.get(c) == label)}"
            parts.append(f"{short(str(label))} ({size})")
        return ", ".join(parts + (["…"] if len(labels) > 6 else []))
