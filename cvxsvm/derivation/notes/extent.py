"""Where a program of the notes starts, and which statements are its constraints."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from cvxsvm.derivation.notes.context import Context
from cvxsvm.symbolic.latex.roles import has_pairs, stem
from cvxsvm.symbolic.latex.stated_programs import (
    MOST_CONSTRAINTS,
    Stated,
    class_of,
    is_definition,
    opening,
)
from cvxsvm.symbolic.latex.statements import PASSAGE, Statement, head_of
from cvxsvm.symbolic.latex.tokens import ARROW, NAME, OPTIMUM, SUBJECT_TO, Tokens, shape

SHORT_PROSE = 60  # letters, such as those of "subject to the constraints"
NEARBY = 8  # statements
Constraints = tuple[Statement, ...]


def program_at(statements: Sequence[Statement], place: int, context: Context) -> Stated | None:
    """With min or max only in the prose, a displayed sum of squares may still be an objective."""
    statement = statements[place]
    if OPTIMUM in shape(statement.tokens):
        return opening(statement)
    *heads, objective = statement.sides
    has_square = re.search(r"\|a\|_?p|aTa|ΣΣ|Σ.*(xTx|⟨|a\(a,a\))", shape(objective))
    names = {name for frame in context.frames for name in frame.names}
    is_marked = any(s.follows(SUBJECT_TO) for s in statements[place + 1 : place + 2])
    is_link = any(head[0].text in names for head in heads if head) and not is_marked
    is_quadratic = has_square or (is_marked and has_pairs(objective))
    is_alone = len(heads) < 2 and all(map(head_of, heads)) and not statement.is_inequality
    return (
        Stated(None, frozenset(), objective) if is_quadratic and is_alone and not is_link else None
    )


def constraint_choices(
    statements: Sequence[Statement], place: int, stated: Stated, context: Context
) -> Iterator[Constraints]:
    """First those that plainly belong to it. Then also ones from the prose around it."""
    after = statements[place + 1 : place + 2 + MOST_CONSTRAINTS]
    foreign = _foreign_names(stated, context)
    sure = _plain_constraints(statements[place], after, stated, foreign)
    yield sure

    rest = after[after.index(sure[-1]) + 1 :] if sure else after
    nearby: list[Statement] = []
    most_prose = SHORT_PROSE if sure else 4 * SHORT_PROSE
    for statement in rest[:NEARBY]:
        is_far = statement.follows(PASSAGE) and _length(statement.passage.prose) > most_prose
        if is_far or OPTIMUM in shape(statement.tokens) or (sure and len(nearby) == 3):
            break
        if _may_constrain(statement, stated, foreign):
            nearby.append(statement)
    for k in range(len(nearby)):
        yield (*sure, *nearby[: k + 1])
        if k:
            yield (*sure, nearby[k])
    # A primal's ξ ≥ 0 is often said where ξ is brought in, and its margins just above it.
    recent = [] if foreign else statements[max(place - NEARBY, 0) : place]
    before = [statement for statement in recent if statement.is_inequality]
    bounds = [s for s in before if shape(s.tokens) == "a=0"][-1:]
    margins = [s for s in before if len(s.tokens) > 6 and not sure][-1:]
    for earlier in dict.fromkeys(map(tuple, [bounds, margins, margins + bounds])):
        if earlier and _may_constrain(earlier[0], stated, foreign):
            yield (*sure, *earlier)
    # Or the next display was no constraint after all.
    for k, statement in enumerate(sure):
        is_long_equation = statement.relations == ["="] and len(statement.tokens) > 9
        if is_long_equation and statement.follows(PASSAGE) and not statement.follows(SUBJECT_TO):
            yield sure[:k]


def _foreign_names(stated: Stated, context: Context) -> set[str]:
    """The primal's variables if this looks like a dual, whose constraints cannot hold them."""
    variables = context.variable_names or {"w", "omega", "b", "xi"}
    marks = shape(stated.objective)
    has_variables = (_names(stated.objective) | stated.listed) & variables
    is_a_square = "|a|" in marks or ("Σ" not in marks and len(marks) < 6)
    return set() if has_variables or is_a_square else variables


def _is_premise(statement: Statement, following: Statement) -> bool:
    leads_on = following.follows(ARROW) and OPTIMUM not in shape(following.tokens)
    return leads_on and statement.starts_row and not statement.follows(SUBJECT_TO)


def _plain_constraints(
    first: Statement, after: Sequence[Statement], stated: Stated, foreign: set[str]
) -> Constraints:
    """Those in its own display, and in the next ones if little or no prose parts them."""
    found: list[Statement] = []
    for statement, following in zip(after, [*after[1:], first]):
        if following is not first and _is_premise(statement, following):
            break
        is_marked, is_next = statement.follows(SUBJECT_TO), statement.follows(PASSAGE)
        is_guard = bool(found) and class_of(statement) is not None and not statement.starts_row
        if statement.follows(ARROW) or OPTIMUM in shape(statement.tokens):
            break
        if statement.words and not (is_guard or is_marked) and (found or len(statement.words) > 12):
            break
        if is_next:
            is_first_marked = is_marked and not any(s.follows(SUBJECT_TO) for s in found)
            allowed = SHORT_PROSE if is_first_marked or not found else 0
            is_alike = statement.passage.is_display == first.passage.is_display
            if _length(statement.passage.prose) > allowed or not (is_marked or is_alike):
                break
        if len(statement.tokens) == 1 or (_names(statement.tokens) & foreign and not is_next):
            continue  # such as the w = Σ α y x beside a dual, which is judged on its own
        is_own = statement.passage is (found[-1] if found else first).passage
        is_unread = is_own and not statement.relations  # It is kept, so that the program says so.
        if not (is_marked or is_unread or _may_constrain(statement, stated, foreign)):
            break
        found.append(statement)
    return tuple(found)


def _may_constrain(statement: Statement, stated: Stated, foreign: set[str]) -> bool:
    is_derivative = re.search("[∂∇]", shape(statement.tokens))
    is_relation = statement.relations and all(statement.sides) and not is_derivative
    is_foreign = _names(statement.tokens) & foreign
    return bool(is_relation) and not is_foreign and not is_definition(statement, stated)


def _names(tokens: Tokens) -> set[str]:
    return {
        token.text.removesuffix("*") if stem(token.text) in ("w", "b") else token.text
        for token in tokens
        if token.kind == NAME
    }


def _length(prose: str) -> int:
    """In letters, where a Chinese character counts as four and a heading as any number."""
    if re.search(r"(?m)^\s*#+ |\\(sub)*section|^[-=]{3,}\s*$", prose):
        return 10**6
    letters = re.sub(r"\\[a-z]+|\band\b|[\W\d_]", "", prose)
    return sum(1 if letter.isascii() else 4 for letter in letters)
