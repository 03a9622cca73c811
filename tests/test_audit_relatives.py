"""The oracle on ε-SVR, ν-SVR, ν-SVC and the one-class SVM: right answers pass, wrong ones fail."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn import svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cvxsvm import RBF, Candidate, InputError, audit, audit_estimator
from cvxsvm.examples import gaussians
from cvxsvm.relatives import SVR, NuSVC, NuSVR, OneClass
from cvxsvm.testing import assert_optimal, cases, check_solver, parametrize_with_cases

PEERS = {"svr": svm.SVR, "nu_svr": svm.NuSVR, "nu_svc": svm.NuSVC, "one_class": svm.OneClassSVM}
EVERY = {"kernels": ("linear", "poly", "rbf", "precomputed"), "sample_weight": True}


def first_column(problem):
    return getattr(problem, "t", getattr(problem, "y", np.ones(len(problem.X))))


def fit(problem, **changes):
    numbers = {name: getattr(problem, name) for name in problem.parameters}
    peer = PEERS[problem.model](**numbers | problem.kernel.sklearn_parameters() | changes)
    return peer.fit(problem.X.copy(), first_column(problem).copy(), problem.sample_weight.copy())


def solver(problem, **changes):
    return Candidate.from_sklearn(problem, fit(problem, **changes))


@pytest.mark.parametrize("model", PEERS)
def test_default_scikit_learn_passes(model):
    for case in cases(model=model, generated=False, **EVERY):
        problem, peer = case.problem, fit(case.problem)
        candidate = replace(Candidate.from_sklearn(problem, peer), predict=peer.predict)
        result = audit(problem, replace(candidate, w=peer.coef_ if problem.is_linear else None))
        assert result.ok and not result.caution, f"{case.name}\n{result}"


@parametrize_with_cases(model="one_class", kernels="rbf")
def test_parametrize_takes_a_model(problem):
    assert_optimal(problem, Candidate(decision=fit(problem).decision_function))


def scaled(answer, factor):
    return Candidate(dual_coef=answer.dual_coef * factor, b=answer.b * factor)


def in_textbook_scale(problem):
    answer = solver(problem)
    return scaled(answer, 1 / np.abs(answer.dual_coef).sum())


BUGS = [
    *((m, lambda p: replace(a := solver(p), b=-a.b), "wrong_intercept") for m in PEERS),
    *((m, lambda p: solver(p, nu=p.nu * 0.75), None) for m in ("nu_svr", "nu_svc", "one_class")),
    ("svr", lambda p: solver(p, epsilon=p.epsilon / 2), "wrong_epsilon"),
    ("svr", lambda p: solver(p, C=p.C * 2), "wrong_C"),
    ("nu_svr", lambda p: solver(p, C=p.C / len(p.X)), "wrong_C"),
    ("nu_svc", lambda p: scaled(solver(p), -1), "flipped_labels"),
    ("nu_svc", in_textbook_scale, "wrong_scale"),
    ("one_class", in_textbook_scale, "wrong_scale"),
    ("one_class", lambda p: replace(solver(p), predict=lambda X: np.ones(len(X))), "wrong_predict"),
]


@pytest.mark.parametrize(("model", "bug", "code"), BUGS)
@pytest.mark.sampled
def test_a_planted_bug_fails_most_cases(model, bug, code):
    results = [
        audit(case.problem, bug(case.problem)) for case in cases(model=model, generated=False)
    ]
    codes = [result.diagnoses[0].code for result in results if not result]
    assert 2 * len(codes) >= len(results), codes
    assert code is None or max(codes, key=codes.count) == code


@pytest.mark.parametrize("model", ["svr", "nu_svc"])
def test_check_solver_names_the_cause_and_shrinks(model):
    result = check_solver(
        lambda p: replace(a := solver(p), b=-a.b), model=model, verbose=False, generated=False
    )
    assert "sign flipped" in result.causes[0].message and len(result.counterexample.X) <= 3
    names = {}
    exec(str(result.outcome).split("To reproduce:")[1], names)
    assert not audit(names["problem"], names["candidate"])


def test_check_solver_reports_a_solver_that_raises():
    result = check_solver(lambda problem: 1 / 0, model="one_class", verbose=False)
    assert "ZeroDivisionError" in str(result) and len(result.failed) == len(
        cases(model="one_class")
    )


def through(low, high):
    """The f that is −1 at `low` and +1 at `high`."""
    return {"w": [2 / (high - low)], "b": -(high + low) / (high - low)}


LINE = [[0], [1], [4], [7]]


# Each set of optima was worked out by hand.
@pytest.mark.parametrize(
    ("problem", "right", "wrong"),
    [
        (  # every row fits in the tube for b from 1 to 2
            SVR([[0], [1]], [0, 3], epsilon=2),
            [{"w": [0], "b": 1}, {"dual_coef": [0, 0], "b": 2}, {"w": ["0"]}],
            [{"w": [0], "b": 0.99}, {"w": [0], "b": 2.01}, {"w": [0.01]}],
        ),
        (  # α = C at both ends, and the tube's edges lie in [0, 1.7] and [5.4, 8.1]
            NuSVR([[0], [1], [2], [3]], [0, 2, 6, 9], C=0.1, nu=0.5),
            [{"w": [0.3], "b": 2.7}, {"dual_coef": [-0.1, 0, 0, 0.1], "b": 4.9}],
            [{"w": [0.3], "b": 2.69}, {"w": [0.3], "b": 4.91}, {"dual_coef": [-0.1, 0, 0.1, 0]}],
        ),
        (  # α = 1 at x = 1 and 2, and the boundary is between 2 and 4
            OneClass([[1], [2], [4], [7]]),
            [{"w": [3], "b": -6}, {"alpha": [1, 1, 0, 0], "b": -12}],
            [{"w": [3], "b": -5.9}, {"w": [3], "b": -12.1}, {"alpha": [3, 0, 0, 0]}],
        ),
        (  # one margin is in [0, 1], and the other in [4, 7]
            NuSVC(LINE, [-1, -1, 1, 1]),
            [*(through(a, b) for a in (0, 1) for b in (4, 7)), {"alpha": [0, 0.2, 0.2, 0]}],
            [through(-0.1, 4), through(1.1, 7), through(1, 3.9), through(0, 7.1), {"w": [0.7]}],
        ),
    ],
)
def test_the_whole_set_of_optima_passes_and_no_more(problem, right, wrong):
    assert all(audit(problem, Candidate(**parts), tol=1e-6) for parts in right)
    assert not any(audit(problem, Candidate(**parts), tol=1e-3) for parts in wrong)
    for value in (np.nan, np.inf, 1e300):
        assert not audit(problem, Candidate(w=[value], b=1))
        assert audit(problem, Candidate(dual_coef=[value] * len(problem.X))).diagnoses


def test_feasible_coefficients_with_the_right_f_can_be_wrong():
    problem = SVR([[0], [0], [1]], [0, 1, 0.5], epsilon=1)
    assert audit(problem, Candidate(dual_coef=[0, 0, 0], b=0.5))
    assert not audit(problem, Candidate(dual_coef=[1, -1, 0], b=0.5))


def test_what_cannot_be_judged_is_refused():
    with pytest.raises(InputError, match="no classifier"):
        audit(NuSVC([[0], [0], [1], [1]], [1, -1, 1, -1]), Candidate(w=[0], b=0))
    for parts, cause in [({"alpha": [0, 0]}, "two α"), ({"b": 0}, "b alone")]:
        with pytest.raises(InputError, match=cause):
            audit(SVR([[0], [1]], [0, 1]), Candidate(**parts))
    with pytest.raises(InputError, match="no hard margin"):
        cases(model="svr", hard_margin=True)


@pytest.mark.parametrize("kind", PEERS.values())
def test_audit_estimator(kind):
    X, y = gaussians(30, 2)
    y = np.where(y > 0, "yes", "no") if kind is svm.NuSVC else X[:, 0] ** 2 + y
    model = make_pipeline(StandardScaler(), kind()).fit(X, y)
    assert audit_estimator(model, X, None if kind is svm.OneClassSVM else y)
    model[-1].set_params(**{"epsilon" if kind is svm.SVR else "nu": 0.7})
    assert not audit_estimator(model, X, y)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3)), min_size=4, max_size=7),
    st.sampled_from([SVR, NuSVR, NuSVC, OneClass]),
)
def test_a_tight_peer_passes_on_problems_full_of_ties(rows, kind):
    X, t = np.array(rows, dtype=float)[:, :1], np.array(rows)[:, 1]
    data = {NuSVC: (X, X[:, 0] + t > 3), OneClass: (X,)}.get(kind, (X, t))
    assume(kind is not NuSVC or 0.25 < data[1].mean() < 0.75)
    problem = kind(*data)
    assume(getattr(problem.solved(), "has_classifier", True))
    peer = fit(problem, tol=1e-9)
    found = {"rows": peer.support_vectors_, "dual_coef": peer.dual_coef_, "b": peer.intercept_}
    assert audit(problem, Candidate.from_support(problem, **found), tol=1e-5)


@pytest.mark.parametrize(("w", "b"), [(0, 25), (5, -22)])
def test_a_few_far_targets_excuse_no_wrong_f(w, b):
    problem = SVR(np.arange(10.0)[:, None], [0, 0, 0, 0, 1000, 1000, 0, 0, 0, 0])
    assert not audit(problem, Candidate(w=[w], b=b))
    right = audit(problem, Candidate.from_sklearn(problem, fit(problem)))
    assert right and right.caution is None


def test_calling_every_point_an_inlier_fails_or_has_a_caution():
    X, always = gaussians(100)[0], Candidate(predict=lambda rows: np.ones(len(rows)))
    assert not audit(OneClass(X, nu=0.01, kernel=RBF()), always)
    assert "always gives 1" in audit(OneClass([[1], [2], [3]], nu=0.01), always).caution


def test_a_wrong_slope_is_not_called_a_wrong_intercept():
    problem = SVR(np.arange(5.0)[:, None], [0, 100, 200, 300, 400], C=0.5, epsilon=0)
    # Here w* = 3. Only a tube of half-width about 200 gives w = 1.
    assert audit(problem, Candidate(w=[1], b=201)).diagnoses[0].code == "wrong_epsilon"
    assert audit(problem, Candidate(w=[3], b=201)).diagnoses[0].code == "wrong_intercept"


def test_float32_is_mentioned_only_far_from_the_origin():
    for offset in (0, 300):
        result = audit(SVR([[offset], [offset + 1]], [0, 1]), Candidate(w=[-1], b=0))
        assert ("float32" in str(result)) == bool(offset)


def test_no_scale_is_named_where_the_optimal_f_is_0_at_every_row():
    problem = OneClass([[0], [1]], nu=0.5, kernel=RBF(1))  # α = (½, ½), by symmetry
    result = audit(problem, Candidate(dual_coef=[0.75, 0.25], b=-(1 + np.exp(-1)) / 2))
    assert [diagnosis.code for diagnosis in result.diagnoses] == ["suboptimal"]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("nu", [0.2, 0.3, 0.6, 0.7])
@pytest.mark.parametrize("model", ["nu_svr", "nu_svc", "one_class"])
def test_a_rounded_nu_leaves_the_intervals_that_its_decimal_has(model, nu, kernel):
    X = gaussians(20, seed=1)[0] + 4
    y = np.where(X[:, 0] > np.median(X[:, 0]), 1, -1)
    peer = PEERS[model](nu=nu, kernel=kernel, gamma=1 / 16, tol=1e-9).fit(X, y)
    assert audit_estimator(peer, X, y, tol=1e-3)


def test_a_rounded_nu_passes_no_rho_outside_the_interval():
    # Rows 1 and 2 have dual_coef 1, so f = 3x − rho, with the boundary from x = 2 to x = 3.
    problem = OneClass(np.arange(1.0, 11)[:, None], nu=0.2)
    passes = [audit(problem, Candidate(w=[3], b=-rho), 1e-6).ok for rho in (5.99, 6, 7.5, 9, 9.01)]
    assert passes == [False, True, True, True, False]


def test_one_class_is_tried_past_its_rows():
    X = gaussians(40)[0]
    problem = OneClass(X, nu=0.1, kernel=RBF())

    def inlier_beyond_the_rows(rows):
        is_beyond = ((rows < X.min(axis=0)) | (rows > X.max(axis=0))).any(axis=1)
        return np.where(is_beyond, 1, problem.solved().predict(rows))

    assert not audit(problem, Candidate(predict=inlier_beyond_the_rows))
