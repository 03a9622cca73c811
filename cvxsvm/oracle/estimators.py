"""`audit_estimator`: pose the problem that a scikit-learn estimator says it solves, and judge it.

scikit-learn is optional, so it is imported only once one of its estimators is in hand.
"""

from __future__ import annotations

import copy
import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import combinations
from typing import Any, TypeVar, cast

import numpy as np

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.labels import label_key
from cvxsvm.core.rationals import Array, Number, positive_number
from cvxsvm.models.inputs import checked_points
from cvxsvm.models.model import Classifier, Model
from cvxsvm.models.multiclass import Multiclass, OneVsOne, OneVsRest
from cvxsvm.models.registry import MODELS
from cvxsvm.models.regression import Regression
from cvxsvm.models.svm import Problem
from cvxsvm.models.svr import SVR
from cvxsvm.oracle.adapters import (
    declared_type,
    from_estimator,
    kernel_of,
    our_pair,
    with_constant_column,
)
from cvxsvm.oracle.audit import DEFAULT_TOL, Audit, audit
from cvxsvm.oracle.candidate import Candidate
from cvxsvm.oracle.matching import real_array
from cvxsvm.oracle.pairs import ClassScores, PairsAudit
from cvxsvm.solver.kernels.gram import checked_gamma, gamma_for

Posed = tuple[Any, Candidate]
Weights = Sequence[tuple[Any, Number]]  # by class
# From the fitted estimator, X, y and sample_weight.
Poser = Callable[[Any, Any, Any, Any], Posed]


def audit_estimator(
    fitted: Any, X: Any, y: Any = None, sample_weight: Any = None, tol: float = DEFAULT_TOL
) -> Audit | PairsAudit:
    """Judge the coefficients, `decision_function` and `predict` of a fitted scikit-learn SVM.

    Args:
        fitted: The estimator, alone or in a pipeline, a search or one-vs-rest.
        X: The rows that `fit` was given.
        y: The labels or targets that it was given.
        sample_weight: The weights that it was given.
        tol: The largest relative error that passes.

    Returns:
        The audit of the `problem` that the estimator's parameters describe.

    >>> from sklearn.svm import LinearSVC
    >>> X, y = [[0], [1], [3]], ["no", "yes", "yes"]
    >>> result = audit_estimator(LinearSVC().fit(X, y), X, y)
    >>> result.ok, result.problem.loss, result.problem.intercept
    (True, 'squared_hinge', 'penalized')
    """
    estimator, X = _innermost(fitted, X)
    problem, candidate = _poser_for(estimator)(estimator, X, y, sample_weight)
    return audit(problem, replace(candidate, remark=_early_stop(estimator)), tol)


def _innermost(estimator: Any, X: Any) -> tuple[Any, Any]:
    """The SVM inside any pipelines and searches, and the rows as they reach it."""
    outer, given, earlier_steps = estimator, X, []
    while wrappers := {"Pipeline", "BaseSearchCV"} & set(_type_names(estimator)):
        if "Pipeline" in wrappers:
            if len(estimator) > 1:
                earlier_steps.append(estimator[:-1])
            estimator = estimator[-1]
        elif not hasattr(estimator, "best_estimator_"):
            raise InputError("This search has no best_estimator_. Fit it, with refit=True.")
        else:
            estimator = estimator.best_estimator_
    name = type(estimator).__name__
    _poser_for(estimator)
    if not hasattr(estimator, "intercept_") and not hasattr(estimator, "estimators_"):
        raise InputError(f"This {name} is not fitted. Call fit first.")
    try:
        for steps in earlier_steps:
            X = steps.transform(X)
        outputs = _outputs(estimator, X)  # scikit-learn checks the columns' number and names
    except (ValueError, TypeError) as error:
        raise InputError(
            f"This {name} cannot take X. Give the data that it was fitted on. It says: {error}"
        ) from error
    if outer is not estimator:
        _require_passed_on(outer, given, outputs)
    return estimator, X


