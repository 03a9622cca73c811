"""What the regressions share: real targets, two variables a row, and the tube around f."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq
from numpy.typing import ArrayLike

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.rationals import (
    Array,
    Number,
    Rationals,
    as_array,
    frozen,
    positive_number,
    power_of_two,
    to_floats,
)
from cvxsvm.core.vectors import Vector
from cvxsvm.models.kkt import RowCategory, first_that_fits
from cvxsvm.models.model import Model, OwnOptimum, Rescaling
from cvxsvm.models.optimum import Optimum
from cvxsvm.solver.form import Scaled
from cvxsvm.solver.kernels import Kernel
from cvxsvm.solver.solution import Solution


class Regression(Model[OwnOptimum]):
    """A model that fits f to real targets `t`."""

    C: float

    def __init__(
        self,
        X: Any,
        t: Any,
        C: Number,
        kernel: Kernel,
        sample_weight: Any,
        feature_names: Sequence[str] | None,
        **numbers: Fraction,
    ) -> None:
        targets, exact_C = _checked_targets(t), positive_number(C, "C")
        super().__init__(
            X, kernel, sample_weight, feature_names, targets=targets, C=exact_C, **numbers
        )
        self._require_one_a_row(len(targets), "t", "target")

    @property
    def t(self) -> Array:
        return self.exact.targets.floats

    def columns(self) -> dict[str, Any]:
        return {"t": self.exact.targets} | super().columns()

    def known_outputs(self) -> dict[str, Array]:
        return {"t": self.exact.targets.values}

    def builder_arguments(self) -> dict[str, Any]:
        return super().builder_arguments() | {"t": self.t[self.has_weight]}

    def dual_variables(self, epsilon: Fraction = Fraction(0)) -> tuple[Array, Array, Scaled]:
        """The rows, signs and p of the standard form, which has two variables for each row.

        α_i has the sign +1 and p = t_i − ε. α*_i has the sign −1 and p = −t_i − ε.
        """
        once = np.flatnonzero(self.has_weight)
        rows, signs = np.tile(once, 2), np.repeat([1, -1], len(once))
        signed = self.exact.targets[rows].signed(signs)
        p = Scaled.of(signed.as_fractions() - epsilon) if epsilon else Scaled(signed)
        return rows, signs, p

    @cached_property
    def f_size(self) -> float:
        """The median of the targets' distances from their median, so no far target sets it."""
        t = self.t[self.has_weight]
        deviations = np.abs(t - np.median(t))
        if deviations.any():
            return float(np.median(deviations[deviations > 0]))
        return float(np.abs(t).max()) or 1.0

    def rescaled(self, scale: float) -> Rescaling:
        # The targets have units of their own, so they are brought to a size near 1 too.
        unit, used = power_of_two(self.f_size), self.has_weight
        origin = float(np.median(self.t[used])) if self.has_free_intercept else 0.0
        changes = {
            "t": self.exact.targets[used].minus(np.array(origin)) / unit,
            "C": self.exact.C * Fraction(scale) ** 2 / Fraction(unit),
        }
        if "epsilon" in self.parameters:
            changes["epsilon"] = self.exact.epsilon / Fraction(unit)
        return Rescaling(changes, unit, origin)


def _checked_targets(t: Any) -> Rationals:
    if isinstance(t, Rationals):
        return t
    array = np.atleast_1d(as_array(t, "t"))
    if array.size == 0 or array.shape[1:] not in ((), (1,)):
        raise InputError(f"t must have one number for each row of X, not shape {array.shape}.")
    return Rationals.of(array.reshape(-1), "t")


class TubeCategory(RowCategory):
    INSIDE_TUBE = "inside_tube"
    ON_EDGE_ZERO = "on_edge_zero"
    ON_EDGE_FREE = "on_edge_free"
    ON_EDGE_BOUND = "on_edge_bound"
    ABOVE_TUBE = "above_tube"
    BELOW_TUBE = "below_tube"
    IGNORED = "ignored"
    UNDECIDED = "undecided"


