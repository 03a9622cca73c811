"""Several classes as problems of two: one against one as in LIBSVM, or one against the rest."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from cvxsvm.core import labels, limits
from cvxsvm.core.exceptions import CvxsvmError, InputError, NotSeparableError
from cvxsvm.core.immutable import FrozenDict, pickled_as_part_of
from cvxsvm.core.rationals import Array, Number, Rationals, frozen, positive_number
from cvxsvm.core.result import Block, Result, Table
from cvxsvm.core.text import count, show
from cvxsvm.models.data import Data
from cvxsvm.models.inputs import checked_C, checked_nu, require_weight_in_each_class
from cvxsvm.models.nu_svc import NuSVC
from cvxsvm.models.optimum import Optimum
from cvxsvm.models.svm import Problem
from cvxsvm.solver.kernels import Kernel, Linear

REST = "rest"  # the second of a pair, in one against the rest
PROOFS = ("numerical", "enclosure", "exact")  # from the weakest
Pair = tuple[Any, Any]  # two labels; the pair's f is positive for the first


class Multiclass(Data, ABC):
    """`pairs[a, b]` is a problem of two classes on the `rows[a, b]` of X, with a positive.

    `classes` are in ascending order, and `y` has each row's place among them.
    """

    keeps_sparse_rows = True

    y: Array
    classes: tuple[Any, ...]
    pairs: Mapping[Pair, Any]  # each a Problem, or a NuSVC
    rows: Mapping[Pair, Array]

    def _take_classes(self, y: ArrayLike) -> None:
        rank, classes = labels.ranks(y)
        self._require_one_a_row(len(rank), "y", "label")
        fix = "Each is a problem to solve. Use fewer classes, or SVR if y is a quantity."
        limits.require(len(classes), limits.CLASSES, "classes", fix)
        if self.kernel.has_coordinates:  # Each row is copied into each of its pairs.
            cells = (len(classes) - 1) * self.stored_X.size
            limits.require(cells, limits.CELLS, "cells in all the pairs", "Use fewer rows.")
        require_weight_in_each_class(self.exact.weights, rank, classes)
        vars(self).update(y=rank, classes=classes)

    @abstractmethod
    def contenders(self, low: Array, high: Array) -> Array:
        """For each point and class: whether it can win, if each pair's f is in these bounds."""

    @property
    def labels(self) -> Array:
        """y as it was given."""
        return labels.label_array(self.classes)[self.y]

    def columns(self) -> dict[str, Any]:
        return {"y": self.labels} | super().columns()

    def solve(self) -> MulticlassOptimum:
        """Each pair's proven optimum."""
        optima = {}
        for pair, binary in self.pairs.items():
            try:
                with naming(pair):
                    optima[pair] = binary.solve()
            except NotSeparableError as error:
                rows = [int(row) for row, weight in zip(self.rows[pair], error.weights) if weight]
                error.args = (f"{error} The pair counts its own rows: in X they are {show(rows)}.",)
                raise
        return self.optimum_of(optima)

    def solved(self) -> MulticlassOptimum:
        """`solve`, done once for each problem object."""
        return self.optimum_of({pair: binary.solved() for pair, binary in self.pairs.items()})

    @abstractmethod
    def optimum_of(self, optima: Mapping[Pair, Any]) -> MulticlassOptimum: ...

    def points_by_pair(self, X: ArrayLike | Rationals) -> dict[Pair, Rationals]:
        """X as each pair takes it: of a precomputed kernel, only the columns of its own rows."""
        points = self.new_points(X)
        if not self.kernel.has_coordinates:
            return {pair: points[:, rows] for pair, rows in self.rows.items()}
        return {pair: points if p.is_sparse else points.dense() for pair, p in self.pairs.items()}

    def pair_dicts(self, results: Mapping[Pair, Result]) -> list[dict[str, Any]]:
        """Each pair's result as plain data, with its classes and its rows."""
        return [
            {"positive": str(pair[0]), "negative": str(pair[1]), "rows": self.rows[pair].tolist()}
            | result.to_dict()
            for pair, result in results.items()
        ]

    def known_outputs(self) -> dict[str, Array]:
        return {"label": self.labels.astype(str)}

    def describe_classes(self) -> str:
        return ", ".join(f"{label} ({n:,})" for label, n in zip(self.classes, np.bincount(self.y)))

    def describe(self) -> list[str]:
        is_hard = self.numbers().get("C") == np.inf
        price = "hard margin (C = ∞)" if is_hard else self.describe_numbers()
        settings = next(iter(self.pairs.values())).describe_settings()
        return [f"{self.title}, {count(len(self.pairs), 'pair')}", price, *settings]


