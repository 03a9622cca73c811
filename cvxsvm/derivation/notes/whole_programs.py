"""Judge a primal or a dual of the notes."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from typing import Any

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.result import INCONCLUSIVE, REFUTED, VERIFIED
from cvxsvm.derivation.notes.conditions import Conditions
from cvxsvm.derivation.notes.context import (
    UNNAMED,
    Context,
    Judgement,
    Primal,
    mended,
    place_of,
    unjudged,
)
from cvxsvm.derivation.notes.known_models import NEAR, Known, nearest_model
from cvxsvm.derivation.notes.spelling import OwnText, facing_as, program_line, roles_in
from cvxsvm.derivation.steps.check_steps import judge
from cvxsvm.derivation.steps.findings import Counterexample
from cvxsvm.derivation.steps.step_formulas import Remark, dual_remark
from cvxsvm.symbolic.builders import Builder
from cvxsvm.symbolic.comparison import (
    ConstraintDifference,
    TermDifference,
    best_factor,
    differences,
    same_constraint,
)
from cvxsvm.symbolic.duality import dualise
from cvxsvm.symbolic.equivalence import Match
from cvxsvm.symbolic.formula import FEATURES, ONE, X
from cvxsvm.symbolic.latex.definitions import KERNELS, kernels_in
from cvxsvm.symbolic.latex.evaluation import Malformed, NotSquared, Scope
from cvxsvm.symbolic.latex.roles import has_pairs, has_square, is_greek, new_symbols, stem
from cvxsvm.symbolic.latex.scripts import GREATEST, HINGE
from cvxsvm.symbolic.latex.stated_programs import NORM, Read, Stated, read_stated
from cvxsvm.symbolic.latex.statements import Statement
from cvxsvm.symbolic.latex.tokens import SUM, Token, Tokens, shape
from cvxsvm.symbolic.program import Program, data_of, variables_in

NOT_A_KNOWN_DUAL = "It is the dual of no primal that was read, and of none of our models."
OTHER_MULTIPLIERS = (
    "It has the primal's value, but not in the multipliers of your Lagrangian: some are swapped, "
    "negated or rescaled. So your formula for w may not fit it."
)
SAME_OPTIMUM = " Its objective has the same optimum as ½‖w‖², and is taken for that."


def judge_program(context: Context, stated: Stated) -> Judgement | None:
    """None if it is no program of an SVM, as the general min f(x) or a step of SMO is not."""
    try:
        return _judged(context, stated)
    except (Malformed, NotSquared) as fault:
        parts = [stated.objective, *(constraint.tokens for constraint in stated.constraints)]
        for k, part in enumerate(parts if _is_of_an_svm(stated) else []):
            found = mended(fault, part, partial(_with_part, context, stated, k))
            if found and isinstance(fault, NotSquared):
                return replace(found, then=context.hide)
            if found:
                return replace(found, culprit=part[0] if k else None)
        reason: InputError = fault
    except InputError as error:
        reason = error
    if not _is_of_an_svm(stated):
        return None
    kind = "dual" if _is_dual(context, stated) else "primal"
    hide = context.hide if kind == "primal" else None
    if isinstance(reason, Malformed) and any(t.letters for side in stated.sides for t in side):
        return Judgement(kind, REFUTED, str(reason), then=hide)
    return replace(unjudged(f"It cannot be read. {reason}", kind, is_unread=True), then=hide)


def _with_part(context: Context, stated: Stated, k: int, tokens: Tokens) -> Judgement | None:
    """The verdict with other tokens for its objective, or for its k-th constraint."""
    if k == 0:
        return _judged(context, replace(stated, objective=tokens))
    constraints = (*stated.constraints[: k - 1], Statement(tokens), *stated.constraints[k:])
    return _judged(context, replace(stated, constraints=constraints))


def _has_hinge(stated: Stated) -> bool:
    return any(token.kind in (GREATEST, HINGE) for token in stated.objective)


def _is_of_an_svm(stated: Stated) -> bool:
    """By its looks alone, for a program that could not be read."""
    marks, stems = shape(stated.objective), set(map(stem, stated.names))
    has_products = has_pairs(stated.objective) or re.search("ΣΣ|T[aA].*[a(]", marks)
    is_quadratic = has_products or has_square(stated.objective)
    has_data = "y" in stems or (SUM in marks and stems & {"x", "X", *KERNELS})
    is_whole = stated.is_marked or (stated.sense and (stated.constraints or _has_hinge(stated)))
    if not (is_quadratic and has_data and is_whole):
        return False
    is_smo = any(re.search("_[1-9]", name) and stem(name) != "C" for name in stated.names)
    is_geometry = any(re.search(rf"\)\({NORM}\)|/{NORM}", shape(side)) for side in stated.sides)
    has_functions = any(token.text in ("f", "g", "h") for token in stated.objective)
    return not (is_smo or is_geometry or (has_functions and "y" not in stems))


def _multipliers(context: Context) -> set[str]:
    return {v.name for frame in context.frames[:1] for v in frame.conditions.multipliers}


def _is_dual(context: Context, stated: Stated) -> bool:
    """A dual has the multipliers in place of the primal's variables, or else no w and no b."""
    if _has_hinge(stated):
        return False
    variables = {v.name for f in context.frames[:1] for v in f.primal.program.variables}
    if stated.names & _multipliers(context) and not stated.names & {"b", *variables}:
        return True
    symbols = new_symbols(stated.sides, context.declared.symbols, stated.listed)
    has_w = any(symbol.axes == (FEATURES,) for symbol in symbols.values())
    bounded = [token for constraint in stated.constraints for token in constraint.tokens]
    return not (has_w or kernels_in(bounded) or any(token.text == "b" for token in bounded))


