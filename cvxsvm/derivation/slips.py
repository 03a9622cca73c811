"""Common slips, each written out as the wrong program that it leads to."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from cvxsvm.derivation.programs import Build, answer, program_of
from cvxsvm.oracle.candidate import Candidate
from cvxsvm.problem import Problem


def _primal(X: Any, y: Any, C: float, slip: str) -> cp.Problem:
    w, b, xi = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b"), cp.Variable(len(y))
    half = 1 if slip == "½" else 0.5
    constraints = [(y[:, None] * X) @ w + y * b >= 1 - xi] + [xi >= 0] * (slip != "ξ ≥ 0")
    return cp.Problem(cp.Minimize(half * cp.sum_squares(w) + C * cp.sum(xi)), constraints)


def _dual(X: Any, y: Any, C: float, slip: str) -> cp.Problem:
    alpha = cp.Variable(len(y), name="alpha")
    square = cp.sum_squares((X if slip == "y_i y_j" else y[:, None] * X).T @ alpha)
    if slip == "its second index":
        square = (X**2).sum(axis=1) @ alpha**2
    constraints = {"α ≥ 0": alpha >= 0, "α ≤ C": alpha <= C, "Σ α·y = 0": y @ alpha == 0}
    objective = cp.Maximize(cp.sum(alpha) - (1 if slip == "½" else 0.5) * square)
    return cp.Problem(objective, [c for name, c in constraints.items() if name != slip])


@dataclass(frozen=True)
class Slip:
    code: str
    is_dual: bool
    lacks: str
    reason: str

    @property
    def build(self) -> Build:
        return partial(_dual if self.is_dual else _primal, slip=self.lacks)

    def fits(self, problem: Problem, found: Candidate | str) -> bool:
        """Whether the user's answer to this problem is also the wrong program's."""
        program = program_of(self.build, problem)
        own = answer(program)
        if isinstance(own, str) or isinstance(found, str):
            return own == found
        if not self.is_dual:
            return np.allclose(found.w, own.w, rtol=1e-3, atol=1e-4)
        # α need not be unique, so ask whether theirs is feasible and as good.
        value, unit = program.objective.value, np.abs(own.alpha).max()
        program.var_dict["alpha"].value = found.alpha
        feasible = all(np.max(c.violation()) <= 1e-6 * unit for c in program.constraints)
        return feasible and abs(program.objective.value - value) <= 1e-6 * abs(value)


SLIPS = (
    Slip("dropped_balance", True, "Σ α·y = 0", "It comes from ∂L/∂b = 0."),
    Slip(
        "dropped_upper_bound",
        True,
        "α ≤ C",
        "It comes from C − α − r = 0 with r ≥ 0. To check a hard margin, pass hard_margin=True.",
    ),
    Slip(
        "dropped_lower_bound", True, "α ≥ 0", "The multiplier of an inequality is never negative."
    ),
    Slip("lost_half", True, "½", "½‖w‖² − ‖w‖² leaves −½ before the double sum."),
    Slip("missing_labels", True, "y_i y_j", "They come from w = Σ α·y·x, taken twice."),
    Slip("repeated_index", True, "its second index", "The double sum runs over i and an index j."),
    Slip(
        "dropped_slack_sign",
        False,
        "ξ ≥ 0",
        "Without it, a point far beyond the margin earns a reward.",
    ),
    Slip("lost_half", False, "½", "‖w‖² + C Σ ξ is the SVM for C/2."),
)
