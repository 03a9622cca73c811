"""The check `hard_margin_limit`: past the largest hard-margin α, slack is never worth its price.

What is known of the hard margin is one of three things: `Separable`, `Overlapping` or `Skipped`.
Each holds the run of the hard-margin program, and makes the check in its own way.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cvxsvm.crosscheck.causes import too_narrow
from cvxsvm.crosscheck.checks import INCONCLUSIVE, VERIFIED, Check
from cvxsvm.crosscheck.runs import Run, Runner, shortfalls
from cvxsvm.errors import NotSeparableError
from cvxsvm.floats.distance import Yardstick
from cvxsvm.floats.settings import DEFAULT
from cvxsvm.floats.solutions import Solution, work
from cvxsvm.optimum import Optimum
from cvxsvm.problem import Problem
from cvxsvm.qp.effort import OutOfEffort
from cvxsvm.svm.numerical import UNPROVEN
from cvxsvm.svm.solve import solve_from

NAME = "hard_margin_limit"
NOT_SOLVED = "not_solved"  # a status of ours: there is no answer from cvxpy to compare
# The budget of the side question, in roughly microseconds. It grows as one cvxpy solve does.
EFFORT, EFFORT_PER_CELL = 1e6, 3
CHEAP_WORK = 1e6  # one solve of about a tenth of a second


@dataclass(frozen=True)
class Separable:
    """The hard margin, and the soft margin and hinge form on `soft`, must give one answer."""

    optimum: Optimum
    soft: Problem
    runs: dict[str, Run]

    def check(self, tol: float, proven: bool) -> Check:
        misses = {name: _miss(run) for name, run in self.runs.items()}
        note = shortfalls(self.runs[name] for name, miss in misses.items() if miss > tol)
        if not self.optimum.is_narrow:
            note = "The hard margin is so narrow that it was not enclosed."
        statement = f"hard = soft = hinge at C = {self.soft.C:.3g}"
        scale = "the optimal value, with distances squared"
        status = INCONCLUSIVE if note else VERIFIED
        return Check(NAME, statement, scale, max(misses.values()), tol, status, note)


@dataclass(frozen=True)
class Overlapping:
    """The witness settles it. The program is still solved, and must give no separator."""

    witness: NotSeparableError
    runs: dict[str, Run]

    def check(self, tol: float, proven: bool) -> Check:
        run, note = self.runs["hard_margin"], ""
        margins = run.solution.margins
        if self.witness.proof != "exact":
            note = f"No hard margin was found, but that is unproven: {UNPROVEN}."
        elif run.is_faulty:
            note = run.shortfall()
        elif margins is not None and margins[self.witness.problem.has_weight].min() > 0.5:
            note = f"{run.solution.solver} gave a hard margin, though the witness rules one out."
        statement, status = "no hard margin: Σ u·y·x = 0", INCONCLUSIVE if note else VERIFIED
        return Check(NAME, statement, "1; u is exact", 0.0, 0.0, status, note, "witness")


@dataclass(frozen=True)
class Skipped:
    """cvxpy did not solve the hard margin, for this `reason`. Only the theorem speaks for it."""

    reason: str
    runs: dict[str, Run]

    def check(self, tol: float, proven: bool) -> Check:
        note = (
            f"cvxpy did not solve the hard margin, since {self.reason}. "
            f"So {NAME} rests on the theorem alone, and does not say whether a hard margin exists."
        )
        statement, status = "hard = soft = hinge at large C", VERIFIED if proven else INCONCLUSIVE
        return Check(NAME, statement, "nothing is measured", 0.0, 0.0, status, note, "theorem")


HardMargin = Separable | Overlapping | Skipped


def separable(hard: Optimum, runner: Runner) -> Separable:
    """Solve the three programs that must agree with a proven hard margin."""
    soft, proven = past_the_limit(hard), Yardstick(hard)
    problems = {"hard_margin": hard.problem, "soft_margin": soft, "hinge": soft}
    runs = {name: runner.run(name, problem, proven) for name, problem in problems.items()}
    return Separable(hard, soft, runs)


def overlapping(witness: NotSeparableError, runner: Runner) -> Overlapping:
    return Overlapping(witness, {"hard_margin": runner.run_infeasible(witness.problem)})


def side_question(problem: Problem, runner: Runner) -> HardMargin:
    """The hard margin of a problem whose own C is finite. Nobody asked, so it has a budget."""
    effort = EFFORT + EFFORT_PER_CELL * problem.features.size
    try:
        hard = solve_from(problem.replace(C=math.inf), effort=effort, exact_effort=effort)
    except NotSeparableError as witness:
        return overlapping(witness, runner)
    except OutOfEffort:
        hard = None
    if hard is None or not hard.is_narrow:
        return _skipped("it was not settled within the budget for a side question", runner)
    if not too_narrow(hard):
        return separable(hard, runner)
    # The linear programs never round K, so they often reach a narrow margin all the same.
    if problem.is_linear and work(problem) <= CHEAP_WORK:
        attempt = separable(hard, runner)
        if all(_miss(run) <= runner.tol for run in attempt.runs.values()):
            return attempt
    return _skipped("any such margin is too narrow for float64", runner)


def past_the_limit(hard: Optimum) -> Problem:
    """The soft margin at twice the largest α. At max α itself, solvers lose half their digits."""
    active = hard.problem.has_weight
    largest = (hard.alpha[active] / hard.problem.sample_weight[active]).max()
    return hard.problem.replace(C=Fraction(np.clip(2 * largest, 1e-299, 1e299)), loss="hinge")


def _skipped(reason: str, runner: Runner) -> Skipped:
    solution = Solution("hard_margin", NOT_SOLVED, runner.solver or DEFAULT)
    return Skipped(reason, {"hard_margin": Run(solution, {})})


def _miss(run: Run) -> float:
    distance = run.residuals.get("same_classifier", 0)
    return max(run.residuals["equal_objectives"], distance * distance)
