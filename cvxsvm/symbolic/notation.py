"""Write formulas, constraints and programs in Σ notation, as plain text or as LaTeX."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction

from cvxsvm.core.rationals import to_float
from cvxsvm.core.result import Math
from cvxsvm.core.text import GREEK, SUBSCRIPTS, SUPERSCRIPTS, latex_words
from cvxsvm.symbolic.formula import (
    FEATURES,
    MORE_ROWS,
    POSITIVE,
    ROWS,
    VARIABLE,
    Entry,
    Formula,
    Index,
    Symbol,
    X,
)
from cvxsvm.symbolic.grouping import (
    CLASSES,
    Atom,
    Group,
    Inner,
    Powers,
    Square,
    entries,
    grouped,
    square_in,
    with_masks,
)
from cvxsvm.symbolic.program import Constraint, Program, arranged, variables_in

SHORT_NAMES = {"lam": "lambda", "lambda_": "lambda", "eps": "epsilon"}
LETTERS = {ROWS: "ijpqacoz", FEATURES: "klnefgoz", MORE_ROWS[0]: "hgzo", MORE_ROWS[1]: "uvzo"}
Letters = dict[Index, str]


def _in_class(constraint: Constraint, label: dict[Symbol, Formula]) -> Constraint:
    """With that value for the label, and without the 2 that a mask 1 + y leaves."""
    own = constraint.map(lambda side: side.substituted(label))
    return arranged(own.formula, own.is_equality) if variables_in(own.formula) else own


def _is_of_one_class(side: Formula) -> bool:
    """Whether it depends on the label, and has no variable in at least one class."""
    classes = ({label.symbol: Formula.number(sign)} for label, sign in side.by_class)
    return any(not variables_in(side.substituted(value)) for value in classes)


def _says_nothing(constraint: Constraint) -> bool:
    """As 0 = 0 and C ≥ 0, which a mask leaves on the other class."""
    formula = constraint.formula
    return not formula or (not constraint.is_equality and formula.is_nonnegative())


class Notation:
    """Plain text. `Latex` changes only the marks, in the methods at the end."""

    alphabets = LETTERS  # for the indices along each axis

    def formula(
        self, formula: Formula, as_vector: bool = False, around: Sequence[Index] = ()
    ) -> str:
        """`around` has the free indices of the whole statement, whose letters no sum may use."""
        letters = self._lettered({}, sorted({*formula.free_indices, *around}))
        if as_vector:  # w = Σ α_i y_i x_i needs no k
            letters |= {i: "" for i in letters if i.axis == FEATURES}
        return self._sum(self._terms(formula, letters))

    def _lettered(self, letters: Letters, indices: Sequence[Index]) -> Letters:
        letters = dict(letters)
        for index in indices:
            used = sum(other.axis == index.axis for other in letters)
            letters[index] = self.alphabets[index.axis][used]
        return letters

    def _terms(self, formula: Formula, letters: Letters) -> list[tuple[bool, str]]:
        square = square_in(formula)
        if square is None:
            return [self._group(group, letters) for group in grouped(with_masks(formula))]
        rest, order = formula - square.expanded(), list(formula.terms)
        place = min(map(order.index, square.expanded().terms))
        before = rest.where(lambda term: order.index(term) < place)
        middle = self._square(square, letters)
        return [*self._terms(before, letters), middle, *self._terms(rest - before, letters)]

    def _square(self, square: Square, outer: Letters) -> tuple[bool, str]:
        (group,), index = grouped(square.factor), square.over
        is_norm = index is not None and index.axis == FEATURES and is_vector(square.base)
        letters = (
            outer
            if index is None
            else self._lettered(outer, [index]) | ({index: ""} if is_norm else {})
        )
        inside = self._sum(self._terms(square.base, letters))
        body = self.power(self.norm(inside) if is_norm else self.bracket(inside), 2)
        if index is not None and not is_norm:
            body = f"{self.sigma(letters[index], list(letters.values()) == ['i'])} {body}"
        return group.coefficient < 0, self._scaled(abs(group.coefficient), group.atoms, body)

    def equation(self, left: Formula, right: Formula) -> str:
        return self.constraint(Constraint(left, right, is_equality=True))

    def constraint(self, constraint: Constraint) -> str:
        sides = [constraint.left, constraint.right]
        as_vector = constraint.is_equality and is_vector(*sides)
        around = [index for side in sides for index in side.free_indices]
        left, right = (self.formula(side, as_vector, around) for side in sides)
        if constraint.is_equality:
            return f"{left} = {right}"
        weights = [len(side.holding(variables_in(side)).terms) for side in sides]
        if weights[0] >= weights[1]:
            return f"{left} {self.at_least} {right}"
        return f"{right} {self.at_most} {left}"

    def constraints(self, constraints: Sequence[Constraint]) -> list[str]:
        """A lower and an upper bound on one expression are joined, as in 0 ≤ α_i ≤ C."""
        lines, left_over = [], list(constraints)
        while left_over:
            together = [first := left_over.pop(0)]
            for other in left_over:
                low, high = (first, other) if variables_in(first.left) else (other, first)
                is_range = low.left == high.right and variables_in(low.left)
                if is_range and not low.is_equality and not high.is_equality:
                    together = [low, high]
                    left_over.remove(other)
                    break
            lines += self._in_each_class(together)
        return lines

    def _in_each_class(self, together: list[Constraint]) -> list[str]:
        """A bound that depends on the label, as with two costs, gets a line for each class."""
        sides = [f for c in together for f in (c.left, c.right) if _is_of_one_class(f)]
        if not (masked := [f for f in sides if with_masks(f) != f]):
            return [self._chain(together)]
        lines = []
        for label, sign in masked[0].by_class:
            value = {label.symbol: Formula.number(sign)}
            own = [_in_class(constraint, value) for constraint in together]
            case = self.equation(label.symbol.formula, value[label.symbol])
            if not all(map(_says_nothing, own)):
                lines.append(self._chain(own) + self.words(" where ") + case)
        return lines

    def _chain(self, together: list[Constraint]) -> str:
        if len(together) == 1:
            return self.constraint(together[0])
        low, high = together
        chain = (
            self.formula(f, around=low.left.free_indices) for f in (low.right, low.left, high.left)
        )
        return f" {self.at_most} ".join(chain)

    def program(self, program: Program) -> list[str]:
        """Two lines, or one if there is no constraint."""
        sense = "maximise" if program.maximise else "minimise"
        lines = [self.words(f"{sense}  ") + self.formula(program.objective)]
        if program.constraints:
            constraints = self.comma.join(self.constraints(program.constraints))
            lines.append(self.words("subject to  ") + constraints)
        return lines

    def times(self, symbol: Symbol, formula: Formula, summed: bool = False) -> str:
        """A multiplier times its constraint, which stays in brackets."""
        inner = self.formula(formula, around=symbol.indices)
        is_plain = len(formula.terms) == 1 and min(formula.terms.values()) > 0
        factors = [self.formula(symbol.formula), inner if is_plain else self.bracket(inner)]
        sums = [self.sigma(self.alphabets[axis][0], axis == ROWS) for axis in symbol.axes if summed]
        return " ".join([*sums, *factors])

    def _sum(self, terms: Sequence[tuple[bool, str]]) -> str:
        text = "".join(f" {self.minus if negative else '+'} {term}" for negative, term in terms)
        if not terms:
            return "0"
        return self.minus + text[3:] if terms[0][0] else text[3:]

    def _group(self, group: Group, outer: Letters) -> tuple[bool, str]:
        """Whether it is negative, and its text without the sign."""
        letters = self._lettered(outer, group.sums)
        numbers = {a: p for a, p in group.atoms.items() if _rank(a) == 0}
        rest = {a: p for a, p in group.atoms.items() if _rank(a) > 0}
        under = [
            a
            for a in rest
            if entries(a)[0].symbol.kind in CLASSES and entries(a)[0].indices == group.sums
        ]
        rest = {a: p for a, p in rest.items() if a not in under[:1]}
        texts = Counter(
            self.bracket(self._sum([self._group(Group(c, (), p), letters) for c, p in bracket]))
            for bracket in group.brackets
        )
        brackets = [text if n == 1 else self.power(text, n) for text, n in texts.items()]
        # y_i (⟨w, x_i⟩ + b), but Σ (α_i − α*_i) x_i.
        before = self._product({a: p for a, p in rest.items() if _rank(a) < 5}, letters)
        after = self._product({a: p for a, p in rest.items() if _rank(a) == 5}, letters)
        body = " ".join([*before, *filter(None, ["".join(brackets)]), *after])
        if below := self._product({a: -p for a, p in rest.items()}, letters):
            body = self.fraction([body or "1"], below)

        is_only_index = [letter for letter in letters.values() if letter] == ["i"]
        sums = [self.sigma(letters[index], is_only_index) for index in group.sums]
        if under:
            sums = [self.sigma_where(self._class(entries(under[0])[0], letters))]
        body = " ".join([*sums, body or "1"]) if body or sums else ""
        return group.coefficient < 0, self._scaled(abs(group.coefficient), numbers, body)

    def _scaled(self, coefficient: Fraction, numbers: Powers, body: str) -> str:
        above = self._product(numbers, {})
        below = self._product({atom: -power for atom, power in numbers.items()}, {})
        if coefficient.numerator >= 10**6 or coefficient.denominator >= 10**5:
            above.insert(0, repr(to_float(coefficient)).removesuffix(".0"))
        else:
            if coefficient.numerator != 1:
                above.insert(0, str(coefficient.numerator))
            if coefficient.denominator != 1:
                below.insert(0, str(coefficient.denominator))
        if not below:
            return " ".join([*above, body]).strip() or "1"
        fraction = self.fraction(above or ["1"], below)
        return self.before(fraction, body) if body else fraction

    def _product(self, powers: Powers, letters: Letters) -> list[str]:
        """The factors of positive power, in the usual order."""
        order = sorted((a for a in powers if powers[a] > 0), key=lambda a: (_rank(a), entries(a)))
        return [self._atom(atom, powers[atom], letters) for atom in order]

    def _atom(self, atom: Atom, power: int, letters: Letters) -> str:
        if isinstance(atom, Inner):
            left, right = (self._atom(entry, 1, letters) for entry in atom)
            if left == right:
                return self.power(self.norm(left), 2 * power)
            text = self.inner(left, right)
        elif atom.symbol.kind in CLASSES:
            text = f"[{self._class(atom, letters)}]"
        else:
            name = "x" if atom.symbol == X else atom.symbol.name
            text = self.name(name, "".join(letters[i] for i in atom.indices))
        return text if power == 1 else self.power(text, power)

    def _class(self, mask: Entry, letters: Letters) -> str:
        label = self.name(mask.symbol.name, letters[mask.indices[0]])
        return f"{label} = {mask.symbol.kind.replace('−', self.minus)}"

    minus, at_least, at_most, comma = "−", "≥", "≤", ",  "

    def words(self, text: str) -> str:
        return text

    def name(self, name: str, letters: str = "") -> str:
        stem, tag, marks = _split_name(name)
        if tag:
            tag = tag.translate(SUBSCRIPTS) if tag.isdigit() else f"_{tag}"
        return GREEK.get(stem, stem) + tag + marks + (f"_{letters}" if letters else "")

    def power(self, base: str, power: int) -> str:
        return base + str(power).translate(SUPERSCRIPTS)

    def sigma(self, letter: str, is_only_index: bool) -> str:
        return "Σ" if is_only_index else f"Σ_{letter}"

    def sigma_where(self, condition: str) -> str:
        return f"Σ_[{condition}]"

    def inner(self, left: str, right: str) -> str:
        return f"⟨{left}, {right}⟩"

    def norm(self, vector: str) -> str:
        return f"‖{vector}‖"

    def bracket(self, text: str) -> str:
        return f"({text})"

    def fraction(self, above: list[str], below: list[str]) -> str:
        divisor = below[0] if len(below) == 1 else f"({' '.join(below)})"
        return f"{' '.join(above)}/{divisor}"

    def before(self, fraction: str, body: str) -> str:
        if fraction == "1/2":
            return f"½{body}" if body.startswith("‖") else f"½ {body}"
        return f"({fraction}) {body}"

    def partial(self, variable: str) -> str:
        return f"∂L/∂{variable}"


class Latex(Notation):
    minus, at_least, at_most, comma = "-", r"\ge", r"\le", r",\quad "

    def words(self, text: str) -> str:
        return latex_words(text)

    def name(self, name: str, letters: str = "") -> str:
        stem, tag, marks = _split_name(name)
        if stem in GREEK:
            stem = "\\" + stem
        elif not re.fullmatch("[A-Za-z]", stem):
            stem = f"{{{self.words(stem)}}}"
        marks = marks.replace("′", r"\prime ")
        below = ",".join(filter(None, [tag if tag.isdigit() else tag and self.words(tag), letters]))
        return stem + (f"^{{{marks}}}" if marks else "") + (f"_{{{below}}}" if below else "")

    def power(self, base: str, power: int) -> str:
        return f"{{{base}}}^{{{power}}}" if "^" in base else f"{base}^{{{power}}}"

    def sigma(self, letter: str, is_only_index: bool) -> str:
        return rf"\sum_{{{letter}}}"

    def sigma_where(self, condition: str) -> str:
        return self.sigma(condition, False)

    def inner(self, left: str, right: str) -> str:
        return rf"\langle {left}, {right} \rangle"

    def norm(self, vector: str) -> str:
        return rf"\lVert {vector} \rVert"

    def bracket(self, text: str) -> str:
        return rf"\left({text}\right)"

    def fraction(self, above: list[str], below: list[str]) -> str:
        return rf"\frac{{{' '.join(above)}}}{{{' '.join(below)}}}"

    def before(self, fraction: str, body: str) -> str:
        return f"{fraction} {body}"

    def partial(self, variable: str) -> str:
        return rf"\frac{{\partial L}}{{\partial {variable}}}"


TEXT, LATEX = Notation(), Latex()


def section(heading: str, lines: Callable[[Notation], list[str]]) -> Math:
    """A block of a result, from a function that writes its lines in either notation."""
    return Math(heading, lines(TEXT), lines(LATEX))


def is_vector(*formulas: Formula) -> bool:
    """Whether each term has one factor with a free feature index, so that it can be left out."""
    for term in (term for formula in formulas for term in formula.terms):
        along = [p for e, p in term for i in e.indices if i.axis == FEATURES and not i.summed]
        if along != [1]:
            return False
    return True


def _split_name(name: str) -> tuple[str, str, str]:
    """The letter, what goes below it and what goes above: beta0* is β, 0 and *."""
    name = re.sub("_star$", "*", name)
    stem = name.rstrip("*′") or name
    marks, tag = name[len(stem) :], ""
    if parts := re.fullmatch(r"([A-Za-z]+)(?:_?([0-9]+)|_([A-Za-z+-]+))", stem):
        letter = SHORT_NAMES.get(parts[1], parts[1])
        if len(letter) == 1 or letter in GREEK:
            stem, tag = letter, parts[2] or parts[3]
    return SHORT_NAMES.get(stem, stem), tag, marks


def _rank(atom: Atom) -> int:
    """The order of factors, as in C s_i α_i y_i b x_i."""
    if not isinstance(atom, Entry) or len(atom.symbol.axes) == 2:
        return 5
    if atom.symbol.kind == POSITIVE:
        return 1 if atom.indices else 0
    if atom.symbol.kind == VARIABLE:
        return 2 if atom.indices else 4
    return 3
