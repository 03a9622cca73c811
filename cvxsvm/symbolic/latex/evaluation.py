"""From a parsed formula to its `Tensor`. An index letter is a free index, until a sum binds it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from itertools import combinations
from typing import Any

from lark import Tree

from cvxsvm.core import limits
from cvxsvm.symbolic.formula import (
    FEATURES,
    LABEL,
    ONE,
    ROWS,
    ZERO,
    Entry,
    Formula,
    Index,
    Symbol,
    X,
    kind_of,
    mask,
    summed_indices,
)
from cvxsvm.symbolic.latex.definitions import FEATURE_MAPS, KERNELS, kernels_in
from cvxsvm.symbolic.latex.grammar import parse
from cvxsvm.symbolic.latex.scripts import HINGE, POWER, TRANSPOSE
from cvxsvm.symbolic.latex.tokens import BELOW, DOT, ENTRYWISE, NUMBER, SLASH, Token, Tokens
from cvxsvm.symbolic.notation import TEXT
from cvxsvm.symbolic.reader import Assembly
from cvxsvm.symbolic.tensor import GRAM, Tensor, Unreadable

FIRST_LETTER = 100  # the numbers of the letters' indices, past those of any axis
Node = Any  # a tree of the grammar, or a leaf whose `value` is a token


class Malformed(Unreadable):
    """It has no meaning, such as a sum over j and j."""


class NotSquared(Unreadable):
    """It has ‖w‖, which has a meaning but no formula. Often its square was lost."""


@dataclass
class Scope:
    """What each name stands for, and how the author writes each symbol."""

    symbols: dict[str, Symbol] = field(default_factory=dict)
    looks: dict[str, str] = field(default_factory=dict)

    def symbol(self, name: str) -> Symbol | None:
        """w* and ŵ are the optimal w, unless they are symbols of their own."""
        plain = name.removesuffix("*").removesuffix("_hat").removesuffix("_bar")
        return self.symbols.get(name) or self.symbols.get(plain)

    def extended(self, symbols: Mapping[str, Symbol]) -> Scope:
        return Scope({**symbols, **self.symbols}, dict(self.looks))


class Evaluator:
    """`free` has the axis of each letter that no sum has bound. A hinge needs an `assembly`."""

    def __init__(self, scope: Scope, assembly: Assembly | None = None) -> None:
        self.scope, self.assembly = scope, assembly
        self.free: dict[str, str] = {}
        self.bare: list[str] = []  # names with an entry for each row, written with no index
        self.bound: set[str] = set()
        self.numbers: dict[str, int] = {}
        self.names: dict[Symbol, str] = {}

    def number(self, tokens: Tokens) -> Formula:
        """A formula that must be one number, such as an objective."""
        self.free, self.bare = {}, []
        value = self.terms(parse(tokens))
        if ROWS in value.axes:
            raise self._lost_index()
        if value.axes:
            raise Malformed("It is a vector, where one number is meant.")
        if self.free:
            raise Malformed(f"No sum binds the index {min(self.free)}.")
        return value.formula

    def sides(self, *sides: Tokens) -> list[Tensor]:
        """The sides of a relation, with its one free letter, if it has one, as their axis."""
        self.free, self.bare = {}, []
        values = [self.terms(parse(side)) for side in sides]
        whole = reduce(self._add, [Tensor(ONE, v.axes) for v in values if v.formula], Tensor(ZERO))
        if self.free and ROWS in whole.axes:
            raise self._lost_index()
        if len(self.free) + len(whole.axes) > 1:
            what = " and ".join(self.free) or "a matrix"
            raise Malformed(
                f"It is not one statement for each row, or each feature: it has {what}."
            )
        return [self._along_letter(Tensor(v.formula, v.axes or whole.axes)) for v in values]

    def _index(self, letter: str, axis: str) -> Index:
        if self.free.setdefault(letter, axis) != axis:
            raise Malformed(f"The index {letter} counts both the rows and the features.")
        return Index(axis, self.numbers.setdefault(letter, FIRST_LETTER + len(self.numbers)))

    def _along_letter(self, value: Tensor) -> Tensor:
        if not self.free:
            return value
        ((letter, axis),) = self.free.items()
        return Tensor(value.formula.reindexed({self._index(letter, axis): Index(axis, 0)}), (axis,))

    def _lost_index(self) -> Unreadable:
        if not self.bare:
            return Unreadable("It mixes whole vectors with their entries.")
        return Malformed(f"{TEXT.name(self.bare[-1])} has no index.")

    def _add(self, a: Tensor, b: Tensor) -> Tensor:
        if a.formula and b.formula and a.axes != b.axes and FEATURES in a.axes + b.axes:
            raise Malformed("It adds a vector to a number, or equates the two.")
        if a.axes and b.axes and a.axes != b.axes:
            raise Unreadable("It adds arrays of different shapes.")
        return _checked(a + b)

    def _value(self, node: Node) -> Tensor:
        if isinstance(node, Tree):
            return getattr(self, node.data)(node)
        token = node.value
        if token.kind == NUMBER:
            limits.require(len(token.text), 30, "digits in a number", "Give it a name.")
            return Tensor(Formula.number(Fraction(token.text)))
        return self._class(token) if token.inner else self._name(token)

    def _name(self, token: Token) -> Tensor:
        symbol = self.scope.symbol(token.text)
        if symbol is None and token.text in ("1", "e") and not token.letters:
            return Tensor(ONE, (ROWS,))
        if (token.text, len(token.letters)) in (("delta", 2), ("I", 0), ("I", 2)):
            value = Tensor.identity(ROWS)
        elif symbol is None and not kernels_in([token]):
            raise Unreadable(f"Nothing says what {TEXT.name(token.text)} is.")
        else:
            value = GRAM if symbol is None else Tensor.of(symbol)
        if symbol is not None and symbol.axes[:1] == (ROWS,):
            self._require_one_name(symbol, token.text.lower())
        if len(token.letters) > len(value.axes):
            raise Malformed(f"{TEXT.name(token.text)} has an index too many.")
        if not token.letters and symbol == X and token.text.islower():
            raise Malformed(f"{TEXT.name(token.text)} has no index.")
        if not token.letters and value.axes == (ROWS,):
            self.bare.append(token.text)
        numbers = [self._index(*pair).number for pair in zip(token.letters, value.axes)]
        rest = value.axes[len(numbers) :]
        return Tensor(value.at([*numbers, *range(len(rest))]), rest)

    def _require_one_name(self, symbol: Symbol, name: str) -> None:
        """α̂ may be the optimal α, and z_i the points. But not beside α, or beside x_i."""
        if (first := self.names.setdefault(symbol, name)) != name:
            fix = " Give a second set of points an index letter of its own." if symbol == X else ""
            both = f"{TEXT.name(first)} and {TEXT.name(name)}"
            raise Unreadable(f"It has {both}, and only one of them is known.{fix}")

    def _class(self, token: Token) -> Tensor:
        label = self.scope.symbol(token.inner[0].text)
        if label is None or label.kind != LABEL:
            raise Unreadable(f"{TEXT.name(token.inner[0].text)} is not known to be the labels.")
        return Tensor(mask(Entry(label, (self._index(token.letters[0], ROWS),)), int(token.text)))

    # The rules of the grammar.

    def terms(self, tree: Node) -> Tensor:
        total, sign = Tensor(ZERO), "+"
        for child in tree.children:
            if isinstance(child, Tree):
                term = self.product(child)
                total = self._add(total, term if sign == "+" else -term)
            else:
                sign = child.value.text
        return total

    def product(self, tree: Node) -> Tensor:
        result, is_row, link, waiting = Tensor(ONE), False, "", list[Node](tree.children[::-1])
        while waiting:
            node = waiting.pop()
            if not isinstance(node, Tree):
                link = node.value.kind
                continue
            value = self._call(node, waiting) or self._value(node)
            is_transposed = TRANSPOSE in _marks(node)
            if link == SLASH and waiting and _is_name(waiting[-1]) and _is_leaf(node, NUMBER):
                after = self._value(waiting[-1])
                if not after.axes and after.formula.is_invertible:  # as in 1/2C
                    raise Unreadable(r"It is not clear what the slash divides by. Use \frac.")
            is_one = value.formula == ONE and not value.axes
            if is_one and (is_transposed or (is_row and result.axes == (ROWS,))):
                value = Tensor(ONE, (ROWS,))  # 1ᵀα and αᵀ1
            if link == SLASH:
                value = _inverse(value)
            had_axes = bool(result.axes)
            result = self._times(
                result, value, is_row or link == DOT, link == ENTRYWISE, is_transposed
            )
            is_row = bool(result.axes) and (is_row if had_axes else is_transposed)
            link = ""
        if link:
            raise Unreadable("A product has no last factor.")
        return result

    def _times(
        self,
        a: Tensor,
        b: Tensor,
        is_inner: bool,
        is_entrywise: bool = False,
        is_outer: bool = False,
    ) -> Tensor:
        """Two vectors of features always make an inner product, however it is written."""
        pairs = len(a.formula.terms) * len(b.formula.terms)
        limits.require(pairs, limits.FORMULA_TERMS, "terms in a formula", "Split it into several.")
        limits.require(_sums(a) + _sums(b), limits.TERM_SUMS, "sums in one term", "Use fewer.")
        if not a.axes or not b.axes or is_entrywise:
            return a * b
        if a.axes == b.axes == (ROWS,) and not is_inner:
            return a.outer(b) if is_outer else a * b
        if a.axes[-1] != b.axes[0] and len(a.axes + b.axes) == 2:
            raise self._lost_index()
        return a @ b

    def _call(self, node: Node, waiting: list[Node]) -> Tensor | None:
        """φ(x_i) stands where x_i would, and K(x_i, x_j) for their inner product."""
        if not _is_name(node) or not waiting or _atom(waiting[-1]) != "bracket":
            return None
        token, arguments = node.children[0].value, waiting[-1].children[0].children
        is_symbol = (symbol := self.scope.symbol(token.text)) and kind_of(symbol) != "kernel"
        if is_symbol or token.text not in KERNELS + FEATURE_MAPS:
            return None
        values = [self.terms(argument) for argument in arguments]
        if token.text in KERNELS and [v.axes for v in values] == [(ROWS,)]:
            return None  # The matrix K times a vector.
        if token.text in KERNELS and [v.axes for v in values] == [(FEATURES,)] * 2:
            value = values[0] @ values[1]
            if symbol:  # the program has its own kernel matrix, beside the points
                value = Tensor(symbol.at(*[i for v in values for i in v.formula.free_indices[1:]]))
        elif token.text in KERNELS and len(values) == 1 and self._is_inner(values[0]):
            value = values[0]  # K(x_i · x_j)
        elif token.text in FEATURE_MAPS and len(values) == 1 and values[0].axes[-1:] == (FEATURES,):
            value = values[0]
        else:
            raise Unreadable(f"{TEXT.name(token.text)} is given something other than points.")
        return self._marked(value, [*node.children[1:], *waiting.pop().children[1:]])

    def _is_inner(self, value: Tensor) -> bool:
        rows = [self.numbers[letter] for letter in self.free]
        return any(value.formula == GRAM.at(pair) for pair in combinations(rows, 2))

    def series(self, tree: Node) -> Tensor:
        token: Token = tree.children[0].value
        outer, self.free, bound, self.bound = self.free, {}, self.bound, set()
        body = self.product(tree.children[-1])
        if len(tree.children) == 3 and tree.children[1].value.text == "-":
            body = -body
        if token.inner:
            body *= self._class(token.inner[0])
        letters = token.letters or tuple(self.free)
        if not token.letters and len(letters) > 1 and self.bound | set(outer):
            letters = tuple(letter for letter in letters if letter not in outer)
        if ROWS in body.axes and (letters or len(body.axes) > 1):
            raise self._lost_index()
        for k, letter in enumerate(letters):
            if letter in letters[:k] or (letter in self.bound and letter not in self.free):
                raise Malformed(f"It sums over {letter} twice.")
            index = self._index(letter, self.free.get(letter, ROWS))
            limits.require(_sums(body) + 1, limits.TERM_SUMS, "sums in one term", "Use fewer.")
            body = Tensor(body.formula.sum(index), body.axes)
            del self.free[letter]
        inner, self.free, self.bound = self.free, outer, bound | self.bound | set(letters)
        for letter, axis in inner.items():
            self._index(letter, axis)
        return body.sum() if body.axes == (ROWS,) else body

    def factor(self, tree: Node) -> Tensor:
        atom, *marks = tree.children
        if _atom(tree) == "norm":
            return self._norm(atom, marks)
        return self._marked(self._value(atom), marks)

    def _marked(self, value: Tensor, marks: Sequence[Node]) -> Tensor:
        for token in (mark.value for mark in marks):
            if token.kind == POWER:
                value = self._power(value, int(token.text[:9]))
            elif token.kind == HINGE:
                value = self._greatest([value, Tensor(ZERO)])
            elif token.kind == TRANSPOSE:
                value = value.transposed()
            elif token.text not in ("2", "H"):
                raise Unreadable(f"A bracket has the subscript {token.text}.")
        return value

    def _power(self, base: Tensor, power: int) -> Tensor:
        limits.require(abs(power), limits.FORMULA_POWER, "as a power", "Use a kernel matrix.")
        if power < 0:
            base, power = _inverse(base), -power
        if power == 2 and (assembly := self.assembly) and assembly.name_residuals:
            square = self._with_assembly(lambda pieces: assembly.square(*pieces), [base])
            return square.sum() if square.axes == (FEATURES,) else square
        result = Tensor(ONE)
        for _ in range(power):
            result = self._times(result, base, is_inner=False)
        return result

    def _norm(self, tree: Node, marks: Sequence[Node]) -> Tensor:
        base, tokens = self.terms(tree.children[1]), [mark.value for mark in marks]
        order = next((token.text for token in tokens if token.kind == BELOW), "2")
        rest = [mark for mark in marks if mark.value.kind != BELOW]
        if order not in ("1", "2", "H"):
            raise Unreadable(f"It has a norm or a loss with the subscript {TEXT.name(order)}.")
        if not base.axes or order == "1":
            if order == "2" and [mark.value.text for mark in rest] == ["2"]:
                return self._power(base, 2)
            return self._marked(self._greatest([base, -base]).sum(), rest)
        if [mark.value.text for mark in rest[:1]] != ["2"] or len(base.axes) > 1:
            raise NotSquared("It has a norm that is not squared, so it is not quadratic.")
        return self._marked(self._power(base, 2).sum(), rest[1:])

    def bracket(self, tree: Node) -> Tensor:
        if len(tree.children) > 1:
            raise Unreadable("It has a list, or a function that is not defined.")
        return self.terms(tree.children[0])

    def fraction(self, tree: Node) -> Tensor:
        above, below = (self.terms(child) for child in tree.children)
        return self._times(above, _inverse(below), is_inner=False)

    def inner(self, tree: Node) -> Tensor:
        values = [self.terms(child) for child in tree.children]
        if len(values) == 1:  # ⟨x_i · x_j⟩
            return values[0]
        if len(values) > 2 or values[0].axes != values[1].axes or len(values[0].axes) != 1:
            raise Malformed("An inner product has something other than two like vectors.")
        return self._times(values[0], values[1], is_inner=True)

    def greatest(self, tree: Node) -> Tensor:
        name, *children = tree.children
        sign = Tensor(ONE if name.value.text == "max" else -ONE)
        return sign * self._greatest([sign * self.terms(child) for child in children])

    def array(self, tree: Node) -> Tensor:
        letters = tree.children[0].value.letters
        outer, self.free = self.free, {}
        entry = self.terms(tree.children[1])
        if stray := set(self.free) - set(letters):
            raise Malformed(f"No sum binds the index {min(stray)}.")
        indices = [self._index(letter, self.free.get(letter, ROWS)) for letter in letters]
        self.free, axes = outer, (*(index.axis for index in indices), *entry.axes)
        places = {index: Index(index.axis, k) for k, index in enumerate(indices)}
        later = entry.at(range(len(indices), len(axes)))
        return Tensor(later.reindexed(places), axes)

    def _greatest(self, pieces: Sequence[Tensor]) -> Tensor:
        if self.assembly is None:
            raise Unreadable("A maximum or an absolute value is read only inside a program.")
        reduce(self._add, pieces)
        return self._with_assembly(self.assembly.maximum, pieces)

    def _with_assembly(self, atom: Any, pieces: Sequence[Tensor]) -> Tensor:
        """The assembly works on whole arrays, so the pieces' index letter is their axis for it."""
        used = {
            i for piece in pieces for i in piece.formula.free_indices if i.number >= FIRST_LETTER
        }
        if not used:
            return atom(pieces)
        if len(used) > 1 or any(piece.axes for piece in pieces):
            raise self._lost_index() if len(used) == 1 else Malformed("A loss has two indices.")
        (index,) = used
        along = Index(index.axis, 0)
        arrays = [
            Tensor(piece.formula.reindexed({index: along}), (index.axis,)) for piece in pieces
        ]
        return Tensor(atom(arrays).formula.reindexed({along: index}))


