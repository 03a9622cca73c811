"""`ReferenceSVC`: the proven optimum behind the interface of scikit-learn's `SVC`."""

from __future__ import annotations

from typing import Any

import numpy as np

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.class_weight import compute_class_weight
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("ReferenceSVC needs scikit-learn 1.6+: pip install scikit-learn") from error

from cvxsvm.errors import InputError
from cvxsvm.kernels import kernel_by_name
from cvxsvm.problem import Problem
from cvxsvm.rationals import Array, rational
from cvxsvm.svm.solve import solve


class ReferenceSVC(ClassifierMixin, BaseEstimator):
    """`SVC` for two classes, solved exactly. `optimum_` has the proof, and `C=math.inf` works.

    The parameters from `shrinking` on leave a two-class optimum as it is, and are accepted and
    ignored; there is no `predict_proba`, whatever `probability` says.
    Unlike `SVC`'s, `support_` counts rows of weight 0 too, so it always indexes X.
    """

    # An older pickle lacks these.
    probability: bool | str = False
    decision_function_shape = "ovr"
    break_ties = False

    def __init__(
        self,
        *,
        C: Any = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: Any = 0.0,
        class_weight: Any = None,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        random_state: Any = None,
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> ReferenceSVC:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=(np.float64, np.float32))
        check_classification_targets(y)
        self.classes_, index = np.unique(y, return_inverse=True)
        if len(self.classes_) > 2:
            raise InputError(
                f"Only binary classification is supported. y has {len(self.classes_)} classes; "
                "wrap ReferenceSVC in OneVsOneClassifier."
            )
        self._training = X if callable(self.kernel) else None
        name = "precomputed" if callable(self.kernel) else self.kernel
        kernel = kernel_by_name(name, self.degree, self.gamma, self.coef0)
        problem = Problem(
            self._points(X), index, self.C, kernel=kernel, sample_weight=sample_weight
        )
        self.class_weight_ = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        if self.class_weight is not None:
            factors = [rational(factor) for factor in self.class_weight_]
            weights = [s * factors[k] for s, k in zip(problem.exact.sample_weight, index)]
            problem = problem.replace(sample_weight=weights)

        self.optimum_ = optimum = solve(problem)
        support = optimum.support[np.argsort(index[optimum.support], kind="stable")]
        self.support_ = support.astype(np.int32)
        self.support_vectors_ = X[support] if kernel.has_coordinates else np.empty((0, 0))
        self.n_support_ = np.bincount(index[support], minlength=2).astype(np.int32)
        self.dual_coef_ = (optimum.alpha * problem.y)[None, support]
        self.intercept_ = np.array([optimum.b])
        self.fit_status_, self.shape_fit_ = 0, X.shape
        self._gamma = getattr(problem.kernel, "gamma", 0.0)
        return self

    @property
    def coef_(self) -> Array:
        if self.optimum_.w is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self.optimum_.w[None]

    def decision_function(self, X: Any) -> Array:
        points = self._new_points(X)
        return self.optimum_.decision_function(points)

    def predict(self, X: Any) -> Array:
        points = self._new_points(X)
        return self.classes_[self.optimum_.predict(points)]

    def _new_points(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._points(validate_data(self, X, accept_sparse="csr", reset=False))

    def _points(self, X: Any) -> Any:
        return self.kernel(X, self._training) if callable(self.kernel) else X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
