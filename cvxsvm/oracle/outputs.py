"""What a candidate's `decision` and `predict` give, on the training rows and on new points."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cvxsvm.errors import InputError
from cvxsvm.labels import label_key
from cvxsvm.oracle.candidate import Candidate
from cvxsvm.oracle.scales import yardstick
from cvxsvm.problem import Problem
from cvxsvm.rationals import Array

NEW_POINTS = 200


class Probes(NamedTuple):
    """The training rows that play a part, then new points, each between two of those rows.

    They are scipy matrices if the problem is sparse.
    """

    rows: Array
    new: Array
    ends: Array  # for each new point, the positions in `rows` of its two rows


class Outputs(NamedTuple):
    """One value a probe. Each function is called once, since a model may be refitted later."""

    decision: Array | None = None
    signs: Array | None = None
    ambiguous: bool = False  # whether `predict` could mean the opposite signs


def probes(problem: Problem) -> Probes:
    """The same points every time. Each joins the two classes, so many are near the boundary."""
    rows, y = problem.stored_X[problem.has_weight], problem.y[problem.has_weight]
    rng = np.random.default_rng(0)
    ends = np.array([rng.choice(np.flatnonzero(y == s), NEW_POINTS) for s in (y[0], -y[0])])
    if problem.is_sparse:
        first, difference = rows[ends[0]], rows[ends[1]] - rows[ends[0]]
        difference.data *= rng.integers(0, 65, difference.size) / 64
        return Probes(rows, first + difference, ends)
    # A share for each feature takes a point out of the span of the rows, where w can be wrong
    # unseen. A row of a precomputed kernel belongs to a point only if it is mixed as a whole.
    width = rows.shape[1] if problem.kernel.has_coordinates else 1
    share = rng.integers(0, 65, (NEW_POINTS, width)) / 64
    first, second = rows[ends]
    return Probes(rows, first + share * (second - first), ends)


def targets(problem: Problem, points: Probes | None = None) -> tuple[Array, Array]:
    """f* at each probe, and the unit in which a miss is measured there."""
    if points is None:
        if "targets" not in problem.memo:
            problem.memo["targets"] = targets(problem, probes(problem))
        return problem.memo["targets"]
    proven = yardstick(problem)
    f = proven.optimum.decision_function(points.new) + proven.b_shift
    # Between two far rows f* may be 0, but an error that is allowed at both carries over to it.
    units = np.maximum(np.abs(f), proven.row_units[points.ends].max(axis=0))
    return np.concatenate([proven.f, f]), np.concatenate([proven.row_units, units])


def outputs_of(problem: Problem, candidate: Candidate) -> Outputs:
    decision = None
    if candidate.decision is not None:
        values = _call(candidate.decision, "decision", problem)
        if values.dtype.kind not in "iuf":
            raise InputError("decision must give real numbers. Pass labels as predict instead.")
        decision = values.astype(float)
    if candidate.predict is None:
        return Outputs(decision)
    readings = as_signs(_call(candidate.predict, "predict", problem), problem.classes)
    f = targets(problem)[0]
    nearest = max(readings, key=lambda signs: signs @ f)
    return Outputs(decision, nearest, not np.array_equal(readings[0], readings[-1]))


def _call(function: Callable[[Array], object], name: str, problem: Problem) -> Array:
    points, values = probes(problem), []
    for X in (points.rows, points.new):
        value, m = np.asarray(function(X)), X.shape[0]
        if value.shape not in [(m,), (m, 1), (1, m)]:
            raise InputError(
                f"{name} gave an array of shape {value.shape} for {m:,} rows. It must give "
                "one value for each row that it is passed."
            )
        values.append(value.ravel())
    return np.concatenate(values)


def as_signs(labels: Array, classes: tuple[object, object]) -> list[Array]:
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


def label_limits(signs: Array, f: Array) -> tuple[Array, Array]:
    """The least and greatest shift of b with which f* would give each label."""
    return np.where(signs >= 0, -f, -np.inf), np.where(signs <= 0, -f, np.inf)
