"""The active-set method's linear algebra at a fixed number of bits, for use by enclosures."""

from __future__ import annotations

import math
import warnings

import numpy as np
from flint import arb, arb_mat, ctx, fmpq

from cvxsvm.proof.active_set import kkt_matrix, right_side
from cvxsvm.proof.dual import DualPoint
from cvxsvm.rationals import EPS, Array, column, to_float, to_floats, to_fmpq

BALL_ROWS = 400  # the largest system that is inverted in ball arithmetic


class OutOfEffort(Exception):
    """The method was stopped. Its α is feasible, so what is enclosed from it is still true."""


class RoundedDirection:
    """`exact_direction` to `bits` binary digits. Σ α_i y_i still stays exactly 0."""

    def __init__(self, bits: int, steps: int, effort: float) -> None:
        self.bits, self.steps, self.effort = bits, steps, effort

    def __call__(self, point: DualPoint) -> tuple[list[fmpq], bool]:
        rows, n, m = list(point.free), len(point.free), len(point.at_bound)
        self.steps -= 1
        self._spend(n * n + 2 * n * m + 10 * m)
        signed = (n > 30 and self._refine(point)) or self._solve(point)
        if point.problem.intercept == "free":
            k = max(range(n), key=lambda k: abs(signed[k]))
            signed[k] -= sum(signed[:n], point.held_balance)
        return [c * point.y(i) - point.free[i] for i, c in zip(rows, signed)], False

    def _spend(self, microseconds: float) -> None:
        self.effort -= microseconds * self.bits / 192
        if self.steps < 0 or self.effort < 0:
            raise OutOfEffort

    def _solve(self, point: DualPoint) -> list[fmpq]:
        self._spend(len(point.free) ** 3 / 25 + 3 * len(point.free) ** 2)
        A, right = kkt_matrix(point, list(point.free)), right_side(point)
        # A faint pull towards the present α makes dependent points harmless: they give a very
        # long step, which ends at a bound.
        pull = (max(A[k][k] for k in range(len(point.free))) or fmpq(1)) / 2 ** (self.bits * 3 // 4)
        for k, (i, alpha) in enumerate(point.free.items()):
            A[k][k] += pull
            right[k] += pull * alpha * point.y(i)
        with ctx.workprec(self.bits + 64):
            x = arb_mat(A).solve(arb_mat(column(right)), algorithm="approx")
            return [v.mid().fmpq() for v in x.entries()]

    def _refine(self, point: DualPoint) -> list[fmpq] | None:
        """Solve in floats, then for the exact residual, and so on. None if floats are too weak."""
        from scipy.linalg import lu_factor, lu_solve

        rows, n, right = list(point.free), len(point.free), right_side(point)
        A, _ = float_kkt_matrix(point, rows)
        if not np.isfinite(A).all():
            return None
        with warnings.catch_warnings(action="ignore"):
            factors = lu_factor(A)
        x, residual = [fmpq(0)] * len(right), right
        size = max(map(abs, right))
        goal = size / 2 ** (self.bits - 16)
        while size > goal:
            step = lu_solve(factors, to_floats(r / size for r in residual), check_finite=False)
            if not np.isfinite(step).all():
                return None
            scale = fmpq(2) ** (size.p.bit_length() - size.q.bit_length())
            x = [v + to_fmpq(s) * scale for v, s in zip(x, step * to_float(size / scale))]
            b = x[n] if len(x) > n else 0
            g = point.space.inner(rows, point.space.combine(rows, x[:n]))
            left = [v + point.ridge(i) * c + b for i, v, c in zip(rows, g, x)]
            left += [sum(x[:n]) + int(A[-1, -1]) * b] * (len(x) - n)
            residual = [r - v for r, v in zip(right, left)]
            size, before = max(map(abs, residual)), size
            if size > before / 100:
                return None
        return x


def float_kkt_matrix(point: DualPoint, rows: list[int]) -> tuple[Array, float]:
    """`kkt_matrix` in floats, and a bound on the error of its kernel entries."""
    A, error = point.space.rounded_gram(rows)
    if point.problem.is_squared:
        A[np.diag_indices(len(rows))] += 0.5 / point.problem.costs[rows]
    if point.problem.intercept != "none":
        A = np.pad(A, (0, 1), constant_values=1.0)
        A[-1, -1] = -1.0 if point.problem.intercept == "penalized" else 0.0
    return A, error


def inverse_norm(point: DualPoint, rows: list[int]) -> float:
    """A proven bound on ‖A⁻¹‖∞ for the true KKT matrix A of `rows`; inf if none is found."""
    A, error = float_kkt_matrix(point, rows)
    n = len(A)
    with np.errstate(all="ignore"):
        R = np.linalg.inv(A) if np.linalg.slogdet(A)[0] else np.zeros_like(A)
        norm = np.abs(R).sum(axis=1).max()
        # If ‖I − RA‖ ≤ ½ then ‖A⁻¹‖ ≤ 2‖R‖. Asking for ¼ leaves room for these sums' rounding.
        rounding = (n + 2) * EPS * (np.abs(R) @ np.abs(A).sum(axis=1)).max()
        if np.abs(np.eye(n) - R @ A).sum(axis=1).max() + rounding + norm * n * error < 0.25:
            return 2 * norm
    if n > BALL_ROWS:
        return math.inf
    fuzz = arb(0, point.space.error)
    balls = [[arb(v) + fuzz for v in row] for row in kkt_matrix(point, rows)]
    try:
        inverse = arb_mat(balls).inv()
    except ZeroDivisionError:
        return math.inf
    return 2 * max(float(sum(map(abs, row), arb(0)).upper()) for row in inverse.tolist())
