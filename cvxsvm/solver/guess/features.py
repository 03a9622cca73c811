"""A guess from explicit features: scale them, screen by Newton's method, and finish with cvxpy."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cvxsvm.core import progress
from cvxsvm.core.rationals import Array, to_floats
from cvxsvm.solver.form import StandardForm

# On data of radius 1, floats lose the problem outside this range of u. Past its ends the active
# set has usually stopped changing, so the guess is made at the nearer end.
LEAST_TOTAL_COST, MOST_COST = 1e-2, 1e7


def guess_from_features(form: StandardForm, may_shrink_features: bool = True) -> Array:
    # A variable's cost is its bound u, or 1/(2D): for the SVM both are C·s. C is their median.
    costs = np.where(form.has_diagonal, 0.5 / form.D.floats, form.upper)
    is_hard = form.is_hard.all()
    C = np.inf if is_hard else np.median(costs[~form.is_hard])
    weights = np.ones(len(form)) if is_hard else np.where(np.isinf(costs), MOST_COST, costs / C)

    # Rescale very large features. Where classes overlap they are as good as unpenalised, so α
    # hardly changes. Lowering C instead would over-regularise the small ones.
    widest = np.inf
    if may_shrink_features and form.gram.dimension is not None and not is_hard:
        widest = np.sqrt(MOST_COST / C / form.gram.dimension)
    scaled = _scaled_rows(form, widest)
    # Divide p by its size. With p = 0, the size of a typical score takes its place.
    p_size = np.abs(form.p.floats).max() or C * scaled.radius**2 * np.sqrt(len(form))
    alpha_unit = p_size / scaled.radius**2
    clipped_C = np.clip(C / alpha_unit, LEAST_TOTAL_COST / weights.sum(), MOST_COST)
    held = scaled.held * clipped_C / C
    whole = Subproblem(scaled.Z, form.p.floats / p_size, clipped_C * weights, held, scaled.d)

    if form.has_diagonal.all():
        return _solve_smooth(whole) * alpha_unit
    if is_hard:
        # Under RBF distinct points are always separable.
        return _solve_hard(whole, alpha_unit, may_overlap=form.gram.error == 0)
    alpha = to_vertex(whole, solve_near(whole, *screen(whole)))
    at_upper = alpha >= whole.upper
    if at_upper.any():
        return np.where(at_upper & form.has_upper, form.upper, alpha / clipped_C * C)
    if scaled.has_shrunk:  # the classes do not overlap after all
        return guess_from_features(form, may_shrink_features=False)
    return alpha * min(alpha_unit, C / clipped_C)


def _solve_smooth(whole: Subproblem) -> Array:
    """With D > 0 the loss is a square. Newton's method solves it, from softer versions first."""
    unbounded = replace(whole, upper=np.full(len(whole.Z), np.inf))
    v = np.zeros(whole.Z.shape[1])
    for softening in (1e-4, 1e-2, 1, 1):
        v = newton(unbounded, 2 * whole.upper * softening, v)
    return smoothed_alpha(whole.slacks(v), 2 * whole.upper, unbounded.upper)


