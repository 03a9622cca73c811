"""Read cvxpy's expression trees as formulas. An atom that is not listed here is refused."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import cvxpy as cp
import numpy as np

from cvxsvm.core.atoms import name_of
from cvxsvm.core.rationals import Array
from cvxsvm.core.text import show
from cvxsvm.symbolic.formula import FEATURES, ONE, ROWS, VARIABLE, ZERO, Formula, Symbol, degree
from cvxsvm.symbolic.program import Constraint, Program, unused_name, variables_in
from cvxsvm.symbolic.tensor import EITHER, UNIT, ClassRows, Tensor, Unreadable

WHOLE_ARRAYS = "Write it with whole arrays, as in cp.multiply(y, X @ w + b) >= 1 - xi."
NOT_SQUARED = (
    "It has a norm that is not squared, so it is not a quadratic program. If ‖w‖² would do, write "
    "cp.sum_squares(w); beside other terms that is another model."
)
ONLY_QUADRATIC = (
    "A loss or a norm must be made of squares and of the piecewise linear pos, abs and maximum. "
    "check_steps can still test a dual that you derive yourself."
)
MOVING = {"hstack", "vstack", "concatenate", "cumsum", "kron", "trace", "upper_tri"}
Relation = tuple[Constraint, ClassRows | None]  # with the class in whose rows it holds


class Sizes:
    """The m and d at which a program was built, and its labels if they are known."""

    def __init__(self, m: int, d: int | None, more: Mapping[str, int] | None = None) -> None:
        self.lengths = {UNIT: 1, ROWS: m, FEATURES: d, EITHER: m, **(more or {})}
        self.classes: dict[ClassRows, Array] = {}  # the mask of each

    def add_labels(self, labels: Symbol, values: Array) -> None:
        for sign in (1, -1):
            axis = ClassRows.of(labels, sign)
            self.classes[axis], self.lengths[axis] = values == sign, int(sum(values == sign))

    def axes(self, shape: Sequence[int]) -> tuple[str, ...]:
        return tuple(self._axis(length) for length in shape)

    def _axis(self, length: int) -> str:
        fitting = [a for a, n in self.lengths.items() if n == length and a != EITHER]
        if not fitting:
            raise Unreadable(f"It has an array whose length is neither m nor d. {WHOLE_ARRAYS}")
        return EITHER if fitting == [ROWS, FEATURES] else fitting[0]

    def selected(self, tensor: Tensor, key: object) -> Tensor | None:
        """The tensor's rows of one class, if that is what an index such as [y == 1] takes."""
        first, *rest = key if isinstance(key, tuple) and key else (key,)
        if tensor.axes[:1] == (ROWS,) and all(isinstance(p, slice) and keeps_all(p) for p in rest):
            rows = np.ravel(np.asarray(first, dtype=object)).tolist()
            for axis, chosen in self.classes.items():
                if rows in (chosen.tolist(), np.flatnonzero(chosen).tolist()):
                    return Tensor(tensor.formula, (axis, *tensor.axes[1:]))
        return None


def plain_constant(value: Array, sizes: Sizes, number: Callable[[float], Formula]) -> Tensor | None:
    """An array that repeats one number, or one in each class, or has one on its diagonal."""
    first, axes = float(value.flat[0]), sizes.axes(value.shape)
    if not np.isfinite(value).all():
        raise Unreadable("It holds infinity or NaN. Leave out a bound that is infinite.")
    if (value == first).all():
        return Tensor(number(first), axes)
    if axes in ((ROWS, ROWS), (FEATURES, FEATURES)) and (value == first * np.eye(len(value))).all():
        return Tensor.identity(axes[0]) * Tensor(number(first))
    if sizes.classes and value.size == sizes.lengths[ROWS] and ROWS in axes:
        parts = {axis: np.unique(value.ravel()[rows]) for axis, rows in sizes.classes.items()}
        if len(parts) == 2 and all(len(part) == 1 for part in parts.values()):
            terms = (axis.mask() * number(float(part[0])) for axis, part in parts.items())
            return Tensor(sum(terms, ZERO), (ROWS,)).reshaped(axes)
    return None


