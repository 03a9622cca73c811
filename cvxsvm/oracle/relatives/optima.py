"""The set of a relative's optimal functions f, on scikit-learn's scale, and the distance to it."""

from __future__ import annotations

from typing import Any

import numpy as np

from cvxsvm.errors import CvxsvmError
from cvxsvm.kernels import RBF
from cvxsvm.oracle.outputs import NEW_POINTS
from cvxsvm.oracle.shifts import shift_range
from cvxsvm.rationals import Array, frozen, to_float
from cvxsvm.relatives import NuSVC, NuSVR, OneClass, solved
from cvxsvm.relatives.base import Relative
from cvxsvm.relatives.regression import Regression


class Optima:
    """w is unique, so every optimal f is k·f* + t, where f* is the one that `solve` gives.

    Only ν-SVC has k ≠ 1, since it divides by a ρ that can fill an interval. Each of `limits` is
    (p, q, r), for p·k + q·t ≤ r. f is judged at `points`: the rows with weight, then new points.
    """

    def __init__(self, problem: Relative) -> None:
        self.problem, self.optimum = problem, solved(problem)
        if not self.optimum.is_narrow:
            raise CvxsvmError("The optimum is not known well enough to judge by: see solve.")
        self.rows = np.flatnonzero(problem.has_weight)
        rows, rng = problem.X[self.rows], np.random.default_rng(0)
        ends = rng.integers(0, len(rows), (2, NEW_POINTS))
        # A row of a precomputed kernel belongs to a point only if it is mixed as a whole.
        width = rows.shape[1] if problem.kernel.has_coordinates else 1
        share = rng.integers(0, 65, (NEW_POINTS, width)) / 64
        if isinstance(problem, OneClass) and isinstance(problem.kernel, RBF):
            # Points between the rows may all be inside the region, so go past the rows too.
            share = 3 * share - 1
        first, second = rows[ends]
        self.points = frozen(np.vstack([rows, first + share * (second - first)]))
        self.f = self.optimum.decision_function(self.points)

        self.unit = _unit(problem, self.optimum.dual_coef)
        size = self.f - np.median(self.f[: len(rows)]) * isinstance(problem, Regression)
        self.units = np.maximum(self.unit, np.abs(size))
        # An error that is allowed at two rows carries over to a point between them.
        self.units[len(rows) :] = np.maximum(self.units[len(rows) :], self.units[ends].max(axis=0))
        self.edges = _edges(self.optimum, self.f[: len(rows)])
        self.shifts = tuple(np.mean(self.edges, axis=0))  # the least and greatest change of b
        self.limits = [limit for limit in self._limits() if np.isfinite(limit).all()]

    def _limits(self) -> list[tuple[float, float, float]]:
        if not isinstance(self.problem, NuSVC):
            low, high = self.shifts
            return [(1, 0, 1), (-1, 0, -1), (0, 1, high), (0, -1, -low)]
        limits: list[tuple[float, float, float]] = [(-1, 0, 0)]
        for y, (low, high) in zip((1, -1), self.edges):
            # This class's margin lies where f* is from y − high to y − low. There k·f* + t is y.
            limits += [(y - high, 1, y), (low - y, -1, -y)]
        return limits

    def errors(self, low: Array, high: Array, any_shift: bool = False) -> Array:
        """How far the nearest optimal f is from [low, high] at each of the first points, in units.

        With `any_shift`, the answer gave no b, and so gets the best.
        """
        f, units = self.f[: len(low)], self.units[: len(low)]
        if not ((low < np.inf) & (high > -np.inf)).all():  # NaN fails both
            return np.full(len(low), np.inf)
        if any_shift or np.ptp(self.edges, axis=1).max() > 1e-9 * self.unit:
            f = self._nearest(f, low, high, units, any_shift)
        return np.maximum(np.maximum(low - f, f - high), 0) / units

    def _nearest(self, f: Array, low: Array, high: Array, units: Array, any_shift: bool) -> Array:
        """Chebyshev approximation, as a linear program in k − 1, t, the shift and the error."""
        from scipy.optimize import linprog

        unit = self.unit
        # k = 1 is fixed for a regression, whose f can be of any size.
        slope = f / units * isinstance(self.problem, NuSVC)
        moves = np.column_stack([slope, unit / units, unit / units])
        A = np.column_stack([np.vstack([moves, -moves]), -np.ones(2 * len(f))])
        b = np.concatenate([(high - f) / units, (f - low) / units])
        A = np.vstack([A[np.isfinite(b)], [(p, q, 0, 0) for p, q, _ in self.limits]])
        b = np.append(b[np.isfinite(b)], [(r - p) / unit for p, _, r in self.limits])
        free = (None, None)
        bounds = [free, free, free if any_shift else (0, 0), (0, None)]
        best = linprog([0, 0, 0, 1], A, b, bounds=bounds).x
        # HiGHS gives up on an answer of absurd size, and then f* itself is near enough.
        return f if best is None else f + units * (moves @ best[:3])


def optima_of(problem: Relative) -> Optima:
    """Found once, however many candidates are audited."""
    if "optima" not in problem.memo:
        problem.memo["optima"] = Optima(problem)
    return problem.memo["optima"]


def _edges(optimum: Any, f: Array) -> list[tuple[float, float]]:
    """The range of shifts of f at each edge that moves on its own: the ν models have two."""
    problem, rows = optimum.problem, optimum.problem.has_weight
    alpha, upper = optimum.alpha[rows], to_float(problem.price) * problem.sample_weight[rows]
    if isinstance(problem, OneClass):
        return [shift_range(np.ones(len(f)), -f, alpha, upper)]
    if isinstance(problem, NuSVC):
        signs = problem.y[rows]
        columns = np.array([signs, 1 - signs * f, alpha, upper])
    else:
        signs, residual = np.repeat([1, -1], len(f)), np.tile(problem.t[rows] - f, 2)
        both = np.concatenate([alpha, optimum.alpha_star[rows]])
        columns = np.array([signs, signs * residual - optimum.epsilon, both, np.tile(upper, 2)])
        if not (isinstance(problem, NuSVR) and optimum.epsilon > 0):
            return [shift_range(*columns)]
    return [shift_range(*columns[:, signs == sign]) for sign in (1, -1)]


def _unit(problem: Relative, dual_coef: Array) -> float:
    """The least size against which an error in f is measured. It scales as f does."""
    used = problem.has_weight
    if isinstance(problem, Regression):
        # The median deviation, so that one far target excuses no other.
        deviations = np.abs(problem.t[used] - np.median(problem.t[used]))
        if deviations.any():
            return float(np.median(deviations[deviations > 0]))
        return float(np.abs(problem.t[used]).max()) or 1.0
    if isinstance(problem, NuSVC):
        return 1.0
    # What one support vector adds to f: its α, times the variance of the rows in feature space.
    if problem.is_linear:
        X = problem.X[used]
        variance, length = X.var(axis=0).sum(), (X**2).sum(axis=1).mean()
    else:
        K = problem.gram[np.ix_(used, used)]
        variance, length = K.diagonal().mean() - K.mean(), K.diagonal().mean()
    return float(dual_coef.max() * max(variance, 1e-9 * length)) or 1.0
