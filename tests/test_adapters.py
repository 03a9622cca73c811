"""The oracle against scikit-learn."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from cvxsvm import Candidate, InputError, Problem, audit
from cvxsvm.estimator import ReferenceSVC
from cvxsvm.examples import gaussians
from cvxsvm.testing import assert_optimal, parametrize_with_cases

X, Y = gaussians(60, 3)
X = X + 1
WORDS = np.where(Y > 0, "spam", "ham")


def judge(problem, model, **options):
    return audit(problem, Candidate.from_sklearn(problem, model), **options)


def codes(result):
    return {diagnosis.code for diagnosis in result.diagnoses}


@parametrize_with_cases(kernels=("linear", "poly", "rbf", "precomputed"), sample_weight=True)
def test_default_svc_passes_the_suite(problem):
    parameters = {k: v if k == "degree" else float(v) for k, v in vars(problem.kernel).items()}
    model = SVC(C=problem.C, kernel=problem.kernel.name.replace("nomial", ""), **parameters)
    model.fit(problem.X, problem.y, sample_weight=problem.sample_weight)
    assert_optimal(problem, Candidate.from_sklearn(problem, model))


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_default_svc_raises_no_false_alarm(first):
    for seed in range(first, first + 50):
        rng = np.random.default_rng(seed)
        X, y = gaussians(rng.integers(4, 100), rng.integers(1, 8), rng.uniform(0, 5), seed)
        problem = Problem(X, y, 10 ** rng.uniform(-2, 2))
        assert judge(problem, SVC(kernel="linear", C=problem.C).fit(X, y)), seed


def test_svc_on_raw_breast_cancer_solves_a_rounded_problem():
    X, y = load_breast_cancer(return_X_y=True)
    assert codes(judge(Problem(X, y), SVC(kernel="linear").fit(X, y))) == {"float32_kernel"}


@pytest.mark.filterwarnings("ignore:Solver terminated early")
def test_an_early_stop_is_not_blamed_on_float32():
    assert codes(judge(Problem(X, Y), SVC(kernel="linear", max_iter=8).fit(X, Y))) == {"suboptimal"}


@pytest.mark.parametrize("data", ["clouds", "cancer"])
def test_default_linear_svc_solves_another_problem(data):
    X_, y = load_breast_cancer(return_X_y=True) if data == "cancer" else (X, Y)
    X_ = StandardScaler().fit_transform(X_) if data == "cancer" else X_
    model = LinearSVC().fit(X_, y)
    assert codes(judge(Problem(X_, y), model)) == {"squared_hinge", "penalized_intercept"}
    assert judge(Problem(X_, y, loss="squared_hinge", intercept="penalized"), model)


def test_sgd_takes_lambda():
    model = SGDClassifier(alpha=0.1, tol=None, max_iter=5000, random_state=0).fit(X, Y)
    assert judge(Problem.from_lambda(X, Y, 0.1), model)
    assert not judge(Problem(X, Y, 10), model)


@pytest.mark.parametrize("positive", ["spam", "ham"])
def test_labels_sparse_input_and_row_order(positive):
    problem = Problem(X, WORDS, positive=positive)
    for data, labels in [(X, WORDS), (sparse.csr_matrix(X), problem.y), (X[::-1], WORDS[::-1])]:
        assert judge(problem, SVC(kernel="linear").fit(data, labels))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (SVC(), "fit first"),
        (SVC().fit(X, Y), "same kernel"),
        (SVC(kernel="linear").fit(X, WORDS), "classes"),
        (SVC(kernel="linear").fit(X * 2, Y), "not a row"),
    ],
)
def test_a_model_that_does_not_belong(model, cause):
    with pytest.raises(InputError, match=cause):
        judge(Problem(X, Y), model)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "linear", "class_weight": "balanced"},
        {"kernel": "poly", "coef0": 1, "class_weight": {"ham": 3}},
        {"kernel": lambda A, B: np.minimum(A[:, None] + 9, B + 9).sum(axis=2)},
    ],
)
def test_reference_svc_matches_svc(options):
    weights, new = 1 + np.arange(60) % 3, gaussians(9, 3, seed=3)[0]
    ours, theirs = (
        kind(tol=1e-9, **options).fit(X, WORDS, weights) for kind in (ReferenceSVC, SVC)
    )
    for name in (
        "classes_",
        "support_",
        "n_support_",
        "support_vectors_",
        "class_weight_",
        "shape_fit_",
    ):
        assert np.array_equal(getattr(ours, name), getattr(theirs, name)), name
    for name in ("dual_coef_", "intercept_", "coef_"):
        assert getattr(ours, name, 0) == pytest.approx(getattr(theirs, name, 0), abs=2e-3), name
    assert ours.decision_function(new) == pytest.approx(theirs.decision_function(new), abs=2e-3)
    assert ours.predict(new).tolist() == theirs.predict(new).tolist()


def test_reference_svc_in_a_grid_search():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), clone(ReferenceSVC(kernel="linear")))
    search = GridSearchCV(pipeline, {"referencesvc__C": [1e-3, 1]}, cv=3).fit(X[50:], y[50:])
    assert search.best_params_ == {"referencesvc__C": 1}
    assert pickle.loads(pickle.dumps(search)).score(X[50:], y[50:]) > 0.9
    with pytest.raises(InputError, match="3 classes"):
        pipeline.fit(X, y)


@pytest.mark.filterwarnings("ignore")
def test_reference_svc_passes_scikit_learns_own_checks():
    known = {
        "check_non_transformer_estimators_n_iter": "max_iter is ignored, so there is no n_iter_"
    }
    results = check_estimator(ReferenceSVC(gamma=0.5), on_fail=None, expected_failed_checks=known)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
