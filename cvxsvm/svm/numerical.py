"""The answer for a precomputed matrix that is a kernel matrix only up to rounding."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from cvxsvm.errors import CvxsvmError
from cvxsvm.gram.base import Decisions, Estimate, Function
from cvxsvm.kkt import Category, categorise
from cvxsvm.optimum import Optimum
from cvxsvm.problem import Problem
from cvxsvm.qp.form import StandardForm
from cvxsvm.rationals import Array, Rationals, frozen
from cvxsvm.svm.reduction import standard_form
from cvxsvm.vectors import Vector

UNPROVEN = "the matrix is symmetric and positive semidefinite only up to rounding"


def no_certificate() -> NoReturn:
    raise CvxsvmError(
        f"There is no certificate, since {UNPROVEN}. Name the kernel in place of precomputing "
        "it, or make the matrix symmetric and add a little to its diagonal."
    )


class _FloatExpansion(Function):
    def __init__(self, c: Array, b: float) -> None:
        self.c, self.b = c, b

    def decide(self, points: Rationals) -> Decisions:
        values = points.floats @ self.c + self.b
        return Decisions(values, np.sign(values))

    def estimate(self, points: Rationals) -> Estimate:
        return Estimate(self.decide(points).values, 0.0)


class NumericalOptimum(Optimum):
    """The optimum on rounded features of K, with its gap recomputed from K itself in floats."""

    proof = "numerical"
    _nearby: Optimum
    _form: StandardForm
    _primal: float

    def __init__(self, problem: Problem, nearby: Optimum) -> None:
        vars(self).update(problem=problem, _nearby=nearby, _form=standard_form(problem))
        vars(self).update(w=None, b=nearby.b, b_interval=nearby.b_interval)
        with np.errstate(all="ignore"):
            dual, primal = self._objectives()
        if not np.isfinite([dual, primal]).all():
            dual, primal = nearby.objective, np.inf
        vars(self).update(objective=dual, _primal=primal)

    @cached_property
    def objective_bounds(self) -> tuple[float, float]:
        return min(self.objective, self._primal), max(self.objective, self._primal)

    def _objectives(self) -> tuple[float, float]:
        """The dual's value and the primal's, as in `qp/enclosure.py`."""
        form, c = self._form, self.alpha * self.problem.y
        alpha, margins, D = self.alpha[form.rows], self.margins[form.rows], form.D.floats
        norm = c @ self.problem.gram @ c + form.gram.constant * self.b**2
        dual = float(alpha.sum() - (norm + D @ alpha**2) / 2)
        if form.is_hard.any():
            return dual, float(norm / 2 / max(margins.min(), 0) ** 2)
        slacks = np.maximum(0, 1 - margins)
        best = np.where(form.has_upper, form.upper, slacks / D)
        return dual, float(norm / 2 + slacks @ best - D @ best**2 / 2)

    @cached_property
    def _f(self) -> Function:
        return _FloatExpansion(self.alpha * self.problem.y, self.b)

    @cached_property
    def alpha(self) -> Array:
        return self._nearby.alpha

    @cached_property
    def norm(self) -> float:
        return self._nearby.norm

    @cached_property
    def width(self) -> float:
        return self._nearby.width

    @cached_property
    def margins(self) -> Array:
        return frozen(self.problem.y * self._f.decide(self.problem.exact.points).values + 0.0)

    @cached_property
    def categories(self) -> Vector[Category]:
        """Those of the nearby problem, where they stand well clear of rounding."""
        clear = max(1e-7, 100 * np.abs(self.margins - self._nearby.margins).max())
        one, zero = (
            np.where(abs(v) > clear, np.sign(v), np.nan) for v in (self.margins - 1, self.margins)
        )
        form, alpha = self._form, self.alpha[self._form.rows]
        is_free = np.minimum(alpha, form.upper - alpha) > clear * alpha.max()
        one[form.rows[is_free & ~form.has_diagonal]] = 0
        never = np.zeros(len(one), dtype=bool)
        return categorise(self.problem.has_weight, never, never, one, zero)

    def certificate(self) -> dict[str, Any]:
        no_certificate()
