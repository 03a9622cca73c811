"""Any two labels, as y = ±1."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np

from cvxsvm.errors import InputError
from cvxsvm.rationals import Array, as_array, frozen, rational


def label_key(label: Any) -> Any:
    """What a label is compared by: its value if it is a number, so "+1" is 1.0; else its text."""
    try:
        return rational(label)
    except InputError:
        return str(label)


def signs(y: Any, positive: Any) -> tuple[Array, tuple[Any, Any]]:
    """y as ±1, and the labels as (negative, positive). The greater is positive by default."""
    labels = as_array(y, "y")
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"y has shape {labels.shape}. Give one label for each row of X.")
    distinct, index = _distinct(labels)
    classes: dict[Any, Any] = {}
    for k, label in enumerate(distinct):
        _require_present(label, index, k)
        classes.setdefault(label_key(label), label)
    names = reprlib.repr(list(classes.values()))
    if len(classes) < 2:
        raise InputError(f"y has only one class, {names}. An SVM needs rows of two classes.")
    if len(classes) > 2:
        raise InputError(f"y has {len(classes)} classes, {names}. Keep the rows of two of them.")

    numeric = not any(isinstance(key, str) for key in classes)
    low, high = sorted(classes, key=None if numeric else lambda key: str(classes[key]))
    if positive is not None:
        if label_key(positive) not in classes:
            raise InputError(f"The positive class {positive!r} is not one of the labels {names}.")
        if label_key(positive) == low:
            low, high = high, low
    sign = np.array([1.0 if label_key(label) == high else -1.0 for label in distinct])
    return frozen(sign[index]), (classes[low], classes[high])


def label_array(classes: tuple[Any, Any]) -> Array:
    """The two labels as an array that keeps their types: numpy would turn 1 beside "a" into "1"."""
    return np.array(classes, dtype=None if type(classes[0]) is type(classes[1]) else object)


def _distinct(labels: Array) -> tuple[list[Any], Array]:
    if labels.dtype.kind != "O":
        distinct = np.unique(labels)
        return distinct.tolist(), np.searchsorted(distinct, labels)
    seen: dict[Any, int] = {}
    try:
        index = np.array([seen.setdefault(label, len(seen)) for label in labels], dtype=int)
    except TypeError as error:
        raise InputError(f"y must hold numbers or strings ({error}).") from None
    return [v.item() if isinstance(v, np.generic) else v for v in seen], index


def _require_present(label: Any, index: Array, k: int) -> None:
    missing = {"None", "nan", "NaN", "<NA>", "NaT", "inf", "-inf", "Infinity", "-Infinity"}
    if not isinstance(label, str) and str(label) in missing:
        row = int(np.argmax(index == k))
        name = {"nan": "NaN", "inf": "infinity", "-inf": "-infinity"}.get(str(label), label)
        raise InputError(f"y[{row}] is {name}, which is no label. Label that row or remove it.")
