"""A solution of the standard form, in the SVM's own terms."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq

from cvxsvm import limits
from cvxsvm.errors import CvxsvmError
from cvxsvm.files import certificate
from cvxsvm.gram.base import Function, Refining
from cvxsvm.kkt import Category, categorise
from cvxsvm.optimum import ExactValues, Fractions, Optimum
from cvxsvm.problem import Problem
from cvxsvm.qp.approximate import EnclosedSolution
from cvxsvm.qp.exact import ExactSolution
from cvxsvm.qp.ranges import alpha_ranges
from cvxsvm.qp.solution import Solution
from cvxsvm.rationals import (
    EPS,
    Array,
    frozen,
    root_above,
    to_float,
    to_floats,
    to_fmpq,
    to_fraction,
)
from cvxsvm.svm.reduction import by_row, intercept_range
from cvxsvm.vectors import Vector


class ProvenOptimum(Optimum):
    """On a training row, f is the solution's score plus its multiplier, `_solution.b[0]`."""

    _solution: Solution

    def __init__(self, problem: Problem, solution: Solution) -> None:
        vars(self).update(problem=problem, _solution=solution)
        low, high = (self._denoised(b) for b in intercept_range(solution))
        w = solution.function(self._b).w.entries() if problem.is_linear else None
        vars(self).update(
            objective=to_float(solution.value),
            w=None if w is None else to_floats(w),
            b=to_float(self._b),
            b_interval=(to_float(low), to_float(high)),
        )

    def _denoised(self, value: fmpq) -> fmpq:
        return value

    @cached_property
    def objective_bounds(self) -> tuple[Fraction, Fraction | float]:
        return self._solution.objective_bounds

    @cached_property
    def _b(self) -> fmpq:
        return self._denoised(intercept_range(self._solution).middle)

    @cached_property
    def _f(self) -> Function:
        return self._solution.function(self._b)

    def _alpha_fractions(self) -> Fractions:
        alpha = by_row(self._solution.form, self._solution.alpha(), fmpq(0))
        return Vector(map(to_fraction, alpha))

    @cached_property
    def alpha(self) -> Array:
        return frozen(by_row(self._solution.form, self._solution.rounded_alpha()))

    @cached_property
    def norm(self) -> float:
        return self._solution.norm()

    @cached_property
    def _w_squared(self) -> fmpq:
        point = self._solution.point
        squared = point.form.gram.norm_squared(self._solution.scores.w, point.support)
        return squared - point.form.gram.constant * intercept_range(self._solution).middle ** 2

    @cached_property
    def width(self) -> float:
        return to_float(2 / root_above(self._w_squared)) if self._w_squared > 0 else math.inf

    @cached_property
    def alpha_unique(self) -> bool | None:
        return self._solution.alpha_unique()

    @cached_property
    def categories(self) -> Vector[Category]:
        solution, form = self._solution, self._solution.form
        against_one = -solution.slack_signs()  # the slack is 1 − margin
        against_zero = form.signs * solution.signs(form.rows, solution.b[0])
        facts = *solution.at_bounds(), against_one, against_zero
        return categorise(self.problem.has_weight, *(by_row(form, values) for values in facts))


class ExactOptimum(ProvenOptimum):
    proof = "exact"
    _solution: ExactSolution

    @cached_property
    def exact(self) -> ExactValues:
        low, high = map(to_fraction, intercept_range(self._solution))
        return ExactValues(
            self._solution.objective,
            (low, high),
            w=self._w_fractions,
            alpha=self._alpha_fractions,
            margins=self._margin_fractions,
            w_squared=lambda: to_fraction(self._w_squared),
        )

    @cached_property
    def alpha_range(self) -> Vector[tuple[Fraction, Fraction]]:
        solution, ranges = self._solution, [(alpha, alpha) for alpha in self.exact.alpha]
        if not self.alpha_unique:
            for k, (low, high) in alpha_ranges(solution.point, solution.slack_signs() == 0).items():
                ranges[solution.form.rows[k]] = to_fraction(low), to_fraction(high)
        return Vector(ranges)

    def _proven_sign(self, row: int) -> int:
        return int(self._solution.signs(np.array([row]), self._solution.b[0])[0])

    def _w_fractions(self) -> Fractions | None:
        return None if self.w is None else Vector(map(to_fraction, self._f.w.entries()))

    def _margin_fractions(self) -> Fractions:
        f = self._solution.scores.exact(np.arange(len(self.problem.y))) + self._solution.b[0]
        return Vector(map(to_fraction, f * self.problem.y.astype(int)))

    @cached_property
    def support(self) -> Array:
        return frozen(self._solution.form.rows[self._solution.point.positive()])

    def _margins_less(self, level: int, rows: Array) -> Array:
        """y_i f(x_i) − level, correctly rounded."""
        scores, b, values = self._solution.scores, self._solution.b[0], np.zeros(len(rows))
        for label in (1, -1):
            side = self.problem.y[rows] == label
            values[side] = label * scores.rounded(rows[side], b - label * level)
        return values

    @cached_property
    def margins(self) -> Array:
        return frozen(self._margins_less(0, np.arange(len(self.problem.y))) + 0.0)

    @cached_property
    def xi(self) -> Array:
        xi = np.zeros(len(self.problem.y))
        # Rounding the margin first would lose a slack of 1e-20.
        xi[self.support] = 0.0 - self._margins_less(1, self.support)
        return frozen(xi)

    @cached_property
    def near_ties(self) -> Array:
        problem, scores, b = self.problem, self._solution.scores, self._solution.b[0]
        if self.w is None:
            size = np.abs(problem.y * self.margins - self.b).max()
        elif problem.is_sparse:
            size = abs(problem.stored_X).max(axis=0).toarray().ravel() @ abs(self.w)
        else:
            size = np.maximum(problem.X.max(axis=0), -problem.X.min(axis=0)) @ abs(self.w)
        is_near = np.zeros(len(problem.y), dtype=bool)
        if 0 < size < 1e300:
            rounding = to_fmpq(16 * EPS * size)
            for f, among in ((0, problem.y != 0), (1, problem.y > 0), (-1, problem.y < 0)):
                rows = np.flatnonzero(among & problem.has_weight)
                rows = rows[scores.signs(rows, b - f + rounding) > 0]
                rows = rows[scores.signs(rows, b - f - rounding) < 0]
                is_near[rows[scores.signs(rows, b - f) != 0]] = True
        return frozen(np.flatnonzero(is_near))

    def certificate(self) -> dict[str, Any]:
        exact = self.exact
        evidence = {"alpha": exact.alpha, "b": exact.b, "objective": exact.objective}
        return certificate.build(self.problem, "optimal", evidence)


