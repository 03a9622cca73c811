"""The four programs again, for the problems that LIBLINEAR- and Pegasos-style solvers mean.

The squared hinge pays C ξ_i² for slack. `intercept="none"` fixes b = 0, and `"penalized"` adds
½b² to the objective. The symbols are those of `formulations.py`.
"""

from __future__ import annotations

import cvxpy as cp
import numpy as np

from cvxsvm.formulations import Formulation, double_sum
from cvxsvm.problem import Problem, require_finite_C


def hard_margin(problem: Problem) -> Formulation:
    """minimise ½‖w‖² (+ ½b²)  subject to  y_i f(x_i) ≥ 1"""
    margins, norm = _classifier(problem)
    margin = margins[problem.active] >= 1
    program = cp.Problem(cp.Minimize(0.5 * norm), [margin])
    return Formulation("hard_margin", program, {"alpha": margin})


def soft_margin(problem: Problem) -> Formulation:
    """minimise ½‖w‖² (+ ½b²) + C Σ ξ_i (or ξ_i²)  subject to  y_i f(x_i) ≥ 1 − ξ_i,  ξ_i ≥ 0"""
    require_finite_C(problem)
    margins, norm = _classifier(problem)
    xi = cp.Variable(len(problem.y), name="xi")
    constraints = {"alpha": margins >= 1 - xi}
    if not problem.is_squared:  # once ξ is squared, a negative ξ gains nothing
        constraints["r"] = xi >= 0
    objective = cp.Minimize(0.5 * norm + problem.costs @ (xi**2 if problem.is_squared else xi))
    return Formulation("soft_margin", cp.Problem(objective, [*constraints.values()]), constraints)


def dual(problem: Problem) -> Formulation:
    """The textbook dual, with these changes.

    Squared hinge: α ≤ C goes, and Σ α_i²/(4C) is subtracted. No intercept: Σ α_i y_i = 0 goes.
    Penalized intercept: it goes too, and ½(Σ α_i y_i)² is subtracted, since b = Σ α_i y_i.
    """
    y, C, active = problem.y, problem.costs, problem.active
    alpha = cp.Variable(len(y), name="alpha")
    value = cp.sum(alpha) - 0.5 * double_sum(problem, alpha)
    constraints = {"mu": alpha >= 0}
    if (finite := np.isfinite(problem.upper)).any():
        constraints["xi"] = alpha[finite] <= problem.upper[finite]
    if problem.is_squared:
        value -= (0.25 / C[active]) @ alpha[active] ** 2
    if problem.intercept == "free":
        constraints["b"] = y @ alpha == 0
    if problem.intercept == "penalized":
        value -= 0.5 * cp.square(y @ alpha)
    return Formulation("dual", cp.Problem(cp.Maximize(value), [*constraints.values()]), constraints)


def hinge(problem: Problem) -> Formulation:
    """minimise (1/m) Σ max(0, 1 − y_i f(x_i)) (squared) + (λ/2)(‖w‖² (+ b²))"""
    require_finite_C(problem)
    margins, norm = _classifier(problem)
    loss = cp.pos(1 - margins) ** 2 if problem.is_squared else cp.pos(1 - margins)
    value = problem.sample_weight @ loss / len(problem.y) + problem.lam / 2 * norm
    return Formulation("hinge", cp.Problem(cp.Minimize(value)))


def _classifier(problem: Problem) -> tuple[cp.Expression, cp.Expression]:
    """The margins y_i f(x_i), and the squared norm that is penalised."""
    X, y = problem.features, problem.y
    w = cp.Variable(X.shape[1], name="w")
    margins, norm = (y[:, None] * X) @ w, cp.sum_squares(w)
    if problem.intercept == "none":
        return margins, norm
    b = cp.Variable(name="b")
    return margins + y * b, norm + cp.square(b) if problem.intercept == "penalized" else norm
