"""The linear kernel on sparse rows.

w and the scores are summed exactly, at a cost in proportion to the entries, so they carry no
error. What is never formed is an exact matrix of the free rows, of which text has thousands.
So the optimum is enclosed from an α in float64, and not refined.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from flint import fmpq, fmpq_mat

from cvxsvm import progress
from cvxsvm.gram.base import Decisions, Estimate, Gram, Rows, Support, blocks
from cvxsvm.gram.columns import TooCoarse
from cvxsvm.gram.hyperplane import Hyperplane
from cvxsvm.rationals import EPS, Array, Rationals, column, signs_of, to_floats, to_fmpq
from cvxsvm.sparse_rationals import SparseRationals


class SparseGram(Gram):
    """A `constant` of 1 is one more feature, equal to 1."""

    points: SparseRationals
    only_float64 = True

    def __init__(self, points: SparseRationals, constant: int = 0) -> None:
        self.points, self.constant = points, constant
        self.dimension: int = points.width + constant

    @cached_property
    def features(self) -> SparseRationals:
        return self.points.with_ones() if self.constant else self.points

    def _features_of(self, rows: Rows) -> SparseRationals:
        is_all = np.array_equal(rows, np.arange(len(self.points)))
        return self.features if is_all else self.features[np.asarray(rows, dtype=int)]

    def take(self, rows: Array, bits: int) -> SparseGram:
        is_all = np.array_equal(rows, np.arange(len(self.points)))
        return self if is_all else SparseGram(self.points[rows], self.constant)

    def in_floats(self) -> SparseGram:
        return self

    def combine(self, rows: Rows, c: Sequence[fmpq]) -> fmpq_mat:
        return column(self._features_of(rows).transposed().times(column(c)))

    def combine_once(self, rows: Array, c: Rationals, factor: fmpq) -> fmpq_mat:
        return self.combine(rows, c.matrix().entries()) * factor

    def inner(self, rows: Rows, w: fmpq_mat) -> list[fmpq]:
        progress.report(f"exact scores of {len(rows):,} rows")
        return self._features_of(rows).times(w)

    def norm_squared(self, w: fmpq_mat, support: Support) -> fmpq:
        return (w.transpose() * w)[0, 0]

    def rounded_submatrix(self, rows: Rows) -> Estimate:
        features = self._features_of(rows)
        X, K = features.stored, np.empty((len(rows), len(rows)))
        transposed = X.T.tocsr()
        for part in blocks(len(K), len(K), least=100):
            K[part] = (X[part] @ transposed).toarray()
        # The usual bound for a dot product of rounded factors, with twice the room that it needs.
        # By Cauchy–Schwarz, the sizes of its terms add up to no more than the largest K_ii.
        rounding = (features.longest_row + 4) * EPS * K.diagonal().max()
        underflow = 1e-290
        return Estimate(K, rounding + underflow)

    def largest_diagonal(self) -> fmpq:
        # The exact entry may be a little more than its float, or may have underflowed to 0.
        rounded = to_fmpq(np.abs(self.points.entries.floats).max(initial=0))
        entry = rounded * fmpq(1001, 1000) + fmpq(1, 2**1074)
        return entry**2 * self.points.longest_row + self.constant

    def rounded_scores(self, rows: Array, w: fmpq_mat, b: fmpq) -> Array:
        return to_floats(score + b for score in self.inner(rows, w))

    def function(self, w: fmpq_mat, support: Support, b: fmpq) -> SparseHyperplane:
        return SparseHyperplane(column(w.entries()[: self.points.width]), b)

    def submatrix(self, rows: Rows) -> fmpq_mat:
        raise TooCoarse

    def coordinates(self, rows: Rows) -> fmpq_mat:
        raise TooCoarse

    def float_features(self, rows: Array, centred: bool) -> tuple[Array, Array]:
        raise TooCoarse


class SparseHyperplane(Hyperplane):
    """f(z) = w·z + b, with no work for the zeros of z."""

    def decide(self, points: Rationals) -> Decisions:
        rows = points if isinstance(points, SparseRationals) else SparseRationals.from_dense(points)
        values = [score + self.b for score in rows.times(self.w)]
        return Decisions(np.array(to_floats(values)), signs_of(values))
