"""Monomials, ties, the time limit and progress. Nothing here is timed."""

import io
import pickle
import re
import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from typer.testing import CliRunner

import cvxsvm
from cvxsvm import RBF, InputError, Linear, Polynomial, Precomputed, Problem, checker, solve
from cvxsvm.cli.commands import app
from cvxsvm.core import progress
from cvxsvm.examples import gaussians
from cvxsvm.relatives import SVR, NuSVC, NuSVR, OneClass, OneVsRest
from cvxsvm.solver import active_set
from cvxsvm.solver.guess.proposal import propose
from cvxsvm.solver.kernels.monomials import MonomialGram


@settings(max_examples=40)
@given(
    seed=st.integers(0, 999),
    degree=st.integers(1, 3),
    coef0=st.sampled_from([0, Fraction(3, 7)]),
    loss=st.sampled_from(["hinge", "squared_hinge"]),
    intercept=st.sampled_from(["free", "none", "penalized"]),
)
def test_monomials_give_the_fractions_of_the_kernel_matrix(seed, degree, coef0, loss, intercept):
    rng = np.random.default_rng(seed)
    X = rng.integers(-9, 10, (50, 2)).astype(object) * Fraction(1, 3)
    X, new, y = X[:45], X[45:], np.arange(45) % 3 > 0
    kernel, options = Polynomial(degree, "1/5", coef0), {"loss": loss, "intercept": intercept}
    problem = Problem(X, y, kernel=kernel, **options)
    assert isinstance(problem.solver_gram, MonomialGram)
    K, K_new = ((A @ X.T / 5 + coef0) ** degree for A in (X, new))
    ours, theirs = solve(problem), solve(Problem(K, y, kernel=Precomputed(), **options))
    assert (ours.w, ours.exact.objective) == (None, theirs.exact.objective)
    assert ours.exact.margins == theirs.exact.margins
    assert ours.decision_function(new).tolist() == theirs.decision_function(K_new).tolist()
    assert ours.predict(new).tolist() == theirs.predict(K_new).tolist()
    checker.check(ours.certificate())


def test_few_monomials_have_the_linear_limits():
    X, y = gaussians(7000, 2)
    optimum = solve(Problem(X, y, "0.01", kernel=Polynomial(2, 1, 1)))
    peer = SVC(kernel="poly", degree=2, gamma=1, coef0=1, C=0.01, tol=1e-6).fit(X, y)
    assert optimum.proof == "exact"
    assert optimum.decision_function(X[:9]) == pytest.approx(
        peer.decision_function(X[:9]), abs=1e-3
    )
    with pytest.raises(InputError, match="5,000"):
        Problem(*gaussians(7000, 40), kernel=Polynomial())


