"""When the theorem fails: a few points on which a program, solved exactly, is not the SVM."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import cvxpy as cp
import numpy as np

from cvxsvm.crosscheck.theorem import Theorem
from cvxsvm.errors import NotSeparableError
from cvxsvm.floats.solutions import builder
from cvxsvm.kernels import Precomputed
from cvxsvm.lagrangian import w_from_alpha
from cvxsvm.optimum import ExactValues
from cvxsvm.problem import Problem
from cvxsvm.programs.errors import NotConvex
from cvxsvm.programs.solving import solve_exactly
from cvxsvm.programs.values import value_at
from cvxsvm.svm.solve import solve
from cvxsvm.tables import Block, show

TRIES = 24
CLOSEST_STEP_FIRST = "read", "hinge", "dual", "hard_margin", "w_from_alpha", "categories"


@dataclass(frozen=True)
class Refutation:
    """`program` is not the SVM on `counterexample`. `message` names the term that differs."""

    program: str
    message: str
    counterexample: Problem

    def blocks(self) -> list[Block]:
        return [self.message, *self.counterexample.blocks()]

    def to_dict(self) -> dict[str, Any]:
        problem = self.counterexample
        points = {
            "X": problem.X.tolist(),
            "y": problem.y.tolist(),
            "C": "inf" if problem.is_hard else problem.C,
            "sample_weight": problem.sample_weight.tolist(),
            "kernel": problem.kernel.name,
        }
        return {"program": self.program, "message": self.message, "counterexample": points}


def refute(theorem: Theorem) -> Refutation | None:
    """An exact counterexample to a program that a failed step involves, if a search finds one."""
    failed = [step for step in theorem.steps if not step]
    failed.sort(key=lambda step: CLOSEST_STEP_FIRST.index(step.name))
    suspects = {name: step.faults[0] for step in reversed(failed) for name in step.programs}
    for soft in _small_problems(theorem.loss, theorem.intercept):
        for name, problem in _programs_on(soft):
            if name in suspects and (contradiction := _contradiction(name, problem)):
                message = f"{name} is wrong: {suspects[name]}.\nOn these points {contradiction}."
                return Refutation(name, message, problem)
    return None


def _small_problems(loss: str, intercept: str) -> Iterator[Problem]:
    """Whole numbers, with m, C and the weights powers of two: no symbol's value is rounded."""
    rng = random.Random(0)
    for k in range(TRIES):
        m, d = (2, 4, 4, 8)[4 * k // TRIES], (1, 2, 4)[k % 3]
        X = [[rng.randint(-2, 3) for _ in range(d)] for _ in range(m)]
        y = [1, -1, *rng.choices([1, -1], k=m - 2)]
        C = rng.choice([1 / 32, 1 / 4, 2, 8])
        weights = [2, 1, *rng.choices([0, 1 / 2, 2], k=m - 2)] if k >= TRIES // 2 else None
        yield Problem(X, y, C, sample_weight=weights, loss=loss, intercept=intercept)


def _programs_on(soft: Problem) -> Iterator[tuple[str, Problem]]:
    hard = soft.replace(C=math.inf)
    yield from ((name, soft) for name in ("soft_margin", "dual", "hinge"))
    yield from ((name, hard) for name in ("hard_margin", "dual"))
    # Under a kernel only the dual's numbers are exact, since the others' features are rounded.
    yield "dual", soft.replace(X=soft.X @ soft.X.T, kernel=Precomputed())


def _contradiction(name: str, problem: Problem) -> str | None:
    """How the program's exact answer differs from the proven optimum, in words."""
    try:
        svm = solve(problem).exact
    except NotSeparableError:
        return None
    assert svm is not None
    value = svm.objective
    if name == "hinge":
        value /= problem.exact.C * len(problem.y)
    try:
        program = builder(name, problem)(problem).program
        try:
            solution = solve_exactly(program)
        except NotConvex:
            return _at_the_optimum(program, svm, value)
    except Exception:  # a program that cannot be built or judged is no counterexample
        return None

    if solution.value is None:
        return f"it is {solution.status}, but the SVM's value is {show(value)}"
    if solution.value != value:
        return f"its optimal value is {_beside(solution.value, value)}"
    found: dict[str, Any] = {
        variable.name(): solution[variable] for variable in program.variables()
    }
    if "alpha" in found and svm.w is not None:
        found["w"] = w_from_alpha(problem.exact.X, problem.y, found["alpha"])
    if "w" in found and tuple(np.ravel(found["w"])) != svm.w:
        return f"it has w = {show(found['w'])}, not {show(svm.w)}"
    if "b" in found and not svm.b_interval[0] <= found["b"] <= svm.b_interval[1]:
        return f"it has b = {_beside(found['b'], svm.b)}"
    return None


def _at_the_optimum(program: cp.Problem, svm: ExactValues, value: Fraction) -> str | None:
    """A program that is not convex cannot be solved, but the SVM's optimum can be put into it."""
    point = {variable: getattr(svm, variable.name()) for variable in program.variables()}
    found = value_at(program.objective.expr, point)
    return None if found == value else f"its value at the SVM's optimum is {_beside(found, value)}"


def _beside(found: Any, expected: Fraction) -> str:
    if show(found) == show(expected):
        return f"off by {show(found - expected, 3)} from {show(expected)}"
    return f"{show(found)}, not {show(expected)}"
