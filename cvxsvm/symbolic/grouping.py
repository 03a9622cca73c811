"""Arrange a formula's flat list of terms as a book would: squares, inner products and factors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from flint import fmpq_mpoly_ctx

from cvxsvm.core.rationals import to_fmpq, to_fraction
from cvxsvm.symbolic.formula import (
    FEATURES,
    LABEL,
    ONE,
    POSITIVE,
    VARIABLE,
    Entry,
    Formula,
    Index,
    Term,
    numbers_in,
    reindexed,
    summed_indices,
    without_labels,
)

CLASSES = {"1": 1, "−1": -1}  # the kinds of the two symbols [y_i = 1] and [y_i = −1]
OPENED = 99  # the number of an index while its sum is taken apart


class Inner(NamedTuple):
    """⟨a, b⟩. Each entry has lost the index of the features."""

    left: Entry
    right: Entry


Atom = Entry | Inner
Powers = dict[Atom, int]
Polynomial = list[tuple[Fraction, Powers]]


@dataclass(frozen=True)
class Group:
    """coefficient × Σ over `sums` of (the product of `atoms`) × (each of `brackets`)"""

    coefficient: Fraction
    sums: tuple[Index, ...]
    atoms: Powers
    brackets: tuple[Polynomial, ...] = ()


def entries(atom: Atom) -> tuple[Entry, ...]:
    return (atom.left, atom.right) if isinstance(atom, Inner) else (atom,)


def has_variable(atom: Atom) -> bool:
    return any(entry.symbol.kind == VARIABLE for entry in entries(atom))


def grouped(formula: Formula) -> list[Group]:
    """Terms with the same sums and the same data are gathered, and the rest is factored."""
    gathered: dict[object, list[tuple[Term, Fraction]]] = {}
    for term, coefficient in formula.terms.items():
        sums, atoms = _with_inner_products(term)
        data = frozenset(_data(atoms).items())
        degree = sum(power for atom, power in atoms.items() if has_variable(atom))
        if not sums and not data:
            key: object = term
        else:
            key = sums, data, degree if len(sums) == 1 and not data else None
        gathered.setdefault(key, []).append((term, coefficient))
    return [_factored(terms) for terms in gathered.values()]


def _data(atoms: Powers) -> Powers:
    return {
        atom: power
        for atom, power in atoms.items()
        if not has_variable(atom) and entries(atom)[0].symbol.kind != POSITIVE
    }


def _with_inner_products(term: Term) -> tuple[tuple[Index, ...], Powers]:
    """The sums that are left, and the factors, once each Σ_k a_k b_k is ⟨a, b⟩."""
    atoms: Powers = dict(term)
    sums = []
    for k in summed_indices(term):
        users = [entry for entry, power in term if k in entry.indices for _ in range(power)]
        if k.axis != FEATURES or len(users) != 2:
            sums.append(k)
            continue
        users.sort(key=lambda entry: (entry.symbol.kind != VARIABLE, entry.indices))
        inner = Inner(*(Entry(e.symbol, tuple(i for i in e.indices if i != k)) for e in users))
        atoms = {atom: power for atom, power in atoms.items() if atom not in users}
        atoms[inner] = atoms.get(inner, 0) + 1
    return tuple(sorted(sums, key=lambda index: index.number)), atoms


def _first_indices(bracket: Polynomial) -> list[Index]:
    _, powers = bracket[0]
    return [index for atom in powers for entry in entries(atom) for index in entry.indices]


def _factored(terms: list[tuple[Term, Fraction]]) -> Group:
    sums, first = _with_inner_products(terms[0][0])
    if len(terms) == 1:
        return Group(terms[0][1], sums, first)
    if len(sums) == 2 and sums[0].axis == sums[1].axis:
        # A square Σ_i Σ_j a_i a_j K_ij factors only when it is written symmetrically in i and j.
        swap = {sums[0]: sums[1], sums[1]: sums[0]}
        halves = [(term, coefficient / 2) for term, coefficient in terms]
        terms = halves + [(tuple(reindexed(term, swap)), half) for term, half in halves]
    monomials = [(coefficient, _with_inner_products(term)[1]) for term, coefficient in terms]

    found = dict.fromkeys(atom for _, powers in monomials for atom in powers)
    # α_i and α_j stand together, so that (α_i − α*_i) and (α_j − α*_j) face the same way.
    symbols = [entries(atom)[0].symbol for atom in found]
    atoms = sorted(found, key=lambda a: (not has_variable(a), symbols.index(entries(a)[0].symbol)))
    common = {atom: min(powers.get(atom, 0) for _, powers in monomials) for atom in atoms}
    ring = fmpq_mpoly_ctx.get(("a", len(atoms)), "lex")
    polynomial = ring.from_dict({})
    for coefficient, powers in monomials:
        exponents = tuple(powers.get(atom, 0) - common[atom] for atom in atoms)
        polynomial += ring.from_dict({exponents: to_fmpq(coefficient)})

    content, factors = polynomial.factor()
    brackets = []
    for factor, multiplicity in factors:
        leading = factor.leading_coefficient()
        content *= leading**multiplicity
        bracket = [
            (to_fraction(c / leading), {atom: int(p) for atom, p in zip(atoms, exponents) if p})
            for exponents, c in factor.terms()
        ]
        brackets += [bracket] * multiplicity
    brackets.sort(key=_first_indices)
    outside = {atom: power for atom, power in common.items() if power}
    return Group(to_fraction(content), sums, outside, tuple(brackets))


def with_masks(formula: Formula) -> Formula:
    """(3 + y_i) ξ_i / 2 as 2 [y_i = 1] ξ_i + [y_i = −1] ξ_i, where that keeps the sign."""
    terms = dict(formula.terms)
    for term, odd in formula.terms.items():
        labels = [entry for entry, _ in term if entry.symbol.kind == LABEL]
        even = terms.get(without_labels(term), 0) if len(labels) == 1 else 0
        if abs(Fraction(even)) >= abs(odd):
            del terms[term], terms[without_labels(term)]
            symbol, indices = labels[0]
            rest = [factor for factor in term if factor[0] != labels[0]]
            for kind, sign in CLASSES.items():
                chosen = Entry(symbol._replace(kind=kind), indices), 1
                terms |= Formula.product([*rest, chosen], even + sign * odd).terms
    return Formula(terms.items())


class Square(NamedTuple):
    """factor · base², summed over an index if there is one"""

    factor: Formula
    base: Formula
    over: Index | None

    def expanded(self, other: Formula | None = None) -> Formula:
        product = self.factor * self.base * (self.base if other is None else other)
        return product if self.over is None else product.sum(self.over)


def square_in(formula: Formula) -> Square | None:
    """Terms that make up the square of a sum, as in Σ (t_i − ⟨w, x_i⟩)² or (Σ α_i)²."""
    squares = [square for part in formula.split() for square in _as_squares(part)]
    labels = [s for s in formula.symbols if s.kind == LABEL]
    for square in squares:
        alike = [s.base for s in squares if s.over in (square.over, None)]
        roots = [*alike, ONE]
        if square.over is not None:
            roots += [s.at(square.over) for s in labels if s.axes[0] == square.over.axis]
        base = square.base
        for root in dict.fromkeys(roots):
            ((cross, coefficient),) = square.expanded(root).terms.items()
            if root != square.base:
                base += root * (formula.terms.get(cross, 0) / coefficient / 2)
        whole = square._replace(base=base)
        has_sum = any(i.axis != FEATURES for term in base.terms for i in summed_indices(term))
        if square.over is not None and square.over.axis == FEATURES and has_sum:
            continue  # books write ‖Σ α_i x_i‖² as a double sum, where a kernel can go
        is_plain = len(base.terms) == 1 and not has_sum
        if not is_plain and whole.expanded().terms.items() <= formula.terms.items():
            return whole
    return None


def _as_squares(part: Formula) -> Iterator[Square]:
    """Each way in which one term is the square of a term with a variable or data in it."""
    ((term, coefficient),) = part.terms.items()
    numbers = numbers_in(term)
    for opened in (None, *summed_indices(term)):
        index = opened and Index(opened.axis, OPENED)
        factors = reindexed(
            (f for f in term if f not in numbers), {opened: index} if opened and index else {}
        )
        half = [(e, power // 2) for e, power in factors if not summed_indices([(e, power)])]
        joined = set(summed_indices(factors)[:1])
        for _ in factors:  # the sums that are tied to the first one make up one of the two halves
            joined |= {
                i for f in factors if joined & set(f[0].indices) for i in summed_indices([f])
            }
        base = Formula.product(half + [f for f in factors if joined & set(f[0].indices)])
        square = Square(Formula.product(numbers, coefficient), base, index)
        if base != ONE and square.expanded() == part:
            yield square
