"""The distance from a candidate to a relative's set of optima."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from cvxsvm.errors import InputError
from cvxsvm.oracle.candidate import Candidate
from cvxsvm.oracle.measure import BOX, DUAL, LABELS, VALUES, Part, require_fit
from cvxsvm.oracle.outputs import as_signs
from cvxsvm.oracle.relatives.optima import optima_of
from cvxsvm.rationals import Array
from cvxsvm.relatives import SVR, NuSVC, NuSVR, OneClass
from cvxsvm.relatives.base import Relative
from cvxsvm.relatives.regression import Regression

FROM_W, FROM_COEF, BALANCE, TOTAL = "f from w", "f from α", "Σ dual_coef", "Σ |dual_coef|"
FEASIBILITY = {BOX, BALANCE, TOTAL}


class Measurement:
    """A candidate beside the optima. `values` has each f that it gives, by the name of its part."""

    def __init__(self, problem: Relative, candidate: Candidate) -> None:
        require_fit(problem, candidate)
        self.problem, self.candidate, self.optima = problem, candidate, optima_of(problem)
        self.parts, self.values = list[Part](), dict[str, Array]()
        coef = _dual_coef(problem, candidate)
        if candidate.b is not None and coef is None and candidate.w is None:
            raise InputError(
                f"b alone cannot be judged in the {problem.title}. Add w or dual_coef."
            )
        with np.errstate(all="ignore"):  # a wrong answer can be of any size
            if candidate.w is not None:
                self._add_f(FROM_W, self.optima.points @ candidate.w + (candidate.b or 0))
            if coef is not None:
                self._add_coefficients(coef)
                self._add_feasibility(coef)
            if candidate.decision is not None:
                self._add_f(VALUES, self._numbers(candidate.decision, "decision"))
            if candidate.predict is not None and isinstance(problem, Regression):
                self._add_f(LABELS, self._numbers(candidate.predict, "predict"))
            elif candidate.predict is not None:
                self._add_labels(self._call(candidate.predict, "predict"))
        self.parts = [p._replace(error=math.inf) if np.isnan(p.error) else p for p in self.parts]
        self.error = float(max(part.error for part in self.parts))

    def lacks_b(self, name: str) -> bool:
        return name in (FROM_W, FROM_COEF) and self.candidate.b is None

    def _add_f(self, name: str, f: Array) -> None:
        self.values[name] = f
        errors = self.optima.errors(f, f, any_shift=self.lacks_b(name))
        i = int(errors.argmax())
        shown = f + np.median(self.optima.f[: len(f)] - f) if self.lacks_b(name) else f
        found = f"{shown[i]:.6g} at {self._place(i)}"
        self.parts.append(Part(name, errors[i], found, f"{self.optima.f[i]:.6g}"))

    def _add_labels(self, labels: Array) -> None:
        """A label's error is the least error in f that would give it."""
        classes = self.problem.classes if isinstance(self.problem, NuSVC) else (-1, 1)
        f = self.optima.f
        signs = max(as_signs(labels, classes), key=lambda signs: signs @ f)
        errors = self.optima.errors(np.where(signs < 0, -np.inf, 0), np.where(signs > 0, np.inf, 0))
        i = int(errors.argmax())
        worst = f"{signs[i]:+.0f} at {self._place(i)}", f"the sign of {f[i]:.6g}"
        self.parts.append(Part(LABELS, errors[i], *(worst if errors[i] else ["the sign of f"] * 2)))

    def _add_coefficients(self, coef: Array) -> None:
        problem, optimum, rows = self.problem, self.optima.optimum, self.optima.rows
        # Working from the change keeps the digits that Σ coef·K would lose where its terms cancel.
        change = coef - optimum.dual_coef
        moved = problem.X @ (change @ problem.X) if problem.is_linear else problem.gram @ change
        f, b = self.optima.f[: len(rows)], self.candidate.b
        self._add_f(FROM_COEF, f + moved[rows] + (0 if b is None else b - optimum.intercept))
        if isinstance(problem, Regression):
            # Feasible coefficients can give the right f and yet sit on the wrong rows.
            gain = (problem.t[rows] - f) @ change[rows] - change @ moved / 2
            sizes = np.abs(coef).sum(), np.abs(optimum.dual_coef).sum()
            gain -= problem.epsilon * (sizes[0] - sizes[1]) if isinstance(problem, SVR) else 0
            error = abs(gain) / (self.optima.unit * (max(sizes) or 1))
            self.parts.append(Part(DUAL, error, optimum.objective + gain, optimum.objective))

    def _add_feasibility(self, coef: Array) -> None:
        problem, total = self.problem, np.abs(coef).sum()
        s, optimal = problem.sample_weight, np.abs(self.optima.optimum.dual_coef)
        if isinstance(problem, Regression):
            alpha, upper = np.abs(coef), problem.C * s
        elif isinstance(problem, NuSVC):  # dividing by ρ scales the box, and Σ α tells how far
            alpha, upper = coef * problem.y, s * total / (problem.nu * s.sum())
        else:
            alpha, upper = coef, s
        largest = optimal.max() or upper.max()
        unit = np.where(upper > 0, np.minimum(upper, largest), largest)
        outside = np.maximum(np.maximum(-alpha, alpha - upper), 0) / unit
        i = int(outside.argmax())
        worst = f"α[{i}] = {alpha[i]:.6g}", f"0 to {upper[i]:.6g}"
        self.parts.append(Part(BOX, outside[i], *(worst if outside[i] else ["inside"] * 2)))

        expected = problem.nu * s.sum() if isinstance(problem, OneClass) else 0.0
        error = abs(coef.sum() - expected) / (optimal.sum() or largest)
        self.parts.append(Part(BALANCE, error, coef.sum(), expected))
        if isinstance(problem, NuSVR):
            budget = problem.C * problem.nu * s.sum()
            self.parts.append(Part(TOTAL, max(total / budget - 1, 0), total, f"≤ {budget:.6g}"))

    def _call(self, function: Callable[[Array], object], name: str) -> Array:
        n = len(self.optima.points)
        values = np.asarray(function(self.optima.points.copy()))
        if values.shape not in [(n,), (n, 1), (1, n)]:
            raise InputError(
                f"{name} gave an array of shape {values.shape} for {n:,} rows. It must give one "
                "value for each row that it is passed."
            )
        return values.ravel()

    def _numbers(self, function: Callable[[Array], object], name: str) -> Array:
        values = self._call(function, name)
        if values.dtype.kind not in "iuf":
            raise InputError(f"{name} must give real numbers, the values of f.")
        return values.astype(float)

    def _place(self, i: int) -> str:
        return f"row {self.optima.rows[i]}" if i < len(self.optima.rows) else "a new point"


def _dual_coef(problem: Relative, candidate: Candidate) -> Array | None:
    if candidate.dual_coef is not None or candidate.alpha is None:
        return candidate.dual_coef
    if isinstance(problem, Regression):
        raise InputError("A regression has two α for each row. Give dual_coef, which is α − α*.")
    return candidate.alpha * problem.y if isinstance(problem, NuSVC) else candidate.alpha
