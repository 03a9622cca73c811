"""The SVM's optimum as an exam asks for it, in LaTeX that fits a page."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from cvxsvm.core import limits
from cvxsvm.core.exceptions import InputError
from cvxsvm.core.rationals import Array, to_fraction
from cvxsvm.core.text import (
    SUBSCRIPTS,
    latex_comment,
    latex_words,
    pdflatex_can_set,
    row_numbers,
    show,
    show_data,
    typeset,
)
from cvxsvm.models.geometry import (
    boundary,
    feature_power,
    has_known_width,
    is_constant,
    is_short,
    width,
    written_sum,
)
from cvxsvm.models.optimum import feature_symbol

if TYPE_CHECKING:
    from cvxsvm.models.svm_optimum import SVMOptimum

FEW_WEIGHTS = 10
DUAL_ROWS = 8  # With more, the key leaves out the Gram matrix and the dual.
PATH_ROWS, PATH_PIECES = 8, 10  # With more of either, it leaves out the path.
TABLE_ROWS, LISTING_LINES = 20, 30  # TeX cannot break an array between pages.
# In points. The page is that of a 10-point article, which MathJax makes about 700 pixels wide.
PAGE_WIDTH, NAME_WIDTH, COLUMN_GAP = 345, 130, 10
ABOUT = r"\approx"
Lines = list[tuple[str, list[str]]]  # a name, and LaTeX in pieces between which a line may break
Column = list[str]  # a heading and its cells, in LaTeX


def number(value: Fraction | float) -> str:
    return typeset(show(value, 6))


def latex(optimum: SVMOptimum, first_row: int = 0) -> str:
    """The key. It needs amsmath alone, and MathJax can show it too."""
    m, d = optimum.problem.shape
    limits.require_key(m, d, optimum.problem.kernel.name)
    numbers = row_numbers(m, first_row)
    names, legend, comments = _names(optimum)
    parts = [
        *comments,
        _listing(
            [
                *_setting(optimum),
                *legend,
                *_proof(optimum, numbers),
                *_answers(optimum, names, numbers),
            ]
        ),
        *_tables(_row_columns(optimum, names, numbers)),
        *_dual(optimum, numbers),
        *_path(optimum, numbers),
    ]
    return "\n".join(parts)


# What the key says.


def _equals(value: Fraction | float) -> str:
    is_exact = isinstance(value, Fraction) and is_short(value)
    return f"{'=' if is_exact else ABOUT} {number(value)}"


def _rows(rows: Array) -> str:
    return f"row{'s' if len(rows) > 1 else ''} {', '.join(map(str, rows))}" if len(rows) else "none"


def _alpha(row: int) -> str:
    return f"α{str(row).translate(SUBSCRIPTS)}"


def _names(optimum: SVMOptimum) -> tuple[Sequence[str], Lines, list[str]]:
    """The columns' names if the key can use them, what stands for what, and the same as comments.

    A comment has the user's own text where pdflatex could not set it.
    """
    legend: Lines = []
    comments, classes = [], optimum.problem.classes
    if not all(map(pdflatex_can_set, classes)):
        comments = [f"class {a} is {label}" for a, label in zip("AB", classes)]
        classes = "class A", "class B"
    if classes != (-1, 1):
        legend.append(("classes", _words(f"{classes[1]} is y = +1; {classes[0]} is y = -1")))
    names = optimum.given_names if optimum.shown_columns else ()
    if not all(pdflatex_can_set(name) and _size(latex_words(name)) <= NAME_WIDTH for name in names):
        for j, name in enumerate(names):
            if pdflatex_can_set(name):
                legend.append(("feature", [typeset(feature_symbol(j)), *_words(f" is {name}")]))
            else:
                comments.append(f"x_{j + 1} is {name}")
        names = ()
    return names, legend, list(map(latex_comment, comments))


def _setting(optimum: SVMOptimum) -> Lines:
    problem = optimum.problem
    price = latex_words("hard margin") if problem.is_hard else f"C {_equals(problem.exact.C)}"
    kernel, *variant = problem.describe_settings()
    base, _, degree = kernel.partition("^")
    pieces = [price + latex_words("; "), *_words(base)]
    pieces[-1] += f"^{{{degree}}}" if degree else ""
    for part in variant:
        pieces[-1] += latex_words("; ")
        pieces += _words(part)
    return [("problem", pieces)]


def _proof(optimum: SVMOptimum, numbers: Array) -> Lines:
    lines = [("proof", _words(f"{optimum.proof}: {optimum.describe_proof()}"))]
    if len(ties := optimum.near_ties):
        warning = (
            f"Rounding decides the category of {_rows(numbers[ties])}: the margin misses 1 or 0 "
            "only in the last digits. This key is for the floats, and may be wrong for the numbers "
            "as written. A float such as 0.1 is not 1/10; the string '0.1' is."
        )
        lines.append(("warning", _words(warning)))
    return lines


def _answers(optimum: SVMOptimum, names: Sequence[str], numbers: Array) -> Lines:
    values = optimum.exact or optimum
    lines = [("objective", [_equals(values.objective).removeprefix("= ")])]
    if values.w is not None:
        is_exact = all(_equals(v).startswith("=") for v in values.w)
        more = [r"\dots"] if len(values.w) > FEW_WEIGHTS else []
        entries = ", ".join([*map(number, values.w[:FEW_WEIGHTS]), *more])
        lines.append(
            ("weights", re.split("(?<=, )", f"w {'=' if is_exact else ABOUT} ({entries})"))
        )
    low, high = map(number, values.b_interval)
    interval = [
        *_words(", the middle of "),
        f"[{low}, {high}]" + latex_words(", "),
        *_words("all of which is optimal"),
    ]
    lines.append(("intercept", [f"b {_equals(values.b)}", *(interval if low != high else [])]))
    equation = boundary(optimum)
    lines.append(
        ("boundary", _terms(equation, names) if equation else _words("none: f is constant"))
    )
    if not is_constant(optimum) and has_known_width(optimum):
        lines.append(("width", [rf"2/\lVert w \rVert {typeset(width(optimum))}"]))
    return [*lines, *_support(optimum, numbers), _left_out(optimum, numbers)]


def _support(optimum: SVMOptimum, numbers: Array) -> Lines:
    if optimum.alpha_unique or not optimum.exact:
        doubt = "" if optimum.alpha_unique else " for this α, which may not be the only one"
        return [("support vectors", _words(_rows(numbers[optimum.support]) + doubt))]
    return [
        (
            f"{role} support vectors",
            _words(_rows(numbers[np.flatnonzero(optimum.support_roles == role)])),
        )
        for role in ("always", "sometimes", "never")
    ]


def _left_out(optimum: SVMOptimum, numbers: Array) -> tuple[str, list[str]]:
    try:
        errors = _rows(numbers[optimum.leave_one_out()]) if optimum.is_narrow else "not proven"
    except InputError:  # a sign that intervals cannot settle
        errors = "not proven"
    return "leave-one-out errors", _words(errors)


def _row_columns(optimum: SVMOptimum, names: Sequence[str], numbers: Array) -> list[Column]:
    problem, values = optimum.problem, optimum.exact or optimum
    columns = [[latex_words("row"), *map(str, numbers)]]
    for j in optimum.shown_columns:
        name = latex_words(names[j]) if names else typeset(feature_symbol(j))
        columns.append([name, *map(typeset, show_data(problem.exact.points.values[:, j]))])
    columns.append(["y", *(f"{label:+.0f}" for label in problem.y)])
    if problem.is_weighted:
        columns.append(
            [latex_words("weight"), *map(typeset, show_data(problem.exact.sample_weight))]
        )
    varies = optimum.exact and not optimum.alpha_unique
    columns.append(
        [latex_words("one optimal α") if varies else r"\alpha", *map(number, values.alpha)]
    )
    if varies:
        ranges = [
            number(low) if low == high else f"[{number(low)}, {number(high)}]"
            for low, high in optimum.alpha_range
        ]
        columns.append([latex_words("range of α"), *ranges])
    categories = [latex_words(kind.replace("_", " ")) for kind in optimum.categories]
    return [
        *columns,
        ["y f(x)", *map(number, values.margins)],
        [r"\xi", *map(number, values.xi)],
        [latex_words("category"), *categories],
    ]


def _dual(optimum: SVMOptimum, numbers: Array) -> list[str]:
    """The Gram matrix, and Σ α_i − ½ Σ Σ α_i α_j y_i y_j K_ij multiplied out."""
    problem = optimum.problem
    if len(numbers) > DUAL_ROWS:
        return []
    rows = np.flatnonzero(problem.has_weight)  # The others have no α.
    n, y, alphas = len(rows), problem.y[rows].astype(int), [_alpha(i) for i in numbers[rows]]
    if problem.kernel.is_rational and problem.is_provable:
        K = np.vectorize(to_fraction)(problem.solver_gram.submatrix(rows)) - problem.kernel_constant
    else:
        K = problem.gram[np.ix_(rows, rows)]
    Q = np.outer(y, y) * (K + problem.kernel_constant)  # A penalised b adds 1 to the kernel.
    costs = [problem.exact.C * problem.exact.sample_weight[i] for i in rows.tolist()]
    if problem.is_squared:
        Q = Q + np.diag([1 / (2 * cost) for cost in costs])
    terms = dict.fromkeys(alphas, Fraction(1))
    for i, j in zip(*np.triu_indices(n)):
        terms[alphas[i] + ("²" if i == j else alphas[j])] = -Q[i, j] / (2 if i == j else 1)

    coefficients, entries = show_data(list(terms.values())), show_data(list(K.flat))
    constraints = (
        [_terms(f"{written_sum(map(str, y), alphas)} = 0")] if problem.has_free_intercept else []
    )
    is_bounded = not (problem.is_hard or problem.is_squared)
    bounds = [
        rf"0 \le {typeset(alpha)}" + (rf" \le {number(cost)}" if is_bounded else "")
        for alpha, cost in zip(alphas, costs)
    ]
    constraints.append([rf"{bound},\quad " for bound in bounds[:-1]] + bounds[-1:])
    shown = [*coefficients, *entries, *(show(cost, 6) for cost in costs if is_bounded)]
    exact = [*terms.values(), *K.flat, *(cost for cost in costs if is_bounded)]
    is_rounded = any("inf" in text or Fraction(text) != v for text, v in zip(shown, exact))
    matrix_words = "with the Gram matrix K below" + (", rounded" if is_rounded else "")
    if problem.kernel_constant:
        matrix_words += "; the penalised b adds 1 to each entry"
    dual = [
        ("the dual", _words(matrix_words)),
        ("maximise", _terms(written_sum(coefficients, terms))),
        *zip(("subject to", ""), constraints),
    ]
    headings = list(map(str, numbers[rows]))
    matrix = [[name, *map(typeset, entries[k::n])] for k, name in enumerate(headings)]
    return [_listing(dual), *_tables([["K", *headings], *matrix])]


def _path(optimum: SVMOptimum, numbers: Array) -> list[str]:
    """w, b and α as formulas in C, with a column for each piece."""
    from cvxsvm.models.path import solve_path  # It imports the optimum, which imports this file.

    try:
        pieces = solve_path(optimum.problem).pieces if len(numbers) <= PATH_ROWS else ()
    except InputError:  # The problem has no exact path, or too many columns for one.
        return []
    if not 0 < len(pieces) <= PATH_PIECES:
        return []
    d = len(w) if (w := pieces[0].w) and len(w) <= FEW_WEIGHTS else 0
    columns = [
        ["", *(f"w_{{{j + 1}}}" for j in range(d)), "b", *(typeset(_alpha(i)) for i in numbers)]
    ]
    is_rounded = False
    for piece in pieces:
        start = rf"{number(piece.low)} \le C" if piece.low else "0 < C"
        end = rf" \le {number(piece.high)}" if piece.high != math.inf else ""
        formulas = [*(piece.w or ())[:d], piece.b, *piece.alpha]
        cells = [typeset(re.sub("[()]", "", str(formula))) for formula in formulas]
        cells[d] += "" if piece.b_unique else r"\;{}^*"
        columns.append([start + end, *cells])
        values = [piece.low, *(v for f in formulas for v in (f.constant, f.slope))]
        is_rounded |= not all(map(is_short, values))
    words = f"one optimum for each C{', rounded' if is_rounded else ''}"
    if not all(piece.b_unique for piece in pieces):
        words += "; * marks one b from an interval of optimal b"
    return [_listing([("the path over C", _words(words))]), *_tables(columns)]


# How it fits the page.


def _size(latex: str) -> float:
    """About how many points wide it is, and rather too many than too few."""
    latex = re.sub(r"\\tfrac\{(\d+)\}\{(\d+)\}", lambda f: max(f[1], f[2], key=len), latex)
    marks = re.sub(r"\\text|[{}_^]", "", re.sub(r"\\(?!text)[A-Za-z]+", "+", latex))
    return sum(
        3.5
        if c in " ,.:;()[]fijlrt\\"
        else 5.5
        if re.match("[0-9a-ln-vx-z/]", c)
        else 10.5
        if c in "MWÆŒ"
        else 8.5
        for c in marks
    )


def _words(text: str) -> list[str]:
    return [latex_words(word) for word in re.findall(r"\s*\S{1,16}\s?", text)]


def _terms(formula: str, names: Sequence[str] = ()) -> list[str]:
    """A sum, term by term. Names go in after `typeset`, which is not for users' text."""

    def named(symbol: re.Match[str]) -> str:
        name = latex_words(feature_power(int(symbol[1]) - 1, 1, names))
        return f"{{{name}}}"

    pieces = []
    for term in re.split("(?= [-+] )", typeset(formula)):
        if names:
            term = re.sub(r"x_\{(\d+)\}", named, re.sub(r"(?<=\})x|\\,x", r" \\cdot x", term))
        pieces += re.split(r"(?= \\cdot \{)", term) if _size(term) > NAME_WIDTH * 1.4 else [term]
    return pieces


