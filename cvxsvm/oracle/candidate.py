"""Another solver's answer, in the forms that solvers give it."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cvxsvm.errors import InputError
from cvxsvm.files.models import Model, read_answer
from cvxsvm.immutable import Immutable
from cvxsvm.kernels import RBF, Kernel, Linear, Polynomial
from cvxsvm.labels import label_key
from cvxsvm.oracle.matching import spread_over_rows
from cvxsvm.problem import Problem, require_problem
from cvxsvm.rationals import Array, frozen, to_float


@dataclass(frozen=True, eq=False)
class Candidate(Immutable):
    """f(x) = w·x + b, positive for `problem.classes[1]`. `alpha` has one entry a training row.

    Give whichever parts the solver has. `dual_coef` is y·α in place of α: its signs say which
    class the solver took as positive. `decision` maps rows of X to f, and `predict` maps them to
    ±1. `declared` is what the solver says it fitted where that is no SVM: "a logistic model".

    >>> Candidate(b=0.5, predict=np.sign).numeric_parts()
    {'b': 0.5}
    """

    w: Any = None
    b: Any = None
    alpha: Any = None
    dual_coef: Any = None
    decision: Callable[[Array], Any] | None = None
    predict: Callable[[Array], Any] | None = None
    declared: str | None = None

    def __post_init__(self) -> None:
        parts = self.numeric_parts()
        if not parts and self.decision is None and self.predict is None:
            raise InputError(
                "A Candidate needs at least one of w, b and alpha, or decision or predict."
            )
        for name, function in (("decision", self.decision), ("predict", self.predict)):
            if function is not None and not callable(function):
                raise InputError(
                    f"{name} must be a function of rows of X, not {type(function).__name__}. "
                    "Pass the function without calling it."
                )
        if self.declared is not None and not isinstance(self.declared, str):
            raise InputError('declared must be text, such as "a logistic model".')
        vars(self).update({name: _vector(value, name) for name, value in parts.items()})
        if "alpha" in parts and "dual_coef" in parts:
            sizes = np.abs(self.alpha), np.abs(self.dual_coef)
            if len(sizes[0]) != len(sizes[1]) or not np.allclose(*sizes, atol=0, equal_nan=True):
                raise InputError("alpha and dual_coef disagree. Give only one of them.")
        if self.b is not None:
            if len(self.b) != 1:
                raise InputError(f"b must be one number, not {len(self.b)}.")
            vars(self)["b"] = float(self.b[0])

    def numeric_parts(self) -> dict[str, Any]:
        """Those of w, b, alpha and dual_coef that were given, by name."""
        parts = {"w": self.w, "b": self.b, "alpha": self.alpha, "dual_coef": self.dual_coef}
        return {name: value for name, value in parts.items() if value is not None}

    def alpha_for(self, problem: Problem) -> Array | None:
        return self.alpha if self.dual_coef is None else self.dual_coef * problem.y + 0.0

    @classmethod
    def from_support(
        cls,
        problem: Problem,
        *,
        indices: Any = None,
        rows: Any = None,
        alpha: Any = None,
        dual_coef: Any = None,
        b: Any = None,
    ) -> Candidate:
        """Support vectors by `indices` (from 0, or a mask) or as `rows` of X, with α or y·α."""
        require_problem(problem)
        if (indices is None) == (rows is None) or (alpha is None) == (dual_coef is None):
            raise InputError("Give one of indices and rows, and one of alpha and dual_coef.")
        signed = alpha is None
        values = _vector(dual_coef, "dual_coef") if signed else _vector(alpha, "alpha")
        if rows is None:
            index = _indices(indices, len(problem.y))
            if len(index) != len(values):
                raise InputError(
                    f"There are {len(index)} indices but {len(values)} coefficients. Give one each."
                )
            full = np.bincount(index, values, len(problem.y))
        else:
            full = spread_over_rows(problem, _floats(rows, "rows"), values, signed)
        if signed:
            return cls(b=b, alpha=full * problem.y + 0.0, dual_coef=full)
        return cls(b=b, alpha=full)

    @classmethod
    def from_sklearn(cls, problem: Problem, estimator: Any) -> Candidate:
        """A fitted `SVC`, `LinearSVC` or `SGDClassifier`."""
        require_problem(problem)
        fitted = hasattr(estimator, "intercept_") and hasattr(estimator, "classes_")
        if not fitted:
            raise InputError(
                f"This {type(estimator).__name__} is not a fitted SVC, LinearSVC or SGDClassifier. "
                "Call fit first; of a Pipeline, pass the last step and the data that it saw."
            )
        sign = _sign(problem, estimator.classes_[::-1])
        b = sign * _vector(estimator.intercept_, "intercept_")
        if not hasattr(estimator, "dual_coef_"):
            _require_kernel(problem, Linear())
            return cls(w=sign * _vector(estimator.coef_, "coef_"), b=b)
        if estimator.kernel in ("linear", "poly", "rbf", "sigmoid"):
            _require_kernel(problem, _kernel_of(estimator))
        coef = sign * _vector(estimator.dual_coef_, "dual_coef_")
        index, vectors = estimator.support_, _floats(estimator.support_vectors_, "support_vectors_")
        # SVC numbers the rows that are left once those of weight 0 are dropped.
        kept = np.flatnonzero(problem.has_weight)
        for rows in (kept, np.arange(len(problem.y))):
            if (
                index.max(initial=0) < len(rows)
                and (vectors.size == 0 or np.array_equal(problem.X[rows[index]], vectors))
                and (problem.y[rows[index]] * coef > 0).all()
            ):
                return cls.from_support(problem, indices=rows[index], dual_coef=coef, b=b)
        return cls.from_support(problem, rows=vectors, dual_coef=coef, b=b)

    @classmethod
    def from_model_file(
        cls, problem: Problem, path: str | os.PathLike[str], *, index_base: int = 1
    ) -> Candidate:
        """A model saved by LIBSVM or LIBLINEAR. `index_base` is the data's first feature index."""
        require_problem(problem)
        model = read_answer(Path(path))
        if not isinstance(model, Model):
            raise InputError(f"{path} is JSON, not a model file. Pass its values to Candidate.")
        return from_model(problem, model, index_base)


