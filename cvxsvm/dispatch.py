"""`solve` for every kind of problem. A model other than the SVM registers itself here."""

from __future__ import annotations

from functools import singledispatch
from typing import Any, overload

from cvxsvm.optimum import Optimum
from cvxsvm.problem import Problem, require_problem
from cvxsvm.svm import solve as svm


@singledispatch
def solve_model(problem: Any) -> Any:
    """What `solve` does with each type. The SVM's own solver refuses one that is unknown."""
    return svm.solve(problem)


@singledispatch
def verify_model(problem: Any, solver: str | None, tol: float) -> Any:
    """What `verify` does with each type. The modules of `crosscheck/` register them."""
    require_problem(problem)
    raise NotImplementedError


@overload
def solve(problem: Problem) -> Optimum: ...
@overload
def solve(problem: object) -> Any: ...
def solve(problem: object) -> Any:
    """The proven optimum of a `Problem`, or of one of `cvxsvm.relatives`.

    A hard margin that does not exist raises `NotSeparableError`.

    >>> optimum = solve(Problem([[3, 3], [4, 3], [1, 1]], [1, 1, -1], C="inf"))
    >>> print(optimum.proof, optimum.exact.objective, *optimum.exact.w, optimum.exact.b)
    exact 1/4 1/2 1/2 -2
    """
    return solve_model(problem)


def solved(problem: Any) -> Any:
    """`solve`, done once for each problem object. The optimum is kept in its `memo`."""
    memo = getattr(problem, "memo", {})
    if "optimum" not in memo:
        memo["optimum"] = solve(problem)
    return memo["optimum"]
