"""Solving one program, and holding its answer against the proven optimum."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from cvxsvm.crosscheck import refutation
from cvxsvm.crosscheck.checks import INCONCLUSIVE, REFUTED, VERIFIED, residuals, statements
from cvxsvm.problem import Problem
from cvxsvm.proof.distance import Yardstick
from cvxsvm.solving.frames import Frame
from cvxsvm.solving.numerical import Solution, attempt_in, attempts, builder
from cvxsvm.solving.settings import DEFAULT


@dataclass(frozen=True)
class Run:
    """One program's best solution, its residuals by check, and any proof that it is wrong."""

    solution: Solution
    residuals: dict[str, float]
    contradiction: str | None = None


@dataclass(frozen=True)
class Runner:
    solver: str | None
    tol: float

    def run(self, name: str, problem: Problem, proven: Yardstick, once: bool = False) -> Run:
        """Try scalings until one agrees with the proof. Each is searched for a contradiction."""
        build, solver = builder(name, problem), self.solver or DEFAULT
        allowed = {check: s.tolerance(self.tol) for check, s in statements(problem).items()}

        def badness(run: Run) -> float:
            return max(value / allowed[check] for check, value in run.residuals.items())

        # The program as given comes first, so that no change of coordinates can hide a fault.
        wrong = refutation.at_the_optimum(build, Frame(problem), proven)
        tried, first = [], None
        for attempt in attempts(build, problem, self.solver):
            first = first or attempt.frame
            tried.append(Run(attempt.solution, residuals(attempt.solution, problem, proven)))
            wrong = wrong or refutation.by_a_better_point(attempt, proven)
            if wrong or once or badness(tried[-1]) < 0.5:
                break
        assert first is not None
        best = min(tried, key=badness)
        if badness(best) > 1 or first.origin.any():
            wrong = wrong or refutation.at_the_optimum(build, first, proven)
        if badness(best) > 1 and not once:
            wrong = wrong or refutation.inside_a_box(build, first, proven, solver)
        if not wrong and not problem.active.all():  # the frames leave out the rows of weight 0
            as_given = attempt_in(Frame(problem), build, solver)
            wrong = refutation.by_a_better_point(as_given, proven)
        return Run(best.solution, best.residuals, wrong if _can_refute(problem, proven) else None)


def _can_refute(problem: Problem, proven: Yardstick) -> bool:
    """The allowances for rounding assume that no square overflows or underflows."""
    sizes = [proven.optimum.alpha.max(), *([] if problem.is_hard else [problem.costs.max()])]
    return proven.optimum.is_narrow and all(1e-140 < size < 1e140 for size in sizes)


def judge(holds: bool, runs: dict[str, Run], blamed: Iterable[str]) -> tuple[str, str]:
    """A check's status and its note. A failure alone is inconclusive: refuting takes a proof."""
    wrong = [f"{k} is wrong: {run.contradiction}." for k, run in runs.items() if run.contradiction]
    if wrong:
        return REFUTED, " ".join(wrong)
    if holds:
        return VERIFIED, ""
    short = [runs[name].solution for name in blamed]
    notes = [f"{s.solver} fell short on {s.name} (it said {s.status})." for s in short]
    return INCONCLUSIVE, " ".join(notes)
