"""The same problem in coordinates that suit a floating-point solver."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from cvxsvm.errors import InputError
from cvxsvm.kernels import Precomputed
from cvxsvm.problem import ExactData, Problem
from cvxsvm.rationals import Array, Rationals


class Frame:
    """x becomes (x − origin)/scale and C becomes C·scale². Rows of weight 0 are left out.

    Then w is multiplied by scale, α and the objective by scale², and no margin changes.
    """

    def __init__(self, problem: Problem, scale: float | None = None) -> None:
        """With no scale, the rows that play a part stay just as they were given."""
        self.problem, self.scale = problem, scale or 1.0
        self.origin = np.zeros(problem.features.shape[1])
        self.rows, self.view = np.flatnonzero(problem.has_weight), problem
        if scale is None and problem.has_weight.all():
            return
        X = problem.features[self.rows]
        if scale and problem.is_linear and problem.intercept == "free":
            self.origin = _origin(X)
            X = problem.exact.points[self.rows].minus(self.origin)
        self.view = Problem(
            X / self.scale,
            problem.y[self.rows],
            problem.exact.C if problem.is_hard else problem.exact.C * Fraction(self.scale) ** 2,
            sample_weight=problem.exact.weights[self.rows],
            loss=problem.loss,
            intercept=problem.intercept,
        )
        if not problem.is_linear:
            K = problem.gram[np.ix_(self.rows, self.rows)] / self.scale**2
            self.view = _Factored(self.view, K)

    def spread(self, values: Array) -> Array:
        """One value a row, with 0 in the rows of weight 0."""
        whole = np.zeros(len(self.problem.y))
        whole[self.rows] = values
        return whole


class _Factored(Problem):
    """The precomputed problem on K, given the linear problem on features Φ with ΦΦᵀ = K.

    The dual sees K and the primal forms see Φ. K is not checked or factored a second time, which
    would be slow and could give another Φ.
    """

    def __init__(self, linear: Problem, K: Array) -> None:
        exact = ExactData(Rationals(K), linear.y, linear.exact.C, linear.exact.weights)
        vars(self).update(
            vars(linear), exact=exact, kernel=Precomputed(), gram=K, features=linear.X
        )


def frame_at(problem: Problem, scale: float) -> Frame | None:
    """The frame, or None if it would leave float64's range."""
    try:
        with np.errstate(all="ignore"):
            return Frame(problem, scale)
    except InputError:
        return None


def _origin(X: Array) -> Array:
    """Data far from 0 is brought near it, but not onto it.

    Exact centring would hide a faulty program: on symmetric data it makes b = 0, and then a
    penalised b or a missing Σ α_i y_i = 0 changes nothing.
    """
    mean, spread = X.mean(axis=0), np.ptp(X, axis=0)
    return np.where(np.abs(mean) > 16 * spread, mean - spread / math.e, 0)


def centred_features(problem: Problem) -> Array:
    """The points in feature space, measured from their mean if b is free to make up for that.

    For sparse rows it is a scipy `LinearOperator`, which can only multiply vectors.
    """
    if problem.is_sparse:
        return _shifted(problem.stored_X, _sparse_centre(problem))
    X = problem.features
    if problem.intercept != "free":
        return X
    if "centred" not in problem.memo:
        if problem.is_linear:
            X = problem.exact.points.minus(X[problem.has_weight.argmax()])
        problem.memo["centred"] = X - X[problem.has_weight].mean(axis=0)
    return problem.memo["centred"]


def _sparse_centre(problem: Problem) -> Array:
    if problem.intercept != "free":
        return np.zeros(problem.shape[1])
    return problem.has_weight @ problem.stored_X / problem.has_weight.sum()


def _shifted(X: Array, centre: Array) -> Array:
    from scipy.sparse.linalg import aslinearoperator

    ones = aslinearoperator(np.ones((X.shape[0], 1)))
    return aslinearoperator(X) - ones @ aslinearoperator(centre[None])


def _sparse_radius(problem: Problem) -> float:
    """A row's distance is that of the origin, corrected in the columns where it has entries."""
    from scipy.sparse import coo_array

    X = coo_array(problem.stored_X[problem.has_weight])
    largest = np.abs(X.data).max(initial=0) or 1.0
    centre = _sparse_centre(problem) / largest
    there = centre[X.col]
    corrections = np.bincount(X.row, (X.data / largest - there) ** 2 - there**2, X.shape[0])
    return float(np.sqrt(max(centre @ centre + corrections.max(), 0)) * largest) or 1.0


def radius(problem: Problem) -> float:
    """R: the largest distance of a point from the mean (from 0 if b is not free), or else 1."""
    if problem.is_sparse:
        return _sparse_radius(problem)
    X = centred_features(problem)[problem.has_weight]
    largest = np.abs(X).max()
    return float(np.linalg.norm(X / largest, axis=1).max() * largest) if largest else 1.0


def power_of_two(value: float) -> float:
    """Scaling by one of these rounds nothing."""
    return 2.0 ** round(math.log2(min(max(value, 1e-150), 1e150)))
