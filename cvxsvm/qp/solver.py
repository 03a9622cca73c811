"""Choose the strongest proof that a standard form allows."""

from __future__ import annotations

import math

import numpy as np
from flint import fmpq

from cvxsvm.qp.approximate import solve_enclosed
from cvxsvm.qp.effort import Effort, entry_bits
from cvxsvm.qp.exact import solve_exact
from cvxsvm.qp.form import StandardForm, Unbounded
from cvxsvm.qp.solution import Solution
from cvxsvm.rationals import Array

EXACT_WORK = 5e9  # (free variables)³ × bits in an entry of K: about five seconds for an exact step


def solve_form(
    form: StandardForm, guess: Array, effort: float = math.inf, exact_effort: float = math.inf
) -> Solution:
    """The optimum, from any guess in the box. Raises `Infeasible` or `Unbounded`.

    After `effort` an enclosure is left wide. After `exact_effort` the exact method raises
    `OutOfEffort`.
    """
    if form.gram.only_float64:
        return solve_enclosed(form, guess, Effort(effort))
    if form.gram.error or _too_long_for_fractions(form, guess):
        solution = solve_enclosed(form, guess, Effort(effort))
        if form.gram.error or solution.is_narrow or effort < math.inf:
            return solution
    return solve_exact(form, guess, Effort(exact_effort))


def _too_long_for_fractions(form: StandardForm, guess: Array) -> bool:
    free = np.flatnonzero((guess > 0) & (guess < form.upper))
    n = len(free) if form.gram.dimension is None else min(len(free), form.gram.dimension + 1)
    return n >= 50 and n**3 * entry_bits(form, free[:10].tolist()) > EXACT_WORK


def refuse_twins(form: StandardForm) -> None:
    """Raise `Unbounded` if one point comes with both signs, under a hard margin.

    Under RBF no other ray exists, and rounded arithmetic would not find this one.
    """
    exact_method_finds_it = form.gram.dimension is not None and not form.gram.only_float64
    if exact_method_finds_it or not form.is_hard.any():
        return
    points = form.gram.points.first_equal[form.rows]
    best: dict[tuple[int, int, int], int] = {}  # the variable of greatest p, by point and sign
    for k in np.flatnonzero(form.is_hard).tolist():
        key = points[k], form.group[k], form.sign(k)
        if key not in best or form.p[k] >= form.p[best[key]]:
            best[key] = k
        twin = best.get((points[k], form.group[k], -form.sign(k)))
        if twin is not None and form.p[twin] + form.p[k] > 0:
            raise Unbounded({twin: fmpq(1), k: fmpq(1)})