@pickled_as_part_of("cvxsvm.relatives")
class OneVsOne(Multiclass):
    """Two or more classes. `pairs[a, b]` is the `Problem` on the rows of a and b, with a positive.

    The pairs are in LIBSVM's order: (0, 1), (0, 2), …, (1, 2), ….
    `gamma="scale"` is fixed once, on all the rows.

    Args:
        X: The points, one a row.
        y: The labels.
        C: The price of slack.
        kernel: `Linear()`, `Polynomial()`, `RBF()` or `Precomputed()`.
        sample_weight: Each row's weight s_i.
        feature_names: The columns' names, for reports.

    >>> from cvxsvm import solve
    >>> problem = OneVsOne([[0], [2], [4]], ["a", "b", "c"])
    >>> list(problem.pairs), problem.rows["a", "c"]
    ([('a', 'b'), ('a', 'c'), ('b', 'c')], array([0, 2]))
    >>> solve(problem).predict([[0.5], [2.5], [9]]).tolist()
    ['a', 'b', 'c']
    """

    model, title = "one_vs_one", "one against one"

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
        options = {"kernel": kernel, "sample_weight": sample_weight, "feature_names": feature_names}
        self._pose(X=X, y=y, C=C, **options)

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
        options = {"kernel": kernel, "sample_weight": sample_weight, "feature_names": feature_names}
        problem._pose(X=X, y=y, nu=nu, **options)
        return problem

    def _pose(self, **arguments: Any) -> None:
        X, y, kernel = arguments.pop("X"), arguments.pop("y"), arguments.pop("kernel")
        weights, names = arguments.pop("sample_weight"), arguments.pop("feature_names", None)
        if set(arguments) not in ({"C"}, {"nu"}):
            raise InputError(f"Each pair has either a C or a nu, and not {sorted(arguments)}.")
        kind: Any = Problem if "C" in arguments else NuSVC
        numbers = {k: checked_C(v) if k == "C" else checked_nu(v) for k, v in arguments.items()}
        vars(self)["parameters"] = kind.parameters
        super().__init__(X, kernel, weights, names, **numbers)
        self._take_classes(y)

        rank, classes = self.y, self.classes
        pairs, rows_of, given = {}, {}, self.labels
        for (i, first), (j, second) in combinations(enumerate(classes), 2):
            rows = rows_of[first, second] = frozen(np.flatnonzero((rank == i) | (rank == j)))
            with naming((first, second)):
                pairs[first, second] = kind(
                    self.kernel.take(self.exact.points, rows),
                    given[rows],
                    **numbers,
                    kernel=self.kernel,
                    sample_weight=self.exact.weights[rows],
                    positive=first,
                    feature_names=self.feature_names if self.kernel.has_coordinates else None,
                )
        vars(self).update(pairs=FrozenDict(pairs), rows=FrozenDict(rows_of))

    def contenders(self, low: Array, high: Array) -> Array:
        """Whether winning all its open pairs would match the most sure votes."""
        sure, at_most = self.vote_bounds(low, high)
        return at_most >= sure.max(axis=1, keepdims=True)

    def vote_bounds(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Each class's least and greatest number of votes. A pair whose f may be 0 is open."""
        first_wins, second_wins, n = low > 0, high < 0, len(self.classes)
        return tally(first_wins, second_wins, n), tally(~second_wins, ~first_wins, n)

    def optimum_of(self, optima: Mapping[Pair, Any]) -> OneVsOneOptimum:
        return OneVsOneOptimum(self, optima)


@pickled_as_part_of("cvxsvm.relatives")
class OneVsRest(Multiclass):
    """Two or more classes, of which the one with the largest f wins.

    `pairs[a, "rest"]` is the `Problem` with y = 1 in class a, and else −1.

    Args:
        X: The points, one a row.
        y: The labels.
        C: The price of slack.
        kernel: `Linear()`, `Polynomial()`, `RBF()` or `Precomputed()`.
        sample_weight: Each row's weight s_i.
        loss: "hinge" or "squared_hinge".
        intercept: "free"; "none", for b = 0; or "penalized", which adds ½b².
        side_weights: For each class's own problem, a factor for its rows and one for the rest.
        feature_names: The columns' names, for reports.

    >>> from cvxsvm import solve
    >>> optimum = solve(OneVsRest([[0, 0], [4, 0], [0, 4]], ["a", "b", "c"]))
    >>> optimum.pairs["b", "rest"].w, optimum.predict([[1, 1], [1, 5]]).tolist()
    (array([0.5, 0. ]), ['a', 'c'])
    """

    model, title = "one_vs_rest", "one against the rest"
    parameters = Problem.parameters

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        C: Number = 1,
        *,
        kernel: Kernel = Linear(),  # noqa: B008 (kernels are immutable)
        sample_weight: ArrayLike | None = None,
        loss: str = "hinge",
        intercept: str = "free",
        side_weights: Any = None,
        feature_names: Sequence[str] | None = None,
    ) -> None:
        super().__init__(X, kernel, sample_weight, feature_names, C=checked_C(C))
        self._take_classes(y)
        sides: Any = [(1, 1)] * len(self.classes) if side_weights is None else side_weights
        if np.shape(sides) != (len(self.classes), 2):
            raise InputError(f"side_weights must have two numbers for each of {self.classes}.")
        choices: dict[str, Any] = {"loss": loss, "intercept": intercept}
        vars(self).update(
            choices, side_weights=None if side_weights is None else tuple(map(tuple, sides))
        )

        pairs = {}
        for k, label in enumerate(self.classes):
            own, rest = (positive_number(side, "A side's weight") for side in sides[k])
            weights = self.exact.weights
            if (own, rest) != (1, 1):
                weights = weights.as_fractions() * np.array([rest, own])[1 * (self.y == k)]
            pairs[label, REST] = Problem(
                self.exact.points,
                np.where(self.y == k, 1, -1),
                self.exact.C,
                kernel=self.kernel,
                sample_weight=weights,
                feature_names=self.feature_names,
                **choices,
            )
        rows = dict.fromkeys(pairs, frozen(np.arange(len(self.y))))
        vars(self).update(pairs=FrozenDict(pairs), rows=FrozenDict(rows))

    def options(self) -> dict[str, Any]:
        return super().options() | {k: vars(self)[k] for k in ("loss", "intercept", "side_weights")}

    def contenders(self, low: Array, high: Array) -> Array:
        return high >= low.max(axis=1, keepdims=True)

    def optimum_of(self, optima: Mapping[Pair, Any]) -> MulticlassOptimum:
        return MulticlassOptimum(self, optima)


