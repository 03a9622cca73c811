"""How far a classifier is from the set of optimal ones."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cvxsvm.floats.frames import radius
from cvxsvm.optimum import Optimum
from cvxsvm.rationals import Array, to_float


class Yardstick:
    """Distances from an optimum, in units that a shift or a scaling of the data leaves alone."""

    def __init__(self, optimum: Optimum) -> None:
        self.optimum, self.problem = optimum, optimum.problem
        self.f = (self.problem.y * optimum.margins)[self.problem.has_weight]
        self.f_unit = max(1, np.abs(self.f).max())
        values = optimum.exact or optimum
        self.b_room = to_float(values.b_interval[1] - values.b)

    @cached_property
    def w(self) -> Array:
        """w*, in the coordinates of `problem.features`."""
        if self.optimum.w is not None:
            return self.optimum.w
        return (self.optimum.alpha * self.problem.y) @ self.problem.features

    @cached_property
    def w_unit(self) -> float:
        """‖w*‖, or `least_w_unit` if that is more."""
        length = self.optimum.norm
        if self.problem.intercept == "penalized":
            b = abs(self.optimum.b)
            length = (max(length - b, 0) * (length + b)) ** 0.5
        return max(length, self.least_w_unit)

    @property
    def least_w_unit(self) -> float:
        """1/R. A w of that length changes f by about 1 across the data."""
        return 1 / radius(self.problem)

    def relative(self, difference: Array) -> float:
        """The size of a difference between two w."""
        return float(np.linalg.norm(difference / self.w_unit))

    def misses(self, f: Array) -> Array:
        """f − f* at each row that plays a part, with the nearest optimal b."""
        miss = f[self.problem.has_weight] - self.f
        return miss - np.clip(miss.max() / 2 + miss.min() / 2, -self.b_room, self.b_room)

    def f_error(self, f: Array) -> float:
        """max |f − f*| / max(1, max |f*|)"""
        return float(np.abs(self.misses(f)).max() / self.f_unit)
