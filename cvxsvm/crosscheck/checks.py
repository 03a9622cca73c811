"""The statements that `verify` checks, and how far a solution is from each."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass

import numpy as np

from cvxsvm.floats.distance import Yardstick
from cvxsvm.floats.solutions import Solution, objective_factor
from cvxsvm.problem import Problem

VERIFIED, REFUTED, INCONCLUSIVE = "verified", "refuted", "inconclusive"


@dataclass(frozen=True)
class Check:
    """One statement. It holds when `residual`, relative to `scale`, is within `tolerance`.

    `rests_on` is "floats", or else "witness" or "theorem", which leave no residual to measure.
    """

    name: str
    statement: str
    scale: str
    residual: float
    tolerance: float
    status: str
    note: str = ""
    rests_on: str = "floats"

    @property
    def ok(self) -> bool:
        return self.status == VERIFIED

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, object]:
        """Plain data for `json`. A residual that could not be measured is None."""
        return asdict(self) | {"residual": self.residual if self.residual < math.inf else None}


class Verdict:
    """The base of a report, which is true only when it is "verified"."""

    checks: tuple[Check, ...]
    proven: bool
    refutation: object

    @property
    def verdict(self) -> str:
        if self.refutation is not None:
            return REFUTED
        return VERIFIED if self.proven and all(self.checks) else INCONCLUSIVE

    @property
    def ok(self) -> bool:
        return self.verdict == VERIFIED

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class Statement:
    text: str
    scale: str
    programs: tuple[str, ...]
    is_distance: bool = False  # ½‖w − w*‖² ≤ P − D, so a distance is known only to √tol

    def tolerance(self, tol: float) -> float:
        return math.sqrt(tol) if self.is_distance else tol


def statements(problem: Problem) -> dict[str, Statement]:
    """Those that apply to the problem's loss and intercept, in the order of a lecture."""
    primal, dual, both = ("soft_margin",), ("dual",), ("soft_margin", "dual")
    every = ("hard_margin",) * problem.is_hard + (*both, "hinge")
    classifier = "max(‖w*‖, 1/R) for w, and max(1, max |f*|) for f"
    found = {
        "equal_objectives": Statement("primal = dual = C·m·hinge", "the optimal value", every),
        "w_from_alpha": Statement("primal's w = dual's Σ α·y·x", "max(‖w*‖, 1/R)", both, True),
        "alpha_balance": Statement("Σ α·y = 0", "Σ α", dual),
        "slack_multipliers": Statement("C − α − r = 0, α ≥ 0, r ≥ 0", "the largest C·s", primal),
        "slack_is_hinge": Statement(
            "ξ = max(0, 1 − y·f(x))", "max(1, max |f*|)", primal, problem.is_squared
        ),
        "complementary_slackness": Statement(
            "α·(y·f(x) − 1 + ξ) = 0, r·ξ = 0", "the optimal value", primal
        ),
        "kkt_categories": Statement(
            "α and margin fit each category", "the largest α*, and max(1, max |f*|)", both, True
        ),
        "same_classifier": Statement("all forms give one w and b", classifier, every, True),
    }
    if problem.is_squared:
        found["slack_multipliers"] = Statement("2Cξ − α = 0, α ≥ 0", "the largest α*", primal)
    if problem.intercept == "penalized":
        found["alpha_balance"] = Statement("primal's b = dual's Σ α·y", "max(1, |b*|)", both, True)
    if problem.intercept == "none":
        del found["alpha_balance"]
    return found


def residuals(solution: Solution, problem: Problem, proven: Yardstick) -> dict[str, float]:
    """What can be measured on one solution alone, by the name of the check."""
    if solution.objective is None:
        return {"equal_objectives": math.inf}
    value, active = np.float64(proven.optimum.objective), problem.has_weight
    f = problem.y * solution.margins
    found = {
        "equal_objectives": abs(
            solution.objective * objective_factor(solution.name, problem) - value
        )
        / value,
        "same_classifier": max(proven.relative(solution.w - proven.w), proven.f_error(f)),
    }
    if solution.name == "dual":
        found["kkt_categories"] = _alpha_misfit(solution, problem, proven)
        if problem.intercept == "free":
            found["alpha_balance"] = abs(solution.alpha @ problem.y) / np.abs(solution.alpha).sum()
    if solution.name == "soft_margin":
        margins, xi, C = solution.margins[active], solution.xi[active], problem.costs[active]
        alpha, r = (
            np.zeros(len(C)) if v is None else v[active] for v in (solution.alpha, solution.r)
        )
        price, unit = (
            (2 * C * xi, proven.optimum.alpha.max()) if problem.is_squared else (C, C.max())
        )
        products = np.abs(alpha * (margins - 1 + xi)).sum(), np.abs(r * xi).sum()
        found |= {
            "slack_multipliers": np.max([np.abs(price - alpha - r), -alpha, -r]) / unit,
            "slack_is_hinge": np.abs(xi - np.maximum(0, 1 - margins)).max() / proven.f_unit,
            "complementary_slackness": max(products) / value,
            "kkt_categories": _margin_misfit(solution, problem, proven),
        }
    return {name: float(v) if v == v else math.inf for name, v in found.items()}


def between(
    primal: Solution, dual: Solution, problem: Problem, proven: Yardstick
) -> dict[str, float]:
    """What is measured between the primal and the dual, which were solved apart."""
    if primal.b is None or dual.b is None:
        return {}
    found = {"w_from_alpha": proven.relative(primal.w - dual.w)}
    if problem.intercept == "penalized":
        found["alpha_balance"] = abs(primal.b - dual.alpha @ problem.y) / max(
            1, abs(proven.optimum.b)
        )
    return found


def _alpha_misfit(dual: Solution, problem: Problem, proven: Yardstick) -> float:
    """α must be 0 beyond the proven margin and C short of it, whichever optimal α this is.

    A point a hair from the margin may have any α in a float solution, so each point counts with
    the lesser of its two distances from the rule.
    """
    active, optimum = problem.has_weight, proven.optimum
    alpha, unit = dual.alpha[active], optimum.alpha.max()
    beyond = (optimum.margins[active] - 1) / proven.f_unit
    due = np.where(beyond < 0, optimum.alpha[active], 0)
    outside_box = np.maximum(-alpha, alpha - problem.upper[active]) / unit
    return np.maximum(np.minimum(np.abs(alpha - due) / unit, np.abs(beyond)), outside_box).max()


def _margin_misfit(primal: Solution, problem: Problem, proven: Yardstick) -> float:
    """How far the primal's margins, moved to the middle b, are from their categories' ranges."""
    active, optimum = problem.has_weight, proven.optimum
    shift = np.median((problem.y * primal.margins)[active] - proven.f)
    margins = (primal.margins - problem.y * np.clip(shift, -proven.b_room, proven.b_room))[active]
    exact = optimum.margins[active]
    low = np.select([exact >= 1, exact >= 0], [1, 0], -np.inf)
    high = np.select([exact <= 0, exact <= 1], [0, 1], np.inf)
    return np.abs(margins - np.clip(margins, low, high)).max() / proven.f_unit
