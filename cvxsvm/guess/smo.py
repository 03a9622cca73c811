"""Sequential minimal optimisation, with Fan, Chen and Lin's second-order choice of the pair.

It works on the signed c_k = sign_k·α_k, and keeps each variable's threshold (see
`qp/conditions.py`) up to date. Raising c_k gains at the rate of its threshold.
"""

from __future__ import annotations

import numpy as np

from cvxsvm import progress
from cvxsvm.guess.cache import Columns
from cvxsvm.qp.form import StandardForm
from cvxsvm.rationals import Array, to_float


class Iterate:
    """A feasible c in floats, between `low` and `high`, with its thresholds."""

    def __init__(self, form: StandardForm) -> None:
        self.form, self.columns = form, Columns(form)
        self.low = np.where(form.signs > 0, 0, -form.upper)
        self.high = np.where(form.signs > 0, form.upper, 0)
        self.c = np.zeros(len(form))
        for members, r in zip(form.groups, map(to_float, form.r)):
            # Fill the first variables that have r's sign, until they add up to r.
            room = np.where(members, self.high if r > 0 else -self.low, 0).clip(0, abs(r))
            self.c += np.sign(r) * (abs(r) - (room.cumsum() - room)).clip(0, room)
        used = np.flatnonzero(self.c)
        self.thresholds = form.signs * form.p.floats - self.columns.times(used, self.c[used])

    def scale(self) -> float:
        """The size of a threshold that matters."""
        return float(np.abs(self.form.p.floats).max() or np.abs(self.thresholds).max() / 100)


def smo(state: Iterate, tolerance: float, most_steps: int) -> None:
    """Improve `state` until no KKT condition is violated by more than `tolerance`."""
    form, c, thresholds = state.form, state.c, state.thresholds
    # Adding these to the thresholds hides the variables that cannot rise, or cannot fall.
    hide_stuck = [
        (
            np.where(members & (c < state.high), 0, -np.inf),
            np.where(members & (c > state.low), 0, np.inf),
        )
        for members in form.groups
    ]
    choose = _best_pair if form.r else _best_single
    for step in range(most_steps):
        if step % 1000 == 0:
            progress.report(f"guessing the optimum, step {step:,}")
        has_moved = False
        for not_rising, not_falling in hide_stuck:
            moves = choose(state, thresholds + not_rising, thresholds + not_falling, tolerance)
            for k, value in moves:
                thresholds -= (value - c[k]) * state.columns[k]
                c[k], has_moved = value, True
                not_rising[k] = 0 if value < state.high[k] else -np.inf
                not_falling[k] = 0 if value > state.low[k] else np.inf
        if not has_moved:
            return


def _best_pair(
    state: Iterate, rising: Array, falling: Array, tolerance: float
) -> list[tuple[int, float]]:
    """New values for an i that rises and a j that falls by as much, so that their sum stays."""
    i = int(rising.argmax())
    slopes = np.maximum(rising[i] - falling, 0)
    diagonal = state.columns.diagonal
    curvatures = diagonal - 2 * state.columns[i]
    curvatures += diagonal[i] * (1 + 1e-12) + 1e-300  # equal rows have none
    j = int((slopes * slopes / curvatures).argmax())
    if not slopes[j] > tolerance and not slopes.max() > tolerance:
        return []
    room_i, room_j = state.high[i] - state.c[i], state.c[j] - state.low[j]
    step = min(slopes[j] / curvatures[j], room_i, room_j)
    return [
        (i, state.high[i] if step == room_i else state.c[i] + step),
        (j, state.low[j] if step == room_j else state.c[j] - step),
    ]


def _best_single(
    state: Iterate, rising: Array, falling: Array, tolerance: float
) -> list[tuple[int, float]]:
    """With no equality, one variable can move alone: this is greedy coordinate ascent."""
    i, j = int(rising.argmax()), int(falling.argmin())
    if not max(rising[i], -falling[j]) > tolerance:
        return []
    k = i if rising[i] > -falling[j] else j
    best = state.c[k] + state.thresholds[k] / (state.columns.diagonal[k] + 1e-300)
    return [(k, min(max(best, state.low[k]), state.high[k]))]
