"""The bounds at the precision of float64, against mpmath. Each error term decides some test."""

from dataclasses import replace
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_kernels import true_rbf_optimum

import cvxsvm
from cvxsvm import RBF, InputError, Polynomial, Precomputed, Problem, checker, solve
from cvxsvm.core import limits
from cvxsvm.core.rationals import EPS, Rationals, to_fraction
from cvxsvm.examples import gaussians
from cvxsvm.solver import solve as solver
from cvxsvm.solver.distance import least_eigenvalue
from cvxsvm.solver.enclosure import Enclosure
from cvxsvm.solver.form import Scaled
from cvxsvm.solver.guess import smo as cache
from cvxsvm.solver.kernels.linear import largest_square_norm
from cvxsvm.solver.kernels.rbf import _power_of_two
from cvxsvm.solver.point import Point
from cvxsvm.solver.solution import solve_exact


def exactly(value):
    value = Fraction(value)
    return mpmath.mpf(value.numerator) / value.denominator


@given(st.floats(-999, 0) | st.integers(-1998, 0).map(lambda n: n / 2))
def test_the_power_of_two(x):
    with mpmath.workdps(40):
        assert abs(_power_of_two(np.array([x]))[0] / mpmath.mpf(2) ** x - 1) < 4 * EPS


ABSORBED = np.r_[1, np.full(3000, np.sqrt(0.49 * EPS))]  # a sum in floats loses each small square
HOSTILE_PAIRS = {
    "ordinary": (gaussians(6, 3)[0], 0.7),
    "far from the origin": (gaussians(6, 3)[0] + 1e12, 0.7),
    "decimals far from the origin": ([["1000000.1"], ["1000000.7"], ["1000001.3"]], 1),
    "a long sum": ([ABSORBED, 0 * ABSORBED], 1),
    "entries that underflow": ([[0], [25.7], [1e3], [1e9]], 1),
    "a tiny gamma": (gaussians(6, 3)[0], 1e-17),
    "a huge gamma": (gaussians(6, 3)[0] * 1e-45, "1e90"),
    "squares that underflow": ([[0], [3e-162]], 1e299),
    "squares that overflow": ([[0], [1.4e154]], 1e-299),
}


@pytest.mark.parametrize(
    "X",
    [*(X for X, _ in HOSTILE_PAIRS.values()), [["1e-400"] * 9], [["7e-324"] * 9 + ["2e-324"] * 99]],
)
def test_the_longest_row_is_bounded_closely(X):
    points = Rationals.of(np.array(X), "X")
    truth = max(sum(v * v for v in row) for row in points.as_fractions())
    bound = to_fraction(largest_square_norm(points))
    assert truth <= bound and (bound < Fraction(101, 100) * truth or truth < Fraction(1, 10**600))


@pytest.mark.parametrize("name", HOSTILE_PAIRS)
def test_each_rbf_entry_is_within_its_bound(name):
    X, gamma = HOSTILE_PAIRS[name]
    points, kernel = Rationals.of(np.array(X), "X"), RBF(gamma)
    K, errors = kernel.float_entries(points, np.arange(len(points)), points)
    rows = points.as_fractions()
    with mpmath.workdps(60):
        for (i, j), entry in np.ndenumerate(K):
            true = mpmath.exp(-exactly(kernel.gamma * ((rows[i] - rows[j]) ** 2).sum()))
            assert abs(true - entry) <= errors[i, j]


def test_the_rounding_of_a_sum_is_within_its_bound():
    K = Rationals(np.ones((160, 160)))
    c = np.r_[1, np.full(159, 0.49 * EPS)]  # a sum in floats loses many of the small terms
    values, errors = Precomputed().gram(K).float_sums(np.arange(160), c, K)
    assert abs(Fraction(values[0]) - sum(map(Fraction, c))) <= errors[0]


def test_a_polynomials_products_may_underflow():
    kernel = Polynomial(1, gamma=1e299)
    optimum = solve(Problem([[3e-170], [1e-170]], [1, -1], np.inf, kernel=kernel))
    assert optimum.predict([[3e-170], [1e-170]]).tolist() == [1, -1]


@pytest.mark.parametrize("seed", range(12))
def test_a_singular_matrix_gets_no_positive_eigenvalue(seed):
    A = np.random.default_rng(seed).integers(-(10**6), 10**6, (30, 29)) * 1.0
    assert least_eigenvalue(A @ A.T, 0) is None  # these products are exact


def test_the_least_eigenvalue_allows_for_the_entries_error():
    A = np.array([[1, 0.99], [0.99, 1]])
    assert 1e-4 < least_eigenvalue(A.copy(), 0) <= 0.01
    assert least_eigenvalue(A.copy(), 0.01) is None


