"""The SVM's dual as a standard form. Loss, intercept, hard margin and weight 0 are decided here."""

from __future__ import annotations

from fractions import Fraction

import numpy as np
from flint import fmpq

from cvxsvm.problem import Problem
from cvxsvm.qp.conditions import Range
from cvxsvm.qp.form import Scaled, StandardForm
from cvxsvm.qp.solution import Solution
from cvxsvm.rationals import Array, to_fmpq, to_fraction


def standard_form(problem: Problem) -> StandardForm:
    """A variable α_i for each row of positive weight, with the sign y_i and p_i = 1."""
    rows = np.flatnonzero(problem.has_weight)
    n, s = len(rows), problem.exact.weights[rows]
    u, has_upper, D = Scaled(s), False, Scaled.full(n, 0)  # the hard margin
    if problem.is_squared:
        D = Scaled(s.reciprocals(), 1 / (2 * to_fmpq(problem.exact.C)))
    elif not problem.is_hard:
        u, has_upper = Scaled(s, to_fmpq(problem.exact.C)), True
    # A penalised b is the weight of one more feature, equal to 1. That adds 1 to the kernel.
    constant = 1 if problem.intercept == "penalized" else 0
    return StandardForm(
        gram=problem.kernel.gram(problem.exact.points, constant),
        rows=rows,
        signs=problem.y[rows].astype(np.int8),
        p=Scaled.full(n, 1),
        u=u,
        has_upper=np.full(n, has_upper),
        D=D,
        group=np.zeros(n, dtype=np.int8),
        r=(fmpq(0),) if problem.intercept == "free" else (),  # Σ α_i y_i = 0
    )


def intercept_range(solution: Solution) -> Range:
    """The optimal b. A free one is the equality's multiplier, and a penalised one is Σ α_i y_i."""
    if solution.form.gram.constant:
        b = solution.point.group_sum(0)
        return Range(b, b)
    return solution.b_ranges[0]


def by_row(form: StandardForm, values: Array, fill: object = 0) -> Array:
    """One value a variable becomes one a row, with `fill` in the rows of weight 0."""
    whole = np.full(len(form.gram.points), fill, dtype=values.dtype)
    whole[form.rows] = values
    return whole


def witness(form: StandardForm, ray: dict[int, fmpq]) -> tuple[tuple[Fraction, ...], str]:
    """The dual's ray as weights on the rows, and what they show."""
    if form.r or form.gram.constant:
        total, meaning = sum(ray.values()) / 2, "the convex hulls of the two classes meet"
    else:
        total, meaning = sum(ray.values()), "a weighted mean of the points y_i·x_i is the origin"
    weights = [Fraction(0)] * len(form.gram.points)
    for k, rate in ray.items():
        weights[form.rows[k]] = to_fraction(rate / total)
    return tuple(weights), meaning
