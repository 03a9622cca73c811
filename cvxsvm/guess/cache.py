"""A bounded cache of the columns of K + D, with the least recently used thrown out first."""

from __future__ import annotations

from collections import OrderedDict

import numpy as np

from cvxsvm.gram.base import blocks
from cvxsvm.qp.form import StandardForm
from cvxsvm.rationals import Array

CACHE_BYTES = 400_000_000


class Columns:
    """Rows and columns are numbered by variable. Signs are left out, as they are in c."""

    def __init__(self, form: StandardForm) -> None:
        n = len(form)
        self._compute, kernel_diagonal = form.gram.float_columns(form.rows)
        self._D = form.D.floats
        self.diagonal = kernel_diagonal + self._D
        self._store = np.empty((max(2, min(n, CACHE_BYTES // (8 * n))), n))
        self._slots: OrderedDict[int, int] = OrderedDict()

    def __getitem__(self, k: int) -> Array:
        """A view, which stays valid while one more column is fetched."""
        slot = self._slots.get(k)
        if slot is not None:
            self._slots.move_to_end(k)
            return self._store[slot]
        is_full = len(self._slots) == len(self._store)
        slot = self._slots[k] = self._slots.popitem(last=False)[1] if is_full else len(self._slots)
        self._store[slot] = self._compute(slice(k, k + 1))[0]
        self._store[slot, k] += self._D[k]
        return self._store[slot]

    def submatrix(self, variables: Array) -> Array:
        return np.array([self[k][variables] for k in variables.tolist()])

    def times(self, variables: Array, c: Array) -> Array:
        """Σ c_k × column k"""
        total = np.zeros(len(self._D))
        for part in blocks(len(variables), len(total)):
            total += c[part] @ np.array([self[k].copy() for k in variables[part].tolist()])
        return total
