"""The oracle against real programs: scikit-learn, LIBSVM and LIBLINEAR."""

import pickle

import numpy as np
import pytest
from liblinear import liblinearutil
from libsvm import svmutil
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from cvxsvm import RBF, Candidate, InputError, Polynomial, Precomputed, Problem, audit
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


@pytest.mark.parametrize("labels", [(2, 4), (4, 2), (-1, 1), (1, -1)])
@pytest.mark.parametrize(
    ("options", "kernel"),
    [
        ("-t 0", {}),
        ("-t 1 -d 2 -g 0.3 -r 1", {"kernel": Polynomial(2, "0.3", 1)}),
        ("-t 2", {"kernel": RBF("auto")}),
    ],
)
def test_libsvm_model_files(tmp_path, labels, options, kernel):
    y, path = np.where(Y > 0, *labels), str(tmp_path / "model")
    svmutil.svm_save_model(path, svmutil.svm_train(y, X, f"-q -c 2 {options}"))
    problem = Problem(X, y, 2, **kernel)
    assert audit(problem, Candidate.from_model_file(problem, path))
    assert "wrong_C" in codes(
        audit(problem.replace(C=0.2), Candidate.from_model_file(problem, path))
    )


def test_a_libsvm_model_with_a_precomputed_kernel(tmp_path):
    K, path = np.round(X * 4) @ np.round(X * 4).T / 16, str(tmp_path / "model")
    rows = [[i, *row] for i, row in enumerate(K, 1)]
    svmutil.svm_save_model(
        path, svmutil.svm_train(svmutil.svm_problem(Y, rows, isKernel=True), "-q -t 4")
    )
    problem = Problem(K, Y, kernel=Precomputed())
    assert audit(problem, Candidate.from_model_file(problem, path))


@pytest.mark.parametrize("labels", [(2, 4), (4, 2), (-1, 1), (1, -1)])
@pytest.mark.parametrize(
    ("options", "variant"),
    [
        ("-s 1", {"loss": "squared_hinge", "intercept": "none"}),
        ("-s 2 -B 1", {"loss": "squared_hinge", "intercept": "penalized"}),
        ("-s 3 -B 1", {"intercept": "penalized"}),
    ],
)
def test_liblinear_model_files(tmp_path, labels, options, variant):
    y, path = np.where(Y > 0, *labels), str(tmp_path / "model")
    liblinearutil.save_model(path, liblinearutil.train(y, X, f"-q -c 0.25 -e 1e-4 {options}"))
    problem = Problem(X, y, 0.25)
    result = audit(problem, candidate := Candidate.from_model_file(problem, path))
    assert audit(problem.replace(**variant), candidate)
    assert {key: getattr(result.explained_by, key) for key in variant} == variant


def test_every_damaged_model_file_gets_a_message(tmp_path):
    path, problem = tmp_path / "model", Problem(X[:8], Y[:8])
    svmutil.svm_save_model(str(path), svmutil.svm_train(Y[:8], X[:8], "-q -t 0"))
    lines = path.read_text().splitlines()
    for k, line in enumerate(lines):
        if line.startswith(("nr_class", "nr_sv")):
            continue
        for damaged in ([], [line.split()[0] + " x"], [line + " 99:1"] * 2 if k > 7 else []):
            path.write_text("\n".join(lines[:k] + damaged + lines[k + 1 :]))
            with pytest.raises(InputError):
                Candidate.from_model_file(problem, path)
    path.write_text("\r\n".join(lines), encoding="utf-16")
    assert audit(problem, Candidate.from_model_file(problem, path))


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
