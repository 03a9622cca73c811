"""The five estimators against their namesakes in scikit-learn."""

import pickle
from unittest import SkipTest

import numpy as np
import pytest
from sklearn import svm
from sklearn.utils.estimator_checks import estimator_checks_generator

from cvxsvm import InputError, audit_estimator, estimator

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]
RNG = np.random.default_rng(2)
WORDS = np.array(["pear", "fig", "plum", "apple"] * 10)
X = RNG.normal(size=(40, 3)) + 2 * np.eye(4, 3)[np.arange(40) % 4] + 1
T, NEW = X @ [1, -1, 0.5] + RNG.normal(size=40), RNG.normal(size=(30, 3)) + 1.5


def reference(name, **options):
    return getattr(estimator, f"Reference{name}")(**options)


@pytest.mark.parametrize("name", NAMES)
def test_parameters_and_defaults(name):
    ours, theirs = reference(name).get_params(), getattr(svm, name)().get_params()
    assert ours.keys() == theirs.keys()
    assert {key for key in ours if ours[key] != theirs[key]} <= {"probability"}


@pytest.mark.parametrize(
    ("kernel", "weights"), [("linear", None), ("rbf", 1 + np.arange(40) % 7 / 7)]
)
@pytest.mark.parametrize(
    ("name", "y", "options"),
    [
        ("SVC", WORDS, {"class_weight": {"fig": 3}}),
        ("SVC", WORDS, {"decision_function_shape": "ovo"}),
        ("NuSVC", WORDS, {"nu": 0.73}),
        ("NuSVC", WORDS < "p", {"nu": 0.83}),
        ("SVR", T, {"C": 2, "epsilon": 0.3}),
        ("NuSVR", T, {"nu": 0.33}),
        ("OneClassSVM", None, {"nu": 0.33}),
    ],
)
def test_attributes_and_outputs(name, y, options, kernel, weights):
    ours = reference(name, kernel=kernel, **options).fit(X, y, weights)
    theirs = getattr(svm, name)(kernel=kernel, tol=1e-9, **options).fit(X, y, weights)
    fitted = {key for key in vars(theirs) if key.endswith("_") and key[0] != "_"}
    for key in (fitted | {"n_support_", "coef_"}) - {"n_iter_", "classes_"}:
        found, expected = getattr(ours, key, 0), getattr(theirs, key, 0)
        assert np.shape(found) == np.shape(expected), key
        np.testing.assert_allclose(found, expected, atol=2e-3, rtol=1e-3, err_msg=key)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    for method in {"decision_function", "score_samples"} & set(dir(theirs)):
        assert getattr(ours, method)(NEW) == pytest.approx(getattr(theirs, method)(NEW), abs=2e-3)
    assert ours.predict(NEW).tolist() == pytest.approx(theirs.predict(NEW).tolist(), abs=2e-3)


def test_break_ties():
    X, y = [[0, 0], [4, 0], [6, 1], [6, 5], [3, 6], [0, 2]], [0, 0, 1, 1, 2, 2]
    grid = np.mgrid[0:6:0.1, 0:6:0.1].reshape(2, -1).T + [0.0137, 0.0291]
    options = {"kernel": "linear", "C": 100, "break_ties": True}
    ours = pickle.loads(pickle.dumps(reference("SVC", **options).fit(X, y)))
    broken = ours.predict(grid)
    assert broken.tolist() == svm.SVC(tol=1e-9, **options).fit(X, y).predict(grid).tolist()
    assert (broken != ours.set_params(break_ties=False).predict(grid)).any()
    with pytest.raises(InputError, match="break_ties must be False"):
        ours.set_params(break_ties=True, decision_function_shape="ovo").predict(grid)


def test_class_weight_and_rows_of_weight_zero_pass_the_audit():
    weights = np.arange(40) % 3
    model = reference("NuSVC", class_weight={"fig": 1.5}).fit(X, WORDS, weights)
    assert np.array_equal(X[model.support_], model.support_vectors_)
    assert audit_estimator(model, X, WORDS, weights)


def test_a_nu_that_leaves_no_classifier_is_refused():
    with pytest.raises(InputError, match="a against b.*no classifier"):
        reference("NuSVC", kernel="linear").fit([[0], [1], [0], [1], [5], [6]], list("aabbcc"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_scikit_learns_own_checks(name):
    # "scale" counts rows and not weights, so only with a fixed gamma is a weight of 2 two rows.
    model = reference(name, gamma=0.5)
    if name == "NuSVC":
        model.set_params(nu=0.3)  # the checks' weighted classes are too unequal for 0.5
    failed = []
    for instance, check in estimator_checks_generator(model):
        # These two fit once in each of ten sparse formats, which scikit-learn turns into CSR.
        if not check.func.__name__.endswith(("_sparse_matrix", "_sparse_array")):
            try:
                check(instance)
            except SkipTest:
                pass
            except InputError:
                failed.append(check.func.__name__)
    # Class weights of 1000 and 0.0001 leave no ν above 2e-7 feasible. NuSVC fails this check too.
    assert failed == (["check_class_weight_classifiers"] if name == "NuSVC" else [])
