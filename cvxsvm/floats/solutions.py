"""Solve one formulation with cvxpy, in a few frames if need be, and map the answer back."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np

from cvxsvm import formulations, progress, variants
from cvxsvm.errors import InputError
from cvxsvm.floats.frames import Frame, centred_features, frame_at, power_of_two, radius
from cvxsvm.floats.settings import DEFAULT, has_point, run, solver_name
from cvxsvm.formulations import Formulation
from cvxsvm.immutable import Immutable
from cvxsvm.problem import Problem, require_problem
from cvxsvm.rationals import Array
from cvxsvm.tables import Block, Shown, Table

Builder = Callable[[Problem], Formulation]
NAMES = ("hard_margin", "soft_margin", "dual", "hinge")
RETRY_WORK = 1e8  # for all the retries of one program: several seconds, in the units of `work`
LAST_RESORT_SECONDS = 2.0  # HiGHS is quick where it helps, and can take minutes where it does not


@dataclass(frozen=True, repr=False, eq=False)
class Solution(Immutable, Shown):
    """A float solver's answer to one program. Nothing about it is proven, `status` included.

    What the program lacks is None: the hinge form has no `alpha`, and only the soft margin has
    `r`, the multiplier of ξ ≥ 0. With no point found, all is None. Under a kernel, `w` is in the
    coordinates of `problem.features`.
    """

    name: str
    status: str
    solver: str
    objective: float | None = None
    w: Any = None
    b: float | None = None
    xi: Any = None
    alpha: Any = None
    r: Any = None
    margins: Any = field(default=None, repr=False)

    def blocks(self) -> list[Block]:
        names = ("name", "solver", "status", "objective", "w", "b", "alpha", "xi")
        return [Table([(k, getattr(self, k)) for k in names if getattr(self, k) is not None])]


@dataclass(frozen=True)
class Attempt:
    """One solve. The program's variables still hold the point, in the frame's coordinates."""

    frame: Frame
    formulation: Formulation
    solution: Solution


def builder(name: str, problem: Problem) -> Builder:
    return getattr(formulations if problem.is_textbook else variants, name)


def solve_formulation(build: Builder, problem: Problem, solver: str | None = None) -> Solution:
    """Solve a program such as `formulations.dual` on its own, in floats.

    Several scalings are tried, and the answer with the best recomputed gap is kept. With no
    `solver` named, Clarabel is used, and HiGHS on a small problem that defeats it.

    >>> solution = solve_formulation(formulations.dual, Problem([[0], [2]], [-1, 1]))
    >>> solution.alpha.round(6)
    array([0.5, 0.5])
    """
    require_problem(problem)
    if not callable(build):
        raise InputError("Pass the function itself, such as cvxsvm.formulations.dual, uncalled.")
    for name in NAMES:
        if build is getattr(formulations, name):
            build = builder(name, problem)
    build(problem)  # an InputError belongs to the problem as it was given
    tried: list[Solution] = []
    for attempt in attempts(build, problem, solver_name(solver)):
        tried.append(attempt.solution)
        best = min(tried, key=lambda s: _doubt(s, problem, tried))
        if _doubt(best, problem, tried) < 1e-10:
            break
    return best


def _doubt(solution: Solution, problem: Problem, tried: list[Solution]) -> float:
    """The relative gap between the primal value of (w, b) and the dual value of α."""
    if solution.objective is None:
        # Only a hard margin can fail to exist, and that word beats a point that is far off.
        believable = problem.is_hard and solution.status in (cp.INFEASIBLE, cp.UNBOUNDED)
        return 0.5 if believable else math.inf
    if solution.alpha is None:  # no multipliers, so trust the lowest value once it comes twice
        others = [s.objective for s in tried if s.objective is not None and s is not solution]
        rival = min(others, default=math.inf)
        return 2 if rival < solution.objective else 1 - solution.objective / (rival or math.inf)
    active, alpha = problem.has_weight, solution.alpha
    slack = np.maximum(0, 1 - solution.margins[active])
    total = np.abs(alpha).sum() or 1
    unmet = np.abs(alpha[active] @ (solution.margins[active] - 1 + slack)) / total
    price = 2 * problem.costs[active] * slack if problem.is_squared else problem.costs[active]
    paid = math.inf if problem.is_hard else np.abs(price - alpha[active]) @ slack / total
    # Small slacks can also be removed, by lengthening w. That is cheaper when C is huge.
    unmet += min(paid, slack.max() / max(1 - slack.max(), 1e-9))
    X = centred_features(problem)
    return float(unmet + np.sum((solution.w - (alpha * problem.y) @ X) ** 2) / total)


def attempts(build: Builder, problem: Problem, solver: str | None) -> Iterator[Attempt]:
    """Solve in one frame after another. No single scaling suits every problem.

    A small problem may try them all. A large one gets fewer retries, but always one.
    """
    most = 1 + max(1, int(RETRY_WORK / work(problem)))
    return itertools.islice(_every_attempt(build, problem, solver), most)


def work(problem: Problem) -> int:
    """Roughly what one solve costs: an interior-point step on m × d data takes m·d² products."""
    m, d = problem.features.shape
    return m * d * (min(m, d) + 20)


def _every_attempt(build: Builder, problem: Problem, solver: str | None) -> Iterator[Attempt]:
    R, C = np.float64(radius(problem)), problem.costs[problem.has_weight].mean()
    seen, size = set(), None  # the objective's size, as this program's earlier attempts found it
    plans = [(plan, solver or DEFAULT) for plan in PLANS]
    if solver is None and problem.features.size <= 20_000 and "HIGHS" in cp.installed_solvers():
        plans.append((lambda R, C, size: (R, 1), "HIGHS"))  # an active set does not mind a huge C
    for plan, name in plans:
        with np.errstate(all="ignore"):
            scale, weight = plan(R, C, size or min(C, 1 / R**2))
        if problem.intercept == "penalized":  # scaling x would change the price of b
            scale, weight = 1.0, weight * scale * scale
        if not (0 < scale < math.inf and 0 < weight < math.inf):
            continue
        scale, weight = power_of_two(scale), power_of_two(weight)
        if (scale, weight, name) in seen or (frame := frame_at(problem, scale)) is None:
            continue
        seen.add((scale, weight, name))
        seconds = None if name == (solver or DEFAULT) else LAST_RESORT_SECONDS
        attempt = attempt_in(frame, build, name, weight, seconds)
        if attempt.solution.objective:
            size = abs(
                attempt.solution.objective * objective_factor(attempt.solution.name, problem)
            )
        yield attempt
    if not seen:
        yield attempt_in(Frame(problem), build, solver or DEFAULT)


# Each plan gives the scale of x and a weight for the objective. The first nearly always works.
PLANS: list[Callable[[float, float, float], tuple[float, float]]] = [
    lambda R, C, size: (min(max(C**-0.5, R / 100), R), 1),  # x and C both moderate
    lambda R, C, size: (size**-0.5, 1),  # the objective near 1
    lambda R, C, size: (R, 1 / (size * R * R)),  # the radius and the objective near 1
    lambda R, C, size: (C**-0.5, 1),  # C near 1, however small it was
    lambda R, C, size: ((1e21 / C) ** 0.5, 1e-13 * C * R * R),  # Clarabel ignores bounds past 1e20
    lambda R, C, size: (R / 1e6, 1e4),  # a margin far narrower than the data
    lambda R, C, size: (R / 1e3, 1e18 / (size * R * R)),
]


def objective_factor(name: str, problem: Problem) -> float:
    """The factor that puts a program's objective on the primal's scale: C·m for the hinge form."""
    return problem.C * len(problem.y) if name == "hinge" else 1.0


def attempt_in(
    frame: Frame,
    build: Builder,
    solver: str,
    weight: float = 1,
    seconds: float | None = None,
    **settings: Any,
) -> Attempt:
    """One solve. The default time limit is far more than it needs, and only stops a stall."""
    seconds = seconds or 20 + work(frame.problem) / 1e6
    formulation = build(frame.view)
    name, program = formulation.name, formulation.program
    progress.report(f"{solver} is solving the {name.replace('_', ' ')} program")
    weight *= objective_factor(name, frame.view)
    weighted = cp.Problem(weight * program.objective, program.constraints)
    status = run(weighted, solver, seconds=seconds, **settings)
    values = {}
    if has_point(status):
        with np.errstate(all="ignore"):
            values = _read(frame, formulation, weight)
        if not all(np.isfinite(v).all() for v in values.values() if v is not None):
            status, values = "solver_error", {}
    return Attempt(frame, formulation, Solution(name, status, solver, **values))


def _read(frame: Frame, formulation: Formulation, weight: float) -> dict[str, Any]:
    view, problem, s = frame.view, frame.problem, frame.scale
    found: dict[str, Array] = {
        name: constraint.dual_value / weight
        for name, constraint in formulation.multipliers.items()
        if constraint.dual_value is not None
    }
    found |= {name: variable.value for name, variable in formulation.program.var_dict.items()}
    alpha, r, b = found.get("alpha"), found.get("r"), float(found.get("b", 0))
    if "w" in found:
        w = found["w"]
        f = view.features @ w + b
    else:
        c = found["alpha"] * view.y
        w, b = c @ view.features, c.sum() if view.intercept == "penalized" else b
        f = (view.X @ w if view.is_linear else view.gram @ c) + b
    w, b = w / s, float(b - (w / s) @ frame.origin)
    margins = problem.y * (problem.features @ w + b)
    margins[frame.rows] = view.y * f  # these lose no digits to an offset
    xi = found["xi"] if "xi" in formulation.program.var_dict else np.maximum(0, 1 - view.y * f)
    value = formulation.program.objective.value * objective_factor(formulation.name, view) / s**2
    return {
        "objective": float(value / objective_factor(formulation.name, problem)),
        "w": w,
        "b": b,
        "margins": margins,
        "xi": frame.spread(xi),
        "alpha": None if alpha is None else frame.spread(alpha) / s**2,
        "r": None if r is None else frame.spread(r) / s**2,
    }