class EnclosedOptimum(ProvenOptimum):
    proof = "enclosure"
    _solution: EnclosedSolution

    def __init__(self, problem: Problem, solution: EnclosedSolution) -> None:
        super().__init__(problem, solution)
        vars(self).update(is_narrow=solution.is_narrow, digits=solution.enclosure.digits)

    @cached_property
    def _precise(self) -> EnclosedOptimum:
        """This optimum to 30 digits, where that is affordable."""
        refined = self._solution.refined()
        is_better = refined.enclosure.digits > self._solution.enclosure.digits
        return EnclosedOptimum(self.problem, refined) if is_better else self

    @cached_property
    def objective_bounds(self) -> tuple[Fraction, Fraction | float]:
        return self._precise._solution.objective_bounds

    @cached_property
    def _own_f(self) -> Function:
        return self._solution.function(self._b)

    @cached_property
    def _f(self) -> Function:
        error = self._solution.enclosure.decision_error
        if not self._solution.is_coarse or error is None:
            return self._own_f
        return Refining(self._own_f, to_float(error), lambda: self._precise._own_f)

    @cached_property
    def alpha(self) -> Array:
        solution = self._solution
        alpha = solution.rounded_alpha()
        # Rounding can leave an α of 1e-250 in a row that ties. That is no support vector.
        is_tiny = alpha < 1e-30 * np.minimum(solution.form.upper, alpha.max())
        is_noise = is_tiny & np.isnan(solution.slack_signs())
        return frozen(by_row(solution.form, np.where(is_noise, 0.0, alpha)))

    def _denoised(self, value: fmpq) -> fmpq:
        return fmpq(0) if abs(value) <= self._solution.noise else value

    def _proven_sign(self, row: int) -> int | None:
        # The enclosure's bound on f holds for any point no longer than the longest that it kept.
        solution, error = self._solution, self._solution.enclosure.decision_error
        if error is None:
            return None
        whole, kept = solution.form.gram, solution.point.form.gram
        stretch = max(1, whole.largest_diagonal() / kept.largest_diagonal())
        f = self._f.decide(self.problem.exact.points[[row]]).values[0]
        return int(np.sign(f)) if abs(f) > to_float(2 * stretch * error + solution.noise) else None

    @cached_property
    def margins(self) -> Array:
        solution, f = self._solution, np.zeros(len(self.problem.y))
        is_kept, positions = solution.presolved.positions(np.arange(len(f)))
        f[is_kept] = solution.scores.rounded(positions, solution.b[0])
        if not is_kept.all():
            f[~is_kept] = self._f.decide(self.problem.exact.points[~is_kept]).values
        f[np.abs(f) <= to_float(solution.noise)] = 0
        return frozen(self.problem.y * f + 0.0)

    @cached_property
    def xi(self) -> Array:
        on_margin = by_row(self._solution.form, self._solution.slack_signs() == 0)
        return frozen(np.maximum(0, 1 - self.margins) * ((self.alpha > 0) & ~on_margin))

    def certificate(self) -> dict[str, Any]:
        if not self.problem.is_linear:
            fix = "The checker would take too long, so there is no certificate."
            limits.require(len(self.problem.y), limits.KERNEL_ROWS, "rows with a kernel", fix)
        lower, upper = self.objective_bounds
        if upper == math.inf:
            raise CvxsvmError("No upper bound was proven, so there is no certificate. Lower C.")
        b = to_fraction(intercept_range(self._precise._solution).middle)
        evidence = {
            "alpha": self._precise._alpha_fractions(),
            "b": b,
            "lower": lower,
            "upper": upper,
        }
        return certificate.build(self.problem, "bounds", evidence)
