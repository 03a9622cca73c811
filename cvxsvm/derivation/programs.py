"""Solving a program that a user wrote."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from cvxsvm.errors import InputError
from cvxsvm.oracle.candidate import Candidate
from cvxsvm.problem import Problem
from cvxsvm.solving.settings import DEFAULT, EAGER_TO_STOP, has_point, run

Build = Callable[[Any, Any, float], Any]

DCP_ADVICE = (
    "cvxpy cannot see that it is convex (it is not DCP). Write ‖w‖² as cp.sum_squares(w), not "
    "w @ w. Write the dual's double sum as cp.sum_squares((y[:, None] * X).T @ alpha), or as "
    "cp.quad_form(alpha, cp.psd_wrap(Q)): without psd_wrap, cvxpy rejects many valid Q over "
    "rounding. Write the hinge as cp.pos(...). Minimise the primal, and maximise the dual."
)


class NotConvex(Exception):
    """The message is advice on how to write the program."""


class WrongForm(InputError):
    """`build` returned something that cannot be read as an SVM."""


def program_of(build: Build, problem: Problem) -> cp.Problem:
    """What `build` gives for this problem, as a convex cvxpy program."""
    built = build(problem.X.copy(), problem.y.copy(), problem.C)
    program = _from_matrices(built, len(problem.y)) if isinstance(built, tuple | list) else built
    if not isinstance(program, cp.Problem):
        raise WrongForm(
            f"build returned {type(built).__name__}. Return the cp.Problem, unsolved, or the "
            "matrices (P, q, G, h, A, b)."
        )
    if not {"w", "alpha"} & {variable.name() for variable in program.variables()}:
        raise WrongForm(
            'The program has no variable named "w" or "alpha". Name them, as in '
            'cp.Variable(d, name="w") and cp.Variable(name="b"), or cp.Variable(m, name="alpha").'
        )
    try:
        convex = program.is_dcp()
    except Exception:  # its test of a quad_form can fail inside ARPACK, with several error types
        convex = False
    if not convex:
        raise NotConvex(DCP_ADVICE)
    return program


def _from_matrices(parts: Any, m: int) -> cp.Problem:
    """minimise ½ αᵀPα + qᵀα  subject to  Gα ≤ h  and  Aα = b"""
    if len(parts) not in (4, 6):
        raise WrongForm(f"build returned {len(parts)} values. Return (P, q, G, h, A, b).")
    P, q, G, h, A, b = (_dense(part) for part in (*parts, None, None)[:6])
    if P is None or q is None or P.shape != (m, m) or q.size != m:
        raise WrongForm(f"For {m} rows, P must be {m} × {m}, and q must have {m} entries.")
    P = np.tril(P) + np.tril(P, -1).T  # cvxopt reads only the lower triangle
    if (lowest := np.linalg.eigvalsh(P)[0]) < -1e-9 * np.abs(P).max():
        raise NotConvex(
            f"P has the eigenvalue {lowest:.3g}, so the program is not convex. The matrices are "
            "minimised: P_ij is +y_i y_j ⟨x_i, x_j⟩, and q is −1."
        )
    alpha, constraints = cp.Variable(m, name="alpha"), []
    for names, left, right in (("G and h", G, h), ("A and b", A, b)):
        if left is None:
            continue
        left = np.atleast_2d(left)
        if right is None or left.shape != (right.size, m):
            raise WrongForm(f"{names} must have equally many rows, and the matrix {m} columns.")
        constraints.append(
            left @ alpha <= right.ravel() if names[0] == "G" else left @ alpha == right.ravel()
        )
    return cp.Problem(
        cp.Minimize(cp.quad_form(alpha, cp.psd_wrap(P)) / 2 + q.ravel() @ alpha), constraints
    )


def _dense(part: Any) -> Any:
    if part is None:
        return None
    if hasattr(part, "CCS"):  # cvxopt's sparse matrix
        dense = np.zeros(part.size)
        dense[list(part.I), list(part.J)] = list(part.V)
        return dense
    return np.array(part.toarray() if hasattr(part, "toarray") else part, dtype=float)


def answer(program: cp.Problem) -> Candidate | str:
    """The program's solution, or else "unbounded", "infeasible" or another status."""
    status = run(program, **EAGER_TO_STOP[DEFAULT])
    if not has_point(status):
        status = run(program, use_settings=False)
    size = abs(program.value) if has_point(status) else 0
    if size and not 1e-3 < size < 1e3:  # the solver's tolerances suit an objective near 1
        values = {variable: variable.value for variable in program.variables()}
        if not has_point(run(cp.Problem(program.objective * (1 / size), program.constraints))):
            for variable, value in values.items():
                variable.save_value(value)
    if not has_point(status):
        return status.removesuffix("_inaccurate")
    found = {variable.name(): variable.value for variable in program.variables()}
    if "w" not in found:
        return Candidate(alpha=found["alpha"])
    if "b" not in found and any(np.size(v) == 1 for name, v in found.items() if name != "w"):
        raise WrongForm('The program has no variable named "b". Write cp.Variable(name="b").')
    return Candidate(w=found["w"], b=found.get("b", 0))
