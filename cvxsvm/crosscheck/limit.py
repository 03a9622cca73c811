"""The check `hard_margin_limit`: past the largest hard-margin α, slack is never worth its price."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from cvxsvm.crosscheck import refutation
from cvxsvm.crosscheck.checks import INCONCLUSIVE, REFUTED, VERIFIED, Check
from cvxsvm.crosscheck.runs import Run, Runner, judge
from cvxsvm.errors import NotSeparableError
from cvxsvm.problem import Problem
from cvxsvm.proof.distance import Yardstick
from cvxsvm.proof.optimum import Optimum
from cvxsvm.proof.solver import SIDE_EFFORT, prove
from cvxsvm.proof.unproven import UNPROVEN
from cvxsvm.rationals import EPS, to_float
from cvxsvm.solving.frames import Frame, centred_features, frame_at, power_of_two, radius
from cvxsvm.solving.numerical import Solution, attempt_in, builder
from cvxsvm.solving.settings import DEFAULT, EAGER_TO_STOP

NAME = "hard_margin_limit"


def past_the_limit(hard: Optimum) -> Problem:
    """The soft margin at twice the largest α. At max α itself, solvers lose half their digits."""
    active = hard.problem.active
    largest = (hard.alpha[active] / hard.problem.sample_weight[active]).max()
    return hard.problem.replace(C=Fraction(np.clip(2 * largest, 1e-299, 1e299)), loss="hinge")


def with_hard_margin(hard: Optimum, runner: Runner, aside: bool) -> tuple[Check, dict[str, Run]]:
    """`aside` says that the user's own C is finite, so the hard margin is a side question."""
    soft, proven = past_the_limit(hard), Yardstick(hard)
    beyond_floats = aside and _too_narrow(hard)
    # No scaling mends the rounding in a kernel's features, and each try is costly.
    once = beyond_floats and not soft.is_linear
    problems = {"hard_margin": hard.problem, "soft_margin": soft, "hinge": soft}
    runs = {name: runner.run(name, problem, proven, once) for name, problem in problems.items()}

    misses = {
        name: max(run.residuals["equal_objectives"], run.residuals.get("same_classifier", 0) ** 2)
        for name, run in runs.items()
    }
    residual, blamed = max(misses.values()), [k for k, v in misses.items() if v > runner.tol]
    status, note = judge(not blamed and hard.is_narrow, runs, blamed)
    if not hard.is_narrow:
        note = "The hard margin is so narrow that it was not enclosed with a reasonable effort."
    elif status == INCONCLUSIVE and beyond_floats and hard.proof != "numerical":
        # The programs could not be tested here, so they must pass on a part that floats can do.
        pair, _ = with_hard_margin(prove(_far_pair(hard.problem)), runner, aside=False)
        bounds = *prove(soft, hard.alpha, SIDE_EFFORT).objective_bounds, *hard.objective_bounds
        if pair.status == REFUTED:
            status, note = REFUTED, f"On two of the rows, {pair.note}"
        elif pair and max(bounds) <= min(bounds) * (1 + Fraction(runner.tol)):
            status, residual = VERIFIED, to_float(max(bounds) / min(bounds) - 1)
            note = (
                f"The hard margin is too narrow for float64, so {NAME} compares two proven "
                "optima. Its cvxpy programs were confirmed on two rows only."
            )
    statement = f"hard = soft = hinge at C = {soft.C:.3g}"
    scale = "the optimal value, with distances squared"
    return Check(NAME, statement, scale, residual, runner.tol, status, note), runs


def with_witness(witness: NotSeparableError, runner: Runner) -> tuple[Check, Solution]:
    """The witness settles it. The program is still solved, and must have no feasible point."""
    hard, solver = witness.problem, runner.solver or DEFAULT
    scale = 1.0 if hard.intercept == "penalized" else power_of_two(radius(hard))
    frame, settings = frame_at(hard, scale) or Frame(hard), EAGER_TO_STOP.get(solver, {})
    attempt = attempt_in(frame, builder("hard_margin", hard), solver, **settings)
    status, note = VERIFIED, ""
    if witness.proof != "exact":
        status, note = INCONCLUSIVE, f"No hard margin was found, but that is unproven: {UNPROVEN}."
    elif contradiction := refutation.by_any_point(attempt):
        status, note = REFUTED, f"hard_margin is wrong: {contradiction}."
    check = Check(NAME, "no hard margin: Σ u·y·x = 0", "1; u is exact", 0.0, 0.0, status, note)
    return check, attempt.solution


def _far_pair(problem: Problem) -> Problem:
    """The problem on one row of each class, chosen far apart."""
    X, pair = centred_features(problem), [int(np.argmax(problem.active & (problem.y > 0)))]
    for label in (-1, 1):
        distances = np.linalg.norm(X - X[pair[-1]], axis=1)
        pair.append(int(np.where(problem.active & (problem.y == label), distances, -1).argmax()))
    return problem.take(pair[1:])


def _too_narrow(hard: Optimum) -> bool:
    """Whether rounding K to float64 can move the hard margin's objective by a relative 1e-9."""
    problem = hard.problem
    size = np.square(radius(problem)) if problem.is_linear else np.abs(problem.gram).max()
    return bool(hard.alpha.sum() * size * EPS > 1e-9)