def _outputs(estimator: Any, X: Any) -> dict[str, Array]:
    names = [name for name in ("predict", "decision_function") if hasattr(estimator, name)]
    return {name: getattr(estimator, name)(X) for name in names}


def _require_passed_on(wrapper: Any, X: Any, inner: dict[str, Array]) -> None:
    """Only the SVM inside is tried on new points, so a wrapper must add nothing of its own."""
    for name, values in inner.items():
        own = getattr(wrapper, name)(X)
        if not np.array_equal(own, values, equal_nan=values.dtype.kind == "f"):
            raise InputError(
                f"This {type(wrapper).__name__}'s {name} differs from that of the SVM inside it. "
                "Look at the wrapper, and audit the SVM alone, on the rows that reach it."
            )


def _early_stop(estimator: Any) -> str | None:
    for part in getattr(estimator, "estimators_", [estimator]):
        most, steps = getattr(part, "max_iter", None), getattr(part, "n_iter_", 0)
        is_reference = type(part).__module__.startswith("cvxsvm.")  # ours ignore max_iter
        if most and most > 0 and np.max(steps) >= most and not is_reference:
            return f"The fit stopped at max_iter={most}, before it had converged."
    return None


def _pose_libsvm(kind: Any, estimator: Any, X: Any, y: Any, sample_weight: Any) -> Posed:
    """One of scikit-learn's five estimators that are built on LIBSVM, whose model is `kind`."""
    points = estimator.kernel(X, X) if callable(estimator.kernel) else X
    data = [points, y] if issubclass(kind, Classifier | Regression) else [points]
    numbers = {name: getattr(estimator, name) for name in kind.parameters}
    if len(getattr(estimator, "classes_", ())) > 2:
        kind = OneVsOne.from_nu if "nu" in numbers else OneVsOne
    problem = kind(*data, **numbers, kernel=kernel_of(estimator), sample_weight=sample_weight)
    if isinstance(problem, Classifier | OneVsOne):
        problem = with_class_weights(problem, _class_weights(problem, estimator))
    problem = _with_declared_gamma(problem, estimator)
    functions = [replace(fitted, kernel=None) for fitted in from_estimator(problem, estimator)]
    candidate = Candidate.from_fitted(problem, functions)
    if callable(estimator.kernel):  # The problem's rows are kernel values, which it does not take.
        return problem, candidate
    if problem.is_linear:
        candidate = _with_coef(candidate, problem, estimator)
    return problem, _with_functions(candidate, problem, estimator)


def _with_declared_gamma(problem: Any, estimator: Any) -> Any:
    """The gamma that it fitted with stands only if it is the one asked for, but for rounding."""
    used = vars(problem.kernel).get("gamma")
    if used is None:
        return problem
    gamma = gamma_for(checked_gamma(estimator.gamma), problem.exact.points)
    is_same = math.isclose(used, Fraction(gamma), rel_tol=1e-5)
    return problem if is_same else problem.replace(kernel=replace(problem.kernel, gamma=gamma))


def _with_coef(candidate: Candidate, problem: Model | OneVsOne, estimator: Any) -> Candidate:
    """`coef_` is worked out apart from `dual_coef_`, and so can be wrong by itself."""
    coef = real_array(estimator.coef_, "coef_")
    if not isinstance(problem, OneVsOne):
        return replace(candidate, w=_sign(problem, estimator) * coef)
    assert candidate.pairs is not None
    theirs = (our_pair(problem, labels) for labels in combinations(estimator.classes_, 2))
    pairs = {p: replace(candidate.pairs[p], w=sign * w) for (p, sign), w in zip(theirs, coef)}
    return replace(candidate, pairs=pairs)


