"""Long sums of floats with no rounding, by Ozaki's error-free splitting.

Each float is cut into integers so short that BLAS adds their products exactly.
"""

from __future__ import annotations

import numpy as np
from flint import fmpq, fmpq_mat

from cvxsvm.rationals import Array, Rationals, column

CHUNK = 2**12  # a sum of 2^12 products of two 20-bit integers fits float64's 53 bits
SLICE_BITS = 20


def exact_sum(values: Rationals) -> fmpq:
    if values.fractions is not None or len(values) < 100:
        return sum(values.matrix().entries(), fmpq(0))
    return exact_product(values.floats, np.ones((len(values), 1)))[0, 0]


def exact_product(c: Array, X: Array) -> fmpq_mat:
    """Σ c_i x_i, exactly."""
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
