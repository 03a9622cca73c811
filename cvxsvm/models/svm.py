"""The two-class SVM. Its loss, its intercept, the hard margin and weight 0 are decided here, once.

Its four programs are in `formulations.py`, and their variants in `variants.py`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np
from flint import fmpq

from cvxsvm.core.exceptions import NotSeparableError
from cvxsvm.core.immutable import pickled_as_part_of
from cvxsvm.core.rationals import (
    Array,
    Number,
    frozen,
    positive_number,
    to_float,
    to_fmpq,
    to_fraction,
)
from cvxsvm.core.text import show, show_setting
from cvxsvm.models import certificate
from cvxsvm.models.inputs import checked_C, checked_points, is_infinite, require_choice
from cvxsvm.models.model import INTERCEPTS, Classifier, Formulation, Rescaling
from cvxsvm.models.optimal_set import NEW_POINTS
from cvxsvm.models.svm_optimum import SVMOptimum
from cvxsvm.solver.form import Scaled, StandardForm, Unbounded
from cvxsvm.solver.kernels import Kernel, Linear
from cvxsvm.solver.kernels.gram import Gram
from cvxsvm.solver.solution import UNPROVEN

LOSSES = ("hinge", "squared_hinge")
PROGRAMS = ("hard_margin", "soft_margin", "dual", "hinge")


@pickled_as_part_of("cvxsvm")
class Problem(Classifier[SVMOptimum]):
    """minimise ½‖w‖² + C Σ s_i ξ_i, with y_i (w·x_i + b) ≥ 1 − ξ_i and ξ_i ≥ 0.

    Its `X`, `y` (±1), `C`, `lam` and `sample_weight` are float64, and `exact` has the fractions.

    Args:
        X: A list, an array, a data frame or a sparse matrix. It is copied.
        y: The labels: any two values.
        C: The price of slack. `math.inf` is the hard margin.
        kernel: `Linear()`, `Polynomial()`, `RBF()` or `Precomputed()`.
        sample_weight: Each row's weight s_i.
        positive: The positive class; by default the greater label.
        loss: "hinge" or "squared_hinge".
        intercept: "free"; "none", for b = 0; or "penalized", which adds ½b².
        feature_names: The columns' names, for reports.

    >>> problem = Problem([[0], [1], [3]], ["no", "yes", "yes"], C="1/2")
    >>> problem.y, problem.exact.lam
    (array([-1.,  1.,  1.]), Fraction(2, 3))
    """

    model, title = "svm", "SVM"
    parameters = {"C": "the price of slack"}
    optimum_type = SVMOptimum
    keeps_sparse_rows = True

    C: float
    loss: str

    def __init__(
        self,
        X: Any,
        y: Any,
        C: Number = 1,
        *,
        kernel: Kernel = Linear(),  # noqa: B008 (kernels are immutable)
        sample_weight: Any = None,
        positive: Any = None,
        loss: str = "hinge",
        intercept: str = "free",
        feature_names: Sequence[str] | None = None,
    ) -> None:
        require_choice("loss", loss, LOSSES)
        require_choice("intercept", intercept, INTERCEPTS)
        vars(self).update(loss=loss, intercept=intercept)
        super().__init__(X, y, positive, kernel, sample_weight, feature_names, C=checked_C(C))

    @classmethod
    def from_lambda(cls, X: Any, y: Any, lam: Number, **options: Any) -> Problem:
        """The problem (1/m) Σ max(0, 1 − y_i f(x_i)) + (λ/2)‖w‖², which has C = 1/(λ m)."""
        points = checked_points(X)
        options.setdefault("feature_names", getattr(X, "columns", None))
        return cls(points, y, 1 / (positive_number(lam, "lambda") * len(points)), **options)

    @classmethod
    def from_mean_slack(cls, X: Any, y: Any, C: Number, **options: Any) -> Problem:
        """The problem ½‖w‖² + (C/m) Σ ξ_i, which has λ = 1/C."""
        if is_infinite(C):
            return cls(X, y, C, **options)
        return cls.from_lambda(X, y, 1 / positive_number(C, "C"), **options)

    def options(self) -> dict[str, Any]:
        return super().options() | {"loss": self.loss, "intercept": self.intercept}

    @property
    def lam(self) -> float:
        return to_float(self.exact.lam)

    @property
    def is_hard(self) -> bool:
        return math.inf == self.C

    @property
    def is_squared(self) -> bool:
        """Whether slack is squared. A hard margin has no slack, whatever `loss` says."""
        return self.loss == "squared_hinge" and not self.is_hard

    @property
    def is_textbook(self) -> bool:
        return self.has_free_intercept and not self.is_squared

    @cached_property
    def costs(self) -> Array:
        """C·s_i, the price of each row's slack."""
        return frozen(np.where(self.has_weight, self.C, 0.0) * self.sample_weight)

    @cached_property
    def upper(self) -> Array:
        """The upper bound of each α_i. The squared hinge has none."""
        return frozen(np.where(self.has_weight, np.inf, 0.0)) if self.is_squared else self.costs

    # The mathematics.

    def programs(self) -> dict[str, Callable[[Any], Formulation]]:
        from cvxsvm import formulations, variants  # They load cvxpy, which is slow.

        module = formulations if self.is_textbook else variants
        return {name: getattr(module, name) for name in PROGRAMS}

    @property
    def price(self) -> fmpq:
        return fmpq(1) if self.is_hard else super().price  # A hard margin uses no bound.

    def standard_form(self, gram: Gram) -> StandardForm:
        """A variable α_i for each row of positive weight, with the sign y_i and p_i = 1."""
        rows = np.flatnonzero(self.has_weight)
        n, D = len(rows), Scaled.full(len(rows), 0)
        if self.is_squared:  # The dual loses its bound, and pays α_i²/(4 C s_i) instead.
            D = Scaled(self.exact.weights[rows].reciprocals(), 1 / (2 * to_fmpq(self.exact.C)))
        return StandardForm(
            gram=gram,
            rows=rows,
            signs=self.y[rows].astype(np.int8),
            p=Scaled.full(n, 1),
            u=self.bounds(rows),
            has_upper=np.full(n, not (self.is_hard or self.is_squared)),
            D=D,
            group=np.zeros(n, dtype=np.int8),
            r=(fmpq(0),) if self.has_free_intercept else (),  # Σ α_i y_i = 0
        )

    def rescaled(self, scale: float) -> Rescaling:
        return Rescaling({}) if self.is_hard else super().rescaled(scale)

    def probe_ends(self, rng: np.random.Generator) -> Array:
        # Each new point joins the two classes, so many are near the boundary.
        y = self.y[self.has_weight]
        return np.array([rng.choice(np.flatnonzero(y == s), NEW_POINTS) for s in (y[0], -y[0])])

    def solve(
        self, guess: Array | None = None, effort: float = math.inf, exact_effort: float = math.inf
    ) -> SVMOptimum:
        try:
            return super().solve(guess, effort, exact_effort)
        except Unbounded as unbounded:
            raise self._not_separable(unbounded.ray) from None

    def _not_separable(self, ray: dict[int, fmpq]) -> NotSeparableError:
        """The dual grows without end along this ray. As weights on the rows, it is the witness."""
        if self.intercept == "none":
            total = sum(ray.values())
            meaning = "a weighted mean of the points y_i·x_i is the origin"
        else:
            total, meaning = sum(ray.values()) / 2, "the convex hulls of the two classes meet"
        rows = np.flatnonzero(self.has_weight).tolist()
        shares = {rows[k]: to_fraction(rate / total) for k, rate in sorted(ray.items()) if rate}
        weights = tuple(shares.get(i, Fraction(0)) for i in range(self.shape[0]))
        if self.is_provable:
            message = f"No hard margin exists: {meaning}, as rows {show([*shares])} show."
        else:
            message = f"No hard margin was found, but that is not proven: {UNPROVEN}."
        proof = "exact" if self.is_provable else "numerical"
        certify = partial(certificate.build, self, "not_separable", {"weights": weights})
        return NotSeparableError(f"{message} Use a finite C.", self, weights, proof, certify)

    # How it prints.

    def describe_settings(self) -> list[str]:
        kernel, *intercept = super().describe_settings()
        return [kernel, *(["squared hinge"] if self.is_squared else []), *intercept]

    def describe(self) -> list[str]:
        price = f"C = {show_setting(self.exact.C)}, λ = {show(self.exact.lam)}"
        return ["hard margin (C = ∞)" if self.is_hard else price, *self.describe_settings()]