def _judged(context: Context, stated: Stated) -> Judgement | None:
    if stated.listed and not stated.listed & stated.names:
        if stated.is_marked:
            raise InputError("It has none of the variables that stand under its min or max.")
        return None  # such as the dual function under the inf over w that gave it
    if _is_dual(context, stated):
        is_free = any(p.duality and not p.duality.dual.constraints for p in context.primals[:1])
        return _dual(context, stated) if stated.constraints or (is_free and stated.sense) else None
    indexed = {token.text for token in stated.objective if token.letters}
    has_multiplier = indexed & _multipliers(context) or any(map(is_greek, indexed))
    is_lagrangian = has_multiplier and not stated.constraints and not _has_hinge(stated)
    has_points = any(stem(token.text) in ("x", "X") for token in stated.objective)
    is_wolfe_dual = indexed & _multipliers(context) and (stated.sense == "max" or has_points)
    return None if is_lagrangian or is_wolfe_dual else _primal(context, stated)


def _primal(context: Context, stated: Stated) -> Judgement | None:
    square = stated.as_square()
    read = read_stated(square or stated, context.declared)
    program, scope = read.program, read.scope
    scope.symbols |= {v.name: v for v in program.variables if v.name not in scope.symbols}
    if not any(len(symbol.axes) == 2 for symbol in program.symbols):
        return None
    known = nearest_model(program, False)
    is_ours = known is not None and known.is_exact
    # With no min or max, it is a primal only if it has the objective of one of ours.
    is_meant = stated.sense or (known is not None and known.has_slip_in_a_constraint)
    if not is_ours and (not is_meant or (square and len(data_of(program)) > 2)):
        return None

    primal = Primal(program, None, scope, f"the primal at {place_of(stated.objective[0])}", known)
    primal.has_loss = read.has_loss
    primal = next((p for p in context.primals if p.program == program), primal)
    verdict, words, is_unread = VERIFIED, "", False
    try:
        primal.duality = primal.duality or read.duality()
    except InputError as reason:
        verdict, words, is_unread = INCONCLUSIVE, f"Its dual cannot be derived. {reason}", True
    if known is not None and is_ours:
        form = "the hinge form of " if read.has_loss else ""
        words = f"It is {form}{known.words(OwnText(scope.looks))}.{_turned(known.match)}"
    elif not is_unread:
        verdict, words = INCONCLUSIVE, "It is none of our models, and is taken as your own."
    if known is not None and known.is_near:
        meant, title = _meant(program, known), known.words(OwnText(scope.looks))
        primal.meant = primal.meant or Primal(meant, dualise(meant), scope, title, known)
        words += f" It is close to {known.title}: {_slip(program, meant, known)}."
        # It is open until a Lagrangian or a dual shows which of the two is meant.
        is_unread |= stated.sense is not None
    words += f"{SAME_OPTIMUM if square else ''} ({roles_in(program, scope)})"

    def enter() -> None:
        context.enter(primal)
        if stated.sense or is_ours:  # Else it may be only a part, and is never blamed.
            context.stated[judgement] = primal

    judgement = _about(read, "primal", verdict, words, then=enter, is_unread=is_unread)
    return judgement


