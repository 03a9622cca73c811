"""The KKT categories: what complementary slackness leaves possible for one point."""

from __future__ import annotations

from enum import StrEnum
from typing import Any

import numpy as np

from cvxsvm.core.rationals import Array
from cvxsvm.core.vectors import Vector


class RowCategory(StrEnum):
    """The base of each model's categories."""

    def __repr__(self) -> str:
        return repr(self.value)


class Category(RowCategory):
    """Where the KKT conditions put a row of a classifier. Each member equals its text.

    >>> Category.ON_MARGIN_FREE == "on_margin_free"
    True
    """

    OUTSIDE_MARGIN = "outside_margin"
    ON_MARGIN_ZERO = "on_margin_zero"
    ON_MARGIN_FREE = "on_margin_free"
    ON_MARGIN_BOUND = "on_margin_bound"
    INSIDE_MARGIN = "inside_margin"
    ON_HYPERPLANE = "on_hyperplane"
    MISCLASSIFIED = "misclassified"
    IGNORED = "ignored"
    UNDECIDED = "undecided"


# Each category's α and margin. With the squared hinge, read α = C as α = 2Cξ.
MEANING = {
    Category.OUTSIDE_MARGIN: ("α = 0", "margin > 1"),
    Category.ON_MARGIN_ZERO: ("α = 0", "margin = 1"),
    Category.ON_MARGIN_FREE: ("0 < α < C", "margin = 1"),
    Category.ON_MARGIN_BOUND: ("α = C", "margin = 1"),
    Category.INSIDE_MARGIN: ("α = C", "0 < margin < 1"),
    Category.ON_HYPERPLANE: ("α = C", "margin = 0"),
    Category.MISCLASSIFIED: ("α = C", "margin < 0"),
    Category.IGNORED: ("α = 0", "weight 0"),
    Category.UNDECIDED: ("", "not proven"),
}


def categorise(
    has_weight: Array, zero: Array, bound: Array, against_one: Array, against_zero: Array
) -> Vector[Category]:
    """The category of each row of an optimum. There is no cutoff: every input is a sign.

    `zero` and `bound` say where α = 0 and where α = C. `against_one` is the sign of margin − 1,
    and `against_zero` that of the margin. A sign that is not known is NaN.
    """
    on_margin, short = against_one == 0, against_one < 0
    rules = {
        Category.IGNORED: ~has_weight,
        Category.OUTSIDE_MARGIN: against_one > 0,
        Category.ON_MARGIN_ZERO: on_margin & zero,
        Category.ON_MARGIN_BOUND: on_margin & bound,
        Category.ON_MARGIN_FREE: on_margin,
        Category.INSIDE_MARGIN: short & (against_zero > 0),
        Category.ON_HYPERPLANE: short & (against_zero == 0),
        Category.MISCLASSIFIED: short & (against_zero < 0),
        Category.UNDECIDED: np.ones_like(has_weight),
    }
    return first_that_fits(rules)


def first_that_fits(rules: dict[Any, Array]) -> Vector[Any]:
    """For each row, the first category whose mask holds it."""
    return Vector(np.array(list(rules), dtype=object)[np.argmax(list(rules.values()), axis=0)])