@Optimum.register
@dataclass(frozen=True, repr=False, eq=False)
class MulticlassOptimum(Result):
    """`pairs[a, b]` is that pair's own optimum, with its proof. The rest is what they decide.

    It counts as an `Optimum`, though w, b and α belong to the pairs. Of classes whose f are
    equal and the largest, the first wins.
    """

    problem: Multiclass
    pairs: Mapping[Pair, Any]
    contest = "largest f"

    @property
    def proof(self) -> str:
        """The weakest of the pairs' proofs."""
        return min((optimum.proof for optimum in self.pairs.values()), key=PROOFS.index)

    @property
    def is_narrow(self) -> bool:
        return all(optimum.is_narrow for optimum in self.pairs.values())

    @property
    def objective(self) -> float:
        """The sum of the pairs' objectives. They share no variable, so each is optimal alone."""
        return sum(optimum.objective for optimum in self.pairs.values())

    @cached_property
    def support(self) -> Array:
        """The rows that are support vectors of some pair."""
        rows = [self.problem.rows[pair][optimum.support] for pair, optimum in self.pairs.items()]
        return frozen(np.unique(np.concatenate(rows)))

    def decision_function(self, X: ArrayLike | Rationals) -> Array:
        """A column of f for each pair."""
        points = self.problem.points_by_pair(X)
        return np.column_stack([o.decision_function(points[p]) for p, o in self.pairs.items()])

    def predict(self, X: ArrayLike) -> Array:
        """The label that wins at each row of X."""
        return labels.label_array(self.problem.classes)[self._standing(X).argmax(axis=1)]

    def _standing(self, X: ArrayLike) -> Array:
        """A column a class, in which the winner has the largest value."""
        return self.decision_function(X)

    def _deciding(self, X: ArrayLike | Rationals) -> Array:
        """A column a pair, with all that the winner depends on."""
        return self.decision_function(X)

    def ties(self, X: ArrayLike | Rationals) -> dict[int, tuple[Any, ...]]:
        """The rows of X whose label rests on the order of the classes, each with those tied."""
        values = self._deciding(X)
        tied = self.problem.contenders(values, values)
        return {
            int(row): tuple(self.problem.classes[k] for k in np.flatnonzero(tied[row]))
            for row in np.flatnonzero(tied.sum(axis=1) > 1)
        }

    def certificate(self) -> NoReturn:
        raise InputError("There is no certificate of the whole. Ask each of its .pairs for one.")

    def __reduce__(self) -> tuple[Any, ...]:
        alphas = [optimum.solution.rounded_alpha() for optimum in self.pairs.values()]
        was_stopped = [optimum.solution.was_stopped for optimum in self.pairs.values()]
        return Optimum.from_pickle, (self.problem, alphas, was_stopped)

    def to_dict(self) -> dict[str, Any]:
        """Plain data for `json`. Each pair has its `Optimum.to_dict`, over its own `rows`."""
        pairs = self.problem.pair_dicts(self.pairs)
        ties = self._training_ties()
        tied = [{"row": row, "classes": list(map(str, c))} for row, c in ties.items()]
        return {"model": self.problem.model, "proof": self.proof, "pairs": pairs, "ties": tied}

    def blocks(self) -> list[Block]:
        rows = []
        for pair, optimum in self.pairs.items():
            values = optimum.exact or optimum
            numbers = show(values.objective), show(values.w), show(values.b, 6)
            rows.append((pair_name(pair), optimum.proof, *numbers, len(optimum.support)))
        blocks: list[Block] = [
            Table(self.problem.facts()),
            Table(rows, ("pair", "proof", "objective", "w", "b", "support vectors")),
        ]
        if wide := [pair_name(pair) for pair, o in self.pairs.items() if not o.is_narrow]:
            blocks.append(f"Only bounds are proven for {', '.join(wide)}: values may be far off.")
        if loose := [pair_name(p) for p, o in self.pairs.items() if len(set(o.b_interval)) > 1]:
            blocks.append(f"b is the middle of an interval for {', '.join(loose)}.")
        if self._without_classifier():
            names = ", ".join(map(pair_name, self._without_classifier()))
            return [*blocks, f"There is no vote, since ρ is not shown to be above 0 for {names}."]
        ties = list(self._training_ties())
        where = f"{count(len(ties), 'training row')}: {show(ties)}" if ties else "no training row"
        return [*blocks, f"The {self.contest} is tied at {where}."]

    def _without_classifier(self) -> list[Pair]:
        """The pairs of a ν-SVC whose f/ρ means nothing."""
        return [pair for pair, o in self.pairs.items() if not getattr(o, "has_classifier", True)]

    def _training_ties(self) -> dict[int, tuple[Any, ...]]:
        return {} if self._without_classifier() else self.ties(self.problem.exact.points)


