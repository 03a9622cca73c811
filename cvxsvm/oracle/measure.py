"""The distance from a candidate to the set of optima, in each respect that the candidate shows."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxsvm.core.exceptions import CvxsvmError, InputError
from cvxsvm.core.labels import label_key
from cvxsvm.core.rationals import Array, to_float, to_floats
from cvxsvm.models.model import Model
from cvxsvm.models.optimal_set import STRICTEST, OptimalSet, Probes
from cvxsvm.models.regression import Regression
from cvxsvm.models.svm import Problem
from cvxsvm.models.svm_optimum import SVMOptimum
from cvxsvm.oracle.candidate import Candidate, Samples

# The parts that a diagnosis asks about, by the names that the review prints.
DECISION, FROM_W, FROM_COEF = "f = w·x + b", "f from w", "f from α"
VALUES, LABELS = "decision", "predict"
SAMPLED_VALUES, SAMPLED_LABELS = "decision values", "labels"
BOX, TOTAL, DUAL = "α in its box", "Σ |dual_coef|", "dual objective"
PARTS_OF_F = {DECISION, FROM_W, FROM_COEF, VALUES, LABELS}


class Part(NamedTuple):
    """One respect in which a candidate is judged."""

    name: str
    error: float
    found: object
    expected: object


def optimal_set(problem: Model) -> OptimalSet:
    """The problem's optima, found once however many candidates are audited."""
    optimum = problem.solved()
    if not optimum.is_narrow:
        raise CvxsvmError(
            f"The optimum is not known well enough to judge by: {optimum.describe_proof()}."
        )
    _ = optimum.scale  # This raises for a ν-SVC that has no classifier.
    return optimum.optimal_set


def measure(
    problem: Model,
    candidate: Candidate,
    outputs: Outputs | None = None,
    probes: Probes | None = None,
) -> Measurement:
    """`outputs` saves calling the candidate's functions again, and `probes` is where they were."""
    kind = SVMMeasurement if isinstance(problem, Problem) else Measurement
    return kind(problem, candidate, outputs, probes)


