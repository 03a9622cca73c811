"""A guess at α for the exact method: cvxpy solves the dual on the points near the margin.

A poor guess costs exact steps and never the answer, so every failure here is survived.
"""

from __future__ import annotations

import numpy as np

from cvxsvm import progress
from cvxsvm.kernels import RBF
from cvxsvm.problem import Problem
from cvxsvm.rationals import Array
from cvxsvm.solving.screening import Part, newton, screen, smoothed_alpha

# On data of radius 1, floats lose the problem outside this range of C. Past its ends the
# categories have usually stopped changing, so the guess is made at the nearer end.
LEAST_TOTAL_COST, MOST_COST = 1e-2, 1e7


def propose(problem: Problem) -> Array:
    """α in the box, exactly 0 or `problem.upper` where it seems to be on a bound."""
    alpha = np.zeros(len(problem.y))
    try:
        with np.errstate(all="ignore"):
            alpha[problem.active] = _guess(problem)
    except np.linalg.LinAlgError:
        return alpha
    return np.clip(alpha, 0, problem.upper) if np.isfinite(alpha).all() else np.zeros(len(alpha))


def _guess(problem: Problem, even_out: bool = True) -> Array:
    weights = problem.sample_weight[problem.active]
    if problem.is_hard:
        weights = np.ones(len(weights))
    most = MOST_COST / np.median(weights)
    # Where classes overlap, a feature this wide is as good as unpenalised, and narrowing it
    # leaves α alone. Lowering C in its place would silence the narrow features.
    widest = np.inf
    if even_out and problem.is_linear and not problem.is_hard:
        widest = np.sqrt(most / problem.C / problem.X.shape[1])
    Z, radius, evened = _signed_rows(problem, widest)
    C = problem.C * radius**2
    tame = np.clip(C, LEAST_TOTAL_COST / weights.sum(), most)
    whole = Part(Z, tame * weights, np.zeros(Z.shape[1]))
    if problem.is_squared:  # already smooth, so Newton's method solves it
        unbounded, v = Part(Z, np.full(len(Z), np.inf), whole.held), np.zeros(Z.shape[1])
        for softening in (1e-4, 1e-2, 1, 1):
            v = newton(unbounded, 2 * whole.upper * softening, v)
        return smoothed_alpha(Z @ v, 2 * whole.upper, unbounded.upper) / radius**2

    may_overlap = problem.is_hard and not isinstance(problem.kernel, RBF)
    # Where the classes overlap plainly, a small sample shows it.
    if may_overlap and len(Z) > 2 * Z.shape[1] and (witness := _witness(Z, _sample(Z))) is not None:
        return witness
    estimate, near = screen(whole)
    if problem.is_hard and (estimate >= whole.upper).any():
        witness = _witness(Z, np.flatnonzero(estimate)) if may_overlap else None
        return np.zeros(len(Z)) if witness is None else witness
    alpha = _to_vertex(whole, _solve_near(whole, estimate, near))
    at_bound = alpha >= whole.upper
    if evened and not at_bound.any():  # the classes do not overlap after all
        return _guess(problem, even_out=False)
    if problem.is_hard or not at_bound.any():
        return alpha / radius**2 * min(1, C / tame)
    return np.where(at_bound, np.inf, alpha / tame * problem.C).clip(
        0, problem.upper[problem.active]
    )


