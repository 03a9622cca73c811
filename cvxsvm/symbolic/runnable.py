"""Formulas back into numbers and cvxpy expressions, so that a derived dual can be solved."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fractions import Fraction

import cvxpy as cp
import numpy as np

from cvxsvm.rationals import Array, to_float
from cvxsvm.symbolic.duality import Duality
from cvxsvm.symbolic.formula import (
    IDENTITY,
    POSITIVE,
    VARIABLE,
    Factors,
    Formula,
    Index,
    K,
    Symbol,
)

Values = Mapping[Symbol, Array]  # with m and d among them


def evaluate(formula: Formula, values: Values, indices: Sequence[Index] = ()) -> Array:
    """The formula in floats, as an array with one axis for each of `indices`."""
    total = np.zeros([_length(index.axis, values) for index in indices])
    for term, coefficient in formula.terms.items():
        total = total + to_float(coefficient) * _product(term, values, indices)
    return total


def _length(axis: str, values: Values) -> int:
    return int(values[Symbol(axis, POSITIVE)])


def _product(factors: Factors, values: Values, kept: Sequence[Index]) -> Array:
    """The product, summed over every index that is not kept."""
    numbers: dict[Index, int] = {}
    arguments: list[object] = [np.array(1.0), []]
    for index in kept:
        numbers[index] = len(numbers)
        arguments += [np.ones(_length(index.axis, values)), [numbers[index]]]
    for (symbol, indices), power in factors:
        is_identity = symbol.kind == IDENTITY
        array = np.eye(_length(symbol.axes[0], values)) if is_identity else values[symbol]
        labels = [numbers.setdefault(index, len(numbers)) for index in indices]
        arguments += [np.asarray(array, dtype=float) ** power, labels]
    return np.einsum(*arguments, list(range(len(kept))), optimize=True)  # type: ignore[call-overload]


def dual_program(duality: Duality, values: Values) -> cp.Problem:
    """The derived dual on numbers. Its squares stay squares, so cvxpy sees that it is concave."""
    dual = duality.dual
    variables = {
        v: cp.Variable([_length(axis, values) for axis in v.axes], name=v.name)
        for v in dual.variables
    }
    linear_part, squares = -dual.cost, cp.Constant(0)
    for variable, minimiser in duality.minimisers.items():
        linear_part += minimiser.half_square(variable).substituted(duality.eliminated)
        solution = minimiser.value.substituted(duality.eliminated)
        value = _affine(solution, variable.indices, values, variables)
        curvature = _affine(minimiser.curvature, minimiser.curvature.free_indices, values, {})
        if minimiser.through_kernel:
            squares += curvature * cp.quad_form(value, cp.psd_wrap(values[K]))
        else:
            squares += cp.sum(cp.multiply(curvature, cp.square(value)))
    gain = _affine(linear_part, (), values, variables) - squares / 2

    constraints = []
    for constraint in dual.constraints:
        indices = constraint.formula.free_indices
        left = _affine(constraint.left, indices, values, variables)
        right = _affine(constraint.right, indices, values, variables)
        constraints.append(left == right if constraint.is_equality else left >= right)
    return cp.Problem(cp.Maximize(gain) if dual.maximise else cp.Minimize(-gain), constraints)


def _affine(
    formula: Formula,
    free: Sequence[Index],
    values: Values,
    variables: Mapping[Symbol, cp.Variable],
) -> cp.Expression:
    total = cp.Constant(np.zeros([_length(index.axis, values) for index in free]))
    for term, coefficient in formula.terms.items():
        data, unknown = [], None
        for entry, power in term:
            if entry.symbol.kind == VARIABLE:
                assert unknown is None and power == 1, "the squares were taken out"
                unknown = entry
            elif entry.indices:
                data.append((entry, power))
            else:
                coefficient *= Fraction(float(values[entry.symbol])) ** power
        if unknown is None:
            part = cp.Constant(_product(data, values, free))
        elif unknown.indices and unknown.indices[0].summed:
            part = _product(data, values, [*free, *unknown.indices]) @ variables[unknown.symbol]
        else:
            part = cp.multiply(_product(data, values, free), variables[unknown.symbol])
        total = total + _times(coefficient, part)
    return total


def _times(factor: Fraction, expression: cp.Expression) -> cp.Expression:
    """A short fraction such as 1/m is left to cvxpy as a division, so that nothing is rounded."""
    if max(abs(factor.numerator), factor.denominator) <= 2**53:
        return factor.numerator * expression / factor.denominator
    return to_float(factor) * expression
