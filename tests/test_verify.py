import inspect
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hostile import hostile_problems
from reference import KNOWN, VARIANTS, known
from sklearn.datasets import load_breast_cancer, load_iris

import cvxsvm
from cvxsvm import Problem, formulations, solve_formulation, verify
from cvxsvm.examples import gaussians
from cvxsvm.solving import numerical

HOSTILE = hostile_problems()
# Here w is a difference of terms α·y·x that are 1e12 or more times its size.
BEYOND_FLOATS = {"overlap-scale1e+09", "overlap-C1e+12"}
CHECKS = [
    "equal_objectives",
    "w_from_alpha",
    "alpha_balance",
    "slack_multipliers",
    "slack_is_hinge",
    "complementary_slackness",
    "kkt_categories",
    "same_classifier",
    "hard_margin_limit",
]


def assert_verified(problem, **options):
    report = verify(problem, **options)
    assert report.verdict == "verified", report
    assert report and all(check.residual <= check.tolerance for check in report.checks)
    return report


@pytest.mark.parametrize("name", KNOWN)
def test_known_answers(name):
    report = assert_verified(known(name))
    if name == "interleaved":
        assert report.optimum is None and [c.name for c in report.checks] == CHECKS[-1:]
    else:
        assert [check.name for check in report.checks] == CHECKS
        assert list(report.solutions) == ["hard_margin", "soft_margin", "dual", "hinge"]
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["verdict"] == "verified"


def test_real_data():
    X, y = load_breast_cancer(return_X_y=True)
    assert not assert_verified(Problem(X, y)).checks[-1].note  # cvxpy reached the hard margin too
    assert verify(Problem(X, y, math.inf)).verdict != "refuted"
    X, y = load_iris(return_X_y=True)
    assert_verified(Problem(X[50:], y[50:]))
    assert verify(Problem(X[:100] * 1e9, y[:100])).verdict != "refuted"


@pytest.mark.parametrize("C", [1e-3, 0.1, 10, 1e4])
@pytest.mark.parametrize("seed", range(4))
def test_well_scaled_data(C, seed):
    assert_verified(Problem(*gaussians(20 + 40 * seed, 1 + 3 * seed, 1 + 2 * seed, seed), C))


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_input(name):
    allowed = {"verified", "inconclusive"} if name in BEYOND_FLOATS else {"verified"}
    assert verify(HOSTILE[name]).verdict in allowed


@pytest.mark.parametrize("scale", [1e-150, 1e150, 1e-300, 1e300])
@pytest.mark.parametrize("gap", [1, 9])
def test_the_ends_of_float64_never_refute(scale, gap):
    X, y = gaussians(12, gap=gap)
    report = verify(Problem(X * scale, y))
    assert report.verdict != "refuted" and report.verdict in str(report)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize("C", [0.5, math.inf])
def test_variants(variant, C):
    X, y = gaussians(30, gap=8 if math.inf == C else 2)
    assert_verified(Problem(X + 0.5, y, C, sample_weight=np.arange(1, 31) % 4, **variant))


BREAKS = {
    "no balance": ("dual", '"b": y @ alpha == 0, ', ""),
    "no upper bound": ("dual", "(finite := np.isfinite(C)).any()", "False"),
    "dual loses its half": ("dual", "0.5 * ", ""),
    "no slack sign": ("soft_margin", "[margin, slack]", "[margin]"),
    "primal loses its half": ("soft_margin", "0.5 * ", ""),
    "penalised b": ("soft_margin", "C @ xi", "C @ xi + 0.5 * cp.square(b)"),
    "extra constraint": ("soft_margin", "[margin, slack]", "[margin, slack, b == 0]"),
    "lambda is 1/C": ("hinge", "problem.lam", "1 / problem.C"),
    "hinge penalises b": ("hinge", "cp.sum_squares(w)", "(cp.sum_squares(w) + cp.square(b))"),
    "hard margin of 0": ("hard_margin", ">= 1", ">= 0"),
}


def broken(monkeypatch, name):
    function, old, new = BREAKS.get(name, name)
    source = inspect.getsource(getattr(formulations, function))
    assert old in source
    namespace = dict(vars(formulations))
    exec(source.replace(old, new), namespace)
    monkeypatch.setattr(formulations, function, namespace[function])
    return function


@pytest.mark.parametrize("name", BREAKS)
@pytest.mark.parametrize("offset", [3, 1000])
def test_a_broken_formulation_is_refuted(monkeypatch, name, offset):
    function = broken(monkeypatch, name)
    X, y = gaussians(25)
    report = verify(Problem(X + offset, y))
    assert report.verdict == "refuted" and not report
    assert f"{function} is wrong" in str(report)


@pytest.mark.parametrize(
    "name", ["no balance", "penalised b", "hinge penalises b", "hard margin of 0"]
)
@pytest.mark.parametrize("offset", [0, 1e9])
def test_conditioning_hides_no_break(monkeypatch, name, offset):
    broken(monkeypatch, name)
    problem = known("far_from_origin")
    assert verify(problem.replace(X=problem.X + offset)).verdict == "refuted"


@pytest.mark.parametrize("name", ["no balance", "no upper bound", "no slack sign", "lambda is 1/C"])
def test_a_break_is_refuted_under_a_kernel(monkeypatch, name):
    broken(monkeypatch, name)
    assert verify(Problem(*gaussians(15, gap=1), kernel=cvxsvm.RBF(0.5))).verdict == "refuted"


@pytest.mark.parametrize("level", [0, 2])
def test_a_hard_margin_beyond_floats_is_still_tested(monkeypatch, level):
    problem = Problem(*gaussians(30, gap=1), kernel=cvxsvm.RBF(0.005))
    assert "two rows only" in str(assert_verified(problem))
    broken(monkeypatch, ("hard_margin", ">= 1", f">= {level}"))
    assert verify(problem).verdict == "refuted"


