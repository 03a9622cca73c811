"""Sparse polynomials with rational coefficients, to fill NumPy's object arrays.

flint's own need the number of unknowns in advance, and spend time on each unknown in every term.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from flint import fmpq, fmpq_mat

Monomial = tuple[int, ...]  # the unknowns' numbers, ascending: z₀z₃² is (0, 3, 3)


class Polynomial:
    """`terms` maps each monomial to its coefficient, which is never 0.

    >>> x, one = Polynomial.unknown(0), Polynomial.number(1)
    >>> ((x + one) * (x - one)).terms
    {(0, 0): 1, (): -1}
    """

    __slots__ = ("terms",)

    def __init__(self, terms: dict[Monomial, fmpq]) -> None:
        self.terms = terms

    @classmethod
    def number(cls, value: fmpq | int) -> Polynomial:
        return cls({(): fmpq(value)} if value else {})

    @classmethod
    def unknown(cls, index: int) -> Polynomial:
        return cls({(index,): fmpq(1)})

    @property
    def degree(self) -> int:
        return max(map(len, self.terms), default=0)

    @property
    def constant(self) -> fmpq:
        return self.terms.get((), fmpq(0))

    def __neg__(self) -> Polynomial:
        return Polynomial({monomial: -c for monomial, c in self.terms.items()})

    def __add__(self, other: Polynomial) -> Polynomial:
        terms = self.terms.copy()
        _add_into(terms, other.terms.items())
        return Polynomial(terms)

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial) -> Polynomial:
        terms: dict[Monomial, fmpq] = {}
        for left, a in self.terms.items():
            products = ((tuple(sorted(left + right)), a * b) for right, b in other.terms.items())
            _add_into(terms, products)
        return Polynomial(terms)


def total(polynomials: Iterable[Polynomial]) -> Polynomial:
    """The sum, with no copy of each partial sum."""
    terms: dict[Monomial, fmpq] = {}
    for polynomial in polynomials:
        _add_into(terms, polynomial.terms.items())
    return Polynomial(terms)


def dot(left: Sequence[Polynomial], right: Sequence[Polynomial]) -> Polynomial:
    """Σ left_i · right_i. Where they share their monomials, one matrix product does most of it."""
    rows, columns = (list({m: None for p in side for m in p.terms}) for side in (left, right))
    if sum(len(a.terms) * len(b.terms) for a, b in zip(left, right)) <= len(rows) * len(columns):
        return total(a * b for a, b in zip(left, right))
    table = _coefficients(left, rows).transpose() * _coefficients(right, columns)
    monomials = (tuple(sorted(row + column)) for row in rows for column in columns)
    terms: dict[Monomial, fmpq] = {}
    _add_into(terms, ((monomial, c) for monomial, c in zip(monomials, table.entries()) if c))
    return Polynomial(terms)


def _coefficients(polynomials: Sequence[Polynomial], monomials: list[Monomial]) -> fmpq_mat:
    return fmpq_mat([[p.terms.get(monomial, 0) for monomial in monomials] for p in polynomials])


def _add_into(terms: dict[Monomial, fmpq], more: Iterable[tuple[Monomial, fmpq]]) -> None:
    for monomial, c in more:
        if monomial not in terms:
            terms[monomial] = c
        elif combined := terms[monomial] + c:
            terms[monomial] = combined
        else:
            del terms[monomial]
