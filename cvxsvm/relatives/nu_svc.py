"""ν-SVC: a classifier that chooses its own margin ρ, so that at most a share ν falls short of it.

In the programs, s_i is row i's share of the total weight: 1/m, if there are no weights.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from flint import fmpq
from numpy.typing import ArrayLike

from cvxsvm import labels
from cvxsvm.errors import InputError
from cvxsvm.gram.base import Gram
from cvxsvm.gram.sums import exact_sum
from cvxsvm.inputs import checked_weights
from cvxsvm.kernels import Kernel, Linear
from cvxsvm.kkt import MEANING, Category, categorise
from cvxsvm.qp.form import StandardForm
from cvxsvm.rationals import Array, Number, to_float, to_fmpq, to_fraction, to_text
from cvxsvm.relatives.base import Relative, checked_nu, require_rows
from cvxsvm.relatives.lazy import cp
from cvxsvm.relatives.optimum import HALF, Offsets, RelativeOptimum
from cvxsvm.svm.reduction import by_row
from cvxsvm.tables import show
from cvxsvm.vectors import Vector


def primal(X: Array, y: Array, s: Array, nu: float) -> cp.Problem:
    """minimise ½‖w‖² − ν ρ + Σ s_i ξ_i  subject to  y_i f(x_i) ≥ ρ − ξ_i,  ξ_i ≥ 0  and  ρ ≥ 0"""
    w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
    rho, xi = cp.Variable(name="rho"), cp.Variable(len(y), name="xi")

    objective = cp.Minimize(0.5 * cp.sum_squares(w) - nu * rho + s @ xi)
    return cp.Problem(objective, [cp.multiply(y, X @ w + b) >= rho - xi, xi >= 0, rho >= 0])


def dual(X: Array, y: Array, s: Array, nu: float) -> cp.Problem:
    """maximise −½‖Σ α_i y_i x_i‖²  subject to  0 ≤ α_i ≤ s_i,  Σ α_i y_i = 0  and  Σ α_i ≥ ν"""
    alpha = cp.Variable(len(y), name="alpha")

    objective = cp.Maximize(-0.5 * cp.sum_squares(X.T @ cp.multiply(y, alpha)))
    return cp.Problem(objective, [y @ alpha == 0, cp.sum(alpha) >= nu, alpha >= 0, alpha <= s])


class NuSVC(Relative):
    """The two-class SVM with ν in place of C. The labels are read as `Problem` reads them.

    >>> import cvxsvm
    >>> optimum = cvxsvm.solve(NuSVC([[0], [1], [3], [4]], ["no", "no", "yes", "yes"], nu="1/2"))
    >>> print(optimum.exact.rho, optimum.equivalent_C, optimum.predict([[5]]))
    3/4 0.3333333333333333 ['yes']
    """

    model, title, parameters = "nu_svc", "ν-SVC", ("nu",)
    y: Array
    classes: tuple[Any, Any]
    nu: float

    def __init__(
        self,
        X: Any,
        y: Any,
        nu: Number = 0.5,
        *,
        kernel: Kernel = Linear(),  # noqa: B008 (kernels are immutable)
        sample_weight: Any = None,
        positive: Any = None,
        feature_names: Sequence[str] | None = None,
    ) -> None:
        super().__init__(X, kernel, sample_weight, feature_names, nu=checked_nu(nu))
        signs, classes = labels.signs(y, positive)
        require_rows(self, len(signs), "y", "label")
        weights = checked_weights(self.exact.weights, signs, classes)
        vars(self).update(y=signs, classes=classes)
        lighter = min(exact_sum(weights[signs == sign]) for sign in (1, -1))
        largest = to_fraction(2 * lighter / self.total_weight)
        if self.exact.nu > largest:
            raise InputError(
                f"nu = {show(self.exact.nu, 17)} is infeasible. The largest that would do is twice "
                f"the smaller class's share of the weight, {show(largest)}. To have just that, "
                f'write nu="{to_text(largest)}".'
            )

    @property
    def labels(self) -> Array:
        """y as it was given."""
        return labels.label_array(self.classes)[(self.y > 0).astype(int)]

    @property
    def price(self) -> fmpq:
        return 1 / self.total_weight

    def standard_form(self, gram: Gram) -> StandardForm:
        # Σ α = ν will do, since scaling α down never lengthens w. Each class then has half of it.
        rows, half = np.flatnonzero(self.has_weight), to_fmpq(self.exact.nu) / 2
        return self._form(gram, rows, self.y[rows], p=None, r=(half, -half))

    def builder_arguments(self) -> dict[str, Array | float]:
        shares = self.sample_weight[self.has_weight] / to_float(self.total_weight)
        return super().builder_arguments() | {"y": self.y[self.has_weight], "s": shares}

    def _columns(self) -> dict[str, Any]:
        return super()._columns() | {"y": self.labels}

    def replace(self, **changes: Any) -> Self:
        positive = None if "y" in changes else self.classes[1]
        return super().replace(**{"positive": positive} | changes)

    def take(self, rows: Any) -> Self:
        return super().take(rows).replace(positive=self.classes[1])


class NuSVCOptimum(RelativeOptimum):
    """scikit-learn's decision function is f/ρ, so there is none where ρ = 0."""

    meaning: ClassVar = {
        category: (alpha.replace("C", "s/Σs"), margin.replace("1", "ρ"))
        for category, (alpha, margin) in MEANING.items()
    }
    problem: NuSVC
    b: float
    b_interval: tuple[float, float]
    rho: float
    rho_interval: tuple[float, float]

    def _offsets(self) -> Offsets:
        # The multipliers are b − ρ and b + ρ. The form leaves ρ free, but it has no duality gap,
        # which says ν ρ = ‖w‖² + Σ s_i ξ_i. So ρ ≥ 0 at each of its optima.
        return {"b": self._combined(HALF, HALF), "rho": self._combined(-HALF, HALF)}

    @cached_property
    def has_classifier(self) -> bool | None:
        """Whether w ≠ 0, and so ρ > 0. It is None where the proof cannot tell."""
        low, high = self._solution.objective_bounds  # of −½‖w‖²
        if high < 0 < self.offsets["rho"][0]:
            return True
        return False if low == 0 else None

    @property
    def equivalent_C(self) -> float | None:
        """The C = 1/(ρ Σ sample_weight) at which f/ρ is an optimum of the soft margin."""
        return to_float(self._scale * self.problem.price) if self.has_classifier else None

    @property
    def _scale(self) -> fmpq:
        if not self.has_classifier:
            raise InputError(f"This ν-SVC has {self._no_classifier()}.")
        return 1 / self.offsets["rho"][0]

    def _no_classifier(self) -> str:
        why = "no classifier: w = 0 and ρ = 0"
        if self.has_classifier is None:
            why = "no classifier that is proven: ρ is too near 0 to tell"
        return f"{why}. The classes overlap too much for this nu. Raise it, or change the kernel"

    @cached_property
    def categories(self) -> Vector[Category]:
        solution, form = self._solution, self._solution.form
        against_zero = form.signs * solution.signs(form.rows, sum(solution.b) / 2)
        facts = *self._at_bounds(), -self._slack_signs(), by_row(form, against_zero)
        return categorise(self.problem.has_weight, *facts)

    def predict(self, X: ArrayLike) -> Array:
        """The label of each row of X, by the sign of f. Where f is 0 it is the negative one."""
        is_positive = self._f.signs(self._points(X)) > 0
        return labels.label_array(self.problem.classes)[is_positive.astype(int)]

    def _scaled_data(self) -> dict[str, Any]:
        none = {"dual_coef": None, "intercept": None}
        data = super()._scaled_data() if self.has_classifier else none
        return data | {"has_classifier": self.has_classifier, "equivalent_C": self.equivalent_C}

    def remarks(self) -> list[tuple[str, str]]:
        if not self.has_classifier:
            return [("f/ρ", self._no_classifier())]
        return [("f/ρ", f"an optimum of the soft margin with C = {show(self.equivalent_C)}")]
