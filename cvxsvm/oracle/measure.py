"""The distance from a candidate to the set of optima."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cvxsvm.errors import InputError
from cvxsvm.floats.frames import centred_features
from cvxsvm.oracle.candidate import Candidate
from cvxsvm.oracle.outputs import Outputs, label_limits, outputs_of, targets
from cvxsvm.oracle.scales import yardstick
from cvxsvm.problem import Problem
from cvxsvm.rationals import Array
from cvxsvm.relatives.base import Relative
from cvxsvm.tables import Block, Table, show

# The parts that a diagnosis asks about, by the names that the review prints.
DECISION, BOX, BALANCE = "f = w·x + b", "α in its box", "Σ α·y"
DUAL, VALUES, LABELS = "dual objective", "decision", "predict"


class Part(NamedTuple):
    """One respect in which a candidate is judged."""

    name: str
    error: float
    found: object
    expected: object


class Measurement:
    """A candidate beside a problem's optimum.

    `w` is the candidate's own, or else the one that its α implies. `g` is f without b, and
    `f` uses the best b where the candidate gives none. A candidate with neither w nor α has the
    optimum's w, and the f of its `decision`. `outputs` saves calling its functions again.
    """

    def __init__(
        self, problem: Problem, candidate: Candidate, outputs: Outputs | None = None
    ) -> None:
        require_fit(problem, candidate)
        self.problem, self.candidate = problem, candidate
        self.proven = yardstick(problem)
        self.alpha, self.parts = candidate.alpha_for(problem), list[Part]()
        self.outputs = outputs_of(problem, candidate) if outputs is None else outputs
        self.has_w = self.alpha is not None or candidate.w is not None
        self.has_intercept = candidate.b is not None or problem.intercept != "free"
        self.has_only_labels = not candidate.numeric_parts() and candidate.decision is None
        self.b, self.w_error = candidate.b, 0.0
        with np.errstate(all="ignore"):
            self._measure()
            if self.outputs.decision is not None:
                self._add_values(self.outputs.decision)
            if self.outputs.signs is not None:
                self._add_labels(self.outputs.signs)
        self.parts = [p if p.error == p.error else p._replace(error=math.inf) for p in self.parts]
        self.error = float(max(part.error for part in self.parts))

    def _measure(self) -> None:
        problem, candidate, proven = self.problem, self.candidate, self.proven
        optimum, b = proven.optimum, candidate.b
        self.w = proven.w
        self.g = problem.y * optimum.margins - optimum.b
        if self.alpha is not None:
            # Working from α − α* keeps the digits that Σ α·y·x would lose where its terms cancel.
            # Measured from the mean, w does not change when the data is shifted.
            change = (self.alpha - optimum.alpha) * problem.y
            moved = change @ centred_features(problem)
            self.w = proven.w + moved
            self._add_w("w = Σ α·y·x", moved)
            self._add_alpha(self.alpha, moved)
            shift = problem.stored_X @ moved if problem.is_linear else problem.gram @ change
            self.g = self.g + shift
            if b is None and problem.intercept == "penalized":
                b = optimum.b + change.sum()
        if candidate.w is not None:
            self.w, self.g = candidate.w, problem.stored_X @ candidate.w
            self._add_w("w", candidate.w - proven.w)
        if b is None and problem.intercept == "none":
            b = 0.0
        self.f = self.g + (np.median(proven.f - self.g[problem.has_weight]) if b is None else b)
        if b is not None:
            low, high = proven.b_interval
            expected = f"b = {low:.6g}" if low == high else f"b in [{low:.6g}, {high:.6g}]"
            error = proven.row_error(self.f[problem.has_weight])
            self.parts.append(Part(DECISION, error, f"b = {b:.6g}", expected))

    def _add_values(self, values: Array) -> None:
        (f, units), proven = targets(self.problem), self.proven
        errors = proven.shortfalls(values - f, values - f, units)
        at_rows = values[: len(proven.f)]
        variation = proven.variation_error(at_rows)
        i = int(errors.argmax())
        found = f"{values[i]:.6g} at {self.describe_probe(i)}"
        self.parts.append(Part(VALUES, np.maximum(errors[i], variation), found, f"{f[i]:.6g}"))
        if not self.has_w and self.candidate.b is None:
            self.f[self.problem.has_weight] = at_rows
            self.b = float(np.median(at_rows - self.g[self.problem.has_weight]))
            self.has_intercept = True

    def _add_labels(self, signs: Array) -> None:
        """A label's error is the least error in f that would give it."""
        f, units = targets(self.problem)
        self.label_errors = self.proven.shortfalls(*label_limits(signs, f), units)
        i = int(self.label_errors.argmax())
        worst = f"{signs[i]:+.0f} at {self.describe_probe(i)}", f"the sign of {f[i]:.6g}"
        worst = worst if self.label_errors[i] else ("the sign of f", "the sign of f")
        self.parts.append(Part(LABELS, self.label_errors[i], *worst))

    def describe_probe(self, i: int) -> str:
        rows = np.flatnonzero(self.problem.has_weight)
        return f"row {rows[i]}" if i < len(rows) else "a new point"

    def _add_w(self, name: str, moved: Array) -> None:
        found, expected = (
            w if self.problem.is_linear else f"‖w‖ = {np.linalg.norm(w):.6g}"
            for w in (self.w, self.proven.w)
        )
        error = self.proven.relative(moved)
        self.w_error = max(self.w_error, error)
        self.parts.append(Part(name, error, found, expected))

    def _add_alpha(self, alpha: Array, moved: Array) -> None:
        problem, optimum = self.problem, self.proven.optimum
        upper, largest = problem.upper, optimum.alpha.max()
        unit = np.where(upper > 0, np.minimum(upper, largest), largest)
        self.outside_box = np.maximum(np.maximum(-alpha, alpha - upper), 0) / unit
        i, balance = int(self.outside_box.argmax()), alpha @ problem.y
        worst = f"α[{i}] = {alpha[i]:.6g}", f"0 to {upper[i]:.6g}"
        worst = worst if self.outside_box[i] else ("inside", "inside")
        self.parts.append(Part(BOX, self.outside_box[i], *worst))
        if problem.intercept == "free":
            self.parts.append(Part(BALANCE, abs(balance) / optimum.alpha.sum(), balance, 0))
        # D(α) − D(α*) is the slope of D at α* times the change, less half the curvature's term.
        change, slope = alpha - optimum.alpha, 1 - optimum.margins
        curvature = moved @ moved
        if problem.intercept == "free":  # x is measured from the mean, where f is f.mean()
            slope += problem.y * (self.proven.f.mean() - self.proven.b_shift)
        if problem.intercept == "penalized":
            curvature += (change @ problem.y) ** 2
        if problem.is_squared:
            slope -= optimum.xi
            curvature += (
                change[problem.has_weight] ** 2 / problem.costs[problem.has_weight]
            ).sum() / 2
        gain, best = change @ slope - curvature / 2, optimum.objective
        self.parts.append(Part(DUAL, abs(gain) / best, best + gain, best))

    def fails(self, tol: float) -> set[str]:
        return {part.name for part in self.parts if part.error > tol}


