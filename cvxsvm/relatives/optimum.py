"""A solution of the standard form, in a relative's own terms. Each model adds what is its own."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from enum import StrEnum
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from flint import fmpq
from numpy.typing import ArrayLike

from cvxsvm.errors import InputError
from cvxsvm.gram.base import Function, Refining
from cvxsvm.immutable import Frozen
from cvxsvm.optimum import new_points
from cvxsvm.qp.approximate import EnclosedSolution
from cvxsvm.qp.conditions import Range
from cvxsvm.qp.solution import Solution
from cvxsvm.rationals import Array, Rationals, frozen, to_float, to_floats, to_fraction, to_text
from cvxsvm.relatives.base import Relative
from cvxsvm.tables import Shown
from cvxsvm.vectors import Vector

End = Fraction | float  # of an interval: a float only if it is infinite
Offsets = dict[str, tuple[fmpq, tuple[End, End]]]  # a value and its interval, by name
HALF = fmpq(1, 2)


class ExactValues(Frozen):
    """The optimum's numbers as `Fraction`s, under the same names. An infinite end is a float."""

    objective: Fraction
    w: Vector[Fraction] | None

    def __init__(self, **values: object) -> None:
        vars(self).update(values)


class RelativeOptimum(Frozen, Shown, ABC):
    """What `solve` returns for a relative. `proof` is as for the SVM's `Optimum`.

    `objective`, `w`, `b`, `rho`, `epsilon` and `alpha` are those of the model's `primal` and
    `dual`. `dual_coef`, `intercept` and `decision_function` are on scikit-learn's scale.
    """

    meaning: ClassVar[dict[Any, tuple[str, str]]]  # each category's α, and where its row lies

    problem: Relative
    proof: str
    is_narrow: bool  # False for an enclosure that stayed wide: only its bounds can be relied on
    digits: int | None  # of the objective, that `solve` proved in an enclosure
    objective: float
    w: Array | None
    _solution: Solution

    def __init__(self, problem: Relative, solution: Solution, is_proven: bool = True) -> None:
        is_enclosed = isinstance(solution, EnclosedSolution)
        vars(self).update(
            problem=problem,
            _solution=solution,
            proof=("enclosure" if is_enclosed else "exact") if is_proven else "numerical",
            is_narrow=not isinstance(solution, EnclosedSolution) or solution.is_narrow,
            digits=solution.enclosure.digits if isinstance(solution, EnclosedSolution) else None,
            objective=to_float(solution.value),
            w=frozen(to_floats(solution.scores.w.entries())) if problem.is_linear else None,
        )
        for name, (value, ends) in self.offsets.items():
            vars(self)[name] = to_float(value)
            vars(self)[f"{name}_interval"] = tuple(map(to_float, ends))

    @abstractmethod
    def _offsets(self) -> Offsets:
        """The primal's b, ρ or ε, each with its interval, from the multipliers of the form."""

    @property
    @abstractmethod
    def _scale(self) -> fmpq:
        """scikit-learn's decision function is this times ⟨w, φ(x)⟩ + `_shift`."""

    @cached_property
    @abstractmethod
    def categories(self) -> Vector[Any]:
        """Each row's KKT category."""

    @abstractmethod
    def predict(self, X: ArrayLike) -> Array: ...

    @cached_property
    def offsets(self) -> Offsets:
        return self._offsets()

    @property
    def _shift(self) -> fmpq:
        return self.offsets["b"][0]

    def _combined(self, *factors: fmpq | int) -> tuple[fmpq, tuple[End, End]]:
        """Σ factor_g·b_g and its interval. Each group's b_g ranges apart from the other's."""
        solution = self._solution
        value = sum((k * b for k, b in zip(factors, solution.b)), fmpq(0))
        lows, highs = zip(*(_times(k, limits) for k, limits in zip(factors, solution.b_ranges)))
        low = -math.inf if None in lows else to_fraction(self._denoised(sum(lows)))
        high = math.inf if None in highs else to_fraction(self._denoised(sum(highs)))
        return self._denoised(value), (low, high)

    def _denoised(self, value: fmpq) -> fmpq:
        solution = self._solution
        is_noise = isinstance(solution, EnclosedSolution) and abs(value) <= solution.noise
        return fmpq(0) if is_noise else value

    @cached_property
    def _precise(self) -> Self:
        """This optimum to 30 digits, where it has fewer and that is affordable."""
        if self.proof == "enclosure" and isinstance(self._solution, EnclosedSolution):
            refined = self._solution.refined()
            if refined.enclosure.digits > self._solution.enclosure.digits:
                return type(self)(self.problem, refined)
        return self

    @cached_property
    def objective_bounds(self) -> tuple[End, End]:
        """Rigorous, unless the proof is "numerical": they are then those of the rounded matrix."""
        low, high = self._precise._solution.objective_bounds
        return (to_float(low), to_float(high)) if self.proof == "numerical" else (low, high)

    @cached_property
    def _c(self) -> Array:
        """Each row's coefficient in w = Σ c_i φ(x_i), as an `fmpq`."""
        form, c = self._solution.form, np.full(len(self.problem.X), fmpq(0))
        np.add.at(c, form.rows, self._solution.alpha() * form.signs)
        return c

    def _exact_vectors(self) -> dict[str, Array]:
        """The variables of the model's dual, by name."""
        return {"alpha": np.abs(self._c)}

    @cached_property
    def alpha(self) -> Array:
        return frozen(to_floats(self._exact_vectors()["alpha"]))

    @cached_property
    def support(self) -> Array:
        """The rows whose coefficient is not 0."""
        return frozen(np.flatnonzero(self._c != fmpq(0)))

    @cached_property
    def dual_coef(self) -> Array:
        """One a row, so that `decision_function` is Σ dual_coef_i·K(x_i, x) + `intercept`."""
        return frozen(to_floats(self._c * self._scale))

    @cached_property
    def intercept(self) -> float:
        return to_float(self._shift * self._scale)

    @cached_property
    def exact(self) -> ExactValues | None:
        if self.proof != "exact":
            return None
        values: dict[str, object] = {"objective": to_fraction(self._solution.value), "w": None}
        if self.w is not None:
            values["w"] = Vector(map(to_fraction, self._solution.scores.w.entries()))
        for name, (value, ends) in self.offsets.items():
            values |= {name: to_fraction(value), f"{name}_interval": ends}
        for name, vector in self._exact_vectors().items():
            values[name] = Vector(map(to_fraction, vector))
        return ExactValues(**values)

    def _slack_signs(self, sign: int | None = None) -> Array:
        """For each row, the sign of its variable's slack; or that of the variable with `sign`."""
        form, signs = self._solution.form, np.full(len(self.problem.X), np.nan)
        chosen = np.full(len(form), True) if sign is None else form.signs == sign
        signs[form.rows[chosen]] = self._solution.slack_signs()[chosen]
        return signs

    def _at_bounds(self) -> tuple[Array, Array]:
        """The rows whose coefficient is 0, and those where it is as large as it may be."""
        form, bound = self._solution.form, np.full(len(self.problem.X), False)
        bound[form.rows] = np.abs(self._c[form.rows]) == form.u.exact(np.arange(len(form)))
        return self._c == fmpq(0), bound

    @cached_property
    def _own_f(self) -> Function:
        scale, solution = self._scale, self._solution
        gram, (rows, c) = solution.point.form.gram, solution.point.support()
        if self.proof == "numerical":  # new points come as rows of K, not as rounded features
            gram = self.problem.kernel.gram(self.problem.exact.points)
            rows, c = self.support.tolist(), list(self._c[self.support])
        support = rows, [scale * c_i for c_i in c]
        return gram.function(solution.scores.w * scale, lambda: support, self._shift * scale)

    @cached_property
    def _f(self) -> Function:
        solution = self._solution
        if isinstance(solution, EnclosedSolution) and solution.is_coarse:
            error = solution.enclosure.decision_error
            if error is not None:
                finer = lambda: self._precise._own_f  # noqa: E731
                return Refining(self._own_f, to_float(error * self._scale), finer)
        return self._own_f

    def _points(self, X: ArrayLike) -> Rationals:
        return new_points(self.problem, X)  # type: ignore[arg-type]

    def decision_function(self, X: ArrayLike) -> Array:
        """As scikit-learn's, for each row of X. It is correctly rounded when the proof is exact."""
        return self._f.decide(self._points(X)).values

    def sketch(self, X: ArrayLike, accuracy: float = 1e-6) -> Array:
        """`decision_function` in quick floats: within `accuracy`, or to six digits."""
        return self._f.sketch(self._points(X), accuracy)

    def certificate(self) -> NoReturn:
        raise InputError(
            f"There is no certificate for the {self.problem.title}: the checker knows only the "
            "two-class SVM. Use cvxsvm.verify for a second opinion, or to_dict() for the values."
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain data for `json`. Fractions are text, and an interval's infinite end is None."""
        data: dict[str, Any] = {
            "model": self.problem.model,
            "proof": self.proof,
            "objective": self.objective,
            "objective_bounds": _as_text(self.objective_bounds),
            "is_narrow": self.is_narrow,
            "w": None if self.w is None else self.w.tolist(),
        }
        for name in self.offsets:
            ends = getattr(self, f"{name}_interval")
            data[name] = getattr(self, name)
            data[f"{name}_interval"] = [end if math.isfinite(end) else None for end in ends]
        data |= {name: getattr(self, name).tolist() for name in self._exact_vectors()}
        data |= self._scaled_data()
        data["categories"] = [category.value for category in self.categories]
        data["exact"] = self.exact and {k: _as_text(v) for k, v in vars(self.exact).items()}
        return data

    def _scaled_data(self) -> dict[str, Any]:
        return {"dual_coef": self.dual_coef.tolist(), "intercept": self.intercept}

    def remarks(self) -> list[tuple[str, str]]:
        """Lines that only this model prints."""
        return []


class RowCategory(StrEnum):
    def __repr__(self) -> str:
        return repr(self.value)


def first_that_fits(rules: dict[Any, Array]) -> Vector[Any]:
    """For each row, the first category whose mask holds it."""
    return Vector(np.array(list(rules), dtype=object)[np.argmax(list(rules.values()), axis=0)])


def _times(factor: fmpq | int, limits: Range) -> Range:
    low, high = (None if end is None else factor * end for end in limits)
    return Range(low, high) if factor > 0 else Range(high, low)


def _as_text(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_as_text(entry) for entry in value]
    if value is None:
        return None
    return to_text(value) if isinstance(value, Fraction) else str(value)
