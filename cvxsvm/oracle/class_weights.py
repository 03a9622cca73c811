"""Weights on the classes, as scikit-learn's `class_weight` and LIBSVM's `-wi` give them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from cvxsvm.errors import InputError
from cvxsvm.labels import label_key
from cvxsvm.problem import Problem
from cvxsvm.rationals import Number, positive_number


def with_class_weights(problem: Problem, weights: Iterable[tuple[Any, Number]]) -> Problem:
    """The problem with each row's weight multiplied by its class's, which is 1 unless given.

    >>> with_class_weights(Problem([[0], [1]], ["no", "yes"]), [("yes", 3)]).sample_weight
    array([1., 3.])
    """
    sign_of = {label_key(label): sign for label, sign in zip(problem.classes, (-1, 1))}
    factors = {}
    for label, weight in weights:
        sign = sign_of.get(label_key(label))
        if sign is None:
            raise InputError(
                f"There is no class {label!r} to weight. Name one of {list(problem.classes)}."
            )
        if sign in factors:
            raise InputError(f"The class {label!r} is given two weights. Give it one.")
        factors[sign] = positive_number(weight, f"The weight of the class {label}")
    if not factors:
        return problem
    rows = zip(problem.exact.sample_weight, problem.y)
    return problem.replace(sample_weight=[s * factors.get(int(y), 1) for s, y in rows])
