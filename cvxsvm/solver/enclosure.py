"""Rigorous bounds on the optimum, at any precision, from a feasible α that is nearly optimal.

By weak duality the optimal value lies between α's objective and the primal value

    ½‖w‖² + Σ_g b_g r_g + Σ_k loss_k(slack_k),   loss_k(z) = max of z·a − ½ D_kk a² on [0, u_k],

of any w and b. For the SVM that loss is C·max(0, z), the hinge. `distance.py` then bounds how far
the optimum is from α, which settles the sign of each slack.
"""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np
from flint import fmpq

from cvxsvm.core.rationals import Array, signs_beyond, signs_of, to_fraction
from cvxsvm.solver.distance import NearOptimum, by_active_set, by_gap
from cvxsvm.solver.point import Conditions, Point, Range


class Enclosure:
    """What is proven about the optimum of the true kernel.

    `decision_error` bounds the distance of each score plus b from the optimum's; it is None if
    nothing bounds it. `slack_signs` has the optimum's sign of each slack, or NaN. `b_ranges` has
    an interval only where one is proven, and otherwise just the point's own b.
    """

    def __init__(self, point: Point, bits: int) -> None:
        if not point.is_feasible():
            raise AssertionError("the rounded method left the feasible set")
        self.point, self.form, self.bits = point, point.form, bits
        near = NearOptimum(Conditions(point), bits)
        self.scores, self.alpha, self.b = near.conditions.scores, near.alpha, near.b
        self.total = near.total

        self.value = point.objective(self.scores.w)
        lower, upper = self.value - near.kernel_error * near.total / 2, _primal_value(near)
        self.lower = _outward(lower, -1)
        self.upper = math.inf if upper is None else _outward(upper, 1)

        found = by_active_set(near) or by_gap(near, None if upper is None else upper - lower)
        self.decision_error, self.slack_signs = found.decision_error, found.slack_signs
        self.alpha_unique = True if self.form.has_diagonal.all() else found.alpha_unique
        self.b_ranges = [
            limits if is_interval else Range(b, b)
            for limits, b, is_interval in zip(near.ranges, near.b, found.has_interval)
        ]

    @property
    def digits(self) -> int:
        """The bounds are at most 10^−digits of the objective apart."""
        if not isinstance(self.upper, Fraction) or self.upper - self.lower > abs(self.lower):
            return 0
        if self.upper == self.lower:
            return 40
        return len(str(abs(self.lower) // (self.upper - self.lower))) - 1

    @property
    def is_decided(self) -> bool:
        """Whether every slack has a proven sign, and so has f wherever the slack is positive."""
        for members, b in zip(self.form.groups, self.b):
            if np.isnan(self.signs(self.form.rows[members & (self.slack_signs > 0)], b)).any():
                return False
        return not np.isnan(self.slack_signs).any()

    def signs(self, rows: Array, b: fmpq) -> Array:
        """The optimum's sign of score + b, or NaN. b is one of ours, or between them."""
        if self.decision_error is None:
            return np.full(len(rows), np.nan)
        return signs_beyond(self.scores.exact(rows) + b, self.decision_error)


def _primal_value(near: NearOptimum) -> fmpq | None:
    """An upper bound on the optimal value, or None."""
    form, p = near.form, near.p
    slacks, least = near.slacks + near.kernel_error, fmpq(1)
    # Where nothing restrains α_k, any positive slack has an infinite loss. Scale w and b so that
    # none is left, as one divides a separating hyperplane by its least margin.
    if form.is_hard.any():
        margins, scalable = p - slacks, form.is_hard & (p > 0)
        least = min(margins[scalable] / p[scalable], default=least)
        if least <= 0:
            return None
        slacks = p - margins / least
        if (slacks[form.is_hard] > 0).any():
            return None
    norm = form.gram.norm_squared(near.conditions.scores.w, near.point.support)
    value = (norm + near.kernel_error * near.total) / (2 * least**2)
    value += sum(b * r for b, r in zip(near.b, form.r)) / least

    paying = signs_of(slacks) > 0
    straight, curved = (
        np.flatnonzero(paying & kind) for kind in (~form.has_diagonal, form.has_diagonal)
    )
    value += (slacks[straight] * form.u.exact(straight)).sum()
    for k in curved.tolist():
        best = slacks[k] / form.D[k]
        best = min(best, form.u[k]) if form.has_upper[k] else best
        value += slacks[k] * best - form.D[k] * best**2 / 2
    return value


def _outward(value: fmpq, direction: int) -> Fraction:
    """A bound of 40 digits, moved out far enough for a checker's own rounding."""
    if value == 0:
        return Fraction(0)
    unit = fmpq(10) ** (int((value.p.bit_length() - value.q.bit_length()) * math.log10(2)) - 39)
    return to_fraction(((value / unit).floor() + 2 * direction) * unit)
