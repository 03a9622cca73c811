"""When a pass says less than it seems to."""

from __future__ import annotations

import numpy as np

from cvxsvm.oracle.measure import Measurement
from cvxsvm.oracle.outputs import label_limits, targets
from cvxsvm.rationals import Array


def caution(found: Measurement, tol: float) -> str | None:
    """For a candidate that passed."""
    if fault := wrong_w(found) or _wrong_f(found) or _wrong_labels(found):
        return (
            f"Caution: it passes, yet {fault}. A tiny w or a large tol makes the error lenient "
            "here, so use a smaller tol."
        )
    if found.candidate.declared:
        return (
            f"Caution: it passes, yet it is {found.candidate.declared}, which minimises another "
            "objective. It is near the optimum of this problem, but need not be on others."
        )
    if not found.has_w and found.outputs.decision is None and found.outputs.signs is None:
        return "Caution: only b was judged. Give w or α too."
    if found.outputs.ambiguous:
        return (
            "Caution: what predict gave means one class as a label and the other as a sign. The "
            "reading nearer the optimum was judged, so swapped classes would pass. Pose the "
            "problem with labels that are ±1 in their usual order, or are not numbers."
        )
    if found.has_only_labels:
        f, units = targets(found.problem)
        if (np.abs(f) <= tol * units + found.proven.b_room).all():
            return "Caution: f* is nowhere clear of 0, so labels say little. Give decision too."
    return None


def constant_label(label: object) -> str:
    return f"Caution: a predict that always gives {label} would pass here. Give decision too."


def wrong_w(found: Measurement) -> str | None:
    """How w is more than half wrong, if it is. It can be, and yet pass, where w* is tiny."""
    proven = found.proven
    length = proven.relative(proven.w)
    if length and found.w_error > length / 2:
        return f"its w is off by {found.w_error / length:.0%} of the optimal w's length"
    if found.outputs.decision is not None and (spread := np.ptp(proven.f)):
        # A black box has no w, but how f varies over the rows does not depend on b.
        miss = np.ptp(found.outputs.decision[: len(proven.f)] - proven.f)
        if miss > spread / 2:
            return f"the variation of its f over the rows is off by {miss / spread:.0%}"
    return None


def _wrong_f(found: Measurement) -> str | None:
    proven = found.proven
    miss = proven.misses(found.f)
    near = np.abs(miss[np.abs(proven.f) <= 1.001]).max(initial=0)
    if near > 0.25:
        return f"f is off by {near:.2g} near the boundary, where the margin is 1"
    return _crossed(proven.f * (proven.f + miss) < 0)


def _wrong_labels(found: Measurement) -> str | None:
    if found.outputs.signs is None:
        return None
    proven = found.proven
    limits = label_limits(found.outputs.signs[: len(proven.f)], proven.f)
    return _crossed(proven.shortfalls(*limits, proven.row_units) > 1e-12)


def _crossed(is_crossed: Array) -> str | None:
    crossed, rows = int(is_crossed.sum()), len(is_crossed)
    if crossed > max(1, rows / 10):
        return f"it puts {crossed:,} of {rows:,} rows on the other side"
    return None