class Assembly:
    """Puts a program together from its parts, whether they were read from cvxpy or from LaTeX.

    `pos`, `abs` and `maximum` are read in epigraph form: each becomes a new variable, bounded
    below by what it is the maximum of. With `name_residuals`, so does each expression that is
    squared, with an equation in place of the bounds.
    """

    def __init__(self, taken: Iterable[str] = (), name_residuals: bool = False) -> None:
        self.taken, self.name_residuals = set(taken), name_residuals
        self.definitions: dict[Symbol, list[Relation]] = {}  # of each new variable
        self.nonnegative: set[Symbol] = set()

    def assembled(
        self,
        objective: Formula,
        relations: Sequence[Relation],
        own: Sequence[Symbol],
        maximise: bool,
    ) -> Program:
        definitions = {v: _joined(parts, masked=False) for v, parts in self.definitions.items()}
        constraints = _joined(relations) + [c for parts in definitions.values() for c in parts]
        result = Program(objective, tuple(constraints), (*own, *definitions), maximise)
        for variable, definition in definitions.items():
            if not definition[0].is_equality:
                require_pushed_down(variable, definition, result, self.nonnegative)
        return result

    def square(self, base: Tensor) -> Tensor:
        formula = base.formula
        is_compound = len(formula.terms) > 1 or any(
            symbol.axes != base.squeezed().axes for symbol in variables_in(formula)
        )
        if self.name_residuals and variables_in(formula) and is_compound:
            names = ("w", "v") if FEATURES in base.axes else ("e", "z")
            residual, symbol = self._new_variable(names, base.axes)
            self.definitions[symbol] = [relation(base, residual, is_equality=True)]
            base = residual
        return base * base

    def maximum(self, pieces: Sequence[Tensor], is_whole: bool = False) -> Tensor:
        """The greatest of the pieces at each entry; or, if `is_whole`, of all entries."""
        axes = () if is_whole else reduce(operator.add, pieces).axes
        names = ("u", "v") if set(axes) <= {UNIT, FEATURES} else ("xi", "xi*", "zeta")
        # The hinges of the two classes share one slack variable, as they do in a book.
        shared = [
            symbol
            for symbol, parts in self.definitions.items()
            if len(parts) == len(pieces) and parts[0][1] and not parts[0][0].is_equality
            if len(axes) == 1 and isinstance(axes[0], ClassRows) and axes[0] != parts[0][1]
        ]
        if shared:
            top, symbol = Tensor(shared[0].formula, axes), shared[0]
        else:
            top, symbol = self._new_variable(names, axes)
        self.definitions.setdefault(symbol, []).extend(relation(top, piece) for piece in pieces)
        formulas = [piece.formula for piece in pieces]
        if not any(f.is_nonnegative(self.nonnegative) or -f in formulas for f in formulas):
            self.nonnegative.discard(symbol)
        elif not shared:
            self.nonnegative.add(symbol)
        return top

    def _new_variable(self, names: Sequence[str], axes: tuple[str, ...]) -> tuple[Tensor, Symbol]:
        indexed = tuple(axis for axis in axes if axis != UNIT)
        if len(indexed) > 1 or EITHER in indexed:
            raise Unreadable("It applies pos, abs or maximum to a matrix. Are the shapes right?")
        own = tuple(ROWS if isinstance(axis, ClassRows) else axis for axis in indexed)
        symbol = Symbol(unused_name(names, self.taken), VARIABLE, own)
        self.taken.add(symbol.name)
        return Tensor(symbol.formula, indexed).reshaped(axes), symbol


