"""Find the variables near their margin cheaply, by Newton's method on a smoothed primal.

The primal of the standard form pays u_k·max(0, slack_k). Rounding that corner, as the Huber loss
does, makes it differentiable, and its slope at each variable estimates α_k.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cvxsvm import progress
from cvxsvm.rationals import Array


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
        if np.abs(moved - alpha).max() <= 1e-3 * moved.max():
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
        if on_ramp[-1] <= few or has_stalled or width < 1e-7:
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
