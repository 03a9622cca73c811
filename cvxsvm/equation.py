"""The boundary f(x) = 0 and the margin's width as formulas, in plain text or in LaTeX."""

from __future__ import annotations

import math
from fractions import Fraction

from flint import fmpq_mpoly_ctx, fmpz

from cvxsvm.kernels import Polynomial
from cvxsvm.optimum import Optimum
from cvxsvm.rationals import rational, to_fmpq, to_fraction
from cvxsvm.tables import show

FEW_COLUMNS = 6
FEW_TERMS = 30  # of a polynomial that is written out
FEW_SUPPORT_VECTORS = 200  # with more, expanding the polynomial would make printing slow
Terms = dict[tuple[int, ...], Fraction]  # the powers of x₁, x₂, … and their coefficient


class Plain:
    """The marks of plain text. `answer_key.Typeset` has those of LaTeX."""

    about, times = "≈", "·"
    inner_product, expansion = "⟨w, x⟩", "Σ α_i y_i K(x_i, x)"

    def number(self, value: Fraction | float) -> str:
        return show(value, 6)

    def variable(self, j: int, power: int = 1) -> str:
        index = str(j + 1).translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))
        exponent = str(power).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))
        return f"x{index}{exponent if power > 1 else ''}"

    def root(self, radicand: int, above: int, below: int) -> str:
        """above·√radicand / below"""
        return f"{above if above > 1 else ''}√{radicand}" + (f"/{below}" if below > 1 else "")


def is_short(value: Fraction) -> bool:
    """Whether `show` writes it as it is, with no rounding."""
    return show(value, 6) == str(value)


def is_constant(optimum: Optimum) -> bool:
    """Whether w = 0 is proven."""
    return optimum.exact is not None and optimum.exact.w_squared == 0


def has_known_width(optimum: Optimum) -> bool:
    """Whether ‖w‖ is known to 1%. By strong convexity, ½‖w − w*‖² is at most the duality gap."""
    if optimum.digits is None:
        return True
    gap = abs(optimum.objective) * 10.0**-optimum.digits
    return math.sqrt(2 * gap) <= 0.01 * 2 / optimum.width


def polynomial(optimum: Optimum) -> Terms | None:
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


def boundary(optimum: Optimum, marks: Plain) -> str | None:
    """The equation f(x) = 0, with f on its own scale. None if f is constant."""
    if is_constant(optimum):
        return None
    terms = polynomial(optimum)
    if terms is None:
        return f"{marks.inner_product if optimum.problem.is_linear else marks.expansion} + b = 0"
    text = ""
    for powers, coefficient in terms.items():
        factors = "".join(marks.variable(j, power) for j, power in enumerate(powers) if power)
        size = "" if factors and abs(coefficient) == 1 else marks.number(abs(coefficient))
        text += " - " if coefficient < 0 else " + "
        text += marks.times.join(filter(None, (size, factors)))
    left = text[3:] if text.startswith(" + ") else "-" + text[3:]
    return f"{left} {'=' if all(map(is_short, terms.values())) else marks.about} 0"


def width(optimum: Optimum, marks: Plain) -> str:
    """What follows "2/‖w‖": the exact value where that is short, as in = 2√2 ≈ 2.82843."""
    rounded = f"{marks.about} {marks.number(optimum.width)}"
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
        return f"= {marks.number(outside)}" if is_short(outside) else rounded
    return f"= {marks.root(inside, outside.numerator, outside.denominator)} {rounded}"
