"""Cut a text's tokens into statements, such as one constraint or one chain of equalities."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from cvxsvm.symbolic.latex.scripts import closing, joined, rewritten, split
from cvxsvm.symbolic.latex.tokens import (
    ARROW,
    BLOCK,
    CLOSE,
    COLON,
    COMMA,
    DOT,
    LEFT_ANGLE,
    NAME,
    NUMBER,
    OPEN,
    OPTIMUM,
    RELATION,
    RIGHT_ANGLE,
    ROW,
    SIGN,
    SUBJECT_TO,
    UNKNOWN,
    WIDE,
    WORDS,
    Passage,
    Token,
    Tokens,
    shape,
    spelled,
)

PASSAGE = "P"  # what comes before the first statement of a passage
SEPARATORS = ROW + BLOCK + COMMA + COLON + WORDS + SUBJECT_TO + ARROW
# i = 1, …, m and its other spellings, as shapes.
COUNTING = r"a[=∈]\(?((0,?)+…+,?[a0](\+0)?|0:a|0(,0)+,a)\)?|a∈\(a\)|0=a=a"
QUANTIFIER = rf"(?<![+*=Σ/])(\(∀?({COUNTING})\)|\(∀a\)|∀?({COUNTING})|∀a(?![=∈])(:(?!a=0))?)"


@dataclass(frozen=True, eq=False)
class Statement:
    """`before` has the separators since the last one: commas, rows, words, s.t. and arrows."""

    tokens: Tokens
    before: Tokens = ()

    @cached_property
    def sides(self) -> list[list[Token]]:
        return split(self.tokens, RELATION)

    @cached_property
    def relations(self) -> list[str]:
        places = [
            sum(len(side) + 1 for side in self.sides[:k]) - 1 for k in range(1, len(self.sides))
        ]
        return [self.tokens[place].text for place in places]

    @property
    def passage(self) -> Passage:
        return self.tokens[0].passage

    def follows(self, kinds: str) -> bool:
        return any(token.kind in kinds for token in self.before)

    @property
    def starts_row(self) -> bool:
        return self.follows(PASSAGE + ROW + BLOCK)

    @property
    def words(self) -> str:
        """Those that stand before it inside the mathematics, but for a mere "and"."""
        words = " ".join(token.text for token in self.before if token.kind == WORDS)
        return re.sub(r"\b(and|for|all|each|every|any)\b|\W|且", "", words)

    @property
    def is_inequality(self) -> bool:
        return bool(set(self.relations) - {"="})


def source_of(tokens: Tokens) -> str:
    """The author's own text for these tokens."""
    parts = []
    for passage, run in groupby(tokens, lambda token: token.passage):
        spans = [(token.start, token.end) for token in run]
        start, end = min(spans)[0], max(end for _, end in spans)
        while passage.text.count("{", start, end) > passage.text.count("}", start, end):
            if (brace := passage.text.find("}", end)) < 0:
                break
            end = brace + 1
        if re.match(r"[^{]*\}", passage.text[start:end]):  # as in {w^*}^T
            start = max(passage.text.rfind("{", 0, start), 0)
        parts.append(passage.text[start:end])
    return "\n".join(line.strip() for part in parts for line in part.splitlines() if line.strip())


def statements_of(passages: Iterable[Tokens]) -> list[Statement]:
    statements: list[Statement] = []
    before: list[Token] = []
    for tokens in filter(None, passages):
        before = [*(t for t in before if t.kind == SUBJECT_TO), tokens[0].made(PASSAGE)]
        for piece in _pieces(_without_quantifiers(joined(tokens))):
            if piece[0].kind in SEPARATORS:
                before += piece
                continue
            statement, before = Statement(piece, before), []
            if statements and _continues(statement, statements[-1]):
                last = statements.pop()
                end, first = last.tokens[-1], piece[0]
                is_repeated = (end.kind, end.text) == (first.kind, first.text)  # as a + may be
                rest = piece[1:] if is_repeated else piece
                statement = Statement([*last.tokens, *rest], last.before)
            statements.append(statement)
    parts = (part for statement in statements for part in _parted(statement))
    return _with_shared_bounds([each for part in parts for each in _with_and_without_star(part)])


