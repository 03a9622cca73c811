"""`solve` for several classes: each pair's proven optimum, and LIBSVM's vote among them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvxsvm import labels
from cvxsvm.dispatch import solve, solve_model
from cvxsvm.errors import NotSeparableError
from cvxsvm.immutable import Immutable
from cvxsvm.rationals import Array, Rationals, frozen
from cvxsvm.relatives.one_vs_one import OneVsOne, Pair, naming, pair_dict, pair_name
from cvxsvm.tables import Block, Shown, Table, count, show

PROOFS = ("numerical", "enclosure", "exact")  # from the weakest


@dataclass(frozen=True, repr=False, eq=False)
class OneVsOneOptimum(Immutable, Shown):
    """`pairs[a, b]` is that pair's own optimum, with its proof. The rest is their vote.

    A pair votes for its first class where f > 0, and otherwise for its second. Of the classes
    with the most votes, the first wins.

    >>> optimum = solve(OneVsOne([[0], [2], [4]], ["a", "b", "c"]))
    >>> optimum.decision_function([[1]]), optimum.votes([[1]]), optimum.ties([[1]])
    (array([[0. , 0.5, 2. ]]), array([[1, 2, 0]]), {0: ('a', 'b')})
    """

    problem: OneVsOne
    pairs: Mapping[Pair, Any]

    @property
    def proof(self) -> str:
        """The weakest of the pairs' proofs."""
        return min((optimum.proof for optimum in self.pairs.values()), key=PROOFS.index)

    @property
    def is_narrow(self) -> bool:
        return all(optimum.is_narrow for optimum in self.pairs.values())

    @cached_property
    def support(self) -> Array:
        """The rows that are support vectors of some pair."""
        rows = [self.problem.rows[pair][optimum.support] for pair, optimum in self.pairs.items()]
        return frozen(np.unique(np.concatenate(rows)))

    def decision_function(self, X: ArrayLike) -> Array:
        """A column of f for each pair, as `SVC` gives with `decision_function_shape="ovo"`."""
        points = self.problem.new_points(X)
        return np.column_stack([o.decision_function(points[p]) for p, o in self.pairs.items()])

    def signs(self, X: ArrayLike | Rationals) -> Array:
        """The sign of each value of `decision_function`, even where that rounds to 0."""
        points = self.problem.new_points(X)
        return np.column_stack([o._f.signs(points[pair]) for pair, o in self.pairs.items()])

    def votes(self, X: ArrayLike) -> Array:
        """How many pairs vote for each class: a column a class."""
        first_wins = self.signs(X) > 0
        return tally(first_wins, ~first_wins, len(self.problem.classes))

    def predict(self, X: ArrayLike) -> Array:
        """The label that wins the vote at each row of X."""
        return labels.label_array(self.problem.classes)[self.votes(X).argmax(axis=1)]

    def ties(self, X: ArrayLike | Rationals) -> dict[int, tuple[Any, ...]]:
        """The rows of X whose label rests on the order of the classes, each with those tied.

        They have equal votes, or a pair's f is exactly 0 and its vote could change the winner.
        """
        signs = self.signs(X)
        tied = contenders(signs > 0, signs < 0, len(self.problem.classes))
        return {
            int(row): tuple(self.problem.classes[k] for k in np.flatnonzero(tied[row]))
            for row in np.flatnonzero(tied.sum(axis=1) > 1)
        }

    def to_dict(self) -> dict[str, Any]:
        """Plain data for `json`. Each pair has its `Optimum.to_dict`, over its own `rows`."""
        pairs = [pair_dict(self.problem, pair) | o.to_dict() for pair, o in self.pairs.items()]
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
        return [*blocks, f"The vote is tied at {where}."]

    def _without_classifier(self) -> list[Pair]:
        """The pairs of a ν-SVC whose f/ρ means nothing."""
        return [pair for pair, o in self.pairs.items() if not getattr(o, "has_classifier", True)]

    def _training_ties(self) -> dict[int, tuple[Any, ...]]:
        return {} if self._without_classifier() else self.ties(self.problem.points)


@solve_model.register(OneVsOne)
def solve_pairs(problem: OneVsOne) -> OneVsOneOptimum:
    optima = {}
    for pair, binary in problem.pairs.items():
        try:
            with naming(pair):
                optima[pair] = solve(binary)
        except NotSeparableError as error:
            rows = [int(row) for row, weight in zip(problem.rows[pair], error.weights) if weight]
            error.args = (f"{error} The pair counts its own rows: in X they are {show(rows)}.",)
            raise
    return OneVsOneOptimum(problem, optima)


def tally(for_first: Array, for_second: Array, n_classes: int) -> Array:
    """Each class's total, from what each pair's column gives its first class and its second.

    >>> tally(np.array([[1, 1, 0]]), np.array([[0, 0, 1]]), 3)
    array([[2, 0, 1]])
    """
    first, second = np.eye(n_classes, dtype=int)[np.array(np.triu_indices(n_classes, 1))]
    return for_first @ first + for_second @ second


def contenders(first_wins: Array, second_wins: Array, n_classes: int) -> Array:
    """For each class, whether winning all its open pairs would match the most sure votes.

    A pair that neither class wins is open. A class outside these cannot win, however those go.
    """
    sure = tally(first_wins, second_wins, n_classes)
    at_most = tally(~second_wins, ~first_wins, n_classes)
    return at_most >= sure.max(axis=1, keepdims=True)
