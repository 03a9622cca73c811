"""A few points on which one of a model's programs, solved exactly, is not that model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from cvxsvm.core.exceptions import InputError, NotSeparableError
from cvxsvm.core.result import Block, Result
from cvxsvm.core.text import letter, show
from cvxsvm.crosscheck.small_cases import Case, Variant, cases, search
from cvxsvm.crosscheck.theorem import Theorem
from cvxsvm.lagrangian import w_from_alpha
from cvxsvm.models.model import Model
from cvxsvm.models.optimum import ExactValues
from cvxsvm.models.svm import Problem
from cvxsvm.programs.errors import NotConvex
from cvxsvm.programs.reading import value_at
from cvxsvm.programs.solving import solve_exactly
from cvxsvm.solver.kernels import Linear, Precomputed

CLOSEST_STEP_FIRST = "read", "hinge", "dual", "hard_margin", "w_from_alpha", "categories"
_confirmed: set[object] = set()  # pairs of a primal and a dual on which the search found nothing


@dataclass(frozen=True, repr=False)
class Refutation(Result):
    """`program` is not the model on `counterexample`. `message` names the term that differs."""

    program: str
    message: str
    counterexample: Model

    def blocks(self) -> list[Block]:
        return [self.message, *self.counterexample.blocks()]


def refute(problem: Model, theorem: Theorem) -> Refutation | None:
    """An exact counterexample to one of the model's programs, if a search finds one."""
    failed = [step for step in theorem.steps if not step]
    failed.sort(key=lambda step: CLOSEST_STEP_FIRST.index(step.name))
    suspects = {name: step.faults[0] for step in reversed(failed) for name in step.programs}
    if suspects:
        return search(_plain_cases(), partial(_refutation, problem, suspects))
    if isinstance(problem, Problem):  # Its theorem also ties the programs to w and the categories.
        return None
    # A slip that a primal and its dual share leaves them each other's dual, so a few are tried.
    programs = type(problem).primal, type(problem).dual
    if programs in _confirmed:
        return None
    suspects = dict.fromkeys(problem.programs(), f"it is not the {problem.title}")
    found = search(_plain_cases()[::5], partial(_refutation, problem, suspects))
    if found is None:
        _confirmed.add(programs)
    return found


def _plain_cases() -> list[Case]:
    return [case for case in cases(Variant()) if case.generic and case.divides_exactly]


def _refutation(like: Model, suspects: Mapping[str, str], case: Case) -> Refutation | None:
    for small in _posed_like(like, case):
        for name, problem in _programs_on(small):
            if name in suspects and (contradiction := _contradiction(name, problem)):
                message = f"{name} is wrong: {suspects[name]}.\nOn these points {contradiction}."
                return Refutation(name, message, problem)
    return None


def _posed_like(like: Model, case: Case) -> Iterator[Model]:
    """Without weights and then with them. Their sum is a power of two, so nothing is rounded."""
    X, y, C = case.problem.X, case.problem.y, case.problem.C
    weights: list[Any] = [None] if case.divides_exactly else []
    if len(y) == 4:
        weights.append(case.weights)
    if len(y) == 8:
        weights.append(case.weights + np.array([0, 0, 0, 0, 1, -1, 1, -1]))
    numbers = {name: C if name == "C" else 1 / 2 if C < 1 else 1 / 4 for name in like.parameters}
    for sample_weight in weights:
        columns = {"y": y, "t": case.targets, "sample_weight": sample_weight}
        own = {name: columns[name] for name in like.columns()}
        try:
            yield like.replace(X=X, kernel=Linear(), **own, **numbers)
        except InputError:  # such as a ν that is infeasible for these labels
            continue


def _programs_on(small: Model) -> Iterator[tuple[str, Model]]:
    yield from ((name, small) for name in small.programs() if name != "hard_margin")
    if isinstance(small, Problem):
        yield from ((name, small.replace(C=math.inf)) for name in ("hard_margin", "dual"))
        # Under a kernel only the dual's numbers are exact, since the others' features are rounded.
        yield "dual", small.replace(X=small.X @ small.X.T, kernel=Precomputed())


def _contradiction(name: str, problem: Model) -> str | None:
    """How the program's exact answer differs from the proven optimum, in words."""
    try:
        best = problem.solve().exact
    except NotSeparableError:
        return None
    value = best.objective
    if name == "hinge":
        value /= problem.exact.C * problem.shape[0]
    try:
        program = problem.programs()[name](problem).program
        try:
            solution = solve_exactly(program)
        except NotConvex:
            return _at_the_optimum(program, best, value)
    except Exception:  # A program that cannot be built or judged is no counterexample.
        return None

    if solution.value is None:
        return f"it is {solution.status}, but the {problem.title}'s value is {show(value)}"
    if solution.value != value:
        return f"its optimal value is {_beside(solution.value, value)}"
    found: dict[str, Any] = {
        variable.name(): solution[variable] for variable in program.variables()
    }
    if "alpha" in found and isinstance(problem, Problem) and best.w is not None:
        found["w"] = w_from_alpha(problem.exact.X, problem.y, found["alpha"])
    if "w" in found and tuple(np.ravel(found["w"])) != best.w:
        return f"it has w = {show(found['w'])}, not {show(best.w)}"
    for offset in problem.offsets:
        low, high = getattr(best, f"{offset}_interval")
        if offset in found and not low <= found[offset] <= high:
            return f"it has {letter(offset)} = {_beside(found[offset], getattr(best, offset))}"
    return None


def _at_the_optimum(program: cp.Problem, best: ExactValues, value: Fraction) -> str | None:
    """A program that is not convex cannot be solved, but the optimum can be put into it."""
    point = {variable: getattr(best, variable.name()) for variable in program.variables()}
    found = value_at(program.objective.expr, point)
    return None if found == value else f"its value at the true optimum is {_beside(found, value)}"


def _beside(found: Any, expected: Fraction) -> str:
    if show(found) == show(expected):
        return f"off by {show(found - expected, 3)} from {show(expected)}"
    return f"{show(found)}, not {show(expected)}"
