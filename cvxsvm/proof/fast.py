"""Shortcuts for many rows. They change how soon the fractions come, never what they are."""

from __future__ import annotations

import numpy as np
from flint import fmpq, fmpq_mat

from cvxsvm.kernels import RBF
from cvxsvm.problem import Problem
from cvxsvm.proof.spaces import LinearSpace
from cvxsvm.rationals import EPS, Array, Rationals, column, to_float, to_floats

CHUNK = 2**12  # a sum of 2^12 products of two 20-bit integers fits float64's 53 bits
SLICE_BITS = 20


class FastLinearSpace(LinearSpace):
    """Settles most rows in floats with a proven error bound, and sums rows without fractions."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._largest = np.maximum(problem.X.max(axis=0), -problem.X.min(axis=0))

    def estimate(self, w: fmpq_mat) -> tuple[Array, float] | None:
        rounded = to_floats(w.entries())
        with np.errstate(all="ignore"):
            # Rounding x and w, and adding d products in any order, errs by at most
            # (d + 2)·(EPS/2)·Σ|x_j||w_j| to first order. Twice that covers the rest, and the
            # second term covers numbers too small for float64.
            size = self._largest @ np.abs(rounded)
            underflow = 2.0**-1000 * (1 + self._largest.sum() + np.abs(rounded).sum())
            radius = (len(rounded) + 4) * EPS * size + underflow
        return (self.problem.X @ rounded, float(radius)) if size < 1e300 else None

    def weighted_sum(self, rows: Array) -> fmpq_mat:
        if self.points.fractions is not None or self.problem.exact.weights.fractions is not None:
            return super().weighted_sum(rows)
        return exact_product(self.signed_weights(rows).floats, self.problem.X[rows])


def rbf_estimate(problem: Problem, alpha: Array) -> tuple[Array, float]:
    """Σ α_j y_j K(x_j, x_i) in floats for each row i, and a proven bound on the error."""
    from scipy.spatial.distance import cdist

    assert isinstance(problem.kernel, RBF)
    X, gamma = problem.exact.points.minus(problem.X[0]), to_float(problem.kernel.gamma)
    support, d = np.flatnonzero(alpha), X.shape[1]
    # numpy promises nothing about its exp, so take (a Taylor sum at t/1024)^1024, good to 2e-12.
    t = np.minimum(gamma * cdist(X, X[support], "sqeuclidean"), 64) / -1024
    K = np.ones_like(t)
    for k in range(10, 0, -1):
        K = 1 + K * t / k
    for _ in range(10):
        K *= K
    # A coordinate is off by at most 65·EPS·max|x|, and K changes by under √gamma per unit moved.
    entry = 1e-11 + EPS * (200 * np.sqrt(gamma * d) * np.abs(X).max() + d + len(support) + 8)
    safe = 1e-100 < gamma < 1e100 and np.abs(X).max() < 1e100  # nothing overflows or underflows
    return K @ (alpha * problem.y)[support], entry * alpha.sum() if safe else np.inf


def exact_sum(values: Rationals) -> fmpq:
    if values.fractions is not None or len(values) < 100:
        return sum(values.matrix().entries(), fmpq(0))
    return exact_product(values.floats, np.ones((len(values), 1)))[0, 0]


def exact_product(c: Array, X: Array) -> fmpq_mat:
    """Σ c_i x_i with no rounding: floats are cut into integers so short that sums are exact."""
    terms = []  # (integers, exponents) stands for the vector integers · 2^exponents
    for start in range(0, len(X), CHUNK):
        pieces = _slices(X[start : start + CHUNK])
        for weights, shift in _slices(c[start : start + CHUNK]):
            terms += [(weights @ piece, exponents + shift) for piece, exponents in pieces]
    if not terms:
        return fmpq_mat(X.shape[1], 1)
    integers, exponents = (np.array(part).astype(np.int64) for part in zip(*terms))
    lowest = int(exponents.min())
    total = (integers.astype(object) << (exponents - lowest).astype(object)).sum(axis=0)
    return column(total) * fmpq(2) ** lowest


def _slices(A: Array) -> list[tuple[Array, Array]]:
    """Short integers and a power of two for each column, whose products add up to A exactly."""
    pieces = []
    while (largest := np.abs(A).max(axis=0)).any():
        exponents = np.frexp(largest)[1] - SLICE_BITS
        leading = np.trunc(np.ldexp(A, -exponents))
        A = A - np.ldexp(leading, exponents)
        pieces.append((leading, exponents))
    return pieces
