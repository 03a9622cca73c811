"""A checked, immutable SVM problem."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from cvxsvm import labels
from cvxsvm.errors import InputError
from cvxsvm.gram.base import cholesky_features
from cvxsvm.immutable import Frozen, Immutable
from cvxsvm.inputs import (
    checked_kernel,
    checked_points,
    checked_weights,
    is_infinite,
    require_choice,
    stored_for,
)
from cvxsvm.kernels import Kernel, Linear
from cvxsvm.rationals import Array, Number, Rationals, frozen, positive_number, to_float
from cvxsvm.sparse_rationals import SparseRationals
from cvxsvm.tables import Shown, count
from cvxsvm.vectors import Vector

LOSSES = ("hinge", "squared_hinge")
INTERCEPTS = ("free", "none", "penalized")


class ExactData(Frozen):
    """A problem's numbers as fractions. `C` is `math.inf` for the hard margin."""

    points: Rationals
    weights: Rationals
    C: Any  # a Fraction, or math.inf
    lam: Fraction
    _y: Array

    def __init__(self, points: Rationals, y: Array, C: Any, weights: Rationals) -> None:
        lam = Fraction(0) if math.inf == C else 1 / (C * len(y))
        vars(self).update(points=points, _y=y, C=C, weights=weights, lam=lam)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An older pickle may hold these as plain tuples, so they are built again.
        cached = "X", "y", "sample_weight"
        vars(self).update({name: v for name, v in state.items() if name not in cached})

    @cached_property
    def X(self) -> Vector[Vector[Fraction]]:
        return Vector(map(Vector, self.points.as_fractions()))

    @cached_property
    def y(self) -> Vector[Fraction]:
        return Vector(map(Fraction, self._y))

    @cached_property
    def sample_weight(self) -> Vector[Fraction]:
        return Vector(self.weights.as_fractions())


