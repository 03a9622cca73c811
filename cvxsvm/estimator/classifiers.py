"""`ReferenceSVC` and `ReferenceNuSVC`, with the layouts that `SVC` has for several classes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from cvxsvm.dispatch import solve
from cvxsvm.errors import InputError
from cvxsvm.estimator.base import TRAINING, KernelChoice, Reference
from cvxsvm.inputs import require_choice
from cvxsvm.kernels import Kernel
from cvxsvm.optimum import Optimum
from cvxsvm.problem import Problem
from cvxsvm.rationals import Array, Number, rational
from cvxsvm.relatives.nu_svc import NuSVC
from cvxsvm.relatives.one_vs_one import OneVsOne, class_checked_weights, naming
from cvxsvm.relatives.vote import tally

ClassWeight = Mapping[Any, float] | str | None


class Classifier(ClassifierMixin, Reference, ABC):
    """The problems are posed on each label's place in `classes_`."""

    class_weight: ClassWeight
    # An older pickle lacks these.
    probability: bool | str = False
    decision_function_shape = "ovr"
    break_ties = False

    @abstractmethod
    def _problem(self, X: Array, y: Array, kernel: Kernel, weights: ArrayLike | None) -> Any:
        """The problem on two classes, or a `OneVsOne`."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        require_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        rows, y = validate_data(self, X, y, **TRAINING)
        check_classification_targets(y)
        self.classes_, index = np.unique(y, return_inverse=True)
        self.class_weight_ = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        if self.class_weight is not None:
            given = class_checked_weights(sample_weight, index, self.classes_.tolist())
            factors = np.array([rational(factor) for factor in self.class_weight_])
            sample_weight = given.as_fractions() * factors[index]
        points, kernel = self._pose(rows)
        self.optimum_ = solve(self._problem(points, index, kernel, sample_weight))

        support = self.optimum_.support
        support = support[np.argsort(index[support], kind="stable")]
        self._record(rows, support)
        self.n_support_ = np.bincount(index[support], minlength=len(self.classes_)).astype(np.int32)
        self.dual_coef_ = self._dual_coef(index)[:, support]
        self.intercept_ = np.array([_terms(optimum)[1] for optimum in self._optima()])
        self.n_iter_ = np.ones(len(self.intercept_), dtype=np.int32)  # one call of solve for each
        return self

    @property
    def _is_binary(self) -> bool:
        return len(self.classes_) == 2

    def _optima(self) -> list[Any]:
        return [self.optimum_] if self._is_binary else list(self.optimum_.pairs.values())

    def _dual_coef(self, index: Array) -> Array:
        """LIBSVM's layout: a row's column has its y·α against each other class, in their order."""
        if self._is_binary:
            return _terms(self.optimum_)[0][None]
        table = np.zeros((len(self.classes_) - 1, len(index)))
        for (i, j), optimum in self.optimum_.pairs.items():
            rows = self.optimum_.problem.rows[i, j]
            with naming((self.classes_[i], self.classes_[j])):
                table[np.where(index[rows] == i, j - 1, i), rows] = _terms(optimum)[0]
        return table

    def decision_function(self, X: ArrayLike) -> Array:
        """For several classes, "ovo" gives a column a pair, and "ovr" a column a class."""
        points = self._new_points(X)
        f = self.optimum_.decision_function(points)
        if self._is_binary or self.decision_function_shape == "ovo":
            return f
        # SVC's score: a class's votes, and the sum of its f squeezed into (−1/3, 1/3).
        votes, total = tally(f >= 0, f < 0, len(self.classes_)), tally(f, -f, len(self.classes_))
        return votes + total / (3 * (np.abs(total) + 1))

    def predict(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        if self._is_binary or not self.break_ties:
            return self.classes_[self.optimum_.predict(self._new_points(X))]
        if self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'.")
        return self.classes_[self.decision_function(X).argmax(axis=1)]


class ReferenceSVC(Classifier):
    """`SVC`, solved exactly. `optimum_` has the proof, and `C=math.inf` works.

    `shrinking`, `tol`, `cache_size`, `verbose`, `max_iter` and `random_state` are accepted and
    ignored; there is no `predict_proba`, whatever `probability` says.
    Unlike `SVC`'s, `support_` counts rows of weight 0 too, so it always indexes X.

    >>> ReferenceSVC(kernel="linear").fit([[0], [2], [4]], ["a", "b", "c"]).coef_.ravel()
    array([-1. , -0.5, -1. ])
    """

    def __init__(
        self,
        *,
        C: Number = 1.0,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: Number = "scale",
        coef0: Number = 0.0,
        class_weight: ClassWeight = None,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        random_state: object = None,
        probability: bool | str = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
    ) -> None:
        self.C, self.kernel, self.class_weight = C, kernel, class_weight
        self.degree, self.gamma, self.coef0 = degree, gamma, coef0
        self.shrinking, self.tol, self.cache_size = shrinking, tol, cache_size
        self.verbose, self.max_iter, self.random_state = verbose, max_iter, random_state
        self.probability, self.break_ties = probability, break_ties
        self.decision_function_shape = decision_function_shape

    def _problem(
        self, X: Array, y: Array, kernel: Kernel, weights: ArrayLike | None
    ) -> Problem | OneVsOne:
        pose = Problem if len(self.classes_) <= 2 else OneVsOne
        return pose(X, y, self.C, kernel=kernel, sample_weight=weights)


class ReferenceNuSVC(Classifier):
    """`NuSVC`, solved exactly. `class_weight` scales the rows' weights, though `NuSVC` ignores it.

    `fit` refuses a ν that is infeasible, or so small that there is no classifier.

    >>> ReferenceNuSVC(kernel="linear").fit([[0], [2], [4]], ["a", "b", "c"]).predict([[3.5]])
    array(['c'], dtype='<U1')
    """

    def __init__(
        self,
        *,
        nu: Number = 0.5,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: Number = "scale",
        coef0: Number = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: ClassWeight = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: object = None,
    ) -> None:
        self.nu, self.kernel, self.class_weight = nu, kernel, class_weight
        self.degree, self.gamma, self.coef0 = degree, gamma, coef0
        self.shrinking, self.tol, self.cache_size = shrinking, tol, cache_size
        self.verbose, self.max_iter, self.random_state = verbose, max_iter, random_state
        self.probability, self.break_ties = probability, break_ties
        self.decision_function_shape = decision_function_shape

    def _problem(
        self, X: Array, y: Array, kernel: Kernel, weights: ArrayLike | None
    ) -> NuSVC | OneVsOne:
        pose = NuSVC if len(self.classes_) <= 2 else OneVsOne.from_nu
        return pose(X, y, self.nu, kernel=kernel, sample_weight=weights)


def _terms(optimum: Any) -> tuple[Array, float]:
    """The coefficient of each row in f, and the intercept."""
    if isinstance(optimum, Optimum):
        return optimum.alpha * optimum.problem.y + 0.0, optimum.b
    return optimum.dual_coef, optimum.intercept
