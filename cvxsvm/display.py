"""How a problem and an optimum are shown. They hold the values, and this module has the words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from cvxsvm import equation, limits
from cvxsvm.equation import FEW_COLUMNS
from cvxsvm.kkt import MEANING, Category
from cvxsvm.optimum import Optimum
from cvxsvm.problem import Problem
from cvxsvm.rationals import to_float
from cvxsvm.svm.numerical import UNPROVEN
from cvxsvm.tables import Block, Table, blocks_of, count, show

FEW_ROWS = 12
# With more rows than this on the margin, the range of α waits until it is asked for.
FEW_TIES, FEW_FLAT_TIES = 20, 60  # the second is for the linear kernel on up to 3 features
PLAIN = equation.Plain()


def describe_settings(problem: Problem) -> list[str]:
    """The kernel, then any loss or intercept that is not the textbook's."""
    parts = [problem.kernel.describe()]
    if problem.is_squared:
        parts.append("squared hinge")
    if problem.intercept != "free":
        parts.append({"none": "no intercept", "penalized": "penalized b"}[problem.intercept])
    return parts


def problem_facts(problem: Problem) -> list[tuple[str, str]]:
    """The problem in three lines, for the head of a report."""
    negative, positive = problem.classes
    m, d = problem.shape
    positives = int((problem.y > 0).sum())
    data = f"{count(m, 'row')}, {count(d, 'feature')}"
    classes = f"{positive} is positive ({count(positives, 'row')}), "
    classes += f"{negative} is negative ({m - positives:,})"
    price = f"C = {show(problem.exact.C)}, λ = {show(problem.exact.lam)}"
    parts = ["hard margin (C = ∞)" if problem.is_hard else price, *describe_settings(problem)]
    if (problem.sample_weight != 1).any():
        parts.append("weighted rows")
    return [("data", data), ("classes", classes), ("problem", "; ".join(parts))]


@blocks_of.register
def _problem_blocks(problem: Problem) -> list[Block]:
    m, d = problem.shape
    shown = range(m if m <= FEW_ROWS else 8)
    names = (problem.feature_names or [f"x{j + 1}" for j in range(min(d, FEW_COLUMNS))])[
        :FEW_COLUMNS
    ]
    more = ["…"] if d > FEW_COLUMNS else []
    X, labels = problem.exact.points[: len(shown), :FEW_COLUMNS].values, problem.labels
    header = ["row", *names, *more, "label"]
    rows = [[i, *(show(v, 6) for v in X[i]), *more, f"{labels[i]}"] for i in shown]
    if (problem.sample_weight != 1).any():
        header.append("weight")
        rows = [[*row, problem.sample_weight[i]] for i, row in enumerate(rows)]
    if len(shown) < m:
        rows.append(["…"] * len(header))
    return [Table(problem_facts(problem)), Table(rows, header)]


def describe_proof(optimum: Optimum) -> str:
    """What `optimum.proof` means here, in words."""
    if optimum.proof == "exact":
        return "every KKT condition holds in rational arithmetic"
    why = "too many free points for fractions, so " if optimum.problem.kernel.is_rational else ""
    if optimum.problem.is_sparse:
        why = "the sparse rows are too large for fractions, so "
    if optimum.proof == "enclosure" and optimum.is_narrow:
        return f"{why}intervals hold the objective to {optimum.digits} digits"
    lower, upper = optimum.objective_bounds
    if optimum.proof == "numerical":
        gap = (upper - lower) / abs(optimum.objective) if optimum.objective else float("inf")
        return f"{UNPROVEN}; the relative gap is {gap:.0e}"
    return (
        f"{why}the objective lies in [{to_float(lower):.17g}, {to_float(upper):.17g}]; "
        "the other values may be far off"
    )


def optimum_facts(optimum: Optimum) -> list[tuple[str, str]]:
    values = optimum.exact or optimum
    low, high = values.b_interval
    b = show(values.b)
    if low != high:
        b += f", the middle of [{show(low)}, {show(high)}], all of which is optimal"
    unique = {True: "unique", False: "not unique", None: "not shown to be unique"}
    alpha = f"{count(len(optimum.support), 'support vector')}; α is {unique[optimum.alpha_unique]}"
    rows = [
        ("proof", f"{optimum.proof}: {describe_proof(optimum)}"),
        ("objective", show(values.objective, optimum.digits or 17)),
    ]
    if values.w is not None:
        rows.append(("w", show(values.w)))
    return [*rows, ("b", b), ("α", alpha)]


