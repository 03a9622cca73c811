"""The exact optimum of a small linear or convex quadratic program."""

from __future__ import annotations

import cvxpy as cp
import numpy as np

from cvxsvm.errors import CvxsvmError
from cvxsvm.programs.checks import failed_conditions
from cvxsvm.programs.guess import guess_active
from cvxsvm.programs.lemke import solve_complementarity
from cvxsvm.programs.matrices import zeros
from cvxsvm.programs.quadratic import Answer, QuadraticProgram
from cvxsvm.programs.reading import read_program
from cvxsvm.programs.solution import ExactSolution
from cvxsvm.rationals import Array, frozen


def solve_exactly(program: cp.Problem) -> ExactSolution:
    """Solve a cvxpy program in fractions, or show that it is infeasible or unbounded.

    It need not be in DCP form. Its variables' values are left as they are.

    >>> x = cp.Variable(2)
    >>> budget = x[0] + 2 * x[1] >= 1
    >>> solution = solve_exactly(cp.Problem(cp.Minimize(x @ x), [budget]))
    >>> print(solution.status, solution.value, *solution[x], solution[budget])
    optimal 1/5 1/5 2/5 2/5
    """
    return solve_quadratic(read_program(program))


def solve_quadratic(program: QuadraticProgram) -> ExactSolution:
    """`solve_exactly` for exact data. The solution's `answer` has the whole of z.

    >>> solve_quadratic(QuadraticProgram(P=[[6]], q=[-2], G=[], h=[], A=[], b=[])).answer.z
    array([1/3], dtype=object)
    """
    answer = _find_answer(program)
    if failed := failed_conditions(program, answer):
        raise CvxsvmError(
            f"A bug in cvxsvm: its {answer.status} answer breaks {', '.join(failed)}."
        )
    return ExactSolution(program, answer)


def _find_answer(p: QuadraticProgram) -> Answer:
    no_z, no_nu, no_lam = (frozen(zeros(len(part))) for part in (p.q, p.b, p.h))
    solved, z, nu, lam = _solve_kkt(p)
    if solved:
        return Answer("optimal", z, lam, nu, ray=no_z)
    # Lemke's ray has qᵀz + bᵀν + hᵀλ < 0, so it holds Farkas multipliers or a descent direction.
    if p.h @ lam + p.b @ nu >= 0:
        feasible, start, nu, lam = _solve_kkt(p.minimising(no_z))
        if feasible:
            return Answer("unbounded", start, no_lam, no_nu, ray=z)
    return Answer("infeasible", no_z, lam, nu, ray=no_z)


def _solve_kkt(p: QuadraticProgram) -> tuple[bool, Array, Array, Array]:
    """The KKT conditions are a linear complementarity problem in (z, ν, λ)."""
    n, free = len(p.q), len(p.q) + len(p.b)
    rows = np.vstack([p.A, p.G])
    M = np.block([[p.P, rows.T], [-rows, zeros(len(rows), len(rows))]])
    r = np.concatenate([p.q, p.b, p.h])
    solved, x = solve_complementarity(M, r, free, [free + i for i in guess_active(p)])
    z, nu, lam = np.split(frozen(x), [n, free])
    return solved, z, nu, lam