def _listing(lines: Lines) -> str:
    """Names, and beside each as many lines as keep its value within the page."""
    facts = [(latex_words(name), pieces) for name, pieces in lines]
    room = PAGE_WIDTH - 2 * COLUMN_GAP - max(_size(name) for name, _ in facts)
    rows = []
    for name, (first, *pieces) in facts:
        rows.append([name, first])
        for piece in pieces:
            if _size(rows[-1][1] + piece) > room:
                rows.append(["", "{}"])  # After {}, a sign is spaced as it is between two terms.
            rows[-1][1] += piece
    # One \text for a run of words is easier to edit.
    text = [re.sub(r"(?<=[ ,;])\}\\text\{", "", _line(row)) for row in rows]
    return "\n".join(
        _array("ll", text[k : k + LISTING_LINES]) for k in range(0, len(text), LISTING_LINES)
    )


def _tables(columns: list[Column]) -> list[str]:
    """As many tables as the page needs. Each repeats the first column and the headings."""
    first, *others = columns
    groups = [[first]]
    for column in others:
        size = sum(max(map(_size, each)) + COLUMN_GAP for each in [*groups[-1], column])
        if size > PAGE_WIDTH and len(groups[-1]) > 1:
            groups.append([first])
        groups[-1].append(column)
    tables = []
    for group in groups:
        header, *lines = map(_line, zip(*group))
        for k in range(0, len(lines), TABLE_ROWS):
            tables.append(
                _array("c" * len(group), [header + r" \hline", *lines[k : k + TABLE_ROWS]])
            )
    return tables


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\[2pt]"


def _array(alignment: str, lines: list[str]) -> str:
    return "\n".join([rf"\[\begin{{array}}{{{alignment}}}", *lines, r"\end{array}\]"])
