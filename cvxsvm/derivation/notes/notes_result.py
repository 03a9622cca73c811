"""What `check_notes` found, reported as a compiler would."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.result import (
    INCONCLUSIVE,
    REFUTED,
    VERIFIED,
    Block,
    Code,
    Math,
    Result,
    Verdict,
    plain,
)
from cvxsvm.core.text import count
from cvxsvm.derivation.notes.context import Judgement
from cvxsvm.derivation.notes.spelling import OwnLatex, OwnText
from cvxsvm.derivation.steps.findings import Counterexample
from cvxsvm.symbolic.latex.statements import source_of
from cvxsvm.symbolic.latex.tokens import Tokens
from cvxsvm.symbolic.numeric import Runnable, as_problem
from cvxsvm.symbolic.program import data_of

SHOWN = 600  # characters of a formula's source


@dataclass(frozen=True, eq=False, repr=False)
class Finding(Result):
    """The verdict on one formula. `correction` is LaTeX, and `builder` gives a program in cvxpy.

    `is_open` marks an inconclusive one that keeps the whole from being verified.
    """

    line: int
    cell: int | None
    kind: str
    verdict: str
    source: str
    reading: str
    message: str
    correction: str | None = None
    counterexample: Counterexample | None = None
    builder: Runnable | None = None
    is_open: bool = False
    file: str = ""
    reading_in_latex: str = ""
    correction_in_text: str = ""

    @property
    def headline(self) -> str:
        cell = f"cell {self.cell}:" if self.cell is not None else ""
        word = {VERIFIED: "verified", REFUTED: "error"}.get(self.verdict, "not judged")
        kind = f" ({self.kind})" if self.kind != "other" else ""
        return f"{self.file}:{cell}{self.line}: {word}{kind}: {self.message}"

    def blocks(self) -> list[Block]:
        source = self.source if len(self.source) <= SHOWN else f"{self.source[:SHOWN]} …"
        blocks: list[Block] = [self.headline, Code(_indented(source))]
        if self.reading:
            blocks.append(Math("It was read as", [self.reading], [self.reading_in_latex]))
        if self.correction:
            blocks.append(Math("It should be", [self.correction_in_text], [self.correction]))
            blocks.append(Code(_indented(self.correction)))
        return blocks + (self.counterexample.blocks() if self.counterexample else [])

    def to_dict(self) -> dict[str, Any]:
        names = "line", "cell", "kind", "verdict", "source", "reading", "message", "correction"
        return {name: plain(getattr(self, name)) for name in (*names, "counterexample")}


def finding_of(judgement: Judgement, source: Tokens, looks: dict[str, str], file: str) -> Finding:
    """Formulas that differ may differ in form alone, so only a counterexample refutes."""
    example = None
    if judgement.verdict == REFUTED and judgement.confirm is not None:
        with suppress(InputError):
            example = judgement.confirm()
        if example is None:
            words = "No small case refutes it, but it could not be shown right."
            judgement = replace(judgement, verdict=INCONCLUSIVE, message=words, correction=None)
    text, latex = (kind(looks | judgement.scope.looks) for kind in (OwnText, OwnLatex))
    reading, correction, program = judgement.reading, judgement.correction, judgement.program
    start = judgement.culprit or source[0]
    return Finding(
        line=start.line,
        cell=start.passage.cell,
        kind=judgement.kind,
        verdict=judgement.verdict,
        source=source_of(source),
        reading=reading(text) if reading else "",
        message=judgement.message,
        correction=correction(latex) if correction else None,
        counterexample=example,
        builder=Runnable(data_of(program), partial(as_problem, program)) if program else None,
        is_open=judgement.is_unread and judgement.verdict == INCONCLUSIVE,
        file=file,
        reading_in_latex=reading(latex) if reading else "",
        correction_in_text=correction(text) if correction else "",
    )


def _indented(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.splitlines())


@dataclass(frozen=True, eq=False, repr=False)
class NotesResult(Verdict):
    """True if something was verified, nothing was refuted, and no program went unread."""

    file: str
    findings: tuple[Finding, ...]

    @property
    def verdict(self) -> str:
        verdicts = {finding.verdict for finding in self.findings}
        if REFUTED in verdicts:
            return REFUTED
        is_open = any(finding.is_open for finding in self.findings)
        return VERIFIED if VERIFIED in verdicts and not is_open else INCONCLUSIVE

    def blocks(self, everything: bool = False) -> list[Block]:
        """A right formula gets one line. One that was left alone is only counted."""

        def is_in_full(finding: Finding) -> bool:
            return everything or finding.verdict == REFUTED or finding.is_open

        shown = [f for f in self.findings if is_in_full(f) or f.kind != "other"]
        blocks: list[Block] = []
        for are_in_full, findings in groupby(shown, is_in_full):
            if are_in_full:
                blocks += [block for finding in findings for block in finding.blocks()]
            else:
                blocks.append("\n".join(finding.headline for finding in findings))
        return [*blocks, self._summary()]

    def _summary(self) -> str:
        counts = Counter(finding.verdict for finding in self.findings)
        words = (
            f"{self.file}: {self.verdict}. {count(counts[REFUTED], 'error')}, "
            f"{counts[VERIFIED]} verified, {counts[INCONCLUSIVE]} not judged."
        )
        if self.verdict != INCONCLUSIVE:
            return words
        if any(finding.is_open for finding in self.findings):
            return f"{words} Rewrite the formulas that are shown above, or declare their symbols."
        return f"{words} It has no primal, Lagrangian or dual of an SVM in LaTeX to check."
