"""On one case: the conditions of optimality, which are stationarity and complementary slackness.

Both may use the primal's equality constraints, as the linear system of least squares does.
"""

from __future__ import annotations

from dataclasses import replace

from flint import fmpq

from cvxsvm.core.rationals import to_fraction
from cvxsvm.core.text import show
from cvxsvm.derivation.steps.expansion import Expansion
from cvxsvm.derivation.steps.findings import Counterexample, Finding, right, undecided, wrong
from cvxsvm.derivation.steps.multipliers import (
    GIVE_LAGRANGIAN,
    lagrangian_that_fits,
    plain_lagrangians,
)
from cvxsvm.derivation.steps.span import derivative, substituted, unknowns_in, value_of
from cvxsvm.derivation.steps.step_cases import Built
from cvxsvm.programs.expressions import ONE, ZERO
from cvxsvm.programs.polynomial import Polynomial
from cvxsvm.programs.reading import from_polynomials
from cvxsvm.programs.solving import solve_quadratic

COMPLETE = "The equations hold just where every derivative of L is 0."
PRODUCTS = "They say that each inequality times its multiplier is 0."
Numbered = list[tuple[int, Polynomial]]  # equations, each with its place in the user's list


def judge_conditions(step: str, case: Built) -> Finding:
    """The case's Lagrangian, if it has one, must be right."""
    expansion = Expansion(case)
    conditions = expansion.conditions(step)
    if not all(row.is_equality for rows in conditions for row in rows):
        return undecided(
            "It has an inequality. Write each condition with ==, and leave bounds to the dual."
        )
    equations = [[row.polynomial for row in rows] for rows in conditions]
    written = [equation for group in equations for equation in group]
    if "lagrangian" in case.programs:
        options = [expansion.lagrangian()]
    elif "stationarity" in case.programs:
        claimed = [row.polynomial for rows in expansion.conditions("stationarity") for row in rows]
        fitted = lagrangian_that_fits(expansion, claimed)
        if isinstance(fitted, Finding):
            return fitted if step == "stationarity" else undecided(GIVE_LAGRANGIAN)
        options = [fitted]
    else:
        options = list(plain_lagrangians(expansion, written))
    if not options:
        return undecided(GIVE_LAGRANGIAN)
    known = set(expansion.multipliers_in(options[:1]))
    if new := [v for v in expansion.multipliers_in(written) if v not in known]:
        return undecided(
            f"`{case.names[new[0]]}` is in neither the primal nor the Lagrangian. Write the "
            "equations in their variables."
        )
    judge = _stationarity if step == "stationarity" else _slackness
    findings = [judge(expansion, equations, expansion.completed(option)) for option in options]
    return min(findings, key=lambda f: (f.verdict == "refuted", f.verdict != "verified"))


def _stationarity(
    expansion: Expansion, equations: list[list[Polynomial]], lagrangian: Polynomial
) -> Finding:
    case = expansion.case
    written = [equation for group in equations for equation in group]
    derivatives = [derivative(lagrangian, j) for j in expansion.primal_unknowns]
    equalities = [row.polynomial for row in expansion.primal_rows if row.is_equality]
    true, claimed = expansion.span(derivatives + equalities), expansion.span(written + equalities)
    false = [(k, e) for k, group in enumerate(equations) for e in group if e not in true]
    # A partial Lagrangian says nothing of the derivative by a variable whose bound it keeps aside.
    due = [
        j
        for j, d in enumerate(derivatives)
        if max(unknowns_in([d]), default=0) < len(expansion.labels)
    ]
    missing = [j for j in due if derivatives[j] not in claimed]
    if not false and not missing:
        return right(COMPLETE, true.is_rounded or claimed.is_rounded)

    if any(p.degree > 1 for p in written + derivatives + equalities) or ONE in true:
        return undecided(
            "The equations are not sums of multiples of the derivatives. Write each derivative "
            "as it comes, and leave out complementary slackness."
        )
    if false:
        added = {j: ZERO for j in unknowns_in([lagrangian]) if j >= len(expansion.labels)}
        as_written = expansion.span([substituted(d, added) for d in derivatives] + equalities)
        if all(equation in as_written for _, equation in false):
            return _against_partial(expansion, false, lagrangian)
        k, failing = false[0]
        point = true.point_against(failing)
        message = f"stationarity[{k}] does not follow. It says {expansion.text(failing)} = 0."
        fact = "every derivative of L is 0, but that equation is off by"
    else:
        failing = derivatives[missing[0]]
        point = claimed.point_against(failing)
        variables = [v for v, c in expansion.columns.items() if set(c).intersection(missing)]
        names = ", ".join(f"∂L/∂{case.names[variable]} = 0" for variable in variables)
        message = f"The list is incomplete: {names} cannot be had from it."
        fact = f"your equations hold, but ∂L/∂{expansion.labels[missing[0]]} is"
    fact = f"At this point {fact} {show(to_fraction(value_of(failing, point)))}:"
    values = expansion.named(point, unknowns_in([lagrangian, *written]))
    finding = wrong(message, Counterexample(case.data, fact, values))
    return finding if false else replace(finding, code="incomplete")


