"""Other programs' answers: LIBSVM and LIBLINEAR model files, and JSON."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from cvxsvm.core import limits
from cvxsvm.core.exceptions import InputError
from cvxsvm.files.lines import read_lines
from cvxsvm.models.multiclass import REST
from cvxsvm.oracle.adapters import CRAMMER_SINGER, L1_PENALISED, LOGISTIC, Fitted, split_into_pairs
from cvxsvm.solver.kernels import RBF, Kernel, Linear, Polynomial, Precomputed

CASE_FORMAT = "cvxsvm-case"

# LIBLINEAR's classifiers that are not SVMs of ours. They are read, so that a diagnosis can say so.
DECLARED = {
    "L1R_L2LOSS_SVC": L1_PENALISED,
    "L1R_LR": LOGISTIC,
    "L2R_LR": LOGISTIC,
    "L2R_LR_DUAL": LOGISTIC,
}
C_SVMS = ("c_svc", "L2R_L2LOSS_SVC", "L2R_L2LOSS_SVC_DUAL", "L2R_L1LOSS_SVC_DUAL")
LINEAR_SVR = "L2R_L1LOSS_SVR_DUAL"
# LIBSVM's other types, with our names for them.
RELATIVES = {"nu_svc": "nu_svc", "one_class": "one_class", "epsilon_svr": "svr", "nu_svr": "nu_svr"}


def read_answer(path: Path) -> list[Fitted] | dict[str, Any]:
    """A JSON object; or a model file's function f, or its function for each pair of classes."""
    try:
        lines = read_lines(path, None)[0]
        if next((line for line in lines if line.strip()), "").lstrip().startswith(("{", "[")):
            return _json("\n".join(lines))
        return _models(lines)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _json(text: str) -> dict[str, Any]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not valid JSON ({error}). Correct it.") from None
    if not isinstance(data, dict):
        raise InputError('Write the answer as an object, such as {"w": [1, 2], "b": 0.5}.')
    if data.get("format") == CASE_FORMAT and data.get("version") not in (1, 2):
        raise InputError("It is a case of a version other than 1 or 2. Upgrade cvxsvm to read it.")
    return data


def _models(lines: list[str]) -> list[Fitted]:
    rows = [(n, line.split()) for n, line in enumerate(lines, 1) if line.strip()]
    start = next((k for k, (_, words) in enumerate(rows) if words in (["SV"], ["w"])), None)
    header = {words[0]: words[1:] for _, words in rows[:start]}
    if start is None or not {"svm_type", "solver_type"} & set(header):
        raise InputError(
            "It is not a whole LIBSVM or LIBLINEAR model file. Give one of those, or JSON with "
            "w, b or alpha."
        )
    kind = " ".join(header.get("svm_type") or header.get("solver_type", []))
    if kind == "MCSVM_CS":
        raise InputError(f"It is {CRAMMER_SINGER}, which cvxsvm does not pose. Train with -s 1.")
    if kind not in (*C_SVMS, *DECLARED, *RELATIVES, LINEAR_SVR):
        raise InputError(
            f"Its type is {kind!r}, which cannot be judged. Train a model with svm-train, or with "
            "LIBLINEAR's -s 1, 2, 3 or 13."
        )
    classes = [str(len(header.get("label", [])) or 2)]  # A regression is said to have two.
    if header.get("nr_class", classes) != classes:
        raise InputError("Its nr_class line does not count its labels. Save the model again.")
    read = _libsvm if "svm_type" in header else _liblinear
    try:
        return read(header, rows[start + 1 :])
    except KeyError as error:
        raise InputError(f"It has no {error.args[0]} line. Save the model again.") from None
    except InputError:
        raise
    except (ValueError, IndexError):
        raise InputError("A line of its header is damaged. Save the model again.") from None


def _kernel(header: dict[str, list[str]]) -> Kernel:
    name = header["kernel_type"][0]
    if name == "polynomial":
        return Polynomial(int(header["degree"][0]), header["gamma"][0], header["coef0"][0])
    if name == "rbf":
        return RBF(header["gamma"][0])
    if name in ("linear", "precomputed"):
        return Linear() if name == "linear" else Precomputed()
    raise InputError(f"The {name!r} kernel is not positive semidefinite. Train with another.")


def _libsvm(header: dict[str, list[str]], body: list[tuple[int, list[str]]]) -> list[Fitted]:
    kernel, kind = _kernel(header), RELATIVES.get(header["svm_type"][0], "svm")
    labels = header["label"] if kind in ("svm", "nu_svc") else []
    if len(labels) < 2 and kind in ("svm", "nu_svc"):
        raise InputError("It has fewer than two classes. Train it on the rows of two classes.")
    _require_length(body, int(header["total_sv"][0]))
    # A line has a coefficient for each other class, and then its vector.
    width = max(1, len(labels) - 1)
    coef = np.array([[_number(word, n) for word in words[:width]] for n, words in body])
    coef = coef.reshape(len(body), width)
    vectors = [dict(_pair(word, n) for word in words[width:]) for n, words in body]
    b = -np.array([float(rho) for rho in header["rho"]])
    # LIBSVM goes by these counts when it predicts, so a file with a wrong one is another model.
    sizes, n = [int(size) for size in header.get("nr_sv", [])], max(2, len(labels))
    if (sizes or n > 2) and (len(sizes), sum(sizes)) != (len(labels), len(body)):
        raise InputError("Its nr_sv line does not count its support vectors. Save the model again.")
    if len(b) != math.comb(n, 2):
        raise InputError("It has not one rho for each pair of classes. Save the model again.")
    whole = Fitted(labels, kernel, b[0], coef=coef[:, 0], vectors=vectors, model=kind)
    return [whole] if width == 1 else split_into_pairs(whole, coef.T, sizes, b)


def _liblinear(header: dict[str, list[str]], body: list[tuple[int, list[str]]]) -> list[Fitted]:
    kind = header["solver_type"][0]
    labels = [] if kind == LINEAR_SVR else header["label"]
    if len(labels) == 1:
        raise InputError("It has one class. Train it on the rows of two or more.")
    d, bias = int(header["nr_feature"][0]), float(header["bias"][0])
    _require_length(body, d + (bias >= 0))
    # A line has a feature's weight in each class's function, or one weight for two classes.
    sides = [[label, REST] for label in labels] if len(labels) > 2 else [labels]
    table = np.array([[_number(words[k], n) for k in range(len(sides))] for n, words in body])
    model = "svr" if kind == LINEAR_SVR else "svm"
    known: dict[str, Any] = {
        "declared": DECLARED.get(kind),
        "model": model,
        "bias": bias if bias > 0 else None,
    }
    # The intercept is the weight of one more feature, whose value is always `bias`.
    return [
        Fitted(own, Linear(), w[d] * bias if bias >= 0 else 0.0, w=w[:d], **known)
        for own, w in zip(sides, table.reshape(-1, len(sides)).T)
    ]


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
    if not index.isdecimal() or len(index) > 9 or int(index) > limits.SPARSE_COLUMNS:
        raise InputError(
            f"Line {line}: {word[:40]!r} is not index:value with an index up to "
            f"{limits.SPARSE_COLUMNS:,}. Correct it."
        )
    return int(index), _number(value, line)
