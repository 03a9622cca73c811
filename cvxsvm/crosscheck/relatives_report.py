"""What `verify` found for one of the SVM's relatives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxsvm.crosscheck.checks import Check, Verdict
from cvxsvm.crosscheck.steps import Step
from cvxsvm.immutable import Immutable
from cvxsvm.rationals import Array
from cvxsvm.relatives.base import Relative
from cvxsvm.relatives.display import category_table, optimum_facts, problem_facts
from cvxsvm.relatives.optimum import RelativeOptimum
from cvxsvm.tables import Block, Shown, Table, show


@dataclass(frozen=True, eq=False)
class Answer(Immutable):
    """cvxpy's answer to one program. `values` has its variables by name, if it found a point."""

    solver: str
    status: str
    objective: float | None
    values: Mapping[str, Array]
    violation: float


@dataclass(frozen=True)
class Counterexample:
    """`program` is not the model on `counterexample`, as exact arithmetic shows."""

    program: str
    message: str
    counterexample: Relative

    def to_dict(self) -> dict[str, Any]:
        numbers = self.counterexample.builder_arguments()
        data = {name: np.asarray(value).tolist() for name, value in numbers.items()}
        return {"program": self.program, "message": self.message, "counterexample": data}

    def blocks(self) -> list[Block]:
        data = self.to_dict()["counterexample"]
        return [self.message, Table([(name, str(value)) for name, value in data.items()])]


@dataclass(frozen=True, repr=False, eq=False)
class RelativeReport(Verdict, Immutable, Shown):
    """It is true only when "verified". `proven` says that the programs are each other's dual."""

    problem: Relative
    optimum: RelativeOptimum
    checks: tuple[Check, ...]
    solutions: Mapping[str, Answer]
    theorem: Step
    proven: bool
    refutation: Counterexample | None

    def to_dict(self) -> dict[str, Any]:
        """Plain data for `json`."""
        solutions = {
            name: {"solver": answer.solver, "status": answer.status, "objective": answer.objective}
            for name, answer in self.solutions.items()
        }
        return {
            "verdict": self.verdict,
            "proven": self.proven,
            "theorem": {"ok": self.theorem.ok, "faults": list(self.theorem.faults)},
            "refutation": None if self.refutation is None else self.refutation.to_dict(),
            "checks": [check.to_dict() for check in self.checks],
            "solutions": solutions,
            **self.optimum.to_dict(),
        }

    def blocks(self) -> list[Block]:
        solved = [(name, show(a.objective), a.status) for name, a in self.solutions.items()]
        checks = [(c.name, c.statement, f"{c.residual:.0e}", c.status) for c in self.checks]
        notes = [] if self.refutation else [f"{c.note}." for c in self.checks if c.note]
        faults = [f"The proof fails: {fault}" for fault in self.theorem.faults]
        return [
            Table(problem_facts(self.problem) + optimum_facts(self.optimum)),
            Table(solved, ("solved by cvxpy", "objective", "status")),
            category_table(self.optimum),
            Table(checks, ("check", "statement", "residual", "status")),
            "\n".join([f"{self.verdict}: {self._conclusion()}", *faults, *dict.fromkeys(notes)]),
            *([] if self.refutation is None else self.refutation.blocks()),
        ]

    def _conclusion(self) -> str:
        if self.refutation is not None:
            return f"a program differs from the {self.problem.title}."
        if not self.proven:
            return "the programs were not proven dual, and no counterexample was found."
        lead = "the programs are proven each other's dual for all data"
        if not self.ok:
            return f"{lead}, but floats did not confirm it here."
        return f"{lead}, and cvxpy's answers agree here."
