"""Which of our models a program is, and what stands in it for C, ε or ν."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import product

from cvxsvm.crosscheck.small_cases import Variant
from cvxsvm.derivation.formulas import svm_programs
from cvxsvm.models.registry import MODELS
from cvxsvm.symbolic.builders import Builder, named_parameters
from cvxsvm.symbolic.comparison import ConstraintDifference, differing_parts
from cvxsvm.symbolic.derive import duality_of, one_program
from cvxsvm.symbolic.duality import dualise
from cvxsvm.symbolic.equivalence import Match, correspondence
from cvxsvm.symbolic.formula import ONE, C, Formula, M, S, Symbol, T, Y, kind_of, numbers_in
from cvxsvm.symbolic.notation import Notation
from cvxsvm.symbolic.program import Program, data_of

LOSSES = {"hinge": "the soft margin", "squared_hinge": "the soft margin with squared slacks"}
INTERCEPTS = {"free": "", "none": " with no intercept", "penalized": " with b² in its objective"}
NEAR = 2  # terms; a constraint counts as two
OURS = "our "  # before the name of a parameter, until it is known what the author has for it


@dataclass(frozen=True, eq=False)
class Known:
    """One of our models in the author's data, and how near their program is to it."""

    title: str
    primal: Program
    values: dict[str, Formula]
    match: Match

    @property
    def is_exact(self) -> bool:
        return not self.match.differences

    @property
    def is_near(self) -> bool:
        return len(self.match.differences) == 1 and self.match.distance <= NEAR

    @property
    def has_slip_in_a_constraint(self) -> bool:
        return self.is_near and isinstance(self.match.differences[0], ConstraintDifference)

    def words(self, n: Notation) -> str:
        """Such as "the soft margin, with C/m for C"."""
        pairs = ((n.formula(value), n.name(name)) for name, value in self.values.items())
        changed = [f"{theirs} for {ours}" for theirs, ours in pairs if theirs != ours]
        return self.title + (f", with {' and '.join(changed)}" if changed else "")


@lru_cache(maxsize=256)
def nearest_model(program: Program, is_dual: bool) -> Known | None:
    """The model that this is the primal or the dual of, or else the one most like it."""
    tried = []
    for title, primal in _models_for(program):
        ours = dualise(primal).dual if is_dual else primal
        if (is_dual or _sizes(ours) == _sizes(program)) and (
            known := _fitted(program, ours, title, primal)
        ):
            if known.is_exact:
                return known
            tried.append(known)
    return min(tried, key=lambda known: known.match.distance, default=None)


def _sizes(program: Program) -> Counter[tuple[str, ...]]:
    return Counter(variable.axes for variable in program.variables)


def _models_for(program: Program) -> Iterator[tuple[str, Program]]:
    """Those that take the same kinds of data, with the author's symbols for them."""
    theirs = {kind_of(symbol): symbol.formula for symbol in data_of(program)}
    outputs = {Y: theirs.get("labels"), T: theirs.get("reals")}
    wanted = {symbol: value for symbol, value in outputs.items() if value}
    if "points" not in theirs:
        return
    for title, primal, weight in _models(frozenset(wanted)):
        numbers = [symbol for symbol in data_of(primal) if kind_of(symbol) == "positive"]
        values = {symbol: C._replace(name=OURS + symbol.name).formula for symbol in numbers}
        yield title, primal.substituted(wanted | values | {S: theirs.get("weights", weight)})


def _models(outputs: frozenset[Symbol]) -> Iterator[tuple[str, Program, Formula]]:
    """Each with the weight that a row has when none is given. The textbook's come first."""
    for (intercept, more), loss in product(INTERCEPTS.items(), ["hinge", None, "squared_hinge"]):
        variant = Variant(loss is None, loss or "hinge", intercept)
        for primal in svm_programs(variant, False, S.formula) if outputs == {Y} else ():
            yield LOSSES.get(str(loss), "the hard margin") + more, primal, ONE
    for name, model in MODELS.items():
        takes = set(named_parameters(model.primal)) if name != "svm" else {"svm"}
        if "X" in takes and takes & {"y", "t"} == {symbol.name for symbol in outputs}:
            title = f"the {model.title}" if model.title.endswith("SVM") else model.title
            # With no C, the weights are shares of the whole.
            yield title, _primal_of(name), ONE if "C" in takes else M.formula**-1


@cache
def _primal_of(name: str) -> Program:
    return duality_of(Builder.by_name(MODELS[name].primal, None, one_program)).primal


def _fitted(program: Program, ours: Program, title: str, primal: Program) -> Known | None:
    """Read each of our parameters off a term of the author's, and compare again."""
    values: dict[Symbol, Formula] = {}
    while (match := correspondence(program, ours.substituted(values), NEAR)) and (
        found := _parameter(match)
    ):
        values = {symbol: value.substituted(found) for symbol, value in values.items()} | found
    if match is None:
        return None
    unread = {s: s._replace(name=s.name.removeprefix(OURS)).formula for s in data_of(primal)}
    plain = {s: f for s, f in unread.items() if s.name.startswith(OURS)}
    values = plain | {symbol: value.substituted(plain) for symbol, value in values.items()}
    match = replace(
        match, expected=match.expected.substituted(plain), factor=match.factor.substituted(plain)
    )
    named = {symbol.name.removeprefix(OURS): value for symbol, value in values.items()}
    return Known(title, primal.substituted(values), named, match)


def _parameter(match: Match) -> dict[Symbol, Formula]:
    """A value for one of our parameters that makes two differing terms equal."""
    options = []
    for part in filter(None, map(differing_parts, match.differences)):
        for (theirs, a), (ours, b) in product(
            part.found.terms.items(), part.expected.terms.items()
        ):
            numbers = numbers_in(ours)
            unknown = [factor for factor in numbers if factor[0].symbol.name.startswith(OURS)]
            if unknown and set(theirs) - set(numbers_in(theirs)) == set(ours) - set(numbers):
                (entry, power), rest = unknown[0], [f for f in numbers if f != unknown[0]]
                ratio = (
                    Formula.product(numbers_in(theirs), abs(a / b))
                    * Formula.product(rest).inverse()
                )
                if abs(power) == 1:
                    options.append((len(unknown), {entry.symbol: ratio**power}))
    return min(options, key=lambda option: option[0])[1] if options else {}
