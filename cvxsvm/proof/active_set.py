"""An active-set method that reaches the optimum of the dual from any feasible α.

It repeats two moves. `_settle` maximises the dual over the free rows, the others held, and drops
each row that meets a bound on the way. Then the row that breaks its KKT condition most is freed.
Every round raises the objective strictly, so no set of free rows comes twice: ties cannot make
it cycle, and it ends.
"""

from __future__ import annotations

from collections.abc import Callable

from flint import fmpq, fmpq_mat

from cvxsvm import progress
from cvxsvm.proof.dual import DualPoint
from cvxsvm.proof.scores import Scores
from cvxsvm.proof.spaces import blocks
from cvxsvm.rationals import column

# Gives the change in each free α_i, and whether it is a ray that may be followed without end.
Direction = Callable[[DualPoint], tuple[list[fmpq], bool]]


class Unbounded(Exception):
    """The dual grows without end along `ray`, so no hard margin exists."""

    def __init__(self, ray: dict[int, fmpq]) -> None:
        self.ray = ray


def exact_direction(point: DualPoint) -> tuple[list[fmpq], bool]:
    """Towards the α that puts every free row on its margin, or else along a dependency."""
    rows = list(point.free)
    right = right_side(point)
    if (
        point.problem.is_squared
        and point.problem.is_linear
        and len(rows) > point.held_w.nrows() + 1
    ):
        signed = _solve_through_w(point)
    else:
        A = fmpq_mat(kkt_matrix(point, rows))
        try:
            signed = A.solve(column(right)).entries()
        except ZeroDivisionError:
            # The free points are dependent, so α can move while w stays. Go the way Σ α rises.
            null = A.numer_denom()[0].nullspace()[0]
            ray = [fmpq(null[k, 0]) * point.y(i) for k, i in enumerate(rows)]
            return (ray if sum(ray) >= 0 else [-v for v in ray]), True
    return [c * point.y(i) - point.free[i] for i, c in zip(rows, signed)], False


def kkt_matrix(point: DualPoint, rows: list[int]) -> list[list[fmpq]]:
    """The equations for c_i = α_i y_i on the free rows, and b.

    Each free row has Σ_j K_ij c_j + b = y_i. Then Σ c_j is 0 for a free b, and b for a penalised.
    """
    A = point.space.gram(rows).tolist()
    if point.problem.is_squared:
        for k, i in enumerate(rows):
            A[k][k] += point.ridge(i)
    if point.problem.intercept == "none":
        return A
    corner = -1 if point.problem.intercept == "penalized" else 0
    return [*([*row, 1] for row in A), [1] * len(A) + [corner]]


def right_side(point: DualPoint) -> list[fmpq]:
    """The right side of `kkt_matrix`, where the rows at their bound have been moved."""
    rows = list(point.free)
    right = [point.y(i) - g for i, g in zip(rows, point.space.inner(rows, point.held_w))]
    return right if point.problem.intercept == "none" else [*right, -point.held_balance]


def _solve_through_w(point: DualPoint) -> list[fmpq]:
    """The squared hinge frees most rows, but on them it is ridge regression in w and b alone."""
    intercept, rows, d = point.problem.intercept, list(point.free), point.held_w.nrows()
    n, prices = d + (intercept != "none"), {i: 2 * point.cost(i) for i in rows}
    A, right = fmpq_mat(n, n), fmpq_mat(n, 1)
    for j in range(n - (intercept == "free")):
        A[j, j] = 1
    for part in blocks(len(rows), n):
        some = rows[part]
        X = [x + [1] * (n - d) for x in point.space.coordinates(some).tolist()]
        weighted = fmpq_mat([[prices[i] * v for v in x] for i, x in zip(some, X)]).transpose()
        A += weighted * fmpq_mat(X)
        right += weighted * column([point.y(i) for i in some])
    solution = A.solve(right).entries()
    g, b = point.space.inner(rows, column(solution[:d])), sum(solution[d:])
    return [prices[i] * (point.y(i) - v - b) for i, v in zip(rows, g)]


def optimise(point: DualPoint, direction: Direction = exact_direction, slack: fmpq = 0) -> Scores:
    """Move `point` to an optimum and return its scores. `slack` is for rounded directions."""
    steps = 0
    while True:
        steps += 1
        progress.report(f"proving the optimum, step {steps:,}, {len(point.free):,} free points")
        _settle(point, direction)
        scores = Scores(point.space, point.w())
        violators = _violators(point, scores, slack)
        if not violators:
            return scores
        for i in violators:
            point.release(i)


def _settle(point: DualPoint, direction: Direction) -> None:
    while point.free:
        changes, is_ray = direction(point)
        moves = dict(zip(point.free, changes))
        room = [-point.free[i] / v for i, v in moves.items() if v < 0]
        if point.has_upper:
            room += [(point.cost(i) - point.free[i]) / v for i, v in moves.items() if v > 0]
        if is_ray and not room:
            raise Unbounded(moves)
        step = min(room) if is_ray else min([*room, fmpq(1)])
        for i, v in moves.items():
            point.place(i, point.free[i] + step * v)
        if step == 1 and not is_ray:
            return


def _violators(point: DualPoint, scores: Scores, slack: fmpq) -> list[int]:
    below, above = point.demands(scores)
    b = point.fixed_b()
    if b is None and point.free:
        (b,) = point.free_demands(scores, [next(iter(point.free))])
    if b is None:
        # With no free row, Σ α_i y_i = 0 lets only a pair move.
        assert below and above, "both classes have rows, so b is limited on both sides"
        return [below.row, above.row] if below.b - above.b > slack else []
    shortfalls = [(below.b - b, below.row)] if below else []
    shortfalls += [(b - above.b, above.row)] if above else []
    worst, row = max(shortfalls, default=(0, 0))
    return [row] if worst > slack else []
