"""Judge a derivative of the Lagrangian."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.result import INCONCLUSIVE, REFUTED, VERIFIED
from cvxsvm.derivation.notes.conditions import Conditions
from cvxsvm.derivation.notes.context import (
    UNNAMED,
    Context,
    Frame,
    Judgement,
    Words,
    place_of,
    unjudged,
)
from cvxsvm.derivation.notes.equations import safely
from cvxsvm.derivation.notes.lagrangians import differing_values
from cvxsvm.derivation.steps.step_formulas import follows
from cvxsvm.symbolic.formula import ROWS, ZERO, Formula, Symbol
from cvxsvm.symbolic.latex.evaluation import Evaluator
from cvxsvm.symbolic.latex.roles import stem
from cvxsvm.symbolic.latex.statements import Statement
from cvxsvm.symbolic.latex.tokens import NAME, Token, Tokens, shape
from cvxsvm.symbolic.notation import TEXT, Notation, is_vector
from cvxsvm.symbolic.program import variables_in

ARGUMENTS = r"(?:\([a,]*\))?"
# The shapes of ∂L/∂w, ∂/∂w L and ∇_w L.
DERIVATIVES = [
    rf"F\([∂a](?P<of>a){ARGUMENTS}\)\([∂a](?P<by>a)T?\)",
    rf"F\([∂a]\)\([∂a](?P<by>a)T?\)(?P<of>a){ARGUMENTS}",
    rf"∂(?P<of>a){ARGUMENTS}/∂(?P<by>a)",
    rf"[∇∂](?P<by>_)(?P<of>a){ARGUMENTS}",
]


def derivative_in(side: Tokens) -> tuple[Token, Token] | None:
    """The function and the variable, if this is just a derivative."""
    for pattern in DERIVATIVES:
        if found := re.fullmatch(pattern, shape(side)):
            marks = [t.text for t in side[: found.start("by")] if t.kind == NAME][-1:]
            by = side[found.start("by")]
            is_marked = "∂" in shape(side) or "∇" in shape(side) or marks in (["d"], ["delta"])
            if is_marked and shape(by.inner or [by]) == NAME:
                return side[found.start("of")], (by.inner or [by])[0]
    return None


def judge_derivative(context: Context, statement: Statement) -> Judgement:
    kind = "derivative" if _is_of_own_lagrangian(context, statement) else None
    return safely(context, statement, partial(_derivative, context), kind)


def _is_of_own_lagrangian(context: Context, statement: Statement) -> bool:
    function = next(filter(None, map(derivative_in, statement.sides)))[0]
    return context.own is not None and function.text in context.own.names


def _derivative(context: Context, statement: Statement) -> Judgement | None:
    """The first formula must be the derivative itself. After that, it may be set to 0."""
    equalities = next((k for k, sign in enumerate(statement.relations) if sign != "="), None)
    sides = statement.sides[: None if equalities is None else equalities + 1]
    found = [pair for pair in map(derivative_in, sides) if pair]
    rest = [side for side in sides if not derivative_in(side)]
    if len(found) != 1 or not any(NAME in shape(side) for side in rest):
        return unjudged("It sets a derivative to 0, and gives no formula for it.")
    function, by = found[0]
    is_set_first = shape(sides[1]) == "0" and bool(derivative_in(sides[0]))
    wrong, fault = None, None
    for frame in context.frames:
        variable = frame.scope.symbol(by.text)
        is_lagrangian = function.text in frame.names or _may_be_called(frame, function.text)
        if not (is_lagrangian and variable and variable in frame.conditions.lagrangian.symbols):
            continue
        try:
            values = [v.formula for v in Evaluator(frame.scope).sides(*rest)]
            if by.letters or variable.axes != (ROWS,):  # It must have its variable's shape.
                Evaluator(frame.scope).sides(*rest, [by])
        except InputError as error:
            fault = fault or error
            continue
        judgement = _derivative_in(frame, variable, values, is_set_first, by)
        if judgement.verdict != REFUTED:
            return judgement
        # With no multiplier it may be the primal's gradient, and with nothing else the dual's.
        unknowns = {variable}.union(*map(variables_in, values))
        multipliers = set(frame.conditions.multipliers)
        is_of_dual = variable in multipliers and unknowns <= multipliers
        if frame is context.own and unknowns & multipliers and not is_of_dual:
            wrong = judgement
    if fault is not None and wrong is None:
        raise fault
    return wrong


def _may_be_called(frame: Frame, name: str) -> bool:
    """A Lagrangian is L, even if the notes never said so."""
    return stem(name) == "L" and not any(stem(own) == "L" for own in frame.names)


def _derivative_in(
    frame: Frame, variable: Symbol, values: Sequence[Formula], is_set_first: bool, by: Token
) -> Judgement:
    conditions, is_set = frame.conditions, ZERO in values
    first, *later = [value for value in values if value] or [ZERO]

    def derivative(known: Conditions) -> Formula:
        """Of L as it was written, which may leave a bound such as ξ ≥ 0 without a multiplier."""
        unnamed = [v for v in known.multipliers if v.name.endswith(UNNAMED) and frame.heads]
        return (known.lagrangian - known.lagrangian.holding(unnamed)).derivative(variable)

    right = derivative(conditions)

    def line(value: Formula) -> Words:
        def words(n: Notation) -> str:
            as_vector = is_vector(variable.formula, value)
            name = n.partial(n.formula(variable.formula, as_vector))
            equation = f"{name} = {n.formula(value, as_vector, variable.indices)}"
            return f"{equation} = 0" if is_set else equation

        return words

    def is_right(known: Conditions) -> bool:
        true = derivative(known)
        is_same = follows(first, [true]) if is_set_first else first == true
        return is_same and all(v == true or (is_set and follows(v, [true])) for v in later)

    def remember() -> None:
        frame.is_stationary |= is_set
        # A lost sign or factor leaves the same equation, and so changes nothing that follows.
        if variable in conditions.equations and not follows(first, [right]):
            frame.slips.append((place_of(by), frame.latest.after_slip(variable, first)))

    words = f"It is that derivative of the Lagrangian of {frame.primal.title}."
    judgement = Judgement("derivative", VERIFIED, words, frame.scope, line(first), then=remember)
    if is_right(conditions):
        return judgement
    if slip := frame.slip_behind(is_right):
        return replace(judgement, verdict=INCONCLUSIVE, message=slip, then=None)
    found = next((value for value in (first, *later) if value != right), first)
    shown = TEXT.formula(right, is_vector(variable.formula, right), variable.indices)
    words = f"The derivative is {shown}."
    if found == -right:
        words += " Yours has the other sign"
        words += ", though it is 0 at the same points." if is_set else "."
    confirm = partial(differing_values, conditions, found, right, "the derivative")
    return judgement.refuted(words, line(right), confirm)
