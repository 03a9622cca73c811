"""The checks that hold cvxpy's answers against each other and against the proven optimum."""

from __future__ import annotations

import math

import numpy as np

from cvxsvm.crosscheck.checks import INCONCLUSIVE, VERIFIED, Check, between, statements
from cvxsvm.crosscheck.runs import Run, shortfalls
from cvxsvm.floats.distance import Yardstick
from cvxsvm.floats.solutions import objective_factor
from cvxsvm.problem import Problem


def compare(runs: dict[str, Run], proven: Yardstick, soft: Problem, tol: float) -> list[Check]:
    """All but `hard_margin_limit`. `soft` is the problem that the soft forms were given."""
    optimum, found = proven.optimum, {name: run.solution for name, run in runs.items()}
    values = [
        s.objective * objective_factor(name, soft) for name, s in found.items() if s.objective
    ]
    shared = between(found["soft_margin"], found["dual"], optimum.problem, proven)
    shared["equal_objectives"] = np.ptp([*values, optimum.objective]) / optimum.objective

    checks = []
    for name, statement in statements(optimum.problem).items():
        tolerance = statement.tolerance(tol)
        own = {program: _residual(runs[program], name) for program in statement.programs}
        residual = float(max(shared.get(name, 0), *own.values()))
        status, note = VERIFIED, ""
        if not optimum.is_narrow:
            status, note = INCONCLUSIVE, "The optimum's enclosure is too wide to compare with."
        elif not residual <= tolerance:
            # Where only a difference between two answers is too large, blame the farther one.
            farthest = max(own, key=lambda k: _residual(runs[k], "same_classifier"))
            blamed = [program for program in own if own[program] > tolerance] or [farthest]
            status, note = INCONCLUSIVE, shortfalls(runs[program] for program in blamed)
        checks.append(
            Check(name, statement.text, statement.scale, residual, tolerance, status, note)
        )
    return checks


def _residual(run: Run, check: str) -> float:
    return math.inf if run.solution.objective is None else run.residuals.get(check, 0)
