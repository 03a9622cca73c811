"""Exact arithmetic on w = Σ c_i φ(x_i), where φ is the kernel's feature map."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx, fmpq, fmpq_mat, fmpz, fmpz_mat

from cvxsvm import progress
from cvxsvm.kernels import RBF, Polynomial
from cvxsvm.problem import Problem
from cvxsvm.rationals import EPS, Array, Rationals, column, divide, to_fmpq

Rows = Sequence[int] | Array
BLOCK = 200_000  # entries made at a time, to bound memory


class Space:
    """What the proof needs from a feature space. A vector in it is an `fmpq_mat` column."""

    error = fmpq(0)  # how far an entry of K may be from the true kernel's

    def __init__(self, problem: Problem) -> None:
        self.problem, self.points = problem, problem.exact.points

    def combine(self, rows: Rows, c: Sequence[fmpq]) -> fmpq_mat:
        """The vector Σ c_i φ(x_i)."""
        raise NotImplementedError

    def inner(self, rows: Rows, w: fmpq_mat) -> list[fmpq]:
        """⟨w, φ(x_i)⟩ for each row."""
        raise NotImplementedError

    def gram(self, rows: Rows) -> fmpq_mat:
        raise NotImplementedError

    def rounded_gram(self, rows: Rows) -> tuple[Array, float]:
        """`gram` in floats, and a bound on each entry's distance from the true kernel."""
        raise NotImplementedError

    def coordinates(self, rows: Rows) -> fmpq_mat:
        """A matrix whose rows have the same linear dependencies as the φ(x_i)."""
        return self.gram(rows)

    def weighted_sum(self, rows: Array) -> fmpq_mat:
        """The vector Σ s_i y_i φ(x_i), where s is the sample weight."""
        return self.combine(rows, self.signed_weights(rows).matrix().entries())

    def signed_weights(self, rows: Array) -> Rationals:
        s, y = self.problem.exact.weights[rows], self.problem.y[rows].astype(int)
        return Rationals(s.floats * y, None if s.fractions is None else s.fractions * y)

    def estimate(self, w: fmpq_mat) -> tuple[Array, float] | None:
        """Floats within a proven distance of every ⟨w, φ(x_i)⟩, where those are to be had."""
        return None