def from_model(problem: Problem, model: Model, index_base: int) -> Candidate:
    _require_kernel(problem, model.kernel)
    sign, d = _sign(problem, model.labels), problem.X.shape[1]
    if model.w is not None:
        # LIBLINEAR has no weight for a last column of zeros, since it never saw that index.
        unseen = d - len(model.w)
        if unseen > 0 and not problem.X[:, -unseen:].any():
            return Candidate(w=sign * np.append(model.w, np.zeros(unseen)), b=sign * model.b)
        return Candidate(w=sign * model.w, b=sign * model.b)
    assert model.vectors is not None and model.coef is not None
    answer = {"dual_coef": sign * model.coef, "b": sign * model.b}
    if not model.kernel.has_coordinates:
        serials = [vector.get(0, 0) - 1 for vector in model.vectors]
        return Candidate.from_support(problem, indices=serials, **answer)
    if len(model.vectors) > len(problem.y):
        raise InputError("The model has more support vectors than the data has rows. Check both.")
    rows = np.zeros((len(model.vectors), d))
    for row, vector in zip(rows, model.vectors):
        for index, value in vector.items():
            if not 0 <= index - index_base < d:
                raise InputError(
                    f"The model uses feature {index}, which the data lacks. Give the data that it "
                    "was trained on."
                )
            row[index - index_base] = value
    return Candidate.from_support(problem, rows=rows, **answer)


def _floats(values: Any, name: str) -> Array:
    try:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        return array.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold real numbers in a regular shape: {error}.") from None


def _vector(values: Any, name: str) -> Array:
    array = _floats(values, name)
    if np.squeeze(array).ndim > 1 and array.size:
        raise InputError(f"{name} has shape {array.shape}. Give one vector, for two classes.")
    return frozen(array.ravel())


def _indices(given: Any, m: int) -> Array:
    if np.asarray(given).dtype == bool and np.size(given) == m:
        return np.flatnonzero(given)
    index = _vector(given, "indices")
    if not np.isin(index, np.arange(m)).all():
        raise InputError(f"indices must be whole numbers from 0 to {m - 1}, or a mask of {m}.")
    return index.astype(int)


def _sign(problem: Problem, positive_first: Any) -> int:
    """1 if a model's positive class is the problem's, and −1 if it is the other one."""
    keys = [label_key(label) for label in positive_first]
    # A model may have been trained on the labels as given, or on problem.y.
    for ours in ([label_key(label) for label in problem.classes[::-1]], [1, -1]):
        if keys in (ours, ours[::-1]):
            return 1 if keys == ours else -1
    raise InputError(
        f"The model's classes {[str(label) for label in positive_first]} are not the problem's, "
        f"{list(problem.classes)}. Train it on the same two labels."
    )


def _kernel_of(svc: Any) -> Kernel:
    if svc.kernel == "sigmoid":
        raise InputError("The sigmoid kernel is not positive semidefinite. Fit with another.")
    if svc.kernel == "linear":
        return Linear()
    gamma = svc._gamma  # the only place where scikit-learn keeps what "scale" came to
    return RBF(gamma) if svc.kernel == "rbf" else Polynomial(svc.degree, gamma, svc.coef0)


def _require_kernel(problem: Problem, kernel: Kernel) -> None:
    """Model files may round the parameters to six digits."""
    ours, theirs = ([to_float(v) for v in vars(k).values()] for k in (problem.kernel, kernel))
    if kernel.name != problem.kernel.name or not np.allclose(ours, theirs, rtol=1e-5, atol=0):
        raise InputError(
            f"The model has the {kernel.describe()}, but the problem has the "
            f"{problem.kernel.describe()}. Give both the same kernel."
        )
