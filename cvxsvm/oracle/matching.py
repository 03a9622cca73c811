"""Finding the training rows that a list of support vectors stands for."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import numpy as np

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.rationals import Array, frozen, rational, to_float
from cvxsvm.core.sparse_rationals import SparseRationals
from cvxsvm.models.model import Classifier, Model
from cvxsvm.models.regression import Regression

ROUNDING = 2e-7  # LIBSVM writes 8 digits, and float32 keeps about as many


def spread_by_index(problem: Model, indices: Any, values: Array) -> Array:
    """One coefficient for each training row, from those at `indices`: from 0, or a mask."""
    m = problem.shape[0]
    index = real_vector(indices, "indices")
    if np.asarray(indices).dtype == bool and len(index) == m:
        index = np.flatnonzero(index)
    if not np.isin(index, np.arange(m)).all():
        raise InputError(f"indices must be whole numbers from 0 to {m - 1}, or a mask of {m}.")
    if len(index) != len(values):
        raise InputError(
            f"There are {len(index)} indices but {len(values)} coefficients. Give one each."
        )
    return np.bincount(index.astype(int), values, m)


def by_point(problem: Model, vectors: Array, values: Array) -> list[tuple[Array, list[float]]]:
    """For each point that the vectors name: the training rows equal to it, and the values given."""
    m, d = problem.shape
    size = math.prod(vectors.shape)
    if size != len(values) * d or (vectors.ndim == 2 and vectors.shape[1] != d):
        raise InputError(
            f"rows has shape {vectors.shape}. Give one row of {d} features for each of the "
            f"{len(values)} coefficients."
        )
    entries = vectors.data if hasattr(vectors, "tocsr") else vectors
    if not (np.isfinite(entries).all() and np.isfinite(values).all()):
        return [(np.array([i]), [math.nan]) for i in range(m)]
    vectors = vectors.reshape(len(values), d)
    if problem.is_sparse:
        point_of, nearest = _match_sparse(problem.stored_X, vectors)
    else:
        point_of, nearest = _match_dense(problem.X, vectors)
    copies, given = defaultdict(list), defaultdict(list)
    for i, point in enumerate(point_of.tolist()):
        copies[point].append(i)
    for point, value in zip(nearest.tolist(), values):
        given[point].append(value)
    return [
        (np.array([i for i in copies[point] if problem.has_weight[i]] or copies[point]), found)
        for point, found in given.items()
    ]


def spread_over_rows(problem: Model, vectors: Array, values: Array, signed: bool) -> Array:
    """One coefficient for each training row, where equal rows cannot be told apart."""
    if isinstance(problem, Classifier):
        return _share_by_weight(problem, vectors, values, signed)
    return _fill_in_order(problem, vectors, values)


def _fill_in_order(problem: Model, vectors: Array, values: Array) -> Array:
    """As at an optimum, positive coefficients fill equal rows from the highest target down.

    Negative ones go from the lowest up. What does not fit stays on the last, outside its box.
    """
    t, upper = np.zeros(problem.shape[0]), problem.sample_weight
    if isinstance(problem, Regression):
        t, upper = problem.t, problem.C * upper
    if not (np.isfinite(vectors).all() and np.isfinite(values).all()):
        return np.full(len(t), np.nan)
    full = np.zeros(len(t))
    for rows, found in by_point(problem, vectors, values):
        for sign in (1, -1):
            order = rows[np.argsort(-sign * t[rows], kind="stable")]
            total = sum(sign * value for value in found if sign * value > 0)
            filled = np.append(np.minimum(np.cumsum(upper[order])[:-1], total), total)
            full[order] += sign * np.diff(filled, prepend=0)
    return full


def _share_by_weight(problem: Classifier, vectors: Array, values: Array, signed: bool) -> Array:
    """Equal rows of a class share their coefficient by weight."""
    full = np.zeros(len(problem.y))
    for rows, found in by_point(problem, vectors, values):
        labels = problem.y[rows]
        if len(set(labels)) == 1:
            shares = [(rows, sum(found))]
        elif signed:
            shares = [(rows[labels == y], sum(v for v in found if v * y > 0)) for y in (1, -1)]
        elif len(found) == len(rows) and np.ptp(found) <= 1e-6 * np.abs(found).max():
            shares = [(rows[[k]], v) for k, v in enumerate(found)]
        else:
            raise InputError(
                f"Rows {rows.tolist()} are one point under both labels, so rows and alpha do not "
                "say which is meant. Give indices, or the signed dual_coef."
            )
        for some, total in shares:
            weights = problem.sample_weight[some] + ~problem.has_weight[some]
            full[some] = total * (weights / weights.sum())
    return full


def _match_dense(X: Array, vectors: Array) -> tuple[Array, Array]:
    """A number for each row of X, the same for equal rows; and that of each vector's row."""
    points, point_of = np.unique(X, axis=0, return_inverse=True)
    return point_of.ravel(), _nearest(points, vectors, np.arange(len(vectors)))


