"""The SVM's own checks: the KKT conditions as a lecture states them, and the hard margin."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cvxsvm.core.exceptions import NotSeparableError
from cvxsvm.core.rationals import Array, power_of_two
from cvxsvm.core.result import INCONCLUSIVE, VERIFIED
from cvxsvm.crosscheck.checks import Answers, Check, CrossCheck, Run, Runner, Statement, shortfalls
from cvxsvm.crosscheck.difficulties import too_narrow
from cvxsvm.crosscheck.float_answers import Frame, Solution, frame_at, solve_in, work
from cvxsvm.models.svm import PROGRAMS, Problem
from cvxsvm.models.svm_optimum import SVMOptimum
from cvxsvm.solver.active_set import OutOfEffort
from cvxsvm.solver.guess.float_solvers import DEFAULT, EAGER_TO_STOP, label
from cvxsvm.solver.solution import UNPROVEN

LIMIT = "hard_margin_limit"
NOT_SOLVED = "not_solved"  # a status of ours: there is no answer from cvxpy to compare
# The budget of the side question, in roughly microseconds. It grows as one cvxpy solve does.
EFFORT, EFFORT_PER_CELL = 1e6, 3
CHEAP_CELLS = 100_000  # of the features, on which three programs take about a second
CHEAP_WORK = 1e6  # one solve of about a tenth of a second


class SVMCrossCheck(CrossCheck):
    """For a hard margin's optimum, `problem` may be a soft margin that has the same one."""

    optimum: SVMOptimum
    problem: Problem

    def statements(self) -> dict[str, Statement]:
        """Those that apply to the problem's loss and intercept, in the order of a lecture."""
        problem = self.problem
        primal, dual, both = ("soft_margin",), ("dual",), ("soft_margin", "dual")
        every = PROGRAMS if self.optimum.problem.is_hard else (*both, "hinge")
        classifier = "max(‖w*‖, 1/R) for w, and max(1, max |f*|) for f"
        found = {
            "equal_objectives": Statement("primal = dual = C·m·hinge", "the optimal value", every),
            "w_from_alpha": Statement("primal's w = dual's Σ α·y·x", "max(‖w*‖, 1/R)", both, True),
            "alpha_balance": Statement("Σ α·y = 0", "Σ α", dual),
            "slack_multipliers": Statement(
                "C − α − r = 0, α ≥ 0, r ≥ 0", "the largest C·s", primal
            ),
            "slack_is_hinge": Statement(
                "ξ = max(0, 1 − y·f(x))", "max(1, max |f*|)", primal, problem.is_squared
            ),
            "complementary_slackness": Statement(
                "α·(y·f(x) − 1 + ξ) = 0, r·ξ = 0", "the optimal value", primal
            ),
            "kkt_categories": Statement(
                "α and margin fit each category", "the largest α*, and max(1, max |f*|)", both, True
            ),
            "same_classifier": Statement("all forms give one w and b", classifier, every, True),
        }
        if problem.is_squared:
            found["slack_multipliers"] = Statement("2Cξ − α = 0, α ≥ 0", "the largest α*", primal)
        if problem.intercept == "penalized":
            found["alpha_balance"] = Statement(
                "primal's b = dual's Σ α·y", "max(1, |b*|)", both, True
            )
        if problem.intercept == "none":
            del found["alpha_balance"]
        return found

    def _w_error(self, difference: Array) -> float:
        # A w of length 1/R changes f by about 1 across the data.
        unit = max(self.optimal.w_length, 1 / self.problem.radius)
        return float(np.linalg.norm(difference / unit))

    def _own_residuals(self, solution: Solution) -> dict[str, float]:
        problem, optimal = self.problem, self.optimal
        f_error = np.abs(optimal.misses(problem.y * solution.margins)).max() / optimal.largest_unit
        found = {"same_classifier": max(self._w_error(solution.w - optimal.w), f_error)}
        if solution.name == "dual":
            found["kkt_categories"] = self._alpha_misfit(solution.alpha)
            if problem.has_free_intercept:
                balance = abs(solution.alpha @ problem.y)
                found["alpha_balance"] = balance / np.abs(solution.alpha).sum()
        if solution.name == "soft_margin":
            found |= self._kkt_residuals(solution)
        return found

    def _kkt_residuals(self, primal: Solution) -> dict[str, float]:
        rows, f_unit = self.optimal.rows, self.optimal.largest_unit
        margins, xi, C = primal.margins[rows], primal.xi[rows], self.problem.costs[rows]
        alpha, r = (np.zeros(len(C)) if v is None else v[rows] for v in (primal.alpha, primal.r))
        price, alpha_unit = C, C.max()
        if self.problem.is_squared:
            price, alpha_unit = 2 * C * xi, self.optimum.alpha.max()
        products = np.abs(alpha * (margins - 1 + xi)).sum(), np.abs(r * xi).sum()
        return {
            "slack_multipliers": np.max([np.abs(price - alpha - r), -alpha, -r]) / alpha_unit,
            "slack_is_hinge": np.abs(xi - np.maximum(0, 1 - margins)).max() / f_unit,
            "complementary_slackness": max(products) / self.value_unit,
            "kkt_categories": self._margin_misfit(margins),
        }

    def _alpha_misfit(self, alpha: Array) -> float:
        """α must be 0 beyond the proven margin and C short of it, whichever optimal α this is.

        A point a hair from the margin may have any α in a float solution, so each point counts
        with the lesser of its two distances from the rule.
        """
        rows, optimum = self.optimal.rows, self.optimum
        alpha, unit = alpha[rows], optimum.alpha.max()
        beyond = (optimum.margins[rows] - 1) / self.optimal.largest_unit
        due = np.where(beyond < 0, optimum.alpha[rows], 0)
        outside_box = np.maximum(-alpha, alpha - self.problem.upper[rows]) / unit
        return np.maximum(np.minimum(np.abs(alpha - due) / unit, np.abs(beyond)), outside_box).max()

    def _margin_misfit(self, margins: Array) -> float:
        """How far the margins, moved to the optimum's own b, are from their categories' ranges."""
        optimal, y = self.optimal, self.problem.y[self.optimal.rows]
        margins = margins - y * np.clip(np.median(y * margins - optimal.f), *optimal.shifts)
        exact = y * optimal.f
        low = np.select([exact >= 1, exact >= 0], [1, 0], -np.inf)
        high = np.select([exact <= 0, exact <= 1], [0, 1], np.inf)
        return np.abs(margins - np.clip(margins, low, high)).max() / optimal.largest_unit

    def _between(self, solutions: Mapping[str, Solution]) -> dict[str, float]:
        found = super()._between(solutions)
        primal = solutions["soft_margin"]
        dual = solutions["dual"]
        if primal.b is None or dual.b is None:
            return found
        found["w_from_alpha"] = self._w_error(primal.w - dual.w)
        if self.problem.intercept == "penalized":
            found["alpha_balance"] = abs(primal.b - dual.b) / max(1, abs(self.optimum.b))
        return found


