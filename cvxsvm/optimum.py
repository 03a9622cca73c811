"""The optimum of a problem, with no more claimed than `proof` says."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property, singledispatch
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvxsvm.errors import InputError, NotSeparableError
from cvxsvm.gram.base import Function
from cvxsvm.immutable import Frozen
from cvxsvm.inputs import checked_points
from cvxsvm.kkt import Category
from cvxsvm.labels import label_array
from cvxsvm.problem import Problem
from cvxsvm.rationals import Array, Rationals, frozen, to_text
from cvxsvm.tables import Shown, count
from cvxsvm.vectors import Vector

Fractions = Vector[Fraction]


class ExactValues(Frozen):
    """The optimum as `Fraction`s. Each vector is built when it is first asked for."""

    objective: Fraction
    b: Fraction
    b_interval: tuple[Fraction, Fraction]
    _makers: dict[str, Callable[[], Any]]

    def __init__(
        self,
        objective: Fraction,
        b_interval: tuple[Fraction, Fraction],
        **makers: Callable[[], Fractions | Fraction | None],
    ) -> None:
        b = (b_interval[0] + b_interval[1]) / 2
        vars(self).update(objective=objective, b=b, b_interval=b_interval, _makers=makers)

    def __getstate__(self) -> dict[str, object]:
        names = "objective", "b", "b_interval", "w", "alpha", "margins", "w_squared"
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    @cached_property
    def w_squared(self) -> Fraction:
        """‖w‖², under any kernel. A penalised b is no part of it."""
        return self._makers["w_squared"]()

    @cached_property
    def w(self) -> Fractions | None:
        return self._makers["w"]()

    @cached_property
    def alpha(self) -> Fractions:
        return self._makers["alpha"]()

    @cached_property
    def margins(self) -> Fractions:
        return self._makers["margins"]()

    @cached_property
    def xi(self) -> Fractions:
        return Vector(1 - v if a else Fraction(0) for v, a in zip(self.margins, self.alpha))


class Optimum(Frozen, Shown, ABC):
    """What `solve` returns. Values are float64, and costly ones are computed on first use.

    `proof` is "exact" (the fractions are under `exact`), "enclosure" (rigorous intervals) or
    "numerical" (a gap recomputed in floats). `b` is the midpoint of `b_interval`, the set of all
    optimal intercepts. `w` is None unless the kernel is linear.

    >>> import cvxsvm
    >>> optimum = cvxsvm.solve(cvxsvm.Problem([[0], [2]], ["no", "yes"]))
    >>> optimum.w, optimum.b, optimum.predict([[3]]).tolist()
    (array([1.]), -1.0, ['yes'])
    """

    problem: Problem
    proof: str
    is_narrow = True  # False for an enclosure that stayed wide: only its bounds can be relied on
    digits: int | None = None  # of the objective, that `solve` proved in an enclosure
    objective: float
    w: Array | None
    b: float
    b_interval: tuple[float, float]

    @cached_property
    def exact(self) -> ExactValues | None:
        return None

    @cached_property
    @abstractmethod
    def objective_bounds(self) -> tuple[Fraction | float, Fraction | float]: ...

    @cached_property
    @abstractmethod
    def alpha(self) -> Array: ...

    @cached_property
    @abstractmethod
    def margins(self) -> Array:
        """y_i f(x_i)"""

    @cached_property
    @abstractmethod
    def categories(self) -> Vector[Category]: ...

    @cached_property
    @abstractmethod
    def norm(self) -> float:
        """The length that the objective penalises: of w, under any kernel, with a penalised b."""

    @cached_property
    @abstractmethod
    def width(self) -> float:
        """2/‖w‖, the distance from f = −1 to f = 1 in feature space. It is ∞ where w = 0."""

    @cached_property
    @abstractmethod
    def _f(self) -> Function: ...

    @abstractmethod
    def certificate(self) -> dict[str, Any]:
        """The problem and its proof, as a dict for `json` that `cvxsvm check` confirms."""

    @cached_property
    def alpha_unique(self) -> bool | None:
        return None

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
        raise InputError(
            f"The range of α needs an exact optimum, and this one's proof is {self.proof!r}. "
            "Where alpha_unique is True, alpha is the only optimal α."
        )

    @cached_property
    def support_roles(self) -> Vector[str]:
        """Whether each row has α > 0 "always", "sometimes" or "never", over all optima."""
        ranges = self.alpha_range
        return Vector("always" if low else "sometimes" if high else "never" for low, high in ranges)

    def leave_one_out(self) -> Array:
        """The rows that `predict` gets wrong when the problem is solved without them.

        C and the kernel stay, b is the middle of its interval, and f = 0 predicts the negative
        class. The only row of a class is an error, and a row of weight 0 is not.

        >>> import cvxsvm
        >>> cvxsvm.solve(cvxsvm.Problem([[0], [3], [4], [5]], [0, 0, 1, 1], C=9)).leave_one_out()
        array([1, 2])
        """
        return errors_when_left_out(self)

    def _proven_sign(self, row: int) -> int | None:
        """The sign of the true optimum's f at a row of X, if that is proven."""
        return None

    def latex(self) -> str:
        r"""An answer key: the boundary, the width, each row, and the leave-one-out errors.

        >>> import cvxsvm
        >>> print(cvxsvm.solve(cvxsvm.Problem([[0], [2]], [-1, 1])).latex().splitlines()[6])
        \text{boundary} & x_{1} - 1 = 0 \\[2pt]
        """
        return latex_of(self)

    @cached_property
    def near_ties(self) -> Array:
        """The rows whose margin misses 1 or 0 by no more than rounding the data could cause."""
        return frozen(np.array([], dtype=int))

    @cached_property
    def xi(self) -> Array:
        """max(0, 1 − y_i f(x_i)); 0 in a row of weight 0"""
        return frozen(np.maximum(0, 1 - self.margins) * (self.alpha > 0))

    @cached_property
    def support(self) -> Array:
        """The rows with α > 0."""
        return frozen(np.flatnonzero(self.alpha > 0))

    def decision_function(self, X: ArrayLike) -> Array:
        """f(x) for each row of X. It is correctly rounded when the proof is exact."""
        return self._f.decide(new_points(self.problem, X)).values

    def predict(self, X: ArrayLike) -> Array:
        """The label of each row of X, by the sign of f. Where f is 0 it is the negative one."""
        is_positive = self._f.signs(new_points(self.problem, X)) > 0
        return label_array(self.problem.classes)[is_positive.astype(int)]

    def sketch(self, X: ArrayLike, accuracy: float = 1e-6) -> Array:
        """`decision_function` in quick floats: each value is within `accuracy`, or of sure sign."""
        return self._f.sketch(new_points(self.problem, X), accuracy)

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
            "is_narrow": self.is_narrow,
            "w": None if self.w is None else self.w.tolist(),
            "b": self.b,
            "b_interval": list(self.b_interval),
            "alpha": self.alpha.tolist(),
            "alpha_unique": self.alpha_unique,
            "categories": [category.value for category in self.categories],
            "exact": exact,
        }


