"""What `check_steps` found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

import numpy as np

from cvxsvm.core.result import Block, Result, Table, Verdict
from cvxsvm.core.text import show
from cvxsvm.derivation.steps.step_cases import Data

Proof = Literal["all data", "exact cases", "float cases"]
EVIDENCE: dict[Proof, str] = {  # strongest first
    "all data": "for all data",
    "exact cases": "exactly, on small cases",
    "float cases": "to within rounding, on small cases",
}
TITLES = {
    "lagrangian": "Lagrangian",
    "stationarity": "Stationarity",
    "dual": "Dual",
    "slackness": "Complementary slackness",
}


@dataclass(frozen=True, eq=False, repr=False)
class Counterexample(Result):
    """The builder's arguments, what goes wrong on them, and the variables' values if it matters."""

    data: Data
    fact: str
    point: Mapping[str, tuple[Fraction, ...]] = field(default_factory=dict)

    def blocks(self) -> list[Block]:
        arrays = {name: np.asarray(v) for name, v in self.data.items() if np.ndim(v)}
        numbers = ", ".join(f"{k} = {show(v)}" for k, v in self.data.items() if k not in arrays)
        blocks: list[Block] = [f"Counterexample, with {numbers}:" if numbers else "Counterexample:"]
        for length in dict.fromkeys(map(len, arrays.values())):  # a second set has its own table
            columns = {name: array for name, array in arrays.items() if len(array) == length}
            blocks.append(Table(list(zip(*columns.values())), list(columns)))
        blocks.append(self.fact)
        if self.point:
            blocks.append(Table([(k, ", ".join(map(show, v))) for k, v in self.point.items()]))
        return blocks


@dataclass(frozen=True)
class Finding:
    """One step's verdict. `message` says how it was read, what is wrong, or how to write it."""

    verdict: str
    message: str
    proof: Proof | None = None
    counterexample: Counterexample | None = None
    code: Literal["incomplete", "partial"] | None = None  # what is amiss is in no one term

    def line(self) -> str:
        if self.proof:
            return f"right {EVIDENCE[self.proof]}. {self.message}"
        return f"{'wrong' if self.verdict == 'refuted' else 'not judged'}. {self.message}"


def right(message: str, is_rounded: bool) -> Finding:
    return Finding("verified", message, "float cases" if is_rounded else "exact cases")


def wrong(message: str, counterexample: Counterexample) -> Finding:
    return Finding("refuted", message, counterexample=counterexample)


def undecided(message: str) -> Finding:
    return Finding("inconclusive", message)


@dataclass(frozen=True, eq=False, repr=False)
class StepsResult(Verdict):
    """True if every step is right. `steps` has a `Finding` for each step that was given."""

    steps: Mapping[str, Finding]
    assumptions: str = ""

    @property
    def first_wrong(self) -> str | None:
        return next((name for name, step in self.steps.items() if step.verdict == "refuted"), None)

    @property
    def counterexample(self) -> Counterexample | None:
        return self.steps[self.first_wrong].counterexample if self.first_wrong else None

    @property
    def verdict(self) -> str:
        if {step.verdict for step in self.steps.values()} == {"verified"}:
            return "verified"
        return "refuted" if self.first_wrong else "inconclusive"

    @property
    def proof(self) -> Proof | None:
        """The weakest evidence that any step rests on. A counterexample is an exact case."""
        if not self.ok:
            return "exact cases" if self.first_wrong else None
        return max((s.proof for s in self.steps.values() if s.proof), key=list(EVIDENCE).index)

    def blocks(self) -> list[Block]:
        if not self.steps:
            return ["Inconclusive: there is no step. Give one, such as lagrangian= or dual=."]
        if self.first_wrong:
            headline = f"Refuted. First wrong step: {TITLES[self.first_wrong]}."
        elif self.proof:
            headline = f"Verified {EVIDENCE[self.proof]}."
            if self.proof != "all data":
                headline += " That is evidence, not a proof."
        else:
            headline = "Inconclusive: no step was shown to be wrong, but not all could be judged."
        headline += f" It was judged {self.assumptions}."
        lines = "\n".join(f"{TITLES[name]}: {step.line()}" for name, step in self.steps.items())
        return [headline, lines, *(self.counterexample.blocks() if self.counterexample else [])]
