"""Fitted scikit-learn estimators and model files, as the arguments of a `Candidate`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from cvxsvm.errors import InputError
from cvxsvm.files.models import L1_PENALISED, LOGISTIC, Model
from cvxsvm.kernels import Kernel, Linear, kernel_by_name
from cvxsvm.labels import label_key
from cvxsvm.oracle.arrays import real_rows, real_vector
from cvxsvm.oracle.matching import spread_by_index, spread_over_rows
from cvxsvm.problem import LOSSES, Problem
from cvxsvm.rationals import Array, to_float
from cvxsvm.relatives import NuSVC
from cvxsvm.relatives.base import Relative

Parts = dict[str, Any]


def sklearn_parts(problem: Problem, estimator: Any) -> Parts:
    """The answer of an estimator that was fitted on the problem's labels, or on `problem.y`."""
    if not (hasattr(estimator, "intercept_") and hasattr(estimator, "classes_")):
        raise InputError(
            f"This {type(estimator).__name__} is not a fitted SVC, LinearSVC or SGDClassifier. "
            "Call fit first; for a Pipeline, use cvxsvm.audit_estimator."
        )
    read = partial(_read_estimator, problem, estimator)
    parts = _oriented(problem, estimator.classes_[::-1], read)
    return parts | {"declared": declared_type(estimator)}


def model_parts(problem: Problem, model: Model, index_base: int, *, maybe_on_y: bool) -> Parts:
    """The answer in a model file. `maybe_on_y`: it may have been trained on `problem.y`."""
    if model.kind not in ("svm", "nu_svc"):  # a ν-SVC is the soft margin at some C
        raise InputError(
            f"The model's type is {model.kind!r}, and the problem is the SVM. Pose its own "
            "problem, from cvxsvm.relatives or with --model."
        )
    require_kernel(problem, model.kernel)
    read = partial(_read_model, problem, model, index_base)
    if maybe_on_y:
        parts = _oriented(problem, model.labels, read)
    else:
        parts = read(label_signs(problem, model.labels)[0])
    return parts | {"declared": model.declared}


def declared_type(estimator: Any) -> str | None:
    """What the estimator's type and parameters say that it fits, if that is not one of our SVMs."""
    loss, penalty = getattr(estimator, "loss", "hinge"), getattr(estimator, "penalty", "l2")
    is_logistic = any(kind.__name__ == "LogisticRegression" for kind in type(estimator).__mro__)
    if is_logistic or loss == "log_loss":
        return LOGISTIC
    if getattr(estimator, "multi_class", None) == "crammer_singer":
        return "a Crammer–Singer model"
    if penalty != "l2":
        others = {"l1": L1_PENALISED, "elasticnet": "an elastic-net model"}
        return others.get(penalty, "a model with no penalty on w")
    return None if loss in LOSSES else f"a model with the {loss} loss"


def kernel_of(svc: Any) -> Kernel:
    """The kernel of a fitted `SVC`. One given as a function counts as precomputed."""
    if svc.kernel == "sigmoid":
        raise InputError("The sigmoid kernel is not positive semidefinite. Fit with another.")
    name = "precomputed" if callable(svc.kernel) else svc.kernel
    # _gamma is the only place where scikit-learn keeps what "scale" came to.
    return kernel_by_name(name, svc.degree, svc._gamma, svc.coef0)


def _read_estimator(problem: Problem, estimator: Any, sign: int) -> Parts:
    b = sign * real_vector(estimator.intercept_, "intercept_")[0]
    if not hasattr(estimator, "dual_coef_"):
        require_kernel(problem, Linear())
        return _primal_parts(problem, sign * real_vector(estimator.coef_, "coef_"), b)
    if estimator.kernel in ("linear", "poly", "rbf", "sigmoid"):
        require_kernel(problem, kernel_of(estimator))
    coef = sign * real_vector(estimator.dual_coef_, "dual_coef_")
    index = estimator.support_
    vectors = real_rows(estimator.support_vectors_, "support_vectors_", problem.is_sparse)
    # SVC numbers the rows that are left once those of weight 0 are dropped.
    kept = np.flatnonzero(problem.has_weight)
    for rows in (kept, np.arange(len(problem.y))):
        if (
            index.max(initial=0) < len(rows)
            and (vectors.size == 0 or are_equal(problem.stored_X[rows[index]], vectors))
            and (problem.y[rows[index]] * coef > 0).all()
        ):
            return _dual_parts(problem, spread_by_index(problem, rows[index], coef), b)
    return _dual_parts(problem, spread_over_rows(problem, vectors, coef, signed=True), b)


def are_equal(A: Array, B: Array) -> bool:
    """For dense or sparse matrices."""
    return A.shape == B.shape and (A != B).sum() == 0


