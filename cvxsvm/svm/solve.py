"""`solve`: reduce the problem, take a guess from floats, and have the solver prove the optimum."""

from __future__ import annotations

import copyreg
import math
from functools import partial

import numpy as np

from cvxsvm.errors import NotSeparableError
from cvxsvm.files import certificate
from cvxsvm.guess.proposal import SMALL, propose
from cvxsvm.kernels import Linear
from cvxsvm.optimum import Optimum
from cvxsvm.problem import Problem, require_problem
from cvxsvm.qp.approximate import EnclosedSolution
from cvxsvm.qp.form import Unbounded
from cvxsvm.qp.solver import refuse_twins, solve_form
from cvxsvm.rationals import EPS, Array
from cvxsvm.svm.numerical import UNPROVEN, NumericalOptimum, no_certificate
from cvxsvm.svm.optima import EnclosedOptimum, ExactOptimum
from cvxsvm.svm.reduction import standard_form, witness
from cvxsvm.tables import show

SIDE_EFFORT = 4e7  # for a problem that the user did not ask about, as a diagnosis solves


def solve(problem: Problem) -> Optimum:
    """The proven optimum. A hard margin that does not exist raises `NotSeparableError`.

    >>> optimum = solve(Problem([[3, 3], [4, 3], [1, 1]], [1, 1, -1], C=math.inf))
    >>> print(optimum.proof, optimum.exact.objective, *optimum.exact.w, optimum.exact.b)
    exact 1/4 1/2 1/2 -2
    """
    return solve_from(problem)


def solved(problem: Problem, effort: float = math.inf) -> Optimum:
    """`solve`, done once for each `Problem` object."""
    require_problem(problem)
    if "optimum" not in problem.memo:
        problem.memo["optimum"] = solve_from(problem, effort=effort)
    return problem.memo["optimum"]


def solve_from(
    problem: Problem,
    guess: Array | None = None,
    effort: float = math.inf,
    exact_effort: float = math.inf,
) -> Optimum:
    """`solve` from any guess at α, with the limits on work that `solve_form` takes."""
    require_problem(problem)
    if not problem.kernel.is_semidefinite(problem.exact.points):
        return _solve_nearby(problem, effort, exact_effort)
    form = standard_form(problem)
    try:
        refuse_twins(form)
        start = propose(form) if guess is None else _on_bounds(guess[form.rows], form.upper)
        solution = solve_form(form, start, effort, exact_effort)
        small_and_exact = len(form) <= SMALL and not isinstance(solution, EnclosedSolution)
        if small_and_exact and guess is None and start.any() and not solution.alpha_unique():
            # Let no float choose among the optimal α, so a small example is the same everywhere.
            solution = solve_form(form, 0 * start, effort, exact_effort)
    except Unbounded as unbounded:
        weights, meaning = witness(form, unbounded.ray)
        rows = [i for i, weight in enumerate(weights) if weight]
        message = f"No hard margin exists: {meaning}, as rows {show(rows)} show. Use a finite C."
        certify = partial(certificate.build, problem, "not_separable", {"weights": weights})
        raise NotSeparableError(message, problem, weights, "exact", certify) from None
    if isinstance(solution, EnclosedSolution):
        return EnclosedOptimum(problem, solution)
    return ExactOptimum(problem, solution)


def _on_bounds(guess: Array, upper: Array) -> Array:
    """A correctly rounded α = C·s can differ in its last bit from the floats' own product."""
    return np.where(guess >= upper * (1 - 4 * EPS), upper, guess)


def _solve_nearby(problem: Problem, effort: float, exact_effort: float) -> Optimum:
    """For a matrix that is semidefinite only up to rounding: solve on its rounded features."""
    first = problem.exact.points.first_equal  # equal rows must stay equal through the rounding
    linear = problem.replace(X=problem.features[first], kernel=Linear())
    try:
        return NumericalOptimum(problem, solve_from(linear, None, effort, exact_effort))
    except NotSeparableError as error:
        message = f"No hard margin was found, but that is not proven: {UNPROVEN}. Use a finite C."
        raise NotSeparableError(
            message, problem, error.weights, "numerical", no_certificate
        ) from None


# flint's matrices cannot be pickled, so an optimum is proven anew from its problem and α. Stored
# models name `solve_from`, so it must stay importable from here.
for _kind in (ExactOptimum, EnclosedOptimum, NumericalOptimum):
    copyreg.pickle(_kind, lambda optimum: (solve_from, (optimum.problem, optimum.alpha)))