def _about(read: Read, kind: str, verdict: str, words: str, **more: Any) -> Judgement:
    reading = partial(program_line, read.program)
    return Judgement(kind, verdict, words, read.scope, reading, program=read.program, **more)


def _meant(program: Program, known: Known) -> Program:
    """Our model in the author's variables, with their signs as ours unless that is further off."""
    match = known.match
    plain = known.primal.substituted(
        {old: min(variables_in(new)).formula for old, new in match.meanings.items()}
    )
    options = [p.scaled(best_factor(program.cost, p.cost)) for p in (plain, match.expected)]
    return min(options, key=lambda option: len(differences(program, option)))


def _slip(program: Program, meant: Program, known: Known) -> str:
    return "; ".join(
        difference.words("its", known.title) for difference in differences(program, meant)
    )


def _turned(match: Match) -> str:
    """Words for a variable that has another sign or scale than ours."""
    n = OwnText({})
    pairs = [
        (old, new) for old, new in match.meanings.items() if new != min(variables_in(new)).formula
    ]
    return "".join(f" Our {n.name(old.name)} is your {n.formula(new, True)}." for old, new in pairs)


def blame(primal: Primal, place: str) -> Judgement:
    """For a primal that is one slip from the model which the later formulas are right for."""
    meant, known = primal.meant, primal.known
    assert meant is not None and meant.duality is not None and known is not None
    difference = _slip(primal.program, meant.program, known)
    return Judgement(
        "primal",
        REFUTED,
        f"The formula at {place} is right for {meant.title}, but this is not that: {difference}.",
        primal.scope,
        partial(program_line, primal.program),
        partial(program_line, facing_as(meant.program, primal.program)),
        partial(_counterexample, primal.program, meant.duality.dual, Remark(REFUTED, "")),
        program=primal.program,
    )


def _counterexample(primal: Program, dual: Program, remark: Remark) -> Counterexample | None:
    return judge("dual", Builder.of_formulas(primal=primal, dual=dual), remark).counterexample


def _read_dual(stated: Stated, scope: Scope) -> Read:
    """Where min or max stands only in the prose, it is the one that makes the program convex."""
    read = read_stated(stated, scope, is_dual=True)
    if stated.sense is None:
        program = read.program
        squares = [
            part for part in program.objective.split() if part.degree(program.variables) == 2
        ]
        is_concave = bool(squares) and min(squares[0].terms.values()) < 0
        read = replace(read, program=replace(program, maximise=is_concave))
    return read


