"""`solve`: take a guess from floats, and choose the strongest proof that the problem allows."""

from __future__ import annotations

import copyreg
import math
from fractions import Fraction
from functools import partial

import numpy as np
from flint import fmpq

from cvxsvm.errors import NotSeparableError
from cvxsvm.files import certificate
from cvxsvm.kernels import RBF, Linear, Precomputed
from cvxsvm.problem import Problem, require_problem
from cvxsvm.proof.active_set import Direction, Unbounded, exact_direction, optimise
from cvxsvm.proof.dual import DualPoint
from cvxsvm.proof.enclosed import EnclosedOptimum, enclose
from cvxsvm.proof.exact import ExactOptimum
from cvxsvm.proof.fast import FastLinearSpace
from cvxsvm.proof.optimum import Optimum
from cvxsvm.proof.semidefinite import shown_semidefinite
from cvxsvm.proof.spaces import KernelSpace, LinearSpace, Space
from cvxsvm.proof.unproven import UNPROVEN, NumericalOptimum, no_certificate
from cvxsvm.rationals import Array, to_fraction
from cvxsvm.solving.proposal import propose
from cvxsvm.tables import show

TINY = 30  # up to so many rows, exact steps from α = 0 cost less than a guess
SIDE_EFFORT = 4e7  # for enclosing a problem that the user did not ask about
EXACT_WORK = 5e9  # (free points)³ × bits in an entry of K: about five seconds for one exact step


def solve(problem: Problem) -> Optimum:
    """The proven optimum. A hard margin that does not exist raises `NotSeparableError`."""
    return prove(problem)


def solved(problem: Problem, effort: float = math.inf) -> Optimum:
    """`prove`, done once for each `Problem` object."""
    require_problem(problem)
    if "optimum" not in problem.memo:
        problem.memo["optimum"] = prove(problem, effort=effort)
    return problem.memo["optimum"]


def prove(
    problem: Problem,
    guess: Array | None = None,
    effort: float = math.inf,
    direction: Direction = exact_direction,
) -> Optimum:
    """`solve` from any guess. An enclosure is left wide after `effort`, roughly microseconds.

    `direction` takes each exact step. A `BudgetedDirection` limits their work too.
    """
    require_problem(problem)
    if isinstance(problem.kernel, Precomputed) and not shown_semidefinite(problem.exact.points):
        return _solve_nearby(problem, effort, direction)
    if problem.is_hard and not problem.is_linear:
        _refuse_twins(problem)
    m = len(problem.y)
    if guess is None:
        guess = np.zeros(m) if m <= TINY else propose(problem)
    if isinstance(problem.kernel, RBF):
        return enclose(problem, guess, effort)
    if m <= TINY:
        return finish(problem, guess, direction=direction)
    space = FastLinearSpace(problem) if problem.is_linear else KernelSpace(problem)
    if _too_long_for_fractions(problem, space, guess):
        enclosed = enclose(problem, guess, effort)
        if enclosed.is_narrow or effort < math.inf:
            return enclosed
    return finish(problem, guess, space, direction)


def finish(
    problem: Problem,
    guess: Array,
    space: Space | None = None,
    direction: Direction = exact_direction,
) -> ExactOptimum:
    """The exact optimum, from any α in the box. By default no float takes part in it."""
    space = space or (LinearSpace(problem) if problem.is_linear else KernelSpace(problem))
    point = DualPoint(problem, space, guess)
    try:
        return ExactOptimum(point, optimise(point, direction))
    except Unbounded as unbounded:
        ray = unbounded.ray
    signed = [u * point.y(i) for i, u in ray.items()]
    balanced = problem.intercept == "none" or sum(signed) == 0
    if min(ray.values()) < 0 or not balanced or any(space.combine(list(ray), signed).entries()):
        raise AssertionError("the exact method gave a false witness")
    raise _not_separable(problem, ray)


def _too_long_for_fractions(problem: Problem, space: Space, guess: Array) -> bool:
    free = np.flatnonzero((guess > 0) & (guess < problem.upper))
    n = min(len(free), problem.X.shape[1] + 1) if problem.is_linear else len(free)
    if n < 50:
        return False
    entries = space.gram(free[:10].tolist()).numer_denom()[0].entries()
    return n**3 * max(v.bit_length() + 10 for v in entries) > EXACT_WORK


def _refuse_twins(problem: Problem) -> None:
    """One point under both labels has no hard margin. Under RBF nothing else prevents one."""
    first, seen = problem.exact.points.first_equal, {}
    for i in np.flatnonzero(problem.active).tolist():
        seen[first[i], problem.y[i]] = i
        if (twin := seen.get((first[i], -problem.y[i]))) is not None:
            raise _not_separable(problem, {twin: fmpq(1), i: fmpq(1)})


def _solve_nearby(problem: Problem, effort: float, direction: Direction) -> Optimum:
    first = problem.exact.points.first_equal  # equal rows must stay equal through the rounding
    try:
        linear = problem.replace(X=problem.features[first], kernel=Linear())
        nearby = prove(linear, effort=effort, direction=direction)
    except NotSeparableError as error:
        message = f"No hard margin was found, but that is not proven: {UNPROVEN}. Use a finite C."
        raise NotSeparableError(
            message, problem, error.weights, "numerical", no_certificate
        ) from None
    return NumericalOptimum(problem, nearby)


def _not_separable(problem: Problem, ray: dict[int, fmpq]) -> NotSeparableError:
    through_origin = problem.intercept == "none"
    total = sum(ray.values()) / (1 if through_origin else 2)
    weights = [Fraction(0)] * len(problem.y)
    for i, u in ray.items():
        weights[i] = to_fraction(u / total)
    if through_origin:
        cause = "a weighted mean of the points y_i·x_i is the origin"
    else:
        cause = "the convex hulls of the two classes meet"
    rows = sorted(i for i, u in ray.items() if u > 0)
    message = f"No hard margin exists: {cause}, as rows {show(rows)} show. Use a finite C."
    certify = partial(certificate.build, problem, "not_separable", {"weights": weights})
    return NotSeparableError(message, problem, tuple(weights), "exact", certify)


# flint's matrices cannot be pickled, so an optimum is proven anew from its problem and α.
for _kind in (ExactOptimum, EnclosedOptimum, NumericalOptimum):
    copyreg.pickle(_kind, lambda optimum: (prove, (optimum.problem, optimum.alpha)))
