"""Rigorous intervals around the optimum, from a feasible α that is very nearly optimal.

The optimal value lies between D(α) and the primal value P of α's classifier. All else follows
from the gap P − D: no term of the gap identity in `lagrangian.py` can be larger than it.
"""

from __future__ import annotations

import math
from fractions import Fraction
from functools import reduce

import numpy as np
from flint import arb, fmpq

from cvxsvm.kernels import RBF, Polynomial, Precomputed
from cvxsvm.kkt import categorise
from cvxsvm.proof.dual import DualPoint
from cvxsvm.proof.rounded import inverse_norm
from cvxsvm.proof.scores import Scores
from cvxsvm.rationals import Array, to_fmpq, to_fraction


class Enclosure:
    """What is proven about the true optimum. Make it inside `ctx.workprec`."""

    def __init__(self, point: DualPoint) -> None:
        if not point.is_feasible():
            raise AssertionError("the rounded method left the feasible set")
        self.point, self.scores = point, Scores(point.space, point.w())
        problem = point.problem
        self.rows = np.flatnonzero(problem.active).tolist()
        low, high = point.b_limits(self.scores)
        fixed = point.fixed_b()
        self.b = (low + high) / 2 if fixed is None else fixed
        self.b_interval = self.b, self.b

        # The scores were computed from K's proven digits; these balls hold the true ones.
        total = point.total()
        fuzz = arb(0, point.space.error * total)
        self.g = [arb(g) + fuzz for g in self.scores.exact(np.array(self.rows))]
        dual = arb(point.objective(self.scores)) + fuzz * total
        primal = self._primal(arb(point.norm_squared(self.scores)) + fuzz * total)
        self.lower = _outward(dual.lower(), -1)
        self.upper = math.inf if primal is None else _outward(primal.upper(), 1)

        against_one, against_zero = np.full((2, len(problem.y)), np.nan)
        self.unique: bool | None = True if problem.is_squared else None
        self.doubt = math.inf  # how far f can be from any optimal f
        if primal is not None:
            gap = (primal - dual).upper()
            # ½‖w − w*‖² ≤ gap, so no score is further than this from the optimum's.
            reach = ((2 * gap * _largest_diagonal(point)).sqrt() + (2 * gap).sqrt()).upper()
            self.g = [g + arb(0, reach) for g in self.g]
            if fixed is not None:
                b = arb(fixed, reach)
            elif not point.free and arb(high - low) > 4 * fuzz.upper():
                # Each condition holds strictly, so α is the optimum, and this is b's interval.
                b, self.b_interval = arb(self.b) + fuzz, (low, high)
            else:
                b = self._all_optimal_b(gap)
            if self.b_interval[0] == self.b_interval[1]:
                self.doubt = 2 * float((abs(b - self.b) + reach).upper())
            for i, g in zip(self.rows, self.g):
                margin = point.y(i) * (g + b)
                against_one[i], against_zero[i] = _sign(margin - 1), _sign(margin)
            if not problem.is_squared:
                self._settle_margin(against_one, reach)
        never = np.zeros(len(problem.y), dtype=bool)  # no ball shows margin 1 with α on a bound
        self.categories = categorise(problem.active, never, never, against_one, against_zero)

    def _primal(self, norm: arb) -> arb | None:
        point = self.point
        margins = [point.y(i) * (g + self.b) for i, g in zip(self.rows, self.g)]
        if point.problem.is_hard:
            # Dividing w and b by the least margin makes them feasible.
            least = reduce(arb.min, margins)
            return norm / 2 / least**2 if least > 0 else None
        slacks = [(1 - margin).upper().max(0) for margin in margins]
        if point.problem.is_squared:
            slacks = [xi * xi for xi in slacks]
        return norm / 2 + sum(point.cost(i) * xi for i, xi in zip(self.rows, slacks))

    def _all_optimal_b(self, gap: arb) -> arb:
        """Each row confines its optimal margin, and so b."""
        point, lows, highs = self.point, list[arb](), list[arb]()
        for i, g in zip(self.rows, self.g):
            alpha, y = point.alpha(i), point.y(i)
            xi = arb(0)
            if point.problem.is_squared:  # C (ξ − α/2C)² ≤ gap
                xi = arb(alpha * point.ridge(i), (gap / point.cost(i)).sqrt().upper())
            elif point.has_upper and not point.at_bound[i]:  # (C − α) ξ ≤ gap
                xi = arb(0, (gap / (point.cost(i) - alpha)).upper())
            from_below, from_above = (lows, highs) if y > 0 else (highs, lows)
            if not point.at_bound[i]:  # margin ≥ 1 − ξ
                from_below.append(y * (1 - xi) - g)
            if alpha > 0:  # α (margin − 1 + ξ) ≤ gap
                from_above.append(y * (1 - xi + gap / alpha) - g)
        return max(v.lower() for v in lows).union(min(v.upper() for v in highs))

    def _settle_margin(self, against_one: Array, reach: arb) -> None:
        """Show 0 < α* < C, and so margin 1, for the rows whose margin the balls leave open.

        The other rows have α* = α. So α* − α solves the KKT equations of the open rows with a
        right side of at most `reach`.
        """
        point = self.point
        is_open = np.isnan(against_one) & point.problem.active
        decided = point.problem.active & ~is_open
        if (
            not is_open[list(point.free)].all()
            or (point.at_bound != (against_one < 0))[decided].any()
        ):
            return
        rows = np.flatnonzero(is_open).tolist()
        norm = inverse_norm(point, rows) if rows else 0.0
        if not math.isfinite(norm):
            return
        self.unique, distance = True, reach * norm
        for i, alpha in point.free.items():
            if distance < alpha and (not point.has_upper or distance < point.cost(i) - alpha):
                against_one[i] = 0

    @property
    def is_narrow(self) -> bool:
        return self.upper != math.inf and (self.upper - self.lower) * 10**30 <= self.lower


def _largest_diagonal(point: DualPoint) -> arb:
    """A bound on K_ii = ‖φ(x_i)‖²."""
    kernel, X = point.problem.kernel, point.problem.X
    largest = arb(np.abs(X).max()) * 1.001 + 1e-300  # of the exact values, which X rounds
    if isinstance(kernel, RBF | Precomputed):
        return arb(1) if isinstance(kernel, RBF) else largest
    length = largest**2 * X.shape[1]
    if isinstance(kernel, Polynomial):
        return (length * to_fmpq(kernel.gamma) + to_fmpq(kernel.coef0)) ** kernel.degree
    return length


def _sign(ball: arb) -> float:
    return 1 if ball > 0 else -1 if ball < 0 else math.nan


def _outward(bound: arb, direction: int) -> Fraction:
    """A bound of 40 digits, moved out far enough for a checker's own rounding."""
    value = bound.fmpq()
    if value == 0:
        return Fraction(0)
    unit = fmpq(10) ** (int((value.p.bit_length() - value.q.bit_length()) * math.log10(2)) - 39)
    return to_fraction(((value / unit).floor() + 2 * direction) * unit)
