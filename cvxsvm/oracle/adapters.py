"""Fitted scikit-learn estimators and model files, as the arguments of a `Candidate`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, TypeVar

import numpy as np

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.labels import label_key
from cvxsvm.core.rationals import Array, to_float
from cvxsvm.models.data import Data
from cvxsvm.models.model import Classifier, Model
from cvxsvm.models.multiclass import REST, Multiclass, OneVsOne, OneVsRest, Pair, naming
from cvxsvm.models.svm import LOSSES, Problem
from cvxsvm.oracle.matching import real_rows, real_vector, spread_by_index, spread_over_rows
from cvxsvm.solver.kernels import Kernel, Linear, kernel_by_name

P = TypeVar("P", bound=Data)
Parts = dict[str, Any]
CRAMMER_SINGER = "a Crammer–Singer model"
L1_PENALISED, LOGISTIC = "an L1-penalised model", "a logistic model"


@dataclass(frozen=True)
class Fitted:
    """Another solver's f(x) = w·x + b, or Σ coef_i K(vector_i, x) + b.

    It is positive for `labels[0]`. A regression and a one-class model have no labels.
    """

    labels: Sequence[Any]
    kernel: Kernel | None  # None if the solver does not say
    b: float
    w: Array | None = None
    coef: Array | None = None
    vectors: Any = None  # an estimator's matrix, or a file's list of {feature index: value}
    numberings: Sequence[Array] = ()  # the training rows that an estimator's vectors may be
    declared: str | None = None  # what the solver says it is, if that is not an SVM of ours
    model: str | None = None  # our name for its model, if the solver says
    bias: float | None = None  # the value of a constant feature whose weight gives b


def from_estimator(problem: Data, estimator: Any) -> list[Fitted]:
    """Its one function f, or its function for each pair of classes."""
    name = type(estimator).__name__
    if isinstance(problem, OneVsRest) and hasattr(estimator, "estimators_"):
        binary = next(iter(problem.pairs.values()))
        each = [from_estimator(binary, one)[0] for one in estimator.estimators_]
        if len(each) == 1:
            return [replace(each[0], labels=estimator.classes_[::-1])]
        return [replace(f, labels=[label, REST]) for label, f in zip(estimator.classes_, each)]
    needed, known = ["intercept_"], "SVR, LinearSVR, NuSVR, NuSVC or OneClassSVM"
    if isinstance(problem, Problem):
        needed, known = ["intercept_", "classes_"], "SVC, LinearSVC or SGDClassifier"
    if isinstance(problem, OneVsOne):
        needed, known = ["dual_coef_", "classes_"], "SVC, which trains one against one"
    if isinstance(problem, OneVsRest):
        needed, known = ["coef_", "classes_"], "LinearSVC or OneVsRestClassifier"
    is_pairwise = isinstance(problem, OneVsRest) and hasattr(estimator, "dual_coef_")
    if is_pairwise or not all(hasattr(estimator, name) for name in needed):
        raise InputError(
            f"This {name} is not a fitted {known}. Call fit first; for a Pipeline, use "
            "cvxsvm.audit_estimator."
        )
    classes = list(getattr(estimator, "classes_", ()))
    if len(classes) > 2 and not isinstance(problem, Multiclass):
        raise InputError(f"The model has {len(classes)} classes. Train it on two.")
    b = real_vector(estimator.intercept_, "intercept_")
    bias = getattr(estimator, "intercept_scaling", None) if b.any() else None
    # With two classes, scikit-learn makes the second positive.
    fitted = Fitted(classes[::-1], Linear(), b[0], declared=declared_type(estimator), bias=bias)
    if not hasattr(estimator, "dual_coef_"):
        w = np.atleast_2d(real_rows(estimator.coef_, "coef_", sparse=False))
        if len(w) == 1:
            return [replace(fitted, w=w[0])]
        rows = zip(classes, w, np.broadcast_to(b, len(w)))
        return [replace(fitted, labels=[label, REST], w=w, b=b) for label, w, b in rows]

    is_named = estimator.kernel in ("linear", "poly", "rbf", "sigmoid")
    vectors = real_rows(estimator.support_vectors_, "support_vectors_", problem.is_sparse)
    # scikit-learn numbers the rows that are left once those of weight 0 are dropped.
    index = estimator.support_
    counted = (np.flatnonzero(problem.has_weight), np.arange(problem.shape[0]))
    numberings = [rows[index] for rows in counted if index.max(initial=0) < len(rows)]
    kernel = kernel_of(estimator) if is_named else None
    fitted = replace(fitted, kernel=kernel, vectors=vectors, numberings=numberings)
    table = real_rows(estimator.dual_coef_, "dual_coef_", sparse=False)
    if len(classes) <= 2:
        return [replace(fitted, coef=table.ravel())]
    return split_into_pairs(replace(fitted, labels=classes), table, estimator.n_support_, b)


def split_into_pairs(whole: Fitted, table: Array, sizes: Iterable[int], b: Array) -> list[Fitted]:
    """LIBSVM's layout: the vectors are grouped by class, and each has a column of the table.

    That column has a coefficient for each other class, in order.
    """
    class_of, pairs = np.repeat(np.arange(len(whole.labels)), list(sizes)), []
    for (i, j), intercept in zip(combinations(range(len(whole.labels)), 2), b, strict=True):
        coef = np.select([class_of == i, class_of == j], [table[j - 1], table[i]])
        used, vectors = np.flatnonzero(coef), whole.vectors
        if isinstance(vectors, list):
            vectors = [vectors[k] for k in used]
        elif vectors.shape[0]:
            vectors = vectors[used]
        numberings = [rows[used] for rows in whole.numberings]
        own = {"labels": [whole.labels[i], whole.labels[j]], "b": intercept, "coef": coef[used]}
        pairs.append(replace(whole, **own, vectors=vectors, numberings=numberings))
    return pairs


def declared_type(estimator: Any) -> str | None:
    """What the estimator's type and parameters say that it fits, if that is not one of our SVMs."""
    loss, penalty = getattr(estimator, "loss", "hinge"), getattr(estimator, "penalty", "l2")
    is_logistic = any(kind.__name__ == "LogisticRegression" for kind in type(estimator).__mro__)
    if is_logistic or loss == "log_loss":
        return LOGISTIC
    if getattr(estimator, "multi_class", None) == "crammer_singer":
        return CRAMMER_SINGER
    if penalty != "l2":
        others = {"l1": L1_PENALISED, "elasticnet": "an elastic-net model"}
        return others.get(penalty, "a model with no penalty on w")
    return None if loss in (*LOSSES, "epsilon_insensitive") else f"a model with the {loss} loss"


