"""Running something on many cases, and boiling its failures down to one counterexample."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from cvxsvm import progress
from cvxsvm.display import problem_facts
from cvxsvm.immutable import Immutable
from cvxsvm.oracle.cases import Case
from cvxsvm.oracle.diagnosis import Diagnosis
from cvxsvm.oracle.reproduction import problem_code
from cvxsvm.oracle.shrink import is_flat, shrink
from cvxsvm.problem import Problem
from cvxsvm.tables import Block, Code, Shown, Table, count

FEW = 8  # points in a counterexample that can be worked by hand


class Outcome(Protocol):
    """An `Audit`, or a `Failure`."""

    @property
    def ok(self) -> bool: ...
    @property
    def error(self) -> float: ...
    @property
    def diagnoses(self) -> tuple[Diagnosis, ...]: ...
    def blocks(self) -> list[Block]: ...


@dataclass(frozen=True, repr=False)
class Failure(Shown):
    """There was no answer to audit."""

    problem: Problem
    diagnoses: tuple[Diagnosis, ...]
    ok: bool = False
    error: float = float("inf")

    @classmethod
    def raised(cls, problem: Problem, error: BaseException) -> Failure:
        name = type(error).__name__
        return cls(problem, (Diagnosis("raised", f"It raised {name}: {error}", (name,)),))

    def __bool__(self) -> bool:
        return False

    def blocks(self) -> list[Block]:
        code = problem_code(self.problem)
        paste: list[Block] = ["To reproduce:", Code(code)] if code else []
        return [Table(problem_facts(self.problem)), *map(str, self.diagnoses), *paste]


@dataclass(frozen=True, repr=False, eq=False)
class Survey(Immutable, Shown):
    """True when every case passed, or was expected to fail. `results` is by case name.

    `diagnoses` are those of `counterexample`, which has the commonest fault among the failures.
    """

    results: Mapping[str, Outcome]
    expected: Mapping[str, str]
    counterexample: Problem | None = None
    outcome: Outcome | None = None

    @property
    def failed(self) -> list[str]:
        return [name for name, r in self.results.items() if not r.ok and name not in self.expected]

    @property
    def ok(self) -> bool:
        return not self.failed

    def __bool__(self) -> bool:
        return self.ok

    @property
    def diagnoses(self) -> tuple[Diagnosis, ...]:
        return () if self.outcome is None else self.outcome.diagnoses

    def blocks(self) -> list[Block]:
        rows = []
        for name, result in self.results.items():
            verdict, why = "pass", ""
            if name in self.expected:
                verdict, why = "xpass" if result.ok else "xfail", self.expected[name]
            elif not result.ok:
                verdict, why = "FAIL", ", ".join(_codes(result))
            rows.append((name, verdict, f"{result.error:.2g}", why))
        passed = sum(result.ok for result in self.results.values())
        summary = f"{passed} of {count(len(rows), 'case')} passed."
        return [Table(rows, ("case", "result", "error", "diagnosis")), summary, *self.review()]

    def review(self) -> list[Block]:
        if self.outcome is None or self.counterexample is None:
            return []
        points = count(len(self.counterexample.y), "point")
        return [f"A counterexample of {points}:", *self.outcome.blocks()]


def survey(
    judge: Callable[[Problem], Outcome], chosen: list[Case], expected: Mapping[str, str]
) -> Survey:
    results = {}
    for case in chosen:
        progress.report(f"case {case.name}")
        results[case.name] = judge(case.problem)
    failures = [
        (c.problem, results[c.name])
        for c in chosen
        if not results[c.name].ok and c.name not in expected
    ]
    if not failures:
        return Survey(results, dict(expected))

    # On a few points many faults look alike. So find the commonest, and keep it while shrinking.
    codes = Counter(_codes(outcome) for _, outcome in failures).most_common(1)[0][0]
    failures = [failure for failure in failures if _codes(failure[1]) == codes]
    votes = Counter(cause for _, outcome in failures for cause in _causes(outcome))

    def merit(failure: tuple[Problem, Outcome]) -> tuple[float, bool, tuple[int, ...]]:
        """First a failure that shows the commonest cause with no rival, then a small one."""
        support = [votes[cause] for cause in _causes(failure[1])] or [0]
        return -sum(support) / len(support), is_flat(failure[0]), failure[0].X.shape

    shrunk = []
    for problem, outcome in sorted(failures, key=merit)[:3]:
        shrunk.append(_shrunk(judge, problem, outcome))
        if len(shrunk[-1][0].y) <= FEW:
            break
    return Survey(results, dict(expected), *min(shrunk, key=lambda failure: len(failure[0].y)))


def _shrunk(
    judge: Callable[[Problem], Outcome], problem: Problem, first: Outcome
) -> tuple[Problem, Outcome]:
    # The outcome is kept, since a solver that draws random numbers may not repeat it.
    last = first

    def shows_fault(simpler: Problem) -> bool:
        nonlocal last
        outcome = judge(simpler)
        # A fault that has shrunk to the edge of the tolerance makes a poor example.
        if (
            outcome.ok
            or outcome.error < min(first.error / 2, 0.1)
            or _causes(outcome) != _causes(first)
        ):
            return False
        last = outcome
        return True

    return shrink(problem, shows_fault), last


def _codes(outcome: Outcome) -> tuple[str, ...]:
    return tuple(diagnosis.code for diagnosis in outcome.diagnoses)


def _causes(outcome: Outcome) -> tuple[object, ...]:
    return tuple((d.code, cause) for d in outcome.diagnoses for cause in d.causes or [""])
