"""Take SMO's rough answer to the limit of float64, by the active-set method in floats."""

from __future__ import annotations

import numpy as np

from cvxsvm import limits, progress
from cvxsvm.guess.smo import Iterate
from cvxsvm.rationals import Array

ROUNDS = 40
MOST_SOLVES = 2_000


def polish(state: Iterate) -> bool:
    """Whether it ended at a point whose KKT conditions hold as closely as floats can tell."""
    c, tolerance = state.c, 1e-10 * state.scale()
    working = (c > state.low) & (c < state.high)
    solves_left = MOST_SOLVES
    for round_number in range(ROUNDS):
        variables = np.flatnonzero(working)
        progress.report(f"polishing the guess, {len(variables):,} free points")
        if len(variables) > limits.FREE_ROWS:
            return False
        if len(variables):
            solves_left -= _maximise_over(state, variables, solves_left)
        is_free = (c > state.low) & (c < state.high)
        violations = _violations(state, is_free)
        if solves_left <= 0:
            return False
        if violations.max() <= tolerance:
            return True
        # Freeing all violators at once is quick but can cycle. Freeing only the worst cannot.
        least = tolerance if round_number < ROUNDS // 4 else 0.999 * violations.max()
        working = is_free | (violations > least)
    return False


def _violations(state: Iterate, is_free: Array) -> Array:
    """By how much each variable's threshold is on the wrong side of its group's b."""
    can_rise, can_fall = state.c < state.high, state.c > state.low
    excess = state.thresholds.copy()
    for members in state.form.groups if state.form.r else ():
        if (members & is_free).any():
            excess[members] -= excess[members & is_free].mean()
        else:
            below, above = excess[members & can_rise], excess[members & can_fall]
            ends = [end(side) for end, side in ((np.max, below), (np.min, above)) if len(side)]
            excess[members] -= np.mean(ends)
    return np.maximum(excess * can_rise, -excess * can_fall)


def _maximise_over(state: Iterate, variables: Array, most_solves: int) -> int:
    """Take Newton steps on these variables, and drop each that meets a bound. Counts the steps."""
    K, c = state.columns.submatrix(variables), state.c[variables]
    low, high = state.low[variables], state.high[variables]
    thresholds, group = state.thresholds[variables], state.form.group[variables]
    moving, solves = np.arange(len(c)), 0
    while len(moving) and solves < most_solves:
        solves += 1
        step = np.zeros(len(c))
        groups = group[moving] if state.form.r else None
        step[moving] = _newton_step(K[moving][:, moving], thresholds[moving], groups)
        bound = np.where(step > 0, high, low)
        room = np.where(step != 0, (bound - c) / step, np.inf)
        length = min(1, room.min())
        stopped = room <= length
        c = np.where(stopped, bound, c + length * step)
        thresholds = thresholds - length * (K @ step)
        moving = moving[~stopped[moving]]
        if length == 1:
            break
    state.thresholds -= state.columns.times(variables, c - state.c[variables])
    state.c[variables] = c
    return solves


def _newton_step(K: Array, thresholds: Array, group: Array | None) -> Array:
    """Solve K·step = thresholds − b, where each group's b makes its steps add up to 0."""
    from scipy.linalg.lapack import dposv

    E = np.zeros((len(K), 0)) if group is None else 1.0 * (group[:, None] == np.unique(group))
    size = K.diagonal().max()
    if group is not None:
        K += size * (E @ E.T)  # this changes no such step, and K may be singular without it
    # Add a tiny proximal term, so that the matrix is never singular. Dependent points then give a
    # very long step, which ends at a bound.
    K[np.diag_indices(len(K))] += 1e-14 * len(K) * size + 1e-300
    _, solved, failure = dposv(K.T, np.column_stack([thresholds, E]), overwrite_a=True)
    if failure:
        raise np.linalg.LinAlgError
    b = np.linalg.solve(E.T @ solved[:, 1:], E.T @ solved[:, 0])
    return solved[:, 0] - solved[:, 1:] @ b