def kernel_of(svc: Any) -> Kernel:
    """The kernel of a fitted `SVC`. One given as a function counts as precomputed."""
    if svc.kernel == "sigmoid":
        raise InputError("The sigmoid kernel is not positive semidefinite. Fit with another.")
    name = "precomputed" if callable(svc.kernel) else svc.kernel
    # _gamma is the only place where scikit-learn keeps what "scale" came to.
    return kernel_by_name(name, svc.degree, svc._gamma, svc.coef0)


def parts_by_pair(
    problem: Multiclass, functions: list[Fitted], index_base: int
) -> dict[Pair, Parts]:
    is_against_rest = functions[0].labels[-1] is REST
    if isinstance(problem, OneVsRest) and len(functions) == 1:  # of two classes, f and −f
        functions = [replace(functions[0], labels=[label, REST]) for label in functions[0].labels]
        functions[1], is_against_rest = _negated(functions[1]), True
    if is_against_rest != isinstance(problem, OneVsRest):
        trained = "against the rest" if is_against_rest else "against each other one"
        raise InputError(f"The model trains each class {trained}. Pose the problem that does so.")
    if is_against_rest:
        _require_classes(problem, [fitted.labels[0] for fitted in functions])
        theirs = {label_key(f.labels[0]): replace(f, labels=[1, -1]) for f in functions}
        pairs = problem.pairs.items()
        return {p: parts_of(binary, theirs[label_key(p[0])], index_base) for p, binary in pairs}
    _require_classes(problem, dict.fromkeys(label for f in functions for label in f.labels))
    parts = {}
    for fitted in functions:
        pair, _ = our_pair(problem, fitted.labels)
        with naming(pair):
            own = _renumbered(fitted, problem.rows[pair])
            parts[pair] = parts_of(problem.pairs[pair], own, index_base, maybe_on_y=False)
    return parts


