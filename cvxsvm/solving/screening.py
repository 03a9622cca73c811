"""Find the points near the margin cheaply, by Newton's method on a smoothed hinge."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxsvm import progress
from cvxsvm.rationals import Array


@dataclass(frozen=True)
class Part:
    """Some rows of a problem, with every other row held at 0 or at its bound.

    Row i of Z is y_i (x_i, 1), so the margins are Z·v for v = (w, b). `held` is the other rows'
    Σ α_i Z_i. The last column is 0 where there is no free intercept.
    """

    Z: Array
    upper: Array
    held: Array

    def restrict(self, keep: Array, alpha: Array) -> Part:
        return Part(self.Z[keep], self.upper[keep], self.held + np.where(keep, 0, alpha) @ self.Z)


def smoothed_alpha(margins: Array, stiffness: Array, upper: Array) -> Array:
    """The smoothed loss's slope. The true hinge jumps from 0 to C; this one climbs a ramp."""
    return np.clip((1 - margins) * stiffness, 0, upper)


def newton(part: Part, stiffness: Array, v: Array, steps: int = 40) -> Array:
    """Minimise ½‖w‖² plus the smoothed loss, starting from v."""
    Z, penalised = part.Z, np.append(np.ones(len(v) - 1), 0)
    margins = Z @ v
    for _ in range(steps):
        alpha = smoothed_alpha(margins, stiffness, part.upper)
        ramp = (alpha > 0) & (alpha < part.upper)
        gradient = penalised * v - part.held - alpha @ Z
        step = -_solve(Z[ramp] * np.sqrt(stiffness[ramp])[:, None], gradient)
        change = Z @ step
        length = _line_search(
            (penalised * v - part.held) @ step,
            step @ (penalised * step),
            margins,
            change,
            stiffness,
            part.upper,
        )
        v, margins = v + length * step, margins + length * change
        moved = smoothed_alpha(margins, stiffness, part.upper)
        if np.abs(moved - alpha).max() <= 1e-3 * moved.max():
            break
    return v


def _solve(A: Array, gradient: Array) -> Array:
    """(D + AᵀA)⁻¹·gradient, by the smaller of two systems. D is 1 for w, and nearly 0 for b."""
    D = np.append(
        np.ones(len(gradient) - 1), 1e-4 * np.mean(A[:, -1] ** 2) if A[:, -1].any() else 1
    )
    if len(A) >= len(D):
        return np.linalg.solve(np.diag(D) + A.T @ A, gradient)
    root = np.sqrt(D)
    B, g = A / root, gradient / root
    return (g - np.linalg.solve(np.eye(len(B)) + B @ B.T, B @ g) @ B) / root


def _line_search(
    slope: float, curvature: float, margins: Array, change: Array, stiffness: Array, upper: Array
) -> float:
    """Where the derivative along the step, which only rises, is near 0."""

    def derivative(t: float) -> float:
        return (
            slope + t * curvature - smoothed_alpha(margins + t * change, stiffness, upper) @ change
        )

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


def screen(whole: Part) -> tuple[Array, Array]:
    """An estimate of α, and which rows are too near the margin for it to be trusted.

    The ramp is narrowed in stages. Rows far from it are held, so later stages cost little.
    """
    m, columns = whole.Z.shape
    v, width, few = np.zeros(columns), 2.0, 2 * min(columns, 60) + 30
    part, rows, alpha = whole, np.arange(m), np.zeros(m)
    counts = []
    while True:
        progress.report(f"finding the points near the margin, {len(rows):,} rows left")
        stiffness = part.upper / width
        v = newton(part, stiffness, v)
        margins = part.Z @ v
        alpha[rows] = smoothed_alpha(margins, stiffness, part.upper)
        distance = np.abs(margins - 1 + width / 2) / width
        counts.append(int((distance < 0.5).sum()))
        # Free points and ties stay on the ramp however narrow it is.
        stalled = len(counts) > 3 and counts[-1] > 0.9 * counts[-2] and _is_narrow(margins, width)
        if counts[-1] <= few or stalled or width < 1e-7:
            break
        keep = distance <= max(4, _nth(distance, 2_000 + 4 * columns))
        if keep.mean() < 0.7:
            part, rows = part.restrict(keep, alpha[rows]), rows[keep]
        width /= 4
    near = np.zeros(m, dtype=bool)
    near[rows] = distance <= max(1, _nth(distance, counts[-1] + few // 2))
    return alpha, near


def _is_narrow(margins: Array, width: float) -> bool:
    return width < 0.02 * min(1, np.ptp(margins))


def _nth(values: Array, n: int) -> float:
    return np.inf if n >= len(values) else np.partition(values, n)[n]
