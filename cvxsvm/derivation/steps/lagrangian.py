"""On one case: is the Lagrangian the objective, less a multiplier times each constraint?"""

from __future__ import annotations

from cvxsvm.derivation.steps.cases import Case
from cvxsvm.derivation.steps.expansion import Expansion, Row, is_nonpositive
from cvxsvm.derivation.steps.result import Counterexample, Finding, right, undecided, wrong
from cvxsvm.derivation.steps.span import Span, derivative, substituted, unknowns_in
from cvxsvm.programs.expressions import ZERO
from cvxsvm.programs.polynomial import Polynomial

WRONG_SIGN = (
    "The term of `{}` has the wrong sign: it rewards breaking its constraint. If you mean a "
    "multiplier that is at most 0, declare it with nonpos=True."
)


def judge_lagrangian(case: Case) -> Finding:
    assert case.steps.lagrangian is not None
    expansion = Expansion(case)
    (lagrangian,) = expansion.entries(case.steps.lagrangian)
    multipliers = unknowns_in([lagrangian]).difference(expansion.primal_unknowns)
    if any(sum(j in multipliers for j in monomial) > 1 for monomial in lagrangian.terms):
        return undecided(
            "It multiplies variables that are not the primal's by each other. Write it in the "
            "primal's own variables, with one new variable for each constraint."
        )

    rest = substituted(lagrangian, dict.fromkeys(multipliers, ZERO))
    # A maximum may be turned into a minimum first. Then L starts from the negated objective.
    turned = expansion.maximise and _ratio(rest, expansion.objective) < 0
    objective = -expansion.objective if turned else expansion.objective
    # With an extra unknown to fix the scale, being a multiple is being equal.
    marker = Polynomial.unknown(len(expansion.labels))
    spans = [Span([objective + marker])]
    if rest + marker not in spans[0]:
        excess = expansion.text(rest - objective)
        fact = f"With every multiplier at 0, your L less the objective is {excess}."
        message = "Its terms without a multiplier are not the primal's objective."
        return wrong(message, Counterexample(case.data, fact))

    rows = {row: Span([row.polynomial]) for row in expansion.primal_rows}
    handled, readings = set[Row](), []
    for variable in expansion.multipliers_in([lagrangian]):
        name, columns = case.names[variable], expansion.columns[variable]
        sign = 1 if expansion.maximise and not turned else -1
        sign *= -1 if is_nonpositive(variable, case.steps.dual) else 1
        for j in sorted(multipliers.intersection(columns)):
            factor = derivative(lagrangian, j)
            alike = [row for row, span in rows.items() if factor in span]
            own = [r for r in alike if r.is_equality or _ratio(factor, r.polynomial) * sign > 0]
            if not own:
                return _misfit(expansion, name, j, factor, alike)
            if variable.domain and all(row.is_equality for row in own):
                return undecided(
                    f"`{name}` is the multiplier of an equality. Declare it with no sign or bounds."
                )
            handled.update(own)
            if j == columns[0]:
                readings.append(_reading(expansion, name, own[0]))

    for row in rows:
        if row not in handled and row.polynomial.degree:
            return undecided(no_multiplier(expansion.row_text(row)))
    is_rounded = any(span.is_rounded for span in [*spans, *rows.values()])
    return right(sentence(readings), is_rounded)


def _ratio(a: Polynomial, b: Polynomial) -> float:
    """a / b, if one is a multiple of the other."""
    shared = [monomial for monomial in b.terms if monomial in a.terms]
    return float(a.terms[shared[0]] / b.terms[shared[0]]) if shared else 0.0


def _misfit(
    expansion: Expansion, name: str, unknown: int, factor: Polynomial, alike: list[Row]
) -> Finding:
    fact = f"In your L, {expansion.labels[unknown]} multiplies {expansion.text(factor)}"
    if alike:
        fact += f", and the constraint is {expansion.row_text(alike[0])}."
        return wrong(WRONG_SIGN.format(name), Counterexample(expansion.case.data, fact))
    if factor in Span(row.polynomial for row in expansion.primal_rows if row.is_equality):
        return undecided(f"`{name}` multiplies a mix of equalities. Give each its own multiplier.")
    fact += ", which is no multiple of any constraint."
    message = f"What {expansion.labels[unknown]} multiplies is not a constraint of the primal."
    return wrong(message, Counterexample(expansion.case.data, fact))


def _reading(expansion: Expansion, name: str, row: Row) -> str:
    place = next(k for k, rows in enumerate(expansion.constraints) if row in rows)
    if place < len(expansion.case.steps.primal.constraints):
        return f"`{name}` starts at constraints[{place}] of the primal"
    return f"`{name}` starts at the bound {expansion.row_text(row)}"


def no_multiplier(constraint: str) -> str:
    return (
        f"It has no multiplier for {constraint}. Add a term for it: a Lagrangian that keeps some "
        "constraints aside cannot be judged."
    )


def sentence(readings: list[str]) -> str:
    return f"Your {'; '.join(readings)}." if readings else "It is the objective itself."
