"""What `verify` found."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from fractions import Fraction
from typing import Any

from cvxsvm.crosscheck.checks import INCONCLUSIVE, REFUTED, VERIFIED, Check
from cvxsvm.errors import NotSeparableError
from cvxsvm.problem import Problem
from cvxsvm.proof.optimum import Optimum, no_optimum
from cvxsvm.solving.numerical import Solution, worth
from cvxsvm.tables import Block, Shown, Table, show

SUMMARY = {
    VERIFIED: "the formulations agree with each other and with the optimum.",
    REFUTED: "a program differs from the SVM.",
    INCONCLUSIVE: "nothing contradicts the equivalence, but floats did not confirm it.",
}


@dataclass(frozen=True, repr=False, eq=False)
class Report(Shown):
    """The report is true only when its verdict is "verified".

    `witness` shows that no hard margin exists, where none does. `optimum` is None if the problem
    asked for one.
    """

    problem: Problem
    optimum: Optimum | None
    checks: tuple[Check, ...]
    solutions: dict[str, Solution]
    witness: NotSeparableError | None = None
    soft_C: Fraction | None = None  # for C = ∞: the C of the soft margin and the hinge form

    @property
    def verdict(self) -> str:
        statuses = {check.status for check in self.checks}
        return next(s for s in (REFUTED, INCONCLUSIVE, VERIFIED) if s in statuses)

    @property
    def ok(self) -> bool:
        return self.verdict == VERIFIED

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        """Plain data for `json`. A residual that could not be measured is None."""
        checks = [asdict(check) for check in self.checks]
        for check in checks:
            check["residual"] = check["residual"] if check["residual"] < float("inf") else None
        solutions = {
            name: {"solver": s.solver, "status": s.status, "objective": s.objective, "b": s.b}
            for name, s in self.solutions.items()
        }
        result = no_optimum(self.witness) if self.optimum is None else self.optimum.to_dict()
        return {"verdict": self.verdict, "checks": checks, "solutions": solutions, **result}

    def facts(self) -> list[tuple[str, str]]:
        proof = self.optimum.facts() if self.optimum else [("witness", str(self.witness))]
        return self.problem.facts() + proof

    def blocks(self) -> list[Block]:
        checks = [
            (c.name, c.statement, f"{c.residual:.0e}" if c.tolerance else "exact" * c.ok, c.status)
            for c in self.checks
        ]
        sentences = (s.rstrip(".") + "." for c in self.checks for s in c.note.split(". ") if s)
        summary = SUMMARY[self.verdict]
        if self.optimum is None and self.ok:
            summary = "no hard margin exists, and the witness proves it."
        return [
            Table(self.facts()),
            *([self._side_by_side(), *self.optimum.category_blocks()] if self.optimum else []),
            Table(checks, ("check", "statement", "residual", "status")),
            "\n".join([f"{self.verdict}: {summary}", *dict.fromkeys(sentences)]),
        ]

    def _side_by_side(self) -> Table:
        soft = self.problem.replace(C=self.soft_C) if self.soft_C else self.problem
        rows = []
        for name, s in self.solutions.items():
            label = {"hinge": "hinge × C·m"}.get(name, name.replace("_", " "))
            if name == "hard_margin" and not self.problem.is_hard:
                label += " (C = ∞)"
            if name == "hard_margin" and self.witness:
                rows.append(
                    [
                        label,
                        "none exists" if self.witness.proof == "exact" else "none found",
                        "",
                        "",
                    ]
                )
            elif s.objective is None:
                rows.append([label, s.status, "", ""])
            else:
                norm = float(s.w @ s.w) ** 0.5
                rows.append(
                    [label, show(s.objective * worth(name, soft)), show(norm, 5), show(s.b, 5)]
                )
        return Table(rows, ("solved by cvxpy", "objective", "‖w‖", "b"))
