"""The leave-one-out errors, with a new solve only for the rows that need one."""

from __future__ import annotations

import numpy as np

from cvxsvm import limits, progress
from cvxsvm.errors import InputError
from cvxsvm.kkt import Category
from cvxsvm.optimum import Optimum, errors_when_left_out
from cvxsvm.problem import Problem
from cvxsvm.rationals import Array, Rationals, frozen
from cvxsvm.svm.numerical import UNPROVEN
from cvxsvm.svm.solve import solve


@errors_when_left_out.register
def _errors(optimum: Optimum) -> Array:
    problem, categories = optimum.problem, optimum.categories
    if optimum.proof == "numerical":
        raise InputError(f"Leave-one-out cannot be proven, since {UNPROVEN}. Name the kernel.")
    # Leaving a row out never lowers its loss, so a misclassified one stays so.
    is_error = categories == Category.MISCLASSIFIED
    for label in (-1, 1):
        members = problem.has_weight & (problem.y == label)
        if members.sum() == 1:  # the other rows know of no such class
            is_error |= members
    # Without a row of α = 0, w stays. The interval of b can grow, but only to a length below 2,
    # so the row's margin at its middle is still positive. If w = 0, the length can be 2.
    is_safe = categories == Category.OUTSIDE_MARGIN
    if optimum.norm > 0:
        is_safe |= categories == Category.ON_MARGIN_ZERO
    rows = np.flatnonzero(problem.has_weight & ~is_error & ~is_safe)
    limits.require_left_out(len(rows), problem.stored_X.size)
    for done, row in enumerate(rows.tolist()):
        progress.report(f"leaving out row {done + 1:,} of {len(rows):,}")
        is_error[row] = _is_error(problem, row)
    return frozen(np.flatnonzero(is_error))


def _is_error(problem: Problem, row: int) -> bool:
    weights = problem.exact.weights.values.copy()
    weights[row] = 0
    without = problem.replace(sample_weight=Rationals.of(weights, "sample_weight"))
    sign = solve(without)._proven_sign(row)
    if sign is None:
        raise InputError(
            f"With row {row} left out, the sign of f there is not proven, so neither are the "
            "leave-one-out errors. Signs are exact only where the optimum's proof is."
        )
    return bool((sign > 0) != (problem.y[row] > 0))