def review(parts: list[Part], tol: float) -> list[Block]:
    """The table of what was judged, and the verdict."""
    error = max(part.error for part in parts)
    rows = [
        (
            p.name,
            show(p.found, 4),
            show(p.expected, 4),
            f"{p.error:.2g}",
            "too far" if p.error > tol else "",
        )
        for p in parts
    ]
    word = "passes" if error <= tol else "fails"
    return [
        Table(rows, ("judged", "found", "expected", "error", "")),
        f"{word}: it is {error:.3g} from the nearest optimum, and tol is {tol:g}.",
    ]


def require_fit(problem: Problem | Relative, candidate: Candidate) -> None:
    m, d = problem.shape
    if not isinstance(candidate, Candidate):
        raise InputError(
            f"Expected a Candidate, not {type(candidate).__name__}. Wrap the answer, as in "
            "cvxsvm.Candidate(w=w, b=b) or Candidate.from_sklearn(problem, model)."
        )
    if candidate.w is not None and not problem.is_linear:
        raise InputError(f"There is no w under the {problem.kernel.name} kernel. Give alpha and b.")
    if candidate.w is not None and len(candidate.w) != d:
        raise InputError(
            f"w has {len(candidate.w)} entries, but X has {d} features. Give one for each, and "
            "the intercept apart as b."
        )
    for values in (candidate.alpha, candidate.dual_coef):
        if values is not None and len(values) != m:
            raise InputError(
                f"alpha has {len(values)} entries, but X has {m} rows. For support vectors alone "
                "use Candidate.from_support."
            )
