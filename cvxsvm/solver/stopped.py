"""True bounds from whatever α the solver had when the user's time was up.

They are those of `enclosure.py`, by weak duality. Here they need not be narrow, so the rows are
summed in floats, with room for the rounding, and no row's category is claimed.
"""

from __future__ import annotations

import contextlib
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from cvxsvm.core.rationals import Array, to_float, to_floats, to_fmpq, to_fraction
from cvxsvm.solver.form import StandardForm
from cvxsvm.solver.kernels.columns import TooCoarse
from cvxsvm.solver.point import Point, Range, Scores
from cvxsvm.solver.solution import Solution

MOST_FREE = 20_000  # each is a fraction
ROOM = 1e-8  # relative; far more than the rounding of a sum over the most rows that there can be


def stopped_at(form: StandardForm, guess: Array) -> StoppedSolution:
    guess, gram = _nearly_feasible(form, guess), form.gram
    with contextlib.suppress(TooCoarse):
        return StoppedSolution(form, Point(replace(form, gram=gram.in_floats() or gram), guess))
    finer = gram.take(np.arange(len(gram.points)), bits=152)
    return StoppedSolution(form, Point(replace(form, gram=finer), guess))


def _nearly_feasible(form: StandardForm, guess: Array) -> Array:
    """Few free variables, and the equalities met in floats, so that `Point` has little to mend."""
    alpha = guess.copy()
    if np.count_nonzero((alpha > 0) & (alpha < form.upper)) > MOST_FREE:
        alpha = np.where(form.has_upper, np.where(alpha > form.upper / 2, form.upper, 0), alpha)
    for members, r in zip(form.groups, map(to_float, form.r)):
        for direction in (-1, 1):  # lower some α first, and then raise others
            excess = alpha[members] @ form.signs[members] - r
            room = np.minimum(alpha if direction < 0 else form.upper - alpha, abs(excess))
            room[~members | (form.signs * direction * excess >= 0)] = 0
            alpha += direction * (abs(excess) - (room.cumsum() - room)).clip(0, room)
    return alpha


class StoppedSolution(Solution):
    proof, is_narrow, was_stopped, digits = "enclosure", False, True, 0

    def __init__(self, form: StandardForm, point: Point) -> None:
        if not point.is_feasible():
            raise AssertionError("the stopped method left the feasible set")
        self.form, self.point, gram = form, point, point.form.gram
        self.scores = Scores(gram, point.w())
        total = 2 * to_fmpq(point.rounded().sum())  # at least Σ α
        kernel_error = gram.score_error(total)
        rows = np.arange(len(gram.points))
        self._scores, error = self.scores.estimate or (to_floats(self.scores.exact(rows)), 0.0)
        self._error = error + to_float(kernel_error)

        with np.errstate(all="ignore"):
            b = [self._best_b(group) for group in range(len(form.r))] or [0.0]
            loss = sum(self._loss(group, b_g) for group, b_g in enumerate(b))
        self.b = list(map(to_fmpq, b))
        self.b_ranges = [Range(b_g, b_g) for b_g in self.b]
        self.value = point.objective(self.scores.w)
        # A certificate's checker rounds the kernel in its own way, so leave it room too.
        room = kernel_error * total + to_fmpq(ROOM) * (abs(self.value) + abs(self.norm_squared))
        upper: Fraction | float = math.inf
        if np.isfinite(loss):
            offsets = sum(b_g * r for b_g, r in zip(self.b, form.r))
            upper = to_fraction(self.norm_squared / 2 + offsets + to_fmpq(loss) + room)
        self.objective_bounds = to_fraction(self.value - room), upper

    def _loss(self, group: int, b: float) -> float:
        """An upper bound on the sum of the group's losses, at this b."""
        form, members = self.form, self.form.groups[group]
        p, scores = form.p.floats[members], self._scores[form.rows[members]]
        slacks = p - form.signs[members] * (scores + b) + self._error
        slacks += 1e-12 * (np.abs(p) + np.abs(scores) + abs(b))
        paying = ~(slacks <= 0)
        slacks = slacks[paying]
        upper = form.upper[members][paying]
        D = form.D.floats[members][paying]
        return float(np.minimum(slacks * upper, slacks**2 / (2 * D)).sum() * (1 + ROOM))

    def _best_b(self, group: int) -> float:
        """Any b gives a true bound. This is near the best: the multipliers' sum crosses r there."""
        form, members = self.form, self.form.groups[group]
        thresholds = (form.signs * form.p.floats - self._scores[form.rows])[members]
        prices = np.where(form.has_upper, form.upper, 1.0)[members]
        order, negative = np.argsort(thresholds), form.signs[members] < 0
        crossing = prices[~negative].sum() - to_float(form.r[group])
        k = min(np.searchsorted(prices[order].cumsum(), crossing), len(order) - 1)
        return float(np.nan_to_num(thresholds[order[k]]))

    def alpha(self) -> Array:
        return self.point.alphas(np.arange(len(self.form)))

    def rounded_alpha(self) -> Array:
        return self.point.rounded()

    def at_bounds(self) -> tuple[Array, Array]:
        return np.zeros(len(self.form), dtype=bool), np.zeros(len(self.form), dtype=bool)

    def slack_signs(self) -> Array:
        return np.full(len(self.form), np.nan)

    def signs(self, rows: Array) -> Array:
        return np.full(len(rows), np.nan)

    def fitted(self) -> Array:
        return self._scores + to_float(self.mean_b)

    def alpha_unique(self) -> None:
        return None
