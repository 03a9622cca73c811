"""Judge a Lagrangian, and each link of the chain of equalities that leads on from it."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.result import INCONCLUSIVE, REFUTED, VERIFIED
from cvxsvm.core.text import show
from cvxsvm.derivation.notes.conditions import STATIONARITY, Conditions, Point, primal_within
from cvxsvm.derivation.notes.context import (
    DUAL_FUNCTION,
    UNRELATED,
    Context,
    Frame,
    Head,
    Judgement,
    Primal,
    Words,
    mended,
    place_of,
    unjudged,
)
from cvxsvm.derivation.notes.known_models import NEAR, Known, nearest_model
from cvxsvm.derivation.notes.spelling import OwnText
from cvxsvm.derivation.steps.findings import Counterexample
from cvxsvm.derivation.steps.step_formulas import Remark, completed, lagrangian_remark
from cvxsvm.symbolic.comparison import best_factor, differing_terms, gap
from cvxsvm.symbolic.duality import dualise
from cvxsvm.symbolic.formula import (
    FEATURES,
    LABEL,
    ONE,
    POSITIVE,
    REAL,
    VARIABLE,
    D,
    Formula,
    M,
    Symbol,
    Term,
    X,
)
from cvxsvm.symbolic.latex.definitions import KERNELS
from cvxsvm.symbolic.latex.evaluation import Evaluator, Malformed, NotSquared, Scope
from cvxsvm.symbolic.latex.roles import SIZES, has_pairs, has_square, is_greek, new_symbols, stem
from cvxsvm.symbolic.latex.stated_programs import looks_of
from cvxsvm.symbolic.latex.tokens import NAME, Tokens, shape
from cvxsvm.symbolic.notation import TEXT
from cvxsvm.symbolic.numeric import evaluate
from cvxsvm.symbolic.program import Program, data_of, variables_in


def judge_side(context: Context, side: Tokens, head: Head, is_first: bool) -> Judgement | None:
    """A formula that is given as the value of `head`. None if it is not about a Lagrangian."""
    judgement = _judged_or_mended(context, side, head, is_first)
    is_unjudged = judgement is None or (judgement.kind == "other" and not judgement.is_right)
    if is_unjudged and is_first and _is_L(head) and _is_foreign(context, side):
        return replace(judgement or unjudged(UNRELATED), then=context.disown)
    return judgement


def _is_foreign(context: Context, side: Tokens) -> bool:
    """Whether it is some other function of the data, to which the next conditions may belong."""
    names = {token.text for token in side if token.kind == NAME}
    if context.own is None or not names & {"x", *KERNELS}:
        return False
    is_new = any(not context.own.scope.symbol(name) for name in names if is_greek(name))
    return is_new or not names & context.multiplier_names


def _judged_or_mended(
    context: Context, side: Tokens, head: Head, is_first: bool
) -> Judgement | None:
    attempt = partial(_judged, context, head=head, is_first=is_first)
    try:
        return attempt(side)
    except (Malformed, NotSquared) as fault:
        if _has_multiplier(context, side) and (found := mended(fault, side, attempt)):
            return found
        reason: InputError = fault
    except InputError as error:
        reason = error
    is_lagrangian = _is_L(head) and _has_multiplier(context, side)
    names = {token.text for token in side}
    is_general = bool(names & {"f", "g", "h"})
    is_own = is_lagrangian and not is_general and "y" in names and bool(context.primals)
    if isinstance(reason, Malformed) and is_own and "Σ" in shape(side):
        return Judgement("lagrangian", REFUTED, str(reason), then=context.disown)
    may_define = is_first and (_is_L(head) or context.awaits_lagrangian)
    is_one = _has_multiplier(context, side) and _looks_like_a_lagrangian(context, side)
    if not (may_define and is_one):
        return unjudged(f"It cannot be read. {reason}")
    unread = unjudged(f"It cannot be read. {reason}", "lagrangian", is_unread=True)
    return replace(unread, then=context.disown)


def _is_L(head: Head) -> bool:
    return head is not None and head[0].startswith("L")


def _has_multiplier(context: Context, side: Tokens) -> bool:
    variables = {v.name for primal in context.primals for v in primal.program.variables}
    indexed = {token.text for token in side if token.letters} - variables
    return any(
        name in context.multiplier_names or is_greek(name) or name == "a" for name in indexed
    )


def _looks_like_a_lagrangian(context: Context, side: Tokens) -> bool:
    """Or like the dual function, where that comes with no Lagrangian before it."""
    is_smo = any(re.search("_[1-9]", token.text) for token in side)
    is_first = not any(primal.has_lagrangian for primal in context.primals[:1])
    is_quadratic = has_square(side) or (has_pairs(side) and is_first)
    stems = {stem(token.text) for token in side}
    has_data = "y" in stems and ("x" in stems or has_square(side))
    return is_quadratic and has_data and not is_smo


def _judged(context: Context, side: Tokens, head: Head, is_first: bool) -> Judgement | None:
    """Try it as a right Lagrangian and as a right link, before it is held to be a wrong one."""
    readings, fault = dict[Primal, tuple[_Written, Remark]](), None
    for primal in context.candidates():
        try:
            scope, formula = _read(primal, side)
        except InputError as error:
            fault = fault or error
            continue
        priced = formula.holding(variables_in(formula) - set(primal.dualised.variables))
        if head is None and (X not in priced.symbols or priced == formula):
            continue  # rather another primal's objective, or the Lagrangian's last term alone
        if remark := _remark(context, primal, formula):
            written = _Written(primal, scope, formula, head, place_of(side[0]))
            if remark.verdict == VERIFIED and is_first:
                return _unless_misplaced(context, primal, _right(context, written, remark.message))
            readings[primal] = written, remark
    links = _links(context, side, head, is_first)
    if links and (right := next((link for link in links if link.verdict != REFUTED), None)):
        return right
    own = next((p for p in context.primals[:1] if p in readings and not context.is_hidden), None)
    if is_first and (ours := _of_our_models(context, side, head, own)):
        return ours
    if own and is_first and _is_a_part(context, *readings[own]):
        return unjudged("It is only a part of the Lagrangian.", "other", context.awaits_lagrangian)
    if own and (is_first or not links) and (head is None or _is_L(head) or not links):
        return _wrong(context, *readings[own])
    if fault is not None and not links and not readings:
        raise fault
    if links:
        return links[0]
    takes_multiplier = head is not None and head[1] > 2 and context.awaits_lagrangian
    is_definition = (
        is_first and _is_L(head) and (takes_multiplier or _has_multiplier(context, side))
    )
    if is_definition and _looks_like_a_lagrangian(context, side):
        Evaluator(_own_scope(context, side)).number(side)  # It raises if this has no meaning.
        words = "It is the Lagrangian of no primal that was read, and of none of our models."
        return unjudged(words, "lagrangian", is_unread=True)
    return None


def _unless_misplaced(context: Context, primal: Primal, right: Judgement) -> Judgement:
    """An earlier primal's Lagrangian may be recalled, but not in place of the latest one's."""
    latest = context.primals[0]
    if not (primal.has_lagrangian and context.awaits_lagrangian) or latest.has_loss:
        return right
    doubt = f"{right.message} But it comes after {latest.title}, which gets no Lagrangian."
    return replace(right, unless=(lambda: latest.has_lagrangian, right.doubted(doubt)))


def _is_a_part(context: Context, written: _Written, remark: Remark) -> bool:
    """Whether it has some of the right terms, under a name that need not be the Lagrangian's."""
    head, right, frames = written.head, remark.expected, context.frames_of(written.primal)
    if not (isinstance(right, Formula) and written.formula.terms.items() < right.terms.items()):
        return False
    if written.primal.has_lagrangian:
        return not any(head in frame.heads for frame in frames)
    return head is not None and bool(re.fullmatch(r"L_\w", head[0])) and head[0].upper() != "L_P"


