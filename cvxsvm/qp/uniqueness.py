"""Whether an optimal α is the only one."""

from __future__ import annotations

import numpy as np
from flint import fmpq, fmpq_mat

from cvxsvm.gram.linear import LinearGram
from cvxsvm.qp.active_set import optimise
from cvxsvm.qp.form import Scaled, StandardForm, Unbounded
from cvxsvm.qp.point import Point
from cvxsvm.rationals import Array, Rationals, to_fraction


def alpha_is_unique(point: Point, has_no_slack: Array) -> bool:
    """Another optimal α keeps w, Dα and the groups' sums, and differs only where the slack is 0.

    `optimise` leaves the free variables independent, so one at a bound must leave it: up from 0, or
    down from u. The free ones can make up for any change that lies in their span.
    """
    movable = has_no_slack & ~point.form.has_diagonal
    is_free = point.is_free()
    free, touching = np.flatnonzero(movable & is_free), np.flatnonzero(movable & ~is_free)
    sample_size = 64
    while len(touching):
        # Where thousands of points tie, a sample nearly always shows a second α.
        step = max(1, len(touching) // sample_size)
        if _can_move(point, free.tolist(), touching[::step].tolist()):
            return False
        if step == 1:
            break
        sample_size *= 8
    return True


def kept_vectors(form: StandardForm, variables: list[int]) -> list[list[fmpq]]:
    """A vector v_k for each variable. A change in c keeps w and the sums if Σ change_k v_k = 0."""
    coordinates = form.gram.coordinates(form.rows_of(variables)).tolist()
    return [
        x + [int(form.group[k] == group) for group in range(len(form.r))]
        for k, x in zip(variables, coordinates)
    ]


def _can_move(point: Point, free: list[int], touching: list[int]) -> bool:
    form, vectors = point.form, kept_vectors(point.form, free + touching)
    inward = [form.sign(k) * (-1 if point.at_upper[k] else 1) for k in touching]
    moves = fmpq_mat([[sign * v for v in x] for sign, x in zip(inward, vectors[len(free) :])])
    if free:  # keep only the part of each move that the free variables cannot cancel
        null, nullity = fmpq_mat(vectors[: len(free)]).numer_denom()[0].nullspace()
        if nullity == 0:
            return True
        moves = moves * fmpq_mat([row[:nullity] for row in null.tolist()])
    return _hull_holds_origin(moves)


def _hull_holds_origin(points: fmpq_mat) -> bool:
    """By Gordan's theorem it does exactly when Σ α − ½‖Σ α_k x_k‖² is unbounded on α ≥ 0."""
    largest = max(abs(v) for v in points.entries()) or 1
    X = np.array([[to_fraction(v / largest) for v in row] for row in points.tolist()])
    n = len(X)
    form = StandardForm(
        gram=LinearGram(Rationals.of(X, "the moves")),
        rows=np.arange(n),
        signs=np.ones(n, dtype=int),
        p=Scaled.full(n, 1),
        u=Scaled.full(n, 1),
        has_upper=np.zeros(n, dtype=bool),
        D=Scaled.full(n, 0),
        group=np.zeros(n, dtype=int),
        r=(),
    )
    try:
        optimise(Point(form, np.zeros(n)))
    except Unbounded:
        return True
    return False
