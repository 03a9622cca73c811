"""Choosing the conformance cases that apply to a solver, and exporting them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cvxsvm.dispatch import solved
from cvxsvm.errors import InputError, NotSeparableError
from cvxsvm.files import output
from cvxsvm.files.models import CASE_FORMAT
from cvxsvm.files.reading.libsvm import libsvm_text
from cvxsvm.inputs import require_choice
from cvxsvm.kernels import KERNEL_NAMES, kernel_name
from cvxsvm.oracle import catalogue, slow_cases
from cvxsvm.oracle.relatives.catalogue import GROUPS
from cvxsvm.problem import Problem
from cvxsvm.relatives import SVR, NuSVC, NuSVR, OneClass
from cvxsvm.relatives.base import Relative
from cvxsvm.relatives.regression import Regression

AnyProblem = Problem | Relative
RELATIVES: dict[str, Any] = {kind.model: kind for kind in (SVR, NuSVR, NuSVC, OneClass)}


@dataclass(frozen=True)
class Case:
    name: str
    exposes: str
    problem: Any  # a Problem, or with model= a relative

    def __repr__(self) -> str:
        return f"Case({self.name}: {self.exposes})"


def cases(
    *,
    model: str = "svm",
    kernels: Iterable[str] = ("linear",),
    hard_margin: bool = False,
    sample_weight: bool = False,
    ill_scaled: bool = False,
    large: bool = False,
    loss: str = "hinge",
    intercept: str = "free",
) -> list[Case]:
    """The cases for a solver that supports these things. Each flag adds cases to the default.

    `model` is "svm", or one of the relatives: "svr", "nu_svr", "nu_svc" or "one_class".

    >>> [max(len(case.problem.y) for case in cases(large=large)) for large in (False, True)]
    [500, 5000]
    """
    names = {kernel_name(k) for k in ([kernels] if isinstance(kernels, str) else kernels)}
    if not names:
        raise InputError(f"kernels is empty. Name some of {', '.join(KERNEL_NAMES)}.")
    require_choice("model", model, ("svm", *RELATIVES))
    if model == "svm":
        known = _all(bool(ill_scaled), bool(large), loss, intercept)
    elif hard_margin or ill_scaled or large or (loss, intercept) != ("hinge", "free"):
        raise InputError(f"The cases of {model} are chosen by kernel and sample_weight alone.")
    else:
        known = _of_relative(model)
    return [
        case
        for case in known
        if case.problem.kernel.name in names
        and (sample_weight or (case.problem.sample_weight == 1).all())
        and (
            model != "svm"
            or not case.problem.is_hard
            or (hard_margin and _has_optimum(case.problem))
        )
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


@cache
def _of_relative(model: str) -> list[Case]:
    return [
        Case(f"{model}_{name}", exposes, RELATIVES[model](*data, **options))
        for name, exposes, data, options in GROUPS[model]()
    ]


def hard_margins(intercept: str) -> list[Case]:
    """The standard cases that are separable, each with C = ∞."""
    standard = _built(catalogue.standard, "hinge", intercept)
    hard = [replace(case, problem=case.problem.replace(C=math.inf)) for case in standard]
    return [case for case in hard if _has_optimum(case.problem)]


def all_names() -> set[str]:
    own = _all(ill_scaled=True, large=True, loss="hinge", intercept="free")
    return {case.name for group in (own, *map(_of_relative, RELATIVES)) for case in group}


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
            "version": 2 if isinstance(problem, Relative) else 1,
            "name": case.name,
            "exposes": case.exposes,
            "data": data.name,
            **_settings(problem),
            **solved(problem).to_dict(),
        }
        del record["is_narrow"]  # it is no part of the format
        output.write(data, _data_text(problem).encode())
        output.write(data.with_suffix(".json"), f"{output.to_json(record, indent=1)}\n".encode())


def _settings(problem: AnyProblem) -> dict[str, object]:
    shared = {
        "kernel": {"name": problem.kernel.name, **vars(problem.kernel)},
        "sample_weight": problem.sample_weight.tolist(),
    }
    if isinstance(problem, Relative):
        return {name: getattr(problem, name) for name in problem.parameters} | shared
    C = "inf" if problem.is_hard else problem.C
    return {"C": C, **shared, "loss": problem.loss, "intercept": problem.intercept}


def _data_text(problem: AnyProblem) -> str:
    y = getattr(problem, "y", np.ones(len(problem.X)))
    if problem.kernel.has_coordinates:
        rows = [line.partition(" ")[2] for line in libsvm_text(problem.exact.X, y).splitlines()]
    else:  # for a precomputed kernel LIBSVM wants a serial number, and no gaps
        numbered = ([i, *row] for i, row in enumerate(problem.X.tolist(), 1))
        rows = [" ".join(f"{j}:{v!r}" for j, v in enumerate(row)) for row in numbered]
    first = problem.t.tolist() if isinstance(problem, Regression) else [f"{v:+.0f}" for v in y]
    return "".join(f"{field} {row}\n" for field, row in zip(first, rows))
