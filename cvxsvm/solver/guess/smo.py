"""Sequential minimal optimisation, with Fan, Chen and Lin's second-order choice of the pair.

It works on the signed c_k = sign_k·α_k, and keeps each variable's threshold (see
`solver/point.py`) up to date. Raising c_k gains at the rate of its threshold.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable

import numpy as np

from cvxsvm.core import limits, progress
from cvxsvm.core.rationals import Array, to_float
from cvxsvm.solver.form import StandardForm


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
    """Improve `state` until no KKT violation is over `tolerance`."""
    form, c, thresholds = state.form, state.c, state.thresholds
    # Adding these to the thresholds hides the variables that cannot rise, or cannot fall.
    hide_stuck = [
        (
            np.where(members & (c < state.high), 0, -np.inf),
            np.where(members & (c > state.low), 0, np.inf),
        )
        for members in form.groups
    ]
    for step in range(most_steps):
        if step % 100 == 0:
            progress.report(f"guessing the optimum, step {step:,}")
            if progress.is_time_up():
                return
        has_moved = False
        for not_rising, not_falling in hide_stuck:
            rising, falling = thresholds + not_rising, thresholds + not_falling
            if form.r:
                moves = _best_pair(state, rising, falling, tolerance, step < len(c) // 2)
            else:
                moves = _best_single(state, rising, falling, tolerance)
            for k, value in moves:
                state.columns.add_to(thresholds, k, c[k] - value)
                c[k], has_moved = value, True
                not_rising[k] = 0 if value < state.high[k] else -np.inf
                not_falling[k] = 0 if value > state.low[k] else np.inf
        if not has_moved:
            return


def _best_pair(
    state: Iterate, rising: Array, falling: Array, tolerance: float, is_early: bool
) -> list[tuple[int, float]]:
    """New values for an i that rises and a j that falls by as much, so that their sum stays.

    Early on, the pair of steepest slope does as well as the best, and is quicker to find.
    """
    i, j = int(rising.argmax()), int(falling.argmin())
    if not rising[i] - falling[j] > tolerance:
        return []
    diagonal = state.columns.diagonal
    own = diagonal[i] * (1 + 1e-12) + 1e-300  # so that equal rows have some curvature
    if not is_early:  # A step with j gains slope²/curvature.
        curvatures = diagonal + own
        state.columns.add_to(curvatures, i, -2)
        gains = np.maximum(rising[i] - falling, 0)
        gains *= gains
        gains /= curvatures
        j = int(gains.argmax())
    slope, curvature = rising[i] - falling[j], own + diagonal[j] - 2 * state.columns[i][j]
    room_i, room_j = state.high[i] - state.c[i], state.c[j] - state.low[j]
    step = min(slope / curvature, room_i, room_j)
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


# A bounded cache of the columns of K + D, with the least recently used thrown out first.


CACHE_BYTES = 400_000_000


class Columns:
    """Rows and columns are numbered by variable. Signs are left out, as they are in c."""

    def __init__(self, form: StandardForm) -> None:
        from scipy.linalg.blas import daxpy

        n, self._add = len(form), daxpy  # y + a·x in place, in one pass
        self._compute, kernel_diagonal = form.gram.float_columns(form.rows)
        self._D = form.D.floats
        self.diagonal = kernel_diagonal + self._D
        self._store = np.empty((max(2, min(n, CACHE_BYTES // (8 * n))), n))
        self._slots: OrderedDict[int, int] = OrderedDict()

    def __getitem__(self, k: int) -> Array:
        """A view, which stays valid while one more column is fetched."""
        slot = self._slots.get(k)
        if slot is not None:
            self._slots.move_to_end(k)
            return self._store[slot]
        is_full = len(self._slots) == len(self._store)
        slot = self._slots[k] = self._slots.popitem(last=False)[1] if is_full else len(self._slots)
        self._store[slot] = self._compute(slice(k, k + 1))[0]
        self._store[slot, k] += self._D[k]
        return self._store[slot]

    def add_to(self, total: Array, k: int, factor: float) -> None:
        self._add(self[k], total, a=factor)

    def submatrix(self, variables: Array) -> Array:
        K = np.empty((len(variables), len(variables)))
        for row, k in zip(K, variables.tolist()):
            self[k].take(variables, out=row, mode="clip")
        return K

    def times(self, variables: Array, c: Array) -> Array:
        """Σ c_k × column k"""
        total = np.zeros(len(self._D))
        for k, c_k in zip(variables.tolist(), c.tolist()):
            self.add_to(total, k, c_k)
        return total


# Take SMO's rough answer to the limit of float64, by the active-set method in floats.


ROUNDS = 60  # each factors the matrix of the free variables once
MOST_STOPS, FEW_STOPS = 150, 30  # in one round


def polish(state: Iterate, is_patient: bool = True) -> bool:
    """Whether it ended at a point whose KKT conditions hold as closely as floats can tell."""
    c = state.c
    tolerance = 1e-12 * max(state.scale(), np.abs(c).max() * state.columns.diagonal.max())
    working = (c > state.low) & (c < state.high)
    for round_number in range(ROUNDS):
        variables = np.flatnonzero(working)
        progress.report(f"polishing the guess, {len(variables):,} free points")
        if len(variables) > limits.FREE_ROWS or progress.is_time_up():
            return False
        most_stops = MOST_STOPS if is_patient else FEW_STOPS
        has_arrived = len(variables) == 0 or _maximise_over(state, variables, most_stops)
        if not (has_arrived or is_patient):
            return False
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


def _maximise_over(state: Iterate, variables: Array, most_stops: int) -> bool:
    """Move towards the best c on these variables, and stop each one that meets a bound.

    This is the range-space method: a stopped variable is one more equality, so the matrix is
    factored once. Returns whether it arrived.
    """
    form, start = state.form, state.c[variables]
    low, high = state.low[variables], state.high[variables]
    groups = np.unique(form.group[variables]) if form.r else np.array([], dtype=int)
    E = 1.0 * (form.group[variables, None] == groups)
    solve = _factored(state.columns.submatrix(variables), E)

    # The equalities are A(c − start) = wanted. Those of the groups also undo any drift.
    wanted = [to_float(form.r[g]) - state.c[form.groups[g]].sum() for g in groups]
    unconstrained, stopped = solve(state.thresholds[variables]), list[int]()
    solved = np.empty((most_stops + len(groups), len(start)))  # K⁻¹ times each row of A
    for j, row in enumerate(E.T):
        solved[j] = solve(row)

    def times_A(vectors: Array) -> Array:
        return np.concatenate([vectors @ E, vectors[..., stopped]], axis=-1)

    c, is_moving, has_arrived = start, np.ones(len(start), dtype=bool), False
    while not has_arrived and len(wanted) < most_stops:
        step, known = start + unconstrained - c, solved[: len(wanted)]
        if wanted:
            step -= np.linalg.solve(times_A(known).T, times_A(unconstrained) - wanted) @ known
        step[~is_moving] = 0
        bound = np.where(step > 0, high, low)
        room = np.where(step != 0, (bound - c) / step, np.inf)
        k = int(room.argmin())
        has_arrived = room[k] >= 1
        c = np.clip(c + min(1, room[k]) * step, low, high)
        if not has_arrived:
            c[k], is_moving[k] = bound[k], False
            if not (is_moving @ E).all():  # a group has no variable left to keep its sum
                has_arrived = not is_moving.any()
                break
            solved[len(wanted)] = solve(1.0 * (np.arange(len(c)) == k))
            stopped.append(k)
            wanted.append(c[k] - start[k])
    state.thresholds -= state.columns.times(variables, c - start)
    state.c[variables] = c
    return has_arrived


def _factored(K: Array, E: Array) -> Callable[[Array], Array]:
    """A function that solves with K, by Cholesky's method."""
    from scipy.linalg import cho_factor
    from scipy.linalg.blas import dtrsv

    size = K.diagonal().max()
    # This changes no step that keeps the sums, and K may be singular without it.
    K += size * E @ E.T
    # Add a tiny proximal term, so that the matrix is never singular. Dependent points then give a
    # very long step, which ends at a bound.
    K[np.diag_indices(len(K))] += 1e-14 * len(K) * size + 1e-300
    upper, _ = cho_factor(K.T, overwrite_a=True, check_finite=False)
    return lambda right: dtrsv(upper, dtrsv(upper, right, trans=1))
