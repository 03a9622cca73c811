"""Whether an optimal α is the only one."""

from __future__ import annotations

import numpy as np
from flint import fmpq_mat

from cvxsvm.problem import Problem
from cvxsvm.proof.active_set import Unbounded, optimise
from cvxsvm.proof.dual import DualPoint
from cvxsvm.proof.spaces import LinearSpace
from cvxsvm.rationals import Array, to_fraction


def alpha_is_unique(point: DualPoint, on_margin: Array) -> bool:
    """Another optimal α differs only on the margin, and keeps Σ α_i y_i (φ(x_i), 1).

    The free rows are independent, so some row at a bound must leave it: upwards from 0 or
    downwards from C. The free rows can make up for any change that lies in their span.
    """
    if point.problem.is_squared:  # its dual is strictly concave
        return True
    touching = np.setdiff1d(np.flatnonzero(on_margin), list(point.free))
    size = 64
    while len(touching):
        # Where thousands of points tie, a sample nearly always shows a second α.
        step = max(1, len(touching) // size)
        if _can_move(point, touching[::step].tolist()):
            return False
        if step == 1:
            break
        size *= 8
    return True


def _can_move(point: DualPoint, touching: list[int]) -> bool:
    n, tail = len(point.free), [1] * (point.problem.intercept != "none")
    vectors = [v + tail for v in point.space.coordinates([*point.free, *touching]).tolist()]
    inward = [point.y(i) * (-1 if point.at_bound[i] else 1) for i in touching]
    moves = fmpq_mat([[sign * c for c in v] for sign, v in zip(inward, vectors[n:])])
    if n:
        null, nullity = fmpq_mat(vectors[:n]).numer_denom()[0].nullspace()
        if nullity == 0:
            return True
        moves = moves * fmpq_mat([row[:nullity] for row in null.tolist()])
    return _hull_holds_origin(moves)


def _hull_holds_origin(points: fmpq_mat) -> bool:
    """It does exactly when no hyperplane through the origin has all the points on one side."""
    largest = max(abs(v) for v in points.entries()) or 1
    rows = [[to_fraction(v / largest) for v in row] for row in points.tolist()]
    # A problem needs two classes, and the mirror image of a point asks nothing new.
    X, y = [*rows, [-v for v in rows[0]]], [1] * len(rows) + [-1]
    problem = Problem(X, y, np.inf, intercept="none")
    try:
        optimise(DualPoint(problem, LinearSpace(problem), np.zeros(len(y))))
    except Unbounded:
        return True
    return False
