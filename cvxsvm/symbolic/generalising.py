"""Read a builder's programs as formulas that hold for any m and d.

A number that comes from a shape, as in `1 / len(y)`, looks like any other. So the builder is read
at several shapes, which give the powers of m and d in each coefficient. A builder can also do what
no small random data show, such as dropping repeats. So the formulas are then held against its
programs on awkward data.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import cvxpy as cp
import numpy as np

from cvxsvm.core.atoms import name_of
from cvxsvm.core.rationals import FEW_ROUNDINGS, ROUNDING, Array
from cvxsvm.symbolic.builders import Builder, Programs, Raised, random_values, variable_names
from cvxsvm.symbolic.formula import (
    FEATURES,
    MORE_ROWS,
    ROWS,
    VARIABLE,
    Formula,
    Symbol,
    kind_of,
    size,
)
from cvxsvm.symbolic.numeric import evaluate
from cvxsvm.symbolic.program import Constraint, Program
from cvxsvm.symbolic.reader import WHOLE_ARRAYS, Reader, Sizes
from cvxsvm.symbolic.tensor import UNIT, ClassRows, Tensor, Unreadable
from cvxsvm.symbolic.tracing import Trace

Lengths = Mapping[str, int]
AXES = ROWS, FEATURES, *MORE_ROWS
# Dividing by a power of two is exact in floats. Each length grows in turn, and odd ones confirm.
BASE, GROWN, ODD = (dict(zip(AXES, n)) for n in [(8, 2, 4, 64), (16, 32, 32, 128), (7, 3, 6, 9)])
# float(C) escapes the trace, so C is also read far below and above 1, where min(C, 1) shows itself.
MAGNITUDES = {ROWS: 2.0**-20, FEATURES: 2.0**20}
NOT_ONE_FORMULA = (
    "It is not one formula for all data: its terms change with the data or its shape, by more "
    "than a power of m or d. Compute its numbers from the arguments with +, -, * and / alone."
)


class Deviates(Unreadable):
    """The program has formulas on ordinary data, but is something else on awkward data."""


def read_builder(builder: Builder, role: str = "primal", name_residuals: bool = False) -> Program:
    """The formulas of one of the builder's programs. They are kept in `builder.readings`."""
    key = role, name_residuals
    if key not in builder.readings:
        try:
            builder.readings[key] = _read(builder, role, name_residuals)
        except Unreadable as reason:
            builder.readings[key] = reason
    if isinstance(builder.readings[key], Unreadable):
        raise builder.readings[key]
    return builder.readings[key]


def _read(builder: Builder, role: str, name_residuals: bool) -> Program:
    if name_residuals:
        read_builder(builder, role)  # that reading is the one to hold against the awkward data
    used = {ROWS, FEATURES} | {axis for symbol in builder.symbols for axis in symbol.axes}
    axes = [axis for axis in AXES if axis in used]
    base, odd = ({axis: lengths[axis] for axis in axes} for lengths in (BASE, ODD))
    shapes = [(base, 1.0), *((base | {a: GROWN[a]}, MAGNITUDES.get(a, 1)) for a in axes), (odd, 1)]
    readings, obstacle = [], None
    try:
        for lengths, magnitude in shapes:
            trace, programs = _traced(builder, lengths, magnitude)
            obstacle = obstacle or trace.obstacle
            readings.append(_read_at(builder, trace, programs, role, name_residuals))
        program = _for_any_shape(readings, [lengths for lengths, _ in shapes])
    except Unreadable as reason:
        raise obstacle or reason from None
    # A step that could not be followed, such as a clip, may have changed nothing so far.
    if not name_residuals:
        _require_same_on_awkward_data(builder, role, program, may_refuse=obstacle is not None)
    if obstacle:
        raise obstacle
    return program


def _traced(builder: Builder, lengths: Lengths, magnitude: float) -> tuple[Trace, Programs]:
    key = tuple(lengths.values())
    if key not in builder.readings:
        more = {axis: lengths[axis] for axis in MORE_ROWS if axis in lengths}
        trace = Trace(Sizes(lengths[ROWS], lengths[FEATURES], more))
        values = random_values(builder.symbols, lengths)
        for symbol, value in values.items():
            if kind_of(symbol) == "labels":
                trace.sizes.add_labels(symbol, value)
            if kind_of(symbol) == "points":  # a library's linear kernel is not traced
                trace.note(value @ value.T, Tensor.of(symbol).gram())
            array = np.asarray(value * (1 if symbol.axes else magnitude))
            values[symbol] = trace.note(array, Tensor.of(symbol))
        builder.readings[key] = trace, builder.make(values)
    return builder.readings[key]


