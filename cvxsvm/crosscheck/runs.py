"""Having cvxpy solve one program, and measuring its answer against the proven optimum."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from cvxsvm.crosscheck.checks import residuals, statements
from cvxsvm.floats.distance import Yardstick
from cvxsvm.floats.frames import Frame, frame_at, power_of_two, radius
from cvxsvm.floats.settings import DEFAULT, EAGER_TO_STOP, NOT_DCP
from cvxsvm.floats.solutions import Builder, Solution, attempt_in, attempts, builder
from cvxsvm.formulations import Formulation
from cvxsvm.problem import Problem

BROKEN = "broken"  # a status of ours: the program could not be built, or its answer not read


@dataclass(frozen=True)
class Run:
    """One program's best solution, and its residuals by check. `error` is what its code raised."""

    solution: Solution
    residuals: dict[str, float]
    error: str | None = None

    @property
    def is_faulty(self) -> bool:
        """Whether the program itself failed, so that no solver is to blame."""
        return self.solution.status in (BROKEN, NOT_DCP)

    def shortfall(self) -> str:
        """A sentence for the note of a check that this run failed."""
        name, status = self.solution.name, self.solution.status
        if status == BROKEN:
            return f"The program {name} could not be run ({self.error})."
        if status == NOT_DCP:
            return f"cvxpy refused {name}, which breaks its rules for convex programs (DCP)."
        return f"{self.solution.solver} fell short on {name} (it said {status})."


def shortfalls(runs: Iterable[Run]) -> str:
    return " ".join(run.shortfall() for run in runs)


class Runner:
    """Solves the programs of one call of `verify`, and keeps each one for the theorem to read."""

    def __init__(self, solver: str | None, tol: float) -> None:
        self.solver, self.tol = solver, tol
        self.built: list[tuple[Problem, Formulation]] = []
        self.built_all = True  # False once a program's code has raised

    def run(self, name: str, problem: Problem, proven: Yardstick) -> Run:
        """Try one scaling after another, until an answer agrees with the proven optimum."""
        allowed = {check: s.tolerance(self.tol) for check, s in statements(problem).items()}

        def badness(run: Run) -> float:
            return max(value / allowed[check] for check, value in run.residuals.items())

        tried = []
        try:
            for attempt in attempts(self._recording(name, problem), problem, self.solver):
                tried.append(Run(attempt.solution, residuals(attempt.solution, problem, proven)))
                # Half the tolerance, since some checks add the errors of two programs.
                if badness(tried[-1]) < 0.5 or tried[-1].is_faulty:
                    break
        except Exception as error:  # a program under test may raise anything
            return self._broken(name, error)
        return min(tried, key=badness)

    def run_infeasible(self, hard: Problem) -> Run:
        """Solve a hard margin that a witness rules out. Once is enough, as no point is sought."""
        solver = self.solver or DEFAULT
        scale = 1.0 if hard.intercept == "penalized" else power_of_two(radius(hard))
        frame, settings = frame_at(hard, scale) or Frame(hard), EAGER_TO_STOP.get(solver, {})
        try:
            attempt = attempt_in(frame, self._recording("hard_margin", hard), solver, **settings)
        except Exception as error:
            return self._broken("hard_margin", error)
        return Run(attempt.solution, {})

    def _recording(self, name: str, problem: Problem) -> Builder:
        """The builder of that name, with each program that it makes added to `built`."""

        def build(view: Problem) -> Formulation:
            formulation = builder(name, problem)(view)
            self.built.append((view, formulation))
            return formulation

        return build

    def _broken(self, name: str, error: Exception) -> Run:
        self.built_all = False
        solution = Solution(name, BROKEN, self.solver or DEFAULT)
        return Run(solution, {"equal_objectives": math.inf}, f"{type(error).__name__}: {error}")
