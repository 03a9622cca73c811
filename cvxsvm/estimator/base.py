"""What the estimators share: checking X, the kernel, and the attributes of a fit."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from cvxsvm.kernels import Kernel, kernel_by_name
from cvxsvm.rationals import Array, Number, frozen, to_float

KernelChoice = str | Callable[[Array, Array], Array]
# float32 is kept, so that a precomputed matrix is allowed the rounding that it has.
TRAINING = {"accept_sparse": "csr", "dtype": (np.float64, np.float32)}


class Reference(BaseEstimator):
    """`optimum_` has the proof. Parameters that only steer LIBSVM's search are ignored."""

    kernel: KernelChoice
    degree: int
    gamma: Number
    coef0: Number
    _training: Any  # the rows that a kernel function is called with
    optimum_: Any  # what `solve` gave, whose type depends on the model

    def _pose(self, X: Array) -> tuple[Array, Kernel]:
        """A problem's X and kernel. A kernel that is a function gives a precomputed matrix."""
        self._training = X if callable(self.kernel) else None
        name = "precomputed" if callable(self.kernel) else self.kernel
        return self._points(X), kernel_by_name(name, self.degree, self.gamma, self.coef0)

    def _points(self, X: Array) -> Array:
        return self.kernel(X, self._training) if callable(self.kernel) else X

    def _new_points(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return self._points(validate_data(self, X, accept_sparse="csr", reset=False))

    def _record(self, X: Array, support: Array) -> None:
        """Set the fitted attributes that are alike in all models."""
        if not self.optimum_.is_narrow:
            message = (
                "Only wide bounds on the optimum were proven, so this fit may be far off. See "
                "optimum_, and scale the features or lower C."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        kernel = self.optimum_.problem.kernel
        self.support_ = support.astype(np.int32)
        self.support_vectors_ = X[support] if kernel.has_coordinates else np.empty((0, 0))
        self.fit_status_, self.shape_fit_ = 0, X.shape
        self._gamma = getattr(kernel, "gamma", 0.0)

    def _optima(self) -> list[Any]:
        """An optimum for each entry of `intercept_`."""
        return [self.optimum_]

    @property
    def coef_(self) -> Array:
        optima = self._optima()
        if optima[0].w is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        # A relative's w is the primal's, and scikit-learn's f may be a multiple of that one.
        return frozen(np.array([o.w * to_float(getattr(o, "_scale", 1)) for o in optima]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
