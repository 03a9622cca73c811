"""Showing that a program really differs, by more than rounding or a solver's error can explain.

Each function returns the contradiction in words, or None. Objectives are compared on the primal's
scale. Every allowance is an upper bound for a correct program, so doubt never refutes.
"""

from __future__ import annotations

from dataclasses import replace

import cvxpy as cp
import numpy as np

from cvxsvm.formulations import Formulation
from cvxsvm.kernels import Polynomial
from cvxsvm.problem import Problem
from cvxsvm.proof.distance import Yardstick
from cvxsvm.rationals import EPS, Array, to_float
from cvxsvm.solving.frames import Frame
from cvxsvm.solving.numerical import Attempt, Builder, attempt_in, worth

LEAST_DIFFERENCE = 1e-7  # relative to the optimal value


def at_the_optimum(build: Builder, frame: Frame, proven: Yardstick) -> str | None:
    """Put the proven optimum into the program: it must be feasible, at the proven value."""
    formulation, point = build(frame.view), _optimum_in(frame, proven)
    if not all(np.isfinite(v).all() for v in point.values()):
        return None
    for name, variable in formulation.program.var_dict.items():
        variable.value = point[name]
    noise, allowance = _rounding(frame, formulation, proven)
    if (violation := _violation(formulation)) > noise:
        return f"the proven optimum breaks a constraint of this program by {violation:.3g}"
    value, expected = _value(frame, formulation), proven.optimum.objective
    if abs(value - expected) > allowance and np.isfinite(value):
        factor = worth(formulation.name, frame.problem)
        return (
            f"at the proven optimum its objective is {value / factor:.10g}, "
            f"not {expected / factor:.10g}"
        )
    return None


def by_a_better_point(attempt: Attempt, proven: Yardstick) -> str | None:
    """A point that beats the optimum by more than its own infeasibility could buy."""
    frame, formulation = attempt.frame, attempt.formulation
    if attempt.solution.objective is None:
        return None
    optimum, point = proven.optimum, _optimum_in(frame, proven)
    noise, allowance = _rounding(frame, formulation, proven)
    # By weak duality, breaking the constraints by v gains at most v times the optimal multipliers.
    value = _value(frame, formulation)
    if formulation.name == "dual":
        gain = value - optimum.objective
        prices = (abs(point["b"]) + np.abs(optimum.margins[frame.rows] - 1).sum()) / frame.scale**2
    else:
        gain = optimum.objective - value
        prices = optimum.alpha.sum() + (0 if frame.view.is_hard else frame.problem.costs.sum())
    if gain > allowance + 2 * prices * (_violation(formulation) + noise):
        factor = worth(formulation.name, frame.problem)
        return (
            f"it has a feasible point of objective {value / factor:.10g}, "
            f"which beats the proven {optimum.objective / factor:.10g}"
        )
    return None


def inside_a_box(build: Builder, frame: Frame, proven: Yardstick, solver: str) -> str | None:
    """A program that lacks a constraint is often unbounded, and then the solver gives no point."""
    point = _optimum_in(frame, proven)

    def boxed(view: Problem) -> Formulation:
        formulation = build(view)
        box = []
        for name, variable in formulation.program.var_dict.items():
            size = 4 * np.abs(point[name]).max() + (name != "alpha")
            box += [variable <= size, variable >= -size]
        program = cp.Problem(formulation.program.objective, formulation.program.constraints + box)
        return replace(formulation, program=program)

    return by_a_better_point(attempt_in(frame, boxed, solver), proven)


def by_any_point(attempt: Attempt) -> str | None:
    """Given a witness, every (w, b) has a margin of 0 or less, and so breaks margin ≥ 1 by 1."""
    if attempt.solution.objective is None:
        return None
    values = {name: v.value for name, v in attempt.formulation.program.var_dict.items()}
    view = attempt.frame.view
    noise = _margin_noise(view.features, values)
    if not view.is_linear:
        noise += 2 * np.sqrt(_kernel_noise(attempt.frame)) * np.linalg.norm(values["w"])
    if _violation(attempt.formulation) + noise < 0.5:
        return "it has a feasible point, though the witness shows that no hard margin exists"
    return None


def _optimum_in(frame: Frame, proven: Yardstick) -> dict[str, Array]:
    view, optimum = frame.view, proven.optimum
    w, margins = proven.w * frame.scale, optimum.margins[frame.rows]
    b = np.mean(view.y * margins - view.features @ w) if frame.origin.any() else optimum.b
    alpha = optimum.alpha[frame.rows] * frame.scale**2
    return {"w": w, "b": np.array(b), "xi": np.maximum(0, 1 - margins), "alpha": alpha}


def _value(frame: Frame, formulation: Formulation) -> float:
    return (
        formulation.program.objective.value * worth(formulation.name, frame.view) / frame.scale**2
    )


def _violation(formulation: Formulation) -> float:
    return max((np.max(c.violation()) for c in formulation.program.constraints), default=0.0)


def _rounding(frame: Frame, formulation: Formulation, proven: Yardstick) -> tuple[float, float]:
    """What rounding can do to a constraint and to the objective, here or at the optimum."""
    view, optimum, best = frame.view, proven.optimum, _optimum_in(frame, proven)
    here = {name: variable.value for name, variable in formulation.program.var_dict.items()}
    total = max(np.abs(p.get("alpha", 0)).sum() for p in (best, here))
    allowance = 0.0
    if formulation.name == "dual" or not view.is_linear:
        allowance += _kernel_noise(frame) * total**2
    if formulation.name == "dual":
        noise = (len(view.y) + 4) * EPS * total
    else:
        # Under a kernel, the rounded features miss the proven margins by a measurable amount.
        missed = view.features @ best["w"] + best["b"] - view.y * optimum.margins[frame.rows]
        noise = 2 * np.abs(missed).max() + max(
            _margin_noise(view.features, p) for p in (best, here)
        )
        price = 0 if view.is_hard else view.costs @ (1 + 2 * best["xi"] + noise)
        allowance += noise * (total + price)
    lower, upper = map(to_float, optimum.objective_bounds)
    return noise, allowance / frame.scale**2 + upper - lower + LEAST_DIFFERENCE * optimum.objective


def _margin_noise(X: Array, point: dict[str, Array]) -> float:
    size = (np.abs(X) @ np.abs(point["w"])).max() + abs(point.get("b", 0)) + 1
    return 4 * (X.shape[1] + 4) * EPS * size


def _kernel_noise(frame: Frame) -> float:
    """A bound on the error in an entry of K, or of ΦΦᵀ."""
    view, kernel, d = frame.view, frame.problem.kernel, frame.problem.X.shape[1]
    terms = 16 + d * (kernel.degree if isinstance(kernel, Polynomial) else 1)
    if view.is_linear:
        return 16 * EPS * terms * (view.X**2).sum(axis=1).max()
    factoring = np.abs(view.features @ view.features.T - view.gram).max()
    return 2 * factoring + 16 * EPS * terms * np.abs(view.gram).max()