class Problem(Frozen, Immutable, Shown):
    """minimise ½‖w‖² + C Σ s_i ξ_i, with y_i (w·x_i + b) ≥ 1 − ξ_i and ξ_i ≥ 0.

    `C=math.inf` is the hard margin, and s is `sample_weight`. The labels are any two values;
    the greater is positive unless `positive` names the other. `loss="squared_hinge"` squares
    each ξ_i. `intercept="none"` fixes b = 0, and `"penalized"` adds ½b².

    `X`, `y` (±1), `C`, `lam` and `sample_weight` are float64, and `exact` has the fractions.
    A sparse X that is too large to solve as a dense one stays sparse, in `stored_X`.

    >>> problem = Problem([[0], [1], [3]], ["no", "yes", "yes"], C="1/2")
    >>> problem.y, problem.exact.lam
    (array([-1.,  1.,  1.]), Fraction(2, 3))
    """

    y: Array
    classes: tuple[Any, Any]
    exact: ExactData
    kernel: Kernel
    loss: str
    intercept: str
    feature_names: tuple[str, ...] | None
    memo: dict[str, Any]  # results that higher layers keep for as long as the problem lives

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
        exact_C = math.inf if is_infinite(C) else positive_number(C, "C")
        points = stored_for(kernel, checked_points(X))
        m, d = points.shape
        signs, classes = labels.signs(y, positive)
        if len(signs) != m:
            raise InputError(
                f"X has {count(m, 'row')} but y has {count(len(signs), 'label')}. "
                "Their lengths must match."
            )
        names = getattr(X, "columns", None) if feature_names is None else feature_names
        if names is not None and len(names) != d:
            raise InputError(f"X has {count(d, 'column')} but {count(len(names), 'feature name')}.")
        vars(self).update(
            y=signs,
            classes=classes,
            exact=ExactData(points, signs, exact_C, checked_weights(sample_weight, signs, classes)),
            kernel=checked_kernel(kernel, points),
            loss=loss,
            intercept=intercept,
            feature_names=None if names is None else tuple(map(str, names)),
            memo={},
        )
        used = self.sample_weight[self.has_weight]
        if (
            not self.is_hard
            and not 1e-305 < self.C * float(used.min()) <= self.C * float(used.max()) < 1e305
        ):
            raise InputError("C times a sample_weight is outside float64's range. Rescale one.")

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

    def replace(self, **changes: Any) -> Problem:
        """This problem with some of the constructor's arguments changed, such as `C=10`."""
        arguments = {
            "X": self.exact.points,
            "y": self.labels,
            "C": self.exact.C,
            "kernel": self.kernel,
            "sample_weight": self.exact.weights,
            "positive": None if "y" in changes else self.classes[1],
            "loss": self.loss,
            "intercept": self.intercept,
            "feature_names": None if "X" in changes else self.feature_names,
        }
        return Problem(**arguments | changes)

    def take(self, rows: Any) -> Problem:
        """The problem on some of its rows, with the same C and kernel."""
        rows = np.arange(len(self.y))[rows]
        return self.replace(
            X=self.kernel.take(self.exact.points, rows),
            y=self.labels[rows],
            positive=self.classes[1],
            sample_weight=self.exact.weights[rows],
            feature_names=self.feature_names if self.kernel.has_coordinates else None,
        )

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A Problem cannot be changed. Use problem.replace({name}=...).")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"memo": {}}

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        vars(self)["memo"] = {}

    @property
    def X(self) -> Array:
        """Always a dense array. It is refused if the rows are sparse and it would be too large."""
        return self.exact.points.floats

    @property
    def stored_X(self) -> Array:
        """X, or a scipy `csr_array` if `is_sparse`."""
        return self.exact.points.stored

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.exact.points, SparseRationals)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns of X."""
        m, d = self.exact.points.shape
        return m, d

    @property
    def C(self) -> float:
        return to_float(self.exact.C)

    @property
    def lam(self) -> float:
        return to_float(self.exact.lam)

    @property
    def sample_weight(self) -> Array:
        return self.exact.weights.floats

    @property
    def labels(self) -> Array:
        """y as it was given."""
        return labels.label_array(self.classes)[(self.y > 0).astype(int)]

    @property
    def is_hard(self) -> bool:
        return math.inf == self.C

    @property
    def is_linear(self) -> bool:
        return isinstance(self.kernel, Linear)

    @property
    def is_squared(self) -> bool:
        """Whether slack is squared. A hard margin has no slack, whatever `loss` says."""
        return self.loss == "squared_hinge" and not self.is_hard

    @property
    def is_textbook(self) -> bool:
        return self.intercept == "free" and not self.is_squared

    @cached_property
    def has_weight(self) -> Array:
        """Which rows play a part: those of weight 0 do not, under a hard margin either."""
        return frozen(self.sample_weight > 0)

    @cached_property
    def costs(self) -> Array:
        """C·s_i, the price of each row's slack."""
        return frozen(np.where(self.has_weight, self.C, 0.0) * self.sample_weight)

    @cached_property
    def upper(self) -> Array:
        """The upper bound of each α_i. The squared hinge has none."""
        return frozen(np.where(self.has_weight, np.inf, 0.0)) if self.is_squared else self.costs

    @cached_property
    def gram(self) -> Array:
        """The m × m kernel matrix K, rounded."""
        return self.kernel.whole_matrix(self.exact.points)

    @cached_property
    def features(self) -> Array:
        """Rows Φ with ΦΦᵀ = K: X itself for the linear kernel, and rounded for the others."""
        return self.X if self.is_linear else frozen(cholesky_features(self.gram))


def require_problem(problem: Any) -> None:
    if isinstance(problem, Problem):
        return
    # The relatives and the results import this file, so they are known by their attributes.
    if hasattr(problem, "problem"):
        fix = "That is a result. Pass its .problem."
    elif hasattr(problem, "pairs"):
        fix = "This takes two classes at a time. Pass one of its .pairs."
    elif hasattr(problem, "standard_form"):
        fix = "This is for the SVM alone. Its relatives go to solve, verify and audit."
    else:
        fix = "Make one with cvxsvm.Problem(X, y)."
    raise InputError(f"Expected a Problem, not {type(problem).__name__}. {fix}")
