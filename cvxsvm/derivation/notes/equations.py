"""Judge a condition of optimality, and an implication between such conditions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.result import INCONCLUSIVE, REFUTED, VERIFIED
from cvxsvm.core.text import show
from cvxsvm.derivation.notes.conditions import STATIONARITY, Claim, Conditions, Point
from cvxsvm.derivation.notes.context import (
    UNRELATED,
    Context,
    Frame,
    Judgement,
    Words,
    mended,
    place_of,
    unjudged,
)
from cvxsvm.derivation.notes.known_models import NEAR
from cvxsvm.derivation.steps.findings import Counterexample
from cvxsvm.symbolic.comparison import best_factor
from cvxsvm.symbolic.formula import ROWS, Formula, Symbol, X
from cvxsvm.symbolic.latex.evaluation import Evaluator, Malformed
from cvxsvm.symbolic.latex.statements import Statement
from cvxsvm.symbolic.latex.tokens import shape
from cvxsvm.symbolic.notation import TEXT, Latex, Notation, is_vector
from cvxsvm.symbolic.numeric import evaluate
from cvxsvm.symbolic.program import Constraint, arranged, variables_in

IN_A_CASE = "It was not shown from the KKT conditions, and may be meant for a case or some rows."
SIGNS = {"≥": r"\ge", "≤": r"\le", "≠": r"\ne", "⇒": r"\implies", "⇔": r"\iff"}


def _sign(n: Notation, sign: str) -> str:
    return SIGNS.get(sign, sign) if isinstance(n, Latex) else sign


def _chain(values: Sequence[Formula], signs: Sequence[str]) -> Words:
    def words(n: Notation) -> str:
        around = [index for value in values for index in value.free_indices]
        as_vector = set(signs) <= {"="} and is_vector(*values)
        first, *rest = (n.formula(value, as_vector, around) for value in values)
        return first + "".join(f" {_sign(n, sign)} {side}" for sign, side in zip(signs, rest))

    return words


def _distance(found: Formula, expected: Formula) -> int:
    return len((found * best_factor(expected, found, any_sign=True) - expected).terms)


def safely(
    context: Context,
    statement: Statement,
    judge: Callable[[Statement], Judgement | None],
    kind_if_derived: str | None,
) -> Judgement:
    """A statement with no meaning is refuted if it is said to come from the Lagrangian, or if
    mending one index makes it a right condition."""
    try:
        return judge(statement) or unjudged(UNRELATED)
    except Malformed as fault:
        names = {token.text for token in statement.tokens}
        if "=" in statement.relations and context.multiplier_names & names:
            if found := mended(fault, statement.tokens, lambda tokens: judge(Statement(tokens))):
                return found
            if kind_if_derived and any(token.letters for token in statement.tokens):
                return Judgement(kind_if_derived, REFUTED, str(fault))
        return unjudged(f"It cannot be read. {fault}")
    except InputError as reason:
        return unjudged(f"It cannot be read. {reason}")


def claims_of(frame: Frame, statement: Statement) -> tuple[list[Claim], Words]:
    values = [side.formula for side in Evaluator(frame.scope).sides(*statement.sides)]
    links = zip(values, statement.relations, values[1:])
    return [Claim.between(*link) for link in links], _chain(values, statement.relations)


def judge_condition(
    context: Context, statement: Statement, is_strict: bool, is_bound: bool
) -> Judgement:
    """With `is_strict` it is said to follow from a derivative, and so to hold at every row.

    With `is_bound` so is an inequality, by its place after the Lagrangian or after stationarity.
    """
    judge = partial(_condition, context, is_strict=is_strict, is_bound=is_bound)
    return safely(context, statement, judge, "condition" if is_strict else None)


def _condition(
    context: Context, statement: Statement, is_strict: bool, is_bound: bool
) -> Judgement | None:
    own, fault = None, None
    for frame, is_new in _frames_for(context, statement):
        if is_new and own is not None and context.primals[0].has_lagrangian:
            break
        try:
            claims, reading = claims_of(frame, statement)
        except InputError as error:
            fault = fault or error
            continue
        if not any(variables_in(claim.formula) for claim in claims):
            return None
        reasons = [frame.conditions.reason_for(claim) for claim in claims]
        if all(reasons) and not (is_new and reasons[0] == "the KKT conditions"):
            is_wrong_for_own = own is not None and own.verdict == REFUTED
            if is_wrong_for_own and context.primals[0].has_lagrangian and _is_product(claims[0]):
                return unjudged(_only_earlier(context, frame), "condition")
            words = f"It follows from {reasons[-1]}, for {frame.primal.title}."
            right = Judgement("condition", VERIFIED, words, frame.scope, reading)
            remember = partial(_remember, context, frame, is_new, STATIONARITY in reasons)
            return replace(right, then=remember, basis=str(reasons[-1]))
        if own is None and not is_new:
            own = replace(unjudged(IN_A_CASE), scope=frame.scope, reading=reading)
            false = claims[reasons.index(None)]
            is_link = STATIONARITY in reasons
            if frame is context.own and false.sign == "=":
                own = _wrong_condition(frame, false, own, statement, is_strict or is_link)
            elif frame is context.own and (is_strict or is_link or is_bound):
                own = _wrong_bound(frame, false, own)
    if fault is not None and own is None:
        raise fault
    return own


def _remember(context: Context, frame: Frame, is_new: bool, is_stationarity: bool) -> None:
    frame.is_stationary |= is_stationarity
    if is_new:
        context.enter(frame.primal, frame)


def _frames_for(context: Context, statement: Statement) -> Iterator[tuple[Frame, bool]]:
    """Each with whether it is new. An inequality says too little to name a multiplier."""
    yield from ((frame, False) for frame in context.frames_in_turn())
    if not statement.is_inequality:
        yield from ((frame, True) for frame in context.frames_naming(statement.tokens))


def _only_earlier(context: Context, frame: Frame) -> str:
    return f"It holds for {frame.primal.title}, but not for {context.primals[0].title}."


def _is_product(claim: Claim) -> bool:
    return claim.formula.degree(variables_in(claim.formula)) > 1


def _nearest_equation(conditions: Conditions, claim: Claim, is_strict: bool) -> Symbol | None:
    """The variable whose stationarity this is meant for. α_i = 0 is no slip, but a case."""
    formula, variables = claim.formula, variables_in(claim.formula)
    is_case = len(variables) < 2 and Constraint(formula).axes == (ROWS,)
    equations = {v: f for v, f in conditions.equations.items() if variables & variables_in(f)}
    if not equations or not variables & set(conditions.multipliers):
        return None

    def unlikeness(v: Symbol) -> tuple[int, int]:
        return len(variables ^ variables_in(equations[v])), _distance(formula, equations[v])

    v = min(equations, key=unlikeness)
    has_its_shape = Constraint(formula).axes == v.axes
    if Constraint(formula).axes == (ROWS,) and X in formula.symbols and not has_its_shape:
        return None  # as b = y_k − ⟨w, x_k⟩, which is said of a support vector
    is_alike = has_its_shape and len(variables) == len(variables_in(equations[v]))
    is_slip = is_alike and not is_case and _distance(formula, equations[v]) <= NEAR
    return v if is_strict or is_slip else None


def _is_like_slackness(conditions: Conditions, claim: Claim, statement: Statement) -> bool:
    """Whether it says of each row that a multiplier times something is 0."""
    formula = claim.formula
    has_its_form = Constraint(formula).axes == (ROWS,) and shape(statement.sides[-1]) == "0"
    priced = formula.holding(conditions.multipliers)
    return _is_product(claim) and has_its_form and 2 * len(priced.terms) >= len(formula.terms)


def _nearest_product(conditions: Conditions, formula: Formula) -> Words:
    def unlikeness(pair: tuple[Formula, Formula]) -> tuple[bool, int]:
        return not variables_in(pair[0]) & formula.symbols, _distance(formula, pair[0] * pair[1])

    price, slack = min(conditions.prices, key=unlikeness)
    return lambda n: f"{n.times(min(variables_in(price)), slack)} = 0"


def _stationarity_in(conditions: Conditions, variable: Symbol) -> Words:
    if variable in conditions.solutions:
        return lambda n: n.equation(variable.formula, conditions.solutions[variable])
    return lambda n: n.constraint(arranged(conditions.equations[variable], is_equality=True))


def _wrong_condition(
    frame: Frame, claim: Claim, unproven: Judgement, statement: Statement, is_strict: bool
) -> Judgement:
    """It is refuted only if it is plainly meant for stationarity or for complementary slackness."""
    conditions, formula, remember = frame.conditions, claim.formula, None
    if words := frame.slip_behind(lambda slipped: slipped.reason_for(claim)):
        return replace(unproven, kind="condition", message=words)
    if not is_strict and len(statement.sides) > 2 and max(map(len, statement.sides)) == 1:
        return unproven  # α_i = μ_i = 0 names a case.
    if conditions.prices and _is_like_slackness(conditions, claim, statement):
        what, correction = "complementary slackness", _nearest_product(conditions, formula)
    elif (variable := _nearest_equation(conditions, claim, is_strict)) and not _is_product(claim):
        what, correction = STATIONARITY, _stationarity_in(conditions, variable)
        if Constraint(formula).axes == variable.axes:
            slip = place_of(statement.tokens[0]), frame.latest.after_slip(variable, formula)
            remember = partial(frame.slips.append, slip)
    else:
        return unproven
    subject = "It"
    if len(statement.sides) > 2:
        subject = f"Its link {TEXT.constraint(arranged(formula, is_equality=True))}"
    words = f"{subject} does not follow. For {frame.primal.title}, {what} gives {correction(TEXT)}."
    confirm = partial(_counterexample, conditions, [], claim)
    return unproven.refuted(words, correction, confirm, kind="condition", then=remember)


def _wrong_bound(frame: Frame, claim: Claim, unproven: Judgement) -> Judgement:
    conditions = frame.conditions
    if claim.sign != "≥" or not claim.formula.holding(conditions.multipliers):
        return unproven
    if words := frame.slip_behind(lambda slipped: slipped.reason_for(claim)):
        return replace(unproven, kind="condition", message=words)
    words = f"It does not follow from the KKT conditions of {frame.primal.title}."
    turned = Claim(-claim.formula, "≥")
    correction = _bound(turned) if conditions.implies([], turned) else None
    confirm = partial(_counterexample, conditions, [], claim)
    return unproven.refuted(words, correction, confirm, kind="condition")


def _bound(claim: Claim) -> Words:
    return lambda n: n.constraint(arranged(claim.formula))


def _counterexample(
    conditions: Conditions, premises: Sequence[Claim], claim: Claim
) -> Counterexample | None:
    def fault(point: Point) -> str | None:
        fails = ~claim.holds_at(point)
        for premise in premises:
            fails = fails & premise.holds_at(point)
        if not fails.any():
            return None
        value = evaluate(claim.formula, point, claim.formula.free_indices)
        row = int(fails.argmax())
        shown = show(np.broadcast_to(value, fails.shape)[row])
        at = f", in entry {row + 1}," if fails.size > 1 else ""
        holds = " the premise holds, but" if premises else ""
        return f"At this optimum{at}{holds} {TEXT.formula(claim.formula)} is {shown}:"

    return conditions.counterexample(fault)


def judge_implication(
    context: Context,
    premises: Sequence[Statement],
    arrow: str,
    conclusions: Sequence[Statement],
    earlier: Sequence[Statement],
) -> Judgement | None:
    """None unless its premise is a case, such as α_i = 0. `earlier` ones may narrow that case."""
    own = None
    for frame in context.frames_in_turn():
        try:
            left, left_words = _all_claims(frame, premises)
            right, right_words = _all_claims(frame, conclusions)
        except InputError:
            continue
        if not _is_about_a_case(frame.conditions, left, right):
            return own
        directions = [(left, claim) for claim in right]
        if arrow == "⇔":
            directions += [(right, claim) for claim in left]
        false = [pair for pair in directions if not frame.conditions.implies(*pair)]
        reading = _joined(left_words, arrow, right_words)
        judgement = Judgement("condition", INCONCLUSIVE, IN_A_CASE, frame.scope, reading)
        if not false and own is not None and context.primals[0] in context.supported:
            return replace(judgement, message=_only_earlier(context, frame))
        if not false:
            words = f"It follows from the KKT conditions of {frame.primal.title}."
            return replace(judgement, verdict=VERIFIED, message=words)
        if own is None and frame is context.own:
            forward = _joined(left_words, "⇒", right_words) if false[0][0] is right else None
            own = _wrong_implication(frame, judgement, false[0], forward, left_words, earlier)
        own = own or judgement
    return own


def _is_about_a_case(conditions: Conditions, left: list[Claim], right: list[Claim]) -> bool:
    """Whether a premise picks out some rows. An arrow may also just lead on to the next step."""

    def is_step(claim: Claim) -> bool:
        is_condition = _is_product(claim) or _nearest_equation(conditions, claim, False)
        return bool(is_condition or conditions.reason_for(claim))

    are_by_row = all(Constraint(c.formula).axes in ((), (ROWS,)) for c in left + right)
    has_row = any(Constraint(c.formula).axes and variables_in(c.formula) for c in left)
    return are_by_row and has_row and not all(map(is_step, left))


def _joined(left: Words, sign: str, right: Words) -> Words:
    return lambda n: f"{left(n)} {_sign(n, sign)} {right(n)}"


def _all_claims(frame: Frame, statements: Sequence[Statement]) -> tuple[list[Claim], Words]:
    if not all(statement.relations for statement in statements):
        raise InputError("It has a part that is no relation.")
    claims, readings = zip(*(claims_of(frame, statement) for statement in statements))
    return sum(claims, []), lambda n: n.comma.join(reading(n) for reading in readings)


def _wrong_implication(
    frame: Frame,
    unproven: Judgement,
    false: tuple[list[Claim], Claim],
    forward: Words | None,
    premise: Words,
    earlier: Sequence[Statement],
) -> Judgement:
    """`forward` is given if only the way back of an equivalence fails."""
    (given, claim), conditions = false, frame.conditions
    if words := frame.slip_behind(lambda slipped: slipped.implies(given, claim)):
        return replace(unproven, message=words)
    for statement in earlier:
        try:
            narrower = [*given, *claims_of(frame, statement)[0]]
        except InputError:
            continue
        if conditions.allows(narrower) and conditions.implies(narrower, claim):
            return unproven
    words = f"It does not follow from the KKT conditions of {frame.primal.title}"
    confirm = partial(_counterexample, conditions, given, claim)
    if forward is not None:
        return unproven.refuted(f"{words}, from right to left.", forward, confirm)
    for weaker in (Claim(claim.formula * sign, "≥") for sign in (1, -1)):
        if conditions.implies(given, weaker):
            words += f". They give only {_bound(weaker)(TEXT)}."
            return unproven.refuted(words, _joined(premise, "⇒", _bound(weaker)), confirm)
    return unproven.refuted(f"{words}.", None, confirm)