def test_a_break_on_rows_of_weight_zero(monkeypatch):
    broken(monkeypatch, ("dual", "np.isfinite(C)", "np.isfinite(C) & (C > 0)"))
    problem = Problem(
        [[3, 3], [4, 3], [1, 1], [2, 2.5]], [1, 1, -1, -1], sample_weight=[1, 1, 1, 0]
    )
    assert verify(problem).verdict == "refuted"


@pytest.mark.parametrize("scale", [1e-170, 1e-152, 1, 1e170])
@pytest.mark.parametrize("C", [1e-200, 1, math.inf])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_squares_that_leave_float64_never_refute(scale, C, loss):
    problem = known("three_points")
    assert verify(problem.replace(X=problem.X * scale, C=C, loss=loss)).verdict != "refuted"


SPOILS = [
    ("equal_objectives", "hinge", "objective"),
    ("w_from_alpha", "dual", "w"),
    ("alpha_balance", "dual", "alpha"),
    ("slack_multipliers", "soft_margin", "r"),
    ("slack_is_hinge", "soft_margin", "xi"),
    ("complementary_slackness", "soft_margin", "alpha"),
    ("kkt_categories", "dual", "alpha"),
    ("kkt_categories", "soft_margin", "margins"),
    ("same_classifier", "hinge", "margins"),
    ("hard_margin_limit", "hard_margin", "w"),
]


@pytest.mark.parametrize(("check", "program", "part"), SPOILS)
def test_each_check_fails_on_a_spoilt_answer(monkeypatch, check, program, part):
    attempt_in = numerical.attempt_in

    def spoilt(*args, **kwargs):
        attempt = attempt_in(*args, **kwargs)
        if attempt.solution.name != program or attempt.solution.objective is None:
            return attempt
        solution = replace(attempt.solution, **{part: getattr(attempt.solution, part) + 0.003})
        return replace(attempt, solution=solution)

    monkeypatch.setattr(numerical, "attempt_in", spoilt)
    report = verify(known("three_points").replace(C=1))
    assert report.verdict == "inconclusive" and not report
    assert {c.name: c.status for c in report.checks}[check] == "inconclusive"
    assert f"fell short on {program}" in str(report)


def test_a_failing_solver_is_inconclusive_and_the_optimum_stands(monkeypatch):
    monkeypatch.setattr(numerical, "run", lambda *args, **kwargs: "solver_error")
    report = verify(known("far_from_origin"))
    assert (report.verdict, report.optimum.exact.b) == ("inconclusive", -12)
    assert not any(report.checks)


@pytest.mark.parametrize("solver", ["OSQP", "scs", "HIGHS"])
def test_other_solvers_never_refute(solver):
    X, y = load_iris(return_X_y=True)
    report = verify(Problem(X[50:], y[50:]), solver=solver, tol=1e-5)
    assert report.verdict != "refuted"
    assert report.solutions["hinge"].solver == solver.upper()
    assert report.solutions["hinge"].objective == pytest.approx(0.1575987, rel=1e-3)


@pytest.mark.parametrize(
    "options", [{"solver": "magic"}, {"tol": 0}, {"tol": 2}, {"tol": math.nan}]
)
def test_bad_options(options):
    with pytest.raises(cvxsvm.InputError, match="solver|tol"):
        verify(known("three_points"), **options)


def test_the_linear_dual_builds_no_square_matrix():
    problem = Problem(*gaussians(300))
    assert_verified(problem)
    assert "gram" not in vars(problem)
    assert max(c.size for c in formulations.dual(problem).program.constants()) == 600


@pytest.mark.parametrize("name", ["soft_margin", "dual", "hinge"])
def test_solve_formulation_maps_its_answer_back(name):
    solution = solve_formulation(getattr(formulations, name), known("large_offset"))
    assert solution.objective == pytest.approx(25 / 18 / (40 if name == "hinge" else 1), rel=1e-9)
    assert (solution.w[0], solution.b) == pytest.approx((5 / 3, -333339 / 2), rel=1e-7)
    expected = None if name == "hinge" else pytest.approx([0, 25 / 18, 25 / 18, 0], abs=1e-7)
    assert solution.alpha == expected


def test_the_literal_programs_solve_as_they_stand():
    problem = known("zero_weight")
    for build, C in [
        ("hard_margin", math.inf),
        ("dual", math.inf),
        ("soft_margin", 1),
        ("dual", 1),
    ]:
        program = getattr(formulations, build)(problem.replace(C=C)).program
        assert program.solve(solver="CLARABEL") == pytest.approx(0.5)
    assert solve_formulation(formulations.hard_margin, known("interleaved")).w is None
    with pytest.raises(cvxsvm.InputError, match="finite C"):
        formulations.hinge(known("three_points"))
    with pytest.raises(cvxsvm.InputError, match="variants"):
        formulations.dual(problem.replace(intercept="none"))


@pytest.mark.parametrize("name", sorted(set(HOSTILE) - BEYOND_FLOATS))
def test_solve_formulation_picks_a_good_answer_unaided(name):
    problem = HOSTILE[name]
    try:
        value = cvxsvm.solve(problem).objective
    except cvxsvm.NotSeparableError:
        value = None
    for form in ["hard_margin"] if problem.is_hard else ["soft_margin", "dual", "hinge"]:
        found = solve_formulation(getattr(formulations, form), problem).objective
        factor = problem.C * len(problem.y) if form == "hinge" else 1
        assert (found and found * factor) == (value and pytest.approx(value, rel=1e-6, abs=0)), form
