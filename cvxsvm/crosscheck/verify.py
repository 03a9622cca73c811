"""The cross-check. No program is handed another's answer, and none is moved towards the optimum."""

from __future__ import annotations

import math

import numpy as np

from cvxsvm import limits
from cvxsvm.crosscheck import limit
from cvxsvm.crosscheck.checks import VERIFIED, Check, between, statements
from cvxsvm.crosscheck.report import Report
from cvxsvm.crosscheck.runs import Run, Runner, judge
from cvxsvm.errors import InputError, NotSeparableError
from cvxsvm.problem import Problem, require_problem
from cvxsvm.proof.distance import Yardstick
from cvxsvm.proof.solver import SIDE_EFFORT, prove, solve
from cvxsvm.rationals import positive_number, to_float
from cvxsvm.solving.numerical import NAMES, Solution, worth
from cvxsvm.solving.settings import solver_name


def verify(problem: Problem, *, solver: str | None = None, tol: float = 1e-8) -> Report:
    """Prove the optimum, solve each formulation with cvxpy, and check that they all agree.

    `tol` bounds objectives and residuals, each relative to the scale that its check states.
    Distances in w and in margins get √tol.
    """
    require_problem(problem)
    limits.require_verifiable(len(problem.y), problem.X.shape[1], problem.kernel.name)
    solver, tol = solver_name(solver), to_float(positive_number(tol, "tol"))
    if tol >= 1:
        raise InputError(f"tol must be below 1, such as 1e-8, not {tol:g}.")
    with np.errstate(all="ignore"):  # a solver's answer can be anything; inf and NaN fail checks
        return (_verify_hard if problem.is_hard else _verify_soft)(problem, Runner(solver, tol))


def _verify_soft(problem: Problem, runner: Runner) -> Report:
    proven = Yardstick(solve(problem))
    runs = {name: runner.run(name, problem, proven) for name in ("soft_margin", "dual", "hinge")}
    checks, witness = _checks(proven, runs, problem, runner.tol), None
    solutions = _solutions(runs)
    if not problem.is_squared:  # no finite C makes the squared hinge a hard margin
        try:
            hard = prove(problem.replace(C=math.inf), effort=SIDE_EFFORT)
        except NotSeparableError as error:
            witness = error
            check, solution = limit.with_witness(witness, runner)
        else:
            check, limit_runs = limit.with_hard_margin(hard, runner, aside=True)
            solution = limit_runs["hard_margin"].solution
        checks, solutions = (*checks, check), {"hard_margin": solution} | solutions
    return Report(problem, proven.optimum, checks, solutions, witness)


def _verify_hard(problem: Problem, runner: Runner) -> Report:
    try:
        proven = Yardstick(solve(problem))
    except NotSeparableError as witness:
        check, solution = limit.with_witness(witness, runner)
        return Report(problem, None, (check,), {"hard_margin": solution}, witness)
    check, runs = limit.with_hard_margin(proven.optimum, runner, aside=False)
    runs["dual"] = runner.run("dual", problem, proven)
    soft = limit.past_the_limit(proven.optimum)
    checks = *_checks(proven, runs, soft, runner.tol), check
    return Report(problem, proven.optimum, checks, _solutions(runs), soft_C=soft.exact.C)


def _checks(
    proven: Yardstick, runs: dict[str, Run], soft: Problem, tol: float
) -> tuple[Check, ...]:
    """All but `hard_margin_limit`. `soft` is the problem that the soft forms were given."""
    optimum, found = proven.optimum, _solutions(runs)
    values = [s.objective * worth(name, soft) for name, s in found.items() if s.objective]
    shared = between(found["soft_margin"], found["dual"], optimum.problem, proven)
    shared["equal_objectives"] = np.ptp([*values, optimum.objective]) / optimum.objective

    checks = []
    for name, statement in statements(optimum.problem).items():
        involved, tolerance = {k: runs[k] for k in statement.programs}, statement.tolerance(tol)
        own = {
            k: math.inf if run.solution.objective is None else run.residuals.get(name, 0)
            for k, run in involved.items()
        }
        residual = float(max(shared.get(name, 0), *own.values()))
        holds = residual <= tolerance and optimum.is_narrow
        status, note = VERIFIED, ""
        # A program that is shown to be wrong refutes the equivalence even if its answer agreed.
        if not holds or name == "equal_objectives":
            worst = max(own, key=lambda k: runs[k].residuals.get("same_classifier", math.inf))
            status, note = judge(holds, involved, [k for k in own if own[k] > tolerance] or [worst])
        checks.append(
            Check(name, statement.text, statement.scale, residual, tolerance, status, note)
        )
    return tuple(checks)


def _solutions(runs: dict[str, Run]) -> dict[str, Solution]:
    return {name: runs[name].solution for name in NAMES if name in runs}
