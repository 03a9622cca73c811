"""How a relative and its optimum are shown."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

from cvxsvm import limits
from cvxsvm.display import PLAIN, shown_columns
from cvxsvm.rationals import to_float
from cvxsvm.relatives.base import Relative
from cvxsvm.relatives.nu_svc import NuSVC
from cvxsvm.relatives.optimum import RelativeOptimum
from cvxsvm.relatives.regression import Regression
from cvxsvm.svm.numerical import UNPROVEN
from cvxsvm.tables import Block, Table, blocks_of, count, show

LETTERS = {"nu": "ν", "epsilon": "ε", "rho": "ρ"}


def problem_facts(problem: Relative) -> list[tuple[str, str]]:
    m, d = problem.X.shape
    numbers = (
        f"{LETTERS.get(n, n)} = {show(getattr(problem.exact, n))}" for n in problem.parameters
    )
    parts = [problem.title, ", ".join(numbers), problem.kernel.describe()]
    if (problem.sample_weight != 1).any():
        parts.append("weighted rows")
    facts = [("data", f"{count(m, 'row')}, {count(d, 'feature')}")]
    if isinstance(problem, NuSVC):
        negative, positive = problem.classes
        facts.append(("classes", f"{positive} is positive, {negative} is negative"))
    return [*facts, ("problem", "; ".join(parts))]


def _describe_proof(optimum: RelativeOptimum) -> str:
    if optimum.proof == "exact":
        return "every KKT condition holds in rational arithmetic"
    if optimum.proof == "numerical":
        return UNPROVEN
    if optimum.is_narrow:
        return f"intervals hold the objective to {optimum.digits} digits"
    lower, upper = map(to_float, optimum.objective_bounds)
    return f"the objective lies in [{lower:.17g}, {upper:.17g}]; the other values may be far off"


def optimum_facts(optimum: RelativeOptimum) -> list[tuple[str, str]]:
    values = optimum.exact or optimum
    facts = [
        ("proof", f"{optimum.proof}: {_describe_proof(optimum)}"),
        ("objective", show(values.objective, optimum.digits or 17)),
    ]
    if values.w is not None:
        facts.append(("w", show(values.w)))
    for name in optimum.offsets:
        text, (low, high) = show(getattr(values, name)), getattr(values, f"{name}_interval")
        if low != high:
            left = "(−∞" if low == -math.inf else f"[{show(low)}"
            right = "∞)" if high == math.inf else f"{show(high)}]"
            text += f", and each value in {left}, {right} belongs to some optimum"
        facts.append((LETTERS.get(name, name), text))
    return [*facts, ("α", count(len(optimum.support), "support vector")), *optimum.remarks()]


def category_table(optimum: RelativeOptimum) -> Table:
    counts = Counter(optimum.categories)
    rows = [
        (c.value, *words, f"{counts[c]:,}") for c, words in optimum.meaning.items() if counts[c]
    ]
    return Table(rows, ("KKT category", "α", "where", "points"))


def _row_table(optimum: RelativeOptimum) -> Table:
    problem: Any = optimum.problem
    values: Any = optimum.exact or optimum
    columns: dict[str, Iterable[object]] = {"row": range(len(problem.X))}
    for j in shown_columns(problem):
        columns[PLAIN.variable(j)] = problem.exact.points.values[:, j]
    if isinstance(problem, Regression):
        columns["t"] = problem.exact.targets.values
    if isinstance(problem, NuSVC):
        columns["label"] = map(str, problem.labels)
    columns["α"] = values.alpha
    if isinstance(problem, Regression):
        columns["α*"] = values.alpha_star
    columns["category"] = optimum.categories
    return Table([[show(v, 6) for v in row] for row in zip(*columns.values())], tuple(columns))


@blocks_of.register
def _problem_blocks(problem: Relative) -> list[Block]:
    return [Table(problem_facts(problem))]


@blocks_of.register
def _optimum_blocks(optimum: RelativeOptimum) -> list[Block]:
    facts = problem_facts(optimum.problem) + optimum_facts(optimum)
    blocks: list[Block] = [Table(facts), category_table(optimum)]
    if len(optimum.problem.X) <= limits.KEY_ROWS:
        blocks += [_row_table(optimum), "The rows are those of one optimal α. There may be others."]
    return blocks
