"""The linear kernel. Here φ(x) = x, so a vector of the feature space is w itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np
from flint import fmpq, fmpq_mat, fmpz_mat

from cvxsvm.core import limits, progress
from cvxsvm.core.immutable import pickled_as_part_of
from cvxsvm.core.rationals import EPS, Array, Rationals, column, signs_of, to_floats, to_fmpq
from cvxsvm.core.sparse_rationals import SparseRationals
from cvxsvm.solver.kernels.columns import FEW_ROWS, TooCoarse
from cvxsvm.solver.kernels.gram import (
    Decisions,
    Estimate,
    Function,
    Gram,
    Hyperplane,
    Kernel,
    Rows,
    Support,
    blocks,
    exact_product,
    middle,
)

# Up to so many entries are turned into integers once and for all. Floats convert far quicker.
FEW_FLOATS, FEW_FRACTIONS = 2_000, 20_000


@pickled_as_part_of("cvxsvm")
@dataclass(frozen=True)
class Linear(Kernel):
    """K(x, z) = ⟨x, z⟩

    >>> Linear()([[1.0, 2.0]], [[3.0, 4.0]])
    array([[11.]])
    """

    name: ClassVar[str] = "linear"

    def __call__(self, A: Array, B: Array) -> Array:
        return A @ np.transpose(B)

    def gram(self, points: Rationals, constant: int = 0) -> Gram:
        if not isinstance(points, SparseRationals):
            return LinearGram(points, constant, use_floats=len(points) > FEW_ROWS)
        used = np.flatnonzero(np.bincount(points.indices))
        if limits.uses_few_columns(len(points), len(used)):
            return UsedColumnsGram(points[:, used].dense(), constant, used, points.width)
        return SparseGram(points, constant)


class LinearGram(Gram):
    """A `constant` of 1 is one more feature, equal to 1.

    `use_floats` turns on shortcuts with proven error bounds. They change how soon the fractions
    come, and never what they are.
    """

    def __init__(self, points: Rationals, constant: int = 0, use_floats: bool = False) -> None:
        self.points, self.constant, self.use_floats = points, constant, use_floats
        self.dimension: int = points.floats.shape[1] + constant
        # A step of the active-set method asks for the same few rows several times.
        self._recent = lru_cache(maxsize=2)(self._convert)
        self._last_submatrix: tuple[list[int], Array] = [], np.empty((0, 0), dtype=object)

    def take(self, rows: Array, bits: int) -> LinearGram:
        return LinearGram(self.points[rows], self.constant, self.use_floats)

    def _features(self, rows: Rows | slice) -> Rationals:
        points = self.points[rows]
        return points.with_ones() if self.constant else points

    def _integers(self, rows: Rows) -> tuple[fmpz_mat, int]:
        """The rows' features, as integers over one denominator."""
        return self._recent(tuple(rows.tolist() if isinstance(rows, np.ndarray) else rows))

    def _convert(self, rows: tuple[int, ...]) -> tuple[fmpz_mat, int]:
        if self.points.floats.size > (
            FEW_FLOATS if self.points.fractions is None else FEW_FRACTIONS
        ):
            return self._features(list(rows)).integer_matrix()
        table, denominator = self._all_integers
        return fmpz_mat([table[i] for i in rows]), denominator

    @cached_property
    def _all_integers(self) -> tuple[list[list[int]], int]:
        N, D = self._features(slice(None)).integer_matrix()
        return N.tolist(), D

    def _blocks(self, rows: Rows) -> Iterator[slice]:
        """Each block costs d long fractions, so as many rows as can be free stay together."""
        return blocks(len(rows), self.dimension, least=self.dimension + 2)

    def combine(self, rows: Rows, c: Sequence[fmpq]) -> fmpq_mat:
        w = fmpq_mat(self.dimension, 1)
        for part in self._blocks(rows):
            N, D = self._integers(rows[part])
            w += ((column(c[part]) / D).transpose() * N).transpose()
        return w

    def combine_once(self, rows: Array, c: Rationals, factor: fmpq) -> fmpq_mat:
        if self.use_floats and self.points.fractions is None and c.fractions is None:
            return exact_product(c.floats, self._features(rows).floats) * factor
        return self.combine(rows, c.matrix().entries()) * factor

    def inner(self, rows: Rows, w: fmpq_mat) -> list[fmpq]:
        values, w = [], self.weighted(w)
        for part in self._blocks(rows):
            N, D = self._integers(rows[part])
            values += (N * w / D).entries()
        return values

    def norm_squared(self, w: fmpq_mat, support: Support) -> fmpq:
        return (w.transpose() * self.weighted(w))[0, 0]

    def _products(self, rows: Rows, others: Rows) -> fmpq_mat:
        (A, a), (B, b) = self._integers(rows), self._integers(others)
        return fmpq_mat(A * B.transpose()) / (a * b)

    def submatrix(self, rows: Rows) -> Array:
        """The free rows change by one or two a step, so the last matrix has most entries."""
        index, (before, last) = np.asarray(rows).tolist(), self._last_submatrix
        place = {row: k for k, row in enumerate(before)}
        found = np.array([place.get(row, -1) for row in index])
        old, new = np.flatnonzero(found >= 0), np.flatnonzero(found < 0)
        K = np.empty((len(index), len(index)), dtype=object)
        K[np.ix_(old, old)] = last[np.ix_(found[old], found[old])]
        if len(new):
            entries = self._products([index[k] for k in new], index).entries()
            K[new] = np.fromiter(entries, object).reshape(len(new), -1)
            K[:, new] = K[new].T
        self._last_submatrix = index, K
        return K

    def rounded_submatrix(self, rows: Rows) -> Estimate:
        X = self._features(rows).floats
        K = X @ X.T
        return Estimate(K, (self.dimension + 4) * EPS * K.diagonal().max() + 1e-290)

    def largest_diagonal(self) -> fmpq:
        return largest_square_norm(self.points) + self.constant

    def coordinates(self, rows: Rows) -> fmpq_mat:
        N, D = self._integers(rows)
        return fmpq_mat(N) / D

    def rounded_scores(self, rows: Array, w: fmpq_mat, b: fmpq) -> Array:
        b = sum(w.entries()[self.dimension - self.constant :], b)
        return self._hyperplane(w, b).decide(self.points[rows]).values

    def function(self, w: fmpq_mat, support: Support, b: fmpq) -> Function:
        return self._hyperplane(w, b)

    def _hyperplane(self, w: fmpq_mat, b: fmpq) -> Hyperplane:
        return Hyperplane(column(w.entries()[: self.dimension - self.constant]), b)

    def float_columns(self, rows: Array) -> tuple[Callable[[slice], Array], Array]:
        X, _ = self.float_features(rows, centred=False)
        return lambda part: X[part] @ X.T, (X * X).sum(axis=1)

    def float_features(self, rows: Array, centred: bool) -> tuple[Array, Array]:
        is_all = np.array_equal(rows, np.arange(len(self.points)))
        points = self._features(slice(None) if is_all else rows)
        if not centred:
            return points.floats, np.zeros(self.dimension)
        origin = middle(points.floats)
        return points.minus(origin), origin

    @cached_property
    def _column_sizes(self) -> Array:
        X = self.points.floats
        return np.append(np.maximum(X.max(axis=0), -X.min(axis=0)), np.ones(self.constant))

    def estimate(self, w: fmpq_mat) -> Estimate | None:
        if not self.use_floats:
            return None
        rounded, d = to_floats(w.entries()), self.dimension - self.constant
        with np.errstate(all="ignore"):
            # The usual bound for a dot product: rounding x and w, and adding d products in any
            # order, errs by (d + 2)·(EPS/2)·Σ|x_j||w_j| to first order. Twice that covers the rest.
            size = self._column_sizes @ np.abs(rounded)
            underflow = 2.0**-1000 * (1 + self._column_sizes.sum() + np.abs(rounded).sum())
            error = (self.dimension + 4) * EPS * size + underflow
        if not size < 1e300:
            return None
        return Estimate(self.points.floats @ rounded[:d] + rounded[d:].sum(), float(error))


