"""The four SVM programs, as a textbook writes them.

There are m points x_i with labels y_i = ±1, and f(x) = w·x + b. A point's margin y_i f(x_i) is
row i of `Z @ w + y * b`, where row i of Z is y_i x_i. C has one entry a row: a sample weight s_i
makes it C·s_i. Under a kernel, X holds features Φ with ΦΦᵀ = K.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import cvxpy as cp
import numpy as np

from cvxsvm.problem import Problem, symbols


@dataclass(frozen=True)
class Formulation:
    """A cvxpy program, and its constraints under the names of their Lagrange multipliers."""

    name: str
    program: cp.Problem
    multipliers: dict[str, cp.Constraint] = field(default_factory=dict)


def hard_margin(problem: Problem) -> Formulation:
    """minimise ½‖w‖²  subject to  y_i f(x_i) ≥ 1"""
    X, y, C = symbols(problem)
    X, y = X[C > 0], y[C > 0]  # a row of weight 0 plays no part
    Z = y[:, None] * X
    w = cp.Variable(X.shape[1], name="w")
    b = cp.Variable(name="b")

    objective = cp.Minimize(0.5 * cp.sum_squares(w))
    margin = Z @ w + y * b >= 1

    return Formulation("hard_margin", cp.Problem(objective, [margin]), {"alpha": margin})


def soft_margin(problem: Problem) -> Formulation:
    """minimise ½‖w‖² + C Σ ξ_i  subject to  y_i f(x_i) ≥ 1 − ξ_i  and  ξ_i ≥ 0"""
    X, y, C = symbols(problem, finite=True)
    Z = y[:, None] * X
    w = cp.Variable(X.shape[1], name="w")
    b = cp.Variable(name="b")
    xi = cp.Variable(len(y), name="xi")

    objective = cp.Minimize(0.5 * cp.sum_squares(w) + C @ xi)
    margin = Z @ w + y * b >= 1 - xi
    slack = xi >= 0

    program = cp.Problem(objective, [margin, slack])
    return Formulation("soft_margin", program, {"alpha": margin, "r": slack})


def dual(problem: Problem) -> Formulation:
    """maximise Σ α_i − ½ Σ_i Σ_j α_i α_j y_i y_j K_ij  subject to  0 ≤ α_i ≤ C  and  Σ α_i y_i = 0

    With C = ∞ this is the dual of the hard margin.
    """
    _, y, C = symbols(problem)
    alpha = cp.Variable(len(y), name="alpha")

    objective = cp.Maximize(cp.sum(alpha) - 0.5 * double_sum(problem, alpha))
    constraints = {"b": y @ alpha == 0, "mu": alpha >= 0}
    if (finite := np.isfinite(C)).any():
        constraints["xi"] = alpha[finite] <= C[finite]

    return Formulation("dual", cp.Problem(objective, list(constraints.values())), constraints)


def hinge(problem: Problem) -> Formulation:
    """minimise (1/m) Σ max(0, 1 − y_i f(x_i)) + (λ/2)‖w‖²,  where λ = 1/(C m)"""
    X, y, _ = symbols(problem, finite=True)
    m, s, lam = len(y), problem.sample_weight, problem.lam
    Z = y[:, None] * X
    w = cp.Variable(X.shape[1], name="w")
    b = cp.Variable(name="b")

    loss = cp.pos(1 - (Z @ w + y * b))
    objective = cp.Minimize(s @ loss / m + lam / 2 * cp.sum_squares(w))

    return Formulation("hinge", cp.Problem(objective))


def double_sum(problem: Problem, alpha: cp.Variable) -> cp.Expression:
    """Σ_i Σ_j α_i α_j y_i y_j K_ij"""
    X, y = problem.X, problem.y
    if problem.is_linear and X.shape[1] < len(y):
        # K_ij = ⟨x_i, x_j⟩ makes it ‖Σ α_i y_i x_i‖², which needs no m × m matrix.
        return cp.sum_squares((y[:, None] * X).T @ alpha)
    # K is positive semidefinite. psd_wrap says so, since cvxpy's own test trips on rounding.
    return cp.quad_form(alpha, cp.psd_wrap(np.outer(y, y) * problem.gram))
