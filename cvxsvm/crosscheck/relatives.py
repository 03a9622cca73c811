"""`verify` for a relative: derive the dual, have cvxpy solve both programs, and compare."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache

import cvxpy as cp
import numpy as np

from cvxsvm import limits
from cvxsvm.crosscheck.checks import INCONCLUSIVE, REFUTED, VERIFIED, Check
from cvxsvm.crosscheck.relatives_report import Answer, Counterexample, RelativeReport
from cvxsvm.crosscheck.steps import Step
from cvxsvm.dispatch import solve, verify_model
from cvxsvm.errors import InputError
from cvxsvm.floats.settings import DEFAULT, has_point, run
from cvxsvm.programs.solving import solve_exactly
from cvxsvm.rationals import Array, to_float
from cvxsvm.relatives import SVR, NuSVC, NuSVR, OneClass, nu_svc, nu_svr, one_class, svr
from cvxsvm.relatives.base import Relative
from cvxsvm.relatives.optimum import RelativeOptimum
from cvxsvm.symbolic import builders
from cvxsvm.symbolic.comparison import differences
from cvxsvm.symbolic.derive import derive
from cvxsvm.tables import show

Builder = Callable[..., cp.Problem]
MODULES = {"svr": svr, "nu_svr": nu_svr, "nu_svc": nu_svc, "one_class": one_class}


@verify_model.register
def verify_relative(problem: Relative, solver: str | None, tol: float) -> RelativeReport:
    limits.require_verifiable(len(problem.X), problem.X.shape[1], problem.kernel.name)
    primal, dual = MODULES[problem.model].primal, MODULES[problem.model].dual

    # 1. The proven optimum, and 2. cvxpy's own answer to each program.
    optimum, numbers = solve(problem), problem.builder_arguments()
    answers = {
        name: _answer(builder(**numbers), solver or DEFAULT)
        for name, builder in (("primal", primal), ("dual", dual))
    }

    # 3. The theorem, on the builders of those programs. A slip that both share would leave them
    # each other's dual, so a counterexample is looked for even if it holds.
    theorem = duality_step(primal, dual)
    refutation = counterexample(problem.model, primal, dual)
    proven = theorem.ok and refutation is None

    # 4. The comparison. Floats can leave a check open, but only a counterexample refutes.
    with np.errstate(all="ignore"):
        checks = _checks(optimum, answers, tol)
    if refutation is not None:
        checks[0] = replace(checks[0], status=REFUTED, note=refutation.message)
    return RelativeReport(problem, optimum, tuple(checks), answers, theorem, proven, refutation)


@cache
def duality_step(primal: Builder, dual: Builder) -> Step:
    """Whether the dual that is derived from `primal` is `dual`, term by term, for all data."""
    step = Step("dual", "The primal's Lagrangian dual is the dual program", ("primal", "dual"))
    try:
        derived = derive(primal).duality
        symbols = builders.parameters(dual)
        (literal,) = builders.read_builder(lambda data: [builders.call(dual, data)], symbols)
    except InputError as reason:
        return replace(step, faults=(str(reason),))
    found = differences(literal, derived.dual)
    faults = [difference.words("the dual program's", "the derived dual") for difference in found]
    if derived.primal.maximise or not literal.maximise:
        faults.append("the primal should be minimised, and the dual maximised")
    return replace(step, shown=(derived, derived.dual), faults=tuple(faults))


def _small_problems(model: str) -> list[Relative]:
    """The weights sum to 8 and each ν is a power of 2, so the programs' floats are exact."""
    X, s = [[0, 1], [1, 3], [2, 0], [4, 1], [3, 3]], [1, 2, 1, 3, 1]
    t, y, far = [1, -2, 0, 5, 2], [-1, -1, -1, 1, 1], [[x + 3, z - 5] for x, z in X]
    problems: dict[str, list[Relative]] = {
        "svr": [SVR(X, t, C, 0.5, sample_weight=s) for C in (0.25, 4)],
        "nu_svr": [NuSVR(X, t, C, nu, sample_weight=s) for C, nu in ((0.25, 0.5), (4, 0.25))],
        "nu_svc": [NuSVC(X, y, nu, sample_weight=s) for nu in (0.5, 1)],
        "one_class": [OneClass(Z, nu, sample_weight=s) for Z, nu in ((X, 0.5), (far, 0.25))],
    }
    return problems[model]


@cache
def counterexample(model: str, primal: Builder, dual: Builder) -> Counterexample | None:
    """A small problem on which a program's exact value is not the model's proven optimum."""
    for problem in _small_problems(model):
        expected = solve(problem).exact.objective
        for name, builder in (("primal", primal), ("dual", dual)):
            try:
                found = solve_exactly(builder(**problem.builder_arguments()))
            except InputError:  # it is no convex quadratic program, so this shows nothing
                continue
            if found.status != "optimal" or found.value != expected:
                outcome = f"has the value {found.value}" if found.status == "optimal" else None
                message = (
                    f"On these points the {name} program {outcome or f'is {found.status}'}, "
                    f"but the optimum of the {problem.title} is {show(expected, 17)}."
                )
                return Counterexample(name, message, problem)
    return None


