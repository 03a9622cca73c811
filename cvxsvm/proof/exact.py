"""An optimum in fractions, whose KKT conditions hold with no tolerance."""

from __future__ import annotations

from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq

from cvxsvm.files import certificate
from cvxsvm.kkt import Category, categorise
from cvxsvm.proof.dual import DualPoint
from cvxsvm.proof.optimum import Optimum
from cvxsvm.proof.scores import Scores
from cvxsvm.proof.uniqueness import alpha_is_unique
from cvxsvm.rationals import (
    EPS,
    Array,
    Rationals,
    frozen,
    to_float,
    to_floats,
    to_fmpq,
    to_fraction,
)
from cvxsvm.vectors import Vector


class ExactValues:
    """The optimum as `Fraction`s. A value for each row is built only when it is asked for."""

    def __init__(self, point: DualPoint, scores: Scores, values: list[fmpq]) -> None:
        self._point, self._scores = point, scores
        self.objective, low, self.b, high = map(to_fraction, values)
        self.b_interval = low, high

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An older pickle may hold these as plain tuples, so they are built again.
        cached = "w", "alpha", "margins", "xi"
        vars(self).update({name: v for name, v in state.items() if name not in cached})

    @cached_property
    def w(self) -> Vector[Fraction] | None:
        linear = self._point.problem.is_linear
        return Vector(map(to_fraction, self._scores.w.entries())) if linear else None

    @cached_property
    def alpha(self) -> Vector[Fraction]:
        alpha = [Fraction(0)] * len(self._point.at_bound)
        for i, c in zip(*self._point.support()):
            alpha[i] = to_fraction(abs(c))
        return Vector(alpha)

    @cached_property
    def margins(self) -> Vector[Fraction]:
        scores, b = self._scores.exact(np.arange(len(self._point.at_bound))), to_fmpq(self.b)
        return Vector(to_fraction((g + b) * self._point.y(i)) for i, g in enumerate(scores))

    @cached_property
    def xi(self) -> Vector[Fraction]:
        return Vector(1 - v if a else Fraction(0) for v, a in zip(self.margins, self.alpha))


class ExactOptimum(Optimum):
    proof = "exact"
    remark = "every KKT condition holds in rational arithmetic"

    def __init__(self, point: DualPoint, scores: Scores) -> None:
        # This is the proof. However the point was found, it counts only if it passes here.
        low, high = point.b_limits(scores)
        if not (point.is_feasible() and low <= high):
            raise AssertionError("the exact method stopped at a point that is not optimal")
        self.problem, self._point, self._scores = point.problem, point, scores
        self._b = (low + high) / 2
        self._values = [point.objective(scores), low, self._b, high]
        self.objective, rounded_low, self.b, rounded_high = map(to_float, self._values)
        self.b_interval = rounded_low, rounded_high
        self.w = to_floats(scores.w.entries()) if self.problem.is_linear else None
        self.objective_bounds = (to_fraction(self._values[0]),) * 2

    @cached_property
    def exact(self) -> ExactValues:
        return ExactValues(self._point, self._scores, self._values)

    @cached_property
    def alpha(self) -> Array:
        return frozen(self._point.rounded())

    @cached_property
    def norm(self) -> float:
        return self._point.norm(self._scores)

    @cached_property
    def support(self) -> Array:
        return frozen(np.sort([*np.flatnonzero(self._point.at_bound), *self._point.free]))

    @cached_property
    def xi(self) -> Array:
        # Rounding the margin first would lose a slack of 1e-20.
        rows, xi = self.support, np.zeros(len(self.problem.y))
        for label in (1, -1):
            side = rows[self.problem.y[rows] == label]
            xi[side] = -label * self._scores.rounded(side, self._b - label) + 0.0
        return frozen(xi)

    @cached_property
    def margins(self) -> Array:
        rows = np.arange(len(self.problem.y))
        return frozen(self.problem.y * self._scores.rounded(rows, self._b) + 0.0)

    def _margin_against(self, level: fmpq) -> Array:
        """The sign of y_i f(x_i) − level."""
        signs = np.zeros(len(self.problem.y))
        for label in (1, -1):
            rows = np.flatnonzero(self.problem.y == label)
            signs[rows] = label * self._scores.compare(rows, label * level - self._b)
        return signs

    @cached_property
    def _signs(self) -> tuple[Array, Array]:
        return self._margin_against(fmpq(1)), self._margin_against(fmpq(0))

    @cached_property
    def categories(self) -> tuple[Category, ...]:
        zero = ~self._point.at_bound
        zero[list(self._point.free)] = False
        return categorise(self.problem.active, zero, self._point.at_bound, *self._signs)

    @cached_property
    def alpha_unique(self) -> bool:
        return alpha_is_unique(self._point, self.problem.active & (self._signs[0] == 0))

    @cached_property
    def near_ties(self) -> Array:
        if self.w is None:
            size = np.abs(self.problem.y * self.margins - self.b).max()
        else:
            size = np.maximum(self.problem.X.max(axis=0), -self.problem.X.min(axis=0)) @ abs(self.w)
        near = np.zeros(len(self.problem.y), dtype=bool)
        if 0 < size < 1e300:
            reach = to_fmpq(16 * EPS * size)
            for level, signs in zip((1, 0), self._signs):
                above, below = (self._margin_against(level + v) for v in (-reach, reach))
                near |= (signs != 0) & (above > 0) & (below < 0)
        return np.flatnonzero(near & self.problem.active)

    def _decide(self, points: Rationals) -> Array:
        return self._point.decision_values(points, self._scores, self._b)

    def certificate(self) -> dict[str, Any]:
        exact = self.exact
        evidence = {"alpha": exact.alpha, "b": exact.b, "objective": exact.objective}
        return certificate.build(self.problem, "optimal", evidence)
