"""An optimum known through rigorous intervals: for RBF, or where fractions would be too long."""

from __future__ import annotations

import contextlib
import math
from collections import Counter
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from flint import ctx, fmpq

from cvxsvm.errors import CvxsvmError
from cvxsvm.files import certificate
from cvxsvm.kernels import RBF
from cvxsvm.kkt import Category
from cvxsvm.problem import Problem
from cvxsvm.proof.active_set import optimise
from cvxsvm.proof.dual import DualPoint
from cvxsvm.proof.enclosure import Enclosure
from cvxsvm.proof.fast import FastLinearSpace
from cvxsvm.proof.optimum import Optimum
from cvxsvm.proof.rounded import OutOfEffort, RoundedDirection
from cvxsvm.proof.spaces import KernelSpace
from cvxsvm.rationals import Array, Rationals, frozen, to_float, to_floats, to_fraction

PRECISIONS = (192, 384, 768)
SMALL = 300  # up to so many rows, an undecided category is worth a higher precision


def enclose(problem: Problem, guess: Array, effort: float = math.inf) -> EnclosedOptimum:
    """Finish from `guess`, at rising precision until the intervals are narrow."""
    # Equal rows of one class would make the KKT equations singular, so they act as one.
    m, leaders = len(guess), dict[tuple[int, float], int]()
    keys = zip(problem.exact.points.first_equal.tolist(), problem.y.tolist())
    leader = np.array([leaders.setdefault(key, i) for i, key in enumerate(keys)])
    merged = problem
    if len(leaders) < m:
        weights = np.zeros(m, dtype=object)
        np.add.at(weights, leader, problem.exact.weights.as_fractions())
        merged = problem.replace(sample_weight=weights)
        below = np.bincount(leader, guess < problem.upper, m) > 0
        guess = np.where(below, np.bincount(leader, guess, m), merged.upper)

    for bits in PRECISIONS:
        space = FastLinearSpace(merged) if problem.is_linear else KernelSpace(merged, bits)
        point = DualPoint(merged, space, guess)
        direction = RoundedDirection(bits, 20 * m + 200, effort)
        with contextlib.suppress(OutOfEffort):
            optimise(point, direction, slack=fmpq(1, 2 ** (bits * 5 // 8)))
        for i, alpha in list(point.free.items()):
            point.place(i, alpha)
        with ctx.workprec(bits + 64):
            found = Enclosure(point)
        settled = Category.UNDECIDED not in found.categories or m > SMALL
        guess, effort = point.rounded(), direction.effort
        if (found.is_narrow and settled) or effort < 0 or not np.isfinite(guess).all():
            break
    return EnclosedOptimum(problem, found, leader)


class EnclosedOptimum(Optimum):
    proof = "enclosure"

    def __init__(self, problem: Problem, found: Enclosure, leader: Array) -> None:
        """`leader[i]` is the row that stood for row i and its duplicates."""
        self.problem, self._found, self._leader = problem, found, leader
        self.is_narrow = found.is_narrow
        self.objective_bounds = lower, upper = found.lower, found.upper
        self.objective = to_float(lower if upper == math.inf else (lower + upper) / 2)
        self.w = to_floats(found.scores.w.entries()) if problem.is_linear else None
        self.b = to_float(found.b)
        self.b_interval = to_float(found.b_interval[0]), to_float(found.b_interval[1])
        why = "" if isinstance(problem.kernel, RBF) else "too many free points for fractions, so "
        if found.is_narrow:
            width = to_float((upper - lower) / lower)
            self.remark = f"{why}intervals hold the objective to a relative {width:.0e}"
        else:
            self.remark = (
                f"{why}the objective lies in [{to_float(lower):.17g}, {to_float(upper):.17g}]; "
                "the other values may be far off"
            )

    @cached_property
    def _alpha(self) -> list[Fraction]:
        """Duplicates share their α by weight, which gives them all one category."""
        point, weights = self._found.point, self.problem.exact.sample_weight
        whole = point.problem.exact.sample_weight
        return [
            to_fraction(point.alpha(i)) * s / whole[i] if s else s
            for i, s in zip(self._leader.tolist(), weights)
        ]

    @cached_property
    def alpha(self) -> Array:
        return to_floats(self._alpha)

    @cached_property
    def margins(self) -> Array:
        f = self._found.scores.rounded(np.arange(len(self._leader)), self._found.b)
        return frozen(self.problem.y * f + 0.0)

    @cached_property
    def xi(self) -> Array:
        on_margin = np.array([c == Category.ON_MARGIN_FREE for c in self.categories])
        return frozen(np.maximum(0, 1 - self.margins) * ((self.alpha > 0) & ~on_margin))

    @cached_property
    def categories(self) -> tuple[Category, ...]:
        return tuple(
            self._found.categories[i] if active else Category.IGNORED
            for i, active in zip(self._leader, self.problem.active)
        )

    @cached_property
    def alpha_unique(self) -> bool | None:
        if self.problem.is_squared:
            return True
        copies = Counter(self._leader[self.problem.active].tolist())
        repeated = {self._found.categories[i] for i, n in copies.items() if n > 1}
        if Category.ON_MARGIN_FREE in repeated:
            return False
        return None if Category.UNDECIDED in repeated else self._found.unique

    def _decide(self, points: Rationals) -> Array:
        return self._found.point.decision_values(points, self._found.scores, self._found.b)

    def certificate(self) -> dict[str, Any]:
        lower, upper = self.objective_bounds
        if upper == math.inf:
            raise CvxsvmError("No upper bound was proven, so there is no certificate. Lower C.")
        b = to_fraction(self._found.b)
        evidence = {"alpha": self._alpha, "b": b, "lower": lower, "upper": upper}
        return certificate.build(self.problem, "bounds", evidence)
