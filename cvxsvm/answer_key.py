"""An optimum as an answer key in LaTeX. It needs amsmath alone, and MathJax can show it too."""

from __future__ import annotations

import re
import textwrap
from fractions import Fraction

import numpy as np

from cvxsvm import equation, limits
from cvxsvm.display import describe_proof, describe_settings, given_names, shown_columns
from cvxsvm.errors import InputError
from cvxsvm.optimum import Optimum, latex_of
from cvxsvm.tables import printable, show


class Typeset(equation.Plain):
    about, times = r"\approx", r"\,"
    inner_product, expansion = r"\langle w, x \rangle", r"\sum_i \alpha_i y_i K(x_i, x)"

    def number(self, value: Fraction | float) -> str:
        text = re.sub(r"(\d+)/(\d+)", r"\\tfrac{\1}{\2}", show(value, 6)).replace("inf", r"\infty")
        return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", text)

    def variable(self, j: int, power: int = 1) -> str:
        return f"x_{{{j + 1}}}" + (f"^{{{power}}}" if power > 1 else "")

    def root(self, radicand: int, above: int, below: int) -> str:
        top = rf"{above if above > 1 else ''}\sqrt{{{radicand}}}"
        return rf"\tfrac{{{top}}}{{{below}}}" if below > 1 else top


FEW_WEIGHTS = 10
LINE_WIDTH = 50  # characters beside a fact's name
MARKS = Typeset()
number = MARKS.number


def words(text: object) -> str:
    """Any text, such as a user's label, with nothing in it read as a command."""
    from cvxsvm.symbolic.notation import LATEX  # not at the top, to keep `import cvxsvm` quick

    return LATEX.words(printable(str(text)).replace("\n", " "))


@latex_of.register
def _latex(optimum: Optimum) -> str:
    m, d = optimum.problem.shape
    limits.require_key(m, d, optimum.problem.kernel.name)
    facts = [[words(name), value] for name, value in _facts(optimum)]
    header, *rows = _table(optimum)
    lines = [
        r"\[\begin{array}{ll}",
        *map(_line, facts),
        r"\end{array}\]",
        rf"\[\begin{{array}}{{{'c' * len(header)}}}",
        _line(header) + r" \hline",
        *map(_line, rows),
        r"\end{array}\]",
    ]
    return "\n".join(lines)


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\[2pt]"


def _equals(value: Fraction | float) -> str:
    is_exact = isinstance(value, Fraction) and equation.is_short(value)
    return f"{'=' if is_exact else MARKS.about} {number(value)}"


def _rows(name: str, rows: list[int]) -> list[tuple[str, str]]:
    """A fact that lists rows, on as many lines as keep it within the page."""
    text = f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows))}" if rows else "none"
    lines = textwrap.wrap(text, LINE_WIDTH)
    return [("" if k else name, words(line)) for k, line in enumerate(lines)]


def _facts(optimum: Optimum) -> list[tuple[str, str]]:
    problem, values = optimum.problem, optimum.exact or optimum
    price = words("hard margin") if problem.is_hard else f"C {_equals(problem.exact.C)}"
    kernel, *variant = describe_settings(problem)
    base, _, degree = kernel.partition("^")
    kernel = words(f"; {base}") + (f"^{{{degree}}}" if degree else "")
    facts = [("problem", price + kernel + "".join(words(f"; {part}") for part in variant))]
    negative, positive = problem.classes
    if problem.classes != (-1, 1):
        facts.append(("classes", words(f"{positive} is y = +1; {negative} is y = -1")))
    for j, name in zip(shown_columns(problem), given_names(problem)):
        facts.append(("" if j else "features", MARKS.variable(j) + words(f" is {name}")))
    facts.append(("proof", words(f"{optimum.proof}: {describe_proof(optimum)}")))
    facts.append(("objective", _equals(values.objective).removeprefix("= ")))
    if values.w is not None:
        is_exact = all(_equals(v).startswith("=") for v in values.w)
        entries = ", ".join(map(number, values.w[:FEW_WEIGHTS])) + r", \dots" * (
            len(values.w) > FEW_WEIGHTS
        )
        facts.append(("weights", f"w {'=' if is_exact else MARKS.about} ({entries})"))
    low, high = map(number, values.b_interval)
    interval = words(", the middle of ") + f"[{low}, {high}]" + words(", all of which is optimal")
    facts.append(("intercept", f"b {_equals(values.b)}" + (interval if low != high else "")))
    facts.append(("boundary", equation.boundary(optimum, MARKS) or words("none: f is constant")))
    if not equation.is_constant(optimum) and equation.has_known_width(optimum):
        facts.append(("width", rf"2/\lVert w \rVert {equation.width(optimum, MARKS)}"))
    return [*facts, *_support(optimum), *_left_out(optimum)]


def _support(optimum: Optimum) -> list[tuple[str, str]]:
    if optimum.alpha_unique or not optimum.exact:
        facts = _rows("support vectors", optimum.support.tolist())
        if not optimum.alpha_unique:
            facts.append(("", words("for this α, which may not be the only one")))
        return facts
    facts = []
    for role in ("always", "sometimes", "never"):
        rows = np.flatnonzero(optimum.support_roles == role).tolist()
        facts += _rows(f"{role} support vectors", rows)
    return facts


def _left_out(optimum: Optimum) -> list[tuple[str, str]]:
    name = "leave-one-out errors"
    try:
        return _rows(name, optimum.leave_one_out().tolist())
    except InputError:  # a sign that intervals cannot settle
        return [(name, words("not proven"))]


def _table(optimum: Optimum) -> list[list[str]]:
    """The header, and a line for each row."""
    problem, values = optimum.problem, optimum.exact or optimum
    columns = {words("row"): [str(i) for i in range(len(problem.y))]}
    for j in shown_columns(problem):
        columns[MARKS.variable(j)] = list(map(number, problem.exact.points.values[:, j]))
    columns["y"] = [f"{label:+.0f}" for label in problem.y]
    if (problem.sample_weight != 1).any():
        columns[words("weight")] = list(map(number, problem.exact.sample_weight))
    varies = optimum.exact and not optimum.alpha_unique
    columns[words("one optimal α") if varies else r"\alpha"] = list(map(number, values.alpha))
    if varies:
        columns[words("range of α")] = [
            number(low) if low == high else f"[{number(low)}, {number(high)}]"
            for low, high in optimum.alpha_range
        ]
    columns["y f(x)"] = list(map(number, values.margins))
    columns[r"\xi"] = list(map(number, values.xi))
    columns[words("category")] = [words(kind.replace("_", " ")) for kind in optimum.categories]
    return [list(columns), *map(list, zip(*columns.values()))]
