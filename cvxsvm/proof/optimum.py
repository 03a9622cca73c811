"""The optimum of a problem, with no more claimed than `proof` says."""

from __future__ import annotations

from collections import Counter
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxsvm.errors import InputError, NotSeparableError
from cvxsvm.inputs import checked_points
from cvxsvm.kernels import RBF, Polynomial, Precomputed
from cvxsvm.kkt import MEANING, Category
from cvxsvm.labels import label_array
from cvxsvm.problem import Problem
from cvxsvm.rationals import EPS, Array, Rationals, frozen, to_float, to_text
from cvxsvm.tables import Block, Shown, Table, count, show

if TYPE_CHECKING:
    from cvxsvm.proof.exact import ExactValues


class Optimum(Shown):
    """What `solve` returns. Values are float64, and costly ones are computed on first use.

    `proof` is "exact" (the fractions are under `exact`), "enclosure" (rigorous intervals) or
    "numerical" (a gap recomputed in floats). `b` is the midpoint of `b_interval`, the set of all
    optimal intercepts. `w` is None unless the kernel is linear.
    """

    problem: Problem
    proof: str
    remark: str  # what `proof` means here, in words
    is_narrow = True  # False for an enclosure that stayed wide: only its bounds can be relied on
    objective: float
    objective_bounds: tuple[Any, Any]
    w: Array | None
    b: float
    b_interval: tuple[float, float]

    @cached_property
    def exact(self) -> ExactValues | None:
        return None

    @cached_property
    def alpha(self) -> Array:
        raise NotImplementedError

    @cached_property
    def categories(self) -> tuple[Category, ...]:
        raise NotImplementedError

    @cached_property
    def alpha_unique(self) -> bool | None:
        return None

    @cached_property
    def norm(self) -> float:
        """The length that the objective penalises: of w, under any kernel, with a penalised b."""
        raise NotImplementedError

    @cached_property
    def near_ties(self) -> Array:
        """The rows whose margin misses 1 or 0 by no more than rounding the data could cause."""
        return np.array([], dtype=int)

    def certificate(self) -> dict[str, Any]:
        """The problem and its proof, as a dict for `json` that `cvxsvm check` confirms."""
        raise NotImplementedError

    def _decide(self, points: Rationals) -> Array:
        raise NotImplementedError

    @cached_property
    def margins(self) -> Array:
        """y_i f(x_i)"""
        return frozen(self.problem.y * self._decide(self.problem.exact.points) + 0.0)

    @cached_property
    def xi(self) -> Array:
        """max(0, 1 − y_i f(x_i)); 0 in a row of weight 0"""
        return frozen(np.maximum(0, 1 - self.margins) * (self.alpha > 0))

    @cached_property
    def support(self) -> Array:
        """The rows with α > 0."""
        return frozen(np.flatnonzero(self.alpha > 0))

    def decision_function(self, X: Any) -> Array:
        """f(x) for each row of X. It is correctly rounded when the proof is exact."""
        return self._decide(self._new_points(X))

    def predict(self, X: Any) -> Array:
        """The label of each row of X. A point on the hyperplane gets the negative one."""
        positive = self.sketch(X, accuracy=0) > 0
        return label_array(self.problem.classes)[positive.astype(int)]

    def sketch(self, X: Any, accuracy: float = 1e-6) -> Array:
        """`decision_function` in quick floats: each value is within `accuracy`, or of sure sign.

        The values that floats cannot give so well are computed precisely.
        """
        points = self._new_points(X)
        with np.errstate(all="ignore"):
            values, noise = self._estimate(points)
        unsure = ~((noise <= accuracy) | (np.abs(values) > noise * (1e6 if accuracy else 1)))
        if unsure.any():
            values[unsure] = self._decide(points[unsure])
        return values

    def _estimate(self, points: Rationals) -> tuple[Array, Array]:
        problem, kernel, A = self.problem, self.problem.kernel, points.floats
        terms = A.shape[1] + 16
        if self.w is not None:
            size = np.abs(A) @ np.abs(self.w) + abs(self.b)
            return A @ self.w + self.b, 4 * EPS * terms * size + 1e-300
        rows = self.support
        c, B = (self.alpha * problem.y)[rows], problem.X[rows]
        if isinstance(kernel, RBF):
            A, B = points.minus(B[0]), problem.exact.points[rows].minus(B[0])
            K = kernel(A, B)
            reach = 1 + 64 * np.sqrt(to_float(kernel.gamma)) * np.abs(B).max()
            size = np.full(len(A), np.abs(c).sum() * reach)
        elif isinstance(kernel, Polynomial):
            K, size = kernel(A, B), kernel.degree * kernel(np.abs(A), np.abs(B)) @ np.abs(c)
        else:
            K = A[:, rows]
            size = np.abs(K) @ np.abs(c)
        return K @ c + self.b, 4 * EPS * (terms + len(rows)) * (size + abs(self.b)) + 1e-300

    def _new_points(self, X: Any) -> Rationals:
        points = checked_points(X)
        found, expected = points.floats.shape[1], self.problem.X.shape[1]
        if found != expected:
            what = "training row" if isinstance(self.problem.kernel, Precomputed) else "feature"
            raise InputError(
                f"X has {count(found, 'column')}, but the problem has {count(expected, what)}. "
                "Give one column for each."
            )
        ours, theirs = self.problem.feature_names or (), map(str, getattr(X, "columns", ()))
        if any(name != own and name in ours for name, own in zip(theirs, ours)):
            raise InputError(f"X has its columns in another order. Give them as {list(ours)}.")
        return points

    def to_dict(self) -> dict[str, Any]:
        """Plain data for `json`. Under "exact" and "objective_bounds" are fractions as text."""
        exact = self.exact and {
            "objective": to_text(self.exact.objective),
            "w": self.exact.w and [to_text(v) for v in self.exact.w],
            "b": to_text(self.exact.b),
            "b_interval": [to_text(v) for v in self.exact.b_interval],
        }
        bounds = [to_text(v) if isinstance(v, Fraction) else str(v) for v in self.objective_bounds]
        return {
            "proof": self.proof,
            "objective": self.objective,
            "objective_bounds": bounds,
            "w": None if self.w is None else self.w.tolist(),
            "b": self.b,
            "b_interval": list(self.b_interval),
            "alpha": self.alpha.tolist(),
            "alpha_unique": self.alpha_unique,
            "categories": [category.value for category in self.categories],
            "exact": exact,
        }

    def facts(self) -> list[tuple[str, str]]:
        values = self.exact or self
        low, high = values.b_interval
        b = show(values.b)
        if low != high:
            b += f", the middle of [{show(low)}, {show(high)}], all of which is optimal"
        unique = {True: "unique", False: "not unique", None: "not shown to be unique"}
        alpha = f"{count(len(self.support), 'support vector')}; α is {unique[self.alpha_unique]}"
        rows = [
            ("proof", f"{self.proof}: {self.remark}"),
            ("objective", show(values.objective, 17)),
        ]
        if values.w is not None:
            rows.append(("w", show(values.w)))
        return [*rows, ("b", b), ("α", alpha)]

    def category_blocks(self) -> list[Block]:
        counts = Counter(self.categories)
        at_C = "α = 2Cξ" if self.problem.is_squared else "α = C"
        rows = [
            (category.value, alpha.replace("α = C", at_C), margin, f"{counts[category]:,}")
            for category, (alpha, margin) in MEANING.items()
            if counts[category]
        ]
        blocks: list[Block] = [Table(rows, ("KKT category", "α", "y·f(x)", "points"))]
        if len(self.near_ties):
            blocks.append(
                f"Rounding decides the category of {count(len(self.near_ties), 'point')}: the "
                f"margin misses 1 or 0 only in the last digits.\nSee rows {show(self.near_ties)}. "
                'A float such as 0.1 is not 1/10; the string "0.1" is.'
            )
        return blocks

    def blocks(self) -> list[Block]:
        blocks = [Table(self.problem.facts() + self.facts()), *self.category_blocks()]
        if len(self.problem.y) <= 12:
            values = self.exact or self
            labels = map(str, self.problem.labels)
            columns = zip(labels, values.alpha, values.margins, values.xi, self.categories)
            rows = [(i, *(show(v, 6) for v in row)) for i, row in enumerate(columns)]
            blocks.append(Table(rows, ("row", "label", "α", "margin", "ξ", "category")))
        return blocks


def no_optimum(witness: NotSeparableError | None) -> dict[str, Any]:
    """The keys of `Optimum.to_dict` where no hard margin exists, and the witness."""
    assert witness is not None
    empty = dict.fromkeys(("objective", "w", "b", "b_interval", "alpha", "categories"))
    return {"proof": witness.proof, **empty, "witness": [to_text(u) for u in witness.weights]}