def _dual(context: Context, stated: Stated) -> Judgement | None:
    tokens = [token for side in stated.sides for token in side]
    wrong: list[tuple[Primal, Read, Remark]] = []
    for primal in context.candidates():
        scope = primal.data_scope(tokens, with_variables=False)
        for frame in context.frames_of(primal):
            scope.symbols |= {v.name: v for v in frame.conditions.multipliers}
        try:
            read = _read_dual(stated, scope)
        except InputError:
            continue
        if primal.duality is None or not set(data_of(read.program)) <= set(data_of(primal.program)):
            continue
        if read.program.objective.degree([X]) > max(2, primal.duality.dual.objective.degree([X])):
            raise InputError("Its kernel is written out. Write K(x_i, x_j) in the program.")
        remark = dual_remark(read.program, primal.duality.dual)
        if remark.verdict == VERIFIED:
            right = _right_dual(context, primal, read, remark)
            if _has_other_multipliers(context, primal, read.program):
                return right.doubted(OTHER_MULTIPLIERS)
            is_doubtful = wrong and (primal.has_dual or wrong[0][0].has_lagrangian)
            if is_doubtful and _awaits_its_dual(context, wrong[0][0], read):
                otherwise = _wrong_dual(context, *wrong[0])
                return replace(right, then=None, unless=(lambda: wrong[0][0].has_dual, otherwise))
            return right
        if not _may_have_equalities(primal, remark):
            wrong.append((primal, read, remark))
    if wrong and not context.is_hidden:
        primal, read, remark = min(wrong, key=lambda found: _distance(found[2]))
        if _is_normalised(remark):
            return _about(read, "dual", INCONCLUSIVE, NOT_A_KNOWN_DUAL, is_unread=True)
        return _wrong_dual(context, primal, read, remark) if stated.sense else None
    return _dual_of_our_models(context, stated)


def _dual_of_our_models(context: Context, stated: Stated) -> Judgement | None:
    read = _read_dual(stated, context.declared)
    known = nearest_model(read.program, True)
    if not any(len(symbol.axes) == 2 for symbol in read.program.symbols) and known is None:
        return None
    if known is not None:
        primal = _our_primal(known, read.scope)
        assert primal.duality is not None
        remark = dual_remark(read.program, primal.duality.dual)
        if remark.verdict == VERIFIED:
            return _right_dual(context, primal, read, remark)
        is_near = _distance(remark) <= NEAR and not _may_have_equalities(primal, remark)
        # With a term more than ours, it is rather the dual of another model.
        is_near &= len(read.program.objective.terms) <= len(primal.duality.dual.objective.terms)
        if is_near and stated.sense and not context.is_hidden:
            return _wrong_dual(context, primal, read, remark)
    if stated.sense is None:
        return None
    return _about(read, "dual", INCONCLUSIVE, NOT_A_KNOWN_DUAL, is_unread=True)


def _has_other_multipliers(context: Context, primal: Primal, dual: Program) -> bool:
    """Whether it has the letters of the Lagrangian, but is not the dual function in them."""
    program = primal.dualised
    if any(constraint.formula.degree(program.variables) > 1 for constraint in program.constraints):
        return False  # Its dual function has multipliers as divisors, and is not compared.
    written = (frame.conditions for frame in context.frames_of(primal) if frame.heads)
    named = [own for own in written if set(dual.variables) <= set(own.multipliers)]

    def is_dual_function(own: Conditions) -> bool:
        settled = own.dual().objective  # without the multipliers that are best at 0
        found = dual.objective * best_factor(dual.objective, settled, any_sign=True).inverse()
        return found == settled or own.is_lagrangian(found)

    return bool(named) and not any(map(is_dual_function, named))


def _is_normalised(remark: Remark) -> bool:
    """Whether an equation stands in for a term, as Σ α = 2 does for the hulls' nearest points."""
    found = remark.match.differences if remark.match else []
    extra = [d.found for d in found if isinstance(d, ConstraintDifference) and not d.expected]
    lacks_term = any(isinstance(d, TermDifference) and not d.found for d in found)
    return lacks_term and any(constraint and constraint.is_equality for constraint in extra)


def _awaits_its_dual(context: Context, primal: Primal, read: Read) -> bool:
    """Whether a dual here should be this primal's. One with a kernel may go back to the first."""
    is_due = primal is context.primals[0] and not primal.has_dual and not context.is_hidden
    has_kernel = {"kernel", "feature map"} & set(read.scope.looks)
    return is_due and not primal.has_loss and (primal.has_lagrangian or not has_kernel)