def _atom(node: Node) -> str:
    first = node.children[0] if isinstance(node, Tree) and node.data == "factor" else None
    return first.data if isinstance(first, Tree) else ""


def _is_leaf(node: Node, kind: str) -> bool:
    first = node.children[0] if isinstance(node, Tree) and node.data == "factor" else None
    return first is not None and not isinstance(first, Tree) and first.value.kind == kind


def _is_name(node: Node) -> bool:
    return _is_leaf(node, "a")


def _marks(node: Node) -> list[str]:
    return [mark.value.kind for mark in node.children[1:]] if node.data == "factor" else []


def _inverse(value: Tensor) -> Tensor:
    terms = list(value.formula.terms)
    if value.axes or not (
        value.formula.is_invertible or (len(terms) == 1 and not summed_indices(terms[0]))
    ):
        raise Unreadable("It divides by a sum, a vector or 0.")
    return Tensor(value.formula.inverse())


def _sums(value: Tensor) -> int:
    """Sums over features are not counted: only those over rows are tried in every order."""
    counts = (sum(i.axis != FEATURES for i in summed_indices(term)) for term in value.formula.terms)
    return max(counts, default=0)


def _checked(value: Tensor) -> Tensor:
    terms = len(value.formula.terms)
    limits.require(terms, limits.FORMULA_TERMS, "terms in a formula", "Split it into several.")
    return value