def _read(primal: Primal, side: Tokens) -> tuple[Scope, Formula]:
    """Any new name with an index is a multiplier, and so is a new number if one is needed."""
    scope = primal.data_scope(side)
    needs_number = any(not constraint.axes for constraint in primal.program.constraints)
    new = new_symbols([side], scope.symbols)
    for name, symbol in new.items():
        is_multiplier = symbol.axes or (needs_number and name not in SIZES)
        if symbol.kind == POSITIVE and is_multiplier and name not in ("y", "t", "C"):
            new[name] = symbol._replace(kind=VARIABLE)
    scope = scope.extended(new)
    scope.looks |= looks_of(side, scope)
    return scope, Evaluator(scope).number(side)


def _remark(context: Context, primal: Primal, formula: Formula) -> Remark | None:
    """None unless it has the form of a Lagrangian, in this primal's data and variables."""
    program = primal.dualised
    written = Program(formula, (), tuple(sorted(variables_in(formula))))
    multipliers = set(written.variables) - set(program.variables)
    has_arrays = all(v in written.variables for v in program.variables if v.axes)
    if not (multipliers and has_arrays and set(data_of(written)) <= set(data_of(program))):
        return None
    signs = dict.fromkeys(context.nonpositive, (1, -1))
    remark = lagrangian_remark(program, written, signs)
    if remark is None:
        return None
    words = re.sub("`(.*?)`", lambda name: TEXT.name(name[1]), remark.message)
    return replace(remark, message=words.partition(" If you mean")[0])


