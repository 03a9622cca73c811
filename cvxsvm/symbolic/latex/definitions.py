"""Names that a text defines, such as f(x), W(α) or Q_ij, and their formulas in their place."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from cvxsvm.core import limits
from cvxsvm.symbolic.latex.scripts import ARRAY, closing, delta, split
from cvxsvm.symbolic.latex.statements import Statement, head_of
from cvxsvm.symbolic.latex.tokens import (
    CLOSE,
    COMMA,
    NAME,
    OPEN,
    SUM,
    Token,
    Tokens,
    shape,
    spelled,
)

KERNELS = "K", "k", "kappa", "G"
FEATURE_MAPS = "phi", "Phi", "psi", "Psi", "h"
POINTS = "x", "X", "z", "u"
NEARBY = 12  # statements, for a definition that comes after its use
DEEPEST = 3  # definitions within definitions
Expand = Callable[[Tokens, Collection[str]], list[Token]]


@dataclass(frozen=True)
class Definition:
    place: int
    name: Token
    parameters: Sequence[Token]
    body: Tokens


class Definitions:
    def __init__(self, statements: Sequence[Statement]) -> None:
        self.by_name: dict[str, list[Definition]] = defaultdict(list)
        for place, statement in enumerate(statements):
            sides = [side[shape(side).rfind("M", 0, 2) + 1 :] for side in statement.sides]
            head = head_of(sides[0])
            bodies = [
                s for s in sides[1:] if NAME in shape(s) and (_is_kernel(s) or not head_of(s))
            ]
            if head and bodies and not statement.is_inequality:
                # f(x) = w·x + b comes first in its chain, and a dual function last in its own.
                is_of_a_point = any(parameter.text == "x" for parameter in head[1])
                body = bodies[0 if is_of_a_point else -1]
                name, parameters = head
                if len(name.letters) == 2 > len(set(name.letters)):  # D_ii, of a diagonal matrix
                    letters = name.letters[0], "j″"
                    name = replace(name, letters=letters)
                    left, right = name.made(OPEN, "("), name.made(CLOSE, ")")
                    body = [delta(name, letters), left, *body, right]
                self.by_name[name.text].append(Definition(place, name, parameters, body))

    def at(self, place: int) -> Expand:
        """A function that expands each defined name, but for the given ones, at this statement."""
        return lambda tokens, kept: self._expanded(tokens, place, kept, DEEPEST)

    def _expanded(
        self, tokens: Tokens, place: int, kept: Collection[str], depth: int
    ) -> list[Token]:
        result, k = list[Token](), 0
        while k < len(tokens):
            token, end = tokens[k], closing(tokens, k + 1) if tokens[k].kind == NAME else None
            arguments = split(tokens[k + 2 : end], COMMA) if end else []
            found = self._fitting(token, arguments, place, kept) if depth else None
            if found is None:
                result.append(token)
            else:
                body = _instance(found, token, arguments)
                result += self._expanded(body, place, {*kept, *plain_letters(body)}, depth - 1)
                k = end if end and found.parameters else k
            limits.require(len(result), limits.FORMULA_MARKS, "marks in a formula", "Shorten it.")
            k += 1
        return result

    def _fitting(
        self, use: Token, arguments: Sequence[Tokens], place: int, kept: Collection[str]
    ) -> Definition | None:
        if use.kind != NAME or use.text in FEATURE_MAPS[:-1]:  # h may be defined as f is
            return None

        def fits(definition: Definition) -> bool:
            letters = definition.name.letters
            has_labels = any(token.text == "y" and token.letters for token in definition.body)
            if use.text in KERNELS and not has_labels:
                return False  # whatever the kernel is, it is an inner product
            if definition.parameters:
                pairs = zip(arguments, definition.parameters)
                if any(spelled(given) == "x" and own.text not in POINTS for given, own in pairs):
                    return False  # An objective f(w) is not the f(x) of the classifier.
                is_call = len(arguments) == len(definition.parameters)
                is_bare = not arguments and use.text[0].isupper() and use.text not in kept
                has_its_indices = len(use.letters) == len(letters)
                return (is_call or is_bare) and (has_its_indices or not (is_call or use.letters))
            return use.text not in kept and len(use.letters) in (0, len(letters))

        def distance(definition: Definition) -> int:
            """A matrix may be defined just after its use, but a function mostly comes before."""
            is_late = definition.place > place and definition.parameters
            return abs(definition.place - place) * (4 if is_late else 1)

        near = [d for d in self.by_name.get(use.text, []) if d.place <= place + NEARBY and fits(d)]
        return min(near, key=distance, default=None)


def kernels_in(tokens: Tokens) -> set[str]:
    """K and G are kernels. So are k and κ, where they have two arguments or two indices."""
    pairs = zip(tokens, [*tokens[1:], *tokens[:1]])
    uses = (
        t for t, after in pairs if t.text.isupper() or len(t.letters) == 2 or after.kind == OPEN
    )
    return {token.text for token in uses if token.kind == NAME and token.text in KERNELS}


def plain_letters(tokens: Tokens) -> set[str]:
    """The names such as w, C and α_i, which stay symbols whatever a text says that they equal."""
    is_matrix = re.compile("[ABDF-HJ-VW-Z]").match
    names = {t.text for t in tokens if not is_matrix(t.text) and len(t.letters) < 2}
    return {"X", *names} - {"y_hat", "y′"}  # ŷ_i may be defined as w·x_i + b.


def _is_kernel(side: Tokens) -> bool:
    return bool(side) and side[0].text in KERNELS


def _instance(definition: Definition, use: Token, arguments: Sequence[Tokens]) -> list[Token]:
    """The body in brackets, with the use's indices and arguments, and new letters for its sums."""
    own = {letter for token in definition.body if token.kind == SUM for letter in token.letters}
    taken = {letter for argument in [[use], *arguments] for t in argument for letter in t.letters}
    letters = {old: f"{old}′" for old in own & taken}
    letters.update(zip(definition.name.letters, use.letters))
    values = {parameter.text: value for parameter, value in zip(definition.parameters, arguments)}
    for parameter, value in zip(definition.parameters, arguments):
        if parameter.letters and shape(value) == NAME:  # f(x_i) = …, used as f(x_j)
            letters |= dict(zip(parameter.letters, value[0].letters))
    body = [part for token in definition.body for part in _replaced(token, letters, values)]
    whole = [use.made(OPEN, "("), *body, use.made(CLOSE, ")")]
    if definition.name.letters and not use.letters and not definition.parameters:
        return [replace(use.made(ARRAY), letters=definition.name.letters), *whole]
    return whole


def _replaced(token: Token, letters: Mapping[str, str], values: Mapping[str, Tokens]) -> Tokens:
    value = values.get(token.text) if token.kind == NAME else None
    if value is None or (token.letters and re.fullmatch("a", shape(value))):
        name = value[0].text if value else token.text
        return [replace(token, text=name, letters=tuple(letters.get(i, i) for i in token.letters))]
    return value if len(value) == 1 else [token.made(OPEN, "("), *value, token.made(CLOSE, ")")]
