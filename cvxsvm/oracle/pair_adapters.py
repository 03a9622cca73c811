"""A fitted `SVC` or a LIBSVM model of several classes, as the parts of an answer for each pair."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from cvxsvm.errors import InputError
from cvxsvm.files.models import Model
from cvxsvm.labels import label_key
from cvxsvm.oracle.adapters import Parts, are_equal, kernel_of, model_parts, require_kernel
from cvxsvm.oracle.arrays import real_array, real_rows
from cvxsvm.oracle.matching import spread_by_index, spread_over_rows
from cvxsvm.oracle.relatives import adapters as relatives
from cvxsvm.rationals import Array
from cvxsvm.relatives.base import Relative
from cvxsvm.relatives.one_vs_one import OneVsOne, Pair, naming


def orientations(problem: OneVsOne, classes: Iterable[Any]) -> list[tuple[Pair, int]]:
    """For each pair of a solver's classes in turn: our pair, and −1 if ours is the reverse."""
    theirs = list(classes)
    ours = {label_key(label): label for label in problem.classes}
    if len(theirs) != len(ours) or set(map(label_key, theirs)) != set(ours):
        raise InputError(
            f"The model's classes {[str(label) for label in theirs]} are not the problem's, "
            f"{list(problem.classes)}. Train it on the same labels."
        )
    pairs = combinations([ours[label_key(label)] for label in theirs], 2)
    return [((a, b), 1) if (a, b) in problem.pairs else ((b, a), -1) for a, b in pairs]


def sklearn_pairs(problem: OneVsOne, svc: Any) -> dict[Pair, Parts]:
    """Unpack `dual_coef_`, where a vector's column has an entry for each other class."""
    if not (hasattr(svc, "dual_coef_") and hasattr(svc, "classes_")):
        raise InputError(
            f"This {type(svc).__name__} is not a fitted SVC, which trains one against one. Call "
            "fit first; for a Pipeline, use cvxsvm.audit_estimator."
        )
    pairs = orientations(problem, svc.classes_)
    if svc.kernel in ("linear", "poly", "rbf", "sigmoid"):
        require_kernel(problem.pairs[pairs[0][0]], kernel_of(svc))
    table = real_array(svc.dual_coef_, "dual_coef_")
    vectors = real_rows(svc.support_vectors_, "support_vectors_", problem.is_sparse)
    class_of = np.repeat(np.arange(len(svc.classes_)), svc.n_support_)
    support = _support_rows(problem, svc, vectors, class_of)
    # With two classes alone, scikit-learn makes the second positive.
    flip = -1 if len(pairs) == 1 else 1

    parts = {}
    places = combinations(range(len(svc.classes_)), 2)
    for (i, j), (pair, sign), b in zip(places, pairs, svc.intercept_):
        coef = flip * sign * np.select([class_of == i, class_of == j], [table[j - 1], table[i]])
        binary, used = problem.pairs[pair], np.flatnonzero(coef)
        with naming(pair):
            if support is None:
                full = spread_over_rows(binary, vectors[used], coef[used], signed=True)
            else:
                own = np.searchsorted(problem.rows[pair], support[used])
                full = spread_by_index(binary, own, coef[used])
        parts[pair] = {"dual_coef": full, "b": flip * sign * b}
        if not isinstance(binary, Relative):  # a ν-SVC's α is on another scale
            parts[pair]["alpha"] = full * binary.y + 0.0
    return parts


def model_pairs(
    problem: OneVsOne, models: list[Model] | dict[str, Any], index_base: int
) -> dict[Pair, Parts]:
    """`models` are those of one file, in its own order of the classes."""
    if isinstance(models, dict):
        raise InputError("An answer for several classes must be a LIBSVM model file, not JSON.")
    pairs = orientations(problem, dict.fromkeys(label for m in models for label in m.labels))
    parts = {}
    for model, (pair, _) in zip(models, pairs):
        with naming(pair):
            own = model if model.kernel.has_coordinates else _renumbered(model, problem.rows[pair])
            binary = problem.pairs[pair]
            if isinstance(binary, Relative):
                parts[pair] = relatives.model_parts(binary, own, index_base)
            else:
                parts[pair] = model_parts(binary, own, index_base, maybe_on_y=False)
    return parts


def _support_rows(problem: OneVsOne, svc: Any, vectors: Array, class_of: Array) -> Array | None:
    """The rows of X that `support_` means, or None if it does not fit these rows."""
    place = {label_key(label): k for k, label in enumerate(problem.classes)}
    ranks = np.array([place[label_key(label)] for label in svc.classes_])[class_of]
    index = svc.support_
    # SVC numbers the rows that are left once those of weight 0 are dropped.
    for rows in (np.flatnonzero(problem.sample_weight > 0), np.arange(len(problem.y))):
        if (
            index.max(initial=0) < len(rows)
            and np.array_equal(problem.y[rows[index]], ranks)
            and (vectors.size == 0 or are_equal(problem.points.stored[rows[index]], vectors))
        ):
            return rows[index]
    if vectors.size == 0:
        raise InputError("support_ does not fit y. Give the labels that fit was given.")
    return None


def _renumbered(model: Model, rows: Array) -> Model:
    """Under a precomputed kernel a vector is its row's serial number: count the pair's rows."""
    serial = {row + 1.0: k + 1.0 for k, row in enumerate(rows.tolist())}
    numbers = [vector.get(0, 0) for vector in model.vectors or []]
    if strangers := [number for number in numbers if number not in serial]:
        raise InputError(
            f"The model's row {strangers[0]:g} is of neither class. Give the data that it was "
            "trained on."
        )
    return replace(model, vectors=[{0: serial[number]} for number in numbers])