def meaning(problem: Problem, category: Category) -> tuple[str, str]:
    """What a category says of α and of the margin, in this problem's terms."""
    alpha, margin = MEANING[category]
    price = "Cs" if (problem.sample_weight != 1).any() else "C"
    if problem.is_hard:
        return alpha.replace("0 < α < C", "α > 0"), margin
    if problem.is_squared:
        return alpha.replace("C", f"2{price}ξ"), margin
    return alpha.replace("C", price), margin


def category_blocks(optimum: Optimum) -> list[Block]:
    counts = Counter(optimum.categories)
    rows = [
        (category.value, *meaning(optimum.problem, category), f"{counts[category]:,}")
        for category in Category
        if counts[category]
    ]
    blocks: list[Block] = [Table(rows, ("KKT category", "α", "y·f(x)", "points"))]
    if len(ties := optimum.near_ties):
        blocks.append(
            f"Rounding decides the category of {count(len(ties), 'point')}: the "
            f"margin misses 1 or 0 only in the last digits.\nSee rows {show(ties)}. "
            'A float such as 0.1 is not 1/10; the string "0.1" is.'
        )
    return blocks


def has_quick_roles(optimum: Optimum) -> bool:
    """Whether α is not unique, and so few rows tie that `support_roles` takes no time."""
    if not optimum.exact or optimum.alpha_unique:
        return False
    is_flat = optimum.problem.is_linear and optimum.problem.shape[1] <= 3
    ties = sum(category.startswith("on_margin") for category in optimum.categories)
    return ties <= (FEW_FLAT_TIES if is_flat else FEW_TIES)


def shown_columns(problem: Problem) -> range:
    """The features that a table of the rows has: all of them, or none."""
    d = problem.shape[1]
    return range(d if problem.kernel.has_coordinates and d <= FEW_COLUMNS else 0)


def given_names(problem: Problem) -> tuple[str, ...]:
    """The features' names, unless they are only x1, x2, …"""
    names = problem.feature_names or ()
    return () if all(name == f"x{j + 1}" for j, name in enumerate(names)) else names


def _geometry_facts(optimum: Optimum) -> list[tuple[str, str]]:
    if not optimum.is_narrow:
        return []
    if equation.is_constant(optimum):
        return [("boundary", "none: w = 0, so f is constant")]
    if equation.has_known_width(optimum):
        width = f"2/‖w‖ {equation.width(optimum, PLAIN)}"
    else:
        width = "not proven: w is too short for these bounds to tell its length"
    return [("boundary", equation.boundary(optimum, PLAIN) or ""), ("width", width)]


def _role_blocks(optimum: Optimum) -> list[Block]:
    if not optimum.exact or optimum.alpha_unique:
        return []
    if not has_quick_roles(optimum):
        return ["The categories are those of one optimal α. alpha_range has the range of each row."]
    counts = Counter(optimum.support_roles)
    return [
        "The categories are those of one optimal α. Over all optimal α, the rows that are\n"
        f"support vectors: {counts['always']:,} always, {counts['sometimes']:,} sometimes, "
        f"{counts['never']:,} never."
    ]


def _row_table(optimum: Optimum) -> Table:
    problem, values = optimum.problem, optimum.exact or optimum
    columns: list[tuple[str, Iterable[object]]] = [("row", range(len(problem.y)))]
    names = given_names(problem)
    for j in shown_columns(problem):
        name = f" ({names[j]})" if names else ""
        columns.append((PLAIN.variable(j) + name, problem.exact.points.values[:, j]))
    columns += [("label", map(str, problem.labels)), ("α", values.alpha)]
    columns += [("margin", values.margins), ("ξ", values.xi), ("category", optimum.categories)]
    if has_quick_roles(optimum):
        ranges = [
            show(low, 6) if low == high else f"[{show(low, 6)}, {show(high, 6)}]"
            for low, high in optimum.alpha_range
        ]
        columns += [("range of α", ranges), ("support vector", optimum.support_roles)]
    header, cells = zip(*columns)
    return Table([[show(v, 6) for v in row] for row in zip(*cells)], header)


@blocks_of.register
def _optimum_blocks(optimum: Optimum) -> list[Block]:
    facts = problem_facts(optimum.problem) + optimum_facts(optimum) + _geometry_facts(optimum)
    blocks = [Table(facts), *category_blocks(optimum), *_role_blocks(optimum)]
    if len(optimum.problem.y) <= limits.KEY_ROWS:
        blocks.append(_row_table(optimum))
    return blocks
