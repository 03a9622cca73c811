"""A feasible α of the standard form, in exact arithmetic."""

from __future__ import annotations

import numpy as np
from flint import fmpq, fmpq_mat

from cvxsvm.qp.form import Infeasible, StandardForm
from cvxsvm.rationals import Array, to_floats, to_fmpq


class Point:
    """Each variable is at 0, or `at_upper`, or in `free` with its value.

    Only the free values can be long fractions. The variables at their upper bound enter every
    formula through sums that are kept up to date: `upper_w` is their part of w, and `upper_sums`
    their part of each group's Σ c_k. Under a kernel, a w is held as its scores on the rows.
    """

    def __init__(self, form: StandardForm, guess: Array) -> None:
        """Start from floats. Any guess will do: a good one saves steps."""
        self._start(form, form.has_upper & (guess >= form.upper), {})
        for k in np.flatnonzero((guess > 0) & (guess < form.upper)).tolist():
            self.move(k, self._clipped(k, to_fmpq(guess[k])))
        self.restore_equalities()

    @classmethod
    def exactly(cls, form: StandardForm, at_upper: Array, free: dict[int, fmpq]) -> Point:
        """The point with just these values."""
        point = cls.__new__(cls)
        point._start(form, at_upper, free)
        return point

    def _start(self, form: StandardForm, at_upper: Array, free: dict[int, fmpq]) -> None:
        self.form, self.at_upper, self.free = form, at_upper, free
        bound = np.flatnonzero(self.at_upper)
        c = form.u.values[bound].signed(form.signs[bound])
        self.upper_w = form.gram.combine_once(form.rows[bound], c, form.u.factor)
        members = [np.flatnonzero(self.at_upper & group) for group in form.groups]
        self.upper_sums = [form.u.sum(index, form.signs[index]) for index in members]

    def alpha(self, k: int) -> fmpq:
        return self.form.u[k] if self.at_upper[k] else self.free.get(k, fmpq(0))

    def alphas(self, variables: Array) -> Array:
        """Some of α, as an array of `fmpq`."""
        values = np.full(len(variables), fmpq(0))
        bound, free = self.at_upper[variables], self.is_free()[variables]
        values[bound] = self.form.u.exact(variables[bound])
        values[free] = [self.free[k] for k in variables[free].tolist()]
        return values

    def is_free(self) -> Array:
        mask = np.zeros(len(self.form), dtype=bool)
        mask[list(self.free)] = True
        return mask

    def positive(self) -> Array:
        """The variables with α_k > 0."""
        return np.flatnonzero(self.at_upper | self.is_free())

    def support(self) -> tuple[list[int], list[fmpq]]:
        """The rows and the c_k of the variables with α_k > 0."""
        index = self.positive()
        return self.form.rows_of(index), list(self.alphas(index) * self.form.signs[index])

    def rounded(self) -> Array:
        """α, correctly rounded."""
        alpha, u = np.zeros(len(self.form)), self.form.u
        distinct, position = np.unique(u.values.values[self.at_upper], return_inverse=True)
        alpha[self.at_upper] = to_floats(u.factor * to_fmpq(v) for v in distinct)[position]
        alpha[list(self.free)] = to_floats(self.free.values())
        return alpha

    def w(self) -> fmpq_mat:
        c = [alpha * self.form.sign(k) for k, alpha in self.free.items()]
        return self.upper_w + self.form.gram.combine(self.form.rows_of(list(self.free)), c)

    def group_sum(self, group: int) -> fmpq:
        """Σ c_k over one group."""
        form = self.form
        c = (alpha * form.sign(k) for k, alpha in self.free.items() if form.group[k] == group)
        return sum(c, self.upper_sums[group])

    def objective(self, w: fmpq_mat) -> fmpq:
        """pᵀα − ½‖w‖² − ½ αᵀDα"""
        form, bound = self.form, np.flatnonzero(self.at_upper)
        if (form.p.values.floats[bound] == 1).all() and form.p.values.fractions is None:
            linear = form.p.factor * form.u.sum(bound, np.ones(len(bound), dtype=int))
        else:
            linear = sum(form.p.exact(bound) * form.u.exact(bound), fmpq(0))
        linear += sum(form.p[k] * alpha for k, alpha in self.free.items())
        curved = np.flatnonzero(form.has_diagonal & (self.at_upper | self.is_free()))
        diagonal = sum(form.D.exact(curved) * self.alphas(curved) ** 2)
        return linear - (form.gram.norm_squared(w, self.support) + diagonal) / 2

    def is_feasible(self) -> bool:
        form = self.form
        in_box = all(alpha == self._clipped(k, alpha) for k, alpha in self.free.items())
        bounds_exist = not (self.at_upper & ~form.has_upper).any()
        sums_hold = all(self.group_sum(group) == r for group, r in enumerate(form.r))
        return in_box and bounds_exist and sums_hold

    def release(self, k: int) -> None:
        """Make variable k free, at its present value."""
        self.free[k] = self.alpha(k)
        if self.at_upper[k]:
            self._set_at_upper(k, False)

    def move(self, k: int, value: fmpq) -> None:
        """Set α_k. It stays free only if that is strictly between its bounds."""
        at_upper = bool(self.form.has_upper[k]) and value == self.form.u[k]
        if at_upper != self.at_upper[k]:
            self._set_at_upper(k, at_upper)
        if at_upper or value == 0:
            self.free.pop(k, None)
        else:
            self.free[k] = value

    def _set_at_upper(self, k: int, at_upper: bool) -> None:
        form = self.form
        change = form.u[k] * form.sign(k) * (1 if at_upper else -1)
        self.at_upper[k] = at_upper
        self.upper_w += form.gram.combine(form.rows_of([k]), [change])
        self.upper_sums[form.group[k]] += change

    def _clipped(self, k: int, value: fmpq) -> fmpq:
        return max(fmpq(0), min(value, self.form.u[k]) if self.form.has_upper[k] else value)

    def restore_equalities(self) -> None:
        """Make each group's sum exactly r: by the free variables if they can, then by others."""
        form = self.form
        for group, r in enumerate(form.r):
            excess = self.group_sum(group) - r
            if excess == 0:
                continue
            free = sorted(
                (k for k in self.free if form.group[k] == group), key=self.alpha, reverse=True
            )
            fixed = form.groups[group] & ~self.is_free()
            adds_to_it = form.signs == (1 if excess > 0 else -1)
            can_fall = np.flatnonzero(fixed & self.at_upper & adds_to_it)
            can_rise = np.flatnonzero(fixed & ~self.at_upper & ~adds_to_it)
            for k in free + can_fall.tolist() + can_rise.tolist():
                old = self.alpha(k)
                self.move(k, self._clipped(k, old - form.sign(k) * excess))
                excess += form.sign(k) * (self.alpha(k) - old)
                if excess == 0:
                    break
            else:
                raise Infeasible
