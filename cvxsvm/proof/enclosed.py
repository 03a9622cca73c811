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
from cvxsvm.kernels import RBF, Precomputed
from cvxsvm.kkt import Category
from cvxsvm.problem import Problem
from cvxsvm.proof.active_set import optimise
from cvxsvm.proof.dual import DualPoint
from cvxsvm.proof.enclosure import Enclosure
from cvxsvm.proof.fast import FastLinearSpace, rbf_estimate
from cvxsvm.proof.optimum import Optimum
from cvxsvm.proof.rounded import OutOfEffort, RoundedDirection
from cvxsvm.proof.spaces import KernelSpace
from cvxsvm.rationals import Array, Rationals, frozen, to_float, to_floats, to_fraction

PRECISIONS = (152, 384, 768)
SMALL = 300  # up to so many rows, an undecided category is worth a higher precision


def enclose(problem: Problem, guess: Array, effort: float = math.inf) -> EnclosedOptimum:
    """Finish from `guess`. Under RBF, rows far beyond the margin are settled in floats."""
    free = (guess > 0) & (guess < problem.upper)
    if isinstance(problem.kernel, RBF) and len(guess) > SMALL and free.any():
        y, g = problem.y, rbf_estimate(problem, guess)[0]
        b = np.median((y - g)[free])
        far = problem.active & (guess == 0) & (y * (g + b) > 1.02)
        if {-1, 1} == set(y[problem.active & ~far]):
            optimum = _enclose_on(problem, problem.active & ~far, guess, effort)
            g, error = rbf_estimate(problem, optimum.alpha)
            room = error + optimum.doubt + 1e-9 * (1 + abs(optimum.b))
            if (y * (g + optimum.b) - 1 > room)[far].all():
                return optimum
    return _enclose_on(problem, problem.active, guess, effort)


def _enclose_on(problem: Problem, used: Array, guess: Array, effort: float) -> EnclosedOptimum:
    """Enclose the problem on the `used` rows, raising the precision until it is enough."""
    # Equal rows of one class would make the KKT equations singular, so they act as one.
    rows, groups = np.flatnonzero(used), dict[tuple[int, float], int]()
    keys = zip(problem.exact.points.first_equal[rows].tolist(), problem.y[rows].tolist())
    group = np.full(len(used), -1)
    group[rows] = [groups.setdefault(key, len(groups)) for key in keys]
    leaders = rows[np.unique(group[rows], return_index=True)[1]]
    weights = np.zeros(len(groups), dtype=object)
    np.add.at(weights, group[rows], problem.exact.weights[rows].as_fractions())
    merged = problem.take(leaders).replace(sample_weight=weights)
    below = np.bincount(group[rows], (guess < problem.upper)[rows]) > 0
    guess = np.where(below, np.bincount(group[rows], guess[rows]), merged.upper)

    for bits in PRECISIONS:
        space = FastLinearSpace(merged) if problem.is_linear else KernelSpace(merged, bits)
        point = DualPoint(merged, space, guess)
        direction = RoundedDirection(bits, 20 * len(groups) + 200, effort)
        with contextlib.suppress(OutOfEffort):
            optimise(point, direction, slack=fmpq(1, 2 ** (bits * 5 // 8)))
        for i, alpha in list(point.free.items()):
            point.place(i, alpha)
        with ctx.workprec(bits + 64):
            found = Enclosure(point)
        settled = Category.UNDECIDED not in found.categories or len(groups) > SMALL
        guess, effort = point.rounded(), direction.effort
        if (found.is_narrow and settled) or effort < 0 or not np.isfinite(guess).all():
            break
    return EnclosedOptimum(problem, found, group, leaders)


class EnclosedOptimum(Optimum):
    proof = "enclosure"

    def __init__(self, problem: Problem, found: Enclosure, group: Array, leaders: Array) -> None:
        """Row i is row `group[i]` of the problem that was enclosed, or −1 if it was left out.

        That problem's rows are the rows `leaders` of ours.
        """
        self.problem, self._found, self._group, self._leaders = problem, found, group, leaders
        self.is_narrow, self.doubt = found.is_narrow, found.doubt
        self.objective_bounds = lower, upper = found.lower, found.upper
        self.objective = to_float(lower if upper == math.inf else (lower + upper) / 2)
        self.w = to_floats(found.scores.w.entries()) if problem.is_linear else None
        self.b, low, high = self._without_noise(to_floats([found.b, *found.b_interval])).tolist()
        self.b_interval = low, high
        why = "" if isinstance(problem.kernel, RBF) else "too many free points for fractions, so "
        if found.is_narrow:
            width = to_float((upper - lower) / lower)
            self.remark = f"{why}intervals hold the objective to a relative {width:.0e}"
        else:
            self.remark = (
                f"{why}the objective lies in [{to_float(lower):.17g}, {to_float(upper):.17g}]; "
                "the other values may be far off"
            )

    def _without_noise(self, values: Array) -> Array:
        """A value of f that the proof cannot tell from 0 is given as 0, not as 1e-35."""
        return np.where(np.abs(values) <= min(self.doubt, 1e-18), 0.0, values)

    @cached_property
    def _alpha(self) -> list[Fraction]:
        """Duplicates share their α by weight, which gives them all one category."""
        point, weights = self._found.point, self.problem.exact.sample_weight
        whole = point.problem.exact.sample_weight
        return [
            to_fraction(point.alpha(i)) * s / whole[i] if i >= 0 else Fraction(0)
            for i, s in zip(self._group.tolist(), weights)
        ]

    @cached_property
    def alpha(self) -> Array:
        return to_floats(self._alpha)

    @cached_property
    def norm(self) -> float:
        return self._found.point.norm(self._found.scores)

    @cached_property
    def margins(self) -> Array:
        f = self._found.scores.rounded(np.arange(len(self._leaders)), self._found.b)[self._group]
        if (left_out := self._group < 0).any():
            f[left_out] = self._decide(self.problem.exact.points[left_out])
        return frozen(self.problem.y * self._without_noise(f) + 0.0)

    @cached_property
    def xi(self) -> Array:
        on_margin = np.array([c == Category.ON_MARGIN_FREE for c in self.categories])
        return frozen(np.maximum(0, 1 - self.margins) * ((self.alpha > 0) & ~on_margin))

    @cached_property
    def categories(self) -> tuple[Category, ...]:
        known = (*self._found.categories, Category.OUTSIDE_MARGIN)  # the last is for group −1
        return tuple(
            known[i] if s else Category.IGNORED for i, s in zip(self._group, self.problem.active)
        )

    @cached_property
    def alpha_unique(self) -> bool | None:
        if self.problem.is_squared:
            return True
        copies = Counter(self._group[self._group >= 0].tolist())
        repeated = {self._found.categories[i] for i, n in copies.items() if n > 1}
        if Category.ON_MARGIN_FREE in repeated:
            return False
        return None if Category.UNDECIDED in repeated else self._found.unique

    def _decide(self, points: Rationals) -> Array:
        if isinstance(self.problem.kernel, Precomputed):
            points = points[:, self._leaders]
        return self._found.point.decision_values(points, self._found.scores, self._found.b)

    def certificate(self) -> dict[str, Any]:
        lower, upper = self.objective_bounds
        if upper == math.inf:
            raise CvxsvmError("No upper bound was proven, so there is no certificate. Lower C.")
        b = to_fraction(self._found.b)
        evidence = {"alpha": self._alpha, "b": b, "lower": lower, "upper": upper}
        return certificate.build(self.problem, "bounds", evidence)