def _negated(fitted: Fitted) -> Fitted:
    w, coef = (None if part is None else -part for part in (fitted.w, fitted.coef))
    return replace(fitted, w=w, coef=coef, b=-fitted.b)


def _require_classes(problem: Multiclass, theirs: Iterable[Any]) -> None:
    if Counter(map(label_key, theirs)) != Counter(map(label_key, problem.classes)):
        raise InputError(
            f"The model's classes {[str(label) for label in theirs]} are not the problem's, "
            f"{list(problem.classes)}. Train it on the same labels."
        )


def our_pair(problem: Multiclass, labels: Sequence[Any]) -> tuple[Pair, int]:
    """The problem's pair of these two labels, and −1 if it has them the other way round."""
    ours = {label_key(label): label for label in problem.classes}
    a, b = (ours[label_key(label)] for label in labels)
    return ((a, b), 1) if (a, b) in problem.pairs else ((b, a), -1)


def _renumbered(fitted: Fitted, rows: Array) -> Fitted:
    """The same function, with its row numbers counted among these rows alone."""
    numberings = [np.searchsorted(rows, n) for n in fitted.numberings if np.isin(n, rows).all()]
    if not _has_serial_numbers(fitted):
        return replace(fitted, numberings=numberings)
    serial = {row + 1.0: k + 1.0 for k, row in enumerate(rows.tolist())}
    numbers = [vector.get(0, 0) for vector in fitted.vectors]
    if strangers := [number for number in numbers if number not in serial]:
        raise InputError(
            f"The model's row {strangers[0]:g} is of neither class. Give the data that it was "
            "trained on."
        )
    return replace(fitted, vectors=[{0: serial[number]} for number in numbers])


def _has_serial_numbers(fitted: Fitted) -> bool:
    """Under a precomputed kernel, a model file gives each vector as its row's number, from 1."""
    return fitted.kernel is not None and not fitted.kernel.has_coordinates


def parts_of(problem: Model, fitted: Fitted, index_base: int, maybe_on_y: bool = True) -> Parts:
    """`maybe_on_y` says that it may have been trained on `problem.y` in place of the labels."""
    # A ν-SVC is the soft margin at some C.
    is_nu_for_C = (fitted.model, problem.model) == ("nu_svc", "svm")
    if fitted.model not in (None, problem.model) and not is_nu_for_C:
        raise InputError(
            f"The model's type is {fitted.model!r}, and the problem's is {problem.model!r}. Pose "
            "its own problem, from cvxsvm.relatives or with --model."
        )
    if fitted.kernel is not None:
        _require_kernel(problem, fitted.kernel)
    if not isinstance(problem, Classifier):
        return _read(problem, fitted, index_base, sign=1) | {"declared": fitted.declared}
    signs = _label_signs(problem, fitted.labels)
    readings, errors = [], []
    for sign in dict.fromkeys(signs if maybe_on_y else signs[:1]):
        try:
            readings.append(_read(problem, fitted, index_base, sign))
        except InputError as error:  # With the wrong sign, support vectors may match no rows.
            errors.append(error)
    if not readings:
        raise errors[0]
    best = readings[0] if len(readings) == 1 else min(readings, key=partial(_misfit, problem))
    return best | {"declared": fitted.declared}


def _read(problem: Model, fitted: Fitted, index_base: int, sign: int) -> Parts:
    if fitted.w is not None:
        parts = _primal_parts(problem, sign * fitted.w, sign * fitted.b)
        return parts | {
            "bias": None if problem.intercept == "none" and not parts["b"] else fitted.bias
        }
    assert fitted.coef is not None
    coef = _by_row(problem, fitted, sign * fitted.coef, index_base)
    alpha = coef * problem.y + 0.0 if isinstance(problem, Classifier) else None
    return {"alpha": alpha, "dual_coef": coef, "b": sign * fitted.b}


