"""Write formulas in the author's own symbols."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cvxsvm.symbolic.formula import ROWS, VARIABLE, Symbol, kind_of
from cvxsvm.symbolic.latex.evaluation import Scope
from cvxsvm.symbolic.notation import LETTERS, TEXT, Latex, Notation
from cvxsvm.symbolic.program import Program, data_of

ROLES = {
    "points": "points",
    "kernel": "kernel matrix",
    "more_points": "more points",
    "labels": "labels ±1",
    "reals": "real numbers",
    "weights": "weights > 0",
    "positive": "numbers > 0",
}


class _Own(Notation):
    """With the author's letters for the rows, and ours where those run out."""

    def __init__(self, looks: Mapping[str, str]) -> None:
        theirs = looks.get("indices", "")
        taken = {*theirs, looks.get("size")}
        ours = {axis: "".join(c for c in LETTERS[axis] if c not in taken) for axis in LETTERS}
        self.looks, self.alphabets = looks, ours | {ROWS: theirs + ours[ROWS]}


class OwnText(_Own):
    """Plain text, with the author's letter for the number of rows."""

    def name(self, name: str, letters: str = "") -> str:
        is_size = (name, letters) == (ROWS, "")
        return super().name(self.looks.get("size", name) if is_size else name, letters)


class OwnLatex(_Own, Latex):
    """With the author's fonts, places of indices, limits of sums, and kernel or feature map."""

    def name(self, name: str, letters: str = "") -> str:
        look = self.looks.get("size" if (name, letters) == (ROWS, "") else name)
        if look is None or len(letters) > 1:
            return super().name(name, letters)
        if "#" not in look:
            return look + (f"_{{{letters}}}" if letters else "")
        for index in () if letters else ("_{#}", "^{(#)}", "^{#}", ",#"):
            look = look.replace(index, "")
        return look.replace("#", letters)

    def sigma(self, letter: str, is_only_index: bool) -> str:
        if letter in self.alphabets[ROWS] and "size" in self.looks:
            return rf"\sum_{{{letter}=1}}^{{{self.looks['size']}}}"
        return super().sigma(letter, is_only_index)

    def inner(self, left: str, right: str) -> str:
        points = [self.name("x", letter) for letter in self.alphabets[ROWS]]
        if "kernel" in self.looks and left in points and right in points:
            return f"{self.looks['kernel']}({left}, {right})"
        if phi := self.looks.get("feature map"):
            left, right = (f"{phi}({v})" if v in points else v for v in (left, right))
        return super().inner(left, right)


def program_line(program: Program, n: Notation) -> str:
    """On one line. In LaTeX it has the usual min or max, so that it can be pasted."""
    if not isinstance(n, Latex):
        return "  ".join(n.program(program))
    under = ", ".join(n.name(variable.name) for variable in program.variables)
    line = rf"\{'max' if program.maximise else 'min'}_{{{under}}} {n.formula(program.objective)}"
    constraints = n.comma.join(n.constraints(program.constraints))
    return line + (rf" \quad \text{{s.t.}} \quad {constraints}" if constraints else "")


def facing_as(expected: Program, written: Program) -> Program:
    """The right program as a minimum or a maximum, whichever changes less of what was written."""
    negated = replace(expected, objective=-expected.objective, maximise=not expected.maximise)

    def likeness(program: Program) -> tuple[int, bool]:
        shared = program.objective.terms.items() & written.objective.terms.items()
        return len(shared), program.maximise == written.maximise

    return max(expected, negated, key=likeness)


def roles_in(program: Program, scope: Scope) -> str:
    """What each symbol was taken for, as in "variables: w, b; labels ±1: y"."""

    def names(symbols: Sequence[Symbol]) -> str:
        theirs = {symbol: name for name, symbol in reversed(scope.symbols.items())}
        return ", ".join(TEXT.name(theirs.get(symbol, symbol.name)) for symbol in symbols)

    groups = {"variables": [v for v in program.variables if v.kind == VARIABLE]}
    for symbol in data_of(program):
        groups.setdefault(ROLES[str(kind_of(symbol))], []).append(symbol)
    return "; ".join(f"{role}: {names(symbols)}" for role, symbols in groups.items())