def _read_at(
    builder: Builder, trace: Trace, programs: Programs, role: str, name_residuals: bool
) -> Program:
    reserved = [symbol.name for symbol in builder.symbols]
    names = variable_names(programs, trace.sizes.lengths[FEATURES] or 0, reserved)

    def leaf(node: cp.Expression) -> Tensor:
        if not isinstance(node, cp.Variable):
            if node.value is None:
                raise Unreadable(
                    f"The parameter {node.name()} has no value. Make it an argument of the "
                    "builder, in place of a cp.Parameter."
                )
            return trace.meaning(node.value)
        axes = trace.sizes.axes(node.shape)
        indexed = tuple(axis for axis in axes if axis != UNIT)
        if len(indexed) > 1:
            raise Unreadable("A variable is a matrix. Only numbers and vectors can be read.")
        if any(isinstance(axis, ClassRows) for axis in indexed):
            raise Unreadable(f"A variable has entries for one class only. {WHOLE_ARRAYS}")
        return Tensor.of(Symbol(names[node], VARIABLE, indexed)).reshaped(axes)

    if role not in programs:
        raise Unreadable(NOT_ONE_FORMULA)
    reader = Reader(trace.sizes, leaf, [*names.values(), *reserved], name_residuals)
    return reader.program(programs[role])


def _for_any_shape(programs: Sequence[Program], shapes: Sequence[Lengths]) -> Program:
    first = programs[0]
    outlines = {
        (p.variables, p.maximise, tuple(c.is_equality for c in p.constraints)) for p in programs
    }
    if len(outlines) > 1:
        raise Unreadable(NOT_ONE_FORMULA)
    objective, *sides = (_with_sizes(same, shapes) for same in zip(*(p.formulas for p in programs)))
    constraints = tuple(
        Constraint(left, right, constraint.is_equality)
        for left, right, constraint in zip(sides[::2], sides[1::2], first.constraints)
    )
    return replace(first, objective=objective, constraints=constraints)


def _with_sizes(readings: Sequence[Formula], shapes: Sequence[Lengths]) -> Formula:
    """The formula whose coefficients, each a number times m^a d^b, give all the readings."""
    result = Formula()
    for term, coefficient in readings[0].terms.items():
        part = Formula([(term, coefficient)])
        for axis, grown in zip(shapes[0], readings[1:]):
            if (ratio := grown.terms.get(term, 0) / coefficient) <= 0:
                raise Unreadable(NOT_ONE_FORMULA)
            power = round(math.log(ratio, GROWN[axis] / BASE[axis]))
            part *= (size(axis).formula * Fraction(1, BASE[axis])) ** power
        result += part

    for lengths, reading in zip(shapes, readings):
        sizes = {size(axis): Formula.number(n) for axis, n in lengths.items()}
        expected, found = result.substituted(sizes), reading.substituted(sizes)
        rounding = FEW_ROUNDINGS if lengths is shapes[-1] else 0  # the float 1/7 is rounded
        for term, error in (expected - found).terms.items():
            if abs(error) > rounding * abs(expected.terms.get(term, Fraction(0))):
                raise Unreadable(NOT_ONE_FORMULA)
    return result


