"""The cross-check. No program is handed another's answer, and none is moved towards the optimum."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cvxsvm import limits
from cvxsvm.equivalence import refutation
from cvxsvm.equivalence.checks import (
    INCONCLUSIVE,
    REFUTED,
    VERIFIED,
    Check,
    between,
    residuals,
    statements,
)
from cvxsvm.equivalence.report import Report
from cvxsvm.errors import InputError, NotSeparableError
from cvxsvm.problem import Problem, require_problem
from cvxsvm.proof.distance import Yardstick
from cvxsvm.proof.optimum import Optimum
from cvxsvm.proof.solver import SIDE_EFFORT, prove, solve
from cvxsvm.rationals import EPS, positive_number, to_float
from cvxsvm.solving.frames import Frame, frame_at, power_of_two, radius
from cvxsvm.solving.numerical import Solution, attempt_in, attempts, builder, worth
from cvxsvm.solving.settings import DEFAULT, EAGER_TO_STOP, solver_name

LIMIT = "hard_margin_limit"


@dataclass(frozen=True)
class Run:
    """One program's best solution, its residuals, and any proof that the program is wrong."""

    solution: Solution
    residuals: dict[str, float]
    contradiction: str | None


def verify(problem: Problem, *, solver: str | None = None, tol: float = 1e-8) -> Report:
    """Prove the optimum, solve each formulation with cvxpy, and check that they all agree.

    `tol` bounds objectives and residuals, each relative to the scale that its check states.
    Distances in w and in margins get √tol.
    """
    require_problem(problem)
    _require_size(problem)
    solver, tol = solver_name(solver), to_float(positive_number(tol, "tol"))
    if tol >= 1:
        raise InputError(f"tol must be below 1, such as 1e-8, not {tol:g}.")
    with np.errstate(all="ignore"):  # a solver's answer can be anything; inf and NaN fail checks
        return _Verification(problem, solver, tol).report()


