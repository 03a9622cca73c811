"""Which programs cvxpy solves for a problem, and what it answered."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

from cvxsvm.crosscheck import hard_margin
from cvxsvm.crosscheck.causes import likely_causes
from cvxsvm.crosscheck.checks import Check
from cvxsvm.crosscheck.compare import compare
from cvxsvm.crosscheck.runs import Run, Runner
from cvxsvm.errors import NotSeparableError
from cvxsvm.floats.distance import Yardstick
from cvxsvm.floats.solutions import NAMES, Solution
from cvxsvm.optimum import Optimum


@dataclass(frozen=True)
class Answers:
    """`runs` are the programs that must reach `optimum`. The squared hinge has no `hard`."""

    optimum: Optimum | None
    runs: dict[str, Run]
    hard: hard_margin.HardMargin | None
    soft_C: Fraction | None = None  # for C = ∞: the C of the soft margin and the hinge form

    @property
    def solutions(self) -> dict[str, Solution]:
        runs = (self.hard.runs if self.hard else {}) | self.runs
        return {name: runs[name].solution for name in NAMES if name in runs}

    @property
    def witness(self) -> NotSeparableError | None:
        return self.hard.witness if isinstance(self.hard, hard_margin.Overlapping) else None

    def checks(self, tol: float, proven: bool) -> list[Check]:
        """The checks that apply, in order. `proven` says whether the theorem holds."""
        checks = []
        if self.optimum is not None:
            problem = self.optimum.problem
            soft = problem.replace(C=self.soft_C, loss="hinge") if self.soft_C else problem
            checks += compare(self.runs, Yardstick(self.optimum), soft, tol)
        if self.hard is not None:
            checks.append(self.hard.check(tol, proven))
        return checks

    def causes(self) -> tuple[str, ...]:
        return () if self.optimum is None else likely_causes(self.optimum)


def answers_to(optimum: Optimum, runner: Runner) -> Answers:
    """Have cvxpy solve each program of the optimum's problem."""
    problem, proven = optimum.problem, Yardstick(optimum)
    if problem.is_hard:
        hard = hard_margin.separable(optimum, runner)
        runs = hard.runs | {"dual": runner.run("dual", problem, proven)}
        return Answers(optimum, runs, hard, hard.soft.exact.C)
    runs = {name: runner.run(name, problem, proven) for name in ("soft_margin", "dual", "hinge")}
    if problem.is_squared:  # no finite C makes the squared hinge a hard margin
        return Answers(optimum, runs, None)
    return Answers(optimum, runs, hard_margin.side_question(problem, runner))


def answers_without_optimum(witness: NotSeparableError, runner: Runner) -> Answers:
    """A hard margin was asked for and none exists, so that program is the only one to solve."""
    return Answers(None, {}, hard_margin.overlapping(witness, runner))