class Reader(Assembly):
    """Reads one cvxpy program. `leaf` gives the meaning of each variable and each constant."""

    def __init__(
        self,
        sizes: Sizes,
        leaf: Callable[[cp.Expression], Tensor],
        taken: Iterable[str] = (),
        name_residuals: bool = False,
    ) -> None:
        super().__init__(taken, name_residuals)
        self.sizes, self.leaf = sizes, leaf
        self.seen: dict[int, Tensor] = {}

    def program(self, program: cp.Problem) -> Program:
        variables = sorted(program.variables(), key=lambda variable: variable.id)
        own = [symbol for v in variables for symbol in self.leaf(v).formula.symbols]
        self.taken |= {symbol.name for symbol in own}
        objective = self.expression(program.objective.expr).formula
        relations = [self._constraint(constraint) for constraint in program.constraints]
        relations += [bound for variable in variables for bound in self._attributes(variable)]
        return self.assembled(objective, relations, own, isinstance(program.objective, cp.Maximize))

    def _constraint(self, constraint: cp.Constraint) -> Relation:
        kind = name_of(constraint)
        if kind not in ("<=", "=="):
            raise Unreadable(f"It has the constraint {kind}. Use <=, >= and ==.")
        first, second = map(self.expression, constraint.args)
        if kind == "==":
            return relation(first, second, is_equality=True)
        return relation(second, first)  # cvxpy turns a >= b into b <= a

    def _attributes(self, variable: cp.Variable) -> list[Relation]:
        given = {name for name, value in variable.attributes.items() if value not in (None, False)}
        if unknown := given - {"nonneg", "nonpos", "bounds"}:
            raise Unreadable(f"A variable has the attribute {unknown.pop()}. Use constraints.")
        low, high = variable.bounds or (-np.inf, np.inf)
        constraints = []
        if "nonneg" in given:
            constraints.append(variable >= 0)
        if "nonpos" in given:
            constraints.append(variable <= 0)
        if isinstance(low, cp.Expression) or not np.isneginf(low).all():
            constraints.append(variable >= low)
        if isinstance(high, cp.Expression) or not np.isposinf(high).all():
            constraints.append(variable <= high)
        return [self._constraint(constraint) for constraint in constraints]

    def expression(self, node: cp.Expression) -> Tensor:
        if not node.args:
            tensor = self.leaf(node)
        elif node.id in self.seen:  # a shared pos(...) must stay one variable
            tensor = self.seen[node.id]
        else:
            tensor = self.seen[node.id] = self._atom(node)
        if tuple(self.sizes.lengths[axis] for axis in tensor.axes) != node.shape:
            raise Unreadable(f"The shape of {name_of(node)} is not made of m and d.")
        return tensor

    def _atom(self, node: cp.Expression) -> Tensor:
        name = name_of(node)
        if name == "power":
            return self._power(node)
        if name == "index" and not keeps_all(node.get_data()[-1]):
            if rows := self.sizes.selected(self.expression(node.args[0]), node.get_data()[-1]):
                return rows
            raise Unreadable(f"It takes single entries or slices of an array. {WHOLE_ARRAYS}")
        if name == "norm" and node.p == 2:
            raise Unreadable(NOT_SQUARED)
        if name not in ATOMS:
            fix = WHOLE_ARRAYS if name in MOVING else ONLY_QUADRATIC
            raise Unreadable(f"It uses the atom {name}, which has no formula here. {fix}")
        return ATOMS[name](self, node, *map(self.expression, node.args))

    def _power(self, node: cp.Expression) -> Tensor:
        base, power = node.args[0], float(node.p.value)
        if power == 1:
            return self.expression(base)
        if power != 2:
            raise Unreadable(f"It raises to the power {show(power, 17)}. Only squares can be read.")
        if name_of(base) == "norm" and base.p == 2:
            return self.reduced(base, self.square(self.expression(base.args[0])))
        return self.square(self.expression(base))

    def reduced(self, node: cp.Expression, tensor: Tensor) -> Tensor:
        """The sum along the atom's own axis."""
        if not isinstance(node.axis, int | None):
            raise Unreadable("It sums along several axes at once. Sum along one, or along all.")
        total = tensor.sum(node.axis)
        return total.reshaped(self.sizes.axes(node.shape)) if node.keepdims else total

    def greatest(self, node: cp.Expression, *pieces: Tensor) -> Tensor:
        """The greatest of all their entries."""
        if node.shape != ():
            raise Unreadable("It takes a maximum along one axis. Bound a new variable instead.")
        return self.maximum(pieces, is_whole=True)


def require_pushed_down(
    variable: Symbol, definition: Sequence[Constraint], program: Program, nonnegative: set[Symbol]
) -> None:
    """The epigraph form is the same program only if a larger value of its variable never helps."""
    grows = [program.cost]
    for constraint in program.constraints:
        if not any(constraint is own for own in definition):
            grows.append(-constraint.formula)
            if constraint.is_equality:
                grows.append(constraint.formula)
    for formula in grows:
        linear = formula.where(lambda term: degree(term, {variable}) == 1)
        curved = formula.holding([variable]) - linear
        if not linear.is_nonnegative({*nonnegative, variable}) or (
            curved and not (variable in nonnegative and curved.is_nonnegative(nonnegative))
        ):
            raise Unreadable(
                "It cannot be shown convex for all positive parameters: it might gain "
                "from a larger pos, abs, maximum or norm. Check the sign in front of that. "
                "A factor such as 1 - tau can be negative, so make it a parameter itself."
            )


