"""The cross-check. No program is handed another's answer, and none is moved towards the optimum."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, overload

import numpy as np

from cvxsvm import limits
from cvxsvm.crosscheck import pairs, relatives  # noqa: F401 (they register their verify)
from cvxsvm.crosscheck.answers import answers_to, answers_without_optimum
from cvxsvm.crosscheck.checks import REFUTED
from cvxsvm.crosscheck.counterexample import refute
from cvxsvm.crosscheck.report import Report
from cvxsvm.crosscheck.runs import Runner
from cvxsvm.crosscheck.theorem import theorem_for
from cvxsvm.dispatch import verify_model
from cvxsvm.errors import InputError, NotSeparableError
from cvxsvm.floats.settings import solver_name
from cvxsvm.problem import Problem
from cvxsvm.rationals import positive_number, to_float
from cvxsvm.svm.solve import solve


@overload
def verify(problem: Problem, *, solver: str | None = None, tol: float = 1e-8) -> Report: ...
@overload
def verify(problem: object, *, solver: str | None = None, tol: float = 1e-8) -> Any: ...
def verify(problem: object, *, solver: str | None = None, tol: float = 1e-8) -> Any:
    """Prove the four programs equivalent for all data, and check cvxpy's answers on this problem.

    `tol` bounds objectives and residuals, each relative to the scale that its check states.
    Distances in w and in margins get √tol. One of `cvxsvm.relatives` has its own programs checked.

    >>> report = verify(Problem([[3, 3], [4, 3], [1, 1]], [1, 1, -1]))
    >>> report.proven, report.verdict
    (True, 'verified')
    """
    return verify_model(problem, solver_name(solver), _checked_tolerance(tol))


@verify_model.register
def _verify_svm(problem: Problem, solver: str | None, tol: float) -> Report:
    limits.require_verifiable(len(problem.y), problem.shape[1], problem.kernel.name)
    runner = Runner(solver, tol)

    with np.errstate(all="ignore"):  # a solver's answer can be anything; inf and NaN fail checks
        # 1. The proven optimum, and 2. cvxpy's own answer to each program.
        try:
            optimum = solve(problem)
        except NotSeparableError as witness:
            answers = answers_without_optimum(witness, runner)
        else:
            answers = answers_to(optimum, runner)

        # 3. The theorem, on the very programs that cvxpy was given.
        theorem = theorem_for(problem, runner.built)
        proven = theorem.ok and runner.built_all
        refutation = None if theorem.ok else refute(theorem)

        # 4. The comparison. Floats can leave a check open, but only a counterexample refutes.
        checks = answers.checks(runner.tol, proven)
        causes = answers.causes() if proven and not all(checks) else ()
    if refutation is not None:
        checks[0] = replace(checks[0], status=REFUTED, note=refutation.message)

    return Report(
        problem,
        answers.optimum,
        tuple(checks),
        answers.solutions,
        answers.witness,
        answers.soft_C,
        theorem=theorem,
        proven=proven,
        refutation=refutation,
        causes=causes,
    )


def _checked_tolerance(tol: float) -> float:
    tol = to_float(positive_number(tol, "tol"))
    if tol >= 1:
        raise InputError(f"tol must be below 1, such as 1e-8, not {tol:g}.")
    return tol
