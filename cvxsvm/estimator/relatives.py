"""The estimators that have one function f and no classes: the regressions, and one class."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin, RegressorMixin
from sklearn.utils.validation import validate_data

from cvxsvm.dispatch import solve
from cvxsvm.estimator.base import TRAINING, KernelChoice, Reference
from cvxsvm.kernels import Kernel
from cvxsvm.rationals import Array, Number
from cvxsvm.relatives import SVR, NuSVR, OneClass


class OneFunction(Reference):
    def _solve(self, X: Array, problem: SVR | NuSVR | OneClass) -> None:
        self.optimum_ = optimum = solve(problem)
        self._record(X, optimum.support)
        self.n_support_ = np.array([len(optimum.support)], dtype=np.int32)
        self.dual_coef_ = optimum.dual_coef[None, optimum.support]
        self.intercept_ = np.array([optimum.intercept])
        self.n_iter_ = 1  # one call of solve


class Regressor(RegressorMixin, OneFunction, ABC):
    @abstractmethod
    def _problem(
        self, X: Array, t: Array, kernel: Kernel, weights: ArrayLike | None
    ) -> SVR | NuSVR: ...

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        rows, targets = validate_data(self, X, y, y_numeric=True, **TRAINING)
        points, kernel = self._pose(rows)
        self._solve(rows, self._problem(points, targets, kernel, sample_weight))
        return self

    def predict(self, X: ArrayLike) -> Array:
        points = self._new_points(X)
        return self.optimum_.decision_function(points)


class ReferenceSVR(Regressor):
    """`SVR`, solved exactly. `optimum_` has the proof.

    >>> ReferenceSVR(kernel="linear", epsilon=0.5).fit([[0], [2]], [0, 3]).predict([[0], [2]])
    array([0.5, 2.5])
    """

    def __init__(
        self,
        *,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: Number = "scale",
        coef0: Number = 0.0,
        tol: float = 1e-3,
        C: Number = 1.0,
        epsilon: Number = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self.C, self.epsilon = C, epsilon
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.shrinking, self.tol, self.cache_size = shrinking, tol, cache_size
        self.verbose, self.max_iter = verbose, max_iter

    def _problem(self, X: Array, t: Array, kernel: Kernel, weights: ArrayLike | None) -> SVR:
        return SVR(X, t, self.C, self.epsilon, kernel=kernel, sample_weight=weights)


class ReferenceNuSVR(Regressor):
    """`NuSVR`, solved exactly. `optimum_` has the proof, and the ε that it found.

    >>> ReferenceNuSVR(kernel="linear").fit([[0], [2]], [0, 3]).predict([[0], [2]])
    array([0.5, 2.5])
    """

    def __init__(
        self,
        *,
        nu: Number = 0.5,
        C: Number = 1.0,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: Number = "scale",
        coef0: Number = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self.C, self.nu = C, nu
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.shrinking, self.tol, self.cache_size = shrinking, tol, cache_size
        self.verbose, self.max_iter = verbose, max_iter

    def _problem(self, X: Array, t: Array, kernel: Kernel, weights: ArrayLike | None) -> NuSVR:
        return NuSVR(X, t, self.C, self.nu, kernel=kernel, sample_weight=weights)


class ReferenceOneClassSVM(OutlierMixin, OneFunction):
    """`OneClassSVM`, solved exactly. `optimum_` has the proof.

    >>> ReferenceOneClassSVM(gamma=0.1).fit([[0], [1], [2], [3]]).predict([[1.5], [9]])
    array([ 1, -1])
    """

    def __init__(
        self,
        *,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: Number = "scale",
        coef0: Number = 0.0,
        tol: float = 1e-3,
        nu: Number = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self.nu = nu
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.shrinking, self.tol, self.cache_size = shrinking, tol, cache_size
        self.verbose, self.max_iter = verbose, max_iter

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        rows = validate_data(self, X, **TRAINING)
        points, kernel = self._pose(rows)
        self._solve(rows, OneClass(points, self.nu, kernel=kernel, sample_weight=sample_weight))
        self.offset_ = -self.intercept_
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        points = self._new_points(X)
        return self.optimum_.decision_function(points)

    def score_samples(self, X: ArrayLike) -> Array:
        return self.decision_function(X) + self.offset_

    def predict(self, X: ArrayLike) -> Array:
        """1 inside the region or on its edge, as scikit-learn asks of any outlier detector."""
        return np.where(self.decision_function(X) >= 0, 1, -1)
