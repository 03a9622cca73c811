"""`check_notes`: go through a text's statements in order, and give each to its judge."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.result import INCONCLUSIVE, REFUTED, VERIFIED
from cvxsvm.derivation.notes.chains import bare_sides, function_in, judge_chain
from cvxsvm.derivation.notes.conditions import STATIONARITY
from cvxsvm.derivation.notes.context import DUAL_FUNCTION, UNRELATED, Context, Judgement, unjudged
from cvxsvm.derivation.notes.derivatives import derivative_in, judge_derivative
from cvxsvm.derivation.notes.equations import IN_A_CASE, judge_condition, judge_implication
from cvxsvm.derivation.notes.extent import Constraints, constraint_choices, program_at
from cvxsvm.derivation.notes.lagrangians import judge_side
from cvxsvm.derivation.notes.markup import UNCLOSED, passages_in
from cvxsvm.derivation.notes.notes_result import Finding, NotesResult, finding_of
from cvxsvm.derivation.notes.whole_programs import blame, judge_program
from cvxsvm.files.lines import decode, read_bytes
from cvxsvm.symbolic.latex.definitions import Definitions, plain_letters
from cvxsvm.symbolic.latex.macros import Macro
from cvxsvm.symbolic.latex.roles import has_square
from cvxsvm.symbolic.latex.stated_programs import scope_of
from cvxsvm.symbolic.latex.statements import PASSAGE, Statement, head_of, statements_of
from cvxsvm.symbolic.latex.tokens import (
    ARROW,
    BLOCK,
    COLON,
    OPTIMUM,
    SUBJECT_TO,
    UNKNOWN,
    Passage,
    Token,
    Tokens,
    shape,
    spelled,
    tokens_of,
)

OUTPUTS = "f", "g", "h", "u"  # usual names for w·x + b
WORST_FIRST = REFUTED, INCONCLUSIVE, VERIFIED
LONG_FORMULA = 12  # tokens; a longer one with no relation may be a Lagrangian


def check_notes(
    path: str | os.PathLike[str] | None = None,
    *,
    text: str | None = None,
    symbols: Mapping[str, str] | None = None,
    macros: str | os.PathLike[str] | None = None,
) -> NotesResult:
    r"""Check the derivation of an SVM in a text, as its author wrote it in LaTeX.

    Args:
        path: A Markdown, plain text, `.tex`, `.rst` or `.ipynb` file.
        text: Markdown, in place of a file.
        symbols: What some names stand for, as in {"Y": "labels"}.
        macros: A LaTeX file, such as a book's preamble, that defines macros for the text.

    Returns:
        A result with `ok`, `verdict` and a list of `findings`.

    >>> result = check_notes(text=r'''
    ... $$\min_{w,b} \frac12 \|w\|^2 \quad \text{s.t.} \quad y_i (w^T x_i + b) \ge 1$$
    ... $$L = \frac12 \|w\|^2 + \sum_i \alpha_i (y_i (w^T x_i + b) - 1)$$''')
    >>> [(finding.line, finding.kind, finding.verdict) for finding in result.findings]
    [(2, 'primal', 'verified'), (3, 'lagrangian', 'refuted')]
    """
    if (path is None) == (text is None) or not isinstance(path or text, str | os.PathLike):
        raise InputError("Give the path of a file, or else its content as text=.")
    if not isinstance(macros, str | os.PathLike | None):
        raise InputError("macros must be the path of a file that defines them.")
    name, declared = "<text>" if path is None else os.fspath(path), scope_of(symbols)
    passages, defined = _read(name, text)
    if macros is not None:
        defined = _read(os.fspath(macros))[1] | defined

    tokens, refused = [], []
    for passage in passages:
        try:
            tokens.append(_tokens(passage, defined))
        except InputError as reason:
            whole = Token(UNKNOWN, "", passage, 0, len(passage.text))
            refused.append((unjudged(reason, is_unread=True), [whole]))
    statements = statements_of(tokens)
    nonpositive = {s.tokens[0].text for s in statements if spelled(s.tokens[1:]) == "≤0"}
    walk = _Walk(statements, Context(declared, nonpositive), name)
    for judgement, source in refused:
        walk.record(judgement, source)
    return NotesResult(name, tuple(walk.findings()))


def _read(name: str, text: str | None = None) -> tuple[list[Passage], dict[str, Macro]]:
    try:
        if text is not None:
            return passages_in(text, ".md")
        content, suffix = read_bytes(Path(name))
        return passages_in("".join(decode(content, None)[0]) if content else "", suffix)
    except InputError as error:
        raise InputError(f"{name[:200]}: {error}") from None


def _tokens(passage: Passage, macros: Mapping[str, Macro]) -> list[Token]:
    if passage.text == UNCLOSED:
        raise InputError("This $$ is never closed, so what follows may be misread.")
    if re.match(r"\\begin\{(mini|maxi)", passage.text):
        raise InputError(r"The environments of optidef are not read. Write it with \min.")
    return tokens_of(passage, macros)


class _Record(NamedTuple):
    judgement: Judgement
    source: Tokens
    finding: Finding


class _Walk:
    """`taken` has the statements that were judged already, such as a program's constraints."""

    def __init__(self, statements: Sequence[Statement], context: Context, file: str) -> None:
        self.statements, self.context, self.file = statements, context, file
        self.definitions = Definitions(statements)
        self.places = {statement: place for place, statement in enumerate(statements)}
        self.function_looks: dict[str, str] = {}
        self.taken: set[Statement] = set()
        self.records: list[_Record] = []

    def findings(self) -> list[Finding]:
        for place, statement in enumerate(self.statements):
            if statement not in self.taken and not self._program(place):
                self._row(place)
        return sorted(map(self._in_hindsight, self.records), key=lambda f: (f.cell or 0, f.line))

    def record(self, judgement: Judgement, source: Tokens) -> None:
        finding = self._finding(judgement, source)
        self.records.append(_Record(judgement, source, finding))
        if judgement.then is not None and finding.verdict == judgement.verdict:
            judgement.then()

    def _finding(self, judgement: Judgement, source: Tokens) -> Finding:
        return finding_of(judgement, source, self.function_looks, self.file)

    def _in_hindsight(self, record: _Record) -> Finding:
        """What came later settles a primal that is none of our models, and a doubtful formula."""
        (judgement, source, finding), context = record, self.context
        if judgement.unless and not judgement.unless[0]():
            return self._finding(judgement.unless[1], source)
        lacks_constraints = judgement.kind == "dual" and judgement.basis == DUAL_FUNCTION
        if lacks_constraints and any(primal.has_dual for primal in context.supported):
            return replace(finding, is_open=False)
        primal = context.stated.get(judgement)
        if primal in context.blamed:
            blamed = self._finding(blame(primal, context.blamed[primal]), source)
            return blamed if blamed.verdict == REFUTED else finding
        if primal in context.supported:
            return replace(finding, verdict=VERIFIED, is_open=False)
        return finding

    def _program(self, place: int) -> bool:
        """Judge the program that starts here, if any, with the constraints that fit it best."""
        stated = program_at(self.statements, place, self.context)
        if stated is None:
            return False
        chosen: tuple[Judgement | None, Constraints] = None, ()
        choices = constraint_choices(self.statements, place, stated, self.context)
        for k, constraints in enumerate(choices):
            try:
                whole = replace(stated, constraints=(*stated.constraints, *constraints))
                judgement = judge_program(self.context, whole.expanded(self.definitions.at(place)))
            except InputError as reason:
                judgement = unjudged(reason, is_unread=True)
            is_first_primal = judgement and judgement.program and not (stated.sense or chosen[0])
            if k == 0 or is_first_primal or (judgement is not None and judgement.is_right):
                chosen = judgement, constraints
            if judgement is not None and judgement.is_right:
                break
        judgement, constraints = chosen
        is_marked = any(constraint.follows(SUBJECT_TO) for constraint in constraints)
        if judgement is None:
            return False
        if not (stated.sense or is_marked or judgement.is_right or judgement.kind == "primal"):
            return False
        if judgement.verdict == REFUTED and head_of(stated.objective) and not constraints:
            return False  # In max g(α), g may be −∞ wherever a missing constraint fails.
        later = [s for s in constraints if self.places[s] > place]
        self.taken.update(later)
        marks = {s: [t for t in s.before if t.kind == SUBJECT_TO] for s in later}
        tokens = [
            t for s in (self.statements[place], *later) for t in (*marks.get(s, ()), *s.tokens)
        ]
        self.record(judgement, tokens)
        return True

    def _row(self, place: int) -> None:
        """One statement, or a run of them with arrows between."""
        parts = _parts_at(self.statements, place)
        if len(parts) == 1:
            self._statement(place)
            return
        recent = self.statements[max(place - 4, 0) : place]
        earlier = [s for s in recent if _is_in_paragraph(s, parts[0][0])]
        for k, (left, right) in enumerate(zip(parts, parts[1:])):
            premises = left if k == 0 else left[-1:]
            conclusions = right if k + 2 == len(parts) or len(right) == 1 else right[:-1]
            self._implication(premises, conclusions, earlier)
            earlier = [*earlier, *left]
        for k, part in enumerate(parts):
            for statement in (s for s in part if s not in self.taken):
                follows_arrow = k > 0 and statement is part[0]
                is_derived = follows_arrow and any(map(derivative_in, parts[k - 1][-1].sides))
                self._statement(self.places[statement], is_derived)

    def _implication(
        self,
        premises: Sequence[Statement],
        conclusions: Sequence[Statement],
        earlier: Sequence[Statement],
    ) -> None:
        place = self.places[conclusions[-1]]
        arrow = next(token.text for token in conclusions[0].before if token.kind == ARROW)
        try:
            left = [self._expanded(statement, place) for statement in premises]
            right = [self._expanded(statement, place) for statement in conclusions]
        except InputError:
            return
        judgement = judge_implication(self.context, left, arrow, right, earlier)
        if judgement is None:
            return
        has_words = self._is_qualified(place) or premises[0].words
        is_one_of_many_rows = conclusions[0].starts_row and not premises[0].follows(PASSAGE)
        if judgement.verdict == REFUTED and (has_words or is_one_of_many_rows):
            judgement = unjudged("It may rest on what stands beside it.", "condition")
        self.taken.update([*premises, *conclusions])
        self.record(judgement, [t for s in (*premises, *conclusions) for t in s.tokens])

    def _expanded(self, statement: Statement, place: int) -> Statement:
        known = {name for frame in self.context.frames_in_turn() for name in frame.scope.symbols}
        # u_i may be defined as w·x_i + b. In a Lagrangian, a new name is rather a multiplier.
        known |= {name for name in plain_letters(statement.tokens) if name not in OUTPUTS}
        return Statement(self.definitions.at(place)(statement.tokens, known), statement.before)

    def _is_qualified(self, place: int) -> bool:
        """Whether words such as "if" or "or" follow it in its row."""
        after = self.statements[place + 1 : place + 2]
        return any(
            not s.starts_row and s.words and not s.words.startswith(("so", "which", "with"))
            for s in after
        )

    def _is_bound(self, place: int) -> bool:
        """Whether it is the α ≥ 0 beside a Lagrangian, or the α ≤ C drawn from stationarity."""
        statement = self.statements[place]
        before = [j for j, source, _ in self.records[-4:] if source[0].passage is statement.passage]
        if statement.follows(ARROW) or statement.words == "so":
            return any(last.is_right and last.basis == STATIONARITY for last in before[-1:])
        kinds = [judgement.kind for judgement in before if judgement.kind != "condition"]
        return kinds[-1:] == ["lagrangian"] and shape(statement.tokens) == "a=0"

    def _statement(self, place: int, is_derived: bool = False) -> None:
        statement, context = self.statements[place], self.context
        self.taken.add(statement)
        sides = bare_sides(statement)
        is_optimised = sides != statement.sides
        says_something = statement.relations or is_optimised
        if not all(sides) or not (says_something or len(sides[0]) > LONG_FORMULA):
            return
        is_value = function_in(context, sides[0]) or is_optimised or len(sides) == 1
        try:
            if any(map(derivative_in, sides)):
                self.record(judge_derivative(context, statement), statement.tokens)
            elif not statement.is_inequality and (is_value or self._starts_with_lagrangian(place)):
                if not self._chain(place) and says_something:
                    self.record(unjudged(UNRELATED), statement.tokens)
            else:
                expanded, is_bound = self._expanded(statement, place), self._is_bound(place)
                judgement = judge_condition(context, expanded, is_derived, is_bound)
                if judgement.verdict == REFUTED and self._is_qualified(place):
                    judgement = unjudged(IN_A_CASE)
                self.record(judgement, statement.tokens)
        except InputError as reason:
            self.record(unjudged(reason), statement.tokens)

    def _starts_with_lagrangian(self, place: int) -> bool:
        """Once the Lagrangian is known, a formula that is not quite it may be a part of it."""
        first = self.statements[place].sides[0]
        if len(first) <= LONG_FORMULA or not has_square(first):
            return False
        found = judge_side(self.context, first, None, is_first=True)
        if found is None or found.kind != "lagrangian" or found.basis:
            return False
        return found.is_right or self.context.awaits_lagrangian

    def _chain(self, place: int) -> bool:
        """Whether any link was judged. Those on one line of the file make one finding."""
        statement, start = self.statements[place], len(self.records)
        first = bare_sides(statement)[0]
        if function_in(self.context, first):
            name = first[0]
            self.function_looks[name.text] = name.look.replace("#", "".join(name.letters))

        def expand(side: Tokens) -> Tokens:
            return self._expanded(Statement(side), place).tokens

        is_cut = any(map(_is_loose_row, self.statements[place + 1 : place + 2]))
        for judgement, source in judge_chain(self.context, statement, expand, is_cut):
            self.record(judgement, source)
        self.records[start:] = [
            min(reversed(list(line)), key=lambda record: WORST_FIRST.index(record.finding.verdict))
            for _, line in groupby(self.records[start:], lambda record: record.finding.line)
        ]
        return len(self.records) > start


def _is_loose_row(statement: Statement) -> bool:
    """Whether it is a formula that says nothing alone, and so may be the end of the row above."""
    says_something = statement.relations or OPTIMUM in shape(statement.tokens)
    return not says_something and not statement.follows(PASSAGE) and len(statement.tokens) > 3


def _parts_at(statements: Sequence[Statement], place: int) -> list[list[Statement]]:
    """The statements of one row from here on, in parts with an arrow between each two."""
    parts = [[statements[place]]]
    for statement in statements[place + 1 : place + 20]:
        if statement.follows(PASSAGE + SUBJECT_TO + COLON) or OPTIMUM in shape(statement.tokens):
            break
        ends_cases = any(t.kind == BLOCK and t.text.startswith("end") for t in statement.before)
        if statement.follows(ARROW) and not ends_cases:
            parts.append([statement])
        elif statement.starts_row or statement.words:
            break
        else:
            parts[-1].append(statement)
    return parts


def _is_in_paragraph(earlier: Statement, statement: Statement) -> bool:
    a, b = earlier.passage, statement.passage
    return a is b or (a.cell == b.cell and b.line - a.line <= 4 and not earlier.follows(ARROW))