class OneVsOneOptimum(MulticlassOptimum):
    """`decision_function` is that of `SVC` with `decision_function_shape="ovo"`.

    A pair votes for its first class where f > 0, and otherwise for its second. Of the classes
    with the most votes, the first wins.

    >>> optimum = OneVsOne([[0], [2], [4]], ["a", "b", "c"]).solve()
    >>> optimum.decision_function([[1]]), optimum.votes([[1]]), optimum.ties([[1]])
    (array([[0. , 0.5, 2. ]]), array([[1, 2, 0]]), {0: ('a', 'b')})
    """

    contest = "vote"

    def signs(self, X: ArrayLike | Rationals) -> Array:
        """The sign of each value of `decision_function`, even where that rounds to 0."""
        points = self.problem.points_by_pair(X)
        return np.column_stack([o.function.signs(points[pair]) for pair, o in self.pairs.items()])

    def votes(self, X: ArrayLike) -> Array:
        """How many pairs vote for each class: a column a class."""
        first_wins = self.signs(X) > 0
        return tally(first_wins, ~first_wins, len(self.problem.classes))

    def _standing(self, X: ArrayLike) -> Array:
        return self.votes(X)

    def _deciding(self, X: ArrayLike | Rationals) -> Array:
        return self.signs(X)


def tally(for_first: Array, for_second: Array, n_classes: int) -> Array:
    """Each class's total, from what each pair's column gives its first class and its second.

    >>> tally(np.array([[1, 1, 0]]), np.array([[0, 0, 1]]), 3)
    array([[2, 0, 1]])
    """
    first, second = np.eye(n_classes, dtype=int)[np.array(np.triu_indices(n_classes, 1))]
    return for_first @ first + for_second @ second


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