def relation(left: Tensor, right: Tensor, is_equality: bool = False) -> Relation:
    zeros = Tensor(ZERO, (left + right).axes)  # adding these lines the two sides' indices up
    classes = [axis for axis in zeros.axes if isinstance(axis, ClassRows)]
    if classes and len(zeros.squeezed().axes) > 1:
        raise Unreadable("A constraint on one class has two indices. Are the shapes right?")
    constraint = Constraint((left + zeros).formula, (right + zeros).formula, is_equality)
    return constraint.renumbered(), classes[0] if classes else None


def _joined(relations: Sequence[Relation], masked: bool = True) -> list[Constraint]:
    """A constraint on one class and a like one on the other become one, on all the rows."""
    left_over, joined = list(relations), []
    while left_over:
        constraint, rows = left_over.pop(0)
        if rows is not None:
            others = [(c, r) for c, r in left_over if r and r != rows]
            if alike := [(c, r) for c, r in others if c.is_equality == constraint.is_equality]:
                left_over.remove(alike[0])
                other, other_rows = alike[0]
                total = constraint.formula * rows.mask() + other.formula * other_rows.mask()
                left = total.holding(variables_in(total)) if masked else constraint.left
                constraint = Constraint(left, left - total, constraint.is_equality)
            elif masked:
                constraint = constraint.map(rows.mask().__mul__)
        joined.append(constraint)
    return joined


def keeps_all(key: object) -> bool:
    """Whether an index such as [:, None] keeps every entry."""
    parts = key if isinstance(key, tuple) else (key,)
    return all(p is None or p is ... or (isinstance(p, slice) and p == slice(None)) for p in parts)


def _reshaped(reader: Reader, node: cp.Expression, a: Tensor) -> Tensor:
    if len(a.squeezed().axes) > 1 and node.shape != node.args[0].shape:
        raise Unreadable("It reshapes a matrix. Use .T, or keep its shape.")
    return a.reshaped(reader.sizes.axes(node.shape))


def _broadcast(reader: Reader, node: cp.Expression, a: Tensor) -> Tensor:
    repeated = a.squeezed() if node.args[0].size == 1 else a
    return repeated * Tensor(ONE, reader.sizes.axes(node.shape))


def _transposed(reader: Reader, node: cp.Expression, a: Tensor) -> Tensor:
    if node.axes is not None:
        raise Unreadable("It permutes axes. Use .T.")
    return a.transposed()


def _diagonal(reader: Reader, node: cp.Expression, a: Tensor) -> Tensor:
    if node.k != 0:
        raise Unreadable("It takes a diagonal that is not the main one.")
    return a.diag()


def _quad_form(reader: Reader, node: cp.Expression, x: Tensor, P: Tensor) -> Tensor:
    return (x.squeezed() @ P @ x.squeezed()).reshaped(reader.sizes.axes(node.shape))


def _sum_squares(reader: Reader, node: cp.Expression, x: Tensor, divisor: Tensor) -> Tensor:
    if not divisor.formula.is_nonnegative():
        raise Unreadable("It has a quad_over_lin whose divisor may be negative.")
    return reader.reduced(node, reader.square(x)) / divisor


# What each of cvxpy's atoms means, given the meanings of its arguments.
ATOMS: dict[str, Any] = {
    "+": lambda reader, node, *terms: reduce(operator.add, terms),
    "-": lambda reader, node, a: -a,
    "multiply": lambda reader, node, a, b: a * b,
    "/": lambda reader, node, a, b: a / b,
    "@": lambda reader, node, a, b: a @ b,
    "sum": lambda reader, node, a: reader.reduced(node, a),
    "quad_over_lin": _sum_squares,
    "quad_form": _quad_form,
    "psd_wrap": lambda reader, node, a: a,
    "conj": lambda reader, node, a: a,
    "broadcast_to": _broadcast,
    "transpose": _transposed,
    "reshape": _reshaped,
    "index": _reshaped,
    "diag": _diagonal,
    "maximum": lambda reader, node, *pieces: reader.maximum(pieces),
    "minimum": lambda reader, node, *pieces: -reader.maximum([-a for a in pieces]),
    "abs": lambda reader, node, a: reader.maximum([a, -a]),
    "norm1": lambda reader, node, a: reader.reduced(node, reader.maximum([a, -a])),
    "norm_inf": lambda reader, node, a: reader.greatest(node, a, -a),
    "max": lambda reader, node, a: reader.greatest(node, a),
    "min": lambda reader, node, a: -reader.greatest(node, -a),
}
