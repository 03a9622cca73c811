"""The KKT equations of the free variables, with all the others held at their bounds.

The unknowns are the free c_k, and the b of each group that has a free variable:

    [ K + D   E ] [ c ]   [ sign·p − the scores of upper_w ]
    [ Eᵀ      0 ] [ b ] = [ r − upper_sums                 ]

E has a column for each such group, with a 1 for each of its variables.
"""

from __future__ import annotations

import numpy as np
from flint import fmpq, fmpq_mat

from cvxsvm.gram.base import blocks
from cvxsvm.qp.point import Point
from cvxsvm.rationals import Array, column


class System:
    def __init__(self, point: Point, variables: list[int]) -> None:
        form = point.form
        self.point, self.form, self.variables = point, form, np.array(variables, dtype=int)
        self.rows = form.rows_of(self.variables)
        group = form.group[self.variables]
        self.groups = sorted(set(group.tolist())) if form.r else []
        self.E = (group[:, None] == self.groups).astype(int)
        self.D = form.D.exact(self.variables)

    def _bordered(self, K: Array, D: Array) -> Array:
        n, e = self.E.shape
        A = np.zeros((n + e, n + e), dtype=K.dtype)
        A[:n, :n], A[:n, n:], A[n:, :n] = K, self.E, self.E.T
        A.flat[: n * (n + e + 1) : n + e + 1] += D  # the diagonal
        return A

    def matrix(self) -> fmpq_mat:
        K = np.fromiter(self.form.gram.submatrix(self.rows).entries(), object)
        return fmpq_mat(self._bordered(K.reshape(len(self.rows), -1), self.D).tolist())

    def rounded_matrix(self) -> Array:
        K = self.form.gram.rounded_submatrix(self.rows).values
        return self._bordered(K, self.form.D.floats[self.variables])

    def right_side(self) -> list[fmpq]:
        scores = self.form.gram.inner(self.rows, self.point.upper_w)
        sums = [self.form.r[group] - self.point.upper_sums[group] for group in self.groups]
        return [
            target - score for target, score in zip(self.form.targets(self.variables), scores)
        ] + sums

    def times(self, unknowns: list[fmpq]) -> list[fmpq]:
        """`matrix` times a vector, without building it."""
        gram, n = self.form.gram, len(self.rows)
        c, b = np.array(unknowns[:n], dtype=object), np.array(unknowns[n:], dtype=object)
        scores = np.array(gram.inner(self.rows, gram.combine(self.rows, list(c))), dtype=object)
        E = self.E.astype(object)
        return [*(scores + self.D * c + E @ b), *(c @ E)]

    def changes(self, c: list[fmpq]) -> list[fmpq]:
        """How far each α_k must move to give these c_k."""
        free, sign = self.point.free, self.form.sign
        return [c_k * sign(k) - free[k] for k, c_k in zip(self.variables.tolist(), c)]

    @property
    def is_smaller_in_w(self) -> bool:
        dimension = self.form.gram.dimension
        is_tall = dimension is not None and len(self.rows) > dimension + len(self.groups)
        return is_tall and bool(self.form.has_diagonal[self.variables].all())

    def solve_in_w(self) -> list[fmpq]:
        """c, by the Woodbury identity. With D > 0 this is ridge regression in w and b alone."""
        gram, d = self.form.gram, self.point.upper_w.nrows()
        size, weights, targets = d + len(self.groups), 1 / self.D, self.form.targets(self.variables)
        A = fmpq_mat(size, size)
        for j in range(d):
            A[j, j] = 1
        sums = [self.point.upper_sums[group] - self.form.r[group] for group in self.groups]
        right = column([*self.point.upper_w.entries(), *sums])
        for part in blocks(len(self.rows), size):
            features = gram.coordinates(self.rows[part]).tolist()
            X = [x + e for x, e in zip(features, self.E[part].tolist())]
            weighted = fmpq_mat([[s * v for v in x] for s, x in zip(weights[part], X)]).transpose()
            A += weighted * fmpq_mat(X)
            right += weighted * column(targets[part])
        solution = A.solve(right).entries()
        scores = np.array(gram.inner(self.rows, column(solution[:d])), dtype=object)
        b = self.E.astype(object) @ np.array(solution[d:], dtype=object)
        return list(weights * (targets - scores - b))
