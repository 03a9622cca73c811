"""Take SMO's rough answer to the limit of float64, by the active-set method in floats."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from cvxsvm import limits, progress
from cvxsvm.guess.smo import Iterate
from cvxsvm.rationals import Array, to_float

ROUNDS = 60  # each factors the matrix of the free variables once
MOST_STOPS = 150  # in one round


def polish(state: Iterate) -> bool:
    """Whether it ended at a point whose KKT conditions hold as closely as floats can tell."""
    c, tolerance = (
        state.c,
        1e-12 * max(state.scale(), np.abs(state.c).max() * state.columns.diagonal.max()),
    )
    working = (c > state.low) & (c < state.high)
    for round_number in range(ROUNDS):
        variables = np.flatnonzero(working)
        progress.report(f"polishing the guess, {len(variables):,} free points")
        if len(variables) > limits.FREE_ROWS:
            return False
        has_arrived = len(variables) == 0 or _maximise_over(state, variables)
        working = (c > state.low) & (c < state.high)
        if has_arrived:
            violations = _violations(state, working)
            if violations.max() <= tolerance:
                return True
            # Freeing all violators at once is quick but can cycle. Freeing the worst cannot.
            working |= violations > (
                tolerance if round_number < ROUNDS // 2 else 0.999 * violations.max()
            )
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


def _maximise_over(state: Iterate, variables: Array) -> bool:
    """Move towards the best c on these variables, and stop each one that meets a bound.

    This is the range-space method: a stopped variable is one more equality, so the matrix is
    factored once. Returns whether it arrived.
    """
    form, start = state.form, state.c[variables]
    low, high = state.low[variables], state.high[variables]
    groups = np.unique(form.group[variables]) if form.r else np.array([], dtype=int)
    E = 1.0 * (form.group[variables, None] == groups)
    solve = _factored(state.columns.submatrix(variables), E)

    # The equalities are Aᵀ(c − start) = wanted. Those of the groups also undo any drift.
    wanted = [to_float(form.r[g]) - state.c[form.groups[g]].sum() for g in groups]
    unconstrained, A, solved = solve(state.thresholds[variables]), list(E.T), list(map(solve, E.T))
    c, is_moving, has_arrived = start, np.ones(len(start), dtype=bool), False
    while not has_arrived and len(A) < MOST_STOPS:
        step = start + unconstrained - c
        if A:
            rows, columns = np.array(A), np.array(solved).T
            step -= columns @ np.linalg.solve(rows @ columns, rows @ unconstrained - wanted)
        step[~is_moving] = 0
        bound = np.where(step > 0, high, low)
        room = np.where(step != 0, (bound - c) / step, np.inf)
        k = room.argmin()
        has_arrived = room[k] >= 1
        c = np.clip(c + min(1, room[k]) * step, low, high)
        if not has_arrived:
            c[k], is_moving[k] = bound[k], False
            if not (is_moving @ E).all():  # a group has no variable left to keep its sum
                has_arrived = not is_moving.any()
                break
            A.append(1.0 * (np.arange(len(c)) == k))
            solved.append(solve(A[-1]))
            wanted.append(c[k] - start[k])
    state.thresholds -= state.columns.times(variables, c - start)
    state.c[variables] = c
    return has_arrived


def _factored(K: Array, E: Array) -> Callable[[Array], Array]:
    """A function that solves with K, by Cholesky's method."""
    from scipy.linalg import cho_factor, cho_solve

    size = K.diagonal().max()
    for (
        members
    ) in E.T:  # this changes no step that keeps the sums, and K may be singular without it
        K += np.outer(size * members, members)
    # Add a tiny proximal term, so that the matrix is never singular. Dependent points then give a
    # very long step, which ends at a bound.
    K[np.diag_indices(len(K))] += 1e-14 * len(K) * size + 1e-300
    factor = cho_factor(K.T, overwrite_a=True, check_finite=False)
    return partial(cho_solve, factor, check_finite=False)