def _solve_hard(whole: Subproblem, alpha_unit: float, may_overlap: bool) -> Array:
    """With no bounds the form may be unbounded. Then the best guess is a point on its ray."""
    n, columns = whole.Z.shape
    if may_overlap and n > 2 * columns:  # plain overlap shows in a small sample
        ray = find_ray(whole.Z, np.arange(0, n, 1 + n // (20 * columns)))
        if ray is not None:
            return ray
    estimate, near = screen(whole)
    if (estimate >= whole.upper).any():
        ray = find_ray(whole.Z, np.flatnonzero(estimate)) if may_overlap else None
        return np.zeros(n) if ray is None else ray
    return to_vertex(whole, solve_near(whole, estimate, near)) * alpha_unit


class _ScaledRows(NamedTuple):
    Z: Array  # row k is sign_k·(φ(x)/radius, a 1 in the column of its group)
    held: Array
    d: int
    radius: float
    has_shrunk: bool


def _scaled_rows(form: StandardForm, widest: float) -> _ScaledRows:
    """The features, centred if b can make up for that, and scaled to a typical length of 1.

    Features wider than `widest` are shrunk to it. Sizes come from medians and quantiles, so that
    one wild row does not set them.
    """
    X, origin = form.gram.float_features(form.rows, centred=bool(form.r))
    (n, d), sample = X.shape, slice(None, None, 1 + len(X) // 500)
    Z = np.empty((n, d + len(form.r)))
    Z[:, :d] = X
    shrinking = np.ones(d)
    if np.abs(X[sample]).max() > widest:
        shrinking = np.minimum(1, widest / np.quantile(np.abs(X[sample]), 0.9, axis=0))
        Z[:, :d] *= shrinking
    radius = np.median(np.linalg.norm(Z[sample, :d], axis=1)) or np.abs(Z[:, :d]).max() or 1.0
    Z *= (form.signs / radius)[:, None]
    for group in range(len(form.r)):
        Z[:, d + group] = form.signs * form.groups[group]
    r = to_floats(form.r)
    # Centring takes origin·Σ c_k out of w, and the equalities say what that sum is.
    held = np.append(origin * shrinking * r.sum() / radius, -r)
    return _ScaledRows(Z, held, d, radius, bool((shrinking < 1).any()))


# Find the variables near their margin cheaply, by Newton's method on a smoothed primal.
#
# The primal of the standard form pays u_k·max(0, slack_k). Rounding that corner, as the Huber loss
# does, makes it differentiable, and its slope at each variable estimates α_k.


@dataclass(frozen=True)
class Subproblem:
    """Some variables of a form, with every other held at 0 or at its bound.

    The unknown is v = (w, b), whose first `d` entries are w. The slacks are p − Z·v. `held` is the
    other variables' Σ α_k Z_k, less r in the entries of b.
    """

    Z: Array
    p: Array
    upper: Array
    held: Array
    d: int

    def restrict(self, keep: Array, alpha: Array) -> Subproblem:
        held = self.held + np.where(keep, 0, alpha) @ self.Z
        return replace(self, Z=self.Z[keep], p=self.p[keep], upper=self.upper[keep], held=held)

    def slacks(self, v: Array) -> Array:
        return self.p - self.Z @ v


def smoothed_alpha(slacks: Array, stiffness: Array, upper: Array) -> Array:
    """The smoothed loss's slope. The true one jumps from 0 to u; this one climbs a ramp."""
    return np.clip(slacks * stiffness, 0, upper)


def newton(part: Subproblem, stiffness: Array, v: Array, steps: int = 40) -> Array:
    """Minimise ½‖w‖² plus the smoothed loss, starting from v."""
    Z, in_w = part.Z, np.arange(len(v)) < part.d
    slacks = part.slacks(v)
    for _ in range(steps):
        alpha = smoothed_alpha(slacks, stiffness, part.upper)
        on_ramp = (alpha > 0) & (alpha < part.upper)
        gradient = in_w * v - part.held - alpha @ Z
        step = -_solve(Z[on_ramp] * np.sqrt(stiffness[on_ramp])[:, None], gradient, part.d)
        change = Z @ step
        slope, curvature = float((in_w * v - part.held) @ step), float(step @ (in_w * step))
        length = _line_search(slope, curvature, slacks, change, stiffness, part.upper)
        v, slacks = v + length * step, slacks - length * change
        moved = smoothed_alpha(slacks, stiffness, part.upper)
        if np.abs(moved - alpha).max() <= 1e-3 * moved.max() or progress.is_time_up():
            break
    return v


def _solve(A: Array, gradient: Array, d: int) -> Array:
    """(D + AᵀA)⁻¹·gradient, by the smaller of two systems. D is 1 for w, and nearly 0 for b."""
    D = np.ones(len(gradient))
    for j in range(d, len(D)):
        if A[:, j].any():
            D[j] = 1e-4 * np.mean(A[:, j] ** 2)
    if len(A) >= len(D):
        return np.linalg.solve(np.diag(D) + A.T @ A, gradient)
    root = np.sqrt(D)
    B, g = A / root, gradient / root
    return (g - np.linalg.solve(np.eye(len(B)) + B @ B.T, B @ g) @ B) / root


def _line_search(
    slope: float, curvature: float, slacks: Array, change: Array, stiffness: Array, upper: Array
) -> float:
    """Where the derivative along the step, which only rises, is near 0: by false position."""

    def derivative(t: float) -> float:
        alpha = smoothed_alpha(slacks - t * change, stiffness, upper)
        return slope + t * curvature - alpha @ change

    low, at_low, high, at_high = 0.0, derivative(0), 1.0, derivative(1)
    enough = 0.05 * abs(at_low)
    if at_low >= 0:
        return 0.0
    while at_high < -enough and high < 1e12:
        low, at_low, high = high, at_high, 4 * high
        at_high = derivative(high)
    t, at_t = high, at_high
    for _ in range(30):
        if abs(at_t) <= enough or at_high <= 0:
            break
        t = low + (high - low) * np.clip(at_low / (at_low - at_high), 0.1, 0.9)
        if (at_t := derivative(t)) < 0:
            low, at_low = t, at_t
        else:
            high, at_high = t, at_t
    return t


def screen(whole: Subproblem) -> tuple[Array, Array]:
    """An estimate of α, and which variables are too near their margin for it to be trusted.

    The ramp is narrowed in stages. Variables far from it are held, so later stages cost little.
    """
    n, columns = whole.Z.shape
    v, width, few = np.zeros(columns), 2.0, 2 * min(columns, 60) + 30
    part, kept, alpha = whole, np.arange(n), np.zeros(n)
    on_ramp = []  # how many were, at each stage
    while True:
        progress.report(f"finding the points near the margin, {len(kept):,} rows left")
        stiffness = part.upper / width
        v = newton(part, stiffness, v)
        slacks = part.slacks(v)
        alpha[kept] = smoothed_alpha(slacks, stiffness, part.upper)
        distance = np.abs(slacks - width / 2) / width  # from the ramp's middle, in widths
        on_ramp.append(int((distance < 0.5).sum()))
        # Free variables and ties stay on the ramp however narrow it is.
        is_narrow = width < 0.02 * min(1, np.ptp(slacks))
        has_stalled = is_narrow and len(on_ramp) > 3 and on_ramp[-1] > 0.9 * on_ramp[-2]
        if on_ramp[-1] <= few or has_stalled or width < 1e-7 or progress.is_time_up():
            break
        keep = distance <= max(4, _nth_least(distance, 2_000 + 4 * columns))
        if keep.mean() < 0.7:
            part, kept = part.restrict(keep, alpha[kept]), kept[keep]
        width /= 4
    near = np.zeros(n, dtype=bool)
    near[kept] = distance <= max(1, _nth_least(distance, on_ramp[-1] + few // 2))
    return alpha, near


def _nth_least(values: Array, n: int) -> float:
    return np.inf if n >= len(values) else np.partition(values, n)[n]


# Solve the dual on the variables near their margin with cvxpy, and the small LPs around it.


def solve_near(whole: Subproblem, alpha: Array, near: Array) -> Array:
    """Solve for the near variables. Any held one that turns out to be wrong joins them."""
    for _ in range(10):
        progress.report(f"cvxpy is solving for the {near.sum():,} points near the margin")
        unit = alpha[near].max() or whole.upper.max()
        part = whole.restrict(near, alpha)
        found = None if progress.is_time_up() else _restricted_dual(part, alpha[near], unit)
        if found is None:
            break
        alpha = alpha.copy()
        alpha[near], v = found
        violation = whole.slacks(v) * np.where(alpha > 0, -1, 1) * ~near
        wrong = np.flatnonzero(violation > 1e-9)
        if len(wrong) == 0:
            break
        near = near.copy()
        near[wrong[np.argsort(-violation[wrong])[: max(500, near.sum())]]] = True
    return alpha


def _restricted_dual(part: Subproblem, estimate: Array, unit: float) -> tuple[Array, Array] | None:
    """The dual of one subproblem, in a = α/unit. Gives α, rounded onto its bounds, and (w, b)."""
    import cvxpy as cp

    from cvxsvm.solver.guess.float_solvers import has_point, run

    Z, E = part.Z[:, : part.d], part.Z[:, part.d :]
    w_held, upper = part.held[: part.d], part.upper / unit
    # With p = 0 the objective is ½‖w‖² alone, which can be too small for the solver's tolerances.
    w = w_held + estimate @ Z
    size = 1.0 if part.p.any() else float(np.clip(w @ w / unit, 1e-6, 1))
    a = cp.Variable(len(Z))
    if Z.shape[1] < len(Z):  # Not multiplied out, since w may be far shorter than its two parts.
        square = cp.sum_squares((w_held + unit * Z.T @ a) / np.sqrt(unit * size))
    else:
        square = cp.quad_form(a, cp.psd_wrap(unit / size * Z @ Z.T)) + 2 / size * (Z @ w_held) @ a
    # A bound far above any α only spoils the solver's scaling.
    box = [a >= 0, a <= np.minimum(upper, 1e4)]
    equalities = [e @ a == -held / unit for e, held in zip(E.T, part.held[part.d :])]
    objective = cp.Maximize(part.p @ a - square / 2)
    program = cp.Problem(objective, box + equalities)
    # Where many rows are dependent, the solver needs more regularisation.
    for amount in 1e-12, 1e-8:
        seconds = progress.seconds_left()
        if run(program, seconds=seconds, static_regularization_constant=amount) == cp.OPTIMAL:
            break
    if not has_point(program.status):
        return None
    b = [size * equality.dual_value for equality in equalities]
    v = np.append(w_held + unit * a.value @ Z, b)
    # No cutoff on α alone finds the bounds. Compare its distance from each with that bound's
    # multiplier: by complementary slackness one of the two tends to 0.
    score_range = min(1, (np.linalg.norm(w_held) + unit * len(Z)) / size)
    lower_multiplier, upper_multiplier = (side.dual_value / score_range for side in box)
    alpha = np.where(upper - a.value < upper_multiplier, part.upper, unit * a.value)
    return np.where(a.value < lower_multiplier, 0, alpha).clip(0, part.upper), v


def to_vertex(whole: Subproblem, alpha: Array) -> Array:
    """Where points tie, cvxpy frees them all. A vertex has the same w, and independent free rows.

    As in the simplex method, each variable outside a basis moves to a bound, while those of the
    basis make up for it. If one of these meets a bound first, the two change places.
    """
    from scipy.linalg import qr

    free = np.flatnonzero((alpha > 0) & (alpha < whole.upper))
    if len(free) < 2:
        return alpha
    # Scaling a feature changes no dependence, and keeps a small one from passing for 0.
    Z = whole.Z[free] / (np.abs(whole.Z[free]).max(axis=0) + 1e-300)
    R, order = qr(Z.T, mode="r", pivoting=True)
    rank = int((np.abs(R.diagonal()) > 1e-11 * abs(R[0, 0])).sum())
    free, R, alpha = free[order], R[:rank], alpha.copy()
    basis, inverse = free[:rank].copy(), np.linalg.inv(R[:, :rank])
    for position, k in enumerate(free[rank:].tolist(), rank):
        if position % 1000 == 0:
            progress.report(f"choosing among {len(free):,} tied points")
            if progress.is_time_up():
                break
        shares = inverse @ R[:, position]  # row k, as a combination of the basis
        goal = whole.upper[k] if alpha[k] > whole.upper[k] / 2 else 0
        changes = (alpha[k] - goal) * shares * (np.abs(shares) > 1e-9)
        bounds = np.where(changes > 0, whole.upper[basis], 0)
        room = np.append(np.where(changes != 0, (bounds - alpha[basis]) / changes, np.inf), 1)
        first = int(room.argmin())
        alpha[basis] += room[first] * changes
        alpha[k] = goal if first == rank else alpha[k] + room[first] * (goal - alpha[k])
        if first < rank:
            alpha[basis[first]], basis[first] = bounds[first], k
            pivot_row = inverse[first] / shares[first]
            inverse -= np.outer(shares, pivot_row)
            inverse[first] = pivot_row
    return alpha.clip(0, whole.upper)


def find_ray(Z: Array, variables: Array) -> Array | None:
    """α ≥ 0 on `variables`, with Σ α_k = 1 and Σ α_k Z_k = 0, at a vertex."""
    from scipy.optimize import linprog

    A = np.vstack([Z[variables].T, np.ones(len(variables))])
    right = np.append(np.zeros(Z.shape[1]), 1)
    # Any costs give a vertex. Unequal ones keep the simplex method from stalling.
    costs = np.random.default_rng(0).random(len(variables))
    options = {"presolve": False, "time_limit": max(progress.seconds_left(), 0.01)}
    found = linprog(costs, A_eq=A, b_eq=right, bounds=(0, 1), method="highs-ds", options=options).x
    return None if found is None else np.bincount(variables, found, minlength=len(Z))
