"""`verify` for several classes: the ordinary cross-check of each pair."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cvxsvm.crosscheck.checks import INCONCLUSIVE, REFUTED, VERIFIED
from cvxsvm.crosscheck.report import Report
from cvxsvm.dispatch import verify_model
from cvxsvm.immutable import Immutable
from cvxsvm.relatives.one_vs_one import OneVsOne, Pair, naming, pair_dict, pair_name
from cvxsvm.tables import Block, Shown, Table, count, show


@dataclass(frozen=True, repr=False, eq=False)
class PairsReport(Immutable, Shown):
    """`pairs[a, b]` is that pair's report, and the verdict is the worst of theirs."""

    problem: OneVsOne
    pairs: Mapping[Pair, Report]

    @property
    def proven(self) -> bool:
        return all(report.proven for report in self.pairs.values())

    @property
    def verdict(self) -> str:
        verdicts = (report.verdict for report in self.pairs.values())
        return min(verdicts, key=(REFUTED, INCONCLUSIVE, VERIFIED).index)

    @property
    def ok(self) -> bool:
        return self.verdict == VERIFIED

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        pairs = [pair_dict(self.problem, p) | report.to_dict() for p, report in self.pairs.items()]
        return {
            "model": self.problem.model,
            "verdict": self.verdict,
            "proven": self.proven,
            "pairs": pairs,
        }

    def blocks(self) -> list[Block]:
        rows = [
            (pair_name(pair), show(r.optimum.objective) if r.optimum else "none", r.verdict)
            for pair, r in self.pairs.items()
        ]
        head = [Table(self.problem.facts()), Table(rows, ("pair", "optimum", "verdict"))]
        if self.ok:
            return [*head, f"verified: each of {count(len(rows), 'pair')} passes its cross-check."]
        pair = next(pair for pair, r in self.pairs.items() if r.verdict == self.verdict)
        lead = f"{self.verdict}: see {pair_name(pair)}, whose report counts its own rows alone."
        return [*head, lead, *self.pairs[pair].blocks()]


@verify_model.register
def verify_pairs(problem: OneVsOne, solver: str | None, tol: float) -> PairsReport:
    reports = {}
    for pair, binary in problem.pairs.items():
        with naming(pair):
            reports[pair] = verify_model(binary, solver, tol)
    return PairsReport(problem, reports)