class TubeOptimum(Optimum):
    """`alpha` is for rows above f and `alpha_star` for rows below it. No row has both."""

    meaning = {
        TubeCategory.INSIDE_TUBE: ("α = α* = 0", "|t − f| < ε"),
        TubeCategory.ON_EDGE_ZERO: ("α = α* = 0", "|t − f| = ε"),
        TubeCategory.ON_EDGE_FREE: ("0 < |α − α*| < Cs", "|t − f| = ε"),
        TubeCategory.ON_EDGE_BOUND: ("|α − α*| = Cs", "|t − f| = ε"),
        TubeCategory.ABOVE_TUBE: ("α = Cs", "t − f > ε"),
        TubeCategory.BELOW_TUBE: ("α* = Cs", "f − t > ε"),
        TubeCategory.IGNORED: ("α = α* = 0", "weight 0"),
        TubeCategory.UNDECIDED: ("", "not proven"),
    }
    dual_variables = ("alpha", "alpha_star")
    problem: Regression
    epsilon: float

    def __init__(self, problem: Regression, solution: Solution) -> None:
        super().__init__(problem, solution)
        vars(self).setdefault("epsilon", getattr(problem, "epsilon", 0.0))

    def error_units(self, f: Array, shifts: tuple[float, float]) -> tuple[float, float]:
        return self.problem.f_size, float(np.median(f))

    def error_limit(self, f: Array) -> float:
        """Where f fits closely, an error that is small beside the targets can still be large."""
        residuals = np.abs(self.problem.t[self.problem.has_weight] - f)
        return 4 * max(self.epsilon, float(np.median(residuals)))

    def _exact_dual(self, name: str) -> Array:
        # The solver may leave both positive, but only where ε = 0. Lowering both is then free.
        return np.maximum(self._coefficients * (1 if name == "alpha" else -1), fmpq(0))

    @cached_property
    def alpha(self) -> Array:
        return to_floats(self._exact_dual("alpha"))

    @cached_property
    def alpha_star(self) -> Array:
        return to_floats(self._exact_dual("alpha_star"))

    @cached_property
    def support(self) -> Array:
        return frozen(np.flatnonzero(self._coefficients != fmpq(0)))

    def _slack_signs(self, sign: int) -> Array:
        return self.solution.form.by_row(self.solution.slack_signs(), np.nan, sign)

    @cached_property
    def categories(self) -> Vector[TubeCategory]:
        form, c = self.solution.form, self._coefficients
        above, below = self._slack_signs(1), self._slack_signs(-1)  # of t − f − ε and f − t − ε
        u = form.u.exact(np.arange(len(form)))
        zero = c == fmpq(0)
        bound = np.bincount(form.rows, c[form.rows] * form.signs == u, len(c)) > 0
        on_edge = np.maximum(above, below) == 0
        if self.proof != "exact":  # Where α and α* are both free, α − α* may be 0.
            alpha = self.solution.alpha()
            on_edge &= np.bincount(form.rows, (alpha > fmpq(0)) & (alpha < u), len(c)) < 2
        rules = {
            TubeCategory.IGNORED: ~self.problem.has_weight,
            TubeCategory.ABOVE_TUBE: above > 0,
            TubeCategory.BELOW_TUBE: below > 0,
            TubeCategory.INSIDE_TUBE: (above < 0) & (below < 0),
            TubeCategory.ON_EDGE_ZERO: on_edge & zero,
            TubeCategory.ON_EDGE_BOUND: on_edge & bound,
            TubeCategory.ON_EDGE_FREE: on_edge,
            TubeCategory.UNDECIDED: np.ones_like(zero),
        }
        return first_that_fits(rules)

    def predict(self, X: ArrayLike) -> Array:
        """f(x) for each row of X, as `decision_function` gives it."""
        return self.decision_function(X)
