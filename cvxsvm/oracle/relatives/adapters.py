"""A relative's fitted estimators, model files and support vectors, as a `Candidate`'s arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cvxsvm.errors import InputError
from cvxsvm.files.models import Model
from cvxsvm.oracle import adapters, matching
from cvxsvm.oracle.adapters import Parts
from cvxsvm.oracle.arrays import real_array, real_vector
from cvxsvm.rationals import Array
from cvxsvm.relatives import NuSVC
from cvxsvm.relatives.base import Relative
from cvxsvm.relatives.regression import Regression


def sklearn_parts(problem: Relative, estimator: Any) -> Parts:
    """The coefficients of a fitted `SVR`, `NuSVR`, `NuSVC` or `OneClassSVM`."""
    if not hasattr(estimator, "dual_coef_"):
        raise InputError(
            f"This {type(estimator).__name__} is not a fitted SVR, NuSVR, NuSVC or OneClassSVM. "
            "Call fit first; for a Pipeline, use cvxsvm.audit_estimator."
        )
    if estimator.kernel in ("linear", "poly", "rbf", "sigmoid"):
        adapters.require_kernel(problem, adapters.kernel_of(estimator))
    coef, b = (real_vector(getattr(estimator, k), k) for k in ("dual_coef_", "intercept_"))
    index, vectors = estimator.support_, real_array(estimator.support_vectors_, "support_vectors_")

    def spread(values: Array) -> Array:
        # scikit-learn numbers the rows that are left once those of weight 0 are dropped.
        for rows in (np.flatnonzero(problem.has_weight), np.arange(len(problem.X))):
            fits = index.max(initial=0) < len(rows)
            if fits and (vectors.size == 0 or np.array_equal(problem.X[rows[index]], vectors)):
                return matching.spread_by_index(problem, rows[index], values)
        return spread_over_rows(problem, vectors, values, signed=True)

    return _oriented(problem, getattr(estimator, "classes_", [])[::-1], spread, coef, b[0])


def model_parts(problem: Relative, model: Model, index_base: int) -> Parts:
    """The answer in a LIBSVM model file of the problem's own type."""
    if model.kind != problem.model or model.coef is None:
        raise InputError(
            f"The model's type is {model.kind!r}, and the problem's is {problem.model!r}. Give a "
            "model of the same type."
        )
    adapters.require_kernel(problem, model.kernel)

    def spread(values: Array) -> Array:
        if model.kernel.has_coordinates:
            vectors = adapters.support_vectors(problem, model, index_base).toarray()
            return spread_over_rows(problem, vectors, values, signed=True)
        serials = [vector.get(0, 0) - 1 for vector in model.vectors or ()]
        return matching.spread_by_index(problem, serials, values)

    return _oriented(problem, model.labels, spread, model.coef, model.b)


def spread_over_rows(problem: Relative, vectors: Array, values: Array, signed: bool) -> Array:
    """One coefficient for each training row, where equal rows cannot be told apart.

    As at an optimum, positive coefficients fill such rows from the highest target down, and
    negative ones from the lowest up. What does not fit stays on the last, outside its box.
    """
    if isinstance(problem, NuSVC):
        return matching.spread_over_rows(problem, vectors, values, signed)
    t, upper = np.zeros(len(problem.X)), problem.sample_weight
    if isinstance(problem, Regression):
        t, upper = problem.t, problem.C * upper
    if not (np.isfinite(vectors).all() and np.isfinite(values).all()):
        return np.full(len(t), np.nan)
    full = np.zeros(len(t))
    for rows, found in matching.by_point(problem, vectors, values):
        for sign in (1, -1):
            order = rows[np.argsort(-sign * t[rows], kind="stable")]
            total = sum(sign * value for value in found if sign * value > 0)
            filled = np.append(np.minimum(np.cumsum(upper[order])[:-1], total), total)
            full[order] += sign * np.diff(filled, prepend=0)
    return full


def _oriented(
    problem: Relative,
    positive_first: Sequence[object],
    spread: Callable[[Array], Array],
    coef: Array,
    b: float,
) -> Parts:
    """With our sign of f. Where ν-SVC's labels allow either, the one that keeps α ≥ 0 is taken."""
    if not isinstance(problem, NuSVC):
        return {"dual_coef": spread(coef), "b": b}
    signs = adapters.label_signs(problem, positive_first)
    readings = [{"dual_coef": spread(sign * coef), "b": sign * b} for sign in signs]
    return min(readings, key=lambda parts: (parts["dual_coef"] * problem.y < 0).sum())
