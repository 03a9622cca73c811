"""A chain of equalities such as W(α) = min L(w, b, α) = … = …, judged link by link."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from cvxsvm.core.result import REFUTED
from cvxsvm.derivation.notes.context import DUAL_FUNCTION, Context, Head, Judgement, unjudged
from cvxsvm.derivation.notes.lagrangians import judge_side
from cvxsvm.symbolic.latex.roles import is_greek
from cvxsvm.symbolic.latex.scripts import closing
from cvxsvm.symbolic.latex.stated_programs import opening
from cvxsvm.symbolic.latex.statements import Statement
from cvxsvm.symbolic.latex.tokens import NAME, OPTIMUM, Tokens, shape, spelled

WRONG_DIRECTION = (
    "The formula is the Lagrangian, but that is minimised over the primal's variables, and "
    "maximised over multipliers that are at least 0."
)


def bare_sides(statement: Statement) -> list[Tokens]:
    """Each side without the min and max that stand before it."""
    return [side[len(side) - len(shape(side).lstrip(OPTIMUM)) :] for side in statement.sides]


def function_in(context: Context, side: Tokens) -> Head:
    """The name and the number of arguments, if this is just a function such as L(w, b, α)."""
    name, marks = side[0], shape(side)
    is_symbol = any(frame.scope.symbol(name.text) for frame in context.frames_in_turn())
    if marks == NAME:
        if part := context.variable_names.intersection(name.letters):  # L_w, the terms in w
            return f"{name.text}_{min(part)}", 0
        is_entry = set(name.letters) & set("ijkn")
        return None if is_symbol or is_entry else (name.text, 0)
    is_call = marks.startswith("a(") and closing(side, 1) == len(side) - 1
    is_of_a_point = len(side) == 4 and side[2].text == "x"
    # θ often names both the weights and the dual function.
    if is_call and not is_of_a_point and (name.text == "theta" or not is_symbol):
        return name.text, marks.count(",") + 1
    return None


def judge_chain(
    context: Context, statement: Statement, expand: Callable[[Tokens], Tokens], is_cut: bool
) -> Iterator[tuple[Judgement, Tokens]]:
    """Each link's verdict and source. With `is_cut`, the last one may go on in the next row."""
    sides = bare_sides(statement)
    head, is_first = function_in(context, sides[0]), True
    links = [side for side in sides if not function_in(context, side) and NAME in shape(side)]
    value_of = _lagrangian_under_min(context, statement) or head
    for link in links:
        judgement = judge_side(context, expand(link), value_of, is_first)
        if judgement is None:
            continue
        if judgement.verdict == REFUTED and is_cut and link is links[-1]:
            judgement = unjudged("It seems to go on in the next row.", judgement.kind, is_first)
        elif judgement.basis == DUAL_FUNCTION and _is_over_multipliers(context, statement):
            what = judgement.message.removeprefix("It is ")
            words = f"Its objective is {what} But no constraint stands with it."
            judgement = replace(judgement.doubted(words), kind="dual")
        elif judgement.is_right and _has_wrong_direction(context, statement):
            judgement = judgement.doubted(WRONG_DIRECTION)
        is_first = is_first and judgement.kind == "other"
        before = statement.tokens[: len(statement.sides[0]) + 1]
        yield judgement, [*before, *link] if head and link is links[0] else link


def _lagrangian_under_min(context: Context, statement: Statement) -> Head:
    """In g(α) = min L(w, b, α) = …, the rest is the value of L, with no sign or factor."""
    known = {head[0]: head for frame in context.frames for head in frame.heads if head}
    for bare, side in zip(bare_sides(statement), statement.sides):
        called = function_in(context, bare) if len(bare) < len(side) else None
        if called and called[0] in known and called[1] != 1:  # L(α) is the dual function.
            return known[called[0]]
    return None


def _is_over_multipliers(context: Context, statement: Statement) -> bool:
    stated, names = opening(statement), {token.text for token in statement.tokens}
    return stated is not None and not context.variable_names & (stated.listed | names)


def _has_wrong_direction(context: Context, statement: Statement) -> bool:
    if not context.primals:
        return False
    variables = {v.name for primal in context.primals for v in primal.program.variables}
    variables -= context.multiplier_names
    for optimum in (token for token in statement.tokens if token.kind == OPTIMUM and token.inner):
        names = {token.text for token in optimum.inner}
        is_over_primal = bool(names & variables)
        if is_over_primal and any(map(is_greek, names - variables)):
            return True  # The multipliers stand under the same min.
        is_like_primal = (optimum.text == "max") == context.primals[0].program.maximise
        if is_over_primal != is_like_primal or spelled(optimum.inner).endswith("≤0"):
            return True
    return False
