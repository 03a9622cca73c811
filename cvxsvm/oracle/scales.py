"""The audit's units of error. They are stricter than those of `verify`, as its tol is larger."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cvxsvm.display import describe_proof
from cvxsvm.errors import CvxsvmError
from cvxsvm.floats.distance import Yardstick
from cvxsvm.floats.frames import radius
from cvxsvm.optimum import Optimum
from cvxsvm.oracle.shifts import shift_range
from cvxsvm.problem import Problem
from cvxsvm.rationals import Array
from cvxsvm.svm.solve import solved


class AuditYardstick(Yardstick):
    """Each row's f is measured against that row's own size, so a far row excuses no other.

    `b` and `f` are in the middle of `b_interval`, which allows for rounded weights. They are the
    optimum's own plus `b_shift`.
    """

    def __init__(self, optimum: Optimum) -> None:
        super().__init__(optimum)
        self.b_shift, self.b_interval = 0.0, optimum.b_interval
        problem, rows = self.problem, self.problem.has_weight
        if problem.is_textbook and not problem.is_hard:
            y, alpha = problem.y[rows], optimum.alpha[rows]
            low, high = shift_range(y, 1 - y * self.f, alpha, problem.upper[rows])
            if high - low > 2 * self.b_room + 1e-6:  # by more than an enclosure's own error
                self.b_shift, self.b_room = (low + high) / 2, (high - low) / 2
                self.b_interval = optimum.b + low, optimum.b + high
        self.b, self.f = optimum.b + self.b_shift, self.f + self.b_shift

    @property
    def least_w_unit(self) -> float:
        """2√(max α*), kept between 0.1/R and 1/R. benchmarks/calibration.py tests this choice.

        SMO stops when the KKT conditions hold to some ε, and then ‖w − w*‖² ≤ ε·Σ|α − α*|. So
        however short w* is, a sound solver's w can be off by a few times √(ε·max α*).
        """
        most = super().least_w_unit
        return float(np.clip(2 * np.sqrt(self.optimum.alpha.max()), most / 10, most))

    @cached_property
    def row_units(self) -> Array:
        """max(1, |f*|) at each row that plays a part."""
        return np.maximum(1, np.abs(self.f))

    def row_error(self, f: Array) -> float:
        """The largest |f − f*| / max(1, |f*|), given f at the rows that play a part."""
        miss = f - self.f
        return float(self.shortfalls(miss, miss, self.row_units).max())

    def variation_error(self, f: Array) -> float:
        """The least error in w that could make f − f* vary as it does over the rows.

        Where w* is tiny, f is nearly b everywhere, and a black box's w shows only in this.
        """
        return float(np.ptp(f - self.f) / (2 * radius(self.problem) * self.w_unit))

    def shortfalls(self, low: Array, high: Array, units: Array) -> Array:
        """How far, in its unit, each point is from having low ≤ t ≤ high, for one shift t of b.

        Of the shifts that keep b optimal, t makes the largest shortfall least. As t grows, the
        shortfalls below fall and those above rise, so bisection finds where the two meet.
        """
        left, right = -self.b_room, self.b_room
        for _ in range(60 if self.b_room else 0):
            t = (left + right) / 2
            if ((low - t) / units).max() > ((t - high) / units).max():
                left = t
            else:
                right = t
        t = (left + right) / 2
        return np.maximum(np.maximum(low - t, t - high), 0) / units


def yardstick(problem: Problem) -> AuditYardstick:
    """The problem's optimum, solved once however many candidates are audited."""
    if "yardstick" not in problem.memo:
        optimum = solved(problem)
        if not optimum.is_narrow:
            raise CvxsvmError(
                f"The optimum is not known well enough to judge by: {describe_proof(optimum)}."
            )
        problem.memo["yardstick"] = AuditYardstick(optimum)
    return problem.memo["yardstick"]
