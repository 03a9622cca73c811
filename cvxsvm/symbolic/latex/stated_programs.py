"""A program as a text states it: min or max, an objective, and the constraints that follow."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from cvxsvm.core.exceptions import InputError
from cvxsvm.symbolic.builders import declared
from cvxsvm.symbolic.duality import Coupled, Duality, dualise
from cvxsvm.symbolic.formula import ROWS, VARIABLE, K, Symbol, X, kind_of
from cvxsvm.symbolic.latex.definitions import (
    FEATURE_MAPS,
    KERNELS,
    Definitions,
    Expand,
    kernels_in,
    plain_letters,
)
from cvxsvm.symbolic.latex.evaluation import Evaluator, Scope
from cvxsvm.symbolic.latex.macros import take_macros
from cvxsvm.symbolic.latex.roles import new_symbols, with_kinds
from cvxsvm.symbolic.latex.scripts import rewritten, split
from cvxsvm.symbolic.latex.statements import Statement, head_of, statements_of
from cvxsvm.symbolic.latex.tokens import (
    COMMA,
    NAME,
    OPTIMUM,
    ROW,
    SUBJECT_TO,
    SUM,
    Passage,
    Token,
    Tokens,
    shape,
    spelled,
    tokens_of,
)
from cvxsvm.symbolic.program import Program
from cvxsvm.symbolic.reader import Assembly, Relation, relation
from cvxsvm.symbolic.tensor import ClassRows, Tensor, Unreadable

MOST_CONSTRAINTS = 23
NORM = r"\|aT?\|_?"  # the shape of ‖w‖


@dataclass(frozen=True)
class Stated:
    """`sense` is None if min or max stands only in the prose. `listed` are the names under it."""

    sense: str | None
    listed: frozenset[str]
    objective: Tokens
    constraints: tuple[Statement, ...] = ()

    @property
    def sides(self) -> list[Tokens]:
        return [self.objective, *(side for c in self.constraints for side in c.sides)]

    @property
    def names(self) -> set[str]:
        return {token.text for side in self.sides for token in side if token.kind == NAME}

    @property
    def is_marked(self) -> bool:
        """Whether "s.t." stands before a constraint."""
        return any(constraint.follows(SUBJECT_TO) for constraint in self.constraints)

    def as_square(self) -> Stated | None:
        """max 2/‖w‖ and min ‖w‖ as min ½‖w‖², which has the same optimum."""
        marks = shape(self.objective)
        is_width = bool(re.fullmatch(rf"F\(0\)\({NORM}p?\)|0/{NORM}p?", marks))
        is_length = re.fullmatch(rf"(F\(0\)\(0\))?{NORM}|F\({NORM}\)\(0\)", marks)
        is_euclidean = all(token.text == "2" for token in self.objective if token.kind in "_p")
        if not (self.sense and (is_width or is_length) and is_euclidean):
            return None
        start, made = marks.index("|"), self.objective[0].made
        square = [made("0", "0.5"), *self.objective[start : start + 3], made("p", "2")]
        sense = "min" if (self.sense == "max") == is_width else "max"
        return replace(self, sense=sense, objective=square)

    def expanded(self, expand: Expand) -> Stated:
        """With the functions and matrices that the text defines. A letter such as w or C stays."""
        tokens = [token for side in self.sides for token in side]
        kept = plain_letters(tokens) | self.listed | ({"W"} if len(self.objective) > 4 else set())
        constraints = (Statement(expand(c.tokens, kept), c.before) for c in self.constraints)
        return replace(self, objective=expand(self.objective, kept), constraints=tuple(constraints))


@dataclass(frozen=True, eq=False)
class Read:
    """A program with the meanings of its names. `has_loss` if a hinge became a new variable."""

    program: Program
    scope: Scope
    stated: Stated
    has_loss: bool

    def duality(self) -> Duality:
        try:
            return dualise(self.program)
        except Coupled:
            return dualise(_assembled(self.stated, self.scope, name_residuals=True)[0])


def opening(statement: Statement) -> Stated | None:
    """The program that starts here, with only the constraints that stand under its min or max."""
    starts = [k for k, side in enumerate(statement.sides) if shape(side[:1]) == OPTIMUM]
    if not starts or statement.is_inequality:
        return None
    (first, *rest), *others = statement.sides[starts[-1] :]
    objective = [rest, *others][-1]
    if NAME not in shape(objective) or OPTIMUM in shape(rest):
        return None
    under = _under(first)
    listed = {t.text for s in under for t in s.sides[len(s.sides) > 2] if t.kind == NAME}
    if any(
        token.text in ("i", "j") or token.text == "x" and token.letters for token in first.inner[:1]
    ):
        return None  # the least margin among the points
    listed |= {s.sides[1][0].text for s in under if shape(s.tokens) == "0=a"}
    listed = {name.replace("(*)", star) for name in listed - {"C"} for star in ("", "*")}
    listed |= {"R²"} if "R" in listed else set()
    return Stated(first.text, frozenset(listed), objective, tuple(s for s in under if s.relations))


def _under(optimum: Token) -> list[Statement]:
    parts = [
        Statement(part)
        for part in split(optimum.inner, COMMA + ROW + ":" + SUBJECT_TO + "B")
        if part
    ]
    # In max_{α, r ≥ 0} the bound is for both. In min_{w, b, ξ ≥ 0} it is not.
    has_w = {"w", "b", "omega", "theta"} & {token.text for token in optimum.inner}
    if parts and shape(parts[-1].tokens) == "a=0" and not has_w:
        bound = parts[-1].tokens[1:]
        return [Statement([*s.tokens, *bound]) if len(s.tokens) == 1 else s for s in parts]
    return parts


def class_of(statement: Statement) -> tuple[str, int] | None:
    """The labels' name and the sign, if this is y_i = 1 or y_i = −1."""
    label, value = statement.tokens[0], spelled(statement.tokens[1:])
    is_class = len(label.letters) == 1 and label.kind == NAME and value in ("=1", "=+1", "=-1")
    return (label.text, int(value[1:])) if is_class else None


