"""A limit on work, for a question that the user did not ask.

Work is counted from the sizes of the numbers, in units of roughly a microsecond. No clock is read,
so every machine stops at the same step.
"""

from __future__ import annotations

import math

from cvxsvm.qp.active_set import Direction, exact_direction
from cvxsvm.qp.form import StandardForm
from cvxsvm.qp.point import Point

STEP_OVERHEAD = 300


class OutOfEffort(Exception):
    """The method was stopped. Its α is feasible, so what is enclosed from it is still true."""


class Effort:
    def __init__(self, allowed: float = math.inf) -> None:
        self.left = allowed

    def spend(self, microseconds: float) -> None:
        self.left -= microseconds
        if self.left < 0:
            raise OutOfEffort

    def exact_direction(self, point: Point) -> Direction:
        """`exact_direction`, paid for first."""
        if self.left < math.inf:
            self.spend(STEP_OVERHEAD + _cost_of_exact_step(point))
        return exact_direction(point)


def entry_bits(form: StandardForm, variables: list[int]) -> int:
    """The length of an exact entry of K, judged from a few."""
    entries = form.gram.submatrix(form.rows_of(variables[:10])).numer_denom()[0].entries()
    return max(v.bit_length() for v in entries) + 10


def _cost_of_exact_step(point: Point) -> float:
    """One linear system in the free variables, and then the score of every row."""
    gram, m, n = point.form.gram, len(point.form), len(point.free)
    bits = entry_bits(point.form, list(point.free))
    system = n**3 * bits / 1_000
    long_fraction = 2 + (n * bits) ** 1.5 / 10_000
    if gram.dimension is None:
        return system + m * (n / 2 + long_fraction)
    # Floats settle a score unless it is within their error of its target. The rest are exact.
    estimate = gram.estimate(point.w())
    unsettled = m if estimate is None else m * min(1, float(estimate.error))
    return (
        system + m * gram.dimension / 500 + (n + unsettled) * (2 * gram.dimension + long_fraction)
    )
