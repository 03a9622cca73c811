"""The grammar of one side of a statement. A sum sign reaches to the end of its product."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

import lark

from cvxsvm.core import limits
from cvxsvm.symbolic.latex.scripts import ARRAY
from cvxsvm.symbolic.latex.statements import source_of
from cvxsvm.symbolic.latex.tokens import BAR, CLOSE, LEFT_ANGLE, OPEN, RIGHT_ANGLE, UNKNOWN, Tokens
from cvxsvm.symbolic.tensor import Unreadable

GRAMMAR = """
terms: SIGN? product (SIGN product)*
product: (factor | DOT | SLASH | ENTRYWISE)+ series? | series
series: SUM SIGN? product
factor: (NAME | NUMBER | CLASS | bracket | fraction | norm | inner | greatest | array) _mark*
_mark: POWER | TRANSPOSE | HINGE | BELOW
bracket: _OPEN _list _CLOSE
fraction: _FRACTION _OPEN terms _CLOSE _OPEN terms _CLOSE
norm: BAR terms _END_BAR
inner: _LEFT_ANGLE _list _RIGHT_ANGLE
greatest: GREATEST _OPEN _list _CLOSE
array: ARRAY _OPEN terms _CLOSE
_list: terms (_COMMA terms)*
"""
TERMINALS = {
    **{"a": "NAME", "0": "NUMBER", "I": "CLASS", "Σ": "SUM", "X": "GREATEST", ARRAY: "ARRAY"},
    **{"+": "SIGN", "*": "DOT", "/": "SLASH", "o": "ENTRYWISE", "F": "_FRACTION", ",": "_COMMA"},
    **{"p": "POWER", "T": "TRANSPOSE", "H": "HINGE", "_": "BELOW", "|": "BAR", "‖": "_END_BAR"},
    **{"(": "_OPEN", ")": "_CLOSE", "⟨": "_LEFT_ANGLE", "⟩": "_RIGHT_ANGLE"},
}


class _Lexer(lark.lexer.Lexer):
    """Hands our tokens to Lark, and tells a bar that opens from one that closes."""

    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, tokens: Any) -> Iterator[lark.Token]:  # type: ignore[override]
        opened, last = list[str](), "("
        for token in tokens:
            kind = token.kind
            if kind == BAR and opened[-1:] == [token.text] and last not in "(|+*Σ":
                kind = "‖"
            if kind in (OPEN, LEFT_ANGLE, BAR):
                opened.append(token.text)
                limits.require_nesting(len(opened))
            elif kind in (CLOSE, RIGHT_ANGLE, "‖") and opened:
                opened.pop()
            if kind not in TERMINALS:
                source = source_of([token]) or token.text
                is_command = kind == UNKNOWN and token.text.startswith("\\")
                fix = " If it is a macro of another file, give --macros." if is_command else ""
                raise Unreadable(f"It has {source}, which has no formula here.{fix}")
            lexeme, last = lark.Token(TERMINALS[kind], ""), kind
            lexeme.value = token
            yield lexeme


@cache
def _parser() -> lark.Lark:
    grammar = f"{GRAMMAR}\n%declare {' '.join(TERMINALS.values())}"
    return lark.Lark(grammar, start="terms", parser="lalr", lexer=_Lexer)


def parse(tokens: Tokens) -> lark.Tree:
    """Each leaf's `value` is our token."""
    limits.require_nesting(sum(token.kind == "Σ" for token in tokens) // 4)
    try:
        return _parser().parse(tokens)
    except lark.UnexpectedInput as error:
        token = getattr(error, "token", None)
        if token is None or token.type == "$END":
            raise Unreadable("It ends too soon. Is a bracket left open?") from None
        raise Unreadable(f"It cannot be parsed at {source_of([token.value])}.") from None