def _may_have_equalities(primal: Primal, remark: Remark) -> bool:
    """Least squares has the Lagrangian of squared slacks, and its dual but for α ≥ 0."""
    lacks = remark.match.differences if remark.match else []
    lacks_a_bound = len(lacks) == 1 and lacks[0].found is None
    return primal.is_assumed and "squared" in primal.title and lacks_a_bound


def _our_primal(known: Known, scope: Scope) -> Primal:
    primal = known.primal
    symbols = {"x": next(symbol for symbol in primal.symbols if len(symbol.axes) == 2)}
    symbols |= {name: s for name, s in scope.symbols.items() if s in data_of(primal)}
    symbols |= {v.name: v for v in primal.variables if v.name not in scope.symbols}
    title, ours = known.words(OwnText(scope.looks)), Scope(symbols, scope.looks)
    return Primal(primal, dualise(primal), ours, title, known, is_assumed=True)


def _distance(remark: Remark) -> int:
    return 99 if remark.match is None else remark.match.distance


def _right_dual(context: Context, primal: Primal, read: Read, remark: Remark) -> Judgement:
    match, program = remark.match, read.program
    assert match is not None and primal.duality is not None
    derived = primal.duality.dual

    def enter() -> None:
        context.support(primal, place_of(read.stated.objective[0]))
        primal.has_dual = True
        named = {v for f in context.frames_of(primal) for v in f.conditions.multipliers}
        expected = derived.substituted(match.meanings).scaled(match.factor)
        is_plain = not differences(program, expected)
        frame = None
        if is_plain and primal.frame and not set(program.variables) <= named:
            meanings = {v._replace(name=v.name + UNNAMED): f for v, f in match.meanings.items()}
            frame = primal.frame.renamed(meanings, read.scope.extended(primal.scope.symbols))
        context.enter(primal, frame)

    words = f"It is the dual of {primal.title}."
    if program.maximise != derived.maximise:
        direction = "maximum" if program.maximise else "minimum"
        words = f"It is the dual of {primal.title}, negated and written as a {direction}."
    if match.factor != ONE:
        words += f" Its objective is scaled by {OwnText(read.scope.looks).formula(match.factor)}."
    words += _turned(match)
    if primal not in context.primals:
        words += f" ({roles_in(program, read.scope)})"
    return _about(read, "dual", VERIFIED, words, then=enter)


def _wrong_dual(context: Context, primal: Primal, read: Read, remark: Remark) -> Judgement:
    program, place = read.program, place_of(read.stated.objective[0])
    assert primal.duality is not None
    judgement = _about(read, "dual", INCONCLUSIVE, "")

    def is_same(other: Program) -> bool:
        return dual_remark(program, other).verdict == VERIFIED

    for frame in context.frames_of(primal):
        if words := frame.slip_behind(lambda conditions: is_same(conditions.dual())):
            return replace(judgement, message=words)
    for earlier, other in context.wrong_duals[-3:]:
        if is_same(other) and not differences(program, other):
            return replace(judgement, message=f"It repeats the slip at {earlier}.")

    expected = remark.expected if isinstance(remark.expected, Program) else primal.duality.dual
    return judgement.refuted(
        f"It is not the dual of {primal.title}. {remark.message}".strip(),
        partial(program_line, facing_as(expected, program)),
        partial(_counterexample, primal.duality.primal, program, remark),
        then=partial(context.wrong_duals.append, (place, program)),
        culprit=_culprit(read, remark.match),
        is_unread=True,
    )


def _culprit(read: Read, match: Match | None) -> Token | None:
    """The start of the one constraint that is wrong, if the rest is right."""
    first = match.differences[0] if match and match.differences else None
    if isinstance(first, ConstraintDifference) and first.found is not None:
        for statement in read.stated.constraints:
            only = replace(read.stated, constraints=(statement,))
            try:
                alone = read_stated(only, read.scope, is_dual=True)
            except InputError:
                continue
            if any(same_constraint(first.found, c) for c in alone.program.constraints):
                return statement.tokens[0]
    return None
