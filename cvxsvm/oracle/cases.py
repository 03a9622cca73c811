"""Choosing the conformance cases that apply to a solver, and exporting them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from cvxsvm.errors import InputError, NotSeparableError
from cvxsvm.files import output
from cvxsvm.files.models import CASE_FORMAT
from cvxsvm.files.reading.libsvm import libsvm_text
from cvxsvm.kernels import KERNEL_NAMES, kernel_name
from cvxsvm.oracle import catalogue, slow_cases
from cvxsvm.problem import Problem
from cvxsvm.svm.solve import solved


@dataclass(frozen=True)
class Case:
    name: str
    exposes: str
    problem: Problem

    def __repr__(self) -> str:
        return f"Case({self.name}: {self.exposes})"


def cases(
    *,
    kernels: Iterable[str] = ("linear",),
    hard_margin: bool = False,
    sample_weight: bool = False,
    ill_scaled: bool = False,
    large: bool = False,
    loss: str = "hinge",
    intercept: str = "free",
) -> list[Case]:
    """The cases for a solver that supports these things. Each flag adds cases to the default.

    >>> [max(len(case.problem.y) for case in cases(large=large)) for large in (False, True)]
    [500, 5000]
    """
    names = {kernel_name(k) for k in ([kernels] if isinstance(kernels, str) else kernels)}
    if not names:
        raise InputError(f"kernels is empty. Name some of {', '.join(KERNEL_NAMES)}.")
    return [
        case
        for case in _all(bool(ill_scaled), bool(large), loss, intercept)
        if case.problem.kernel.name in names
        and (sample_weight or (case.problem.sample_weight == 1).all())
        and (not case.problem.is_hard or (hard_margin and _has_optimum(case.problem)))
    ]


def _all(ill_scaled: bool, large: bool, loss: str, intercept: str) -> list[Case]:
    groups = [catalogue.standard, catalogue.weighted, catalogue.hard, catalogue.kernelised]
    groups += [catalogue.ill_scaled] * ill_scaled + [slow_cases.slow] + [slow_cases.large] * large
    return [case for group in groups for case in _built(group, loss, intercept)]


@cache  # so that each problem is solved once, however many solvers are tested
def _built(group: Callable[[], Iterable[catalogue.Entry]], loss: str, intercept: str) -> list[Case]:
    return [
        Case(name, exposes, Problem(X, y, loss=loss, intercept=intercept, **options))
        for name, exposes, X, y, options in group()
    ]


def hard_margins(intercept: str) -> list[Case]:
    """The standard cases that are separable, each with C = ∞."""
    standard = _built(catalogue.standard, "hinge", intercept)
    hard = [replace(case, problem=case.problem.replace(C=math.inf)) for case in standard]
    return [case for case in hard if _has_optimum(case.problem)]


def all_names() -> set[str]:
    return {case.name for case in _all(ill_scaled=True, large=True, loss="hinge", intercept="free")}


def _has_optimum(problem: Problem) -> bool:
    try:
        solved(problem)
    except NotSeparableError:
        return False
    return True


def export(chosen: list[Case], folder: Path) -> None:
    """Write NAME.libsvm and NAME.json for each case. docs/oracle.md has the format."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another."
        ) from None
    for case in chosen:
        problem, data = case.problem, folder / f"{case.name}.libsvm"
        record = {
            "format": CASE_FORMAT,
            "version": 1,
            "name": case.name,
            "exposes": case.exposes,
            "data": data.name,
            "C": "inf" if problem.is_hard else problem.C,
            "kernel": {"name": problem.kernel.name, **vars(problem.kernel)},
            "sample_weight": problem.sample_weight.tolist(),
            "loss": problem.loss,
            "intercept": problem.intercept,
            **solved(problem).to_dict(),
        }
        output.write(data, _data_text(problem).encode())
        output.write(data.with_suffix(".json"), f"{output.to_json(record, indent=1)}\n".encode())


def _data_text(problem: Problem) -> str:
    if problem.kernel.has_coordinates:
        return libsvm_text(problem.exact.X, problem.y)
    # For a precomputed kernel LIBSVM wants a serial number, and no gaps.
    rows = (" ".join(f"{j}:{v!r}" for j, v in enumerate(row, 1)) for row in problem.X.tolist())
    return "".join(f"{y:+.0f} 0:{i} {row}\n" for i, (y, row) in enumerate(zip(problem.y, rows), 1))