def _line(head: Head, formula: Formula) -> Words:
    return lambda n: f"{n.name(head[0])} = {n.formula(formula)}" if head else n.formula(formula)


@dataclass(frozen=True)
class _Written:
    """A formula that was read as a Lagrangian of this primal. `place` is where it stands."""

    primal: Primal
    scope: Scope
    formula: Formula
    head: Head
    place: str

    def enter(self, context: Context, lagrangian: Formula) -> Frame:
        primal = self.primal
        conditions = Conditions(primal.dualised, completed(lagrangian, primal.dualised))
        frames = context.frames_of(primal)
        same = (f for f in frames if f.conditions.lagrangian == conditions.lagrangian)
        frame = next(same, None) or Frame(primal, conditions, self.scope)
        frame.heads.add(self.head)
        primal.has_lagrangian = True
        context.enter(primal, frame)
        return frame


def _right(context: Context, written: _Written, more: str = "") -> Judgement:
    def enter() -> None:
        context.support(written.primal, written.place)
        written.enter(context, written.formula)

    words = f"It is the Lagrangian of {written.primal.title}. {more}".strip()
    reading = _line(written.head, written.formula)
    return Judgement("lagrangian", VERIFIED, words, written.scope, reading, then=enter)


def _wrong(context: Context, written: _Written, remark: Remark) -> Judgement:
    primal, formula, expected = written.primal, written.formula, remark.expected
    if not isinstance(expected, Formula):
        return _right(context, written, remark.message)

    def enter() -> None:
        multipliers = sorted(variables_in(formula) - set(primal.dualised.variables))
        slipped = Conditions(primal_within(formula, multipliers, primal.dualised), formula)
        written.enter(context, expected).slips.append((written.place, slipped))

    reading = _line(written.head, formula)
    judgement = Judgement("lagrangian", INCONCLUSIVE, "", written.scope, reading, is_unread=True)
    for frame in context.frames_of(primal):
        if words := frame.slip_behind(lambda conditions: conditions.lagrangian == formula):
            return replace(judgement, message=words)
    words = f"It is not the Lagrangian of {primal.title}. {remark.message}"
    right = Conditions(primal.dualised, completed(expected, primal.dualised))
    confirm = partial(differing_values, right, formula, expected, "L")
    return judgement.refuted(words, _line(written.head, expected), confirm, then=enter)


