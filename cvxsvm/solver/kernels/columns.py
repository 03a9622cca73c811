"""Kernels whose feature map is known only through the columns of K.

A vector w of the feature space is then held as its scores ⟨w, φ(x_i)⟩ on the training rows.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from flint import fmpq, fmpq_mat, fmpz, fmpz_mat

from cvxsvm.core import progress
from cvxsvm.core.rationals import (
    EPS,
    Array,
    Rationals,
    column,
    divide,
    signs_of,
    to_float,
    to_floats,
    to_fmpq,
)
from cvxsvm.solver.kernels.gram import (
    Decisions,
    Estimate,
    Function,
    Gram,
    Kernel,
    Rows,
    Support,
    blocks,
    cholesky_features,
    middle,
)

TILE = 384
FEW_ROWS = 30  # up to so many, floats would save less than they cost


class ColumnKernel(Kernel):
    def gram(self, points: Rationals, constant: int = 0) -> Gram:
        return ColumnGram(self, points, np.arange(len(points)), constant)

    @abstractmethod
    def integer_entries(
        self, training: Rationals, rows: Rows, points: Rationals, bits: int
    ) -> tuple[list[fmpz], fmpq]:
        """K(x_i, z) for each of the training `rows` and then each point z, over one divisor."""

    @abstractmethod
    def float_entries(self, training: Rationals, rows: Rows, points: Rationals) -> Estimate:
        """K(z, x_i) in floats, with a row for each point z."""

    @abstractmethod
    def largest_diagonal(self, points: Rationals) -> fmpq:
        """An upper bound on K(x, x)."""

    def float_columns(
        self, training: Rationals, rows: Array
    ) -> tuple[Callable[[slice], Array], Array]:
        """See `Gram.float_columns`. A guess needs no bound on their error."""
        X = training.floats[rows]
        diagonal = [self(X[part], X[part]).diagonal() for part in blocks(len(X), 2_000)]
        return lambda part: self(X[part], X), np.concatenate(diagonal)


class ColumnGram(Gram):
    """The matrix of the `kept` training rows. Its columns are computed as they are needed."""

    def __init__(
        self, kernel: ColumnKernel, training: Rationals, kept: Array, constant: int, bits: int = 0
    ) -> None:
        self.kernel, self.training, self.kept = kernel, training, kept
        self.points = training if len(kept) == len(training) else training[kept]
        self.constant, self.bits = constant, bits
        self._columns: dict[int, tuple[fmpz_mat, fmpq]] = {}

    def take(self, rows: Array, bits: int) -> ColumnGram:
        """`rows` must ascend."""
        return type(self)(self.kernel, self.training, self.kept[rows], self.constant, bits)

    def _entries(self, rows: Rows, points: Rationals) -> tuple[list[fmpz], fmpq]:
        return self.kernel.integer_entries(self.training, self.kept[rows], points, self.bits)

    def evaluate(self, rows: Rows, c: Sequence[fmpq], points: Rationals) -> list[fmpq]:
        """Σ c_i K(x_i, z) for each point z, without the constant."""
        if len(rows) == 0:
            return [fmpq(0)] * len(points)
        values, (numerators, denominator) = [], column(c).transpose().numer_denom()
        for part in blocks(len(points), len(rows)):
            progress.report(f"kernel values, row {part.start:,} of {len(points):,}")
            some = points[part]
            entries, D = self._entries(rows, some)
            sums = numerators * fmpz_mat(len(rows), len(some), entries)
            values += (fmpq_mat(sums) / (D * denominator)).entries()
        return values

    def combine_once(self, rows: Array, c: Rationals, factor: fmpq) -> fmpq_mat:
        coefficients = c.matrix().entries()
        shift = sum(coefficients) * self.constant
        return column([v + shift for v in self.evaluate(rows, coefficients, self.points)]) * factor

    def _new_columns(self, rows: list[int]) -> tuple[list[fmpz], fmpq]:
        entries, D = self._entries(rows, self.points)
        return ([v * D.q + D.p for v in entries], fmpq(D.p)) if self.constant else (entries, D)

    def _cached_columns(self, rows: Rows) -> list[tuple[fmpz_mat, fmpq]]:
        m = len(self.points)
        new = [i for i in dict.fromkeys(rows) if i not in self._columns]
        for part in blocks(len(new), 4 * m):
            progress.report(f"kernel values, column {part.start:,} of {len(new):,}")
            entries, D = self._new_columns(new[part])
            for k, i in enumerate(new[part]):
                self._columns[i] = fmpz_mat(m, 1, entries[k * m : (k + 1) * m]), D
        return [self._columns[i] for i in rows]

    def combine(self, rows: Rows, c: Sequence[fmpq]) -> fmpq_mat:
        columns = self._cached_columns(rows)
        # Integers over one denominator: reducing m fractions for each term would cost far more.
        numerators, denominator = column([v / D for v, (_, D) in zip(c, columns)]).numer_denom()
        total = fmpz_mat(len(self.points), 1)
        for (N, _), numerator in zip(columns, numerators.entries()):
            total += N * numerator
        return fmpq_mat(total) / denominator

    def inner(self, rows: Rows, w: fmpq_mat) -> list[fmpq]:
        return [w[i, 0] for i in np.asarray(rows).tolist()]

    def norm_squared(self, w: fmpq_mat, support: Support) -> fmpq:
        rows, c = support()
        return (column(c).transpose() * column(self.inner(rows, w)))[0, 0]

    def submatrix(self, rows: Rows) -> Array:
        index = np.asarray(rows).tolist()
        entries = (N[i, 0] / D for N, D in self._cached_columns(index) for i in index)
        return np.fromiter(entries, object).reshape(len(index), -1)

    def rounded_submatrix(self, rows: Rows) -> Estimate:
        index = np.asarray(rows).tolist()
        K = np.empty((len(index), len(index)))
        for j, (N, D) in enumerate(self._cached_columns(index)):
            p, q = int(D.p), int(D.q)
            K[j, j:] = K[j:, j] = [divide(int(N[i, 0]) * q, p) for i in index[j:]]
        return Estimate(K, EPS * np.abs(K).max() + 2 * float(self.error) + 1e-290)

    def largest_diagonal(self) -> fmpq:
        return self.kernel.largest_diagonal(self.points) + self.constant

    def coordinates(self, rows: Rows) -> fmpq_mat:
        return fmpq_mat(self.submatrix(rows).tolist())

    def rounded_scores(self, rows: Array, w: fmpq_mat, b: fmpq) -> Array:
        return to_floats(score + b for score in self.inner(rows, w))

    def function(self, w: fmpq_mat, support: Support, b: fmpq) -> Expansion:
        return Expansion(self, *support(), b)

    def estimate(self, w: fmpq_mat) -> Estimate | None:
        """Long fractions are slow even to compare."""
        if self.bits or len(self.points) <= FEW_ROWS:
            return None
        scores = to_floats(w.entries())
        size = np.abs(scores).max()
        return Estimate(scores, EPS * size + 1e-300) if size < 1e300 else None

    def in_floats(self) -> Gram:
        return FloatGram(self)

    def float_columns(self, rows: Array) -> tuple[Callable[[slice], Array], Array]:
        columns, diagonal = self.kernel.float_columns(self.training, self.kept[rows])
        return (
            (lambda part: columns(part) + 1, diagonal + 1) if self.constant else (columns, diagonal)
        )

    def float_sums(self, rows: Rows, c: Array, points: Rationals, constant: int = 0) -> Estimate:
        """Σ c_i (K(x_i, z) + constant) for each point z, where each c_i may have been rounded.

        The tiles fit the processor's cache. They also keep each sum short, and so its error small.
        """
        sources, weights = self.kept[rows], np.abs(c)
        values, sizes, errors = np.zeros((3, len(points)))
        for start in range(0, len(points), TILE):
            here = slice(start, start + TILE)
            targets = points[here]
            for part in (slice(k, k + TILE) for k in range(0, len(c), TILE)):
                K, entry_errors = self.kernel.float_entries(self.training, sources[part], targets)
                if constant:
                    K += constant
                values[here] += K @ c[part]
                sizes[here] += np.abs(K, out=K) @ weights[part]
                errors[here] += entry_errors @ weights[part]
        # The usual bound for a dot product, with twice the room that it needs.
        rounding = (min(len(c), TILE) + len(c) / TILE + 4) * EPS * sizes
        underflow = 2.0**-1060 * len(c)  # a subnormal c_i has no relative accuracy, so refuse it
        if weights[weights > 0].min(initial=1) < 1e-290 or not weights.all():
            underflow = np.inf
        return Estimate(values, 1.01 * errors + rounding + underflow)

    @cached_property
    def _factor(self) -> Array:
        Phi = cholesky_features(self.kernel.matrix(self.kernel.take(self.training, self.kept)))
        return np.column_stack([Phi, np.ones(len(Phi))]) if self.constant else Phi

    def float_features(self, rows: Array, centred: bool) -> tuple[Array, Array]:
        Phi = self._factor[rows]
        origin = middle(Phi) if centred else np.zeros(Phi.shape[1])
        return Phi - origin, origin


class Expansion(Function):
    """f(z) = Σ c_i K(x_i, z) + b"""

    def __init__(self, gram: ColumnGram, rows: list[int], c: list[fmpq], b: fmpq) -> None:
        self.gram, self.rows, self.c, self.b = gram, rows, c, b

    def decide(self, points: Rationals) -> Decisions:
        values = [v + self.b for v in self.gram.evaluate(self.rows, self.c, points)]
        return Decisions(np.array(to_floats(values)), signs_of(values))

    def estimate(self, points: Rationals) -> Estimate:
        values, errors = self.gram.float_sums(self.rows, to_floats(self.c), points)
        b = to_float(self.b)
        return Estimate(values + b, errors + EPS * (np.abs(values) + 2 * abs(b)) + 2.0**-1070)


class TooCoarse(Exception):
    """These numbers are beyond float64, so a higher precision is needed."""


class FloatGram(ColumnGram):
    """It keeps no column. A w is summed in floats, and its scores are those floats, exactly."""

    def __init__(self, exact: ColumnGram) -> None:
        super().__init__(exact.kernel, exact.training, exact.kept, exact.constant, bits=53)
        self._exact, self._errors_so_far = exact, fmpq(0)

    def score_error(self, total: fmpq) -> fmpq:
        """Every w is a sum of vectors that `combine` has made, so their errors add up."""
        return self._errors_so_far

    def combine(self, rows: Rows, c: Sequence[fmpq]) -> fmpq_mat:
        return self._combine_floats(np.asarray(rows, dtype=int), to_floats(c))

    def combine_once(self, rows: Array, c: Rationals, factor: fmpq) -> fmpq_mat:
        scaled = to_floats(factor * v for v in c.matrix().entries())
        return self._combine_floats(rows, scaled)

    def _combine_floats(self, rows: Array, c: Array) -> fmpq_mat:
        if len(rows) == 0:
            return fmpq_mat(len(self.points), 1)
        progress.report(f"bounding the scores of {len(self.points):,} rows")
        with np.errstate(all="ignore"):
            values, errors = self.float_sums(rows, c, self.points, self.constant)
        if not (np.isfinite(values).all() and np.isfinite(errors).all()):
            raise TooCoarse
        self._errors_so_far += to_fmpq(np.max(errors))
        return column([fmpq(*v.as_integer_ratio()) for v in values.tolist()])

    def rounded_submatrix(self, rows: Rows) -> Estimate:
        index = np.asarray(rows, dtype=int)
        K, error = np.empty((len(index), len(index))), 0.0
        for start in range(0, len(index), 64):
            part = slice(start, start + 64)
            entries = self.kernel.float_entries(
                self.training, self.kept[index], self.points[index[part]]
            )
            K[part], error = entries.values + self.constant, max(error, np.max(entries.error))
        return Estimate(K, error + EPS * np.abs(K.diagonal()).max() * 2)

    def submatrix(self, rows: Rows) -> Array:
        raise TooCoarse

    def function(self, w: fmpq_mat, support: Support, b: fmpq) -> FloatExpansion:
        return FloatExpansion(self, *support(), b, self._exact.function(w, support, b))


class FloatExpansion(Expansion):
    """α is no better than float64 here, so more digits of f would say nothing."""

    def __init__(
        self, gram: ColumnGram, rows: list[int], c: list[fmpq], b: fmpq, exact: Function
    ) -> None:
        super().__init__(gram, rows, c, b)
        self.exact = exact

    def decide(self, points: Rationals) -> Decisions:
        values = self.estimate(points).values
        signs = np.sign(values)
        # Far from the data, RBF's terms are too small for floats, but their sum still has a sign.
        if (underflows := np.abs(values) < 2.0**-900).any():
            values[underflows], signs[underflows] = self.exact.decide(points[underflows])
        return Decisions(values, signs)