class LinearSpace(Space):
    """φ(x) = x, so a vector is w itself."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        # A step of the active-set method asks for the same few rows several times.
        self._recent = _recent_rows(self.points)

    def _integers(self, rows: Rows) -> tuple[fmpz_mat, int]:
        return self._recent(tuple(rows.tolist() if isinstance(rows, np.ndarray) else rows))

    def _blocks(self, rows: Rows) -> Iterator[slice]:
        """Each block costs d long fractions, so as many rows as can be free stay together."""
        d = self.problem.X.shape[1]
        return blocks(len(rows), d, least=d + 2)

    def combine(self, rows: Rows, c: Sequence[fmpq]) -> fmpq_mat:
        w = fmpq_mat(self.problem.X.shape[1], 1)
        for part in self._blocks(rows):
            N, D = self._integers(rows[part])
            w += ((column(c[part]) / D).transpose() * N).transpose()
        return w

    def inner(self, rows: Rows, w: fmpq_mat) -> list[fmpq]:
        values = []
        for part in self._blocks(rows):
            N, D = self._integers(rows[part])
            values += (N * w / D).entries()
        return values

    def gram(self, rows: Rows) -> fmpq_mat:
        N, D = self._integers(rows)
        return fmpq_mat(N * N.transpose()) / D**2

    def rounded_gram(self, rows: Rows) -> tuple[Array, float]:
        X = self.problem.X[rows]
        K = X @ X.T
        return K, (X.shape[1] + 4) * EPS * K.diagonal().max() + 1e-290

    def coordinates(self, rows: Rows) -> fmpq_mat:
        N, D = self._integers(rows)
        return fmpq_mat(N) / D


class KernelSpace(Space):
    """φ is known only through K, so a vector is held as its inner products with the m points.

    K is a matrix of integers over one denominator. That is exact for a polynomial or precomputed
    kernel. RBF's entries are irrational, and are proven to `bits` binary places instead.
    """

    def __init__(self, problem: Problem, bits: int = 0) -> None:
        super().__init__(problem)
        self.bits = bits
        if isinstance(problem.kernel, RBF):
            self.error = fmpq(1, 2**bits)
        self._columns: dict[int, tuple[fmpz_mat, int]] = {}

    def block(self, points: Rationals, rows: Rows) -> tuple[list[Any], int]:
        """K(x_i, z) for each of our rows i and then each point z, over one denominator."""
        kernel = self.problem.kernel
        if not isinstance(kernel, Polynomial | RBF):
            N, D = points[:, rows].integers()
            return N.T.ravel().tolist(), D
        (A, a), (B, b) = self.points[rows].integers(), points.integers()
        if isinstance(kernel, RBF):
            D = math.lcm(a, b)
            distances = _distances(A * (D // a), B * (D // b))
            return _exponentials(distances, to_fmpq(kernel.gamma) / D**2, self.bits), 2**self.bits
        scale, shift = to_fmpq(kernel.gamma) / (a * b), to_fmpq(kernel.coef0)
        products = fmpz_mat(A.tolist()) * fmpz_mat(B.T.tolist()) * (scale.p * shift.q)
        offset, p = shift.p * scale.q, kernel.degree
        return [(v + offset) ** p for v in products.entries()], int(scale.q * shift.q) ** p

    def evaluate(self, points: Rationals, rows: Rows, c: Sequence[fmpq]) -> fmpq_mat:
        """Σ c_i K(x_i, z) for each point z."""
        values = []
        coefficients = column(c)
        for part in blocks(len(points), len(rows)):
            progress.report(f"kernel values, row {part.start:,} of {len(points):,}")
            some = points[part]
            entries, D = self.block(some, rows)
            values += (
                fmpz_mat(len(rows), len(some), entries).transpose() * coefficients / D
            ).entries()
        return column(values)

    def weighted_sum(self, rows: Array) -> fmpq_mat:
        if len(rows) == 0:
            return fmpq_mat(len(self.points), 1)
        # These columns are seldom needed again, so they are not kept.
        return self.evaluate(self.points, rows, self.signed_weights(rows).matrix().entries())

    def _kept(self, rows: Rows) -> list[tuple[fmpz_mat, int]]:
        m, new = len(self.points), [i for i in rows if i not in self._columns]
        for part in blocks(len(new), m):
            progress.report(f"kernel values, column {part.start:,} of {len(new):,}")
            entries, D = self.block(self.points, new[part])
            for k, i in enumerate(new[part]):
                self._columns[i] = fmpz_mat(m, 1, entries[k * m : (k + 1) * m]), D
        return [self._columns[i] for i in rows]

    def combine(self, rows: Rows, c: Sequence[fmpq]) -> fmpq_mat:
        kept = self._kept(rows)
        # Integers over one denominator: reducing m fractions for each term would cost far more.
        numerators, denominator = column([v / D for v, (_, D) in zip(c, kept)]).numer_denom()
        total = fmpz_mat(len(self.points), 1)
        for (N, _), numerator in zip(kept, numerators.entries()):
            total += N * numerator
        return fmpq_mat(total) / denominator

    def inner(self, rows: Rows, w: fmpq_mat) -> list[fmpq]:
        return [w[i, 0] for i in np.asarray(rows).tolist()]

    def gram(self, rows: Rows) -> fmpq_mat:
        index = np.asarray(rows).tolist()
        return fmpq_mat([[fmpq(N[i, 0], D) for i in index] for N, D in self._kept(rows)])

    def rounded_gram(self, rows: Rows) -> tuple[Array, float]:
        index = np.asarray(rows).tolist()
        K = np.empty((len(index), len(index)))
        for j, (N, D) in enumerate(self._kept(rows)):
            K[j, j:] = K[j:, j] = [divide(int(N[i, 0]), D) for i in index[j:]]
        return K, EPS * np.abs(K).max() + 2 * float(self.error) + 1e-290


def _recent_rows(points: Rationals) -> Callable[[tuple[int, ...]], tuple[fmpz_mat, int]]:
    """Rows as integers over a denominator, with the last few requests remembered."""
    if points.floats.size > 2_000:
        return lru_cache(maxsize=2)(lambda rows: points[list(rows)].integer_matrix())
    N, D = points.integer_matrix()  # small enough to convert once and for all
    table = N.tolist()
    return lru_cache(maxsize=4)(lambda rows: (fmpz_mat([table[i] for i in rows]), D))


def rounded_affine(points: Rationals, w: fmpq_mat, b: fmpq) -> Array:
    """w·x + b for each point, correctly rounded. No fraction is reduced, which would cost more."""
    numerators, q = column([*w.entries(), b]).numer_denom()
    *direction, offset = numerators.entries()
    values = np.empty(len(points))
    for part in blocks(len(points), len(direction)):
        progress.report(f"exact margins, row {part.start:,} of {len(points):,}")
        N, D = points[part].integer_matrix()
        shift, denominator = offset * D, int(q * D)
        products = (N * fmpz_mat(len(direction), 1, direction)).entries()
        values[part] = [divide(int(v + shift), denominator) for v in products]
    return values


def blocks(n: int, width: int, least: int = 1) -> Iterator[slice]:
    step = max(least, BLOCK // max(width, 1))
    return (slice(start, start + step) for start in range(0, n, step))


def _distances(A: Array, B: Array) -> fmpz_mat:
    """‖a − b‖² = ‖a‖² − 2⟨a, b⟩ + ‖b‖² for each pair of rows. In integers nothing cancels."""
    left = [[a @ a, 1, *(-2 * a)] for a in A]
    right = [[1, b @ b, *b] for b in B]
    return fmpz_mat(left) * fmpz_mat(right).transpose()


def _exponentials(distances: fmpz_mat, rate: fmpq, bits: int, guard: int = 38) -> list[fmpz]:
    """The integer nearest to 2^bits · exp(−rate · distance), for each entry."""
    with ctx.workprec(bits + guard):
        scale, half = arb(2**bits), arb(0.5)
        exponents = (arb_mat(distances) * -arb(rate)).entries()
        # unique_fmpz gives None unless the whole ball rounds to one integer.
        nearest = [(t.exp() * scale + half).floor().unique_fmpz() for t in exponents]
    if any(v is None for v in nearest):
        return _exponentials(distances, rate, bits, 2 * guard)
    return nearest
