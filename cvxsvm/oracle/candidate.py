"""Another solver's answer, in the forms that solvers give it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.immutable import FrozenDict, Immutable
from cvxsvm.core.rationals import Array
from cvxsvm.models.model import Classifier, Model, require_problem
from cvxsvm.models.multiclass import Multiclass, Pair
from cvxsvm.models.regression import Regression
from cvxsvm.oracle import adapters
from cvxsvm.oracle.matching import real_rows, real_vector, spread_by_index, spread_over_rows


class Samples(NamedTuple):
    """What a solver gave at some points, where its functions cannot be called."""

    points: Array
    values: Array | None = None  # of f
    labels: Array | None = None


@dataclass(frozen=True, eq=False)
class Candidate(Immutable):
    """Another solver's answer: whichever parts it has. f is positive for `problem.classes[1]`.

    Args:
        w: The weights in f(x) = w·x + b.
        b: The intercept.
        alpha: One for each training row.
        dual_coef: y·α in place of α. Its signs say which class the solver took as positive.
        decision: A function from rows of X to f.
        predict: A function from rows of X to labels, or to ±1.
        declared: What the solver says it fitted, where that is no SVM: "a logistic model".
        pairs: For several classes, a candidate for each key of `problem.pairs`.
        samples: Values or labels at given points, in place of functions.
        bias: The constant feature whose weight was b, as in LIBLINEAR's -B.
        remark: What the report should mention, such as a fit that stopped early.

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
    pairs: Mapping[Pair, Candidate] | None = None
    samples: Samples | None = None
    bias: float | None = None
    remark: str | None = None

    def __post_init__(self) -> None:
        parts = self.numeric_parts()
        if self.pairs is not None:
            if not isinstance(self.pairs, Mapping):
                raise InputError("pairs must be a dict, with the keys of problem.pairs.")
            vars(self)["pairs"] = FrozenDict(self.pairs)
        has_function = self.decision is not None or self.predict is not None
        if not (parts or self.pairs or self.samples or has_function):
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
        vars(self).update({name: real_vector(value, name) for name, value in parts.items()})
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

    def dual_coef_for(self, problem: Model) -> Array | None:
        """Each row's coefficient in f, if the candidate has them."""
        if self.dual_coef is not None or self.alpha is None:
            return self.dual_coef
        if isinstance(problem, Regression):
            raise InputError(
                "A regression has two α for each row. Give dual_coef, which is α − α*."
            )
        return self.alpha * problem.signs

    @classmethod
    def from_support(
        cls,
        problem: Model,
        *,
        indices: Any = None,
        rows: Any = None,
        alpha: Any = None,
        dual_coef: Any = None,
        b: Any = None,
    ) -> Candidate:
        """Support vectors by `indices` (from 0, or a mask) or as `rows` of X, with α or y·α."""
        require_problem(problem, Model)
        if (indices is None) == (rows is None) or (alpha is None) == (dual_coef is None):
            raise InputError("Give one of indices and rows, and one of alpha and dual_coef.")
        signed = alpha is None
        values = real_vector(dual_coef, "dual_coef") if signed else real_vector(alpha, "alpha")
        if rows is None:
            full = spread_by_index(problem, indices, values)
        else:
            vectors = real_rows(rows, "rows", problem.is_sparse)
            full = spread_over_rows(problem, vectors, values, signed)
        if not signed:
            return cls(b=b, alpha=full)
        alpha = full * problem.y + 0.0 if isinstance(problem, Classifier) else None
        return cls(b=b, alpha=alpha, dual_coef=full)

    @classmethod
    def from_sklearn(cls, problem: Model | Multiclass, estimator: Any) -> Candidate:
        """A fitted `SVC`, `LinearSVC` or `SGDClassifier`; or for a relative, its namesake."""
        require_problem(problem)
        return cls.from_fitted(problem, adapters.from_estimator(problem, estimator))

    @classmethod
    def from_model_file(
        cls, problem: Model | Multiclass, path: str | os.PathLike[str], *, index_base: int = 1
    ) -> Candidate:
        """A model saved by LIBSVM or LIBLINEAR. `index_base` is the data's first feature index."""
        from cvxsvm.oracle.model_files import read_answer  # The file readers load slowly.

        require_problem(problem)
        functions = read_answer(Path(path))
        if isinstance(functions, dict):
            raise InputError(f"{path} is JSON, not a model file. Pass its values to Candidate.")
        return cls.from_fitted(problem, functions, index_base)

    @classmethod
    def from_fitted(
        cls,
        problem: Model | Multiclass,
        functions: list[adapters.Fitted],
        index_base: int = 1,
        maybe_on_y: bool = True,
    ) -> Candidate:
        """What an adapter has read. The arguments are those of `adapters.parts_of`."""
        if isinstance(problem, Multiclass):
            parts = adapters.parts_by_pair(problem, functions, index_base)
            return cls(pairs={pair: cls(**own) for pair, own in parts.items()})
        if len(functions) > 1:
            classes = {label for fitted in functions for label in fitted.labels}
            raise InputError(
                f"The model has {len(classes)} classes. Train it on the rows of two, or pose "
                "OneVsOne or OneVsRest, or give --model one_vs_one or one_vs_rest."
            )
        return cls(**adapters.parts_of(problem, functions[0], index_base, maybe_on_y))
