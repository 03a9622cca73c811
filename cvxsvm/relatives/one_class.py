"""The one-class SVM: a half-space w·x ≥ ρ, far from the origin, that misses at most a share ν.

In the programs, s_i is row i's share of the total weight: 1/m, if there are no weights.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from flint import fmpq
from numpy.typing import ArrayLike

from cvxsvm.gram.base import Decisions, Gram
from cvxsvm.kernels import Kernel, Linear
from cvxsvm.qp.form import StandardForm
from cvxsvm.rationals import Array, Number, to_float, to_fmpq
from cvxsvm.relatives.base import Relative, checked_nu
from cvxsvm.relatives.lazy import cp
from cvxsvm.relatives.optimum import Offsets, RelativeOptimum, RowCategory, first_that_fits
from cvxsvm.vectors import Vector


def primal(X: Array, s: Array, nu: float) -> cp.Problem:
    """minimise ½‖w‖² − ρ + (1/ν) Σ s_i ξ_i  subject to  w·x_i ≥ ρ − ξ_i  and  ξ_i ≥ 0"""
    m, d = X.shape
    w, rho, xi = cp.Variable(d, name="w"), cp.Variable(name="rho"), cp.Variable(m, name="xi")

    objective = cp.Minimize(0.5 * cp.sum_squares(w) - rho + s @ xi / nu)
    return cp.Problem(objective, [X @ w >= rho - xi, xi >= 0])


def dual(X: Array, s: Array, nu: float) -> cp.Problem:
    """maximise −½‖Σ α_i x_i‖²  subject to  0 ≤ α_i ≤ s_i/ν  and  Σ α_i = 1"""
    alpha = cp.Variable(len(s), name="alpha")

    objective = cp.Maximize(-0.5 * cp.sum_squares(X.T @ alpha))
    return cp.Problem(objective, [cp.sum(alpha) == 1, alpha >= 0, alpha <= s / nu])


class OneClass(Relative):
    """A region that holds most of the rows. There are no labels.

    >>> import cvxsvm
    >>> optimum = cvxsvm.solve(OneClass([[1], [2], [3], [4]], nu="1/2"))
    >>> print(*optimum.exact.w, *optimum.exact.rho_interval, optimum.predict([[2], [3]]))
    3/2 3 9/2 [-1  1]
    """

    model, title, parameters = "one_class", "one-class SVM", ("nu",)
    nu: float

    def __init__(
        self,
        X: Any,
        nu: Number = 0.5,
        *,
        kernel: Kernel = Linear(),  # noqa: B008 (kernels are immutable)
        sample_weight: Any = None,
        feature_names: Sequence[str] | None = None,
    ) -> None:
        super().__init__(X, kernel, sample_weight, feature_names, nu=checked_nu(nu))

    @property
    def price(self) -> fmpq:
        return 1 / (to_fmpq(self.exact.nu) * self.total_weight)

    def standard_form(self, gram: Gram) -> StandardForm:
        rows = np.flatnonzero(self.has_weight)
        return self._form(gram, rows, np.ones(len(rows)), p=None, r=(fmpq(1),))  # Σ α_i = 1

    def builder_arguments(self) -> dict[str, Array | float]:
        shares = self.sample_weight[self.has_weight] / to_float(self.total_weight)
        return super().builder_arguments() | {"s": shares}


class RegionCategory(RowCategory):
    INSIDE = "inside"
    ON_BOUNDARY_ZERO = "on_boundary_zero"
    ON_BOUNDARY_FREE = "on_boundary_free"
    ON_BOUNDARY_BOUND = "on_boundary_bound"
    OUTSIDE = "outside"
    IGNORED = "ignored"
    UNDECIDED = "undecided"


class OneClassOptimum(RelativeOptimum):
    """scikit-learn's decision function is ν m (w·x − ρ), with the total weight for m."""

    meaning: ClassVar = {
        RegionCategory.INSIDE: ("α = 0", "w·x > ρ"),
        RegionCategory.ON_BOUNDARY_ZERO: ("α = 0", "w·x = ρ"),
        RegionCategory.ON_BOUNDARY_FREE: ("0 < α < s/(ν Σs)", "w·x = ρ"),
        RegionCategory.ON_BOUNDARY_BOUND: ("α = s/(ν Σs)", "w·x = ρ"),
        RegionCategory.OUTSIDE: ("α = s/(ν Σs)", "w·x < ρ"),
        RegionCategory.IGNORED: ("α = 0", "weight 0"),
        RegionCategory.UNDECIDED: ("", "too close to tell"),
    }
    problem: OneClass
    rho: float
    rho_interval: tuple[float, float]

    def _offsets(self) -> Offsets:
        return {"rho": self._combined(-1)}  # the equality's multiplier is −ρ

    @property
    def _shift(self) -> fmpq:
        return -self.offsets["rho"][0]

    @property
    def _scale(self) -> fmpq:
        return 1 / self.problem.price

    @cached_property
    def categories(self) -> Vector[RegionCategory]:
        short = self._slack_signs()  # of ρ − w·x
        zero, bound = self._at_bounds()
        rules = {
            RegionCategory.IGNORED: ~self.problem.has_weight,
            RegionCategory.INSIDE: short < 0,
            RegionCategory.OUTSIDE: short > 0,
            RegionCategory.ON_BOUNDARY_ZERO: (short == 0) & zero,
            RegionCategory.ON_BOUNDARY_BOUND: (short == 0) & bound,
            RegionCategory.ON_BOUNDARY_FREE: short == 0,
            RegionCategory.UNDECIDED: np.ones_like(zero),
        }
        return first_that_fits(rules)

    def _decide(self, X: ArrayLike) -> Decisions:
        """A row that is proven to be on the boundary gets 0, which no rounded f would give it."""
        points = self._points(X)
        if self.proof == "exact":
            return self._f.decide(points)
        boundary = set(map(tuple, self.problem.exact.points.values[self._slack_signs() == 0]))
        is_off = np.array([tuple(point) not in boundary for point in points.values])
        values, signs = np.zeros((2, len(points)))
        if is_off.any():
            values[is_off], signs[is_off] = self._f.decide(points[is_off])
        return Decisions(values, signs)

    def decision_function(self, X: ArrayLike) -> Array:
        return self._decide(X).values

    def predict(self, X: ArrayLike) -> Array:
        """1 for each row of X inside the region; −1 outside it or, as in LIBSVM, on its edge."""
        return np.where(self._decide(X).signs > 0, 1, -1)
