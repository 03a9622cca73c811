"""The formulas that differ from a meaningless one by a single index, one of which may be right."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from cvxsvm.symbolic.latex.scripts import POWER, rewritten
from cvxsvm.symbolic.latex.tokens import CLOSE, NAME, OPEN, RELATION, SIGN, SUM, Token, Tokens
from cvxsvm.symbolic.notation import TEXT

MOST_REPAIRS = 150
RUNS_ON = "brackets around all that follows its sum"
Repair = tuple[str, list[Token]]  # what was put in, and the tokens with it


def repairs(tokens: Tokens) -> Iterator[Repair]:
    return islice(_repairs(list(tokens)), MOST_REPAIRS)


def _repairs(tokens: list[Token]) -> Iterator[Repair]:
    used = list(dict.fromkeys(letter for token in tokens for letter in token.letters))[:4]

    def changed(k: int, letters: tuple[str, ...]) -> list[Token]:
        look = tokens[k].look + ("_{#}" if "#" not in tokens[k].look else "")
        return [*tokens[:k], replace(tokens[k], letters=letters, look=look), *tokens[k + 1 :]]

    sums = [k for k, token in enumerate(tokens) if token.kind == SUM]
    names = [k for k, token in enumerate(tokens) if token.kind == NAME]
    for k in sums:
        old = tokens[k].letters
        for place in range(len(old)):
            for letter in (letter for letter in used if letter not in old):
                new = (*old[:place], letter, *old[place + 1 :])
                yield ", ".join(new) if len(new) > 1 else f"Σ_{letter}", changed(k, new)
    for k in sorted(names, key=lambda k: bool(tokens[k].letters)):
        name, old = tokens[k].text, tokens[k].letters
        for letter in (letter for letter in used if (letter,) != old[:1]):
            yield TEXT.name(name, letter + "".join(old[1:])), changed(k, (letter, *old[1:]))
        if len(old) == 1:
            yield TEXT.name(name), changed(k, ())
    starts = [
        0,
        *(k + 1 for k, token in enumerate(tokens[:-1]) if token.kind in SIGN + RELATION + SUM),
    ]
    for k in starts:
        for letter in used:
            sigma = replace(tokens[k].made(SUM), letters=(letter,))
            yield f"a sum over {letter}", [*tokens[:k], sigma, *tokens[k:]]
    for k in sums:  # its author may have meant it to run on to the end
        end = next((j for j in range(k, len(tokens)) if tokens[j].kind == RELATION), len(tokens))
        brackets = tokens[k].made(OPEN, "("), tokens[k].made(CLOSE, ")")
        yield (
            RUNS_ON,
            [*tokens[: k + 1], brackets[0], *tokens[k + 1 : end], brackets[1], *tokens[end:]],
        )


def squared(tokens: Tokens) -> Iterator[Repair]:
    yield (
        "the square",
        rewritten(tokens, r"\|a\|_?(?![_p])", lambda run: [*run, run[0].made(POWER, "2")]),
    )