def test_tied_rows_are_parted_before_any_fraction(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = 1.0 * (rng.random((60, 150)) < 0.2), np.arange(60) % 2
    steps, step = [], active_set.exact_direction
    monkeypatch.setattr(active_set, "exact_direction", lambda p: steps.append(1) or step(p))
    twice = solve(Problem(np.vstack([X, X]), [*y, *y], C=5))
    assert len(steps) <= 2 and twice.exact.w == solve(Problem(X, y, C=10)).exact.w


X, Y = gaussians(120, 3, 1)
MODELS = [
    lambda k: Problem(X, Y, kernel=k),
    lambda k: Problem(X, Y, 30, kernel=k, loss="squared_hinge", intercept="penalized"),
    lambda k: SVR(X, X[:, 0] * Y, kernel=k),
    lambda k: NuSVR(X, X[:, 0] * Y, kernel=k),
    lambda k: NuSVC(X, Y, 0.8, kernel=k),
    lambda k: OneClass(X + 2, kernel=k),
]


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("kernel", [Linear(), Polynomial(2, coef0=1), Polynomial(9), RBF()])
def test_the_bounds_are_true_wherever_time_runs_out(monkeypatch, make, kernel):
    problem = make(kernel)
    low, high = solve(problem).solution.objective_bounds
    for looks in (0, 1, 3, 8):
        left = iter([9.0] * looks)
        monkeypatch.setattr(progress, "seconds_left", lambda left=left: next(left, 0))
        optimum = solve(problem, time_limit=9)
        lower, upper = optimum.solution.objective_bounds
        assert lower <= high and low <= upper and (looks or not optimum.is_narrow)
        if not optimum.is_narrow:
            assert "time was up" in str(optimum) and optimum.to_dict()["is_narrow"] is False
            assert set(optimum.categories) == {"undecided"}


def test_a_stopped_optimum_is_stored_and_certified_as_it_is(tmp_path):
    optimum = solve(Problem(X, Y, kernel=RBF()), time_limit=1e-9)
    checker.check(optimum.certificate())
    for stopped in (optimum, solve(OneVsRest(X, np.arange(120) % 3), time_limit=1e-9)):
        assert not pickle.loads(pickle.dumps(stopped)).is_narrow
    assert solve(Problem(X, Y), time_limit=600).proof == "exact"
    np.savetxt(data := tmp_path / "data.csv", np.c_[X, Y])
    for seconds, code in (("1e-9", 3), ("600", 0), ("-1", 2)):
        assert (
            CliRunner().invoke(app, ["solve", str(data), "--time-limit", seconds]).exit_code == code
        )


def test_a_useless_rho_is_bounded():
    optimum = solve(NuSVC(*gaussians(300, 2), 0.05, kernel=RBF()))
    assert optimum.has_classifier is None and optimum.rho_bound < 1e-6 and "0 ≤ ρ <" in str(optimum)
    usable = solve(NuSVC(X, Y, 0.8))
    assert 0 < usable.rho <= usable.rho_bound


@pytest.mark.parametrize("is_under_pytest", [True, False])
def test_a_terminal_sees_progress_but_never_a_test(monkeypatch, is_under_pytest):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    if not is_under_pytest:
        monkeypatch.delenv("PYTEST_CURRENT_TEST")
    cvxsvm.solve(Problem(X, Y))
    text = terminal.getvalue()
    assert text == "" if is_under_pytest else "0 s  " in text and text.endswith("\r\x1b[K")


def test_a_pair_that_was_finished_in_time_stays_proven():
    problem = OneVsRest(X, np.arange(120) % 3)
    optima = solve(problem, time_limit=1e-9).pairs | {(0, "rest"): solve(problem.pairs[0, "rest"])}
    loaded = pickle.loads(pickle.dumps(problem.optimum_of(optima)))
    assert [optimum.is_narrow for optimum in loaded.pairs.values()] == [True, False, False]


@pytest.mark.parametrize("C", [1, "inf"])
@pytest.mark.parametrize("y", [[1, 1, -1, -1], [1, -1, 1, -1]])
def test_a_stopped_answer_agrees_with_itself_and_claims_no_more(C, y):
    stopped = solve(Problem([[0], [1], [2], [3]], y, C), time_limit=1e-9)
    assert stopped.xi.tolist() == np.maximum(0, 1 - stopped.margins).tolist() and stopped.xi.any()
    key = stopped.latex()
    assert "width" not in key and re.search("leave-one-out.*not proven", key)
    if C == "inf":
        with pytest.raises(cvxsvm.CvxsvmError, match="more time"):
            stopped.certificate()


@pytest.mark.parametrize("prepare", [np.asarray, scale])
def test_the_guess_is_good_where_w_is_far_shorter_than_its_parts(prepare):
    """From a guess with 200 free rows, the exact method would take minutes."""
    X, t = load_diabetes(return_X_y=True, scaled=False)
    problem = NuSVC(prepare(X), t > np.median(t), kernel=Polynomial())
    form = problem.standard_form(problem.solver_gram)
    guess = propose(form)
    assert ((guess > 0) & (guess < form.upper)).sum() < 82
    assert problem.solve(guess).proof == "exact"
