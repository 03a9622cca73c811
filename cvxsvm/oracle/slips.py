"""Slips that a failing answer may match, beyond the neighbouring problems of `neighbours`."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from cvxsvm.errors import CvxsvmError
from cvxsvm.oracle.candidate import Candidate
from cvxsvm.oracle.cautions import wrong_w
from cvxsvm.oracle.measure import Measurement
from cvxsvm.oracle.neighbours import with_optimum
from cvxsvm.oracle.outputs import Outputs, probes, targets
from cvxsvm.problem import Problem
from cvxsvm.rationals import Array

BALANCED, FITTED = "balanced class weights", "a bound on α for each class"


def closeness(found: Measurement, tol: float) -> float:
    """The error within which a slip matches. A near miss is near many, so ask for far better."""
    return min(tol, found.error / 10)


def _is_match(other: Measurement, found: Measurement, tol: float) -> bool:
    return other.error <= closeness(found, tol) and not wrong_w(other)


def scale_factor(found: Measurement, tol: float) -> float | None:
    """The k > 0 for which the answer's f is k·f*, so that its boundary is the right one."""
    proven, f = found.proven, found.f[found.problem.has_weight]
    centred = proven.f - proven.f.mean()
    if not found.has_intercept or not centred.any():
        return None
    k = float(centred @ (f - f.mean()) / (centred @ centred))  # least squares
    if not (k > 1e-9 and abs(k - 1) > tol):
        return None
    error = proven.row_error(f / k)
    if found.has_w:
        error = max(error, proven.relative(found.w / k - proven.w))
    return k if error <= closeness(found, tol) else None


def is_w_without_y(found: Measurement, tol: float) -> bool:
    """Whether w = Σ α·x, with the answer's α if it has one and the optimum's if not."""
    if found.candidate.w is None:
        return False
    alpha = found.proven.optimum.alpha if found.alpha is None else found.alpha
    slip = alpha @ found.problem.stored_X
    if np.linalg.norm(slip) <= 1e-6 * found.proven.w_unit:  # w = 0 has likelier causes
        return False
    size = min(np.linalg.norm(slip), np.linalg.norm(slip - found.proven.w) / 3)
    return bool(np.linalg.norm(found.w - slip) < tol * size)


def standardized_form(found: Measurement, tol: float) -> str | None:
    """How the answer is written, if it is the optimum for columns of mean 0 and variance 1."""
    problem, candidate = found.problem, found.candidate
    if not problem.kernel.has_coordinates or problem.is_sparse:  # centring would fill it in
        return None
    mean, varies = problem.X.mean(axis=0), np.ptp(problem.X, axis=0) > 0
    for ddof in (0, 1):  # NumPy divides the variance by m, and pandas and R by m − 1
        deviation = np.where(varies, problem.X.std(axis=0, ddof=ddof), 1)
        try:
            other = _variant(problem, f"standardized {ddof}", X=(problem.X - mean) / deviation)
            if found.outputs.decision is not None:  # such a model standardises its input too
                points = probes(problem)
                moved = points._replace(new=(points.new - mean) / deviation)
                other.memo["targets"] = targets(other, moved)
            forms = {"in the standardised columns' units": candidate}
            if candidate.w is not None:
                b = None if candidate.b is None else candidate.b + candidate.w @ mean
                own = Candidate(w=candidate.w * deviation, b=b, alpha=found.alpha)
                forms["in the units of X"] = own
            outputs = Outputs(found.outputs.decision)
            for form, answer in forms.items():
                if _is_match(Measurement(other, answer, outputs), found, tol):
                    return form
        except CvxsvmError:
            return None
    return None


def class_weights(found: Measurement, tol: float) -> tuple[str, Fraction, Fraction] | None:
    """A formula, and its weights on the negative and positive class, that the answer matches."""
    problem = found.problem
    for formula, negative, positive in () if problem.is_hard else _weights_to_try(found):
        if abs(negative / positive - 1) <= tol:  # equal weights are only another C
            continue
        weights = [
            s * (positive if y > 0 else negative)
            for s, y in zip(problem.exact.sample_weight, problem.y)
        ]
        try:
            other = _variant(problem, formula, sample_weight=weights)
            if _is_match(Measurement(other, found.candidate, found.outputs), found, tol):
                return formula, negative, positive
        except CvxsvmError:
            continue
    return None


def _weights_to_try(found: Measurement) -> Iterator[tuple[str, Fraction, Fraction]]:
    problem = found.problem
    negative, positive = (problem.has_weight & (problem.y == sign) for sign in (-1, 1))
    m = int(problem.has_weight.sum())
    yield (
        BALANCED,
        Fraction(m, 2 * int(negative.sum())),
        Fraction(m, 2 * int(positive.sum())),
    )
    if found.alpha is not None and not problem.is_squared:
        shares = [found.alpha[rows] / problem.costs[rows] for rows in (negative, positive)]
        yield FITTED, _cap(shares[0]), _cap(shares[1])


def _cap(shares: Array) -> Fraction:
    """One class's bound on α/(C·s). It shows only where several rows stop at the same value."""
    top = shares.max()
    if top > 1e-9 and (shares >= top * (1 - 1e-6)).sum() > 1:
        return Fraction(f"{top:.6g}")
    return Fraction(1)


def _variant(problem: Problem, name: str, **changes: object) -> Problem:
    """The changed problem, solved. Unless it was fitted to one answer, it is kept for the next."""
    if name == FITTED:
        return with_optimum(problem.replace(**changes))
    if name not in problem.memo:
        problem.memo[name] = with_optimum(problem.replace(**changes))
    return problem.memo[name]
