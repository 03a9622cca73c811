"""The exact value of a cvxpy expression at a given point."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction

import cvxpy as cp
import numpy as np

from cvxsvm.programs.reading import read_program
from cvxsvm.rationals import Array, to_fraction


def value_at(expression: cp.Expression, point: Mapping[cp.Variable, Array | Fraction]) -> Fraction:
    """The value of a scalar expression, convex or not. The fractions must be short.

    >>> x = cp.Variable()
    >>> value_at(-cp.pos(x) ** 2, {x: Fraction(1, 3)})
    Fraction(-1, 9)
    """
    constants = {}
    for variable, value in point.items():
        fractions = np.array(value, dtype=object).reshape(variable.shape)
        top, bottom = (
            np.reshape([getattr(v, part) for v in fractions.flat], variable.shape)
            for part in ("numerator", "denominator")
        )
        assert max(np.abs(top).max(), bottom.max()) <= 2**53, "cvxpy's constants are floats"
        constants[id(variable)] = cp.Constant(top) / cp.Constant(bottom)
    constant = expression.tree_copy(constants)
    return to_fraction(read_program(cp.Problem(cp.Minimize(constant))).constant)