def _with_and_without_star(statement: Statement) -> list[Statement]:
    """`ξ^{(*)} ≥ 0` is two statements."""
    if not any(token.text.endswith("(*)") for token in statement.tokens):
        return [statement]
    both = (
        [replace(t, text=t.text.replace("(*)", star)) for t in statement.tokens]
        for star in ("", "*")
    )
    return list(map(Statement, both, (statement.before, ())))


def _without_quantifiers(tokens: Tokens) -> list[Token]:
    """Every statement is for all its free indices, so "i = 1, …, m" says nothing more.

    Nor does the number or the name of an equation.
    """

    def quantifier(run: Tokens) -> Tokens | None:
        counter = next(token for token in run if token.kind == NAME)
        is_range = shape(run).strip("(∀)") != "0=a=a" or spelled(run).startswith(("1≤", "(1≤"))
        is_counter = re.fullmatch("[a-z]", counter.text) and not counter.letters
        return [run[0].made(COMMA, ",")] if is_counter and is_range else None

    def interval(run: Tokens) -> Tokens | None:
        """α ∈ [0, C] as 0 ≤ α ≤ C"""
        k = shape(run).index("∈")
        bounds, looks = split(run[k + 2 : -1], COMMA), run[k + 1].look + run[-1].look
        if len(bounds) != 2 or not re.fullmatch(r"[\[(][\])]", looks):
            return None
        low, high = (run[k].made(RELATION, "≤" if look in "[]" else "<") for look in looks)
        return [
            *(t.made(t.kind, t.text) if t.kind == NUMBER else t for t in bounds[0]),
            low,
            *run[:k],
            high,
            *bounds[1][:-1],
            replace(bounds[1][-1], end=run[-1].end),
        ]

    def declaration(run: Tokens) -> Tokens | None:
        """w ∈ ℝᵈ says nothing, and ξ ∈ ℝ₊ᵐ is a bound."""
        k = shape(run).index("∈")
        if run[k + 1].text == "R_pos":
            return [*run[:k], run[k].made(RELATION, "≥"), run[k].made(NUMBER, "0")]
        return run[:k] if run[k + 1].text in ("R", "R²") else None

    def bound_in_brackets(run: Tokens) -> Tokens | None:
        return [run[0].made(COMMA, ","), *run[1:-1]] if spelled(run[2:-1]) == "≥0" else None

    def equation_number(run: Tokens) -> Tokens | None:
        return [] if run[-1].look == ")" else None  # a denominator has brackets of ours

    # The brace of \left\{ \begin{array} is a part of that block.
    tokens = rewritten(tokens, r"\(B|B\)", lambda run: [t for t in run if t.kind == BLOCK])
    tokens = rewritten(tokens, QUANTIFIER, quantifier)
    tokens = rewritten(tokens, r"(?<=[a0)p,…])…*\(0([+,]0)?\)(?=[,RB]|$)", equation_number)
    tokens = rewritten(tokens, r"(?<=[a0)p])\([0a,]*W[W0a,]*\)(?=[,RB]|$)", equation_number)
    tokens = rewritten(
        tokens, "W+a(?=[,RB]|$)", lambda run: run[:-1] if "for" in spelled(run) else None
    )
    tokens = rewritten(tokens, r"a(,a)?∈\([+0a]+,(F\([a0]+\)\([a0]+\)|[a0/]+)\)", interval)
    tokens = rewritten(tokens, r"(?<=\+)W(?=[,RB]|$)", lambda run: [replace(run[0], kind=UNKNOWN)])
    tokens = rewritten(tokens, "a∈a", declaration)
    tokens = rewritten(tokens, r"(?<=[a0)p])\(a=0\)(?=[,RB]|$)", bound_in_brackets)
    tokens = rewritten(tokens, r"a∈\((\+?0,\+?0|\?0)\)", lambda run: run[:1])  # y ∈ {−1, 1}
    return [
        replace(t, inner=tuple(_without_quantifiers(t.inner))) if t.kind == OPTIMUM else t
        for t in tokens
    ]


def _pieces(tokens: Tokens) -> Iterator[Tokens]:
    """Each separator alone, and what lies between them. A bracket may span rows."""
    piece, depth = list[Token](), 0
    for token in tokens:
        if token.kind == SUBJECT_TO or (token.kind in SEPARATORS and depth <= 0):
            yield from filter(None, [piece, [token]])
            piece, depth = [], 0
        elif token.kind not in ROW + BLOCK:
            depth += (token.kind in (OPEN, LEFT_ANGLE)) - (token.kind in (CLOSE, RIGHT_ANGLE))
            piece.append(token)
    yield from filter(None, [piece])


