"""Make a form smaller before it is enclosed: leave some variables at 0, and merge equal ones."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from flint import fmpq

from cvxsvm.qp.form import Scaled, StandardForm
from cvxsvm.rationals import Array, Rationals


class Presolved:
    """Variable k of `whole` is part of variable `part[k]` of the smaller form; −1 leaves it out.

    Variables that differ only in u would make the KKT equations singular, so they act as one.
    """

    def __init__(self, whole: StandardForm, used: Array) -> None:
        self.whole, self.used = whole, np.flatnonzero(used)
        points = whole.gram.points.first_equal[whole.rows]
        alone = np.where(whole.has_diagonal, np.arange(len(whole)), -1)  # D keeps them apart
        columns = points, whole.signs, whole.p.values.values, whole.group, whole.has_upper, alone
        numbers: dict[tuple[object, ...], int] = {}
        self.part = np.full(len(whole), -1)
        keys = zip(*(values[self.used].tolist() for values in columns))
        self.part[self.used] = [numbers.setdefault(key, len(numbers)) for key in keys]
        self.first = self.used[np.unique(self.part[self.used], return_index=True)[1]]
        self.rows, self._row_of_part = np.unique(whole.rows[self.first], return_inverse=True)

        totals = np.zeros(len(numbers), dtype=object)
        np.add.at(totals, self.part[self.used], whole.u.values[self.used].as_fractions())
        self.u = Scaled(Rationals.of(totals, "u"), whole.u.factor)

    def form(self, bits: int) -> StandardForm:
        whole, first = self.whole, self.first
        return replace(
            whole,
            gram=whole.gram.take(self.rows, bits),
            rows=self._row_of_part,
            signs=whole.signs[first],
            p=whole.p.take(first),
            u=self.u,
            has_upper=whole.has_upper[first],
            D=whole.D.take(first),
            group=whole.group[first],
        )

    def merge(self, guess: Array) -> Array:
        parts = self.part[self.used]
        is_below = np.bincount(parts, (guess < self.whole.upper)[self.used]) > 0
        return np.where(is_below, np.bincount(parts, guess[self.used]), np.inf)

    def split(self, alpha: Array) -> Array:
        """Equal variables share their α in proportion to u, so they meet their bounds together."""
        parts, shares = self.part[self.used], np.full(len(self.whole), fmpq(0))
        shares[self.used] = alpha[parts] * self.whole.u.exact(self.used) / self.u.exact(parts)
        return shares

    def positions(self, rows: Array) -> tuple[Array, Array]:
        """Which of the whole form's `rows` equal a row of the smaller one, and which that is."""
        first_equal = self.whole.gram.points.first_equal
        position = np.full(len(first_equal), -1)
        position[first_equal[self.rows]] = np.arange(len(self.rows))
        found = position[first_equal[rows]]
        return found >= 0, found[found >= 0]
