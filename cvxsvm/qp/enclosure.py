"""Rigorous bounds on the optimum, from a feasible α that is nearly optimal.

By weak duality the optimal value lies between α's objective and the primal value

    ½‖w‖² + Σ_g b_g r_g + Σ_k loss_k(slack_k),   loss_k(z) = max of z·a − ½ D_kk a² on [0, u_k],

of any w and b. For the SVM that loss is C·max(0, z), the hinge. All else follows from the gap
between the two values, which is a sum of terms that are never negative:

    ½‖w − w*‖² ≤ gap,    and for each k,    loss_k(slack*_k) − (slack*_k·α_k − ½ D_kk α_k²) ≤ gap.
"""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np
from flint import fmpq

from cvxsvm.qp.conditions import Conditions, Range
from cvxsvm.qp.point import Point
from cvxsvm.qp.rounded import inverse_norm
from cvxsvm.qp.system import System
from cvxsvm.rationals import Array, root_above, to_fmpq, to_fraction


class Enclosure:
    """What is proven about the optimum of the true kernel.

    `decision_error` bounds the distance of each score plus b from the optimum's; it is None if
    nothing bounds it. `slack_signs` has the optimum's sign of each slack, or NaN.
    """

    def __init__(self, point: Point, bits: int) -> None:
        if not point.is_feasible():
            raise AssertionError("the rounded method left the feasible set")
        form = point.form
        self.point, self.form, self.bits = point, form, bits
        self.conditions = Conditions(point)
        self.scores = self.conditions.scores
        everyone = np.arange(len(form))
        self.alpha = point.alphas(everyone)
        self.ranges = [self.conditions.b_range(group) for group in range(len(form.groups))]
        self.b = [limits.middle if form.r else fmpq(0) for limits in self.ranges]
        self.b_ranges = [Range(b, b) for b in self.b]
        b = np.array(self.b, dtype=object)[form.group]
        self.margins = (self.scores.exact(form.rows) + b) * form.signs

        # The scores were computed from rounded entries of K. This is how far that can move one.
        self.total = sum(self.alpha, fmpq(0))
        self.kernel_error = form.gram.error * self.total
        lower = point.objective(self.scores.w) - self.kernel_error * self.total / 2
        upper = self._primal_value()
        self.lower = _outward(lower, -1)
        self.upper = math.inf if upper is None else _outward(upper, 1)

        self.decision_error: fmpq | None = None
        self.slack_signs = np.full(len(form), np.nan)
        self.alpha_unique = True if form.has_diagonal.all() else None
        if upper is not None:
            self._bound_the_optimum(gap=upper - lower)

    @property
    def is_narrow(self) -> bool:
        return self.upper != math.inf and (self.upper - self.lower) * 10**30 <= abs(self.lower)

    @property
    def is_decided(self) -> bool:
        """Whether every slack has a proven sign, and so has f wherever the slack is positive."""
        for members, b in zip(self.form.groups, self.b):
            if np.isnan(self.signs(self.form.rows[members & (self.slack_signs > 0)], b)).any():
                return False
        return not np.isnan(self.slack_signs).any()

    def _primal_value(self) -> fmpq | None:
        """An upper bound on the optimal value, or None."""
        form = self.form
        least_margins = self.margins - self.kernel_error
        p = form.p.exact(np.arange(len(form)))
        # Where nothing restrains α_k, any positive slack has an infinite loss. Scale w and b so
        # that none is left, as one divides a separating hyperplane by its least margin.
        hard = form.is_unrestrained & (p > 0)
        least = min(least_margins[hard] / p[hard], default=fmpq(1))
        if least <= 0:
            return None
        slacks = p - least_margins / least
        if (slacks[form.is_unrestrained] > 0).any():
            return None
        norm = form.gram.norm_squared(self.scores.w, self.point.support)
        value = (norm + self.kernel_error * self.total) / (2 * least**2)
        value += sum(b * r for b, r in zip(self.b, form.r)) / least
        for k in np.flatnonzero(slacks > 0).tolist():
            best = [form.u[k]] if form.has_upper[k] else []
            if form.has_diagonal[k]:
                best.append(slacks[k] / form.D[k])
            value += slacks[k] * min(best) - form.D[k] * min(best) ** 2 / 2
        return value

    def _bound_the_optimum(self, gap: fmpq) -> None:
        form = self.form
        # Cauchy–Schwarz turns ‖w − w*‖ ≤ √(2·gap) into a bound on each score.
        score_distance = root_above(2 * gap * form.gram.largest_diagonal())
        if all(self._is_strict(group, self.kernel_error) for group in range(len(form.groups))):
            score_distance = fmpq(0)  # α itself is the optimum
        score_radius = self.kernel_error + score_distance

        b_errors = []
        for group in range(len(form.groups)):
            if not form.r:
                b_errors.append(fmpq(0))
            elif self._is_strict(group, score_radius):
                self.b_ranges[group] = self.ranges[group]
                b_errors.append(score_radius)
            elif (error := self._b_error(group, gap)) is not None:
                b_errors.append(error + score_radius)
            else:
                return
        self.decision_error = score_radius + max(b_errors)
        slacks = form.p.exact(np.arange(len(form))) - self.margins
        self.slack_signs[slacks > self.decision_error] = 1
        self.slack_signs[slacks < -self.decision_error] = -1
        if not form.has_diagonal.any():
            self._prove_free(score_distance)

    def _is_strict(self, group: int, score_radius: fmpq) -> bool:
        """Whether the group has no free variable, and a range of b that survives every error."""
        has_free = any(self.form.group[k] == group for k in self.point.free)
        return not has_free and self.ranges[group].is_wider_than(4 * score_radius)

    def _b_error(self, group: int, gap: fmpq) -> fmpq | None:
        """Bound b: the gap limits each variable's slack; intersect the intervals that follow."""
        form, lows, highs = self.form, list[fmpq](), list[fmpq]()
        members = np.flatnonzero(form.groups[group])
        for k, threshold in zip(members.tolist(), self.conditions.thresholds(members)):
            if_rising, if_falling = (lows, highs) if form.sign(k) > 0 else (highs, lows)
            if not self.point.at_upper[k]:
                room = form.u[k] - self.alpha[k] if form.has_upper[k] else None
                if_rising.append(threshold - form.sign(k) * _steepest(gap, room, form.D[k]))
            if self.alpha[k] > 0:
                if_falling.append(
                    threshold + form.sign(k) * _steepest(gap, self.alpha[k], form.D[k])
                )
        if not lows or not highs:
            return None
        return max(self.b[group] - max(lows), min(highs) - self.b[group], fmpq(0))

    def _prove_free(self, score_distance: fmpq) -> None:
        """Show 0 < α*_k < u_k, and so a slack of 0, for the variables whose sign is still open.

        All the others have α* = α. So α* − α solves the KKT equations of the open variables, with
        a right side of at most `score_distance`.
        """
        form, point = self.form, self.point
        is_open = np.isnan(self.slack_signs)
        disagrees = point.at_upper != (self.slack_signs > 0)
        if not is_open[list(point.free)].all() or disagrees[~is_open].any():
            return
        variables = np.flatnonzero(is_open).tolist()
        norm = inverse_norm(System(point, variables), self.bits) if variables else 0.0
        if not math.isfinite(norm):
            return
        self.alpha_unique, distance = True, score_distance * to_fmpq(norm)
        for k, alpha in point.free.items():
            if distance < alpha and (not form.has_upper[k] or distance < form.u[k] - alpha):
                self.slack_signs[k] = 0

    def signs(self, rows: Array, b: fmpq) -> Array:
        """The optimum's sign of score + b, or NaN. b is one of ours, or between them."""
        signs = np.full(len(rows), np.nan)
        if self.decision_error is not None:
            signs[self.scores.signs(rows, b - self.decision_error) > 0] = 1
            signs[self.scores.signs(rows, b + self.decision_error) < 0] = -1
        return signs


def _steepest(gap: fmpq, room: fmpq | None, curvature: fmpq) -> fmpq:
    """The largest slope at which a move of up to `room` gains no more than `gap`.

    A move t gains slope·t − ½·curvature·t², so slope ≤ gap/t + ½·curvature·t for each t.
    """
    moves = [] if room is None else [room]
    if curvature > 0:
        moves.append(root_above(2 * gap / curvature))
    if not moves or min(moves) == 0:
        return fmpq(0)
    return gap / min(moves) + curvature * min(moves) / 2


def _outward(value: fmpq, direction: int) -> Fraction:
    """A bound of 40 digits, moved out far enough for a checker's own rounding."""
    if value == 0:
        return Fraction(0)
    unit = fmpq(10) ** (int((value.p.bit_length() - value.q.bit_length()) * math.log10(2)) - 39)
    return to_fraction(((value / unit).floor() + 2 * direction) * unit)