def _pose_liblinear(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Posed:
    """`LinearSVC` or `LinearSVR`. Each penalises b, as the weight of a constant feature."""
    _require_svm(estimator)
    options = {
        "sample_weight": sample_weight,
        "intercept": "penalized" if estimator.fit_intercept else "none",
    }
    problem: Any
    if not hasattr(estimator, "classes_"):
        problem = SVR(X, y, estimator.C, estimator.epsilon, **options)
    else:
        kind: Any = Problem if len(estimator.classes_) == 2 else OneVsRest
        problem = kind(X, y, estimator.C, loss=estimator.loss, **options)
        problem = _weighted_against_rest(
            problem, _class_weights(problem, estimator, by_weight=True)
        )
    if estimator.fit_intercept and estimator.intercept_scaling != 1:
        problem = with_constant_column(problem, estimator.intercept_scaling)
        return problem, Candidate.from_sklearn(problem, estimator)  # it takes no wider rows
    return problem, _with_functions(Candidate.from_sklearn(problem, estimator), problem, estimator)


def _pose_sgd(sgd: Any, X: Any, y: Any, sample_weight: Any) -> Posed:
    _require_svm(sgd)
    if sgd.early_stopping:
        raise InputError(
            "With early_stopping=True the estimator holds out rows, and does not say which. "
            "Fit it with early_stopping=False."
        )
    kind: Any = Problem if len(sgd.classes_) == 2 else OneVsRest
    C = 1 / (positive_number(sgd.alpha, "alpha") * len(checked_points(X)))
    intercept = "free" if sgd.fit_intercept else "none"
    problem = kind(X, y, C, loss=sgd.loss, intercept=intercept, sample_weight=sample_weight)
    problem = _weighted_against_rest(problem, _class_weights(problem, sgd))
    return problem, _with_functions(Candidate.from_sklearn(problem, sgd), problem, sgd)


def _weighted_against_rest(problem: Problem | OneVsRest, weights: Weights) -> Problem | OneVsRest:
    """Against the rest, a class's weight counts only in its own problem, and only on its rows."""
    if isinstance(problem, Problem) or not weights:
        return with_class_weights(problem, weights)
    by_key = {label_key(label): weight for label, weight in weights}
    return problem.replace(side_weights=[(by_key[label_key(c)], 1) for c in problem.classes])


def _pose_one_vs_rest(ovr: Any, X: Any, y: Any, sample_weight: Any) -> Posed:
    """Each of its estimators poses its own problem of two classes, and they must agree."""
    if ovr.multilabel_:
        raise InputError("It was fitted on several labels a row. Audit each of its estimators_.")
    plain = OneVsRest(checked_points(X), y)
    place = {label_key(label): k for k, label in enumerate(plain.classes)}
    order = [place[label_key(label)] for label in ovr.classes_][-len(ovr.estimators_) :]
    posed = {}
    for k, wrapped in zip(order, ovr.estimators_):
        estimator, rows = _innermost(wrapped, X)
        posed[k] = _poser_for(estimator)(estimator, rows, 1 * (plain.y == k), sample_weight)
    first = next(iter(posed.values()))[0]
    takes_our_rows = first.shape == plain.shape and (first.stored_X != plain.stored_X).sum() == 0
    if len(posed) == 1 or not takes_our_rows:
        f = np.column_stack([wrapped.decision_function(X) for wrapped in ovr.estimators_])
        f, winners = (f[:, 0], 1 * (f[:, 0] > 0)) if len(posed) == 1 else (f, f.argmax(axis=1))
        _require_passed_on(ovr, X, {"decision_function": f, "predict": ovr.classes_[winners]})
    if len(posed) == 1:
        return posed[order[0]]
    if not isinstance(first, Problem) or len({_all_but_labels(p) for p, _ in posed.values()}) > 1:
        raise InputError(
            "One against the rest is posed for soft margins with one C on the same rows. Audit "
            "each of its estimators_, on labels that are 1 in that class and 0 elsewhere."
        )
    weights = plain.replace(sample_weight=sample_weight).exact.sample_weight
    sides = [[_factor(posed[k][0], weights, y) for y in (1, -1)] for k in sorted(posed)]
    options = {name: getattr(first, name) for name in ("kernel", "loss", "intercept")}
    problem = OneVsRest(
        first.exact.points,
        y,
        first.exact.C,
        sample_weight=sample_weight,
        side_weights=sides,
        **options,
    )
    candidate = Candidate(pairs={pair: posed[k][1] for k, pair in enumerate(problem.pairs)})
    return problem, _with_functions(candidate, problem, ovr) if takes_our_rows else candidate


def _all_but_labels(problem: Model) -> str:
    return repr([problem.describe(), np.asarray(problem.stored_X.sum(axis=0)).tolist()])


def _factor(binary: Any, weights: Sequence[Fraction], sign: int) -> Fraction:
    """What a problem's own `class_weight` made of the weights on one side."""
    row = np.flatnonzero((binary.y == sign) & binary.has_weight)[0]
    return binary.exact.sample_weight[row] / weights[row]


LIBSVM = {
    "SVC": "svm",
    "SVR": "svr",
    "NuSVR": "nu_svr",
    "NuSVC": "nu_svc",
    "OneClassSVM": "one_class",
}
POSERS: dict[str, Poser] = {
    **{name: partial(_pose_libsvm, MODELS[model]) for name, model in LIBSVM.items()},
    **{f"Reference{name}": partial(_pose_libsvm, MODELS[model]) for name, model in LIBSVM.items()},
    "LinearSVC": _pose_liblinear,
    "LinearSVR": _pose_liblinear,
    "OneVsRestClassifier": _pose_one_vs_rest,
    "SGDClassifier": _pose_sgd,
}
# SVMs whose problems `audit` does not judge.
OTHER_SVMS = {
    "SGDRegressor": "a regression",
    "SGDOneClassSVM": "a one-class SVM",
}


def _type_names(estimator: Any) -> list[str]:
    """Its class and bases, leaving out other libraries', whose `SVC` may mean something else."""
    kinds = type(estimator).__mro__
    return [kind.__name__ for kind in kinds if kind.__module__.startswith(("sklearn.", "cvxsvm."))]


def _poser_for(estimator: Any) -> Poser:
    name, known = type(estimator).__name__, ", ".join(POSERS)
    for kind in _type_names(estimator):
        if kind in POSERS:
            return POSERS[kind]
        if kind in OTHER_SVMS:
            raise InputError(
                f"{name} fits {OTHER_SVMS[kind]} in a form that cannot be audited. "
                f"Give one of {known}."
            )
    raise InputError(
        f"audit_estimator does not know which problem {name} solves. Give a fitted estimator of "
        f"one of the types {known}; or pose the Problem yourself, and call cvxsvm.audit."
    )


def _require_svm(estimator: Any) -> None:
    if declared := declared_type(estimator):
        raise InputError(
            f"This {type(estimator).__name__} is {declared}, whose problem cvxsvm does not pose. "
            "To compare it with an SVM, call "
            "cvxsvm.audit(problem, Candidate.from_sklearn(problem, estimator))."
        )


def _class_weights(problem: Any, estimator: Any, by_weight: bool = False) -> Weights:
    """Its `class_weight`. "balanced" counts each class's rows, or sums their weights."""
    from sklearn.utils.class_weight import compute_class_weight

    if estimator.class_weight is None:
        return []
    more = {}
    # Before scikit-learn 1.7 there is no such argument, and every estimator counts rows.
    if by_weight and "sample_weight" in inspect.signature(compute_class_weight).parameters:
        more["sample_weight"] = problem.sample_weight
    try:
        weights = compute_class_weight(
            estimator.class_weight, classes=estimator.classes_, y=problem.labels, **more
        )
    except ValueError as error:
        raise InputError(
            f"class_weight does not fit y ({error}). Give the labels that fit was given."
        ) from error
    return list(zip(estimator.classes_, weights))


def _with_functions(candidate: Candidate, problem: Model | Multiclass, estimator: Any) -> Candidate:
    """Add the estimator's own `decision_function` and `predict`, which are what its users see."""
    estimator = _detached(estimator)
    if isinstance(problem, Multiclass):
        decision: Any = ClassScores(_class_columns, problem, estimator)
        if isinstance(problem, OneVsOne) and estimator.decision_function_shape == "ovo":
            decision = partial(_pair_columns, problem, estimator)
        return replace(candidate, decision=decision, predict=estimator.predict)
    if not isinstance(problem, Classifier):
        own = getattr(estimator, "decision_function", None)
        return replace(candidate, decision=own, predict=estimator.predict)
    sign = _sign(problem, estimator)
    return replace(
        candidate,
        decision=partial(_decision, estimator, sign),
        predict=partial(_predict, estimator, sign),
    )


def _sign(problem: Model, estimator: Any) -> int:
    """scikit-learn sorts "10" before "9", where a Problem compares the numbers."""
    if not isinstance(problem, Classifier):
        return 1
    return -1 if label_key(estimator.classes_[0]) == label_key(problem.classes[1]) else 1


def _class_columns(problem: Multiclass, estimator: Any, rows: Array) -> Array:
    """The estimator's columns, in our order of the classes."""
    theirs = [label_key(label) for label in estimator.classes_]
    order = [theirs.index(label_key(label)) for label in problem.classes]
    return estimator.decision_function(rows.copy())[:, order]


def _pair_columns(problem: OneVsOne, svc: Any, rows: Array) -> Array:
    pairs = (our_pair(problem, labels) for labels in combinations(svc.classes_, 2))
    theirs = zip(pairs, svc.decision_function(rows.copy()).T)
    columns = {pair: sign * f for (pair, sign), f in theirs}
    return np.column_stack([columns[pair] for pair in problem.pairs])


def _detached(estimator: Any) -> Any:
    """A copy is safe from a later fit, and can forget the column names, which our rows lack."""
    estimator = copy.copy(estimator)
    vars(estimator).pop("feature_names_in_", None)
    if hasattr(estimator, "estimators_"):
        estimator.estimators_ = list(map(_detached, estimator.estimators_))
    return estimator


def _decision(estimator: Any, sign: int, rows: Array) -> Array:
    return sign * estimator.decision_function(rows.copy())


def _predict(estimator: Any, sign: int, rows: Array) -> Array:
    return np.where(estimator.predict(rows.copy()) == estimator.classes_[1], sign, -sign)


# Weights on the classes, as scikit-learn's `class_weight` and LIBSVM's `-wi` give them.


P = TypeVar("P", bound=Classifier | Multiclass)


def with_class_weights(problem: P, weights: Iterable[tuple[Any, Number]]) -> P:
    """The problem with each row's weight multiplied by its class's, which is 1 unless given.

    >>> from cvxsvm import Problem
    >>> with_class_weights(Problem([[0], [1]], ["no", "yes"]), [("yes", 3)]).sample_weight
    array([1., 3.])
    """
    place = {label_key(label): k for k, label in enumerate(problem.classes)}
    factors = {}
    for label, weight in weights:
        k = place.get(label_key(label))
        if k is None:
            raise InputError(
                f"There is no class {label!r} to weight. Name one of {list(problem.classes)}."
            )
        if k in factors:
            raise InputError(f"The class {label!r} is given two weights. Give it one.")
        factors[k] = positive_number(weight, f"The weight of the class {label}")
    if not factors:
        return problem
    ranks = problem.y if isinstance(problem, Multiclass) else problem.y > 0
    scaled = [s * factors.get(int(k), 1) for s, k in zip(problem.exact.sample_weight, ranks)]
    return cast(P, problem.replace(sample_weight=scaled))