class Measurement:
    """A candidate beside a problem's optimum, on the scale of `decision_function`.

    `g` is the candidate's f without b, at every row. It comes from w, or else from the
    coefficients, or else it is the optimum's. `f` adds b, or the best b if the candidate has none.
    A candidate with no numbers at all has the f of its own function.
    """

    balance_name = "Σ dual_coef"
    judges_w = False  # whether w is a part of its own, apart from f

    def __init__(
        self, problem: Model, candidate: Candidate, outputs: Outputs | None, probes: Probes | None
    ) -> None:
        require_fit(problem, candidate)
        self.problem, self.candidate, self.optimal = problem, candidate, optimal_set(problem)
        self.optimum, self.rows, self._probes = self.optimal.optimum, self.optimal.rows, probes
        self.outputs = outputs_of(self.optimal, candidate) if outputs is None else outputs
        self.coef, self.b = candidate.dual_coef_for(problem), candidate.b
        self.has_w = self.coef is not None or candidate.w is not None
        self.parts: list[Part] = []
        self.g = self.optimal.fitted - self.optimum.intercept
        with np.errstate(all="ignore"):  # A wrong answer can be of any size.
            self._add_numbers()
            shift = np.median(self.optimal.f - self.g[self.rows]) if self.b is None else self.b
            self.f = self.g + shift
            for name, values in self.outputs.values.items():
                self._add_values(name, values)
            if self.outputs.signs is not None:
                self._add_labels(self.outputs.signs)
            if candidate.samples is not None:
                self._add_samples(candidate.samples)
        self.parts = [p._replace(error=math.inf) if np.isnan(p.error) else p for p in self.parts]
        self.error = float(max(part.error for part in self.parts))

    @property
    def probes(self) -> Probes:
        return self._probes or self.optimal.probes

    @property
    def has_only_labels(self) -> bool:
        samples = self.candidate.samples
        has_values = self.outputs.values or (samples and samples.values is not None)
        return not self.candidate.numeric_parts() and not has_values

    def fails(self, tol: float) -> set[str]:
        return {part.name for part in self.parts if part.error > tol}

    def part(self, name: str) -> Part:
        return next(part for part in self.parts if part.name == name)

    def errors_of(self, f: Array, any_shift: bool = False) -> Array:
        """The error at each point of an f that is given at the rows, or at all the probes."""
        probes = None if len(f) == len(self.rows) else self.probes
        return self.optimal.errors(f, f, probes, any_shift)

    def _add_numbers(self) -> None:
        """Judge w, b and the coefficients by the f that they give."""
        problem, w, b = self.problem, self.candidate.w, self.b
        if b is not None and not self.has_w:
            raise InputError(
                f"b alone cannot be judged in the {problem.title}. Add w or dual_coef."
            )
        if b is None and self.has_w and problem.intercept == "none":
            self.b = b = 0.0
        if b is None and self.coef is not None and problem.intercept == "penalized":
            self.b = b = float(self.coef.sum())
        if self.coef is not None:
            # Working from the change keeps the digits that Σ coef·K loses where its terms cancel.
            change = self.coef - self.optimum.dual_coef
            moved = problem.X @ (change @ problem.X) if problem.is_linear else problem.gram @ change
            self.g = self.g + moved
            self._add_f(FROM_COEF, self.g[self.rows] + (b or 0), any_shift=b is None)
            if isinstance(problem, Regression):
                self._add_dual_objective(self.coef, change, moved)
            self._add_feasibility(self.coef)
        if w is not None:
            self.g = problem.X @ w
            f = np.append(self.g[self.rows], self.probes.new @ w)
            self._add_f(FROM_W, f + (b or 0), any_shift=b is None)

    def _add_f(self, name: str, f: Array, any_shift: bool = False) -> None:
        best = self.optimal.f if len(f) == len(self.rows) else self.probes.f
        errors, at_least = self.errors_of(f, any_shift), self.slope_error(f, best)
        i = int(errors.argmax())
        shown = f[i] + np.median(best - f) if any_shift else f[i]
        found = f"{shown:.6g} at {self.describe_probe(i)}"
        self.parts.append(Part(name, np.maximum(errors[i], at_least), found, f"{best[i]:.6g}"))

    def slope_error(self, f: Array, best: Array) -> float:
        """How wrongly f varies. Where f* is nearly flat, no distance between them would show it."""
        varying, spread, unit = best - best.mean(), np.ptp(best), self.optimal.unit
        if spread > 1e-9 * unit and varying @ (f - f.mean()) < -0.1 * (varying @ varying):
            return 1.0  # f falls where f* rises.
        if not isinstance(self.problem, Regression):
            return 0.0
        return float(np.ptp(f - best) / max(4 * spread, 2 * self.problem.f_size / STRICTEST))

    @cached_property
    def sample_probes(self) -> Probes:
        assert self.candidate.samples is not None
        points = self.candidate.samples.points
        f = self.optimum.decision_function(points)
        units = np.maximum(self.optimal.units_at(f), np.median(self.optimal.units))
        return Probes(points[:0], points, np.zeros((2, 0)), f, units)

    def _add_samples(self, samples: Samples) -> None:
        probes, limits = self.sample_probes, {}
        if samples.values is not None:
            limits[SAMPLED_VALUES] = samples.values, (samples.values, samples.values)
        if samples.labels is not None:
            readings = _as_signs(samples.labels, getattr(self.problem, "classes", (-1, 1)))
            limits[SAMPLED_LABELS] = readings[0], label_limits(readings[0])
        for name, (given, bounds) in limits.items():
            errors = self.optimal.errors(*bounds, probes)
            if name == SAMPLED_VALUES and not self.judges_w:
                errors = np.maximum(errors, self.slope_error(given, probes.f))
            i = int(errors.argmax())
            found = f"{given[i]:.6g} at new point {i}"
            self.parts.append(Part(name, errors[i], found, f"f = {probes.f[i]:.6g}"))

    def _add_values(self, name: str, values: Array) -> None:
        at_rows = values[: len(self.rows)]
        self._add_f(name, values)
        if not self.candidate.numeric_parts() and name == next(iter(self.outputs.values)):
            self.f[self.rows] = at_rows
            self.b = float(np.median(at_rows - self.g[self.rows]))

    def _add_labels(self, signs: Array) -> None:
        """A label's error is the least error in f that would give it."""
        self.label_errors = errors = self.optimal.errors(*label_limits(signs), self.probes)
        i = int(errors.argmax())
        worst = (
            f"{signs[i]:+.0f} at {self.describe_probe(i)}",
            f"the sign of {self.probes.f[i]:.6g}",
        )
        self.parts.append(Part(LABELS, errors[i], *(worst if errors[i] else ["the sign of f"] * 2)))

    def describe_probe(self, i: int) -> str:
        return f"row {self.rows[i]}" if i < len(self.rows) else "a new point"

    def _add_dual_objective(self, coef: Array, change: Array, moved: Array) -> None:
        """In a regression, feasible coefficients can give the right f and yet be on wrong rows."""
        form, optimum = self.optimal.form, self.optimum
        alpha, best = (np.maximum(c[form.rows] * form.signs, 0) for c in (coef, optimum.dual_coef))
        slacks = form.p.floats - form.signs * self.optimal.fitted[form.rows]
        curvature = change @ moved + self.problem.kernel_constant * change.sum() ** 2
        gain = slacks @ (alpha - best) - curvature / 2
        # Beside the objective's terms, and beside the objective unless that is nearly 0.
        terms = self.problem.f_size * (max(np.abs(coef).sum(), best.sum()) or 1)
        error = abs(gain) / np.clip(abs(optimum.objective), terms / STRICTEST, terms)
        self.parts.append(Part(DUAL, error, optimum.objective + gain, optimum.objective))

    def _add_feasibility(self, coef: Array) -> None:
        """The box and the sums of the standard form, on the scale of the coefficients."""
        form, total = self.optimal.form, np.abs(coef).sum()
        scale, r = to_float(self.optimum.scale), to_floats(form.r)
        if self.problem.divides_by_rho:  # Any optimal ρ will do, and Σ α tells which one it was.
            scale = total / np.abs(r).sum()
        up, down = (scale * form.by_row(form.upper, 0, sign) for sign in (1, -1))
        has_two_variables = (up > 0) & (down > 0)
        signs = np.where(has_two_variables, np.where(coef < 0, -1, 1), self.problem.signs)
        self.alpha, upper = coef * signs + 0.0, np.where(signs > 0, up, down)

        best = np.abs(self.optimum.dual_coef)
        largest = best.max() or upper.max()
        unit = np.where(upper > 0, np.minimum(upper, largest), largest)
        self.outside_box = np.maximum(np.maximum(-self.alpha, self.alpha - upper), 0) / unit
        i = int(self.outside_box.argmax())
        worst = f"α[{i}] = {self.alpha[i]:.6g}", f"0 to {upper[i]:.6g}"
        error = self.outside_box[i]
        self.parts.append(Part(BOX, error, *(worst if error else ["inside"] * 2)))
        if len(r):
            expected = scale * r.sum() if r.sum() else 0
            error = abs(coef.sum() - expected) / (best.sum() or largest)
            self.parts.append(Part(self.balance_name, error, coef.sum(), expected))
        if len(r) == 2 and not self.problem.divides_by_rho:
            budget = scale * np.abs(r).sum()
            self.parts.append(Part(TOTAL, max(total / budget - 1, 0), total, f"≤ {budget:.6g}"))