def _answer(program: cp.Problem, solver: str) -> Answer:
    status = run(program, solver)
    if not has_point(status):
        return Answer(solver, status, None, {}, math.inf)
    values = {variable.name(): np.asarray(variable.value) for variable in program.variables()}
    violation = np.max([np.max(constraint.violation()) for constraint in program.constraints])
    return Answer(solver, status, float(program.objective.value), values, float(violation))


@dataclass(frozen=True)
class _Yardstick:
    """The optimum on the rounded features that cvxpy was given, and the sizes to measure by."""

    optimum: RelativeOptimum
    numbers: Mapping[str, Array | float]

    def w_of(self, alpha: Array, alpha_star: Array | float) -> Array:
        return ((alpha - alpha_star) * self.numbers.get("y", 1)) @ self.numbers["X"]

    @property
    def w(self) -> Array:
        rows, alpha = self.optimum.problem.has_weight, self.optimum.alpha
        return self.w_of(alpha[rows], getattr(self.optimum, "alpha_star", 0 * alpha)[rows])

    @property
    def radius(self) -> float:
        return float(np.linalg.norm(self.numbers["X"], axis=1).max()) or 1.0

    @property
    def value(self) -> float:
        """|optimum|; or where that is 0, the size of the objective's terms."""
        if "t" not in self.numbers:
            return abs(self.optimum.objective) or self.radius**2
        cost = self.numbers["C"] * np.sum(self.numbers["s"] * np.abs(self.numbers["t"]))
        return abs(self.optimum.objective) or float(cost) or 1.0

    @property
    def length(self) -> float:
        return math.sqrt(2 * self.value)

    @property
    def height(self) -> float:
        """The size of w·x and of t."""
        return self.radius * self.length + float(np.abs(self.numbers.get("t", 0)).max())

    @property
    def mass(self) -> float:
        """Σ α; or where that is 0, the bound on an α."""
        total = np.sum(self.optimum.alpha + getattr(self.optimum, "alpha_star", 0))
        return float(total) or to_float(self.optimum.problem.price)

    def offset_error(self, values: Mapping[str, Array]) -> float:
        errors = []
        for name in self.optimum.offsets:
            low, high = getattr(self.optimum, f"{name}_interval")
            errors.append(abs(values[name] - np.clip(values[name], low, high)))
        return float(np.max(errors) / self.height)


def _checks(optimum: RelativeOptimum, answers: Mapping[str, Answer], tol: float) -> list[Check]:
    stick = _Yardstick(optimum, optimum.problem.builder_arguments())
    primal, dual = answers["primal"], answers["dual"]

    def check(
        name: str, statement: str, scale: str, tolerance: float, measure: Callable[[], float]
    ) -> Check:
        try:
            residual, note = float(measure()), ""
        except (KeyError, TypeError):  # there is no point, or it lacks a variable
            residual = math.inf
            note = f"cvxpy's status is {primal.status} for the primal, {dual.status} for the dual"
        if not optimum.is_narrow:
            note = "The optimum's enclosure is too wide to compare with"
        status = VERIFIED if residual <= tolerance and not note else INCONCLUSIVE
        if status == INCONCLUSIVE and not note:
            note = "cvxpy's answer is not within the tolerance. Try another solver, or a larger tol"
        return Check(name, statement, scale, residual, tolerance, status, note)

    def objectives() -> float:
        values = np.array([primal.objective, dual.objective])
        return np.abs(values - optimum.objective).max() / stick.value

    def violation() -> float:
        return np.max([primal.violation / stick.height, dual.violation / stick.mass])

    def w_distance() -> float:
        from_dual = stick.w_of(dual.values["alpha"], dual.values.get("alpha*", 0.0))
        distances = [np.linalg.norm(w - stick.w) for w in (primal.values["w"], from_dual)]
        return np.max(distances) / stick.length

    def offsets() -> float:
        return stick.offset_error(primal.values)

    root = math.sqrt(tol)  # ½‖w − w*‖² is at most the gap, so a distance is known only to √tol
    names, height = " and ".join(optimum.offsets), "the size of w·x and of t"
    return [
        check("equal_objectives", "primal = dual = optimum", "the optimal value", tol, objectives),
        check("feasibility", "each constraint holds", f"{height}; Σ α", tol, violation),
        check("w_from_alpha", "primal's w = dual's w = w*", "√(2·|optimum|)", root, w_distance),
        check("intervals", f"primal's {names} in range", height, root, offsets),
    ]