@singledispatch
def errors_when_left_out(optimum: object) -> Array:
    """Registered by `svm/leave_one_out.py`, since the solver that it needs imports this file."""
    raise NotImplementedError


@singledispatch
def latex_of(optimum: object) -> str:
    """Registered by `answer_key.py`."""
    raise NotImplementedError


def new_points(problem: Problem, X: ArrayLike) -> Rationals:
    """X as exact numbers, if it has the problem's columns."""
    if getattr(X, "shape", (1,))[:1] == (0,):
        raise InputError("X has no rows. Give at least one point.")
    if problem.is_sparse and isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "iuf":
        from scipy.sparse import csr_array

        X = csr_array(X)  # it may be wider than a dense matrix is allowed to be
    points = checked_points(X)
    found, expected = points.shape[1], problem.shape[1]
    if found != expected:
        what = "feature" if problem.kernel.has_coordinates else "training row"
        raise InputError(
            f"X has {count(found, 'column')}, but the problem has {count(expected, what)}. "
            "Give one column for each."
        )
    ours, theirs = problem.feature_names or (), map(str, getattr(X, "columns", ()))
    if any(name != own and name in ours for name, own in zip(theirs, ours)):
        raise InputError(f"X has its columns in another order. Give them as {list(ours)}.")
    return points if problem.is_sparse else points.dense()


def no_optimum(witness: NotSeparableError | None) -> dict[str, Any]:
    """The keys of `Optimum.to_dict` where no hard margin exists, and the witness."""
    assert witness is not None
    empty = dict.fromkeys(("objective", "w", "b", "b_interval", "alpha", "categories"))
    return {"proof": witness.proof, **empty, "witness": [to_text(u) for u in witness.weights]}
