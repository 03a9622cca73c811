"""When a relative's pass says less than it seems to."""

from __future__ import annotations

import numpy as np

from cvxsvm.oracle.cautions import constant_label
from cvxsvm.oracle.relatives.measure import Measurement
from cvxsvm.oracle.relatives.optima import Optima
from cvxsvm.rationals import Array
from cvxsvm.relatives import NuSVC
from cvxsvm.relatives.regression import Regression


def caution(found: Measurement, tol: float) -> str | None:
    """For a candidate that passed."""
    optima = found.optima
    if not np.isfinite(optima.edges).all():
        return "Caution: the optimal ρ has no upper limit here, so very different f all pass."
    if not found.values:
        return _says_little_of_labels(optima, tol)
    for name, f in found.values.items():
        best = optima.f[: len(f)]
        if 0 < np.ptp(best) < min(2 * np.ptp(f - best), 4 * tol * optima.unit):
            return "Caution: f* is nearly constant, and this f does not vary as it does."
        if not found.lacks_b(name) and _misses_most_targets(optima, f, tol):
            return (
                "Caution: it passes, yet it misses most targets by over twice what f* does. A few "
                "far targets make the error lenient here, so use a smaller tol."
            )
    return None


def _says_little_of_labels(optima: Optima, tol: float) -> str | None:
    if np.abs(optima.f / optima.units).max() <= tol:
        return "Caution: f* is nowhere clear of 0, so any labels would pass."
    negative, positive = optima.problem.classes if isinstance(optima.problem, NuSVC) else (-1, 1)
    zero, infinite = np.zeros(len(optima.f)), np.full(len(optima.f), np.inf)
    for label, low, high in ((positive, zero, infinite), (negative, -infinite, zero)):
        if optima.errors(low, high).max() <= tol:
            return constant_label(label)
    return None


def _misses_most_targets(optima: Optima, f: Array, tol: float) -> bool:
    """Where most targets are equal, the few others set the unit of the error."""
    problem = optima.problem
    if not isinstance(problem, Regression):
        return False
    t = problem.t[optima.rows]
    given, best = (np.median(np.abs(t - values[: len(t)])) for values in (f, optima.f))
    b_room = np.abs(optima.shifts).max()
    return bool(given > 2 * (best + b_room) + tol * optima.unit / 10)
