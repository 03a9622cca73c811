"""The boundary's equation and the margin's width, as one writes them by hand."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from flint import fmpq_mpoly_ctx, fmpz

from cvxsvm.core.rationals import rational, to_fmpq, to_fraction
from cvxsvm.core.result import Facts
from cvxsvm.core.text import (
    SUPERSCRIPTS,
    show,
)
from cvxsvm.models.data import FEW_COLUMNS
from cvxsvm.models.optimum import feature_symbol
from cvxsvm.solver.kernels import Polynomial

if TYPE_CHECKING:
    from cvxsvm.models.svm_optimum import SVMOptimum

FEW_TERMS = 30  # of a polynomial that is written out
FEW_SUPPORT_VECTORS = 200  # With more, expanding the polynomial would make printing slow.
Terms = dict[tuple[int, ...], Fraction]  # the powers of x₁, x₂, … and their coefficient


def is_short(value: Fraction) -> bool:
    """Whether `show` writes it as it is, with no rounding."""
    return show(value, 6) == str(value)


def is_constant(optimum: SVMOptimum) -> bool:
    """Whether w = 0 is proven."""
    return optimum.exact is not None and optimum.exact.w_squared == 0


def has_known_width(optimum: SVMOptimum) -> bool:
    """Whether ‖w‖ is known to 1%. By strong convexity, ½‖w − w*‖² is at most the duality gap."""
    if not optimum.digits:  # It is exact or numerical; or no digit is proven.
        return optimum.digits is None
    gap = abs(optimum.objective) * 10.0**-optimum.digits
    return math.sqrt(2 * gap) <= 0.01 * 2 / optimum.width


def polynomial(optimum: SVMOptimum) -> Terms | None:
    """f(x) multiplied out, if it is an exact polynomial of few terms."""
    problem, exact, kernel = optimum.problem, optimum.exact, optimum.problem.kernel
    d = problem.shape[1]
    if exact is None or d > FEW_COLUMNS:
        return None
    ring = fmpq_mpoly_ctx.get(("x", d), "deglex")
    f = ring.constant(to_fmpq(exact.b))
    if exact.w is not None:
        f += sum(to_fmpq(w_j) * x_j for w_j, x_j in zip(exact.w, ring.gens()))
    elif (
        isinstance(kernel, Polynomial)
        and math.comb(d + kernel.degree, d) <= FEW_TERMS
        and len(optimum.support) <= FEW_SUPPORT_VECTORS
    ):
        gamma, coef0 = to_fmpq(rational(kernel.gamma)), to_fmpq(rational(kernel.coef0))
        for i in optimum.support.tolist():
            point = problem.exact.points.values[i]
            inner = sum(to_fmpq(v) * x_j for v, x_j in zip(point, ring.gens()))
            c = to_fmpq(exact.alpha[i]) * int(problem.y[i])
            f += c * (gamma * inner + coef0) ** kernel.degree
    else:
        return None
    return {tuple(map(int, powers)): to_fraction(c) for powers, c in f.terms()}


def boundary(optimum: SVMOptimum, names: Sequence[str] = ()) -> str | None:
    """The equation f(x) = 0, with f on its own scale. None if f is constant."""
    if is_constant(optimum):
        return None
    terms = polynomial(optimum)
    if terms is None:
        return f"{'⟨w, x⟩' if optimum.problem.is_linear else 'Σ α_i y_i K(x_i, x)'} + b = 0"
    products = [
        ("·" if names else "").join(feature_power(j, n, names) for j, n in enumerate(powers) if n)
        for powers in terms
    ]
    left = written_sum((show(c, 6) for c in terms.values()), products)
    return f"{left} {'=' if all(map(is_short, terms.values())) else '≈'} 0"


def written_sum(coefficients: Iterable[str], products: Iterable[str]) -> str:
    """As one writes it by hand: with no term of 0, no factor of 1, and no "+ -"."""
    text = ""
    for coefficient, product in zip(coefficients, products):
        size = coefficient.removeprefix("-")
        if size != "0":
            text += " + " if size == coefficient else " - "
            text += "·".join(filter(None, ("" if product and size == "1" else size, product)))
    return text[3:] if text.startswith(" + ") else "-" + text[3:]


def feature_power(j: int, power: int, names: Sequence[str]) -> str:
    name = names[j] if names else feature_symbol(j)
    name = name if not names or name.isidentifier() else f"[{name}]"  # such as "a - b"
    return name + (str(power).translate(SUPERSCRIPTS) if power > 1 else "")


def width(optimum: SVMOptimum) -> str:
    """What follows "2/‖w‖": the exact value where that is short, as in = 2√2 ≈ 2.82843."""
    rounded = f"≈ {show(optimum.width, 6)}"
    if optimum.exact is None:
        return rounded
    square = 4 / optimum.exact.w_squared
    if square.numerator * square.denominator > 10**12:
        return rounded
    # √(p/q) = √(pq)/q, and the square factors of pq come out of the root.
    outside, inside = Fraction(1, square.denominator), 1
    for prime, power in fmpz(square.numerator * square.denominator).factor():
        outside *= int(prime) ** (power // 2)
        inside *= int(prime) ** (power % 2)
    if inside == 1:
        return f"= {outside}" if is_short(outside) else rounded
    above = outside.numerator if outside.numerator > 1 else ""
    below = f"/{outside.denominator}" if outside.denominator > 1 else ""
    return f"= {above}√{inside}{below} {rounded}"


def geometry_facts(optimum: SVMOptimum) -> Facts:
    """The boundary and the width, in plain text."""
    if is_constant(optimum):
        return [("boundary", "none: w = 0, so f is constant")]
    unknown = "not proven: these bounds do not tell the length of w"
    known = f"2/‖w‖ {width(optimum)}" if has_known_width(optimum) else unknown
    return [("boundary", boundary(optimum, optimum.given_names) or ""), ("width", known)]