def _read_model(problem: Problem, model: Model, index_base: int, sign: int) -> Parts:
    b = sign * model.b
    if model.w is not None:
        return _primal_parts(problem, sign * model.w, b)
    assert model.vectors is not None and model.coef is not None
    coef = sign * model.coef
    if not model.kernel.has_coordinates:
        serials = [vector.get(0, 0) - 1 for vector in model.vectors]
        return _dual_parts(problem, spread_by_index(problem, serials, coef), b)
    rows = support_vectors(problem, model, index_base)
    vectors = rows if problem.is_sparse else rows.toarray()
    return _dual_parts(problem, spread_over_rows(problem, vectors, coef, signed=True), b)


def support_vectors(problem: Problem | Relative, model: Model, index_base: int) -> Any:
    """Those of a LIBSVM model file, as the rows of a sparse matrix."""
    from scipy.sparse import csr_array

    assert model.vectors is not None
    m, d = problem.shape
    if len(model.vectors) > m:
        raise InputError("The model has more support vectors than the data has rows. Check both.")
    columns, values, starts = [], [], [0]
    for vector in model.vectors:
        for index, value in vector.items():
            if not 0 <= index - index_base < d:
                raise InputError(
                    f"The model uses feature {index}, which the data lacks. Give the data that it "
                    "was trained on."
                )
            columns.append(index - index_base)
            values.append(float(value))
        starts.append(len(values))
    return csr_array((values, columns, starts), shape=(len(model.vectors), d))


def _dual_parts(problem: Problem, dual_coef: Array, b: float) -> Parts:
    return {"alpha": dual_coef * problem.y + 0.0, "dual_coef": dual_coef, "b": b}


def _primal_parts(problem: Problem, w: Array, b: float) -> Parts:
    """The same function w·x + b, written for any last columns of X that the model never saw."""
    unseen = problem.stored_X[:, len(w) :]
    zeros = np.zeros(unseen.shape[1])
    if (unseen != 0).sum() == 0:  # LIBLINEAR has no weight for last columns of zeros
        return {"w": np.append(w, zeros), "b": b}
    k = unseen[0, -1]
    is_constant = k != 0 and (unseen[:, -1:] == k).sum() == len(problem.y)
    if problem.intercept == "none" and is_constant and (unseen[:, :-1] != 0).sum() == 0:
        # A column of k stands for the intercept, as under intercept_scaling=k or -B k.
        return {"w": np.concatenate([w, zeros[:-1], [b / k]]), "b": 0.0}
    return {"w": w, "b": b}  # too short, which the audit says


def label_signs(problem: Problem | NuSVC, positive_first: Sequence[Any]) -> list[int]:
    """What turns a model's f into ours, if it was trained on the labels, and if on `problem.y`.

    Both can hold, and differ, only where the labels are ±1 and the positive one is −1.
    """
    if len(positive_first) != 2:
        raise InputError(f"The model has {len(positive_first)} classes. Train it on two.")
    keys = [label_key(label) for label in positive_first]
    signs = []
    for ours in ([label_key(label) for label in problem.classes[::-1]], [1, -1]):
        if keys in (ours, ours[::-1]):
            signs.append(1 if keys == ours else -1)
    if not signs:
        raise InputError(
            f"The model's classes {[str(label) for label in positive_first]} are not the "
            f"problem's, {list(problem.classes)}. Train it on the same two labels."
        )
    return signs


def _oriented(
    problem: Problem, positive_first: Sequence[Any], read: Callable[[int], Parts]
) -> Parts:
    """Read a model with our sign. Where its labels allow either, take the one that fits better."""
    signs = label_signs(problem, positive_first)
    if len(set(signs)) == 1:
        return read(signs[0])
    readings, errors = [], []
    for sign in signs:
        try:
            readings.append(read(sign))
        except InputError as error:  # with the wrong sign, support vectors may match no rows
            errors.append(error)
    if not readings:
        raise errors[0]
    return min(readings, key=partial(_misfit, problem))


def _misfit(problem: Problem, parts: Parts) -> tuple[bool, float]:
    """Whether some α is negative, and then the loss. An optimum has no more loss than −f has."""
    if "w" in parts and len(parts["w"]) != problem.shape[1]:
        return False, 0.0  # the audit refuses either reading
    with np.errstate(all="ignore"):  # a wrong answer can be of any size
        if "w" in parts:
            f = problem.stored_X @ parts["w"]
        elif problem.is_linear:
            f = problem.stored_X @ (parts["dual_coef"] @ problem.stored_X)
        else:
            f = problem.gram @ parts["dual_coef"]
        slack = np.maximum(0, 1 - problem.y * (f + parts["b"]))
        loss = problem.sample_weight @ (slack**2 if problem.is_squared else slack)
    return bool("alpha" in parts and (parts["alpha"] < 0).any()), float(loss)


def require_kernel(problem: Problem | Relative, kernel: Kernel) -> None:
    """Model files may round the parameters to six digits."""
    ours, theirs = ([to_float(v) for v in vars(k).values()] for k in (problem.kernel, kernel))
    if kernel.name != problem.kernel.name or not np.allclose(ours, theirs, rtol=1e-5, atol=0):
        raise InputError(
            f"The model has the {kernel.describe()}, but the problem has the "
            f"{problem.kernel.describe()}. Give both the same kernel."
        )
