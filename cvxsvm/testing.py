"""For the tests of your own SVM solver. docs/oracle.md goes from nothing to a passing test."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from typing import Any

from cvxsvm.errors import InputError
from cvxsvm.oracle.audit import DEFAULT_TOL, audit, checked_tol
from cvxsvm.oracle.candidate import Candidate
from cvxsvm.oracle.cases import Case, all_names, cases
from cvxsvm.oracle.measure import yardstick
from cvxsvm.oracle.survey import Failure, Outcome, Survey, survey
from cvxsvm.problem import Problem

__all__ = ["Case", "assert_optimal", "cases", "check_solver", "parametrize_with_cases"]


def assert_optimal(problem: Problem, candidate: Candidate, tol: float = DEFAULT_TOL) -> None:
    """Raise `AssertionError`, with a review of the answer, unless it is within `tol` of optimal."""
    __tracebackhide__ = True
    if not (result := audit(problem, candidate, tol)):
        codes = ", ".join(diagnosis.code for diagnosis in result.diagnoses)
        raise AssertionError(f"The answer is not optimal ({codes}).\n\n{result}")
    if result.caution:
        warnings.warn(result.caution, stacklevel=2)


def parametrize_with_cases(*, xfail: Mapping[str, str] | None = None, **supports: Any) -> Any:
    """Run a pytest test, which takes `problem`, on each of `cases(**supports)`.

    `xfail` maps the names of cases that are known to fail to the reasons.
    """
    import pytest

    expected = _expected(xfail)
    marks = {name: [pytest.mark.xfail(reason=reason)] for name, reason in expected.items()}
    problems = [
        pytest.param(c.problem, id=c.name, marks=marks.get(c.name, [])) for c in cases(**supports)
    ]
    return pytest.mark.parametrize("problem", problems)


def check_solver(
    solver: Callable[[Problem], Candidate],
    *,
    tol: float = DEFAULT_TOL,
    xfail: Mapping[str, str] | None = None,
    verbose: bool = True,
    **supports: Any,
) -> Survey:
    """Audit `solver(problem)` on each of `cases(**supports)`, print a table, shrink a failure."""
    if not callable(solver):
        raise InputError("solver must be a function that takes a Problem and gives a Candidate.")
    tol = checked_tol(tol)

    def judge(problem: Problem) -> Outcome:
        yardstick(problem)  # outside the try: an error of ours is not the solver's
        try:
            return audit(problem, solver(problem), tol)
        except (Exception, SystemExit) as error:
            return Failure.raised(problem, error)

    result = survey(judge, cases(**supports), _expected(xfail))
    if verbose:
        print(result)
    return result


def _expected(xfail: Mapping[str, str] | None) -> Mapping[str, str]:
    if xfail is None:
        return {}
    if not isinstance(xfail, Mapping) or not all(isinstance(r, str) and r for r in xfail.values()):
        raise InputError('xfail needs a reason for each case, as in {"zero_w": "divides by |w|"}.')
    if unknown := sorted(set(xfail) - all_names()):
        raise InputError(f"xfail names {unknown}, but no case has that name. See `cvxsvm cases`.")
    return xfail