def differing_values(
    conditions: Conditions, found: Formula, expected: Formula, name: str, at_optimum: bool = False
) -> Counterexample | None:
    indices = (found - expected).free_indices

    def fault(point: Point) -> str | None:
        yours, right = (evaluate(formula, point, indices) for formula in (found, expected))
        if (yours == right).all():
            return None
        where = "this optimum" if at_optimum else "this point"
        values = show(right.tolist()), show(yours.tolist())
        return f"At {where} {name} is {values[0]}, but your formula gives {values[1]}:"

    known = {*conditions.builder.symbols, *conditions.primal.variables, *conditions.multipliers}
    known |= {M, D, *SIZES.values()}
    return conditions.counterexample(fault, at_optimum) if found.symbols <= known else None


def _links(context: Context, side: Tokens, head: Head, is_first: bool) -> list[Judgement]:
    """Its verdict in each frame that has all its names. It is refuted only in its own."""
    found = []
    for frame in context.frames_in_turn():
        try:
            formula = Evaluator(frame.scope).number(side)
        except InputError:
            continue
        link = _link(context, frame, formula, side, head, is_first)
        if link is not None and (link.verdict != REFUTED or frame is context.own):
            found.append(link)
            if link.verdict != REFUTED:
                return found
    for frame in context.frames_naming(side) if not found else ():
        with suppress(InputError):
            formula = Evaluator(frame.scope).number(side)
            link = _link(context, frame, formula, side, head, is_first)
            if link and link.is_right and not formula.holding(frame.primal.program.variables):
                return [replace(link, then=partial(context.enter, frame.primal, frame))]
    return found


def _link(
    context: Context, frame: Frame, formula: Formula, side: Tokens, head: Head, is_first: bool
) -> Judgement | None:
    conditions, variables = frame.conditions, variables_in(formula)
    if not variables & set(conditions.multipliers):
        return None
    scope = frame.scope.extended({})
    scope.looks |= looks_of(side, scope)
    judgement = Judgement("lagrangian", VERIFIED, "", scope, _line(head, formula))
    is_dual_function = not variables & set(conditions.primal.variables)
    function = conditions.dual_function
    # Under a name of its own, the dual function may be negated or scaled.
    is_free = is_dual_function and (head is None or head not in frame.heads)
    factor = best_factor(formula, function, any_sign=True) if is_free else ONE
    plain = formula * factor.inverse()
    only_numbers_differ = gap([differing_terms("", plain, conditions.lagrangian)]) not in (None, 0)
    if conditions.is_lagrangian(plain) and (frame.is_stationary or not only_numbers_differ):
        what = DUAL_FUNCTION if is_dual_function else "the Lagrangian"
        times = "" if plain == formula else f"{OwnText(scope.looks).formula(factor)} times "
        given = "" if is_dual_function or plain == conditions.lagrangian else ", given stationarity"
        words = f"It is {times}{what} of {frame.primal.title}{given}."
        return replace(judgement, message=words, basis=STATIONARITY if given else what)
    if slip := frame.slip_behind(lambda slipped: any(map(slipped.is_lagrangian, (plain, -plain)))):
        return replace(judgement, verdict=INCONCLUSIVE, message=slip)
    is_named = head is not None and head[0] in frame.names
    if is_first and not is_named and not (is_dual_function and _is_near(plain, function)):
        is_called = head is not None and head[1] > 0
        if is_called and formula.terms.items() < function.terms.items() and X in formula.symbols:
            return judgement.doubted(f"It has only some terms of {DUAL_FUNCTION}.")
        return None  # Nothing says that it was meant for the Lagrangian.
    expected = _likeliest(conditions, plain) * factor
    difference = differing_terms("formula", formula, expected).words("Your", "the right one")
    words = f"It is not the value of the Lagrangian of {frame.primal.title}. {difference}."

    def remember() -> None:
        frame.slips.append((place_of(side[0]), replace(frame.latest, value=plain)))

    at_optimum = frame.is_stationary or not only_numbers_differ
    value = conditions.lagrangian * factor
    confirm = partial(differing_values, conditions, formula, value, "the right value", at_optimum)
    return judgement.refuted(words, _line(head, expected), confirm, then=remember)