class SVMMeasurement(Measurement):
    """The SVM's w is judged by itself, and so is its dual objective.

    `w` is the candidate's own, or else the one that its α implies, or else the optimum's.
    """

    balance_name, judges_w = "Σ α·y", True
    problem: Problem
    optimum: SVMOptimum

    @cached_property
    def w_unit(self) -> float:
        """The error in w is relative to ‖w*‖. If w* is nearly 0, it is relative to a floor.

        SMO stops when the KKT conditions hold to some ε, and then ‖w − w*‖² ≤ ε·Σ|α − α*|. So
        however short w* is, a sound solver's w can be off by a few times √(ε·max α*). The floor is
        2√(max α*), kept between 0.1/R and 1/R. benchmarks/calibration.py tests this choice.
        """
        most = 1 / self.problem.radius
        floor = np.clip(2 * np.sqrt(self.optimum.alpha.max()), most / 10, most)
        return float(max(self.optimal.w_length, floor))

    def relative(self, difference: Array) -> float:
        """The size of a difference between two w."""
        return float(np.linalg.norm(difference / self.w_unit))

    def slope_error(self, f: Array, best: Array) -> float:
        """The least error in w that could make f − f* vary over the rows as it does."""
        miss = (f - best)[: len(self.rows)]
        return float(np.ptp(miss) / (2 * self.problem.radius * self.w_unit))

    def _add_numbers(self) -> None:
        problem, optimum, w = self.problem, self.optimum, self.candidate.w
        self.w, self.w_error = self.optimal.w, 0.0
        if self.coef is not None:
            # Working from α − α* keeps the digits that Σ α·y·x would lose where its terms cancel.
            # Measured from the mean, w does not change when the data is shifted.
            change = self.coef - optimum.dual_coef
            moved = change @ problem.centred_features
            self.w = self.optimal.w + moved
            self._add_w("w = Σ α·y·x", moved)
            self._add_feasibility(self.coef)
            self._add_dual_objective(self.coef, change, moved)
            self.g = self.g + (
                problem.stored_X @ moved if problem.is_linear else problem.gram @ change
            )
            if self.b is None and problem.intercept == "penalized":
                self.b = optimum.b + change.sum()
        if w is not None:
            self.w, self.g = w, problem.stored_X @ w
            self._add_w("w", w - self.optimal.w)
        if self.b is None and problem.intercept == "none":
            self.b = 0.0
        if self.b is not None:
            low, high = (f"{optimum.b + shift:.6g}" for shift in self.optimal.shifts)
            expected = f"b = {low}" if low == high else f"b in [{low}, {high}]"
            error = self.errors_of(self.g[self.rows] + self.b).max()
            self.parts.append(Part(DECISION, error, f"b = {self.b:.6g}", expected))

    def _add_w(self, name: str, moved: Array) -> None:
        found, expected = (
            w if self.problem.is_linear else f"‖w‖ = {np.linalg.norm(w):.6g}"
            for w in (self.w, self.optimal.w)
        )
        error = self.relative(moved)
        self.w_error = max(self.w_error, error)
        self.parts.append(Part(name, error, found, expected))

    def _add_dual_objective(self, coef: Array, change: Array, moved: Array) -> None:
        """D(α) − D(α*) is the slope of D at α* times the change, less half the curvature's term."""
        problem, optimum, rows = self.problem, self.optimum, self.rows
        slope, curvature = 1 - optimum.margins, moved @ moved
        if problem.intercept == "free":  # x is measured from the mean, where f is f.mean().
            slope += problem.y * self.optimal.f.mean()
        if problem.intercept == "penalized":
            curvature += change.sum() ** 2
        if problem.is_squared:
            slope -= optimum.xi
            curvature += (change[rows] ** 2 / problem.costs[rows]).sum() / 2
        gain, best = (change * problem.y) @ slope - curvature / 2, optimum.objective
        self.parts.append(Part(DUAL, abs(gain) / best, best + gain, best))


