"""The scores g_i = ⟨w, φ(x_i)⟩ of the training rows, behind a floating-point filter."""

from __future__ import annotations

import numpy as np
from flint import fmpq, fmpq_mat

from cvxsvm.gram.base import Gram
from cvxsvm.rationals import EPS, Array, signs_of, to_float


class Scores:
    """Where the kernel gives a float `estimate`, only the rows that it cannot settle are exact."""

    def __init__(self, gram: Gram, w: fmpq_mat) -> None:
        self.gram, self.w = gram, w
        self.estimate = gram.estimate(w)
        if self.estimate is None:
            self._all = np.fromiter(gram.inner(range(len(gram.points)), w), object)

    def exact(self, rows: Array) -> Array:
        if self.estimate is None:
            return self._all[rows]
        if not any(self.w.entries()):  # every row ties, which is common when one class is rare
            return np.full(len(rows), fmpq(0))
        return np.array(self.gram.inner(rows, self.w), dtype=object)

    def rounded(self, rows: Array, b: fmpq) -> Array:
        """g_i + b, correctly rounded."""
        return self.gram.rounded_scores(rows, self.w, b)

    def signs(self, rows: Array, b: fmpq) -> Array:
        """The sign of g_i + b."""
        signs, is_close = np.zeros(len(rows)), np.ones(len(rows), dtype=bool)
        if self.estimate is not None and abs(shift := to_float(b)) < 1e300:
            values = self.estimate.values[rows] + shift
            signs = np.sign(values)
            is_close = np.abs(values) <= 2 * self.estimate.error + EPS * abs(shift)
        signs[is_close] = signs_of(self.exact(rows[is_close]) + b)
        return signs
