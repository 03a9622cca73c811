"""The options of `read`, checked."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from cvxsvm import limits
from cvxsvm.errors import InputError
from cvxsvm.files.reading.cells import DELIMITERS

Column = int | str


class NoClasses(StrEnum):
    """Given as `classes` for a model that has none. With UNLABELLED, every y is 1."""

    TARGETS = "real targets"
    UNLABELLED = "unlabelled"


@dataclass(frozen=True)
class Options:
    label: Column | None
    features: list[Column] | None
    classes: list[str] | NoClasses | None
    drop_missing: bool
    header: bool | None
    delimiter: str | None
    decimal: str | None
    check_shape: Callable[[int, int], None]


def checked(
    label: Any,
    features: Any,
    classes: Any,
    drop_missing: bool,
    header: Any,
    delimiter: Any,
    decimal: Any,
    check_shape: Callable[[int, int], None] | None,
) -> Options:
    if features is not None:
        features = [_column(item, "features") for item in _items(features)]
        if not features:
            raise InputError("--features names no column. Give one or more, as in --features a,b.")
    if classes is not None and not isinstance(classes, NoClasses):
        classes = [str(item).strip() for item in _items(classes)]
        if len(classes) != 2:
            raise InputError(f"--classes takes two classes, not {len(classes)}: --classes a,b.")
    if header not in (None, True, False):
        raise InputError(f"header must be True, False or None, not {header!r}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {decimal!r}.")
    if delimiter is not None:
        spelled = {name: mark for mark, name in DELIMITERS.items()} | {"\\t": "\t"}
        delimiter = spelled.get(str(delimiter), str(delimiter))
        if len(delimiter) != 1:
            raise InputError(f"--delimiter must be one character, tab or space, not {delimiter!r}.")
    label = None if label is None else _column(label, "label")
    header = None if header is None else bool(header)
    check_shape = check_shape or limits.require_shape
    return Options(label, features, classes, drop_missing, header, delimiter, decimal, check_shape)


def _items(given: Any) -> list[Any]:
    if isinstance(given, str):
        return [item for item in given.split(",") if item.strip()]
    return list(given) if isinstance(given, Iterable) else [given]


def _column(given: Any, option: str) -> Column:
    if isinstance(given, str):
        return given.strip()
    if isinstance(given, numbers.Integral) and not isinstance(given, bool):
        return int(given)
    raise InputError(f"--{option} takes a column's name or its number from 1, not {given!r}.")