class UsedColumnsGram(LinearGram):
    """Sparse rows as dense ones, on their `used` columns alone. An empty column has w_j = 0."""

    def __init__(self, points: Rationals, constant: int, used: Array, width: int) -> None:
        super().__init__(points, constant, use_floats=len(points) > FEW_ROWS)
        self.used, self.width = used, width

    def take(self, rows: Array, bits: int) -> UsedColumnsGram:
        return UsedColumnsGram(self.points[rows], self.constant, self.used, self.width)

    def function(self, w: fmpq_mat, support: Support, b: fmpq) -> Hyperplane:
        whole = fmpq_mat(self.width, 1)
        for j, w_j in zip(self.used.tolist(), w.entries()):
            whole[j, 0] = w_j
        return SparseHyperplane(whole, b)


def largest_entry(points: Rationals) -> fmpq:
    """An upper bound on the size of the exact entries, of which the floats are roundings."""
    return to_fmpq(np.abs(points.floats).max()) * fmpq(1001, 1000) + fmpq(1, 2**1074)


def largest_square_norm(points: Rationals) -> fmpq:
    """An upper bound. It is computed in units of the largest entry, so nothing overflows."""
    largest = np.abs(points.floats).max()
    rows = points.floats / (largest or 1)
    longest = np.einsum("ij,ij->i", rows, rows).max()
    is_subnormal = largest < 1e-290  # Then rounding may have changed any entry.
    return largest_entry(points) ** 2 * (rows.shape[1] if is_subnormal else to_fmpq(longest))


# The linear kernel on sparse rows.
#
# w and the scores are summed exactly, at a cost in proportion to the entries, so they carry no
# error. What is never formed is an exact matrix of the free rows, of which text has thousands.
# So the optimum is enclosed from an α in float64, and not refined.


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

    def submatrix(self, rows: Rows) -> Array:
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
