"""Cut LaTeX into lexemes, expand the author's simple macros, and nest the braces."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from cvxsvm.core import limits

LEXEME = re.compile(
    r"""\\[A-Za-z]+\*?(?<!alpha\*)|\\.|\#\d|\.{2,}|&(?:lt|gt|amp);|<=>|[<>]=|[=-]>
    |(?:arg\s*)?(?:[Mm]in|[Mm]ax)(?:imi[sz]e)?|s\s*\.\s*t\b\.?|s\.t\.?|\bst\b\.?|var\.
    |subject(?:\\?\s|~|\\[,;:]|\\space|\\q?quad)*to|(?<![A-Za-z_^])(?:to|such|that)(?![A-Za-z_^])
    |(?<![A-Za-z_^])(?:where|with|when|and|for|all|if|diag|sign|sgn|exp|log|KKT|[A-Za-z]{5,})(?![A-Za-z])
    |\s+|.""",
    re.VERBOSE | re.DOTALL,
)
DEFINITION = re.compile(
    r"""\\(?:(?:re)?newcommand|providecommand|DeclareMathOperator|DeclarePairedDelimiter|def)\*?
    \s*\{?\s*(\\[A-Za-z]+)\s*\}?\s*(?:\[(\d)\]|((?:\#\d)*))\s*(?=\{)""",
    re.VERBOSE,
)


class Lexeme(NamedTuple):
    """A command or a character. What a macro gives has the place of the macro's name."""

    text: str
    start: int
    end: int


class Macro(NamedTuple):
    arguments: int
    body: str


PHYSICS = {  # what the package of that name defines
    r"\norm": Macro(1, r"\| #1 \|"),
    r"\abs": Macro(1, "| #1 |"),
    r"\vb": Macro(1, r"\mathbf #1"),
    r"\pdv": Macro(2, r"\frac{\partial #1}{\partial #2}"),
}
Item = Lexeme | list["Item"]  # a list is what stood in braces


def take_macros(text: str) -> tuple[str, dict[str, Macro]]:
    """The text with its definitions blanked out, and the macros that they define."""
    macros, kept, position = {}, [], 0
    while found := DEFINITION.search(text, position):
        body, end = _braced(text, found.end())
        arguments = int(found[2] or (found[3] or "").count("#"))
        if "PairedDelimiter" in found[0]:
            closing, end = _braced(text, end)
            body, arguments = f"{body} #1{closing} ", 1
        elif "MathOperator" in found[0]:
            body = rf"\operatorname{{{body}}}"
        macros[found[1]] = Macro(arguments, body)
        kept += [text[position : found.start()], blanked(text[found.start() : end])]
        position = end
    return "".join(kept) + text[position:], macros


def blanked(text: str) -> str:
    """Spaces in its place, so that what follows keeps its line and its offset."""
    return re.sub(r"[^\n]", " ", text)


def _braced(text: str, start: int) -> tuple[str, int]:
    depth = 0
    for brace in re.finditer(r"\\.|[{}]", text[start : start + limits.MACRO_LENGTH]):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if depth == 0:
            return text[start : start + brace.start()].lstrip()[1:], start + brace.end()
    return "", start


def nested(text: str, macros: Mapping[str, Macro]) -> list[Item]:
    """A brace that is never closed ends with the text, and a stray closing one is left out."""
    groups: list[list[Item]] = [[]]
    for lexeme in _expanded(text, macros):
        if lexeme.text == "{":
            groups[-1].append([])
            groups.append(groups[-1][-1])  # type: ignore[arg-type]
            limits.require_nesting(len(groups))
        elif lexeme.text != "}":
            groups[-1].append(lexeme)
        elif len(groups) > 1:
            groups.pop()
    return groups[0]


def _expanded(text: str, macros: Mapping[str, Macro]) -> list[Lexeme]:
    waiting = [Lexeme(found[0], *found.span()) for found in LEXEME.finditer(text)][::-1]
    done, made = list[Lexeme](), len(waiting)
    while waiting:
        limits.require(made, limits.FORMULA_MARKS, "marks in a formula", "Split it into several.")
        lexeme = waiting.pop()
        macro = macros.get(name := lexeme.text.removesuffix("*")) or PHYSICS.get(name)
        if macro is None:
            done.append(lexeme)
            continue
        arguments = {f"#{k + 1}": _argument(waiting) for k in range(macro.arguments)}
        end = max([lexeme.end, *(part[-1].end for part in arguments.values() if part)])
        body = [
            part
            for word in LEXEME.findall(macro.body)
            for part in arguments.get(word, [Lexeme(word, lexeme.start, end)])
        ]
        waiting += reversed(body)
        made += len(body) + 1
    return done


def _argument(waiting: list[Lexeme]) -> list[Lexeme]:
    """The next lexeme, or the next group with its braces."""
    while waiting and waiting[-1].text.isspace():
        waiting.pop()
    taken, depth = list[Lexeme](), 0
    while waiting and (depth or not taken):
        taken.append(waiting.pop())
        depth += (taken[-1].text == "{") - (taken[-1].text == "}")
    return taken
