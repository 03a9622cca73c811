"""Does a dual have its primal's optimal value on small cases, up to a sign and a factor?"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

import cvxpy as cp
import numpy as np

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.rationals import ROUNDING
from cvxsvm.core.text import show
from cvxsvm.crosscheck.small_cases import Case, around, cases, search
from cvxsvm.derivation.floats import solve_in_floats
from cvxsvm.derivation.steps.findings import Counterexample, Finding, right, undecided, wrong
from cvxsvm.derivation.steps.step_cases import ANY_MODEL, Built, built_on, first_cases
from cvxsvm.programs.errors import NotConvex
from cvxsvm.programs.reading import value_at
from cvxsvm.programs.rounding import Constants
from cvxsvm.programs.solving import ExactSolution, solve_exactly
from cvxsvm.symbolic.builders import Builder
from cvxsvm.symbolic.formula import ONE, Formula, M, Symbol, kind_of
from cvxsvm.symbolic.notation import TEXT
from cvxsvm.symbolic.numeric import with_sizes

FEWEST_CASES = 4  # on which a verdict of right, or a common factor, may rest
FLOAT_TOLERANCE = 1e-5
NO_OPTIMUM = "unbounded", "infeasible"
PROBABLY = "It is probably wrong: on one case"
DIFFERS = "Its value is not the primal's."
SAME_WAY = "It optimises in the primal's direction. The dual of a minimum is a maximum."
CONVEX_FORM = (
    "Write it in a form that cvxpy can see is convex: substitute the stationarity conditions, "
    "and use cp.sum_squares."
)


@dataclass(frozen=True)
class Solved:
    """A case's two programs, each solved exactly or with the reason why it cannot be."""

    built: Built
    primal: ExactSolution | InputError
    dual: ExactSolution | InputError

    @property
    def sign(self) -> int:
        """−1 for a dual that is written in its primal's direction, and so negated."""
        senses = {type(self.built.programs[role].objective) for role in ("primal", "dual")}
        return 1 if len(senses) == 2 else -1

    @property
    def ratio(self) -> Fraction | None:
        values = [getattr(solution, "value", None) for solution in (self.dual, self.primal)]
        return self.sign * values[0] / values[1] if values[0] is not None and values[1] else None


def judge_dual(builder: Builder, meant: Formula | None, is_proven: bool, exact: bool) -> Finding:
    """`meant` is the factor that the formulas suggest. Unless `is_proven`, all cases are tried."""
    factor = meant if is_proven else None
    done: dict[Case, Solved | None] = {}

    def solved(case: Case) -> Solved | None:
        if case.divides_exactly and case not in done:
            built = next(built_on(builder, [case], exact), None)
            done[case] = None if built is None else _solved(built)
        return done.get(case)

    chosen = first_cases()
    first = [pair for pair in map(solved, chosen) if pair]
    if factor is None:
        sizes = Constants(*first[0].built.programs.values()).sizes
        chosen += [case for case in cases(ANY_MODEL) if case not in chosen]
        units = 1, first[0].built.case.problem.C  # a stray bound may be a multiple of C
        chosen += around((n / unit for some in sizes for n in some for unit in units), ANY_MODEL)
        pairs = [pair for case in chosen if case.generic and (pair := solved(case))]
        ratios = [(pair.built.case, pair.ratio) for pair in pairs if pair.ratio is not None]
        factor = (
            common_factor(ratios, builder.symbols, ROUNDING)
            if len(ratios) >= FEWEST_CASES
            else None
        )
        if factor is not None and not factor.symbols and factor != ONE and _is_cone(first[0]):
            # Over a cone, a lost ½ only rescales the multipliers and the value.
            if meant is None:
                doubt = " If you did not scale its whole objective, a term has lost a factor."
                return undecided(scale_words(factor, first[0].sign).strip() + doubt)
            factor = None

    findings: list[Finding] = []

    def fault(case: Case, factor: Formula) -> Finding | None:
        pair = solved(case)
        if (
            pair is None
            or (finding := _compare(pair, _value(factor, builder.symbols, case))) is None
        ):
            return None
        findings.append(finding)
        return finding if finding.verdict == "refuted" else None

    if (refutation := search(chosen, lambda case: fault(case, factor or ONE))) is not None:
        # If it may be scaled, show a case that is wrong both with that factor and without.
        scale = factor or meant or ONE
        return search(chosen, lambda case: fault(case, scale) and fault(case, ONE)) or refutation
    if doubts := [finding for finding in findings if finding.verdict == "inconclusive"]:
        return doubts[0]
    if len(findings) < FEWEST_CASES:
        return undecided(f"The primal could be solved on too few small cases. {CONVEX_FORM}")
    words = f"It agrees with the primal on {len(findings)} cases."
    is_rounded = any(finding.proof == "float cases" for finding in findings)
    return right(words + scale_words(factor or ONE, first[0].sign), is_rounded)


def scale_words(factor: Formula, sign: int) -> str:
    if factor == ONE:
        return " It is negated: its value is −1 times the primal's." if sign < 0 else ""
    negated = "It is negated and scaled" if sign < 0 else "It is scaled"
    return f" {negated}: its value is {TEXT.formula(factor * sign)} times the primal's."