def read_stated(stated: Stated, known: Scope, is_dual: bool = False) -> Read:
    """A dual's data are `known` from its primal, so there K_ij needs no symbol of its own."""
    stated = replace(stated, objective=_with_brackets(stated.objective))
    new = new_symbols(stated.sides, known.symbols, stated.listed)
    guards = filter(None, map(class_of, stated.constraints))
    new |= {name: Symbol(name, "label", (ROWS,)) for name, _ in guards if name not in known.symbols}
    tokens = [token for side in stated.sides for token in side]
    if not is_dual:
        is_call = {
            t.text for t, after in zip(tokens, tokens[1:]) if after.kind == "(" and not t.letters
        }
        new |= dict.fromkeys(kernels_in(tokens) - is_call, K)
    assembly = Assembly(stated.names)
    objective, relations = _parts(stated, known.extended(new), assembly)
    losses = [part for parts in assembly.definitions.values() for part in parts]
    formulas = [constraint.formula for constraint, _ in relations + losses]
    scope = known.extended(with_kinds(new, objective, formulas, stated.listed))
    scope.looks |= looks_of(tokens, scope)
    program, has_loss = _assembled(stated, scope)
    return Read(program, scope, stated, has_loss)


def looks_of(tokens: Tokens, scope: Scope) -> dict[str, str]:
    """How the author writes each symbol, the rows' indices and number, and an inner product."""
    looks, pairs = {}, zip(tokens, [*tokens[1:], *tokens[:1]])
    by_row = (t for t in tokens if (s := scope.symbol(t.text)) and s.axes[:1] == (ROWS,))
    letters = [t.letters[0] for t in by_row if t.letters and len(t.letters[0]) == 1]
    if letters:
        looks["indices"] = "".join(dict.fromkeys(letters))
    for token, after in sorted(pairs, key=lambda pair: bool(pair[0].letters)):
        symbol = scope.symbols.get(token.text)
        if token.kind == SUM and token.text:
            looks["size"] = token.text
        elif token.kind == NAME and symbol is not None and len(token.letters) < 2:
            looks["x" if symbol == X else symbol.name] = token.look
        elif token.text in KERNELS + FEATURE_MAPS and after.kind == "(":
            looks["kernel" if token.text in KERNELS else "feature map"] = token.look
    return looks


def _with_brackets(objective: Tokens) -> Tokens:
    """Σ ξ_i + ξ*_i is written for Σ (ξ_i + ξ*_i), and nothing else could be meant."""

    def bracketed(run: Tokens) -> Tokens | None:
        if run[2].text != "+" or not run[1].letters or run[1].letters != run[3].letters:
            return None
        return [run[0], run[1].made("(", "("), *run[1:], run[3].made(")", ")")]

    return rewritten(objective, r"Σa\+a(?=[+)]|$)", bracketed)