def _is_near(formula: Formula, function: Formula) -> bool:
    has_points = any(len(symbol.axes) == 2 for symbol in formula.symbols)
    has_its_length = len(formula.terms) == len(function.terms) > 1
    return has_points and has_its_length and len((formula - function).terms) <= NEAR


def _likeliest(conditions: Conditions, formula: Formula) -> Formula:
    """L, at the stage of substituting that this formula is nearest to."""
    lagrangian, function = conditions.lagrangian, conditions.dual_function
    linear = [v for v in conditions.primal.variables if v not in conditions.solutions]
    stages = [function, lagrangian, lagrangian.substituted(conditions.solutions)]
    stages += [function + stages[2].holding([variable]) for variable in linear]
    return min(stages, key=lambda stage: len((formula - stage).terms))


def _own_scope(context: Context, side: Tokens) -> Scope:
    return context.declared.extended(new_symbols([side], context.declared.symbols))


def _of_our_models(
    context: Context, side: Tokens, head: Head, own: Primal | None
) -> Judgement | None:
    """With no primal of its own, or one with ‖w‖² for ½‖w‖², it is held against our models."""
    if "Σ" not in shape(side) and "T" not in shape(side):
        return None
    try:
        scope = _own_scope(context, side)
        multipliers = _take_roles(scope, Evaluator(scope).number(side), context.declared)
        formula = Evaluator(scope).number(side)
    except InputError:
        return None
    if not multipliers or formula.degree(multipliers) > 1:
        return None
    program = primal_within(formula, multipliers)
    known = nearest_model(program, False)
    if known is None or not known.is_exact:
        return None
    if own is not None and not _is_rescaled(own, program, known):
        return None
    scope.looks |= looks_of(side, scope)
    title = known.words(OwnText(scope.looks))
    primal = Primal(program, dualise(program), scope, title, known, is_assumed=True)
    return _right(context, _Written(primal, scope, formula, head, place_of(side[0])))


def _is_rescaled(own: Primal, program: Program, known: Known) -> bool:
    """Whether the author's primal is this one times a number, in a model with no C to change."""
    if own.known is None or not own.known.is_exact or own.program.cost == program.cost:
        return False
    is_same_model = (own.known.title, own.known.match.meanings) == (
        known.title,
        known.match.meanings,
    )
    return is_same_model and known.match.factor == ONE and not known.values


def _take_roles(scope: Scope, formula: Formula, declared: Scope) -> list[Symbol]:
    """Give the names of a Lagrangian with no primal their kinds, and return its multipliers.

    α and ξ each have a term to themselves, and y and r have none. α and y multiply the points.
    """

    def rows(term: Term) -> set[Symbol]:
        return {
            entry.symbol
            for entry, _ in term
            if len(entry.symbol.axes) == 1 and entry.symbol.axes != (FEATURES,)
        }

    with_points = {s for term in formula.holding([X]).terms for s in rows(term)}
    alone = {s for term in formula.terms for s in rows(term) if len(rows(term)) == 1}
    like_b = {e.symbol for t in formula.terms if len(rows(t) & with_points) == 2 for e, _ in t}
    like_b -= formula.holding([X]).symbols
    multipliers = []
    for name, symbol in scope.symbols.items():
        if symbol.kind != POSITIVE or name in declared.symbols:
            continue
        if not symbol.axes:
            is_offset = symbol in like_b or name in ("b", "rho") or name.endswith("_0")
            kind = VARIABLE if is_offset else POSITIVE
        elif symbol in with_points - alone:
            kind = LABEL
        else:
            kind = REAL if name in ("y", "t") else VARIABLE
        scope.symbols[name] = symbol._replace(kind=kind)
        if kind == VARIABLE and symbol.axes and (symbol in with_points or symbol not in alone):
            multipliers.append(scope.symbols[name])
    return multipliers
