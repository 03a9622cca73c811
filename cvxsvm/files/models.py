"""Other programs' answers: LIBSVM and LIBLINEAR model files, and JSON."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cvxsvm import limits
from cvxsvm.errors import InputError
from cvxsvm.files.reading.lines import read_lines
from cvxsvm.kernels import RBF, Kernel, Linear, Polynomial, Precomputed
from cvxsvm.rationals import Array

CASE_FORMAT = "cvxsvm-case"
L1_PENALISED, LOGISTIC = "an L1-penalised model", "a logistic model"

# LIBLINEAR's classifiers that are not SVMs of ours. They are read, so that a diagnosis can say so.
DECLARED = {
    "L1R_L2LOSS_SVC": L1_PENALISED,
    "L1R_LR": LOGISTIC,
    "L2R_LR": LOGISTIC,
    "L2R_LR_DUAL": LOGISTIC,
}
C_SVMS = ("c_svc", "L2R_L2LOSS_SVC", "L2R_L2LOSS_SVC_DUAL", "L2R_L1LOSS_SVC_DUAL")


@dataclass(frozen=True)
class Model:
    """f(x) = w·x + b, or Σ coef_i K(vector_i, x) + b. It is positive for `labels[0]`."""

    labels: list[str]
    kernel: Kernel
    b: float
    w: Array | None = None
    coef: Array | None = None
    vectors: list[dict[int, float]] | None = None  # by feature index, as written
    declared: str | None = None  # what the file says it is, if that is not an SVM of ours


def read_answer(path: Path) -> Model | dict[str, Any]:
    """A model file, or a JSON object."""
    try:
        lines = read_lines(path, None)[0]
        if next((line for line in lines if line.strip()), "").lstrip().startswith(("{", "[")):
            return _json("\n".join(lines))
        return _model(lines)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _json(text: str) -> dict[str, Any]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not valid JSON ({error}). Correct it.") from None
    if not isinstance(data, dict):
        raise InputError('Write the answer as an object, such as {"w": [1, 2], "b": 0.5}.')
    if data.get("format") == CASE_FORMAT and data.get("version") != 1:
        raise InputError("It is a case of a version other than 1. Upgrade cvxsvm to read it.")
    return data


def _model(lines: list[str]) -> Model:
    rows = [(n, line.split()) for n, line in enumerate(lines, 1) if line.strip()]
    start = next((k for k, (_, words) in enumerate(rows) if words in (["SV"], ["w"])), None)
    header = {words[0]: words[1:] for _, words in rows[:start]}
    if start is None or not {"svm_type", "solver_type"} & set(header):
        raise InputError(
            "It is not a whole LIBSVM or LIBLINEAR model file. Give one of those, or JSON with "
            "w, b or alpha."
        )
    kind = " ".join(header.get("svm_type") or header.get("solver_type", []))
    if kind not in C_SVMS and kind not in DECLARED:
        raise InputError(
            f"Its type is {kind!r}, and only a C-SVM can be judged. Train one with svm-train -s 0, "
            "or with LIBLINEAR's -s 1, 2 or 3."
        )
    if "label" in header and len(header["label"]) != 2:
        raise InputError(
            f"It has {len(header['label'])} classes, and only two can be judged. Train it on the "
            "rows of two classes."
        )
    read = _libsvm if "svm_type" in header else _liblinear
    try:
        return read(header, rows[start + 1 :])
    except KeyError as error:
        raise InputError(f"It has no {error.args[0]} line. Save the model again.") from None
    except InputError:
        raise
    except (ValueError, IndexError):
        raise InputError("A line of its header is damaged. Save the model again.") from None


def _libsvm(header: dict[str, list[str]], body: list[tuple[int, list[str]]]) -> Model:
    name = header["kernel_type"][0]
    kernel: Kernel
    if name == "polynomial":
        kernel = Polynomial(int(header["degree"][0]), header["gamma"][0], header["coef0"][0])
    elif name == "rbf":
        kernel = RBF(header["gamma"][0])
    elif name in ("linear", "precomputed"):
        kernel = Linear() if name == "linear" else Precomputed()
    else:
        raise InputError(f"The {name!r} kernel is not positive semidefinite. Train with another.")
    _require_length(body, int(header["total_sv"][0]))
    coef = np.array([_number(words[0], n) for n, words in body])
    vectors = [dict(_pair(word, n) for word in words[1:]) for n, words in body]
    return Model(header["label"], kernel, -float(header["rho"][0]), coef=coef, vectors=vectors)


def _liblinear(header: dict[str, list[str]], body: list[tuple[int, list[str]]]) -> Model:
    d, bias = int(header["nr_feature"][0]), float(header["bias"][0])
    _require_length(body, d + (bias >= 0))
    w = np.array([_number(words[0], n) for n, words in body])
    # The intercept is the weight of one more feature, whose value is always `bias`.
    b = w[d] * bias if bias >= 0 else 0.0
    declared = DECLARED.get(header["solver_type"][0])
    return Model(header["label"], Linear(), b, w=w[:d], declared=declared)


def _require_length(body: list[Any], expected: int) -> None:
    if len(body) != expected:
        raise InputError(
            f"Its header announces {expected:,} lines of numbers, but {len(body):,} follow. "
            "Save the model again."
        )


def _number(word: str, line: int) -> float:
    try:
        return float(word)  # NaN is read as it is, and fails the audit
    except ValueError:
        raise InputError(f"Line {line}: {word[:40]!r} is not a number. Correct it.") from None


def _pair(word: str, line: int) -> tuple[int, float]:
    index, _, value = word.partition(":")
    if not index.isdecimal() or len(index) > 9 or int(index) > limits.COLUMNS:
        raise InputError(
            f"Line {line}: {word[:40]!r} is not index:value with an index up to "
            f"{limits.COLUMNS:,}. Correct it."
        )
    return int(index), _number(value, line)