class _Verification:
    def __init__(self, problem: Problem, solver: str | None, tol: float) -> None:
        self.problem, self.solver, self.tol = problem, solver, tol

    def report(self) -> Report:
        problem = self.problem
        if problem.is_hard:
            try:
                optimum = solve(problem)
            except NotSeparableError as witness:
                check, solution = self.no_hard_margin(problem, witness)
                return Report(problem, None, (check,), {"hard_margin": solution}, witness)
            runs = self.limit_runs(optimum) | {
                "dual": self.run("dual", problem, Yardstick(optimum))
            }
            checks = [*self.checks(optimum, runs), self.limit(optimum, runs)]
            return Report(problem, optimum, tuple(checks), _solutions(runs), None, _past(optimum))

        optimum = solve(problem)
        proven = Yardstick(optimum)
        runs = {name: self.run(name, problem, proven) for name in ("soft_margin", "dual", "hinge")}
        checks, solutions = self.checks(optimum, runs), _solutions(runs)
        if problem.is_squared:  # no finite C makes the squared hinge a hard margin
            return Report(problem, optimum, tuple(checks), solutions)
        hard = problem.replace(C=math.inf)
        try:
            widest = prove(hard, effort=SIDE_EFFORT)
        except NotSeparableError as witness:
            check, solution = self.no_hard_margin(hard, witness)
            return Report(
                problem, optimum, (*checks, check), {"hard_margin": solution} | solutions, witness
            )
        runs = self.limit_runs(widest)
        solutions = {"hard_margin": runs["hard_margin"].solution} | solutions
        return Report(problem, optimum, (*checks, self.limit(widest, runs)), solutions)

    def run(self, name: str, problem: Problem, proven: Yardstick, once: bool = False) -> Run:
        """Try scalings until one agrees with the proof. Each is searched for a contradiction."""
        build, tolerances = builder(name, problem), statements(problem)

        def badness(run: Run) -> float:
            return max(v / tolerances[k].tolerance(self.tol) for k, v in run.residuals.items())

        # The program as given comes first, so that no change of coordinates can hide a fault.
        contradiction = refutation.at_the_optimum(build, Frame(problem), proven)
        tried, first = [], None
        for attempt in attempts(build, problem, self.solver):
            first = first or attempt.frame
            tried.append(Run(attempt.solution, residuals(attempt.solution, problem, proven), None))
            contradiction = contradiction or refutation.by_a_better_point(attempt, proven)
            if contradiction or once or badness(tried[-1]) < 0.5:
                break
        best = min(tried, key=badness)
        if first and not contradiction and (badness(best) > 1 or first.origin.any()):
            contradiction = refutation.at_the_optimum(build, first, proven)
        if first and not contradiction and not once and badness(best) > 1:
            contradiction = refutation.inside_a_box(build, first, proven, self.solver or DEFAULT)
        return Run(
            best.solution, best.residuals, contradiction if proven.optimum.is_narrow else None
        )

    def checks(self, optimum: Optimum, runs: dict[str, Run]) -> list[Check]:
        problem = self.problem
        soft = problem.replace(C=_past(optimum), loss="hinge") if problem.is_hard else problem
        shared = between(
            runs["soft_margin"].solution, runs["dual"].solution, problem, Yardstick(optimum)
        )
        values = [
            r.solution.objective * worth(k, soft) for k, r in runs.items() if r.solution.objective
        ]
        shared["equal_objectives"] = np.ptp([*values, optimum.objective]) / optimum.objective
        checks = []
        for name, statement in statements(problem).items():
            involved = {k: runs[k] for k in statement.programs}
            own = {
                k: math.inf if run.solution.objective is None else run.residuals.get(name, 0)
                for k, run in involved.items()
            }
            residual, tolerance = (
                max(shared.get(name, 0), *own.values()),
                statement.tolerance(self.tol),
            )
            holds = residual <= tolerance and optimum.is_narrow
            if name == "equal_objectives" or not holds:
                blamed = [k for k, v in own.items() if v > tolerance]
                blamed = blamed or [
                    k for k in own if max(involved[k].residuals.values()) > tolerance / 2
                ]
                status, note = _judge(holds, involved, blamed or own)
            else:
                status, note = VERIFIED, ""
            checks.append(
                Check(
                    name, statement.text, statement.scale, float(residual), tolerance, status, note
                )
            )
        return checks

    def limit_runs(self, widest: Optimum) -> dict[str, Run]:
        hard, proven = widest.problem, Yardstick(widest)
        soft = hard.replace(C=_past(widest), loss="hinge")
        problems = {"hard_margin": hard, "soft_margin": soft, "hinge": soft}
        # No scaling mends the rounding in a kernel's features, and each try is costly.
        once = not hard.is_linear and not self.problem.is_hard and _too_narrow(widest)
        return {name: self.run(name, problem, proven, once) for name, problem in problems.items()}

    def limit(self, widest: Optimum, runs: dict[str, Run]) -> Check:
        """Past the largest hard-margin α, slack is never worth its price."""
        own = {
            k: max(run.residuals["equal_objectives"], run.residuals.get("same_classifier", 0) ** 2)
            for k, run in runs.items()
            if k != "dual"
        }
        residual, C = max(own.values()), _past(widest)
        blamed = [k for k, v in own.items() if v > self.tol]
        status, note = _judge(not blamed and widest.is_narrow, {k: runs[k] for k in own}, blamed)
        by_proof = not self.problem.is_hard and _too_narrow(widest) and widest.proof != "numerical"
        if status == INCONCLUSIVE and not widest.is_narrow:
            note = "The hard margin is so narrow that it was not enclosed with a reasonable effort."
        elif status == INCONCLUSIVE and by_proof:
            # The hard margin is a side question here, and the proof can answer it without floats.
            soft = prove(widest.problem.replace(C=C), widest.alpha, SIDE_EFFORT)
            bounds = *soft.objective_bounds, *widest.objective_bounds
            if (spread := to_float((max(bounds) - min(bounds)) / min(bounds))) <= self.tol:
                status, residual = VERIFIED, spread
                note = (
                    f"The hard margin is too narrow for float64, so {LIMIT} compares two proven "
                    "optima in place of cvxpy's answers."
                )
        text = f"hard = soft = hinge at C = {to_float(C):.3g}"
        scale = "the optimal value, with distances squared"
        return Check(LIMIT, text, scale, residual, self.tol, status, note)

    def no_hard_margin(self, hard: Problem, witness: NotSeparableError) -> tuple[Check, Solution]:
        """The witness settles it. The program is still solved, and must have no feasible point."""
        scale = 1.0 if hard.intercept == "penalized" else power_of_two(radius(hard))
        frame, solver = frame_at(hard, scale) or Frame(hard), self.solver or DEFAULT
        attempt = attempt_in(
            frame, builder("hard_margin", hard), solver, **EAGER_TO_STOP.get(solver, {})
        )
        status, note = VERIFIED, ""
        if witness.proof != "exact":
            status, note = INCONCLUSIVE, str(witness)
        elif contradiction := refutation.by_any_point(attempt):
            status, note = REFUTED, f"hard_margin is wrong: {contradiction}."
        text = "no hard margin: Σ u·y·x = 0"
        return Check(
            LIMIT, text, "1; the witness u is exact", 0.0, 0.0, status, note
        ), attempt.solution


def _judge(holds: bool, runs: dict[str, Run], blamed: Iterable[str]) -> tuple[str, str]:
    wrong = [f"{k} is wrong: {run.contradiction}." for k, run in runs.items() if run.contradiction]
    if wrong:
        return REFUTED, " ".join(wrong)
    if holds:
        return VERIFIED, ""
    short = [runs[name].solution for name in blamed]
    return INCONCLUSIVE, " ".join(
        f"{s.solver} fell short on {s.name} (it said {s.status})." for s in short
    )


def _too_narrow(widest: Optimum) -> bool:
    """Whether rounding K to float64 can move the hard margin's objective by a relative 1e-9."""
    reach = (
        radius(widest.problem)
        if widest.problem.is_linear
        else np.abs(widest.problem.gram).max() ** 0.5
    )
    return bool(widest.alpha.sum() * reach * reach * EPS > 1e-9)


def _past(widest: Optimum) -> Fraction:
    """Twice the largest α. At C = max α itself, solvers lose half their digits."""
    active = widest.problem.active
    least = (widest.alpha[active] / widest.problem.sample_weight[active]).max()
    return Fraction(min(max(2 * least, 1e-299), 1e299))


def _solutions(runs: dict[str, Run]) -> dict[str, Solution]:
    order = ("hard_margin", "soft_margin", "dual", "hinge")
    return {name: runs[name].solution for name in order if name in runs}


def _require_size(problem: Problem) -> None:
    m, d = problem.X.shape
    fix = "verify solves the whole programs; use solve, or a sample of the rows."
    if problem.is_linear:
        limits.require(m, limits.VERIFY_ROWS, "rows", fix)
        limits.require(m * d, limits.VERIFY_CELLS, f"cells ({m:,} × {d:,})", fix)
    else:
        limits.require(m, limits.VERIFY_KERNEL_ROWS, "rows with a kernel", fix)
