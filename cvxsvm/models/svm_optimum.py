"""What only the two-class SVM's optimum has: margins, the range of α, leave-one-out and proofs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from flint import fmpq

from cvxsvm.core import limits, progress
from cvxsvm.core.exceptions import CvxsvmError, InputError, NotSeparableError
from cvxsvm.core.rationals import (
    EPS,
    Array,
    Rationals,
    frozen,
    root_above,
    to_float,
    to_fmpq,
    to_fraction,
    to_text,
)
from cvxsvm.core.result import Block, Facts
from cvxsvm.core.text import count, show
from cvxsvm.core.vectors import Vector
from cvxsvm.models import answer_key, certificate, geometry
from cvxsvm.models.kkt import MEANING, Category
from cvxsvm.models.optimum import ClassifierOptimum, Column, fractions
from cvxsvm.solver.solution import UNPROVEN
from cvxsvm.solver.uniqueness import alpha_ranges

if TYPE_CHECKING:
    from cvxsvm.models.svm import Problem

# With more rows than this on the margin, the range of α waits until it is asked for.
FEW_TIES, FEW_FLAT_TIES = 20, 60  # The second is for the linear kernel on up to 3 features.


class SVMOptimum(ClassifierOptimum):
    """`b` is the midpoint of `b_interval`, the set of all optimal intercepts."""

    problem: Problem

    @cached_property
    def dual_coef(self) -> Array:
        return frozen(self.alpha * self.problem.y + 0.0)

    def error_units(self, f: Array, shifts: tuple[float, float]) -> tuple[float, float]:
        return 1.0, -sum(shifts) / 2  # The margin is the unit, and b is in the middle of its range.

    # Margins and slacks.

    @cached_property
    def margins(self) -> Array:
        """y_i f(x_i)"""
        return frozen(self.problem.y * self.fitted + 0.0)

    @cached_property
    def xi(self) -> Array:
        """max(0, 1 − y_i f(x_i)); 0 in a row of weight 0"""
        solution, xi = self.solution, np.zeros(self.problem.shape[0])
        if self.proof != "exact":
            on_margin = solution.form.by_row(solution.slack_signs() == 0)
            may_pay = self.alpha > 0 if self.is_narrow else self.problem.has_weight
            return frozen(np.maximum(0, 1 - self.margins) * (may_pay & ~on_margin))
        for y in (1, -1):  # Rounding the margin first would lose a slack of 1e-20.
            rows = self.support[self.problem.y[self.support] == y]
            xi[rows] = 0.0 - y * solution.scores.rounded(rows, solution.mean_b - y)
        return frozen(xi)

    @cached_property
    def _w_squared(self) -> fmpq:
        return self.solution.norm_squared - self.solution.kernel_offset**2

    @cached_property
    def width(self) -> float:
        """2/‖w‖, the distance from f = −1 to f = 1 in feature space. It is ∞ where w = 0."""
        return to_float(2 / root_above(self._w_squared)) if self._w_squared > 0 else math.inf

    def _exact_makers(self) -> dict[str, Callable[[], Any]]:
        def margins() -> Vector[Fraction]:
            f = self.solution.scores.exact(np.arange(self.problem.shape[0])) + self.solution.mean_b
            return fractions(f * self.problem.y.astype(int))

        def xi() -> Vector[Fraction]:
            exact: Any = self.exact
            return Vector(1 - v if a else Fraction(0) for v, a in zip(exact.margins, exact.alpha))

        own = {"margins": margins, "xi": xi, "w_squared": lambda: to_fraction(self._w_squared)}
        return super()._exact_makers() | own

    @cached_property
    def near_ties(self) -> Array:
        """The rows whose margin misses 1 or 0 by no more than rounding the data could cause."""
        problem, scores, b = self.problem, self.solution.scores, self.solution.mean_b
        is_near = np.zeros(problem.shape[0], dtype=bool)
        if self.proof == "exact" and 0 < (size := self._largest_score()) < 1e300:
            rounding = to_fmpq(16 * EPS * size)
            for f, among in ((0, problem.y != 0), (1, problem.y > 0), (-1, problem.y < 0)):
                rows = np.flatnonzero(among & problem.has_weight)
                rows = rows[scores.signs(rows, b - f + rounding) > 0]
                rows = rows[scores.signs(rows, b - f - rounding) < 0]
                is_near[rows[scores.signs(rows, b - f) != 0]] = True
        return frozen(np.flatnonzero(is_near))

    def _largest_score(self) -> float:
        """A bound on |⟨w, x⟩| over the rows."""
        X = self.problem.stored_X
        if self.w is None:
            return np.abs(self.fitted - self.b).max()
        if self.problem.is_sparse:
            return abs(X).max(axis=0).toarray().ravel() @ abs(self.w)
        return np.maximum(X.max(axis=0), -X.min(axis=0)) @ abs(self.w)

    # Which α are optimal.

    @cached_property
    def alpha_unique(self) -> bool | None:
        return self.solution.alpha_unique()

    @cached_property
    def alpha_range(self) -> Vector[tuple[Fraction, Fraction]]:
        """For each row, its least and its greatest α over all optima. It needs an exact proof.

        >>> import cvxsvm
        >>> optimum = cvxsvm.solve(cvxsvm.Problem([[0], [2], [2], [3]], [-1, 1, 1, 1]))
        >>> print(*(f"[{low}, {high}]" for low, high in optimum.alpha_range))
        [1/2, 1/2] [0, 1/2] [0, 1/2] [0, 0]
        >>> optimum.support_roles
        ('always', 'sometimes', 'sometimes', 'never')
        """
        if self.exact is None:
            raise InputError(
                f"The range of α needs an exact optimum, and this one's proof is {self.proof!r}. "
                "Where alpha_unique is True, alpha is the only optimal α."
            )
        solution, ranges = self.solution, [(alpha, alpha) for alpha in self.exact.alpha]
        if not self.alpha_unique:
            for k, (low, high) in alpha_ranges(solution.point, solution.slack_signs() == 0).items():
                ranges[solution.form.rows[k]] = to_fraction(low), to_fraction(high)
        return Vector(ranges)

    @cached_property
    def support_roles(self) -> Vector[str]:
        """Whether each row has α > 0 "always", "sometimes" or "never", over all optima."""
        ranges = self.alpha_range
        return Vector("always" if low else "sometimes" if high else "never" for low, high in ranges)

    @property
    def has_quick_roles(self) -> bool:
        """Whether α is not unique, and so few rows tie that `support_roles` takes no time."""
        if not self.exact or self.alpha_unique:
            return False
        is_flat = self.problem.is_linear and self.problem.shape[1] <= 3
        ties = sum(category.startswith("on_margin") for category in self.categories)
        return ties <= (FEW_FLAT_TIES if is_flat else FEW_TIES)

    # Leave-one-out.

    def leave_one_out(self) -> Array:
        """The rows that `predict` gets wrong when the problem is solved without them.

        C and the kernel stay, b is the middle of its interval, and f = 0 predicts the negative
        class. The only row of a class is an error, and a row of weight 0 is not.

        Returns:
            The indices of those rows, from 0 and in increasing order.

        Raises:
            InputError: If a sign cannot be proven, or there are too many rows to solve for.

        >>> import cvxsvm
        >>> cvxsvm.solve(cvxsvm.Problem([[0], [3], [4], [5]], [0, 0, 1, 1], C=9)).leave_one_out()
        array([1, 2])
        """
        problem, categories = self.problem, self.categories
        if self.proof == "numerical":
            raise InputError(f"Leave-one-out cannot be proven, since {UNPROVEN}. Name the kernel.")
        # Leaving a row out never lowers its loss, so a misclassified one stays so.
        is_error = categories == Category.MISCLASSIFIED
        for label in (-1, 1):
            members = problem.has_weight & (problem.y == label)
            if members.sum() == 1:  # The other rows know of no such class.
                is_error |= members
        # Without a row of α = 0, w stays. The interval of b can grow, but only to a length below
        # 2, so the row's margin at its middle is still positive. If w = 0, the length can be 2.
        is_safe = categories == Category.OUTSIDE_MARGIN
        if self.norm > 0:
            is_safe |= categories == Category.ON_MARGIN_ZERO
        rows = np.flatnonzero(problem.has_weight & ~is_error & ~is_safe)
        limits.require_left_out(len(rows), problem.stored_X.size)
        for done, row in enumerate(rows.tolist()):
            progress.report(f"leaving out row {done + 1:,} of {len(rows):,}")
            is_error[row] = self._is_wrong_without(row)
        return frozen(np.flatnonzero(is_error))

    def _is_wrong_without(self, row: int) -> bool:
        weights = self.problem.exact.weights.values.copy()
        weights[row] = 0
        without = self.problem.replace(sample_weight=Rationals.of(weights, "sample_weight"))
        sign = without.solve().solution.sign_at(row)
        if math.isnan(sign):
            raise InputError(
                f"With row {row} left out, the sign of f there is not proven, so neither are the "
                "leave-one-out errors. Signs are exact only where the optimum's proof is."
            )
        return bool((sign > 0) != (self.problem.y[row] > 0))

    # Keeping it.

    def certificate(self) -> dict[str, Any]:
        certificate.require_provable(self.problem)
        if exact := self.exact:
            evidence = {"alpha": exact.alpha, "b": exact.b, "objective": exact.objective}
            return certificate.build(self.problem, "optimal", evidence)
        if not self.problem.is_linear:
            fix = "The checker would take too long, so there is no certificate."
            limits.require(self.problem.shape[0], limits.KERNEL_ROWS, "rows with a kernel", fix)
        lower, upper = self.objective_bounds
        if upper == math.inf:
            fix = "Give it more time" if self.solution.was_stopped else "Lower C"
            raise CvxsvmError(f"No upper bound was proven, so there is no certificate. {fix}.")
        finest = self.solution.refined()
        alpha = fractions(finest.form.by_row(finest.alpha(), fmpq(0)))
        b = to_fraction(finest.mean_b + finest.kernel_offset)
        evidence = {"alpha": alpha, "b": b, "lower": lower, "upper": upper}
        return certificate.build(self.problem, "bounds", evidence)

    _exact_lists = ()

    def _own_data(self) -> dict[str, Any]:
        return {"alpha_unique": self.alpha_unique}

    # How it prints.

    def latex(self, first_row: int = 0) -> str:
        r"""An answer key: the boundary, the width, each row, and the leave-one-out errors.

        With up to 8 rows it also has the Gram matrix, the dual written out, and the path over C.

        Args:
            first_row: The number of the first row, 0 or 1. The subscripts of α follow it.

        Returns:
            LaTeX that needs only amsmath, and fits the page of an article.

        >>> import cvxsvm
        >>> key = cvxsvm.solve(cvxsvm.Problem([[0], [2]], [-1, 1])).latex(first_row=1)
        >>> print(*(line for line in key.splitlines() if "subject to" in line))
        \text{subject to} & -\alpha_{1} + \alpha_{2} = 0 \\[2pt]
        """
        return answer_key.latex(self, first_row)

    @property
    def meaning(self) -> dict[Category, tuple[str, str]]:
        price = "Cs" if self.problem.is_weighted else "C"
        old, new = "C", f"2{price}ξ" if self.problem.is_squared else price
        if self.problem.is_hard:
            old, new = "0 < α < C", "α > 0"
        return {c: (alpha.replace(old, new), margin) for c, (alpha, margin) in MEANING.items()}

    def describe_alpha(self) -> str:
        unique = {True: "unique", False: "not unique", None: "not shown to be unique"}
        return f"{super().describe_alpha()}; α is {unique[self.alpha_unique]}"

    def _more_facts(self) -> Facts:
        return geometry.geometry_facts(self) if self.is_narrow else []

    def category_blocks(self) -> list[Block]:
        blocks = super().category_blocks()
        if len(ties := self.near_ties):
            blocks.append(
                f"Rounding decides the category of {count(len(ties), 'point')}: the "
                f"margin misses 1 or 0 only in the last digits.\nSee rows {show(ties)}. "
                'A float such as 0.1 is not 1/10; the string "0.1" is.'
            )
        return blocks

    def _remarks_on_alpha(self) -> list[Block]:
        lead = "The categories are those of one optimal α."
        if not self.exact or self.alpha_unique:
            return []
        if not self.has_quick_roles:
            return [f"{lead} alpha_range has the range of each row."]
        counts = Counter(self.support_roles)
        return [
            f"{lead} Over all optimal α, the rows that are\nsupport vectors: {counts['always']:,} "
            f"always, {counts['sometimes']:,} sometimes, {counts['never']:,} never."
        ]

    def _row_columns(self) -> list[Column]:
        values = self.exact or self
        columns: list[Column] = [("α", values.alpha), ("margin", values.margins), ("ξ", values.xi)]
        columns.append(("category", self.categories))
        if self.has_quick_roles:
            ranges = [
                show(low, 6) if low == high else f"[{show(low, 6)}, {show(high, 6)}]"
                for low, high in self.alpha_range
            ]
            columns += [("range of α", ranges), ("support vector", self.support_roles)]
        return columns


def no_optimum(witness: NotSeparableError) -> dict[str, Any]:
    """The keys of `Optimum.to_dict` where no hard margin exists, and the witness."""
    empty = dict.fromkeys(("objective", "w", "b", "b_interval", "alpha", "categories"))
    return {"proof": witness.proof, **empty, "witness": [to_text(u) for u in witness.weights]}
