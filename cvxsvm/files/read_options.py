"""The options of `read`, and the questions that a file leaves open."""

from __future__ import annotations

import csv
import numbers
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from cvxsvm.core import limits
from cvxsvm.core.exceptions import InputError
from cvxsvm.core.result import Facts
from cvxsvm.files.dataset import quoted

Column = int | str
TASKS = "binary", "multiclass", "regression", "unlabelled"
BINARY, MULTICLASS, REGRESSION, UNLABELLED = TASKS
DELIMITERS = {";": "semicolon", "\t": "tab", "|": "bar", ",": "comma", " ": "space"}


@dataclass
class Options:
    """What the user asked for, and what one reading has found out so far.

    A doubt does not end the reading. It goes on with the likeliest answer, so that every question
    is asked at once, together with options that are known to work.
    """

    label: Any = None
    features: Any = None
    ignore: Any = None
    classes: Any = None
    task: str = BINARY
    one_hot: bool = False
    drop_missing: bool = False
    weighted: bool = False
    sheet: Any = None
    header: Any = None
    delimiter: Any = None
    decimal: Any = None
    encoding: Any = None
    positive: str | None = None  # of several classes, this one stands against the rest
    other_tasks: Sequence[str] = TASKS  # those that may be offered
    may_have_ids: bool = True
    check_shape: Callable[[int, int], None] = limits.require_solvable_file
    facts: Facts = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    answers: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.label = None if self.label is None else _column(self.label, "label")
        self.ignore = [_column(item, "ignore") for item in _items(self.ignore)]
        if self.features is not None:
            self.features = [_column(item, "features") for item in _items(self.features)]
            if not self.features:
                raise InputError("--features names no column. Give some, as in --features a,b.")
        if self.classes is not None:
            self.classes = [str(item).strip() for item in _items(self.classes)]
            if len(self.classes) != 2:
                raise InputError(f"--classes takes two classes, not {len(self.classes)}: a,b.")
        for name, choices in ("task", TASKS), ("header", [True, False]), ("decimal", [".", ","]):
            if (value := getattr(self, name)) not in (*choices, None):
                raise InputError(f"{name} must be one of {list(choices)}, not {value!r}.")
        if self.delimiter is not None:
            spelled = {name: mark for mark, name in DELIMITERS.items()} | {"\\t": "\t"}
            self.delimiter = spelled.get(str(self.delimiter), str(self.delimiter))
            if len(self.delimiter) != 1:
                raise InputError("--delimiter must be one character, or a name such as tab.")

    def ask(self, question: str, **answers: Any) -> None:
        self.questions.append(question)
        if "ignore" in answers:  # It adds to what is ignored already.
            self.ignore += answers["ignore"]
            answers["ignore"] = self.answers.get("ignore", []) + answers["ignore"]
        self.answers |= answers
        vars(self).update({name: value for name, value in answers.items() if name != "ignore"})


class Unsettled(InputError):
    """A file has several readings. With the options in `answers`, it has the likeliest."""

    questions = ""
    answers: dict[str, Any]


def span(column: Column, present: range, option: str) -> range | None:
    """The numbers that a range such as 3-32 stands for, or None if `column` is no range."""
    match = re.fullmatch(r"x?([0-9]{1,9}) ?[-–] ?x?([0-9]{1,9})", str(column))
    if match is None:
        return None
    first, last = int(match[1]), int(match[2])
    if first > last or first not in present or last not in present:
        raise InputError(
            f"It has no columns {column}. Give --{option} a rising range within "
            f"{present[0]}-{present[-1]}."
        )
    return range(first, last + 1)


def numbered_features(options: Options, present: range) -> Sequence[int]:
    """The features in use, in a file whose features have numbers and no names."""
    features: Sequence[int] = present
    if options.features is not None:
        features = _numbered(options.features, present, "features")
        if len(set(features)) < len(features):
            raise InputError("--features names an index twice. Name each once.")
    if ignored := set(_numbered(options.ignore, present, "ignore")):
        features = [index for index in features if index not in ignored]
    if not features:
        raise InputError("No feature is left. Take one out of --ignore.")
    return features


def _numbered(given: list[Column], present: range, option: str) -> list[int]:
    indices: list[int] = []
    for name in given:
        if spanned := span(name, present, option):
            indices += spanned
        elif (match := re.fullmatch(r"x?([0-9]{1,9})", str(name))) and int(match[1]) in present:
            indices.append(int(match[1]))
        else:
            raise InputError(
                f"It has no feature {quoted(str(name))}. Give --{option} indices from "
                f"{present[0]} to {present[-1]}."
            )
    return indices


def _items(given: Any) -> list[Any]:
    if isinstance(given, str):
        return [item for row in csv.reader(given.splitlines()) for item in row if item.strip()]
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) else [given]


def _column(given: Any, option: str) -> Column:
    if isinstance(given, str):
        return given.strip()
    if isinstance(given, numbers.Integral) and not isinstance(given, bool):
        return int(given)
    raise InputError(f"--{option} takes a column's name or its number from 1, not {given!r}.")