def _continues(statement: Statement, last: Statement) -> bool:
    """Whether a row or a display goes on with the one before."""
    first, end, passage = statement.tokens[0], last.tokens[-1], statement.passage
    if statement.follows(SUBJECT_TO + ARROW + COLON):
        return False
    if statement.follows(PASSAGE) and not (passage.is_display and last.passage.is_display):
        return False
    if first.kind == RELATION:
        is_unnamed = not passage.prose.strip() and OPTIMUM not in shape(statement.tokens)
        is_next_link = first.text == "=" and (len(last.sides) > 1 or is_unnamed)
        return statement.starts_row and (is_next_link or not statement.follows(WORDS + PASSAGE))
    if statement.follows(WORDS) or (statement.follows(PASSAGE) and passage.prose.strip()):
        return False
    if set(shape(last.tokens)) == {OPTIMUM}:
        return True
    if not statement.starts_row:
        return False
    is_equation = len(statement.sides) > 1 and shape(statement.sides[-1]) in ("0", "+0")
    is_unfinished = not last.relations and OPTIMUM not in shape(last.tokens)
    is_unfinished |= bool(re.search("[∂∇]", shape(last.tokens))) and shape(last.sides[-1]) != NUMBER
    is_whole = (statement.is_inequality or is_equation) and not is_unfinished
    is_cases = any("cases" in token.text for token in statement.before)
    starts_with_sign = first.kind in SIGN + DOT and not is_whole
    return not is_cases and (end.kind in SIGN + RELATION + DOT or starts_with_sign)


def _parted(statement: Statement) -> Iterator[Statement]:
    """Two statements may have only a space between them, as in α ≥ 0  ξ ≥ 0."""
    tokens, before, start, depth = statement.tokens, statement.before, 0, 0
    kinds = shape(tokens)
    for k, token in enumerate(tokens):
        is_gap = depth <= 0 and k > start and token.space_before
        depth += (token.kind in (OPEN, LEFT_ANGLE)) - (token.kind in (CLOSE, RIGHT_ANGLE))
        if not is_gap or not re.fullmatch(r"[a0)|⟩p][a0(|⟨ΣF∇]", kinds[k - 1 : k + 1]):
            continue
        left, right = kinds[start:k], kinds[k:]
        is_wide = token.space_before == WIDE
        follows_objective = is_wide and re.fullmatch("M[^=]{4,}", left)
        is_first_constraint = follows_objective and Statement(tokens[k:]).is_inequality
        is_complete = RELATION in left and (is_wide or re.search(r"=\+?[a0]$", left))
        if RELATION in right and (is_first_constraint or is_complete):
            yield Statement(tokens[start:k], before)
            before, start = [token.made(COMMA, ",")], k
    yield Statement(tokens[start:], before)


def _with_shared_bounds(statements: list[Statement]) -> list[Statement]:
    """`ξ, ξ* ≥ 0` and `0 ≤ α, α* ≤ C` are two statements each."""
    for k in reversed(range(len(statements) - 1)):
        first, second = statements[k : k + 2]
        if shape(second.before) != COMMA or not re.match("a=", shape(second.tokens)):
            continue
        name, other = first.tokens[-1], second.tokens[0]
        is_alike = name.letters == other.letters and name.text != other.text
        is_range = shape(first.tokens) == "0=a" and first.relations == second.relations == ["≤"]
        if is_alike and shape(first.tokens) == NAME:
            statements[k] = Statement([name, *second.tokens[1:]], first.before)
        elif is_alike and is_range:
            statements[k] = Statement([*first.tokens, *second.tokens[1:]], first.before)
            statements[k + 1] = Statement([*first.tokens[:2], *second.tokens], second.before)
    return statements


def head_of(side: Tokens) -> tuple[Token, list[Token]] | None:
    """The name and the parameters, if this is just a name such as Q_ij or L(w, b, α)."""
    if shape(side) == NAME:
        return side[0], []
    if shape(side[:2]) != "a(" or closing(side, 1) != len(side) - 1:
        return None
    parameters = split(side[2:-1], COMMA + "|")
    is_plain = all(shape(parameter) in (NAME, "…") for parameter in parameters)
    return (side[0], [parameter[0] for parameter in parameters]) if is_plain else None