def _parts(stated: Stated, scope: Scope, assembly: Assembly) -> tuple:
    evaluator, relations = Evaluator(scope, assembly), list[Relation]()
    objective = evaluator.number(stated.objective)
    if len(stated.constraints) > MOST_CONSTRAINTS:
        raise Unreadable(f"It has more than {MOST_CONSTRAINTS} constraints.")
    for statement, after in zip(stated.constraints, [*stated.constraints[1:], None]):
        if class_of(statement) or spelled(statement.tokens) in ("C>0", "lam>0", "nu>0"):
            continue
        if not statement.relations:
            raise Unreadable("One of its constraints has no =, ≤ or ≥.")
        values = evaluator.sides(*statement.sides)
        if after is not None and (guard := class_of(after)) and values[0].axes == (ROWS,):
            rows = ClassRows.of(scope.symbols[guard[0]], guard[1])
            values = [Tensor(value.formula, (rows,)) for value in values]
        for left, sign, right in zip(values, statement.relations, values[1:]):
            if sign not in ("=", "≥", "≤"):
                raise Unreadable(
                    f"A constraint has {sign}, so there may be no optimum. Use ≤ or ≥."
                )
            relations.append(
                relation(*((right, left) if sign == "≤" else (left, right)), sign == "=")
            )
    return objective, relations


def _assembled(stated: Stated, scope: Scope, name_residuals: bool = False) -> tuple[Program, bool]:
    assembly = Assembly(stated.names, name_residuals)
    objective, relations = _parts(stated, scope, assembly)
    # C > 0 may stand among the constraints, but is a fact about the data.
    relations = [r for r in relations if any(s.kind == VARIABLE for s in r[0].formula.symbols)]
    used = objective.symbols.union(*(constraint.formula.symbols for constraint, _ in relations))
    used |= {
        s for parts in assembly.definitions.values() for c, _ in parts for s in c.formula.symbols
    }
    own = [s for s in dict.fromkeys(scope.symbols.values()) if s.kind == VARIABLE and s in used]
    own.sort(key=lambda symbol: (symbol.axes != ("d",), len(symbol.axes)))
    if not own:
        raise Unreadable("It has no variable. Name them under the min or max.")
    program = assembly.assembled(objective, relations, own, stated.sense == "max")
    return program, bool(assembly.definitions)


def scope_of(symbols: Mapping[str, str] | None) -> Scope:
    r"""For a user's `symbols=`, whose names may be written as in "nu", r"\nu" or "ν"."""
    scope = Scope()
    for name, symbol in declared(symbols).items():
        spelling = f"\\{name}" if re.fullmatch("[a-z]{2,}", name) and name != "lam" else name
        found = statements_of([tokens_of(Passage(spelling), {})])
        text = found[0].tokens[0].text if found and shape(found[0].tokens) == NAME else name
        scope.symbols[text] = X if kind_of(symbol) == "points" else symbol._replace(name=text)
    return scope


def read_latex(text: str, symbols: Mapping[str, str] | None = None) -> Read:
    """The one program in a string, which may also define the names that it uses."""
    text, macros = take_macros(text)
    passage = Passage(re.sub(r"\$|\\[\[\]()]", lambda found: " " * len(found[0]), text))
    statements = statements_of([tokens_of(passage, macros)])
    found = [(k, stated) for k, s in enumerate(statements) if (stated := opening(s))]
    if len(found) != 1:
        raise InputError(
            rf"The text has {len(found)} programs. Give one, as in r'\min_w \|w\|^2 "
            r"\text{ s.t. } y_i w^T x_i \ge 1'. For a whole file, use check_notes."
        )
    ((place, stated),) = found
    rest = [
        s for s in statements[place + 1 :] if not is_definition(s, stated) and len(s.tokens) > 1
    ]
    stated = replace(stated, constraints=(*stated.constraints, *rest))
    stated = stated.expanded(Definitions(statements).at(place))
    return read_stated(stated.as_square() or stated, scope_of(symbols))


def is_definition(statement: Statement, stated: Stated) -> bool:
    """Whether it defines a matrix or a function, and so is no constraint."""
    head = head_of(statement.sides[0])
    if shape(statement.sides[0]) == "(a)H":  # [z]₊ = …
        return not statement.is_inequality
    if head is None or statement.is_inequality or not statement.relations:
        return False
    name, parameters = head
    is_new = name.text not in stated.names and not name.letters and statement.starts_row
    is_matrix = len(name.letters) == 2 or (
        name.text[0].isupper() and name.text not in stated.listed
    )
    return bool(parameters) or is_matrix or is_new