def common_factor(
    ratios: Sequence[tuple[Case, Fraction]], symbols: Sequence[Symbol], allowed: Fraction
) -> Formula | None:
    """A positive number times powers of the parameters and m, that is the ratio on each case."""
    numbers = [symbol for symbol in symbols if kind_of(symbol) == "positive"][:3]
    for m_power, *powers in product((0, -1, 1), *[(0, -1, 1, -2)] * len(numbers)):
        factor = math.prod(
            (s.formula**p for s, p in zip(numbers, powers)), start=M.formula**m_power
        )
        first = ratios[0][1] / _value(factor, symbols, ratios[0][0])
        rest = (ratio / _value(factor, symbols, case) for case, ratio in ratios)
        if first > 0 and all(abs(other / first - 1) <= allowed for other in rest):
            short = first.limit_denominator(1000)  # the values themselves may be rounded
            return factor * (short if abs(short / first - 1) <= allowed else first)
    return None


def _value(factor: Formula, symbols: Sequence[Symbol], case: Case) -> Fraction:
    values = with_sizes(case.values(symbols)) | {M: np.array(len(case.problem.y))}
    ((term, number),) = factor.terms.items()
    return math.prod((Fraction(float(values[e.symbol])) ** p for e, p in term), start=number)


def _solved(built: Built) -> Solved:
    return Solved(built, _exactly(built, "primal"), _exactly(built, "dual"))


def _exactly(built: Built, role: str) -> ExactSolution | InputError:
    try:
        return solve_exactly(built.programs[role])
    except InputError as reason:
        return reason


def _is_cone(pair: Solved) -> bool:
    return isinstance(pair.dual, ExactSolution) and not any(
        [*pair.dual.program.h, *pair.dual.program.b]
    )


def _compare(pair: Solved, factor: Fraction) -> Finding | None:
    """None if the case shows nothing, as when neither program has an optimum."""
    built, expected, found = pair.built, pair.primal, pair.dual
    factor *= pair.sign
    if isinstance(expected, ExactSolution) and isinstance(found, NotConvex):
        return _beyond_the_primal(built, expected, factor) or _in_floats(pair, factor)
    if isinstance(expected, InputError) or isinstance(found, InputError):
        return _in_floats(pair, factor)
    allowed = built.allowance("primal", "dual")
    fact = f"The primal {_outcome(expected)}, and your dual {_outcome(found)}."
    if expected.value is None or found.value is None:
        # A rounded constant can make a constraint impossible to meet.
        if expected.value == found.value or allowed is None or (allowed and "infeasible" in fact):
            return None
        return wrong(DIFFERS, Counterexample(built.data, fact))
    target = factor * expected.value
    miss = abs(found.value - target)
    if not miss or allowed is None or miss <= allowed * (1 + abs(target)):
        return right("", is_rounded=bool(miss))
    if target and show(found.value) == show(target):
        fact += f" Their ratio is 1 + {show(found.value / target - 1, 3)}."
    return wrong(DIFFERS, Counterexample(built.data, fact))


def _outcome(solution: ExactSolution) -> str:
    if solution.value is None:
        return f"is {solution.status}"
    return f"has the value {show(solution.value)}"


def _beyond_the_primal(built: Built, expected: ExactSolution, factor: Fraction) -> Finding | None:
    """A dual that is not concave cannot be solved. One feasible point can break weak duality."""
    dual, allowed = built.programs["dual"], built.allowance("primal", "dual")
    if expected.value is None or allowed is None or not built.case.generic:
        return None
    sense, target = 1 if isinstance(dual.objective, cp.Maximize) else -1, factor * expected.value
    for size, turn in product((1, 16), (0, 1, 2)):
        # α and α* cancel where they are equal, so they also take turns to be large.
        aims = (
            size * ((np.arange(v.size) + k + turn) % 2 if turn else 1)
            for k, v in enumerate(dual.variables())
        )
        distance = sum(
            cp.sum_squares(cp.vec(v, order="C") - aim) for v, aim in zip(dual.variables(), aims)
        )
        try:
            nearest = solve_exactly(cp.Problem(cp.Minimize(distance), dual.constraints))
            point = {variable: nearest[variable] for variable in dual.variables()}
            value = value_at(dual.objective.expr, point)
        except InputError:
            return None
        if sense * (value - target) > allowed * (1 + abs(target)):
            fact = f"The primal {_outcome(expected)}, but your dual reaches {show(value)} at:"
            named = {built.names[v]: tuple(np.asarray(x).flat) for v, x in point.items()}
            cause = SAME_WAY if factor < 0 else "Check the sign of its square."
            return wrong(f"{DIFFERS} {cause}", Counterexample(built.data, fact, named))
    return None


def _in_floats(pair: Solved, factor: Fraction) -> Finding | None:
    """Floats can support a dual, but never refute one."""
    primal, dual = pair.built.programs["primal"], pair.built.programs["dual"]
    if not pair.built.case.generic:
        return None
    ending: str
    if isinstance(pair.primal, ExactSolution):
        value, ending = pair.primal.value, pair.primal.status
    else:
        failure = solve_in_floats(primal)
        value, ending = (None, failure.code) if failure else (primal.objective.value, "optimal")
    if value is None:
        if ending in NO_OPTIMUM and not solve_in_floats(dual):
            return undecided(f"{PROBABLY} it has a value in floats, but the primal is {ending}.")
        return None
    failure = solve_in_floats(dual)
    if failure and failure.code in NO_OPTIMUM:
        return undecided(f"{PROBABLY} it is {failure.code} in floats, but the primal has a value.")
    if failure:
        return undecided(f"It could not be solved. {CONVEX_FORM}")
    found, target = float(dual.objective.value), float(factor * value)
    if math.isclose(found, target, rel_tol=FLOAT_TOLERANCE, abs_tol=FLOAT_TOLERANCE):
        return right("", is_rounded=True)
    return undecided(
        f"{PROBABLY} its value in floats is {show(found, 6)}, and the "
        f"primal's is {show(float(value), 6)}. Only quadratic programs can be refuted exactly."
    )