def _match_sparse(X: Array, vectors: Array) -> tuple[Array, Array]:
    """`_match_dense`, among the rows that have entries in the same columns as the vector."""
    ours, theirs = _by_pattern(X), _by_pattern(vectors)
    point_of, nearest = np.arange(X.shape[0]), np.zeros(vectors.shape[0], dtype=int)
    for pattern, given in theirs.items():
        numbers, rows = np.array(list(given)), np.array(list(ours[pattern]))
        if len(rows) == 0:
            raise _stranger(numbers[0])
        points, first, same = np.unique(
            list(ours[pattern].values()), axis=0, return_index=True, return_inverse=True
        )
        point_of[rows] = rows[first[same.ravel()]]
        nearest[numbers] = rows[first[_nearest(points, np.array(list(given.values())), numbers)]]
    return point_of, nearest


def _by_pattern(matrix: Array) -> dict[bytes, dict[int, Array]]:
    """Each row's entries, filed by their columns. A 0 is appended, so that none is empty."""
    from scipy.sparse import csr_array

    rows = csr_array(matrix).sorted_indices()
    rows.eliminate_zeros()
    found: dict[bytes, dict[int, Array]] = defaultdict(dict)
    for i, (start, end) in enumerate(zip(rows.indptr, rows.indptr[1:])):
        found[rows.indices[start:end].astype(int).tobytes()][i] = np.append(rows.data[start:end], 0)
    return found


def _stranger(number: int) -> InputError:
    return InputError(
        f"Support vector {number} is not a row of X. Give the data that the solver was trained "
        "on, scaled as it was then."
    )


def _nearest(points: Array, vectors: Array, numbers: Array) -> Array:
    """The index of each vector's point. Errors call the vectors by their `numbers`."""
    from scipy.spatial import KDTree

    size = np.abs(points).max(axis=0)
    size[size == 0] = 1
    distance, index = KDTree(points / size).query(vectors / size, k=2, p=np.inf)
    if (stranger := distance[:, 0] > ROUNDING).any():
        raise _stranger(numbers[stranger.argmax()])
    for k in np.flatnonzero(distance[:, 1] <= ROUNDING):
        apart = np.abs(points[index[k, 0]] - points[index[k, 1]])
        if (
            distance[k, 1] < 2 * distance[k, 0]
            and apart.max() > 1e-4 * np.ptp(points, axis=0).max()
        ):
            raise InputError(
                f"Support vector {numbers[k]} has too few digits to tell which row it is. Give "
                "indices, or centre the data."
            )
    return index[:, 0]


# A solver's numbers as float64 arrays. NaN and infinity are kept, and fail the audit.


def real_array(values: Any, name: str) -> Array:
    """`name` is what errors call the values.

    >>> real_array([["1/2", 3]], "rows")
    array([[0.5, 3. ]])
    """
    try:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        if array.dtype.kind in "UO":
            array = np.asarray(np.frompyfunc(_read_text, 1, 1)(array))
        return array.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold real numbers in a regular shape: {error}.") from None


def real_rows(values: Any, name: str, sparse: bool) -> Array:
    """`real_array`, but if `sparse` is set, a scipy matrix stays one."""
    if sparse and hasattr(values, "tocsr"):
        return SparseRationals.from_scipy(values, name).stored
    return real_array(values, name)


def real_vector(values: Any, name: str) -> Array:
    """A number, a row or a column, as a read-only vector."""
    array = real_array(values, name)
    if np.squeeze(array).ndim > 1 and array.size:
        raise InputError(f"{name} has shape {array.shape}. Give one vector, for two classes.")
    return frozen(array.ravel())


def _read_text(value: Any) -> Any:
    """Text such as "1/2", "0.5" or "nan" as a float."""
    if not isinstance(value, str):
        return value
    return to_float(rational(value)) if "/" in value else float(str(value))
