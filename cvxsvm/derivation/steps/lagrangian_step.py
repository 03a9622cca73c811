"""On one case: is the Lagrangian the objective, less a multiplier times each constraint?"""

from __future__ import annotations

from collections.abc import Sequence

import cvxpy as cp

from cvxsvm.derivation.steps.expansion import Expansion, Row, allowed_signs
from cvxsvm.derivation.steps.findings import Counterexample, Finding, right, undecided, wrong
from cvxsvm.derivation.steps.span import Span, derivative, ratio, scaled, substituted, unknowns_in
from cvxsvm.derivation.steps.step_cases import Built
from cvxsvm.programs.expressions import ZERO
from cvxsvm.programs.polynomial import Polynomial

WRONG_SIGN = (
    "The term of `{}` has the wrong sign: it rewards breaking its constraint. If you mean a "
    "multiplier that is at most 0, declare it with nonpos=True."
)


def judge_lagrangian(case: Built) -> Finding:
    expansion = Expansion(case)
    lagrangian = expansion.lagrangian()
    multipliers = unknowns_in([lagrangian]).difference(expansion.primal_unknowns)
    if any(sum(j in multipliers for j in monomial) > 1 for monomial in lagrangian.terms):
        return undecided(
            "It multiplies variables that are not the primal's by each other. Write it in the "
            "primal's own variables, with one new variable for each constraint."
        )

    rest = substituted(lagrangian, dict.fromkeys(multipliers, ZERO))
    # A maximum may be turned into a minimum first. Then L starts from the negated objective.
    turned = expansion.maximise and ratio(rest, expansion.objective) < 0
    objective = -expansion.objective if turned else expansion.objective
    # With an extra unknown to fix the scale, being a multiple is being equal.
    marker = Polynomial.unknown(len(expansion.labels))
    spans = [expansion.span([objective + marker])]
    if rest + marker not in spans[0]:
        excess = expansion.text(rest - objective)
        fact = f"With every multiplier at 0, your L less the objective is {excess}."
        message = "Its terms without a multiplier are not the primal's objective."
        return wrong(message, Counterexample(case.data, fact))

    rows = {row: expansion.span([row.polynomial]) for row in expansion.primal_rows}
    handled, readings = set[Row](), []
    direction = 1 if expansion.maximise and not turned else -1
    for variable in expansion.multipliers_in([lagrangian]):
        factors = {
            j: scaled(derivative(lagrangian, j), direction)
            for j in expansion.columns[variable]
            if j in multipliers
        }
        signs = allowed_signs(variable, case.programs.get("dual"))
        options = [_constraints_of(expansion, variable, factors, sign, rows) for sign in signs]
        own = min(options, key=lambda option: isinstance(option, Finding))
        if isinstance(own, Finding):
            return own
        handled.update(own)
        readings.append(_reading(expansion, case.names[variable], own))

    # A bound on one variable, such as ξ ≥ 0, may be kept aside. Any other was forgotten.
    kept = [row for row in rows if row not in handled and row.polynomial.degree]
    for row in kept:
        if row.is_equality or len(unknowns_in([row.polynomial])) > 1:
            fact = f"No term of your L holds {expansion.row_text(row)}."
            return wrong("It lacks a constraint's term.", Counterexample(case.data, fact))
    words = sentence(readings) + partial_words([expansion.row_text(row) for row in kept[:1]])
    is_rounded = any(span.is_rounded for span in [*spans, *rows.values()])
    return right(words, is_rounded)


def _constraints_of(
    expansion: Expansion,
    variable: cp.Variable,
    factors: dict[int, Polynomial],
    sign: int,
    rows: dict[Row, Span],
) -> set[Row] | Finding:
    """The constraints that a multiplier's entries belong to, given what each multiplies."""
    name, found = expansion.case.names[variable], set[Row]()
    for j, factor in factors.items():
        alike = [row for row, span in rows.items() if factor in span]
        own = [row for row in alike if row.is_equality or ratio(factor, row.polynomial) * sign > 0]
        if not own:
            return _misfit(expansion, name, j, alike)
        if variable.domain and all(row.is_equality for row in own):
            return undecided(f"`{name}` belongs to an equality. Declare it with no sign or bounds.")
        if len(own) == 1 and own[0] in found and not own[0].is_equality:
            label = expansion.labels[j]
            fact = f"Two entries of `{name}` belong to {expansion.row_text(own[0])}."
            message = f"{label} multiplies the constraint of another row. Check the index."
            return wrong(message, Counterexample(expansion.case.data, fact))
        found.update(own)
    return found


def _misfit(expansion: Expansion, name: str, unknown: int, alike: list[Row]) -> Finding:
    factor = derivative(expansion.lagrangian(), unknown)
    fact = f"In your L, {expansion.labels[unknown]} multiplies {expansion.text(factor)}"
    if alike:
        fact += f", and the constraint is {expansion.row_text(alike[0])}."
        return wrong(WRONG_SIGN.format(name), Counterexample(expansion.case.data, fact))
    if factor in expansion.span(row.polynomial for row in expansion.primal_rows if row.is_equality):
        return undecided(f"`{name}` multiplies a mix of equalities. Give each its own multiplier.")
    fact += ", which is no multiple of any constraint."
    message = f"What {expansion.labels[unknown]} multiplies is not a constraint of the primal."
    return wrong(message, Counterexample(expansion.case.data, fact))


def _reading(expansion: Expansion, name: str, own: set[Row]) -> str:
    places = [k for k, rows in enumerate(expansion.constraints) if own.intersection(rows)]
    written = [k for k in places if k < len(expansion.case.programs["primal"].constraints)]
    if len(places) == 1 and written:
        return f"`{name}` is the multiplier of constraints[{written[0]}]"
    first = next(row for row in expansion.primal_rows if row in own)
    return f"`{name}` is the multiplier of constraints such as {expansion.row_text(first)}"


def partial_words(kept: Sequence[str]) -> str:
    if not kept:
        return ""
    return (
        f" It is a partial Lagrangian: {' and '.join(kept)} has no multiplier, so it must still "
        "hold when L is minimised."
    )


def sentence(readings: list[str]) -> str:
    return f"Your {'; '.join(readings)}." if readings else "It is the objective itself."
