"""`cvxsvm cases --export`: write the cases for a solver in another language."""

from __future__ import annotations

from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.rationals import Array
from cvxsvm.files import output
from cvxsvm.models.model import Model
from cvxsvm.models.multiclass import Multiclass
from cvxsvm.models.regression import Regression
from cvxsvm.oracle.cases import Case
from cvxsvm.oracle.model_files import CASE_FORMAT
from cvxsvm.oracle.pairs import probes_between

NEW_POINTS = 40
CASE = output.Kind("an exported case", lambda file: bool(output.record(file, CASE_FORMAT)))


def export(chosen: list[Case], folder: Path) -> None:
    """Write NAME.libsvm and NAME.json for each case. docs/formats.md has the format."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another."
        ) from None
    kinds: dict[Path, output.Kind] = {}
    contents: dict[Path, bytes] = {}
    for case in chosen:
        data, key = folder / f"{case.name}.libsvm", folder / f"{case.name}.json"
        contents[data] = _data_text(case.problem).encode()
        # The data go first, since the older case is what vouches for the older data.
        kinds |= {data: _data_kind(data, contents[data]), key: CASE}
    _require_writable(kinds)
    contents |= {folder / f"{case.name}.json": _record(case) for case in chosen}
    _require_writable(kinds)  # A file may have appeared while the cases were solved.
    for path, kind in kinds.items():
        output.write(path, kind, contents[path])


def _require_writable(kinds: dict[Path, output.Kind]) -> None:
    for path, kind in kinds.items():
        output.require_writable(path, kind)


def _data_kind(path: Path, content: bytes) -> output.Kind:
    """LIBSVM data bear no mark of ours, so they must be the same, or fit the case beside them."""

    def fits(file: BinaryIO) -> bool:
        if file.read(len(content) + 1) == content:
            return True
        if not (beside := path.with_suffix(".json")).is_file():
            return False
        with beside.open("rb") as key:
            case = output.record(key, CASE_FORMAT)
        if case.get("data") != path.name or not isinstance(case.get("sample_weight"), list):
            return False
        file.seek(0)
        return sum(1 for _ in file) == len(case["sample_weight"])

    return output.Kind("an exported case's data", fits)


def _record(case: Case) -> bytes:
    record = {
        "format": CASE_FORMAT,
        "version": 1 if case.problem.model == "svm" else 2,
        "name": case.name,
        "exposes": case.exposes,
        "data": f"{case.name}.libsvm",
        **_settings(case.problem),
        "features": case.problem.shape[1],
        "new_points": _new_points(case.problem).tolist(),
        **case.problem.solved().to_dict(),
    }
    record.pop("is_narrow", None)  # it is no part of the format
    return f"{output.to_json(record, indent=1)}\n".encode()


def _new_points(problem: Any) -> Array:
    """Some of those at which an audit calls a solver's functions."""
    if isinstance(problem, Multiclass):
        return probes_between(problem.X[problem.has_weight])[0][-NEW_POINTS:]
    return problem.solved().optimal_set.probes.new[:NEW_POINTS]


def _settings(problem: Model) -> dict[str, object]:
    numbers = {name: getattr(problem, name) for name in problem.parameters}
    choices = {
        name: value for name, value in problem.options().items() if name in ("loss", "intercept")
    }
    if isinstance(problem, Regression) and choices:  # its `intercept` is the optimum's number
        choices = {"intercept_kind": problem.intercept}
    return {
        **{name: "inf" if value == np.inf else value for name, value in numbers.items()},
        "kernel": {"name": problem.kernel.name, **vars(problem.kernel)},
        "sample_weight": problem.sample_weight.tolist(),
        **choices,
    }


def _data_text(problem: Model | Multiclass) -> str:
    y = problem.labels if isinstance(problem, Multiclass) else problem.signs
    if problem.kernel.has_coordinates:
        rows = list(map(_pairs, problem.X.tolist()))
    else:  # for a precomputed kernel LIBSVM wants a serial number, and no gaps
        numbered = ([i, *row] for i, row in enumerate(problem.X.tolist(), 1))
        rows = [" ".join(f"{j}:{v!r}" for j, v in enumerate(row)) for row in numbered]
    first = problem.t.tolist() if isinstance(problem, Regression) else [f"{v:+.0f}" for v in y]
    return "".join(f"{field} {row}\n" for field, row in zip(first, rows))


def _pairs(row: list[float]) -> str:
    """With every digit. The last column is written even if it is 0, or its index would be lost."""
    kept = [(j, value) for j, value in enumerate(row, 1) if value or j == len(row)]
    return " ".join(f"{j}:{Decimal(value + 0.0):f}" for j, value in kept)