def _awkward_data(symbols: Sequence[Symbol]) -> Iterator[tuple[str, Lengths, dict[Symbol, Any]]]:
    """All of them have numbers that float32 cannot hold."""
    changes = {
        "repeated rows": lambda s, v: v[np.arange(len(v)) // 2] if s.axes else v,
        "an outlier": lambda s, v: v if _is_bounded(s) else v + 1e9 * (v == v.max()),
        "huge values": lambda s, v: v if kind_of(s) == "labels" else v * 1e15,
        "tiny values": lambda s, v: v if kind_of(s) == "labels" else v * 1e-15,
        "values far from 0": lambda s, v: v if kind_of(s) == "labels" else v + 1e3,
        "whole numbers and zeros": lambda s, v: v if _is_bounded(s) else np.round(v),
    }
    lengths = dict(zip(AXES, (12, 5, 7, 9)))
    for what, change in changes.items():
        values = random_values(symbols, lengths)
        for symbol, value in values.items():
            values[symbol] = change(symbol, value)
            if kind_of(symbol) == "kernel" and what == "repeated rows":
                values[symbol] = change(symbol, values[symbol].T)
            if kind_of(symbol) == "labels" and what == "repeated rows":
                values[symbol][:4] = 1, 1, -1, -1
        yield what, lengths, values
    for what, shape in {"2,500 rows": (2500, 3, 1100, 9), "600 columns": (6, 600, 4, 9)}.items():
        lengths = dict(zip(AXES, shape))
        yield what, lengths, random_values(symbols, lengths)


def _is_bounded(symbol: Symbol) -> bool:
    return kind_of(symbol) in ("labels", "weights", "positive")


def _require_same_on_awkward_data(
    builder: Builder, role: str, formulas: Program, may_refuse: bool
) -> None:
    if "awkward" not in builder.readings:
        builder.readings["awkward"] = built = []
        for what, lengths, values in _awkward_data(builder.symbols):
            try:
                programs = builder.make({s: np.copy(v) if s.axes else v for s, v in values.items()})
            except Raised as error:
                programs = error  # type: ignore[assignment]
            built.append((what, lengths, values, programs))
    reserved = [symbol.name for symbol in builder.symbols]
    for what, lengths, values, programs in builder.readings["awkward"]:
        if isinstance(programs, Raised):
            if may_refuse:
                continue
            raise Deviates(f"On data with {what} it could not be built. {programs}")
        names = variable_names(programs, lengths[FEATURES], reserved)
        values = values | {size(axis): n for axis, n in lengths.items()}
        if role not in programs or not _is_same(formulas, programs[role], names, values):
            raise Deviates(
                f"On data with {what}, it is not the program that it is on small random data. "
                "Leave out any step that rounds, clips, drops rows or branches on the size."
            )


def _is_same(
    formulas: Program,
    program: cp.Problem,
    names: Mapping[cp.Variable, str],
    data: dict[Symbol, Any],
) -> bool:
    """Whether the objective and the constraints have the same values at a few points."""
    symbols = {symbol.name: symbol for symbol in formulas.variables}
    own = {variable: symbols.get(names[variable]) for variable in program.variables()}
    shapes = {s: [data[size(axis)] for axis in s.axes] for s in formulas.variables}
    if any(s is None or v.size != math.prod(shapes[s]) for v, s in own.items()):
        return False
    if formulas.maximise != isinstance(program.objective, cp.Maximize):
        return False
    # Each variable is also tried alone and huge, so that no term hides behind a larger one.
    scales = [dict.fromkeys(own, 1.0), dict.fromkeys(own, 0.0)]
    scales += [scales[1] | {variable: 1e40} for variable in own if data[size(ROWS)] < 100]
    rng = np.random.default_rng(0)
    for scale in scales:
        values = dict(data)
        for variable, symbol in own.items():
            assert symbol is not None
            values[symbol] = scale[variable] * rng.standard_normal(shapes[symbol])
            variable.save_value(np.reshape(values[symbol], variable.shape))
        (objective, largest), *constraints = _sides(formulas, values)
        # The program's own terms may cancel where the formulas have none, as in ‖t‖² − ‖t − a‖².
        largest = max(largest, _largest_summand(program.objective.expr))
        if not all(map(_are_close, [(objective, largest), *constraints], _found(program))):
            return False
    return True


def _sides(formulas: Program, values: dict[Symbol, Any]) -> list[tuple[Array, float]]:
    """The objective, the inequalities and the equalities: their values, and their terms' size."""
    constraints = list(formulas.constraints)
    for variable in formulas.variables:
        if variable not in values:  # it stands for the greatest of some pieces
            pieces = [c for c in constraints if c.left == variable.formula and not c.is_equality]
            constraints = [c for c in constraints if c not in pieces]
            tops = [evaluate(c.right, values, c.formula.free_indices) for c in pieces]
            values[variable] = np.max(tops, axis=0) if variable.axes else max(map(np.max, tops))
    magnitudes = {symbol: np.abs(value) for symbol, value in values.items()}
    groups = [[c.formula for c in constraints if c.is_equality == kind] for kind in (False, True)]
    sides = []
    for group in [[formulas.objective], *groups]:
        found = [evaluate(f, values, f.free_indices).ravel() for f in group]
        positive = [Formula((term, abs(c)) for term, c in f.terms.items()) for f in group]
        largest = max((evaluate(f, magnitudes, f.free_indices).max() for f in positive), default=0)
        sides.append((np.concatenate([[], *found]), largest))
    return sides


def _largest_summand(expression: cp.Expression) -> float:
    if name_of(expression) == "+":
        return max(map(_largest_summand, expression.args))
    return float(np.abs(expression.value).max())


def _found(program: cp.Problem) -> list[Array]:
    constraints = [*program.constraints, *(c for v in program.variables() for c in v.domain)]
    inequalities = [-np.ravel(c.expr.value) for c in constraints if name_of(c) != "=="]
    equalities = [np.ravel(c.expr.value) for c in constraints if name_of(c) == "=="]
    groups = [np.ravel(program.objective.value)], inequalities, equalities
    return [np.concatenate([[], *group]) for group in groups]


def _are_close(expected: tuple[Array, float], found: Array) -> bool:
    """As sets of numbers, since a constraint that says the same of every row is one formula."""
    values, largest = expected
    found = found[~np.isposinf(found)]  # an infinite bound of a variable
    for these, others in ((values, found), (found, values)):
        others = np.sort(np.append(others, 0))  # a mask leaves 0 ≥ 0 on the other class
        place = np.searchsorted(others, these)
        nearest = [others[np.clip(place + step, 0, len(others) - 1)] for step in (-1, 0)]
        if not (np.abs(nearest - these).min(axis=0) <= float(ROUNDING) * largest).all():
            return False
    return True
