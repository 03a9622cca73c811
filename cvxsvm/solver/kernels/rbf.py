"""The RBF kernel. Its entries are irrational, so each is proven to a number of binary places."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import ClassVar, Self

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat, fmpz, fmpz_mat

from cvxsvm.core.immutable import pickled_as_part_of
from cvxsvm.core.rationals import EPS, Array, Number, Rationals, to_float, to_fmpq
from cvxsvm.core.text import show_setting
from cvxsvm.solver.kernels.columns import ColumnGram, ColumnKernel, Expansion
from cvxsvm.solver.kernels.gram import (
    Decisions,
    Estimate,
    Rows,
    Support,
    checked_gamma,
    exact_gamma,
    float_gamma,
    gamma_for,
    middle,
    precision,
    sklearn_gamma,
)

KEEP_ALL = 1_500  # up to so many rows every column is kept, which halves the exponentials
LOG2_E = 1.4426950408889634
# The Taylor coefficients (ln 2)^k / k! of 2^f, and 2^(k/256), all correctly rounded.
TAYLOR = [float(Fraction("0.69314718055994530941723") ** k / math.factorial(k)) for k in range(5)]
with precision(128):
    ROOTS_OF_TWO = np.array([to_float((2 ** arb(k / 256)).mid().fmpq()) for k in range(256)])
NEAR = 16  # Up to this gamma·(‖x‖ + ‖z‖)², a matrix product gives ‖x − z‖² accurately enough.


@pickled_as_part_of("cvxsvm")
@dataclass(frozen=True)
class RBF(ColumnKernel):
    """K(x, z) = exp(−gamma ‖x − z‖²)

    Args:
        gamma: A positive number, "scale" or "auto".

    >>> RBF(gamma=1)(np.array([[0.0]]), np.array([[1.0]])).round(4)
    array([[0.3679]])
    """

    gamma: Number = "scale"
    name: ClassVar[str] = "rbf"
    is_rational: ClassVar[bool] = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", checked_gamma(self.gamma))

    def __call__(self, A: Array, B: Array) -> Array:
        K = _squared_distances(A, B)
        K *= -float_gamma(self.gamma)
        return np.exp(K, out=K)

    def gram(self, points: Rationals, constant: int = 0) -> RBFGram:
        return RBFGram(self, points, np.arange(len(points)), constant)

    def for_data(self, points: Rationals) -> Self:
        return replace(self, gamma=gamma_for(self.gamma, points))

    def sklearn_parameters(self) -> dict[str, str | float]:
        return {"kernel": "rbf", "gamma": sklearn_gamma(self.gamma)}

    def describe(self) -> str:
        return f"RBF kernel, gamma = {show_setting(self.gamma, 6)}"

    def matrix(self, points: Rationals) -> Array:
        X = points.minus(points.floats[0])
        return self(X, X)

    def exponents(self, sources: Rationals, points: Rationals) -> tuple[fmpz_mat, fmpq]:
        """Integers N and a rate, with K(x_i, z_j) = exp(−rate · N_ij)."""
        (A, a), (B, b) = sources.integers(), points.integers()
        D = math.lcm(a, b)
        # ‖x − z‖² = ‖x‖² − 2⟨x, z⟩ + ‖z‖², as one matrix product. In integers nothing cancels.
        left = [[x @ x, 1, *(-2 * x)] for x in A * (D // a)]
        right = [[1, z @ z, *z] for z in B * (D // b)]
        return fmpz_mat(left) * fmpz_mat(right).transpose(), to_fmpq(exact_gamma(self.gamma)) / D**2

    def integer_entries(
        self, training: Rationals, rows: Rows, points: Rationals, bits: int
    ) -> tuple[list[fmpz], fmpq]:
        return _rounded_exponentials(*self.exponents(training[rows], points), bits), fmpq(2**bits)

    def float_entries(self, training: Rationals, rows: Rows, points: Rationals) -> Estimate:
        A, B, gamma = points.floats, training.floats[rows], float_gamma(self.gamma)
        d, size = A.shape[1], max(np.abs(A).max(), np.abs(B).max())
        origin, rate = B.mean(axis=0), math.sqrt(gamma * LOG2_E)
        left, right = _factors((A - origin) * rate, (B - origin) * rate)
        reach = (np.sqrt(-left[:, -2].min()) + np.sqrt(right[-1].max())) ** 2 / LOG2_E
        if reach <= NEAR:
            # The exponent's terms add up to `reach` at most. Moving and scaling the points, their
            # squares and the product round it (2d + 12) times by EPS/2.
            powers, exponent_error = np.minimum(left @ right, 0), 1.01 * (d + 6) * reach
        else:
            # The exponent t is off by a relative (d + 6)·EPS/2, which moves K by that times t·K.
            # And t·K ≤ 10·(K + e⁻¹⁰) for every t. With gamma within 1e±300, a square that
            # overflows or underflows moves K by far less.
            powers, exponent_error = _squared_distances(A, B) * (-gamma * LOG2_E), 5.1 * (d + 6)
        K, relative = _power_of_two(powers), EPS * (exponent_error + 5)
        absolute = relative * math.exp(-10)
        if points.fractions is not None or training.fractions is not None:
            # Rounding moved each point by up to √d·size·EPS/2, and K's slope is below √gamma.
            absolute += EPS * math.sqrt(gamma * d) * size
        return Estimate(K, relative * K + absolute)

    def float_columns(
        self, training: Rationals, rows: Array
    ) -> tuple[Callable[[slice], Array], Array]:
        X = training[rows].minus(middle(training.floats)) * math.sqrt(float_gamma(self.gamma))
        left, right = _factors(X, X)
        return lambda part: np.exp(left[part] @ right), np.ones(len(X))

    def largest_diagonal(self, points: Rationals) -> fmpq:
        return fmpq(1)


class RBFGram(ColumnGram):
    kernel: RBF

    def __init__(
        self, kernel: RBF, training: Rationals, kept: Array, constant: int, bits: int = 0
    ) -> None:
        super().__init__(kernel, training, kept, constant, bits)
        self.error = fmpq(1, 2**bits)

    def combine_once(self, rows: Array, c: Rationals, factor: fmpq) -> fmpq_mat:
        if len(self.points) > KEEP_ALL:
            return super().combine_once(rows, c, factor)
        return self.combine(rows.tolist(), c.matrix().entries()) * factor

    def _new_columns(self, rows: list[int]) -> tuple[list[fmpz], fmpq]:
        """K is symmetric, so the columns that are kept already hold some of these entries."""
        m, unit = len(self.points), 2**self.bits
        unknown = np.setdiff1d(np.arange(m), list(self._columns))
        entries = np.empty((len(rows), m), dtype=object)
        if len(unknown):
            fresh, _ = self._entries(rows, self.points[unknown])
            fresh = [v + unit for v in fresh] if self.constant else fresh
            entries[:, unknown] = np.fromiter(fresh, object).reshape(len(rows), -1)
        for j, (N, _) in self._columns.items():
            entries[:, j] = [N[i, 0] for i in rows]
        return entries.ravel().tolist(), fmpq(unit)

    def estimate_from(self, rows: Array, c: Array) -> Estimate:
        return self.float_sums(rows, c, self.points, self.constant)

    def function(self, w: fmpq_mat, support: Support, b: fmpq) -> RBFExpansion:
        return RBFExpansion(self, *support(), b)


class RBFExpansion(Expansion):
    gram: RBFGram

    def decide(self, points: Rationals) -> Decisions:
        """Far from the data every entry rounds to 0, so small values are computed again."""
        values, signs = super().decide(points)
        error = to_float(self.gram.error * sum(map(abs, self.c)))
        for k in np.flatnonzero(np.abs(values) <= 2.0**64 * error).tolist():
            values[k], signs[k] = self._in_floating_point(points[[k]])
        return Decisions(values, signs)

    def _in_floating_point(self, point: Rationals) -> tuple[float, int]:
        """f and its sign, by balls, whose exponent has no limit."""
        gram = self.gram
        distances, rate = gram.kernel.exponents(gram.points[self.rows], point)
        longest = max(int(rate * N).bit_length() for N in distances.entries())
        with precision(gram.bits + 64 + longest):
            terms = [c * arb(-rate * N).exp() for c, N in zip(self.c, distances.entries())]
            total, size = sum(terms, arb(self.b)), sum(map(abs, terms), abs(arb(self.b)))
            # The c_i are themselves rounded, so terms that cancel this far are taken as a tie.
            if not abs(total) > size * arb(2) ** -(gram.bits * 5 // 8):
                return 0.0, 0
            return float(total.mid()), 1 if total > 0 else -1


def _factors(A: Array, B: Array) -> tuple[Array, Array]:
    """Two matrices whose product has −‖a − b‖². That is quick, and accurate near the origin."""
    left = np.column_stack([2 * A, -(A * A).sum(axis=1), -np.ones(len(A))])
    return left, np.ascontiguousarray(np.vstack([B.T, np.ones(len(B)), (B * B).sum(axis=1)]))


def _squared_distances(A: Array, B: Array) -> Array:
    from scipy.spatial.distance import cdist

    # Differences first: ‖x‖² − 2⟨x, z⟩ + ‖z‖² in floats loses every digit far from the origin.
    return cdist(A, B, "sqeuclidean")


def _power_of_two(x: Array) -> Array:
    """2^x for x ≤ 0, within a relative 4·EPS, or 2^−999. It overwrites x.

    NumPy promises nothing about its own exp. So split x = n/256 + f exactly, with n whole and
    |f| ≤ 1/512. A table gives 2^(n/256), and Horner's rule 2^f, whose terms left out are below EPS.
    """
    np.maximum(x, -1000, out=x)
    x *= 256
    whole = np.rint(x)
    x -= whole
    result = x * (TAYLOR[4] / 256**4)
    for k in (3, 2, 1):
        result += TAYLOR[k] / 256**k
        result *= x
    result += 1
    n = whole.astype(np.int64)
    result *= ROOTS_OF_TWO.take(n & 255, mode="clip", out=x)
    # This is ldexp, but several times quicker: a float64's exponent starts at its bit 52.
    n >>= 8
    n += 1023
    n <<= 52
    result *= n.view(np.float64)
    return result


def _rounded_exponentials(distances: fmpz_mat, rate: fmpq, bits: int) -> list[fmpz]:
    """The integer nearest to 2^bits · exp(−rate · distance), for each entry."""
    guard_bits = 38
    while True:
        with precision(bits + guard_bits):
            scale, half = arb(2**bits), arb(0.5)
            exponents = (arb_mat(distances) * -arb(rate)).entries()
            # unique_fmpz gives None unless the whole ball rounds to one integer.
            nearest = [(t.exp() * scale + half).floor().unique_fmpz() for t in exponents]
        if not any(v is None for v in nearest):
            return nearest
        guard_bits *= 2
