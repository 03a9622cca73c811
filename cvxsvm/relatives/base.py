"""What the relatives' problems share: checked, immutable data, a kernel and weights."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from flint import fmpq

from cvxsvm.errors import InputError
from cvxsvm.gram.base import Gram, cholesky_features
from cvxsvm.gram.sums import exact_sum
from cvxsvm.immutable import Frozen, Immutable
from cvxsvm.inputs import checked_kernel, checked_points, checked_weights
from cvxsvm.kernels import Kernel, Linear
from cvxsvm.qp.form import Scaled, StandardForm
from cvxsvm.rationals import Array, Number, Rationals, as_array, frozen, positive_number, to_float
from cvxsvm.tables import Shown, count, show
from cvxsvm.vectors import Vector


class ExactData(Frozen):
    """A problem's numbers as fractions. It has only those that its model has."""

    points: Rationals
    weights: Rationals
    targets: Rationals
    C: Fraction
    nu: Fraction
    epsilon: Fraction

    def __init__(self, **numbers: Rationals | Fraction) -> None:
        vars(self).update(numbers)

    @cached_property
    def X(self) -> Vector[Vector[Fraction]]:
        return Vector(map(Vector, self.points.as_fractions()))

    @cached_property
    def t(self) -> Vector[Fraction]:
        return Vector(self.targets.as_fractions())

    @cached_property
    def sample_weight(self) -> Vector[Fraction]:
        return Vector(self.weights.as_fractions())


class Relative(Frozen, Immutable, Shown, ABC):
    """The base of `SVR`, `NuSVR`, `NuSVC` and `OneClass`. Values are float64; see also `exact`."""

    model: ClassVar[str]
    title: ClassVar[str]
    parameters: ClassVar[tuple[str, ...]]  # the names of the model's numbers, such as "nu"

    is_sparse = False  # sparse rows are made dense

    exact: ExactData
    kernel: Kernel
    feature_names: tuple[str, ...] | None
    memo: dict[str, Any]  # results that higher layers keep for as long as the problem lives

    def __init__(
        self,
        X: Any,
        kernel: Kernel,
        sample_weight: Any,
        feature_names: Sequence[str] | None,
        **numbers: Rationals | Fraction,
    ) -> None:
        points = dense_points(X)
        m, d = points.floats.shape
        names = getattr(X, "columns", None) if feature_names is None else feature_names
        if names is not None and len(names) != d:
            raise InputError(f"X has {count(d, 'column')} but {count(len(names), 'feature name')}.")
        weights = checked_weights(sample_weight, np.ones(m), ())  # type: ignore[arg-type]
        if not weights.floats.any():
            raise InputError("sample_weight is zero on all rows. Give one a positive weight.")
        exact = ExactData(points=points, weights=weights, **numbers)
        vars(self).update(
            {name: to_float(numbers[name]) for name in self.parameters},
            exact=exact,
            kernel=checked_kernel(kernel, points),
            feature_names=None if names is None else tuple(map(str, names)),
            memo={},
        )
        used = weights.floats[self.has_weight]
        price = to_float(self.price)
        if not 1e-305 < price * float(used.min()) <= price * float(used.max()) < 1e305:
            raise InputError(
                "The bound on an α is outside float64's range. Rescale sample_weight, "
                f"or change {self.parameters[0]}."
            )

    @property
    @abstractmethod
    def price(self) -> fmpq:
        """What the primal pays for a unit of slack in a row of weight 1. It bounds that α."""

    @abstractmethod
    def standard_form(self, gram: Gram) -> StandardForm:
        """The model's dual, as the solver takes it."""

    def _form(
        self, gram: Gram, rows: Array, signs: Array, p: Scaled | None, r: tuple[fmpq, ...]
    ) -> StandardForm:
        """With 0 ≤ α ≤ price·s. Two sums in r are for the positive and the negative signs."""
        n = len(rows)
        return StandardForm(
            gram=gram,
            rows=rows,
            signs=signs.astype(np.int8),
            p=Scaled.full(n, 0) if p is None else p,
            u=Scaled(self.exact.weights[rows], self.price),
            has_upper=np.full(n, True),
            D=Scaled.full(n, 0),
            group=((signs < 0) & (len(r) == 2)).astype(np.int8),
            r=r,
        )

    def builder_arguments(self) -> dict[str, Array | float]:
        """The numbers for the model's `primal` and `dual`. Rows of weight 0 are left out."""
        rows = self.has_weight
        numbers = {name: getattr(self, name) for name in self.parameters}
        return {"X": self.features[rows], "s": self.sample_weight[rows], **numbers}

    def _columns(self) -> dict[str, Any]:
        """The constructor's arguments that have an entry for each row, but for X."""
        return {"sample_weight": self.exact.weights}

    def replace(self, **changes: Any) -> Self:
        """This problem with some of the constructor's arguments changed, such as `nu=0.2`."""
        arguments = {
            "X": self.exact.points,
            "kernel": self.kernel,
            "feature_names": None if "X" in changes else self.feature_names,
            **{name: getattr(self.exact, name) for name in self.parameters},
            **self._columns(),
        }
        return type(self)(**arguments | changes)

    def take(self, rows: Any) -> Self:
        """The problem on some of its rows, with the same parameters and kernel."""
        rows = np.arange(len(self.X))[rows]
        return self.replace(
            X=self.kernel.take(self.exact.points, rows),
            feature_names=self.feature_names if self.kernel.has_coordinates else None,
            **{name: values[rows] for name, values in self._columns().items()},
        )

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A problem cannot be changed. Use problem.replace({name}=...).")

    def __getstate__(self) -> dict[str, Any]:
        # flint's numbers and the memo are made again when they are needed.
        return {name: v for name, v in vars(self).items() if name not in ("memo", "total_weight")}

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        vars(self)["memo"] = {}

    @property
    def X(self) -> Array:
        return self.exact.points.floats

    @property
    def shape(self) -> tuple[int, ...]:
        return self.X.shape

    @property
    def sample_weight(self) -> Array:
        return self.exact.weights.floats

    @property
    def is_linear(self) -> bool:
        return isinstance(self.kernel, Linear)

    @cached_property
    def has_weight(self) -> Array:
        """Which rows play a part."""
        return frozen(self.sample_weight > 0)

    @cached_property
    def total_weight(self) -> fmpq:
        """Σ s_i, which takes the place of the textbook's m."""
        return exact_sum(self.exact.weights)

    @cached_property
    def gram(self) -> Array:
        """The m × m kernel matrix K, rounded."""
        return self.kernel.whole_matrix(self.exact.points)

    @cached_property
    def features(self) -> Array:
        """Rows Φ with ΦΦᵀ = K: X itself for the linear kernel, and rounded for the others."""
        return self.X if self.is_linear else frozen(cholesky_features(self.gram))


def dense_points(X: Any) -> Rationals:
    return checked_points(X if isinstance(X, Rationals) else as_array(X, "X")).dense()


def checked_nu(nu: Number) -> Fraction:
    exact = positive_number(nu, "nu")
    if exact > 1:
        raise InputError(f"nu is a share of the rows, so it must be at most 1, not {show(exact)}.")
    return exact


def require_rows(problem: Relative, n: int, name: str, noun: str) -> None:
    if n != len(problem.X):
        raise InputError(
            f"X has {count(len(problem.X), 'row')} but {name} has {count(n, noun)}. "
            "Their lengths must match."
        )
