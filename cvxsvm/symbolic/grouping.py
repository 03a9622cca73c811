"""Arrange a formula's flat list of terms as a book would: inner products, and common factors."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from flint import fmpq_mpoly_ctx

from cvxsvm.rationals import to_fmpq, to_fraction
from cvxsvm.symbolic.formula import (
    FEATURES,
    POSITIVE,
    VARIABLE,
    Entry,
    Formula,
    Index,
    Term,
    reindexed,
    summed_indices,
)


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
    atoms = sorted(found, key=lambda atom: not has_variable(atom))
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
