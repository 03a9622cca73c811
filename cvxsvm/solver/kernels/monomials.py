"""A polynomial kernel as a linear one, on the monomials m_k of x.

By the multinomial theorem, (γ⟨x, z⟩ + coef0)^degree = Σ_k weight_k·m_k(x)·m_k(z). The features
would be √weight_k·m_k(x), which is irrational. So a vector Σ c_i φ(x_i) is held as Σ c_i m(x_i),
and the weights enter in each inner product.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from flint import fmpq, fmpq_mat

from cvxsvm.core.rationals import EPS, Array, Rationals, column, to_floats, to_fmpq
from cvxsvm.solver.kernels.columns import FEW_ROWS
from cvxsvm.solver.kernels.gram import (
    Decisions,
    Estimate,
    Function,
    Hyperplane,
    Rows,
    Support,
    middle,
)
from cvxsvm.solver.kernels.linear import LinearGram

# The kernel sees to it that no monomial of the training rows, and no weight, is past 1e±100. So
# this bounds what underflow can take from a product of them.
UNDERFLOW = 1e-100


def expansion(d: int, degree: int, gamma: fmpq, coef0: fmpq) -> tuple[Array, list[fmpq]]:
    """The factors of each monomial, as columns of (x, 1), and its weight."""
    scales = [gamma] * d + ([coef0] if coef0 != 0 else [])
    factors = list(combinations_with_replacement(range(len(scales)), degree))
    weights = []
    for columns in factors:
        orders = math.factorial(degree) // math.prod(map(math.factorial, Counter(columns).values()))
        weights.append(orders * math.prod(scales[j] for j in columns))
    return np.array(factors), weights


class Monomials(Rationals):
    """The monomials of some points. They are multiplied out only when they are asked for."""

    def __init__(self, points: Rationals, factors: Array) -> None:
        self.points, self.factors = points, factors

    def __getitem__(self, rows: Rows | slice) -> Monomials:
        return Monomials(self.points[rows], self.factors)

    def __len__(self) -> int:
        return len(self.points)

    def _multiplied(self, X: Array) -> Array:
        return math.prod((X[:, j] for j in self.factors.T[1:]), start=X[:, self.factors[:, 0]])

    @cached_property
    def floats(self) -> Array:  # type: ignore[override]
        """Each is off by a relative degree·EPS at most, unless it underflows."""
        return self._multiplied(np.column_stack([self.points.floats, np.ones(len(self))]))

    def integers(self) -> tuple[Array, int]:
        N, D = self.points.with_ones().integers()
        return self._multiplied(N), D ** self.factors.shape[1]


class MonomialGram(LinearGram):
    def __init__(
        self, points: Rationals, constant: int, factors: Array, weights: list[fmpq]
    ) -> None:
        """With a `constant`, the last monomial is a 1 of weight 1."""
        super().__init__(points, constant, use_floats=len(points) > FEW_ROWS)
        self.factors, self.weights, self.dimension = factors, weights, len(weights)
        self._rounding = (self.dimension + 4 * factors.shape[1] + 8) * EPS

    def take(self, rows: Array, bits: int) -> MonomialGram:
        return MonomialGram(self.points[rows], self.constant, self.factors, self.weights)

    def _features(self, rows: Rows | slice) -> Monomials:
        return Monomials(self.points[rows], self.factors)

    def weighted(self, w: fmpq_mat) -> fmpq_mat:
        return column([weight * entry for weight, entry in zip(self.weights, w.entries())])

    def combine_once(self, rows: Array, c: Rationals, factor: fmpq) -> fmpq_mat:
        return self.combine(rows, c.matrix().entries()) * factor

    def _products(self, rows: Rows, others: Rows) -> fmpq_mat:
        weighted = np.array(self.coordinates(others).tolist(), dtype=object) * self.weights
        return self.coordinates(rows) * fmpq_mat(weighted.tolist()).transpose()

    @cached_property
    def _floats(self) -> Array:
        return self._features(slice(None)).floats

    def float_features(self, rows: Array, centred: bool) -> tuple[Array, Array]:
        Phi = self._floats[rows] * np.sqrt(to_floats(self.weights))
        origin = middle(Phi) if centred else np.zeros(self.dimension)
        return Phi - origin, origin

    def rounded_submatrix(self, rows: Rows) -> Estimate:
        Phi, _ = self.float_features(np.asarray(rows), centred=False)
        K = Phi @ Phi.T
        return Estimate(K, self._rounding * K.diagonal().max() + UNDERFLOW)

    def largest_diagonal(self) -> fmpq:
        diagonal = self._floats**2 @ to_floats(self.weights)
        return to_fmpq(1.001 * diagonal.max() + UNDERFLOW)

    def estimate(self, w: fmpq_mat) -> Estimate | None:
        if not self.use_floats:
            return None
        coefficients = to_floats(self.weighted(w).entries())
        with np.errstate(all="ignore"):
            size = self._column_sizes @ np.abs(coefficients)
            error = self._rounding * size + UNDERFLOW * (1 + np.abs(coefficients).sum())
        return Estimate(self._floats @ coefficients, float(error)) if error < 1e280 else None

    @cached_property
    def _column_sizes(self) -> Array:
        return np.abs(self._floats).max(axis=0)

    def rounded_scores(self, rows: Array, w: fmpq_mat, b: fmpq) -> Array:
        return Hyperplane(self.weighted(w), b).decide(self._features(rows)).values

    def function(self, w: fmpq_mat, support: Support, b: fmpq) -> Function:
        own = self.dimension - self.constant
        plane = Hyperplane(column(self.weighted(w).entries()[:own]), b)
        return _Polynomial(plane, lambda points: Monomials(points, self.factors[:own]))


class _Polynomial(Function):
    def __init__(self, plane: Hyperplane, expand: Callable[[Rationals], Monomials]) -> None:
        self.plane, self.expand = plane, expand

    def decide(self, points: Rationals) -> Decisions:
        return self.plane.decide(self.expand(points))

    def estimate(self, points: Rationals) -> Estimate:
        monomials = self.expand(points)
        values, error = self.plane.estimate(monomials)
        # A product that has underflowed may still be multiplied by large factors.
        largest = np.abs(points.floats).max(axis=1, initial=1) ** monomials.factors.shape[1]
        lost = 1e-300 * largest * np.abs(to_floats(self.plane.w.entries())).sum()
        return Estimate(values, error + lost)
