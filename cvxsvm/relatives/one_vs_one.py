"""Several classes, one against one as in LIBSVM: an ordinary problem for each pair, and a vote."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import combinations
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from cvxsvm import labels, limits
from cvxsvm.errors import CvxsvmError, InputError
from cvxsvm.immutable import Frozen, Immutable
from cvxsvm.inputs import checked_kernel, checked_points, checked_weights, is_infinite, stored_for
from cvxsvm.kernels import Kernel, Linear
from cvxsvm.optimum import new_points
from cvxsvm.problem import Problem
from cvxsvm.rationals import Array, Number, Rationals, positive_number
from cvxsvm.relatives.base import checked_nu
from cvxsvm.relatives.nu_svc import NuSVC
from cvxsvm.sparse_rationals import SparseRationals
from cvxsvm.tables import Block, Shown, Table, count, show

Pair = tuple[Any, Any]  # two labels; the pair's f is positive for the first


class OneVsOne(Frozen, Immutable, Shown):
    """Two or more classes. `pairs[a, b]` is the `Problem` on the rows of a and b, with a positive.

    `classes` are in ascending order, and the pairs in LIBSVM's: (0, 1), (0, 2), …, (1, 2), ….
    `y` has each row's place in `classes`, and `rows[a, b]` the rows of X that a pair has.
    `gamma="scale"` is fixed once, on all the rows.

    >>> from cvxsvm import solve
    >>> problem = OneVsOne([[0], [2], [4]], ["a", "b", "c"])
    >>> list(problem.pairs), problem.rows["a", "c"]
    ([('a', 'b'), ('a', 'c'), ('b', 'c')], array([0, 2]))
    >>> solve(problem).predict([[0.5], [2.5], [9]]).tolist()
    ['a', 'b', 'c']
    """

    model: ClassVar[str] = "one_vs_one"
    points: Rationals
    y: Array
    classes: tuple[Any, ...]
    kernel: Kernel
    weights: Rationals
    feature_names: tuple[str, ...] | None
    pairs: Mapping[Pair, Any]  # each a Problem, or after `from_nu` a NuSVC
    rows: Mapping[Pair, Array]

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        C: Number = 1,
        *,
        kernel: Kernel = Linear(),  # noqa: B008 (kernels are immutable)
        sample_weight: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> None:
        exact_C = math.inf if is_infinite(C) else positive_number(C, "C")
        self._split(partial(Problem, C=exact_C), X, y, kernel, sample_weight, feature_names)

    @classmethod
    def from_nu(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        nu: Number = 0.5,
        *,
        kernel: Kernel = Linear(),  # noqa: B008 (kernels are immutable)
        sample_weight: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> Self:
        """The same with a `NuSVC` for each pair.

        >>> OneVsOne.from_nu([[0], [2], [4]], ["a", "b", "c"], nu=0.25).pairs["a", "c"].nu
        0.25
        """
        problem = cls.__new__(cls)
        pose = partial(NuSVC, nu=checked_nu(nu))
        problem._split(pose, X, y, kernel, sample_weight, feature_names)
        return problem

    def _split(
        self,
        pose: Callable[..., Problem | NuSVC],
        X: ArrayLike,
        y: ArrayLike,
        kernel: Kernel,
        sample_weight: ArrayLike | None,
        feature_names: Sequence[str] | None,
    ) -> None:
        points = stored_for(kernel, checked_points(X))
        rank, classes = labels.ranks(y)
        if len(rank) != len(points):
            raise InputError(
                f"X has {count(len(points), 'row')} but y has {count(len(rank), 'label')}. "
                "Their lengths must match."
            )
        fix = "Each pair is a problem to solve. Use fewer classes, or SVR if y is a quantity."
        limits.require(len(classes), limits.CLASSES, "classes", fix)
        if getattr(kernel, "has_coordinates", False):  # each row is copied into each of its pairs
            cells = (len(classes) - 1) * points.stored.size
            limits.require(cells, limits.CELLS, "cells in all the pairs", "Use fewer rows.")
        weights = class_checked_weights(sample_weight, rank, classes)
        kernel = checked_kernel(kernel, points)
        names = getattr(X, "columns", None) if feature_names is None else feature_names

        given, pairs, rows_of = labels.label_array(classes)[rank], {}, {}
        for (i, first), (j, second) in combinations(enumerate(classes), 2):
            rows = rows_of[first, second] = np.flatnonzero((rank == i) | (rank == j))
            with naming((first, second)):
                pairs[first, second] = pose(
                    kernel.take(points, rows),
                    given[rows],
                    kernel=kernel,
                    sample_weight=weights[rows],
                    positive=first,
                    feature_names=names if kernel.has_coordinates else None,
                )
        state = {
            "points": points,
            "y": rank,
            "classes": classes,
            "kernel": kernel,
            "weights": weights,
            "feature_names": None if names is None else tuple(map(str, names)),
            "pairs": pairs,
            "rows": rows_of,
        }
        self.__setstate__(state)

    def replace(self, **changes: Any) -> OneVsOne:
        """This problem with some of the constructor's arguments changed, such as `C=10`."""
        first = next(iter(self.pairs.values()))
        arguments: dict[str, Any] = {
            "X": self.points,
            "y": self.labels,
            "kernel": self.kernel,
            "sample_weight": self.weights,
            "feature_names": None if "X" in changes else self.feature_names,
        }
        if isinstance(first, NuSVC):
            arguments["nu"] = first.exact.nu
            return self.from_nu(**arguments | changes)
        arguments["C"] = first.exact.C
        return OneVsOne(**arguments | changes)

    @property
    def labels(self) -> Array:
        """y as it was given."""
        return labels.label_array(self.classes)[self.y]

    @property
    def sample_weight(self) -> Array:
        return self.weights.floats

    @property
    def X(self) -> Array:
        return self.points.floats

    @property
    def shape(self) -> tuple[int, int]:
        m, d = self.points.shape
        return m, d

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.points, SparseRationals)

    def new_points(self, X: ArrayLike | Rationals) -> dict[Pair, Rationals]:
        """X as each pair takes it: of a precomputed kernel, only the columns of its own rows."""
        points = new_points(self, X)  # type: ignore[arg-type]
        if not self.kernel.has_coordinates:
            return {pair: points[:, rows] for pair, rows in self.rows.items()}
        return {pair: points if p.is_sparse else points.dense() for pair, p in self.pairs.items()}

    def facts(self) -> list[tuple[str, str]]:
        """The problem in three lines, for the head of a report."""
        m, d = self.shape
        sizes = (f"{label} ({n:,})" for label, n in zip(self.classes, np.bincount(self.y)))
        first = next(iter(self.pairs.values()))
        if isinstance(first, NuSVC):
            price = f"ν = {show(first.exact.nu)}"
        else:
            price = "hard margin (C = ∞)" if first.is_hard else f"C = {show(first.exact.C)}"
        parts = [f"one against one, {count(len(self.pairs), 'pair')}", price]
        parts.append(self.kernel.describe())
        if (self.sample_weight != 1).any():
            parts.append("weighted rows")
        return [
            ("data", f"{count(m, 'row')}, {count(d, 'feature')}"),
            ("classes", ", ".join(sizes)),
            ("problem", "; ".join(parts)),
        ]

    def blocks(self) -> list[Block]:
        return [Table(self.facts())]


@contextmanager
def naming(pair: Pair) -> Iterator[None]:
    """Put the pair's name before any error of ours."""
    try:
        yield
    except CvxsvmError as error:
        error.args = (f"In the problem of {pair_name(pair)}: {error}",)
        raise


def pair_name(pair: Pair) -> str:
    return f"{pair[0]} against {pair[1]}"


def pair_dict(problem: OneVsOne, pair: Pair) -> dict[str, Any]:
    return {"positive": str(pair[0]), "negative": str(pair[1]), "rows": problem.rows[pair].tolist()}


def class_checked_weights(given: Any, rank: Array, classes: Sequence[Any]) -> Rationals:
    """The weights of all the rows, if each class has some."""
    weights = checked_weights(given, rank, ())  # type: ignore[arg-type]
    totals = np.bincount(rank, weights.floats > 0)
    if not totals.all():
        raise InputError(
            f"The class {classes[int(totals.argmin())]!r} has no weight: sample_weight is zero "
            "on all its rows. Give one of them a positive weight."
        )
    return weights
