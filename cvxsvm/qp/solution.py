"""What the solver returns: an exact optimum, or a point with rigorous bounds around it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from fractions import Fraction

from flint import fmpq

from cvxsvm.gram.base import Function
from cvxsvm.qp.conditions import Range
from cvxsvm.qp.form import StandardForm
from cvxsvm.qp.point import Point
from cvxsvm.qp.scores import Scores
from cvxsvm.rationals import Array, root_above, to_float


class Solution(ABC):
    """Arrays have one entry a variable of `form`, and `rows` are rows of its Gram matrix."""

    form: StandardForm
    point: Point  # of `form`, or of a smaller form with the same w
    scores: Scores
    value: fmpq  # the point's objective
    objective_bounds: tuple[Fraction, Fraction | float]
    b: list[fmpq]  # for each group, the middle of its range
    b_ranges: list[Range]

    @abstractmethod
    def alpha(self) -> Array:
        """α as `fmpq`s."""

    @abstractmethod
    def rounded_alpha(self) -> Array: ...

    @abstractmethod
    def at_bounds(self) -> tuple[Array, Array]:
        """Where α_k = 0, and where α_k = u_k."""

    @abstractmethod
    def slack_signs(self) -> Array:
        """The optimum's sign of each slack. One that is not proven is NaN."""

    @abstractmethod
    def signs(self, rows: Array, b: fmpq) -> Array:
        """The optimum's sign of score + b. One that is not proven is NaN."""

    @abstractmethod
    def alpha_unique(self) -> bool | None: ...

    def function(self, b: fmpq) -> Function:
        """⟨w, φ(z)⟩ + b on new points."""
        return self.point.form.gram.function(self.scores.w, self.point.support, b)

    def norm(self) -> float:
        """‖w‖"""
        squared = self.point.form.gram.norm_squared(self.scores.w, self.point.support)
        return to_float(root_above(abs(squared)))