def _signed_rows(problem: Problem, widest: float) -> tuple[Array, float, bool]:
    """The rows y_i (x_i, 1), centred where b is free and scaled to radius 1; and that radius.

    Features wider than `widest` are narrowed to it, and the last value says whether any was.
    Sizes come from medians and quantiles, so that one wild row does not set them.
    """
    rows = slice(None) if problem.active.all() else problem.active
    X, y = problem.features[rows], problem.y[rows]
    sample = slice(None, None, 1 + len(y) // 500)
    if problem.intercept == "free":
        middle = np.median(X[sample], axis=0)
        X = problem.exact.points[rows].minus(middle) if problem.is_linear else X - middle
    Z = np.empty((len(y), X.shape[1] + 1 + (problem.intercept == "penalized")))
    Z[:, X.shape[1] :] = 1
    Z[:, : X.shape[1]] = X
    narrowing = np.ones(Z.shape[1] - 1)
    if np.abs(Z[sample]).max() > widest:
        narrowing = np.minimum(1, widest / np.quantile(np.abs(Z[sample, :-1]), 0.9, axis=0))
        Z[:, :-1] *= narrowing
    radius = np.median(np.linalg.norm(Z[sample, :-1], axis=1)) or np.abs(Z[:, :-1]).max() or 1.0
    Z *= (y / radius)[:, None]
    Z[:, -1] = y * (problem.intercept == "free")
    return Z, radius, bool((narrowing < 1).any())


def _solve_near(whole: Part, alpha: Array, near: Array) -> Array:
    """Solve for the near rows. Any held row that turns out to be wrong joins them."""
    for _ in range(10):
        progress.report(f"cvxpy is solving for the {near.sum():,} points near the margin")
        found = _restricted_dual(
            whole.restrict(near, alpha), alpha[near].max() or whole.upper.max()
        )
        if found is None:
            break
        alpha = alpha.copy()
        alpha[near], v = found
        excess = (whole.Z @ v - 1) * np.where(alpha > 0, 1, -1) * ~near
        wrong = np.flatnonzero(excess > 1e-9)
        if len(wrong) == 0:
            break
        near = near.copy()
        near[wrong[np.argsort(-excess[wrong])[: max(500, near.sum())]]] = True
    return alpha


def _restricted_dual(part: Part, scale: float) -> tuple[Array, Array] | None:
    """The dual over one part, in units of `scale`: its α, read onto the bounds, and (w, b)."""
    import cvxpy as cp

    from cvxsvm.solving.settings import has_point, run

    Z, y, w_held, upper = part.Z[:, :-1], part.Z[:, -1], part.held[:-1], part.upper / scale
    a = cp.Variable(len(Z))
    if Z.shape[1] < len(Z):
        square = cp.sum_squares(np.sqrt(scale) * Z.T @ a)
    else:
        square = cp.quad_form(a, cp.psd_wrap(scale * Z @ Z.T))
    # A bound far above any α only spoils the solver's scaling.
    box = [a >= 0, a <= np.minimum(upper, 1e4)]
    balance = [y @ a == -part.held[-1] / scale] if y.any() else []
    if not has_point(
        run(cp.Problem(cp.Maximize((1 - Z @ w_held) @ a - square / 2), box + balance))
    ):
        return None
    v = np.append(w_held + scale * a.value @ Z, balance[0].dual_value if balance else 0)
    # No cutoff on α alone finds the bounds. Compare it with the margin's distance from 1.
    spread = min(1, np.linalg.norm(w_held) + scale * len(Z))
    outside, inside = (side.dual_value / spread for side in box)
    alpha = np.where(upper - a.value < inside, part.upper, scale * a.value)
    return np.where(a.value < outside, 0, alpha).clip(0, part.upper), v


def _to_vertex(whole: Part, alpha: Array) -> Array:
    """Where points tie, cvxpy frees them all. A vertex has the same w and few free points."""
    free = (alpha > 0) & (alpha < whole.upper)
    if free.sum() <= whole.Z.shape[1]:
        return alpha
    progress.report(f"choosing among {free.sum():,} tied points")
    Z, scale = whole.Z[free], alpha[free].max()
    upper = whole.upper[free] / scale
    vertex = _linear_program(Z.T, alpha[free] @ Z / scale, upper)
    if vertex is None:
        vertex = np.where(alpha[free] > whole.upper[free] / 2, upper, 0)
    alpha = alpha.copy()
    alpha[free] = np.where(vertex >= upper, whole.upper[free], vertex * scale)
    return alpha


def _sample(Z: Array) -> Array:
    return np.arange(0, len(Z), 1 + len(Z) // (20 * Z.shape[1]))


def _witness(Z: Array, rows: Array) -> Array | None:
    """Weights u ≥ 0 on `rows`, with Σ u_i = 1 and Σ u_i Z_i = 0."""
    A = np.vstack([Z[rows].T, np.ones(len(rows))])
    found = _linear_program(A, np.eye(1, len(A), len(A) - 1)[0], np.ones(len(rows)))
    return None if found is None else np.bincount(rows, found, minlength=len(Z))


def _linear_program(A: Array, right: Array, upper: Array) -> Array | None:
    """A vertex of {0 ≤ x ≤ upper : A x = right}."""
    from scipy.optimize import linprog

    # Any costs give a vertex. Unequal ones keep the simplex method from stalling.
    costs = np.random.default_rng(0).random(len(upper))
    bounds = np.column_stack([np.zeros(len(upper)), upper])
    options = {"presolve": False}
    return linprog(costs, A_eq=A, b_eq=right, bounds=bounds, method="highs-ds", options=options).x