class SVMAnswers(Answers):
    """`runs` are the programs that must reach the optimum. The hard margin has runs of its own."""

    def __init__(self, problem: Problem, runner: Runner) -> None:
        self.optimum, self.judge, self.runs = None, None, {}
        self.hard: HardMargin | None = None
        try:
            self.optimum = optimum = problem.solve()
        except NotSeparableError as witness:
            self.hard = overlapping(witness, runner)
        else:
            self._solve_programs(optimum, runner)
        if isinstance(self.hard, Overlapping):
            self.witness = self.hard.witness

    def _solve_programs(self, optimum: SVMOptimum, runner: Runner) -> None:
        problem, self.judge = optimum.problem, SVMCrossCheck(optimum)
        if problem.is_hard:
            self.hard = separable(optimum, runner)
            self.runs = self.hard.runs | {"dual": runner.run("dual", self.judge)}
            self.judge = SVMCrossCheck(optimum, self.hard.soft)
            return
        self.runs = {
            name: runner.run(name, self.judge) for name in ("soft_margin", "dual", "hinge")
        }
        if not problem.is_squared:  # No finite C makes the squared hinge a hard margin.
            self.hard = side_question(problem, runner)

    @property
    def solutions(self) -> dict[str, Solution]:
        runs = (self.hard.runs if self.hard else {}) | self.runs
        return {name: runs[name].solution for name in PROGRAMS if name in runs}

    def checks(self, tol: float, proven: bool) -> list[Check]:
        limit = [] if self.hard is None else [self.hard.check(tol, proven)]
        return super().checks(tol, proven) + limit


