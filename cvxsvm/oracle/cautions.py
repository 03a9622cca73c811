"""When a pass says less than it seems to."""

from __future__ import annotations

import numpy as np

from cvxsvm.core.rationals import Array
from cvxsvm.oracle.measure import Measurement, SVMMeasurement, label_limits


def caution(found: Measurement, tol: float) -> str | None:
    """For a candidate that passed."""
    if fault := _hidden_fault(found):
        return f"Caution: {fault}"
    if found.candidate.remark:
        return f"Caution: {found.candidate.remark} It passes here, but may not on other data."
    if found.candidate.declared:
        return (
            f"Caution: it passes, yet it is {found.candidate.declared}, which minimises another "
            "objective. It is near the optimum of this problem, but need not be on others."
        )
    if found.candidate.samples and found.has_only_labels:
        return "Caution: only labels at a few points were judged. Give decision too."
    if (
        not (found.has_w or found.outputs.values or found.candidate.samples)
        and found.outputs.signs is None
    ):
        return "Caution: only b was judged. Give w or α too."
    if found.outputs.ambiguous:
        return (
            "Caution: what predict gave means one class as a label and the other as a sign. The "
            "reading nearer the optimum was judged, so swapped classes would pass. Pose the "
            "problem with labels that are ±1 in their usual order, or are not numbers."
        )
    return _says_little_of_labels(found, tol) if found.has_only_labels else None


def _says_little_of_labels(found: Measurement, tol: float) -> str | None:
    """Whether a predict that always gives one label would have passed too."""
    labels, n = getattr(found.problem, "classes", (-1, 1)), len(found.probes.f)
    passing = [
        label
        for label, sign in zip(labels, (-1, 1))
        if found.optimal.errors(*label_limits(np.full(n, sign)), found.probes).max() <= tol
    ]
    if len(passing) == 2:
        return "Caution: f* is nowhere clear of 0, so labels say little. Give decision too."
    return constant_label(passing[0]) if passing else None


def constant_label(label: object) -> str:
    return f"Caution: a predict that always gives {label} would pass here. Give decision too."


def _hidden_fault(found: Measurement) -> str | None:
    """A fault that the model's measure of error is too lenient to see."""
    fault = wrong_w(found)
    if isinstance(found, SVMMeasurement):
        fault = fault or _wrong_f(found) or _wrong_labels(found)
    elif not np.isfinite(found.optimal.edges).all():
        return "the optimal ρ has no upper limit here, so very different f all pass."
    return fault and (
        f"it passes, yet {fault}. A tiny w or a large tol makes the error lenient here, so use a "
        "smaller tol."
    )


def wrong_w(found: Measurement) -> str | None:
    """How w is more than half wrong, if it is. It can be, and yet pass, where w* is tiny."""
    best, functions = found.optimal.f, list(found.outputs.values.values())
    if isinstance(found, SVMMeasurement):
        length = found.relative(found.optimal.w)
        if length and found.w_error > length / 2:
            return f"its w is off by {found.w_error / length:.0%} of the optimal w's length"
    elif found.problem.divides_by_rho and np.ptp(found.optimal.edges, axis=1).any():
        return None  # Each optimal ρ gives f another slope.
    else:
        functions.append(found.f[found.rows])
    for values in functions:  # How f varies over the rows shows w, whatever b is.
        miss, spread = np.ptp(values[: len(best)] - best), np.ptp(best)
        if miss > spread / 2 and spread > 1e-12 * found.optimal.unit:  # f* is not just rounding
            return f"the variation of its f over the rows is off by {miss / spread:.0%}"
    return None


def _wrong_f(found: Measurement) -> str | None:
    best, miss = found.optimal.f, found.optimal.misses(found.f)
    near = np.abs(miss[np.abs(best) <= 1.001]).max(initial=0)
    if near > 0.25:
        return f"f is off by {near:.2g} near the boundary, where the margin is 1"
    return _crossed(best * (best + miss) < 0)


def _wrong_labels(found: Measurement) -> str | None:
    if found.outputs.signs is None:
        return None
    limits = label_limits(found.outputs.signs[: len(found.rows)])
    return _crossed(found.optimal.errors(*limits) > 1e-12)


def _crossed(is_crossed: Array) -> str | None:
    crossed, rows = int(is_crossed.sum()), len(is_crossed)
    if crossed > max(1, rows / 10):
        return f"it puts {crossed:,} of {rows:,} rows on the other side"
    return None
