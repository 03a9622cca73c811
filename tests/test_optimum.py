"""An optimum is frozen, pickles, is safe among threads, and predicts by the true sign of f."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import flint
import mpmath
import numpy as np
import pytest

from cvxsvm import RBF, Candidate, InputError, Polynomial, Precomputed, Problem, audit, solve
from cvxsvm.examples import gaussians, xor

X, Y = gaussians(20)
PROBLEMS = [Problem(X, Y), Problem(X, Y, kernel=RBF()), Problem(X @ X.T, Y, kernel=Precomputed())]


@pytest.mark.parametrize("problem", PROBLEMS, ids=["exact", "enclosure", "numerical"])
def test_an_optimum_cannot_be_changed(problem):
    optimum = audit(problem, Candidate(b=0)).optimum
    for owner in filter(None, (optimum, optimum.exact)):
        for name in ("b", "alpha", "new"):
            with pytest.raises(AttributeError, match="frozen"):
                setattr(owner, name, 9)
        with pytest.raises(AttributeError, match="frozen"):
            del owner.b
    for name in ("w", "alpha", "xi", "margins", "support", "near_ties"):
        assert getattr(optimum, name) is None or not getattr(optimum, name).flags.writeable


def test_the_fractions_pickle():
    exact = solve(PROBLEMS[0]).exact
    loaded = pickle.loads(pickle.dumps(exact))
    for name in ("objective", "w", "b", "b_interval", "alpha", "margins", "xi"):
        assert getattr(loaded, name) == getattr(exact, name)


def test_threads_leave_no_trace():
    def fit(seed):
        return solve(Problem(*gaussians(60, seed=seed % 4), kernel=RBF(1))).objective_bounds

    alone = [fit(seed) for seed in range(4)]
    before = flint.ctx.prec, list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fit, range(16), timeout=300)) == alone * 4
    assert (flint.ctx.prec, list(warnings.filters)) == before


@pytest.mark.parametrize("C", [1, 10])
@pytest.mark.parametrize("intercept", ["free", "none", "penalized"])
def test_far_from_the_data_the_nearer_point_decides(C, intercept):
    optimum = solve(Problem([[0], [1]], [-1, 1], C, kernel=RBF(1), intercept=intercept))
    far = [[12], [-11], [100], [-100], [1e9], [0.5]]
    assert optimum.predict(far).tolist() == [1, -1, 1, -1, 1, -1]
    expected = optimum.alpha[0] * float(mpmath.exp(-121) - mpmath.exp(-144))
    assert optimum.decision_function(far)[[0, 1, 5]] == pytest.approx(
        [expected, -expected, 0], rel=1e-14, abs=0
    )


def test_a_tie_by_symmetry_is_zero():
    optimum = solve(Problem(*xor(), 10, kernel=RBF(1)))
    assert optimum.decision_function([[1, 0], [0, 30], [0, 0]]).tolist() == [0, 0, 0]


@pytest.mark.parametrize("kernel", [{}, {"kernel": Polynomial(1, 1)}])
def test_an_exact_f_that_underflows_keeps_its_sign(kernel):
    optimum = solve(Problem([[-1], [1]], [-1, 1], "1e-200", intercept="none", **kernel))
    tiny = [[1e-200], [-1e-200], [0]]
    assert not optimum.decision_function(tiny).any()
    assert optimum.predict(tiny).tolist() == [1, -1, -1]


def test_margins_at_a_tiny_C():
    optimum = solve(Problem([[0], [1]], [-1, 1], 1e-20, kernel=RBF(1)))
    assert optimum.margins == pytest.approx([1e-20 * (1 - np.exp(-1))] * 2, rel=1e-14, abs=0)


def test_predicting_no_rows_is_not_told_the_rule_for_training():
    with pytest.raises(InputError, match="at least one point"):
        solve(Problem([[0], [2]], [-1, 1])).predict(np.zeros((0, 1)))
