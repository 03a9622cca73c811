"""A refuted program may be right for another C, loss or intercept. Find which, and say so."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product

from cvxsvm.crosscheck.small_cases import Variant, cases
from cvxsvm.derivation.formulas import FormMatch, matched
from cvxsvm.derivation.judging import refutation
from cvxsvm.derivation.programs import SVMBuilder
from cvxsvm.derivation.readings import Part, readings
from cvxsvm.derivation.runs import Runs
from cvxsvm.oracle.diagnosis import Diagnosis
from cvxsvm.symbolic.comparison import best_factor, differing_parts
from cvxsvm.symbolic.formula import C, Formula, M, Y
from cvxsvm.symbolic.notation import TEXT

Cuts = Sequence[tuple[Part, ...]]
OPTIONS = {
    "hinge": ("plain_hinge", "slack costs C Σ ξ"),
    "squared_hinge": ("squared_hinge", "slack costs C Σ ξ²"),
    "free": ("free_intercept", "b is free and unpenalised"),
    "none": ("no_intercept", "b is held at 0"),
    "penalized": ("penalized_intercept", "½b² is added to the primal, as by a constant feature"),
}


@dataclass(frozen=True)
class Convention:
    """The builder wants number · C^C_power · m^m_power, where C_power is ±1."""

    number: Fraction
    C_power: int
    m_power: int

    def __call__(self, price: float, m: int) -> float:
        return price**self.C_power * m**self.m_power * float(self.number)

    def code(self) -> str:
        top, bottom = self.number.as_integer_ratio()
        numbers = [(str(top), top != 1), (str(bottom), -(bottom != 1))]
        factors = [*numbers, ("C", self.C_power), ("m", self.m_power)]
        above, below = ([n for n, p in factors for _ in range(sign * p)] for sign in (1, -1))
        divisor = " * ".join(below) if len(below) == 1 else f"({' * '.join(below)})"
        return f"given=lambda C, m: {' * '.join(above) or 1}" + (f" / {divisor}" if below else "")

    def solves_for(self) -> Formula:
        """The C of the SVM that the builder gives when it is passed C itself."""
        return (C.formula * (M.formula**self.m_power * self.number).inverse()) ** self.C_power


USUAL = [
    Convention(Fraction(number), C_power, m_power)
    for number, C_power, m_power in product((1, 2, 0.5), (1, -1), (0, 1, -1))
][1:]


def other_problem(
    runs: Runs, variant: Variant, cuts: Cuts, kind: str, match: FormMatch | None
) -> list[Diagnosis]:
    """Empty unless the program is exactly right, on every case, for something nearby.

    `kind` is that of the reading under which it was refuted.
    """
    losses = [variant.loss] if variant.hard_margin else ["hinge", "squared_hinge"]
    for loss, intercept in product(losses, ("free", "none", "penalized")):
        other = replace(variant, loss=loss, intercept=intercept)
        if other != variant and _passes(runs, other, cuts, kind):
            changes = [("loss", loss, variant.loss), ("intercept", intercept, variant.intercept)]
            return [_option(name, new) for name, new, old in changes if new != old]
    if has_classes_swapped(runs, variant, cuts, kind):
        return [Diagnosis("flipped_labels", "It is right if the two classes are swapped.")]
    if variant.hard_margin:
        return []
    price = None if match is None else _price(match)
    if runs.builder.price is not None:
        for convention in dict.fromkeys([*_inverses(price, runs.builder), *USUAL]):
            if _passes(
                Runs(replace(runs.builder, given=convention), runs.last), variant, cuts, kind
            ):
                return [_convention(convention, runs.builder)]
    if price is None:
        return []
    return [Diagnosis("wrong_C", f"It is the SVM with {TEXT.formula(price)} in place of C.")]


def has_classes_swapped(runs: Runs, variant: Variant, cuts: Cuts, kind: str) -> bool:
    builder = runs.builder
    swapped = replace(builder, build=lambda X, y, *price: builder.build(X, -y, *price))
    return _passes(Runs(swapped, runs.last), variant, cuts, kind)


def _passes(runs: Runs, variant: Variant, cuts: Cuts, kind: str) -> bool:
    # Several independent points tell the readings apart soonest.
    chosen = sorted(cases(variant), key=lambda case: case.problem.X.shape != (4, 4))
    if runs.on(chosen[0].problem).solution is None:
        return False
    tried = [reading for reading in readings(cuts, variant) if reading.form.kind == kind]
    if all(refutation(runs, chosen, reading) for reading in tried):
        return False
    return all(runs.on(case.problem).solution for case in chosen if case.divides_exactly)


def _option(name: str, value: str) -> Diagnosis:
    code, meaning = OPTIONS[value]
    return Diagnosis(code, f'It is right if {meaning}. If you mean that, pass {name}="{value}".')


def _convention(convention: Convention, builder: SVMBuilder) -> Diagnosis:
    if builder.given is not None:
        return Diagnosis("wrong_C", f"Your given= does not fit it. Pass {convention.code()}")
    cause = TEXT.formula(convention.solves_for())
    message = f"Given C, it is the SVM for {cause}"
    if convention.C_power < 0:
        message += ": its parameter is a λ, a price on ‖w‖²"
    return Diagnosis("wrong_C", f"{message}. If you mean that, pass {convention.code()}", (cause,))


def _price(match: FormMatch) -> Formula | None:
    """What stands in the place of C, if nothing else differs."""
    parts = differing_parts(match.differences[0]) if len(match.differences) == 1 else None
    if parts is None:
        return None
    ratio = best_factor(parts.found, parts.expected)
    for price in (C.formula * ratio, C.formula * ratio.inverse()):
        other = matched(match.form, match.found, match.expected.substituted({C: price}))
        if Y not in price.symbols and not other.differences:
            return price
    return None


def _inverses(price: Formula | None, builder: SVMBuilder) -> Iterator[Convention]:
    """The convention that undoes a price such as 10 C/m, if its number is a short fraction."""
    if price is None or builder.given is not None:
        return
    ((term, number),) = price.terms.items()
    powers = {entry.symbol: power for entry, power in term}
    C_power, m_power = powers.pop(C, 0), powers.pop(M, 0)
    if abs(C_power) == 1 and not powers and max(number.as_integer_ratio()) < 10**6:
        yield Convention(number**-C_power, C_power, -m_power * C_power)
