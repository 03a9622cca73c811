"""`Optimum`: the solver's answer in a model's own terms, with no more claimed than `proof` says."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from flint import fmpq
from numpy.typing import ArrayLike

from cvxsvm.core import limits, progress
from cvxsvm.core.exceptions import InputError
from cvxsvm.core.immutable import Immutable, pickled_as_part_of
from cvxsvm.core.rationals import (
    Array,
    Rationals,
    frozen,
    root_above,
    to_float,
    to_floats,
    to_fraction,
)
from cvxsvm.core.result import Block, Facts, Result, Table, plain
from cvxsvm.core.text import SUBSCRIPTS, count, letter, show, show_data
from cvxsvm.core.vectors import Vector
from cvxsvm.models.data import FEW_COLUMNS
from cvxsvm.models.kkt import Category, categorise
from cvxsvm.models.optimal_set import OptimalSet
from cvxsvm.solver.kernels.gram import Function
from cvxsvm.solver.point import Range
from cvxsvm.solver.solution import UNPROVEN, Solution

if TYPE_CHECKING:
    from cvxsvm.models.model import Classifier, Model

End = Fraction | float  # An end of an interval is a float only if it is infinite.
Column = tuple[str, Iterable[object]]


class Offset(NamedTuple):
    """One of b, ρ and ε: its value in this optimum, and its range over all optima."""

    value: Fraction
    interval: tuple[End, End]


class ExactValues(Immutable):
    """The optimum's numbers as `Fraction`s, under the same names. Each is built on first use."""

    def __init__(self, makers: Mapping[str, Callable[[], Any]]) -> None:
        vars(self)["_makers"] = makers

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_makers", ()):
            raise AttributeError(f"This optimum has no exact {name}.")
        return vars(self).setdefault(name, self._makers[name]())

    def __dir__(self) -> Iterable[str]:
        return vars(self).get("_makers", vars(self))

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in dir(self)}


