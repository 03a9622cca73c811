"""The KKT conditions at a point, each as a limit on a multiplier b.

The objective's derivative in α_k, less b·sign_k, is sign_k·(threshold_k − b), where

    threshold_k = sign_k·(p_k − D_kk α_k) − ⟨w, φ(x_row(k))⟩.

For the SVM that is y_k − w·x_k: the b that would put point k on its margin.

The derivative must be 0 for a free variable, at most 0 at α_k = 0, and at least 0 at α_k = u_k. So
a free variable fixes its group's b, and any other limits it from one side. The point is optimal
exactly when those limits leave some b in each group.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from flint import fmpq

from cvxsvm.gram.base import Estimate
from cvxsvm.qp.point import Point
from cvxsvm.qp.scores import Scores
from cvxsvm.rationals import EPS, Array, signs_of, to_float


class Limit(NamedTuple):
    """A limit on b, and the variable that sets it."""

    b: fmpq
    variable: int


class Range(NamedTuple):
    """low ≤ b ≤ high. An end that is None is infinite."""

    low: fmpq | None
    high: fmpq | None

    @property
    def middle(self) -> fmpq:
        """The midpoint; or the finite end; or 0."""
        ends = [end for end in self if end is not None]
        return sum(ends, fmpq(0)) / max(len(ends), 1)

    def is_wider_than(self, width: fmpq) -> bool:
        return self.low is None or self.high is None or self.high - self.low > width

    @property
    def is_empty(self) -> bool:
        return self.low is not None and self.high is not None and self.low > self.high


class Conditions:
    def __init__(self, point: Point) -> None:
        self.point, self.form = point, point.form
        self.scores = Scores(point.form.gram, point.w())
        self._estimate = self._estimated_thresholds()

    def thresholds(self, variables: Array) -> Array:
        form = self.form
        thresholds = form.targets(variables) - self.scores.exact(form.rows[variables])
        if form.D.factor != 0:
            c = self.point.alphas(variables) * form.signs[variables]
            thresholds -= form.D.exact(variables) * c
        return thresholds

    def _estimated_thresholds(self) -> Estimate | None:
        """The thresholds in floats, where the scores have an estimate and D plays no part."""
        form, scores = self.form, self.scores.estimate
        if scores is None or (form.has_diagonal & self.point.at_upper).any():
            return None
        size = np.abs(form.p.floats).max()
        if not size < 1e300:
            return None
        values = form.signs * form.p.floats - scores.values[form.rows]
        return Estimate(values, 2 * scores.error + 4 * EPS * size)

    def limits(self, group: int) -> tuple[Limit | None, Limit | None]:
        """The tightest lower and upper limits that the variables at their bounds set."""
        fixed = self.form.groups[group] & ~self.point.is_free()
        # A c_k that can rise limits b from below: a positive sign at 0, or a negative one at u.
        from_below = (self.form.signs > 0) != self.point.at_upper
        lower, upper = (fixed & from_below).nonzero()[0], (fixed & ~from_below).nonzero()[0]
        return self._tightest(lower, direction=1), self._tightest(upper, direction=-1)

    def _tightest(self, variables: Array, direction: int) -> Limit | None:
        if len(variables) == 0:
            return None
        if self._estimate is not None:
            values = direction * self._estimate.values[variables]
            variables = variables[values >= values.max() - 2 * self._estimate.error]
        thresholds = self.thresholds(variables)
        best = thresholds.argmax() if direction > 0 else thresholds.argmin()
        return Limit(thresholds[best], int(variables[best]))

    def free_thresholds(self, group: int) -> list[fmpq]:
        free = np.array([k for k in self.point.free if self.form.group[k] == group], dtype=int)
        return list(self.thresholds(free))

    def b_range(self, group: int) -> Range:
        """What all the group's conditions leave of b. With no equality, b must also be 0."""
        below, above = self.limits(group)
        both = self.free_thresholds(group) + ([] if self.form.r else [fmpq(0)])
        lows = [*both, below.b] if below else both
        highs = [*both, above.b] if above else both
        return Range(max(lows, default=None), min(highs, default=None))

    def slack_signs(self, group: int, b: fmpq) -> Array:
        """The sign of each of the group's slacks at this b."""
        form = self.form
        variables = np.flatnonzero(form.groups[group])
        signs, is_close = np.zeros(len(variables)), np.ones(len(variables), dtype=bool)
        if self._estimate is not None and abs(shift := to_float(b)) < 1e300:
            values = self._estimate.values[variables] - shift
            signs = np.sign(values)
            is_close = np.abs(values) <= self._estimate.error + EPS * abs(shift)
        close = variables[is_close]
        signs[is_close] = signs_of(form.targets(close) - self.scores.exact(form.rows[close]) - b)
        return signs * form.signs[variables]