def require_fit(problem: Model, candidate: Candidate) -> None:
    m, d = problem.shape
    if not isinstance(candidate, Candidate):
        raise InputError(
            f"Expected a Candidate, not {type(candidate).__name__}. Wrap the answer, as in "
            "cvxsvm.Candidate(w=w, b=b) or Candidate.from_sklearn(problem, model)."
        )
    if candidate.pairs is not None:
        raise InputError(
            "Only a OneVsOne or a OneVsRest has pairs. Pose one, or give the parts of a single f."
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


class Outputs(NamedTuple):
    """What a candidate's functions gave at the probes. They are not called again later."""

    values: dict[str, Array]  # of f, from `decision` and from a regression's `predict`
    signs: Array | None = None  # from any other `predict`
    ambiguous: bool = False  # whether that could mean the opposite signs


def outputs_of(optimal: OptimalSet, candidate: Candidate) -> Outputs:
    is_regression = isinstance(optimal.problem, Regression)
    functions = {VALUES: candidate.decision, LABELS: candidate.predict if is_regression else None}
    values = {}
    for name, function in functions.items():
        if function is not None:
            given = _call(function, name, optimal.probes)
            if given.dtype.kind not in "iuf":
                fix = "Those are the values of f." if is_regression else "Pass labels as predict."
                raise InputError(f"{name} must give real numbers. {fix}")
            values[name] = given.astype(float)
    if candidate.predict is None or is_regression:
        return Outputs(values)
    labels = _call(candidate.predict, LABELS, optimal.probes)
    readings = _as_signs(labels, getattr(optimal.problem, "classes", (-1, 1)))
    nearest = max(readings, key=lambda signs: signs @ optimal.probes.f)
    return Outputs(values, nearest, not np.array_equal(readings[0], readings[-1]))


def _call(function: Callable[[Array], object], name: str, probes: Probes) -> Array:
    values = []
    for X in (probes.rows, probes.new):
        value, m = np.asarray(function(X.copy())), X.shape[0]
        if value.shape not in [(m,), (m, 1), (1, m)]:
            raise InputError(
                f"{name} gave an array of shape {value.shape} for {m:,} rows. It must give "
                "one value for each row that it is passed."
            )
        values.append(value.ravel())
    return np.concatenate(values)


def label_limits(signs: Array) -> tuple[Array, Array]:
    """The least and the greatest f that would give each label."""
    return np.where(signs >= 0, 0, -np.inf), np.where(signs <= 0, 0, np.inf)


def _as_signs(labels: Array, classes: tuple[object, object]) -> list[Array]:
    """The labels as ±1, read as the problem's classes and as signs: whichever readings hold."""
    keys = [label_key(label) for label in labels.tolist()]
    negative, positive = map(label_key, classes)
    # np.sign gives 0 on the boundary, which is right only where either label would be.
    meanings = {negative: -1.0, positive: 1.0}, {-1: -1.0, 0: 0.0, 1: 1.0}
    if 0 in (negative, positive):
        del meanings[1][0]
    readings = [np.array([m[key] for key in keys]) for m in meanings if m.keys() >= set(keys)]
    if not readings:
        seen = sorted({str(label) for label in labels.tolist()})[:4]
        raise InputError(
            f"predict gave {', '.join(seen)}. It must give ±1 or the problem's labels, "
            f"{list(classes)}. Pass values of f as decision instead."
        )
    return readings
