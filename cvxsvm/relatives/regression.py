"""What ε-SVR and ν-SVR share: real targets, two variables a row, and the tube around f."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from flint import fmpq
from numpy.typing import ArrayLike

from cvxsvm.errors import InputError
from cvxsvm.gram.base import Gram
from cvxsvm.kernels import Kernel
from cvxsvm.qp.form import Scaled, StandardForm
from cvxsvm.rationals import (
    Array,
    Number,
    Rationals,
    as_array,
    frozen,
    positive_number,
    to_floats,
    to_fmpq,
)
from cvxsvm.relatives.base import Relative, require_rows
from cvxsvm.relatives.optimum import RelativeOptimum, RowCategory, first_that_fits
from cvxsvm.vectors import Vector


class Regression(Relative):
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
        require_rows(self, len(targets), "t", "target")

    @property
    def t(self) -> Array:
        return self.exact.targets.floats

    @property
    def price(self) -> fmpq:
        return to_fmpq(self.exact.C)

    def _columns(self) -> dict[str, Any]:
        return super()._columns() | {"t": self.exact.targets}

    def builder_arguments(self) -> dict[str, Array | float]:
        return super().builder_arguments() | {"t": self.t[self.has_weight]}

    def _tube_form(self, gram: Gram, epsilon: Fraction, r: tuple[fmpq, ...]) -> StandardForm:
        """Each row has α_i with the sign +1 and p = t_i − ε, and α*_i with −1 and −t_i − ε."""
        once = np.flatnonzero(self.has_weight)
        rows, signs = np.tile(once, 2), np.repeat([1, -1], len(once))
        signed = self.exact.targets[rows].signed(signs)
        p = Scaled.of(signed.as_fractions() - epsilon) if epsilon else Scaled(signed)
        return self._form(gram, rows, signs, p, r)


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


class TubeOptimum(RelativeOptimum):
    """`alpha` is for rows above f and `alpha_star` for rows below it. No row has both."""

    meaning: ClassVar = {
        TubeCategory.INSIDE_TUBE: ("α = α* = 0", "|t − f| < ε"),
        TubeCategory.ON_EDGE_ZERO: ("α = α* = 0", "|t − f| = ε"),
        TubeCategory.ON_EDGE_FREE: ("0 < |α − α*| < Cs", "|t − f| = ε"),
        TubeCategory.ON_EDGE_BOUND: ("|α − α*| = Cs", "|t − f| = ε"),
        TubeCategory.ABOVE_TUBE: ("α = Cs", "t − f > ε"),
        TubeCategory.BELOW_TUBE: ("α* = Cs", "f − t > ε"),
        TubeCategory.IGNORED: ("α = α* = 0", "weight 0"),
        TubeCategory.UNDECIDED: ("", "too close to tell"),
    }
    problem: Regression
    b: float
    b_interval: tuple[float, float]

    @property
    def _scale(self) -> fmpq:
        return fmpq(1)

    def _exact_vectors(self) -> dict[str, Array]:
        # The solver may leave both positive, but only where ε = 0. Lowering both is then free.
        zero = fmpq(0)
        return {"alpha": np.maximum(self._c, zero), "alpha_star": np.maximum(-self._c, zero)}

    @cached_property
    def alpha_star(self) -> Array:
        return frozen(to_floats(self._exact_vectors()["alpha_star"]))

    @cached_property
    def categories(self) -> Vector[TubeCategory]:
        above, below = self._slack_signs(1), self._slack_signs(-1)  # of t − f − ε and f − t − ε
        zero, bound = self._at_bounds()
        on_edge = np.maximum(above, below) == 0
        if self.proof != "exact":  # where α and α* are both free, α − α* is not shown to be nonzero
            form, alpha = self._solution.form, self._solution.alpha()
            is_free = (alpha > fmpq(0)) & (alpha < form.u.exact(np.arange(len(form))))
            on_edge &= np.bincount(form.rows[is_free], minlength=len(on_edge)) < 2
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
