"""How far the optimum (α*, w*, b*) can be from a nearly optimal point, and what that settles.

`by_active_set` is sharp, but needs the point to have the right variables at their bounds and no
tie. `by_gap` always applies, but gives only the square root of the duality gap.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat, fmpq

from cvxsvm.core import limits
from cvxsvm.core.rationals import EPS, Array, root_above, signs_beyond, signs_of, to_fmpq
from cvxsvm.solver.active_set import System
from cvxsvm.solver.kernels.gram import precision
from cvxsvm.solver.point import Conditions


class NearOptimum:
    """A feasible point with its slacks, which the true kernel moves by at most `kernel_error`."""

    def __init__(self, conditions: Conditions, bits: int) -> None:
        form, everyone = conditions.form, np.arange(len(conditions.form))
        self.conditions, self.point, self.form, self.bits = conditions, conditions.point, form, bits
        self.alpha, self.p = self.point.alphas(everyone), form.p.exact(everyone)
        self.total = self.alpha.sum()
        self.kernel_error = form.gram.score_error(self.total)
        self.ranges = [conditions.b_range(group) for group in range(len(form.groups))]
        self.b = [ends.middle if form.r else fmpq(0) for ends in self.ranges]
        f = conditions.scores.exact(form.rows) + np.array(self.b, dtype=object)[form.group]
        self.slacks = self.p - f * form.signs
        self.has_free = [(self.point.is_free() & members).any() for members in form.groups]

    def has_interval(self, score_radius: fmpq) -> list[bool]:
        """Which groups have no free variable, and keep a range of b when each score moves so far.

        Each end moves by one radius. With four to spare, the middle stays strictly inside.
        """
        pairs = zip(self.has_free, self.ranges)
        return [not free and ends.is_wider_than(4 * score_radius) for free, ends in pairs]

    def stays_free(self, distance: fmpq) -> list[int]:
        """The free variables that are further than this from both their bounds."""
        form = self.form
        return [
            k
            for k, alpha in self.point.free.items()
            if distance < alpha and (not form.has_upper[k] or distance < form.u[k] - alpha)
        ]


class Settled(NamedTuple):
    decision_error: fmpq | None
    slack_signs: Array
    has_interval: list[bool]
    alpha_unique: bool | None = None


def by_active_set(near: NearOptimum) -> Settled | None:
    """Show that the exact solution of the free variables' KKT equations is the optimum.

    Let Δ be the change in c that makes their residual e vanish, and λ the least curvature. Then
    λ‖Δ‖² ≤ Δᵀ(K + D)Δ = Δᵀe, so ‖Δ‖ ≤ ‖e‖/λ and ‖Δw‖² ≤ ‖e‖²/λ. If changes so small take no
    variable to a bound and no other slope through 0, every KKT condition holds there.
    """
    form, point = near.form, near.point
    is_free, everyone = point.is_free(), np.arange(len(form))
    slopes = near.slacks
    if form.has_diagonal.any():
        slopes = slopes - form.D.exact(everyone) * near.alpha
    # How firmly each variable at a bound is held there.
    is_end, is_mirror = _ends_of_half_lines(near), _mirrors_of_free(near)
    is_held = ~(is_free | is_end | is_mirror)
    holds = np.concatenate([slopes[is_held & point.at_upper], -slopes[is_held & ~point.at_upper]])
    residuals = np.abs(slopes[is_free]) + near.kernel_error
    largest = max(residuals, default=fmpq(0))
    if (signs_of(holds) <= 0).any():
        return None

    alpha_distance = score_distance = fmpq(0)
    if point.free:
        curvature = least_curvature(System(point, list(point.free)), near.bits)
        if curvature is None:
            return None
        squared = (residuals * residuals).sum()
        alpha_distance = root_above(squared) / curvature
        score_distance = root_above(squared / curvature * form.gram.largest_diagonal())
    score_radius = near.kernel_error + score_distance
    has_interval = near.has_interval(score_radius)
    b_error = fmpq(0)
    if form.r:  # a free variable's equation gives b
        if not all(free or interval for free, interval in zip(near.has_free, has_interval)):
            return None
        b_error = (
            largest
            + score_radius
            + max(form.D.exact(everyone[is_free]), default=0) * alpha_distance
        )
    error = score_radius + b_error

    holds_survive = (signs_of(holds - error) > 0).all()
    if not holds_survive or len(near.stays_free(alpha_distance)) < len(point.free):
        return None
    # A free variable's slack is D_kk α_k.
    signs = np.where(is_free, form.has_diagonal * 1.0, np.where(point.at_upper, 1, -1))
    signs[is_end | is_mirror] = 0
    return Settled(error, signs, has_interval, alpha_unique=None if is_mirror.any() else True)


def _ends_of_half_lines(near: NearOptimum) -> Array:
    """Where b ranges over a half-line, the variable that sets its end.

    The equality then holds the whole group at its bounds, as at ν = 1. We take that end for b, so
    this variable's slack is 0, once the others are shown to stay clear of it.
    """
    is_end = np.zeros(len(near.form), dtype=bool)
    for group, ends in enumerate(near.ranges):
        if ends.low is None or ends.high is None:
            for limit in filter(None, near.conditions.limits(group)):
                is_end[limit.variable] = not near.form.has_diagonal[limit.variable]
    return is_end


def _mirrors_of_free(near: NearOptimum) -> Array:
    """The variables whose slack is minus a free variable's, and so is 0 at the solution too.

    They have its row, the opposite sign and p, and the same b, as in regression with ε = 0. Two
    groups have the same b if such a pair across them is free on both sides.
    """
    form, is_free = near.form, near.point.is_free()
    free_in_row = {form.rows[k]: k for k in near.point.free if not form.has_diagonal[k]}
    pairs = []
    for j in np.flatnonzero(np.isin(form.rows, list(free_in_row)) & ~form.has_diagonal).tolist():
        k = free_in_row[form.rows[j]]
        if form.signs[j] == -form.signs[k] and near.p[j] == -near.p[k]:
            pairs.append((j, k))
    has_one_b = any(is_free[j] and form.group[j] != form.group[k] for j, k in pairs)
    is_mirror = np.zeros(len(form), dtype=bool)
    is_mirror[[j for j, k in pairs if has_one_b or form.group[j] == form.group[k]]] = True
    return is_mirror & ~is_free


def by_gap(near: NearOptimum, gap: fmpq | None) -> Settled:
    """The gap is a sum of terms that are never negative, so it bounds each of them:

    ½‖w − w*‖² ≤ gap,   and   loss_k(slack*_k) − (slack*_k·α_k − ½ D_kk α_k²) ≤ gap   for each k.
    """
    form = near.form
    nothing = Settled(None, np.full(len(form), np.nan), [False] * len(form.groups))
    if gap is None:
        return nothing
    # Cauchy–Schwarz turns the bound on ‖w − w*‖ into one on each score.
    score_radius = near.kernel_error + root_above(2 * gap * form.gram.largest_diagonal())
    has_interval, b_error = near.has_interval(score_radius), fmpq(0)
    for group in range(len(form.r)):
        spread = fmpq(0) if has_interval[group] else _b_spread(near, group, gap)
        if spread is None:
            return nothing
        b_error = max(b_error, spread + score_radius)

    signs = signs_beyond(near.slacks, score_radius + b_error)
    curvature = _curvature_of_undecided(near, signs)
    if curvature is not None:
        # Only the undecided variables can differ from α*, and ½λ‖α − α*‖² ≤ ½‖w − w*‖² ≤ gap.
        signs[near.stays_free(root_above(2 * gap / curvature))] = 0
    return Settled(score_radius + b_error, signs, has_interval, None if curvature is None else True)


def _b_spread(near: NearOptimum, group: int, gap: fmpq) -> fmpq | None:
    """Bound b: the gap limits each variable's slope; intersect the intervals that follow.

    Raising c_k gains at the rate threshold_k − b*. No move can gain more than the gap, so a c_k
    that can rise keeps b* from being far below its threshold, and one that can fall, far above.
    """
    form, lows, highs = near.form, [], []
    members = np.flatnonzero(form.groups[group])
    for k, threshold in zip(members.tolist(), near.conditions.thresholds(members)):
        to_upper = form.u[k] - near.alpha[k] if form.has_upper[k] else None
        rise, fall = (to_upper, near.alpha[k]) if form.sign(k) > 0 else (near.alpha[k], to_upper)
        if rise != 0:
            lows.append(threshold - _largest_slope(gap, rise, form.D[k]))
        if fall != 0:
            highs.append(threshold + _largest_slope(gap, fall, form.D[k]))
    if not lows or not highs:
        return None
    return max(near.b[group] - max(lows), min(highs) - near.b[group], fmpq(0))


def _largest_slope(gap: fmpq, room: fmpq | None, curvature: fmpq) -> fmpq:
    """The largest slope at which a move of up to `room` (None is ∞) gains no more than `gap`.

    A move t gains slope·t − ½·curvature·t², so slope ≤ gap/t + ½·curvature·t for each t.
    """
    moves = [] if room is None else [room]
    if curvature > 0:
        moves.append(root_above(2 * gap / curvature))
    if not moves or min(moves) == 0:
        return fmpq(0)
    return gap / min(moves) + curvature * min(moves) / 2


def _curvature_of_undecided(near: NearOptimum, signs: Array) -> fmpq | None:
    """The least curvature along the variables of unknown sign, if all the others have α = α*."""
    point, is_unknown = near.point, np.isnan(signs)
    is_misplaced = point.is_free() | (point.at_upper != (signs > 0))
    if near.form.has_diagonal.any() or is_misplaced[~is_unknown].any():
        return None
    variables = np.flatnonzero(is_unknown).tolist()
    return least_curvature(System(point, variables), near.bits) if variables else fmpq(1)


# A proven lower bound on the curvature of the objective along some variables.


BALL_ROWS = 400  # the largest matrix that is inverted in ball arithmetic


def least_curvature(system: System, bits: int) -> fmpq | None:
    """A λ > 0 with cᵀ(K + D)c ≥ λ‖c‖² for each c whose groups sum to 0, under the true kernel.

    Adding a constant to the entries within each group changes nothing for such c, and makes the
    matrix definite wherever the KKT equations are regular. So bound its least eigenvalue.
    """
    if system.form.has_diagonal[system.variables].all():
        return min(system.D)
    if len(system.rows) > limits.FREE_ROWS:
        return None
    K, entry_error = system.form.gram.rounded_submatrix(system.rows)
    size = float(K.diagonal().max()) or 1.0
    with np.errstate(all="ignore"):
        for members in system.E.T.astype(float):
            for k in np.flatnonzero(members).tolist():
                K[k] += size * members
        K[np.diag_indices(len(K))] += system.form.D.floats[system.variables]
        least = least_eigenvalue(K, entry_error + 4 * EPS * K.diagonal().max())
    if least is not None:
        return to_fmpq(least)
    return _by_balls(system, to_fmpq(size), bits) if bits > 53 and len(K) <= BALL_ROWS else None


def least_eigenvalue(A: Array, entry_error: float) -> float | None:
    """A positive lower bound for each symmetric matrix within `entry_error` of A, entry by entry.

    If Cholesky's method runs to its end on A − shift·I in floats, then that matrix is within
    (n + 1)·EPS·trace of a semidefinite one: this is Rump's test. A is overwritten.
    """
    from scipy.linalg.lapack import dpotrf

    n, diagonal = len(A), A.diagonal().copy()
    allowance = n * entry_error + (n + 4) * EPS * np.abs(diagonal).sum() + 1e-290
    shift = diagonal.max() / 1000
    while shift > 2 * allowance:
        A[np.diag_indices(n)] = diagonal - shift
        # LAPACK overwrites the upper triangle alone, so the lower one can restore it.
        factor, failure = dpotrf(A.T, lower=True, clean=False, overwrite_a=True)
        if not failure and np.isfinite(factor.diagonal()).all():
            return float(shift - allowance) * (1 - 4 * EPS)
        for k in range(n):
            A[k, k + 1 :] = A[k + 1 :, k]
        shift = shift / 100 if shift < 4.1 * allowance else max(shift / 100, 4 * allowance)
    return None


def _by_balls(system: System, size: fmpq, bits: int) -> fmpq | None:
    """The matrix is semidefinite, so its least eigenvalue is at least 1/‖A⁻¹‖∞."""
    gram, E = system.form.gram, system.E.astype(object)
    exact = gram.submatrix(system.rows) + np.diag(system.D) + size * (E @ E.T)
    with precision(bits + 64):
        kernel_error = arb(0, gram.error)
        balls = arb_mat([[arb(v) + kernel_error for v in row] for row in exact])
        # With nonstop, a singular matrix gives NaN. An exception here would lose a pending Ctrl-C.
        inverse = balls.solve(arb_mat(np.eye(len(exact), dtype=int).tolist()), nonstop=True)
        if not all(entry.is_finite() for entry in inverse.entries()):
            return None
        return 1 / max(sum(map(abs, row), arb(0)).upper().fmpq() for row in inverse.tolist())
