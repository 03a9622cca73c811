"""The active-set method's linear algebra at a fixed number of bits, for enclosures."""

from __future__ import annotations

import numpy as np
from flint import arb_mat, fmpq

from cvxsvm.gram.precision import precision
from cvxsvm.qp.active_set import Direction
from cvxsvm.qp.effort import Effort, OutOfEffort
from cvxsvm.qp.point import Point
from cvxsvm.qp.system import System
from cvxsvm.rationals import column, to_float, to_floats, to_fmpq


class RoundedDirection:
    """`exact_direction` to `bits` binary digits. The equalities still hold exactly."""

    def __init__(self, bits: int, most_steps: int, effort: Effort) -> None:
        self.bits, self.steps_left, self.effort = bits, most_steps, effort

    def __call__(self, point: Point) -> Direction:
        system, n, m = System(point, list(point.free)), len(point.free), len(point.form)
        self.steps_left -= 1
        if self.steps_left < 0:
            raise OutOfEffort
        self._spend(n * n + 2 * n * m + 10 * m)
        solution = self._by_refinement(system) if n > 30 else None
        c = (solution or self._by_elimination(system))[:n]
        # Let each group's largest c_k absorb the rounding error in its sum.
        for group, is_member in zip(system.groups, system.E.T):
            members = np.flatnonzero(is_member).tolist()
            excess = sum((c[k] for k in members), point.upper_sums[group] - point.form.r[group])
            c[max(members, key=lambda k: abs(c[k]))] -= excess
        return Direction(system.changes(c))

    def _spend(self, microseconds: float) -> None:
        self.effort.spend(microseconds * self.bits / 192)

    def _by_elimination(self, system: System) -> list[fmpq]:
        """Gaussian elimination in long floats."""
        point, n = system.point, len(system.rows)
        self._spend(n**3 / 25 + 3 * n**2)
        A, right = system.matrix(), system.right_side()
        # Add a tiny proximal term, so that the KKT matrix is never singular. Dependent points then
        # give a very long step, which ends at a bound.
        weight = (max(A[k, k] for k in range(n)) or fmpq(1)) / 2 ** (self.bits * 3 // 4)
        for position, (k, alpha) in enumerate(point.free.items()):
            A[position, position] += weight
            right[position] += weight * alpha * point.form.sign(k)
        with precision(self.bits + 64):
            x = arb_mat(A).solve(arb_mat(column(right)), algorithm="approx")
            return [v.mid().fmpq() for v in x.entries()]

    def _by_refinement(self, system: System) -> list[fmpq] | None:
        """Iterative refinement: LU in floats, with exact residuals. None if floats are too weak."""
        from scipy.linalg.lapack import dgetrf, dgetrs

        A, right = system.rounded_matrix(), system.right_side()
        if not np.isfinite(A).all():
            return None
        factors, pivots, _ = dgetrf(A)
        x, residual = [fmpq(0)] * len(right), right
        size = max(map(abs, right))
        goal = size / 2 ** (self.bits - 16)
        while size > goal:
            step, _ = dgetrs(factors, pivots, to_floats(v / size for v in residual))
            if not np.abs(step).max() < 1e300:
                return None
            scale = fmpq(2) ** (size.p.bit_length() - size.q.bit_length())
            x = [v + to_fmpq(s) * scale for v, s in zip(x, step * to_float(size / scale))]
            residual = [wanted - found for wanted, found in zip(right, system.times(x))]
            size, before = max(map(abs, residual)), size
            if size > before / 100:
                return None
        return x