# The check `hard_margin_limit` says that past the largest α of the hard margin, slack is never
# worth its price. What is known of the hard margin is one of three things, and each makes the check
# in its own way.


@dataclass(frozen=True)
class Separable:
    """The hard margin, and the soft margin and hinge form on `soft`, must give one answer."""

    optimum: SVMOptimum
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
        return Check(LIMIT, statement, scale, max(misses.values()), tol, status, note)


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
        return Check(LIMIT, statement, "1; u is exact", 0.0, 0.0, status, note, "witness")


@dataclass(frozen=True)
class Skipped:
    """cvxpy did not solve the hard margin, for this `reason`. Only the theorem speaks for it."""

    reason: str
    runs: dict[str, Run]

    def check(self, tol: float, proven: bool) -> Check:
        note = (
            f"cvxpy did not solve the hard margin, since {self.reason}. "
            f"So {LIMIT} rests on the theorem alone, and does not say whether a hard margin exists."
        )
        statement, status = "hard = soft = hinge at large C", VERIFIED if proven else INCONCLUSIVE
        return Check(LIMIT, statement, "nothing is measured", 0.0, 0.0, status, note, "theorem")


HardMargin = Separable | Overlapping | Skipped


def separable(hard: SVMOptimum, runner: Runner) -> Separable:
    """Solve the three programs that must agree with a proven hard margin."""
    soft = past_the_limit(hard)
    problems = {"hard_margin": hard.problem, "soft_margin": soft, "hinge": soft}
    runs = {name: runner.run(name, SVMCrossCheck(hard, on)) for name, on in problems.items()}
    return Separable(hard, soft, runs)


def overlapping(witness: NotSeparableError, runner: Runner) -> Overlapping:
    """Solve a hard margin that a witness rules out. Once is enough, as no point is sought."""
    hard, solver = witness.problem, runner.solver or DEFAULT
    scale = 1.0 if hard.intercept == "penalized" else power_of_two(hard.radius)
    frame, settings = frame_at(hard, scale) or Frame(hard), EAGER_TO_STOP.get(label(solver), {})
    try:
        run = Run(solve_in(frame, runner.builder("hard_margin", hard), solver, **settings), {})
    except Exception as error:  # A program under test may raise anything.
        run = runner.broken("hard_margin", error)
    return Overlapping(witness, {"hard_margin": run})


def side_question(problem: Problem, runner: Runner) -> HardMargin:
    """The hard margin of a problem whose own C is finite. Nobody asked, so it has a budget."""
    effort = EFFORT + EFFORT_PER_CELL * problem.features.size
    is_costly = problem.features.size > CHEAP_CELLS
    costly = "that is past the budget for a side question"
    if is_costly and not problem.is_linear:  # With so many features, a witness is as costly.
        return _skipped(costly, runner)
    try:
        hard = problem.replace(C=math.inf).solve(effort=effort, exact_effort=effort)
    except NotSeparableError as witness:
        return overlapping(witness, runner)
    except OutOfEffort:
        hard = None
    if hard is None or not hard.is_narrow:
        return _skipped("it was not settled within the budget for a side question", runner)
    if not too_narrow(hard):
        return _skipped(costly, runner) if is_costly else separable(hard, runner)
    # The linear programs never round K, so they often reach a narrow margin all the same.
    if problem.is_linear and work(problem) <= CHEAP_WORK:
        attempt = separable(hard, runner)
        if all(_miss(run) <= runner.tol for run in attempt.runs.values()):
            return attempt
    return _skipped("any such margin is too narrow for float64", runner)


def past_the_limit(hard: SVMOptimum) -> Problem:
    """The soft margin at twice the largest α. At max α itself, solvers lose half their digits."""
    active = hard.problem.has_weight
    largest = (hard.alpha[active] / hard.problem.sample_weight[active]).max()
    return hard.problem.replace(C=Fraction(np.clip(2 * largest, 1e-299, 1e299)), loss="hinge")


def _skipped(reason: str, runner: Runner) -> Skipped:
    solution = Solution("hard_margin", NOT_SOLVED, label(runner.solver))
    return Skipped(reason, {"hard_margin": Run(solution, {})})


def _miss(run: Run) -> float:
    distance = run.residuals.get("same_classifier", 0)
    return max(run.residuals["equal_objectives"], distance * distance)