@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_a_point_near_a_tie_settles_only_what_is_true(seed):
    """Move one slack or one bound to within a hair of a tie, and enclose from a rough α."""
    rng = np.random.default_rng(seed)
    X = rng.integers(-3, 4, (7, 3))
    problem = Problem(
        X, [1, -1, *rng.choice([1, -1], 5)], 0.25, intercept=["free", "none"][seed % 2]
    )
    form = problem.standard_form(problem.solver_gram)
    before = solve(problem).exact
    alpha, k, hair = np.array(before.alpha, dtype=float), rng.integers(7), rng.normal() * 1e-6
    p, u = np.ones(7), np.full(7, 0.25)
    rough = alpha + rng.normal(size=7) * 1e-6 * ((alpha > 0) & (alpha < 0.25))
    if 0 < alpha[k] < 0.25:
        u[k] = alpha[k] + hair
    else:
        p[k] = float(before.margins[k]) + hair
    form = replace(form, p=Scaled(Rationals(p)), u=Scaled(Rationals(u)))
    true = solve_exact(form, np.zeros(7))
    enclosure = Enclosure(Point(form, rough.clip(0, u)), 53)
    decided = ~np.isnan(enclosure.slack_signs)
    assert (enclosure.slack_signs == true.slack_signs())[decided].all()
    if enclosure.decision_error is not None and not true.b_ranges[0].is_wider_than(0):
        f, true_f = (s.scores.exact(form.rows) + s.b[0] for s in (enclosure, true))
        assert np.abs(f - true_f).max() <= enclosure.decision_error


@pytest.mark.parametrize(("gamma", "C", "offset"), [(1, 1, 0), (30, 10, 1e9), (0.01, 100, 0)])
def test_floats_settle_it_and_the_30_digits_come_later(gamma, C, offset):
    X, y = gaussians(55)
    problem = Problem(X + offset, y, C, kernel=RBF(gamma))
    optimum = solve(problem)
    assert 8 <= optimum.digits < 16 and "undecided" not in optimum.categories
    assert f"to {optimum.digits} digits" in str(optimum) and "_to_all_digits" not in vars(
        optimum.solution
    )
    assert f"objective  {optimum.objective:.{optimum.digits}g}\n" in str(optimum)
    with mpmath.workdps(60):
        objective, b = true_rbf_optimum(problem, optimum)
    low, high = optimum.solution.objective_bounds
    lower, upper = optimum.objective_bounds
    assert low < lower < objective < upper < high and upper - lower < lower / 10**30
    assert abs(optimum.b - b) <= float(optimum.solution.enclosure.decision_error) < 1e-5
    assert checker.check(optimum.certificate())


def test_more_bits_are_spent_where_floats_cannot_tell():
    X, y = gaussians(60)
    assert solve(Problem(X, y, 1e14, kernel=RBF(1e-9))).digits >= 30
    # By symmetry f(0) = 0 and b = 0, and far away the nearer class decides.
    line = np.linspace(1, 9, 30)[:, None]
    mirrored = solve(Problem(np.vstack([line, -line]), [1] * 30 + [-1] * 30, 10, kernel=RBF(8)))
    assert mirrored.digits < 16
    assert mirrored.predict([[0], [40], [-40]]).tolist() == [-1, 1, -1]


def test_past_the_limit_the_result_says_what_it_has(monkeypatch):
    problem = Problem(*gaussians(200), kernel=RBF(1))
    lower, upper = solve(problem).objective_bounds
    monkeypatch.setattr(limits, "KERNEL_ROWS", 100)
    monkeypatch.setattr(cache, "CACHE_BYTES", 8 * 200 * 5)  # five columns
    optimum = solve(problem)
    low, high = optimum.objective_bounds
    assert low < lower < upper < high < low * (1 + Fraction(1, 10**optimum.digits))
    assert optimum.digits >= 8 and "undecided" not in optimum.categories
    with pytest.raises(InputError, match="no certificate"):
        optimum.certificate()
    with pytest.raises(InputError, match="whole m × m"):
        cvxsvm.audit(problem, cvxsvm.Candidate(b=0))


def test_free_rows_of_large_pixels_are_decided(monkeypatch):
    X = np.random.default_rng(0).integers(0, 256, (430, 500))
    monkeypatch.setattr(solver, "EXACT_WORK", 0)
    optimum = solve(Problem(X, np.arange(430) % 2))
    assert optimum.proof == "enclosure" and optimum.alpha_unique
    assert "undecided" not in optimum.categories and "on_margin_free" in optimum.categories
