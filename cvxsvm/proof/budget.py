"""The exact method with a limit on its work, for a question that the user did not ask."""

from __future__ import annotations

from flint import fmpq

from cvxsvm.proof.active_set import exact_direction
from cvxsvm.proof.dual import DualPoint
from cvxsvm.proof.rounded import OutOfEffort

OVERHEAD = 300  # of a step, however small


class BudgetedDirection:
    """`exact_direction`, which raises `OutOfEffort` in place of a step that it cannot pay for.

    Work is counted from the sizes of the numbers, in units of roughly a microsecond. No clock is
    read, so every machine stops at the same step.
    """

    def __init__(self, effort: float) -> None:
        self.effort = effort

    def __call__(self, point: DualPoint) -> tuple[list[fmpq], bool]:
        self.effort -= OVERHEAD + _cost_of_step(point)
        if self.effort < 0:
            raise OutOfEffort
        return exact_direction(point)


def _cost_of_step(point: DualPoint) -> float:
    """One linear system in the free rows, and then the margin of every row."""
    problem, rows = point.problem, list(point.free)
    entries = point.space.gram(rows[:10]).numer_denom()[0].entries()
    m, n, bits = len(problem.y), len(rows), max(v.bit_length() for v in entries) + 10
    system = n**3 * bits / 1_000
    long_fraction = 2 + (n * bits) ** 1.5 / 10_000
    if not problem.is_linear:
        return system + m * (n / 2 + long_fraction)
    # Floats settle a margin unless it is within their error of 1. The rest are done in fractions.
    d, estimate = problem.X.shape[1], point.space.estimate(point.w())
    unsettled = m if estimate is None else m * min(1, estimate[1])
    return system + m * d / 500 + (n + unsettled) * (2 * d + long_fraction)
