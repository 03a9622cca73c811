"""A convex quadratic program in exact numbers, and an answer to one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import cvxpy as cp
import numpy as np
from flint import fmpq

from cvxsvm import limits
from cvxsvm.errors import InputError
from cvxsvm.immutable import Immutable
from cvxsvm.programs.convexity import require_convex
from cvxsvm.programs.matrices import exact_array, times
from cvxsvm.rationals import Array

Status = Literal["optimal", "infeasible", "unbounded"]
DROPPED = -1  # in place of a row whose bound is infinite


@dataclass(frozen=True, eq=False)
class Rows(Immutable):
    """Where a cvxpy constraint went. `index` has its shape, and holds rows of A or of G."""

    equality: bool
    index: Array


@dataclass(frozen=True, eq=False)
class QuadraticProgram(Immutable):
    """minimise ½zᵀPz + qᵀz + constant  subject to  Gz ≤ h  and  Az = b

    The arrays may be given as any numbers, and are kept as read-only arrays of `fmpq`. P must be
    symmetric and positive semidefinite. If the user `maximised`, this objective is the negative
    of theirs. `columns` gives each variable's places in z, in its shape. The last `auxiliary`
    entries of z stand for atoms such as `pos`, and may lie above them where that costs nothing.

    >>> line = QuadraticProgram(P=[[2]], q=[0], G=[[-1]], h=[-3], A=[], b=[])
    >>> line.with_inequality([1], 5).h
    array([-3, 5], dtype=object)
    """

    P: Array
    q: Array
    G: Array
    h: Array
    A: Array
    b: Array
    constant: fmpq = fmpq(0)
    maximised: bool = False
    columns: Mapping[cp.Variable, Array] = field(default_factory=dict)
    rows: Mapping[cp.Constraint, Rows] = field(default_factory=dict)
    auxiliary: int = 0

    def __post_init__(self) -> None:
        n, k, e = len(self.q), len(self.h), len(self.b)
        require_size(n + k + e)
        shapes = {"P": (n, n), "q": (n,), "G": (k, n), "h": (k,), "A": (e, n), "b": (e,)}
        for name, shape in shapes.items():
            array = exact_array(getattr(self, name))
            if array.shape != shape and (array.size or 0 not in shape):
                raise InputError(f"{name} must have the shape {shape}, not {array.shape}.")
            object.__setattr__(self, name, array.reshape(shape))
        object.__setattr__(self, "constant", exact_array(self.constant).item())
        if (self.P != self.P.T).any():
            raise InputError("P must be symmetric. Use (P + P.T) / 2.")
        require_convex(self.P)
        super().__post_init__()

    def objective(self, z: Array) -> fmpq:
        return (times(self.P, z) / 2 + self.q) @ z + self.constant

    def with_inequality(self, row: Array, bound: fmpq) -> QuadraticProgram:
        """The program with row·z ≤ bound as well."""
        return replace(self, G=np.vstack([self.G, exact_array(row)]), h=_append(self.h, bound))

    def with_equality(self, row: Array, value: fmpq) -> QuadraticProgram:
        """The program with row·z = value as well."""
        return replace(self, A=np.vstack([self.A, exact_array(row)]), b=_append(self.b, value))

    def minimising(self, q: Array) -> QuadraticProgram:
        """The same constraints, under the linear objective qᵀz."""
        return replace(self, P=0 * self.P, q=q, constant=fmpq(0), maximised=False)


@dataclass(frozen=True, eq=False)
class Answer(Immutable):
    """A status with its evidence, in arrays of `fmpq`. What a status does not use is zero.

    optimal: `z`, with multipliers `lam` for Gz ≤ h and `nu` for Az = b.
    infeasible: Farkas multipliers `lam` and `nu`.
    unbounded: a feasible `z`, and a `ray` from it along which the objective falls.
    """

    status: Status
    z: Array
    lam: Array
    nu: Array
    ray: Array


def require_size(size: int) -> None:
    what = "or more unknowns and constraints, counted entry by entry,"
    limits.require(size, limits.PROGRAM_SIZE, what, "Use less data, or cvxpy's own solve.")


def _append(vector: Array, value: fmpq) -> Array:
    return np.array([*vector, value], dtype=object)
