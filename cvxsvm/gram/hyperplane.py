"""The linear kernel's decision function."""

from __future__ import annotations

import numpy as np
from flint import fmpq, fmpq_mat, fmpz_mat

from cvxsvm import progress
from cvxsvm.gram.base import Decisions, Estimate, Function, blocks
from cvxsvm.rationals import EPS, Rationals, column, divide, to_float, to_floats


class Hyperplane(Function):
    """f(z) = w·z + b"""

    def __init__(self, w: fmpq_mat, b: fmpq) -> None:
        self.w: fmpq_mat = w
        self.b = b

    def decide(self, points: Rationals) -> Decisions:
        # All in integers: reducing a fraction for each point would cost more than the rest.
        numerators, denominator = column([*self.w.entries(), self.b]).numer_denom()
        *direction, offset = numerators.entries()
        values = np.empty(len(points))
        underflows = np.zeros(len(points))
        for part in blocks(len(points), len(direction)):
            progress.report(f"exact margins, row {part.start:,} of {len(points):,}")
            N, D = points[part].integer_matrix()
            products = (N * fmpz_mat(len(direction), 1, direction)).entries()
            shift, below = offset * D, int(denominator * D)
            values[part] = [divide(int(v + shift), below) for v in products]
            for k in np.flatnonzero(values[part] == 0).tolist():
                underflows[part.start + k] = (products[k] > -shift) - (products[k] < -shift)
        return Decisions(values, np.sign(values) + underflows)

    def estimate(self, points: Rationals) -> Estimate:
        X, w, b = points.stored, to_floats(self.w.entries()), to_float(self.b)
        size = abs(X) @ np.abs(w) + abs(b)
        underflow = 1e-300 * (1 + abs(X).sum(axis=1) + np.abs(w).sum())
        return Estimate(X @ w + b, 4 * EPS * (len(w) + 16) * size + underflow)
