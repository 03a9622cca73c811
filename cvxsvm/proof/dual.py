"""A feasible point of the dual in exact arithmetic, and what the KKT conditions say about it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from flint import arb, fmpq, fmpq_mat

from cvxsvm.problem import Problem
from cvxsvm.proof.fast import exact_sum
from cvxsvm.proof.scores import Scores
from cvxsvm.proof.spaces import KernelSpace, Space, rounded_affine
from cvxsvm.rationals import Array, Rationals, to_floats, to_fmpq


class Demand(NamedTuple):
    """A limit on b, and the row that sets it."""

    b: fmpq
    row: int


class DualPoint:
    """α, with each row at 0, at its upper bound, or in `free` with its value.

    Only the free values can be long fractions. The rows at their bound enter every formula
    through two sums, which are kept up to date: `held_w` is their Σ α_i y_i φ(x_i), and
    `held_balance` their Σ α_i y_i.
    """

    def __init__(self, problem: Problem, space: Space, guess: Array) -> None:
        """Start from float α in the box. Any guess will do: a good one saves steps."""
        self.problem, self.space = problem, space
        self.C = fmpq(0) if problem.is_hard else to_fmpq(problem.exact.C)
        self.has_upper = not (problem.is_hard or problem.is_squared)
        self.at_bound = problem.active & (guess >= problem.upper) & self.has_upper
        self.free: dict[int, fmpq] = {}
        held = np.flatnonzero(self.at_bound)
        self.held_w = space.weighted_sum(held) * self.C
        self.held_balance = exact_sum(space.signed_weights(held)) * self.C
        for i in np.flatnonzero(problem.active & (guess > 0) & (guess < problem.upper)).tolist():
            self.place(i, self._clipped(i, to_fmpq(guess[i])))
        if problem.intercept == "free":
            self.rebalance()

    def y(self, i: int) -> int:
        return 1 if self.problem.y[i] > 0 else -1

    def cost(self, i: int) -> fmpq:
        """C·s_i: the upper bound of α_i, where there is one."""
        return self.C * to_fmpq(self.problem.exact.weights.values[i])

    def ridge(self, i: int) -> fmpq:
        """The squared hinge has ξ_i = α_i/(2C), which acts as this addition to K_ii."""
        return 1 / (2 * self.cost(i)) if self.problem.is_squared else fmpq(0)

    def alpha(self, i: int) -> fmpq:
        return self.cost(i) if self.at_bound[i] else self.free.get(i, fmpq(0))

    def support(self) -> tuple[list[int], list[fmpq]]:
        """The rows with α_i > 0, and their α_i y_i."""
        rows = sorted([*np.flatnonzero(self.at_bound).tolist(), *self.free])
        return rows, [self.alpha(i) * self.y(i) for i in rows]

    def rounded(self) -> Array:
        """α, correctly rounded."""
        alpha, weights = np.zeros(len(self.at_bound)), self.problem.exact.weights
        distinct, index = np.unique(weights.values[self.at_bound], return_inverse=True)
        alpha[self.at_bound] = to_floats(self.C * to_fmpq(s) for s in distinct)[index]
        alpha[list(self.free)] = to_floats(self.free.values())
        return alpha

    def decision_values(self, points: Rationals, scores: Scores, b: fmpq) -> Array:
        """f(x) at new points, correctly rounded."""
        if isinstance(self.space, KernelSpace):
            return np.array(
                to_floats(g + b for g in self.space.evaluate(points, *self.support()).entries())
            )
        return rounded_affine(points, scores.w, b)

    def balance(self) -> fmpq:
        """Σ α_i y_i"""
        return sum((a * self.y(i) for i, a in self.free.items()), self.held_balance)

    def w(self) -> fmpq_mat:
        """Σ α_i y_i φ(x_i)"""
        signed = [a * self.y(i) for i, a in self.free.items()]
        return self.held_w + self.space.combine(list(self.free), signed)

    def release(self, i: int) -> None:
        """Make row i free, at its present value."""
        self.free[i] = self.alpha(i)
        if self.at_bound[i]:
            self._hold(i, False)

    def place(self, i: int, value: fmpq) -> None:
        """Set α_i. The row stays free only if that is strictly between its bounds."""
        bound = self.has_upper and value == self.cost(i)
        if bound != self.at_bound[i]:
            self._hold(i, bound)
        if bound or value == 0:
            self.free.pop(i, None)
        else:
            self.free[i] = value

    def _hold(self, i: int, held: bool) -> None:
        change = self.cost(i) * self.y(i) * (1 if held else -1)
        self.at_bound[i] = held
        self.held_w += self.space.combine([i], [change])
        self.held_balance += change

    def _clipped(self, i: int, value: fmpq) -> fmpq:
        return max(fmpq(0), min(value, self.cost(i)) if self.has_upper else value)

    def rebalance(self) -> None:
        """Make Σ α_i y_i exactly 0, by moving free rows if that is enough."""
        excess = self.balance()
        if excess == 0:
            return
        heavy = self.at_bound & (self.problem.y == (1 if excess > 0 else -1))
        for i in [*sorted(self.free, key=self.alpha, reverse=True), *np.flatnonzero(heavy)]:
            old = self.alpha(i)
            new = self._clipped(i, old - self.y(i) * excess)
            self.place(int(i), new)
            excess += self.y(i) * (new - old)
            if excess == 0:
                return

    def demands(self, scores: Scores) -> tuple[Demand | None, Demand | None]:
        """The least and the greatest b at which the rows that are not free meet their conditions.

        Row i has margin 1 when b = y_i − g_i. With α_i = 0 its margin must be at least 1, and with
        α_i = C at most 1, so each row limits b from one side.
        """
        y, fixed = self.problem.y, self.problem.active.copy()
        fixed[list(self.free)] = False
        from_below = (y > 0) != self.at_bound
        limits: tuple[list[Demand], list[Demand]] = [], []
        for label, rows in ((1, fixed & (y > 0)), (-1, fixed & (y < 0))):
            for upper, side in enumerate((rows & from_below, rows & ~from_below)):
                if len(index := side.nonzero()[0]):
                    g, i = scores.extreme(index, highest=bool(upper))
                    limits[upper].append(Demand(label - g, i))
        return max(limits[0], default=None), min(limits[1], default=None)

    def fixed_b(self) -> fmpq | None:
        """b where α alone settles it: 0 with no intercept, Σ α_i y_i with a penalised one."""
        if self.problem.intercept == "free":
            return None
        return self.balance() if self.problem.intercept == "penalized" else fmpq(0)

    def free_demands(self, scores: Scores, rows: list[int]) -> list[fmpq]:
        """The b that each of these free rows needs: margin 1, less any squared-hinge slack."""
        g = scores.exact(np.array(rows, dtype=int))
        return [self.y(i) * (1 - self.ridge(i) * self.free[i]) - v for i, v in zip(rows, g)]

    def b_limits(self, scores: Scores) -> tuple[fmpq, fmpq]:
        """Every KKT condition as low ≤ b ≤ high. So α is optimal exactly when low ≤ high."""
        below, above = self.demands(scores)
        both = self.free_demands(scores, list(self.free))
        if (fixed := self.fixed_b()) is not None:
            both.append(fixed)
        return max(both + [below.b] if below else both), min(both + [above.b] if above else both)

    def is_feasible(self) -> bool:
        in_box = all(
            a > 0 and (a < self.cost(i) or not self.has_upper) for i, a in self.free.items()
        )
        may_be_held = self.problem.active & self.has_upper
        in_box = in_box and not (self.at_bound & ~may_be_held).any()
        return in_box and (self.problem.intercept != "free" or self.balance() == 0)

    def total(self) -> fmpq:
        """Σ α_i"""
        held = exact_sum(self.problem.exact.weights[self.at_bound]) * self.C
        return sum(self.free.values(), held)

    def norm_squared(self, scores: Scores) -> fmpq:
        """‖w‖², and b² with it where b is penalised."""
        if self.problem.is_linear:
            norm = (scores.w.transpose() * scores.w)[0, 0]
        else:
            rows, signed = self.support()
            norm = sum(
                (c * g for c, g in zip(signed, scores.exact(np.array(rows, dtype=int)))), fmpq(0)
            )
        return norm + (self.fixed_b() or 0) ** 2

    def norm(self, scores: Scores) -> float:
        # A ball has no limit on its exponent, so the square cannot overflow.
        return float(abs(arb(self.norm_squared(scores))).mid().sqrt())

    def objective(self, scores: Scores) -> fmpq:
        """D = Σ α_i − ½‖w‖², less Σ α_i²/(4C) for the squared hinge."""
        squares = sum(
            self.ridge(i) * a * a for i, a in self.free.items() if self.problem.is_squared
        )
        return self.total() - (self.norm_squared(scores) + squares) / 2
