"""What `verify` found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from typing import Any

from cvxsvm.crosscheck.checks import Check, Verdict
from cvxsvm.crosscheck.counterexample import Refutation
from cvxsvm.crosscheck.theorem import Theorem
from cvxsvm.display import category_blocks, optimum_facts, problem_facts
from cvxsvm.errors import NotSeparableError
from cvxsvm.floats.solutions import Solution, objective_factor
from cvxsvm.immutable import Immutable
from cvxsvm.optimum import Optimum, no_optimum
from cvxsvm.problem import Problem
from cvxsvm.tables import Block, Shown, Table, show


@dataclass(frozen=True, repr=False, eq=False)
class Report(Verdict, Immutable, Shown):
    """The report is true only when its verdict is "verified".

    `witness` shows that no hard margin exists, where none does. `optimum` is None if the problem
    asked for one. `proven` says that `theorem` holds for this report's own programs. If it does
    not, `refutation` may hold an exact counterexample. `causes` are measurements of the data that
    may explain why a float solver fell short.
    """

    problem: Problem
    optimum: Optimum | None
    checks: tuple[Check, ...]
    solutions: Mapping[str, Solution]
    witness: NotSeparableError | None = None
    soft_C: Fraction | None = None  # for C = ∞: the C of the soft margin and the hinge form
    _: KW_ONLY
    theorem: Theorem
    proven: bool
    refutation: Refutation | None
    causes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Plain data for `json`."""
        solutions = {
            name: {"solver": s.solver, "status": s.status, "objective": s.objective, "b": s.b}
            for name, s in self.solutions.items()
        }
        result = no_optimum(self.witness) if self.optimum is None else self.optimum.to_dict()
        return {
            "verdict": self.verdict,
            "proven": self.proven,
            "theorem": self.theorem.to_dict(),
            "refutation": None if self.refutation is None else self.refutation.to_dict(),
            "checks": [check.to_dict() for check in self.checks],
            "causes": list(self.causes),
            "solutions": solutions,
            **result,
        }

    def facts(self) -> list[tuple[str, str]]:
        proof = optimum_facts(self.optimum) if self.optimum else [("witness", str(self.witness))]
        return problem_facts(self.problem) + proof

    def blocks(self) -> list[Block]:
        checks = [(c.name, c.statement, _residual(c), c.status) for c in self.checks]
        return [
            Table(self.facts()),
            *self.theorem.summary(),
            *([self._side_by_side(), *category_blocks(self.optimum)] if self.optimum else []),
            Table(checks, ("check", "statement", "residual", "status")),
            "\n".join([f"{self.verdict}: {self._conclusion()}", *self._notes()]),
            *([] if self.refutation is None else self.refutation.blocks()),
        ]

    def _conclusion(self) -> str:
        if self.refutation is not None:
            return "a program differs from the SVM."
        if not self.proven:
            return "the programs were not proven equivalent, and no counterexample was found."
        lead = "the programs are proven equivalent for all data"
        if not self.ok:
            return f"{lead}, but floats did not confirm it here."
        if self.optimum is None:
            return f"{lead}.\nHere no hard margin exists, and the witness proves it."
        return f"{lead}, and cvxpy agrees."

    def _notes(self) -> list[str]:
        """Each sentence once. A refutation speaks for itself, and explains the other failures."""
        if self.refutation is not None:
            return []
        sentences = (s.rstrip(".") + "." for c in self.checks for s in c.note.split(". ") if s)
        return [*dict.fromkeys(sentences), *(f"Likely cause: {cause}" for cause in self.causes)]

    def _side_by_side(self) -> Table:
        soft = self.problem.replace(C=self.soft_C) if self.soft_C else self.problem
        rows = []
        for name, s in self.solutions.items():
            label = {"hinge": "hinge × C·m"}.get(name, name.replace("_", " "))
            if name == "hard_margin" and not self.problem.is_hard:
                label += " (C = ∞)"
            if name == "hard_margin" and self.witness:
                found = "none exists" if self.witness.proof == "exact" else "none found"
                rows.append([label, found, "", ""])
            elif s.objective is None:
                rows.append([label, s.status.replace("_", " "), "", ""])
            else:
                norm = float(s.w @ s.w) ** 0.5
                rows.append(
                    [
                        label,
                        show(s.objective * objective_factor(name, soft)),
                        show(norm, 5),
                        show(s.b, 5),
                    ]
                )
        return Table(rows, ("solved by cvxpy", "objective", "‖w‖", "b"))


def _residual(check: Check) -> str:
    if check.rests_on == "floats":
        return f"{check.residual:.0e}"
    return {"witness": "exact", "theorem": "theorem"}[check.rests_on] if check.ok else ""
