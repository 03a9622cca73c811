"""A guess from explicit features: scale them, screen by Newton's method, and finish with cvxpy."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxsvm.guess.newton import Subproblem, newton, screen, smoothed_alpha
from cvxsvm.guess.restricted import find_ray, solve_near, to_vertex
from cvxsvm.qp.form import StandardForm
from cvxsvm.rationals import Array, to_floats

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
