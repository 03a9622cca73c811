"""Exact answers about the scores g_i = ⟨w, φ(x_i)⟩, from as few exact scores as possible."""

from __future__ import annotations

import numpy as np
from flint import fmpq, fmpq_mat

from cvxsvm.proof.spaces import Space, rounded_affine
from cvxsvm.rationals import EPS, Array, to_float, to_floats


class Scores:
    """Where the space gives a float estimate, only the rows it cannot settle are done exactly."""

    def __init__(self, space: Space, w: fmpq_mat) -> None:
        self.space, self.w = space, w
        self.estimate = space.estimate(w)
        self.all_zero = not any(w.entries())
        if self.estimate is None:
            self.every = np.array(space.inner(np.arange(len(space.points)), w), dtype=object)

    def exact(self, rows: Array) -> Array:
        if self.estimate is None:
            return self.every[rows]
        if self.all_zero:  # every row ties, which is common when one class is rare
            return np.full(len(rows), fmpq(0))
        return np.array(self.space.inner(rows, self.w), dtype=object)

    def rounded(self, rows: Array, b: fmpq) -> Array:
        """g_i + b, correctly rounded."""
        if self.estimate is None:
            return to_floats(g + b for g in self.every[rows])
        return rounded_affine(self.space.points[rows], self.w, b)

    def extreme(self, rows: Array, highest: bool) -> tuple[fmpq, int]:
        """The highest or the lowest score among `rows`, and the first row that has it."""
        if self.estimate is not None:
            values, radius = self.estimate
            values = values[rows] if highest else -values[rows]
            rows = rows[values >= values.max() - 3 * radius]
        scores = self.exact(rows)
        k = scores.argmax() if highest else scores.argmin()
        return scores[k], int(rows[k])

    def compare(self, rows: Array, level: fmpq) -> Array:
        """The sign of g_i − level for each row."""
        signs, close = np.zeros(len(rows)), np.ones(len(rows), dtype=bool)
        if self.estimate is not None and abs(rounded := to_float(level)) < 1e300:
            values, radius = self.estimate
            difference = values[rows] - rounded
            signs, close = (
                np.sign(difference),
                np.abs(difference) <= 2 * radius + EPS * abs(rounded),
            )
        signs[close] = [(g > level) - (g < level) for g in self.exact(rows[close])]
        return signs