@pickled_as_part_of("cvxsvm")
class Optimum(Result, ABC):
    """What `solve` returns. Values are float64, and costly ones are computed on first use.

    `proof` is "exact" (the fractions are under `exact`), "enclosure" (rigorous intervals) or
    "numerical" (a gap recomputed in floats). `w` is None unless the kernel is linear. Each of `b`,
    `rho` and `epsilon` that the model has comes with its range over all optima, as `b_interval`.

    Those and `alpha` are the variables of the model's primal and dual. `dual_coef`, `intercept`
    and `decision_function` are on scikit-learn's scale, which for the SVM is the same.

    >>> import cvxsvm
    >>> optimum = cvxsvm.solve(cvxsvm.Problem([[0], [2]], ["no", "yes"]))
    >>> optimum.w, optimum.b, optimum.predict([[3]]).tolist()
    (array([1.]), -1.0, ['yes'])
    """

    dual_variables: ClassVar[tuple[str, ...]] = ("alpha",)
    position: ClassVar[str] = "where"  # the heading of what a category says of a row's position
    scale_rule: ClassVar[str] = "Scale w and b so that the margins are at f = ±1."  # for an audit

    problem: Model
    solution: Solution
    proof: str
    is_narrow: bool  # False for an enclosure that stayed wide: only its bounds can be relied on
    digits: int | None  # of the objective, that `solve` proved in an enclosure
    objective: float
    w: Array | None
    b: float
    b_interval: tuple[float, float]
    offsets: Mapping[str, Offset]

    def __init__(self, problem: Model, solution: Solution) -> None:
        vars(self).update(
            problem=problem,
            solution=solution,
            proof=solution.proof,
            is_narrow=solution.is_narrow,
            digits=solution.digits,
            objective=to_float(solution.value),
        )
        vars(self)["w"] = to_floats(self._exact_w) if problem.is_linear else None
        vars(self)["offsets"] = self._offsets()
        for name, (value, interval) in self.offsets.items():
            vars(self)[name] = to_float(value)
            vars(self)[f"{name}_interval"] = tuple(map(to_float, interval))

    # What each model says for itself.

    @cached_property
    @abstractmethod
    def categories(self) -> Vector[Any]:
        """Each row's KKT category."""

    @property
    @abstractmethod
    def meaning(self) -> Mapping[Any, tuple[str, str]]:
        """What each category says of a row's α, and of its position."""

    @abstractmethod
    def predict(self, X: ArrayLike) -> Array: ...

    @property
    def scale(self) -> fmpq:
        """scikit-learn's decision function is this times the primal's f."""
        return fmpq(1)

    def error_units(self, f: Array, shifts: tuple[float, float]) -> tuple[float, float]:
        """A unit and a level: an audit divides an error at x by max(unit, |f(x) − level|).

        It is given f at the rows with weight, and how far b may move down and up.
        """
        return 1.0, 0.0

    def error_limit(self, f: Array) -> float:
        """A size beside which an error in f must be small too."""
        return math.inf

    # The variables of the primal and the dual.

    @property
    def _exact_w(self) -> list[fmpq]:
        return self.solution.function(fmpq(1)).w.entries()

    def _offsets(self) -> dict[str, Offset]:
        return {name: self._offset(factors) for name, factors in self.problem.offsets.items()}

    def _offset(self, factors: Sequence[fmpq | int]) -> Offset:
        """Σ factor_g·b_g over the multipliers, each of which ranges apart from the other."""
        solution = self.solution

        def total(terms: Iterable[fmpq]) -> Fraction:
            return to_fraction(solution.denoised(sum(terms, solution.kernel_offset)))

        lows, highs = zip(*map(_times, factors, solution.b_ranges))
        low = -math.inf if None in lows else total(lows)
        high = math.inf if None in highs else total(highs)
        return Offset(total(factor * b for factor, b in zip(factors, solution.b)), (low, high))

    @cached_property
    def objective_bounds(self) -> tuple[End, End]:
        """Rigorous, unless the proof is "numerical"."""
        return self.solution.refined().objective_bounds

    @cached_property
    def alpha(self) -> Array:
        solution = self.solution
        return frozen(solution.form.by_row(solution.rounded_alpha() * ~solution.is_noise()))

    @cached_property
    def _coefficients(self) -> Array:
        """Each row's c_i in w = Σ c_i φ(x_i), as an `fmpq`."""
        solution, c = self.solution, np.full(self.problem.shape[0], fmpq(0))
        alpha = np.where(solution.is_noise(), fmpq(0), solution.alpha())
        np.add.at(c, solution.form.rows, alpha * solution.form.signs)
        return c

    def _exact_dual(self, name: str) -> Array:
        """One of `dual_variables`, as `fmpq`s."""
        return self.solution.form.by_row(self.solution.alpha(), fmpq(0))

    @cached_property
    def support(self) -> Array:
        """The rows whose coefficient in f is not 0."""
        if self.proof == "exact":  # An α can be positive and yet round to 0.
            return frozen(self.solution.form.rows[self.solution.point.positive()])
        return frozen(np.flatnonzero(self.alpha > 0))

    @cached_property
    def norm(self) -> float:
        """The length that the objective penalises: of w, under any kernel, with a penalised b."""
        return to_float(root_above(abs(self.solution.norm_squared)))

    @cached_property
    def exact(self) -> ExactValues | None:
        return ExactValues(self._exact_makers()) if self.proof == "exact" else None

    def _exact_makers(self) -> dict[str, Callable[[], Any]]:
        makers: dict[str, Callable[..., Any]] = {
            "objective": lambda: to_fraction(self.solution.value),
            "w": lambda: None if self.w is None else fractions(self._exact_w),
        }
        for name, offset in self.offsets.items():
            makers[name] = lambda offset=offset: offset.value
            makers[f"{name}_interval"] = lambda offset=offset: offset.interval
        for name in self.dual_variables:
            makers[name] = lambda name=name: fractions(self._exact_dual(name))
        return makers

    @cached_property
    def optimal_set(self) -> OptimalSet:
        """All the optima, of which this is one. `verify` and `audit` measure distances to it."""
        return OptimalSet(self)

    # The function f.

    @cached_property
    def fitted(self) -> Array:
        """The primal's f at each row of X."""
        return frozen(self.solution.fitted() + 0.0)

    @cached_property
    def function(self) -> Function:
        return self.solution.function(self.scale)

    @cached_property
    def dual_coef(self) -> Array:
        """One a row, so that `decision_function` is Σ dual_coef_i·K(x_i, x) + `intercept`."""
        return to_floats(self._coefficients * self.scale)

    @property
    def intercept(self) -> float:
        return to_float(self.solution.intercept * self.scale)

    def decision_function(self, X: ArrayLike) -> Array:
        """f(x) for each row of X. It is correctly rounded when the proof is exact."""
        return self.function.decide(self.problem.new_points(X)).values

    def sketch(self, X: ArrayLike | Rationals, accuracy: float = 1e-6) -> Array:
        """`decision_function` in quick floats: within `accuracy`, or to six digits."""
        return self.function.sketch(self.problem.new_points(X), accuracy)

    # Keeping it.

    def certificate(self) -> dict[str, Any]:
        """The problem and its proof, as a dict for `json` that `cvxsvm check` confirms."""
        raise InputError(
            f"There is no certificate for the {self.problem.title}: the checker knows only the "
            "two-class SVM. Use cvxsvm.verify for a second opinion, or to_dict() for the values."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # FLINT's matrices cannot be pickled, so the optimum is proven again from its α.
        alpha = self.solution.rounded_alpha()
        return Optimum.from_pickle, (self.problem, alpha, self.solution.was_stopped)

    @classmethod
    def from_pickle(cls, problem: Any, alpha: Any, was_stopped: Any = False) -> Optimum:
        """Stored optima name this method, so it must keep its name and its arguments."""
        if hasattr(problem, "pairs"):  # Several classes have an α and a flag for each pair.
            flags = np.broadcast_to(was_stopped, len(alpha))
            optima = map(cls.from_pickle, problem.pairs.values(), alpha, flags)
            return problem.optimum_of(dict(zip(problem.pairs, optima)))
        with progress.time_limit(0 if was_stopped else math.inf):
            return problem.solve(alpha)

    def to_dict(self) -> dict[str, Any]:
        """Plain data for `json`. Fractions are text, and an interval's infinite end is None."""
        names = ["w", *(f"{name}{end}" for name in self.offsets for end in ("", "_interval"))]
        exact = self.exact and {
            name: _as_text(getattr(self.exact, name))
            for name in ("objective", *names, *self._exact_lists)
        }
        return {
            "proof": self.proof,
            "objective": self.objective,
            "objective_bounds": _as_text(self.objective_bounds),
            "is_narrow": self.is_narrow,
            **{name: plain(getattr(self, name)) for name in names},
            **{name: getattr(self, name).tolist() for name in self.dual_variables},
            **self._own_data(),
            "categories": [category.value for category in self.categories],
            "exact": exact,
        }

    @property
    def _exact_lists(self) -> tuple[str, ...]:
        """The dual's variables that `to_dict` also gives as fractions."""
        return self.dual_variables

    def _own_data(self) -> dict[str, Any]:
        scaled = {"dual_coef": self.dual_coef.tolist(), "intercept": self.intercept}
        return {"model": self.problem.model} | scaled

    # How it prints.

    def describe_proof(self) -> str:
        """What `proof` means here, in words."""
        if self.proof == "exact":
            return "every KKT condition holds in rational arithmetic"
        why = "too many free points for fractions, so " if self.problem.kernel.is_rational else ""
        if self.problem.is_sparse:
            why = "the sparse rows are too large for fractions, so "
        if self.solution.was_stopped:
            why = "time was up, so the bounds are wide: "
        if self.solution.is_negligible:
            why = "w is too short to be worth settling: "
        if self.proof == "enclosure" and self.is_narrow:
            return f"{why}intervals hold the objective to {self.digits} digits"
        lower, upper = self.solution.objective_bounds
        if self.proof == "numerical":
            gap = (upper - lower) / abs(self.objective) if self.objective else math.inf
            return f"{why * self.solution.was_stopped}{UNPROVEN}; the relative gap is {gap:.0e}"
        return (
            f"{why}the objective lies in [{to_float(lower):.17g}, {to_float(upper):.17g}]; "
            "the other values may be far off"
        )

    def facts(self) -> Facts:
        values = self.exact or self
        facts = [
            ("proof", f"{self.proof}: {self.describe_proof()}"),
            ("objective", show(values.objective, self.digits or 17)),
        ]
        if values.w is not None:
            facts.append(("w", show(values.w)))
        for name in self.offsets:
            text = show(getattr(values, name))
            facts.append((letter(name), text + self._range(*getattr(values, f"{name}_interval"))))
        return [*facts, ("α", self.describe_alpha())]

    def _range(self, low: End, high: End) -> str:
        if low == high:
            return ""
        if len(self.offsets) == 1 and -math.inf < low and high < math.inf:
            return f", the middle of [{show(low)}, {show(high)}], all of which is optimal"
        # Not every pair of values from two intervals is optimal.
        left = "(−∞" if low == -math.inf else f"[{show(low)}"
        right = "∞)" if high == math.inf else f"{show(high)}]"
        return f", and each value in {left}, {right} belongs to some optimum"

    def describe_alpha(self) -> str:
        return count(len(self.support), "support vector")

    def category_blocks(self) -> list[Block]:
        counts = Counter(self.categories)
        rows = [
            (c.value, *words, f"{counts[c]:,}") for c, words in self.meaning.items() if counts[c]
        ]
        return [Table(rows, ("KKT category", "α", self.position, "points"))]

    @property
    def shown_columns(self) -> range:
        """The features that a table of the rows has: all of them, or none."""
        d = self.problem.shape[1]
        return range(d if self.problem.kernel.has_coordinates and d <= FEW_COLUMNS else 0)

    @property
    def given_names(self) -> tuple[str, ...]:
        """The features' names, unless they are only x1, x2, …"""
        names = self.problem.feature_names or ()
        are_numbers = all(name in (f"x{j}", f"column {j}") for j, name in enumerate(names, 1))
        return () if are_numbers else names

    def _row_columns(self) -> list[Column]:
        """What the table of rows says of each, after its data."""
        values, headings = self.exact or self, {"alpha": "α", "alpha_star": "α*"}
        duals = [(headings[name], getattr(values, name)) for name in self.dual_variables]
        return [*duals, ("category", self.categories)]

    def _row_table(self) -> Table:
        problem = self.problem
        columns: list[Column] = [("row", range(problem.shape[0]))]
        for j in self.shown_columns:
            name = self.given_names[j] if self.given_names else feature_symbol(j)
            columns.append((name, show_data(problem.exact.points.values[:, j])))
        columns += [(name, show_data(values)) for name, values in problem.known_outputs().items()]
        header, cells = zip(*columns, *self._row_columns())
        return Table([[show(v, 6) for v in row] for row in zip(*cells)], header)

    def _more_facts(self) -> Facts:
        return []

    def _remarks_on_alpha(self) -> list[Block]:
        remark = "The categories are those of one optimal α. There may be others."
        return [remark] if self.is_narrow else []

    def blocks(self) -> list[Block]:
        head = Table(self.problem.facts() + self.facts() + self._more_facts())
        blocks = [head, *self.category_blocks(), *self._remarks_on_alpha()]
        if self.problem.shape[0] <= limits.KEY_ROWS:
            blocks.append(self._row_table())
        return blocks


def fractions(values: Iterable[fmpq]) -> Vector[Fraction]:
    return Vector(map(to_fraction, values))


def feature_symbol(j: int) -> str:
    """x₁ for the column 0."""
    return f"x{str(j + 1).translate(SUBSCRIPTS)}"


def _times(factor: fmpq | int, limits: Range) -> Range:
    low, high = (None if end is None else factor * end for end in limits)
    return Range(low, high) if factor > 0 else Range(high, low)


def _as_text(value: Any) -> Any:
    """Fractions as text. So is a float among them, which may be "inf"."""
    if isinstance(value, tuple):
        return [_as_text(entry) for entry in value]
    return str(value) if isinstance(value, float) else plain(value)


class ClassifierOptimum(Optimum):
    """The optimum of a model of two classes."""

    position = "y·f(x)"
    problem: Classifier

    @cached_property
    def categories(self) -> Vector[Category]:
        solution, form = self.solution, self.solution.form
        against_margin = -solution.slack_signs()
        against_zero = form.signs * solution.signs(form.rows)
        facts = *solution.at_bounds(), against_margin, against_zero
        return categorise(self.problem.has_weight, *map(form.by_row, facts))

    def predict(self, X: ArrayLike) -> Array:
        """The label of each row of X, by the sign of f. Where f is 0 it is the negative one."""
        return self.problem.labels_for(self.function.signs(self.problem.new_points(X)))
