"""Make a form smaller before it is enclosed: leave some variables at 0, and merge equal ones."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from flint import fmpq

from cvxsvm.qp.form import Scaled, StandardForm
from cvxsvm.rationals import Array, Rationals


class Presolved:
    """Variable k of `whole` is part of the smaller form's `merged_into[k]`; −1 leaves it out.

    Variables that differ only in u would make the KKT equations singular, so they act as one.
    """

    def __init__(self, whole: StandardForm, used: Array) -> None:
        self.whole, self.used = whole, np.flatnonzero(used)
        points = whole.gram.points.first_equal[whole.rows]
        alone = np.where(whole.has_diagonal, np.arange(len(whole)), -1)  # D keeps them apart
        columns = points, whole.signs, whole.p.values.values, whole.group, whole.has_upper, alone
        numbers: dict[tuple[object, ...], int] = {}
        self.merged_into = np.full(len(whole), -1)
        keys = zip(*(values[self.used].tolist() for values in columns))
        self.merged_into[self.used] = [numbers.setdefault(key, len(numbers)) for key in keys]
        self.leaders = self.used[np.unique(self.merged_into[self.used], return_index=True)[1]]
        self.rows, self._row_of_part = np.unique(whole.rows[self.leaders], return_inverse=True)

        self.u, self.has_merged = whole.u.take(self.leaders), len(self.leaders) < len(self.used)
        if self.has_merged:
            totals = np.zeros(len(numbers), dtype=object)
            np.add.at(totals, self.merged_into[self.used], whole.u.values[self.used].as_fractions())
            self.u = Scaled(Rationals.of(totals, "u"), whole.u.factor)

    def form(self, bits: int) -> StandardForm:
        whole, leaders = self.whole, self.leaders
        return replace(
            whole,
            gram=whole.gram.take(self.rows, bits),
            rows=self._row_of_part,
            signs=whole.signs[leaders],
            p=whole.p.take(leaders),
            u=self.u,
            has_upper=whole.has_upper[leaders],
            D=whole.D.take(leaders),
            group=whole.group[leaders],
        )

    def merge(self, guess: Array) -> Array:
        """A guess for the smaller form. ∞ marks a variable at its upper bound."""
        parts = self.merged_into[self.used]
        is_below = np.bincount(parts, (guess < self.whole.upper)[self.used]) > 0
        return np.where(is_below, np.bincount(parts, guess[self.used]), np.inf)

    def split(self, alpha: Array) -> Array:
        """Equal variables share their α in proportion to u, so they meet their bounds together."""
        parts, shares = self.merged_into[self.used], np.full(len(self.whole), fmpq(0))
        shares[self.used] = alpha[parts]
        if self.has_merged:
            shares[self.used] *= self.whole.u.exact(self.used) / self.u.exact(parts)
        return shares

    def fill(self, alpha: Array, at_upper: Array) -> Array:
        """A guess for the whole form. Equal variables fill up in turn, so at most one is free."""
        left, upper = np.where(at_upper, np.inf, alpha), self.whole.upper
        if not self.has_merged:
            return np.minimum(left[self.merged_into], upper)
        guess = np.zeros(len(self.whole))
        for k, part in enumerate(self.merged_into.tolist()):
            guess[k] = min(left[part], upper[k])
            left[part] -= guess[k]
        return guess

    def positions(self, rows: Array) -> tuple[Array, Array]:
        """Which of the whole form's `rows` equal a row of the smaller one, and which that is."""
        first_equal = self.whole.gram.points.first_equal
        position = np.full(len(first_equal), -1)
        position[first_equal[self.rows]] = np.arange(len(self.rows))
        found = position[first_equal[rows]]
        return found >= 0, found[found >= 0]