def _against_partial(expansion: Expansion, false: Numbered, lagrangian: Polynomial) -> Finding:
    """Some derivatives of a partial Lagrangian need not be 0, so only an optimum refutes."""
    found = None if expansion.allowed else _failing_at_optimum(expansion, false, lagrangian)
    if found is None:
        return undecided("An equation does not follow from the derivatives of your Lagrangian.")
    k, example = found
    message = (
        f"stationarity[{k}] does not follow. By a variable whose bound has no multiplier, the "
        "derivative need only be at least 0."
    )
    return replace(wrong(message, example), code="partial")


def _slackness(
    expansion: Expansion, equations: list[list[Polynomial]], lagrangian: Polynomial
) -> Finding:
    written = [equation for group in equations for equation in group]
    known = [derivative(lagrangian, j) for j in expansion.primal_unknowns]
    known += [row.polynomial for row in expansion.primal_rows if row.is_equality]
    # Stationarity may have been used, as in (C − α) ξ for r ξ. So put its solution in everywhere.
    linear = expansion.span(p for p in known if p.degree <= 1)
    unknowns = unknowns_in([lagrangian, *written])
    solved = {j: linear.remainder(Polynomial.unknown(j)) for j in unknowns}
    products = {
        row: substituted(Polynomial.unknown(j) * row.polynomial, solved)
        for row, (j, _) in expansion.multipliers(lagrangian).items()
        if not row.is_equality
    }
    claims = [substituted(equation, solved) for equation in written]
    true = expansion.span(products.values())
    if all(claim in true for claim in claims):
        for rows in expansion.constraints:
            rest = expansion.span(p for row, p in products.items() if row not in rows)
            if rows[0] in products and all(claim in rest for claim in claims):
                return replace(undecided(lacking(expansion.row_text(rows[0]))), code="incomplete")
        return right(PRODUCTS, true.is_rounded)

    numbered = [(k, equation) for k, group in enumerate(equations) for equation in group]
    if found := _failing_at_optimum(expansion, numbered, lagrangian):
        k, example = found
        return wrong(f"slackness[{k}] is not 0 at every optimum.", example)
    return undecided("Write each condition as a multiplier times its constraint.")


def _failing_at_optimum(
    expansion: Expansion, equations: Numbered, lagrangian: Polynomial
) -> tuple[int, Counterexample] | None:
    """The number of the first equation that an optimum does not meet, and that optimum."""
    point = optimum(expansion, lagrangian)
    if not point:
        return None
    size = max(map(abs, point.values())) + 1
    unknowns = unknowns_in([lagrangian, *(equation for _, equation in equations)])
    for k, equation in equations:
        value = value_of(equation, point)
        if to_fraction(abs(value) / size**2) > expansion.allowed:
            fact = f"At this optimum, {expansion.text(equation)} is {show(to_fraction(value))}:"
            return k, Counterexample(expansion.case.data, fact, expansion.named(point, unknowns))
    return None


def lacking(constraint: str) -> str:
    return f"Each one is right, but the list is incomplete: add the product for {constraint}."


def optimum(expansion: Expansion, lagrangian: Polynomial) -> dict[int, fmpq] | None:
    """An optimum of the primal with its multipliers, in the scale of a complete Lagrangian."""
    rows = [[row for row in expansion.primal_rows if row.is_equality == e] for e in (False, True)]
    if expansion.cost.degree > 2 or any(row.polynomial.degree > 1 for row in rows[0] + rows[1]):
        return None
    inequalities, equalities = ([-row.polynomial for row in group] for group in rows)
    n = len(expansion.primal_unknowns)
    answer = solve_quadratic(from_polynomials(expansion.cost, inequalities, equalities, n)).answer
    if answer.status != "optimal":
        return None
    prices = dict(zip(rows[0] + rows[1], [*answer.lam, *answer.nu]))
    point, sign = dict(enumerate(answer.z)), expansion.sign_of(lagrangian)
    for row, (j, factor) in expansion.multipliers(lagrangian).items():
        point[j] = -sign * prices[row] / factor
    return point
