"""The KKT conditions of a primal in its author's multipliers: what follows, and what does not."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.rationals import Array
from cvxsvm.crosscheck.categories import Inequality, is_feasible
from cvxsvm.crosscheck.small_cases import Case, Variant, cases, search, ties
from cvxsvm.derivation.steps.expansion import Expansion
from cvxsvm.derivation.steps.findings import Counterexample
from cvxsvm.derivation.steps.optimality import optimum
from cvxsvm.derivation.steps.step_cases import built_on, first_cases
from cvxsvm.derivation.steps.step_formulas import follows
from cvxsvm.symbolic.builders import Builder
from cvxsvm.symbolic.comparison import best_factor
from cvxsvm.symbolic.duality import simplified, solved_for, without_kernel
from cvxsvm.symbolic.formula import FEATURES, ONE, POSITIVE, ZERO, Formula, Symbol, kind_of
from cvxsvm.symbolic.numeric import evaluate, with_sizes
from cvxsvm.symbolic.program import Constraint, Program, arranged, variables_in

Point = Mapping[Symbol, Array]  # the data and the variables, in fractions
STATIONARITY = "stationarity"
MOST_BRANCHES = 6  # inequalities, each of which is tight or has no price


class Claim(NamedTuple):
    """The formula is = 0, ≠ 0, ≥ 0 or > 0, at a row if it has a free index."""

    formula: Formula
    sign: str

    @staticmethod
    def between(left: Formula, sign: str, right: Formula) -> Claim:
        turned = {"≤": "≥", "<": ">"}
        return Claim(right - left, turned[sign]) if sign in turned else Claim(left - right, sign)

    def ways(self) -> list[list[tuple[Formula, bool]]]:
        """The ways in which it can hold: formulas that are at least 0, and whether strictly so."""
        f = self.formula
        return {
            "=": [[(f, False), (-f, False)]],
            "≠": [[(f, True)], [(-f, True)]],
        }.get(self.sign, [[(f, self.sign == ">")]])

    def negated(self) -> Claim:
        return Claim(-self.formula, {"=": "≠", "≠": "=", "≥": ">", ">": "≥"}[self.sign])

    def holds_at(self, point: Point) -> Array:
        value = evaluate(self.formula, point, self.formula.free_indices)
        test = {"=": np.equal, "≠": np.not_equal, "≥": np.greater_equal, ">": np.greater}[self.sign]
        return np.atleast_1d(test(value, 0)).astype(bool)


@dataclass(frozen=True, eq=False)
class Conditions:
    """`lagrangian` has a multiplier for every constraint.

    To follow an author past a slip, `stated` has what they wrote for a derivative, and `value`
    what they wrote for L.
    """

    primal: Program
    lagrangian: Formula
    stated: Mapping[Symbol, Formula] = field(default_factory=dict)
    value: Formula | None = None

    @cached_property
    def multipliers(self) -> list[Symbol]:
        return sorted(variables_in(self.lagrangian) - set(self.primal.variables))

    @cached_property
    def equations(self) -> dict[Symbol, Formula]:
        """Stationarity. Of K(β − αy) = 0, books take the solution β = αy."""
        derivatives = {v: self.lagrangian.derivative(v) for v in self.primal.variables}
        plain = {v: (without_kernel(f, v) or (None, f))[1] for v, f in derivatives.items()}
        return plain | dict(self.stated)

    @cached_property
    def prices(self) -> list[tuple[Formula, Formula]]:
        """Each inequality's multiplier and slack, both with the sign at which they are ≥ 0."""
        starts_from_maximum = (
            self.primal.maximise
            and self.primal.objective.terms.items() <= self.lagrangian.terms.items()
        )
        found = []
        for multiplier, constraint in product(self.multipliers, self.primal.constraints):
            factor = self.lagrangian.derivative(multiplier)
            scale = best_factor(factor, constraint.formula, any_sign=True)
            if factor == constraint.formula * scale and not constraint.is_equality:
                sign = 1 if scale.is_nonnegative() == starts_from_maximum else -1
                found.append((multiplier.formula * sign, constraint.formula))
        return found

    @cached_property
    def zeros(self) -> list[Formula]:
        equalities = [c.formula for c in self.primal.constraints if c.is_equality]
        return [*self.equations.values(), *equalities]

    @cached_property
    def products(self) -> list[Formula]:
        return [price * slack for price, slack in self.prices]

    @cached_property
    def solutions(self) -> dict[Symbol, Formula]:
        solved = {v: solved_for(v, equation) for v, equation in self.equations.items()}
        return {v: pair[0] for v, pair in solved.items() if pair}

    @cached_property
    def dual_function(self) -> Formula:
        least = (self.lagrangian if self.value is None else self.value).substituted(self.solutions)
        return least.substituted(dict.fromkeys(self.primal.variables, ZERO))

    def dual(self) -> Program:
        equations = [f for v, f in self.equations.items() if f and v not in self.solutions]
        constraints = [Constraint(price) for price, _ in self.prices]
        constraints += [arranged(equation, is_equality=True) for equation in equations]
        full = Program(
            self.dual_function,
            tuple(constraints),
            tuple(self.multipliers),
            not self.primal.maximise,
        )
        return simplified(full)[0]

    def is_lagrangian(self, formula: Formula) -> bool:
        """Whether L has this value wherever stationarity holds."""
        return follows(
            formula - (self.lagrangian if self.value is None else self.value), self.zeros
        )

    def reason_for(self, claim: Claim) -> str | None:
        """What it follows from; None if that cannot be shown."""
        if claim.sign == "=" and follows(claim.formula, self.zeros):
            return STATIONARITY
        totals = [formula.total() for formula in self.products]
        zeros = [*self.zeros, *self.products, *totals]
        if claim.sign in "=≥" and follows(claim.formula, zeros):
            return "complementary slackness"
        factors = [Formula.product([factor]) for term in claim.formula.terms for factor in term]
        if claim.sign == "=" and len(claim.formula.terms) == 1 and len(factors) == 2:  # α α* = 0
            is_shown = self.implies([Claim(factors[0], "≠")], Claim(factors[1], "="))
        else:
            is_shown = self.implies([], claim)
        return "the KKT conditions" if is_shown else None

    def implies(self, premises: Sequence[Claim], conclusion: Claim) -> bool:
        """At any row of any optimum. y_i f(x_i) = 1 may also be written f(x_i) = y_i."""
        labels = [s.formula for s in self.primal.symbols if kind_of(s) == "labels"]

        def spellings(claim: Claim) -> list[Claim]:
            has_label = claim.sign == "=" and any(claim.formula.holding(y.symbols) for y in labels)
            return [claim, *(Claim(claim.formula * y, "=") for y in labels if has_label)]

        given = [spelling for premise in premises for spelling in spellings(premise)]
        return any(not self.allows([*given, c.negated()]) for c in spellings(conclusion))

    def allows(self, claims: Sequence[Claim]) -> bool:
        """False only if no row of an optimum meets them all. Each term counts as one unknown."""
        if len(self.prices) > MOST_BRANCHES or len(claims) > 2 * MOST_BRANCHES:
            return True
        facts = [Claim(zero, "=") for zero in self.zeros]
        facts += [Claim(formula, "≥") for pair in self.prices for formula in pair]
        choices = [claim.ways() for claim in [*facts, *claims]]
        choices += [
            Claim(price, "=").ways() + Claim(slack, "=").ways() for price, slack in self.prices
        ]
        return any(is_feasible(self._linear(sum(ways, []))) for ways in product(*choices))

    def _linear(self, rows: Sequence[tuple[Formula, bool]]) -> list[Inequality]:
        rows = [(self._without_w(formula), is_strict) for formula, is_strict in rows]
        terms = {term for formula, _ in rows for term in formula.terms}
        positive = {term: tuple(f for f in term if f[0].symbol.kind == POSITIVE) for term in terms}
        # The sign of ξ is also that of C ξ, which counts as another unknown.
        scales = {Formula.product(part) for term, part in positive.items() if part and part != term}
        rows += [(f * scale, strict) for f, strict in rows if len(f.terms) == 1 for scale in scales]
        rows += [
            (Formula.product(term), True)
            for term, part in positive.items()
            if term and part == term
        ]
        return [
            Inequality({term or None: c for term, c in f.terms.items()}, strict)
            for f, strict in rows
        ]

    def _without_w(self, formula: Formula) -> Formula:
        """So that ⟨w, x_i⟩ and Σ α_j y_j K_ij are one unknown."""
        if formula not in self._substituted:
            vectors = {v: f for v, f in self.solutions.items() if v.axes == (FEATURES,)}
            self._substituted[formula] = formula.substituted(vectors)
        return self._substituted[formula]

    @cached_property
    def _substituted(self) -> dict[Formula, Formula]:
        return {}

    @cached_property
    def builder(self) -> Builder:
        unknowns = (*self.primal.variables, *self.multipliers)
        return Builder.of_formulas(
            primal=self.primal, lagrangian=Program(self.lagrangian, (), unknowns)
        )

    @cached_property
    def _optima(self) -> dict[Case, dict[Symbol, Array] | None]:
        return {}

    def counterexample(
        self, fault: Callable[[Point], str | None], at_optimum: bool = True
    ) -> Counterexample | None:
        """Few points where `fault` has words: at an exact optimum, or else at any values."""

        def found(case: Case) -> Counterexample | None:
            point = self._optimum(case) if at_optimum else self._anywhere(case)
            if point is None or (fact := fault(point)) is None:
                return None
            data = {
                symbol.name: value for symbol, value in case.values(self.builder.symbols).items()
            }
            named = [v for v in (*self.primal.variables, *self.multipliers) if "′" not in v.name]
            return Counterexample(data, fact, {v.name: tuple(point[v].flat) for v in named})

        small = [
            case
            for case in cases(Variant())
            if len(case.problem.y) in (2, 4) and case.well_conditioned
        ]
        return search([*first_cases(), *ties(), *small[:24]], found)

    def _data(self, case: Case) -> dict[Symbol, Array]:
        values = with_sizes(case.values(self.builder.symbols))
        exact = np.frompyfunc(Fraction, 1, 1)
        return {
            symbol: np.array(exact(np.asarray(value, float)), object)
            for symbol, value in values.items()
        }

    def _anywhere(self, case: Case) -> dict[Symbol, Array]:
        point = self._data(case)
        for k, variable in enumerate((*self.primal.variables, *self.multipliers)):
            shape = evaluate(ZERO, point, variable.indices).shape
            numbers = [Fraction(1 + (2 * k + 3 * i) % 7) for i in range(int(np.prod(shape)))]
            point[variable] = np.array(numbers, object).reshape(shape)
        return point

    def _optimum(self, case: Case) -> dict[Symbol, Array] | None:
        if case not in self._optima:
            self._optima[case] = next(self._solved(case), None)
        return self._optima[case]

    def _solved(self, case: Case) -> Iterator[dict[Symbol, Array]]:
        """The optimum with its multipliers, once they are seen to meet these very conditions."""
        for built in built_on(self.builder, [case]):
            try:
                expansion = Expansion(built)
                entries = optimum(expansion, expansion.lagrangian())
            except InputError:
                return
            if entries is None:
                return
            point = self._data(case)
            named = expansion.named(entries, set(range(len(expansion.labels))))
            for v in (*self.primal.variables, *self.multipliers):
                point[v] = np.array(named[v.name] if v.axes else named[v.name][0], object)
            claims = [Claim(self.lagrangian.derivative(v), "=") for v in self.primal.variables]
            claims += [Claim(formula, "=") for formula in self.products]
            claims += [Claim(formula, "≥") for pair in self.prices for formula in pair]
            if all(claim.holds_at(point).all() for claim in claims):
                yield point

    def after_slip(self, variable: Symbol, equation: Formula) -> Conditions:
        return replace(self, stated={**self.stated, variable: equation})


def primal_within(
    lagrangian: Formula, multipliers: Sequence[Symbol], like: Program | None = None
) -> Program:
    """The program that this is the Lagrangian of, in the direction of another that it is `like`."""
    maximise = like is not None and like.maximise
    are_equalities = like is not None and all(c.is_equality for c in like.constraints)
    sign = ONE if maximise else -ONE
    constraints = [
        Constraint(lagrangian.derivative(v) * sign, ZERO, are_equalities) for v in multipliers
    ]
    variables = tuple(sorted(variables_in(lagrangian) - set(multipliers)))
    return Program(
        lagrangian - lagrangian.holding(multipliers), tuple(constraints), variables, maximise
    )