def _by_row(problem: Model, fitted: Fitted, coef: Array, index_base: int) -> Array:
    """The support vectors' coefficients, as one for each training row."""
    vectors = fitted.vectors
    if _has_serial_numbers(fitted):
        return spread_by_index(problem, [vector.get(0, 0) - 1 for vector in vectors], coef)
    if isinstance(vectors, list):
        vectors = _as_matrix(problem, vectors, index_base)
    has_points = problem.kernel.has_coordinates and vectors.shape[0] > 0
    for rows in fitted.numberings:
        fits_labels = not isinstance(problem, Classifier) or (problem.y[rows] * coef > 0).all()
        if fits_labels and (not has_points or _are_equal(problem.stored_X[rows], vectors)):
            return spread_by_index(problem, rows, coef)
    if len(coef) and not has_points:
        raise InputError("support_ does not fit y. Give the labels that fit was given.")
    return spread_over_rows(problem, vectors, coef, signed=True)


def _are_equal(A: Array, B: Array) -> bool:
    """For dense or sparse matrices."""
    return A.shape == B.shape and (A != B).sum() == 0


def _as_matrix(problem: Model, vectors: list[dict[int, float]], index_base: int) -> Any:
    """A model file's support vectors, dense or sparse as the problem's rows are."""
    from scipy.sparse import csr_array

    m, d = problem.shape
    if len(vectors) > m:
        raise InputError("The model has more support vectors than the data has rows. Check both.")
    columns, values, starts = [], [], [0]
    for vector in vectors:
        for index, value in vector.items():
            if not 0 <= index - index_base < d:
                raise InputError(
                    f"The model uses feature {index}, which the data lacks. Give the data that it "
                    "was trained on."
                )
            columns.append(index - index_base)
            values.append(float(value))
        starts.append(len(values))
    matrix = csr_array((values, columns, starts), shape=(len(vectors), d))
    return matrix if problem.is_sparse else matrix.toarray()


def with_constant_column(problem: P, k: float) -> P:
    """The problem whose b is k times the weight of one more feature, which is always k."""
    from scipy import sparse

    column = np.full((problem.shape[0], 1), k)
    stack = sparse.hstack if problem.is_sparse else np.hstack
    X = problem.stored_X if problem.is_sparse else problem.exact.points.values
    return problem.replace(
        X=stack([X, sparse.csr_array(column) if problem.is_sparse else column]), intercept="none"
    )


def _primal_parts(problem: Model, w: Array, b: float) -> Parts:
    """The same function w·x + b, written for any last columns of X that the model never saw."""
    unseen = problem.stored_X[:, len(w) :]
    zeros = np.zeros(unseen.shape[1])
    if (unseen != 0).sum() == 0:  # LIBLINEAR has no weight for last columns of zeros
        return {"w": np.append(w, zeros), "b": b}
    k = unseen[0, -1]
    is_constant = k != 0 and (unseen[:, -1:] == k).sum() == problem.shape[0]
    has_no_b = not problem.has_free_intercept and not problem.kernel_constant
    if has_no_b and is_constant and (unseen[:, :-1] != 0).sum() == 0:
        # A column of k stands for the intercept, as under intercept_scaling=k or -B k.
        return {"w": np.concatenate([w, zeros[:-1], [b / k]]), "b": 0.0}
    return {"w": w, "b": b}  # too short, which the audit says


def _label_signs(problem: Classifier, positive_first: Sequence[Any]) -> list[int]:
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


def _misfit(problem: Classifier, parts: Parts) -> tuple[bool, float]:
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
        loss = problem.sample_weight @ (
            slack**2 if getattr(problem, "is_squared", False) else slack
        )
    return bool("alpha" in parts and (parts["alpha"] < 0).any()), float(loss)


def _require_kernel(problem: Model, kernel: Kernel) -> None:
    """Model files may round the parameters to six digits."""
    ours, theirs = ([to_float(v) for v in vars(k).values()] for k in (problem.kernel, kernel))
    if kernel.name != problem.kernel.name or not np.allclose(ours, theirs, rtol=1e-5, atol=0):
        raise InputError(
            f"The model has the {kernel.describe()}, but the problem has the "
            f"{problem.kernel.describe()}. Give both the same kernel."
        )
