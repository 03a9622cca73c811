"""The answer for a precomputed matrix that is a kernel matrix only up to rounding."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from cvxsvm.errors import CvxsvmError
from cvxsvm.kkt import Category, categorise
from cvxsvm.problem import Problem
from cvxsvm.proof.optimum import Optimum
from cvxsvm.rationals import Array, Rationals

UNPROVEN = "the matrix is symmetric and positive semidefinite only up to rounding"


def no_certificate() -> NoReturn:
    raise CvxsvmError(
        f"There is no certificate, since {UNPROVEN}. Name the kernel in place of precomputing "
        "it, or make the matrix symmetric and add a little to its diagonal."
    )


class NumericalOptimum(Optimum):
    """The optimum on rounded features of K, with its gap recomputed from K itself in floats."""

    proof = "numerical"

    def __init__(self, problem: Problem, nearby: Optimum) -> None:
        self.problem, self._nearby = problem, nearby
        self.w, self.b, self.b_interval = None, nearby.b, nearby.b_interval
        alpha, active = nearby.alpha, problem.active
        c = alpha * problem.y
        norm = c @ problem.gram @ c + self.b**2 * (problem.intercept == "penalized")
        dual = alpha.sum() - norm / 2
        if problem.is_hard:
            least = self.margins[active].min()
            primal = norm / 2 / least**2 if least > 0 else np.inf
        else:
            slack = np.maximum(0, 1 - self.margins)
            primal = norm / 2 + problem.costs @ (slack**2 if problem.is_squared else slack)
        if problem.is_squared:
            dual -= (alpha[active] ** 2 / problem.costs[active]).sum() / 4
        if not np.isfinite([dual, primal]).all():
            dual, primal = nearby.objective, np.inf
        self.objective = float(dual)
        self.objective_bounds = float(min(dual, primal)), float(max(dual, primal))
        self.remark = (
            f"{UNPROVEN}; the relative gap is {np.divide(abs(primal - dual), abs(dual)):.0e}"
        )

    @cached_property
    def alpha(self) -> Array:
        return self._nearby.alpha

    @cached_property
    def norm(self) -> float:
        return self._nearby.norm

    @cached_property
    def categories(self) -> tuple[Category, ...]:
        """Those of the nearby problem, where they stand well clear of rounding."""
        clear = max(1e-7, 100 * np.abs(self.margins - self._nearby.margins).max())
        one, zero = (
            np.where(abs(v) > clear, np.sign(v), np.nan) for v in (self.margins - 1, self.margins)
        )
        room = np.minimum(self.alpha, self.problem.upper - self.alpha)
        if not self.problem.is_squared:
            one[room > clear * self.alpha.max()] = 0
        never = np.zeros(len(room), dtype=bool)
        return categorise(self.problem.active, never, never, one, zero)

    def _decide(self, points: Rationals) -> Array:
        return points.floats @ (self.alpha * self.problem.y) + self.b

    def certificate(self) -> dict[str, Any]:
        no_certificate()
