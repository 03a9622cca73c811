"""The one-class SVM: a half-space w·x ≥ ρ, far from the origin, that misses at most a share ν.

In the programs, s_i is row i's share of the total weight: 1/m, if there are no weights.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq
from numpy.typing import ArrayLike

from cvxsvm.core.immutable import pickled_as_part_of
from cvxsvm.core.rationals import Array, Number, to_float, to_fmpq
from cvxsvm.core.vectors import Vector
from cvxsvm.models.inputs import checked_nu
from cvxsvm.models.kkt import RowCategory, first_that_fits
from cvxsvm.models.model import NU, Model, cp
from cvxsvm.models.optimum import Optimum
from cvxsvm.solver.form import Scaled, StandardForm
from cvxsvm.solver.kernels import RBF, Kernel, Linear
from cvxsvm.solver.kernels.gram import Decisions, Gram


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


class RegionCategory(RowCategory):
    INSIDE = "inside"
    ON_BOUNDARY_ZERO = "on_boundary_zero"
    ON_BOUNDARY_FREE = "on_boundary_free"
    ON_BOUNDARY_BOUND = "on_boundary_bound"
    OUTSIDE = "outside"
    IGNORED = "ignored"
    UNDECIDED = "undecided"


class OneClassOptimum(Optimum):
    """scikit-learn's decision function is ν m (w·x − ρ), with the total weight for m."""

    meaning = {
        RegionCategory.INSIDE: ("α = 0", "w·x > ρ"),
        RegionCategory.ON_BOUNDARY_ZERO: ("α = 0", "w·x = ρ"),
        RegionCategory.ON_BOUNDARY_FREE: ("0 < α < s/(ν Σs)", "w·x = ρ"),
        RegionCategory.ON_BOUNDARY_BOUND: ("α = s/(ν Σs)", "w·x = ρ"),
        RegionCategory.OUTSIDE: ("α = s/(ν Σs)", "w·x < ρ"),
        RegionCategory.IGNORED: ("α = 0", "weight 0"),
        RegionCategory.UNDECIDED: ("", "not proven"),
    }
    scale_rule = "LIBSVM scales f so that Σ α = ν·m."
    problem: OneClass
    rho: float
    rho_interval: tuple[float, float]

    @property
    def scale(self) -> fmpq:
        return 1 / self.problem.price

    def error_units(self, f: Array, shifts: tuple[float, float]) -> tuple[float, float]:
        """What one support vector adds to f: its α, times the rows' variance in feature space."""
        problem, used = self.problem, self.problem.has_weight
        if problem.is_linear:
            X = problem.X[used]
            variance, length = X.var(axis=0).sum(), (X**2).sum(axis=1).mean()
        else:
            K = problem.gram[np.ix_(used, used)]
            variance, length = K.diagonal().mean() - K.mean(), K.diagonal().mean()
        return float(self.dual_coef.max() * max(variance, 1e-9 * length)) or 1.0, 0.0

    @cached_property
    def _slack_signs(self) -> Array:
        """Those of ρ − w·x, by row."""
        return self.solution.form.by_row(self.solution.slack_signs(), np.nan)

    @cached_property
    def categories(self) -> Vector[RegionCategory]:
        short = self._slack_signs
        zero, bound = map(self.solution.form.by_row, self.solution.at_bounds())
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
        points = self.problem.new_points(X)
        if self.proof == "exact":
            return self.function.decide(points)
        boundary = set(map(tuple, self.problem.exact.points.values[self._slack_signs == 0]))
        is_off = np.array([tuple(point) not in boundary for point in points.values])
        values, signs = np.zeros((2, len(points)))
        if is_off.any():
            values[is_off], signs[is_off] = self.function.decide(points[is_off])
        return Decisions(values, signs)

    def decision_function(self, X: ArrayLike) -> Array:
        return self._decide(X).values

    def predict(self, X: ArrayLike) -> Array:
        """1 for each row of X inside the region; −1 outside it or, as in LIBSVM, on its edge."""
        return np.where(self._decide(X).signs > 0, 1, -1)


@pickled_as_part_of("cvxsvm.relatives")
class OneClass(Model[OneClassOptimum]):
    """A region that holds most of the rows. There are no labels.

    Args:
        X: The points, one a row.
        nu: At most this share of the rows lies outside.
        kernel: `Linear()`, `Polynomial()`, `RBF()` or `Precomputed()`.
        sample_weight: Each row's weight s_i.
        feature_names: The columns' names, for reports.

    >>> import cvxsvm
    >>> optimum = cvxsvm.solve(OneClass([[1], [2], [3], [4]], nu="1/2"))
    >>> print(*optimum.exact.w, *optimum.exact.rho_interval, optimum.predict([[2], [3]]))
    3/2 3 9/2 [-1  1]
    """

    model, title, parameters = "one_class", "one-class SVM", {"nu": NU}
    primal, dual, optimum_type = primal, dual, OneClassOptimum
    offsets = {"rho": (-1,)}  # The multiplier of Σ α_i = 1 is −ρ.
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
        p, r = Scaled.full(len(rows), 0), (fmpq(1),)  # Σ α_i = 1
        return StandardForm.boxed(gram, rows, self.signs[rows], p, self.bounds(rows), r)

    def builder_arguments(self) -> dict[str, Any]:
        shares = self.sample_weight[self.has_weight] / to_float(self.total_weight)
        return super().builder_arguments() | {"s": shares}

    @property
    def probe_reach(self) -> int:
        # Under RBF, points between the rows may all be inside the region.
        return 1 if isinstance(self.kernel, RBF) else 0
