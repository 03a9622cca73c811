import json
import math
import pickle
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from hostile import hostile_problems
from reference import KNOWN, VARIANTS, known
from sklearn.datasets import load_breast_cancer, load_iris
from typer.testing import CliRunner

import cvxsvm
from cvxsvm import Problem, formulations, solve_formulation, verify
from cvxsvm.cli.commands import app
from cvxsvm.crosscheck import float_answers, svm_checks
from cvxsvm.crosscheck import verify as verify_module
from cvxsvm.crosscheck.difficulties import likely_causes
from cvxsvm.examples import gaussians
from cvxsvm.models.svm import PROGRAMS
from cvxsvm.solver.guess import float_solvers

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


def failing(program):
    return "solver_error"


def assert_verified(problem, **options):
    report = verify(problem, **options)
    assert report.verdict == "verified", report
    assert report.proven and report.theorem.ok and report.refutation is None
    assert report and all(check.residual <= check.tolerance for check in report.checks)
    return report


@pytest.mark.quick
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
    assert assert_verified(Problem(X, y)).checks[-1].rests_on == "floats"  # a narrow hard margin
    assert verify(Problem(X, y, math.inf)).verdict != "refuted"
    X, y = load_iris(return_X_y=True)
    assert_verified(Problem(X[50:], y[50:]))
    assert verify(Problem(X[:100] * 1e9, y[:100])).verdict != "refuted"


@pytest.mark.parametrize("C", [1e-3, 0.1, 10, 1e4])
@pytest.mark.parametrize("seed", range(4))
def test_well_scaled_data(C, seed):
    assert_verified(Problem(*gaussians(20 + 40 * seed, 1 + 3 * seed, 1 + 2 * seed, seed), C))


@pytest.mark.parametrize("name", HOSTILE)
@pytest.mark.sampled
def test_hostile_input(name):
    allowed = {"verified", "inconclusive"} if name in BEYOND_FLOATS else {"verified"}
    report = verify(HOSTILE[name])
    assert report.proven and report.verdict in allowed
    assert bool(report.causes) == (report.verdict == "inconclusive")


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


def plant(monkeypatch, name, change):
    """Replace a program by `change` of it."""
    build = getattr(formulations, name)

    def changed(problem):
        formulation = build(problem)
        return replace(formulation, program=change(formulation.program))

    monkeypatch.setattr(formulations, name, changed)


def doubled(program):
    return cp.Problem(2 * program.objective, program.constraints)


def not_convex(program):
    return cp.Problem(cp.Maximize(program.objective.expr), program.constraints)


def raising(program):
    raise ZeroDivisionError("planted")


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_wrong_program_is_refuted_with_a_counterexample(monkeypatch, name):
    plant(monkeypatch, name, doubled)
    report = verify(Problem(*gaussians(25)))
    assert report.verdict == "refuted" and not report and not report.proven
    assert report.refutation.program == name
    first = report.checks[0]
    assert (first.name, first.status) == ("equal_objectives", "refuted")
    assert first.note == report.refutation.message and f"{name} is wrong: " in str(report)
    data = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert data["proven"] is False and data["refutation"]


def test_a_wrong_program_is_refuted_where_there_is_no_optimum(monkeypatch):
    plant(monkeypatch, "hard_margin", doubled)
    report = verify(known("interleaved"))
    assert report.verdict == report.checks[0].status == "refuted"


@pytest.mark.parametrize("change", [raising, not_convex])
@pytest.mark.parametrize("name", ["hard_margin", "soft_margin", "hinge"])
@pytest.mark.parametrize("gap", [1, 9])
def test_a_program_that_cannot_run_is_not_verified(monkeypatch, change, name, gap):
    plant(monkeypatch, name, change)
    report = verify(Problem(*gaussians(20, gap=gap)))
    assert not report and not report.proven and not all(report.checks)
    assert name in str(report) and "fell short" not in str(report)
    json.dumps(report.to_dict(), allow_nan=False)


def test_a_builder_that_raises_on_these_data_alone_is_not_proven(monkeypatch):
    plant(monkeypatch, "dual", lambda p: raising(p) if p.variables()[0].size == 23 else p)
    report = verify(Problem(*gaussians(23)))
    assert (report.verdict, report.proven) == ("inconclusive", False)
    assert "dual could not be run (ZeroDivisionError: planted)" in str(report)


def test_the_theorem_reads_every_program_that_cvxpy_solved(monkeypatch):
    solved, read = [], []
    theorem_for = verify_module.theorem_for

    def spying_solver(program):
        solved.append({variable.id for variable in program.variables()})
        return float_solvers.run(program)

    def spy_on_theorem(problem, built):
        read.extend(built)
        return theorem_for(problem, built)

    monkeypatch.setattr(verify_module, "theorem_for", spy_on_theorem)
    assert_verified(known("zero_weight").replace(C=1), solver=spying_solver)
    assert len(solved) >= 6 and all(view.has_weight.all() for view, _ in read)
    assert solved == [{variable.id for variable in f.program.variables()} for _, f in read]


def assert_rests_on_the_theorem(report, reason):
    data = report.to_dict()
    check, solution = data["checks"][-1], data["solutions"]["hard_margin"]
    assert (check["name"], check["rests_on"]) == ("hard_margin_limit", "theorem")
    assert (solution["status"], solution["objective"]) == ("not_solved", None)
    assert report.witness is None and reason in check["note"]
    assert "cvxpy did not solve the hard margin" in str(report)


def test_a_hard_margin_too_narrow_for_floats_rests_on_the_theorem(monkeypatch):
    problem = Problem(*gaussians(30, gap=1), kernel=cvxsvm.RBF(0.005))
    assert_rests_on_the_theorem(assert_verified(problem), "too narrow for float64")
    plant(monkeypatch, "hard_margin", doubled)
    report = verify(problem)
    assert report.verdict == "refuted" and not report.checks[-1]


def test_a_narrow_linear_margin_that_floats_miss_rests_on_the_theorem():
    X = [[-1], [0], ["1e-30"], [1]]
    assert_rests_on_the_theorem(assert_verified(Problem(X, [-1, -1, 1, 1])), "too narrow")


@pytest.mark.parametrize("kernel", [cvxsvm.Linear(), cvxsvm.Polynomial(2), cvxsvm.RBF(1)], ids=str)
@pytest.mark.parametrize("gap", [1, 9])
def test_only_the_side_question_has_a_budget(monkeypatch, kernel, gap):
    problem = Problem(*gaussians(16, gap=gap), kernel=kernel)
    assert assert_verified(problem).checks[-1].rests_on != "theorem"
    monkeypatch.setattr(svm_checks, "EFFORT", 0)
    monkeypatch.setattr(svm_checks, "EFFORT_PER_CELL", 0)
    assert_rests_on_the_theorem(assert_verified(problem), "budget")
    assert assert_verified(problem.replace(C=math.inf)).checks[-1].rests_on != "theorem"


def test_a_separator_beside_a_witness_is_not_verified():
    witness = verify(known("interleaved")).witness
    run = svm_checks.Run(
        float_answers.Solution(
            "hard_margin", "optimal", "mine", margins=np.ones(len(witness.weights))
        ),
        {},
    )
    assert not svm_checks.Overlapping(witness, {"hard_margin": run}).check(1e-8, proven=True)


def test_a_large_problem_gets_one_retry(monkeypatch):
    problem = Problem(*gaussians(20))
    assert len(list(float_answers.attempts(formulations.dual, problem, failing))) > 2
    monkeypatch.setattr(float_answers, "RETRY_WORK", float_answers.work(problem) / 10)
    assert len(list(float_answers.attempts(formulations.dual, problem, failing))) == 2


@pytest.mark.parametrize("solver", float_solvers.TIME_LIMIT)
def test_each_solver_obeys_its_time_limit(solver):
    problem = Problem(*gaussians(60))
    assert float_solvers.run(formulations.dual(problem).program, solver) == "optimal"
    assert float_solvers.run(formulations.dual(problem).program, solver, seconds=1e-9) != "optimal"


@pytest.mark.parametrize("error", [ZeroDivisionError, type("PanicException", (BaseException,), {})])
def test_no_solver_exception_escapes(error):
    def raising_solver(program):
        raise error

    report = verify(Problem(*gaussians(40)), solver=raising_solver)
    assert (report.verdict, report.proven) == ("inconclusive", True)
    assert "it said solver_error" in str(report)


def test_an_interrupt_does_escape():
    def interrupted(program):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        verify(known("three_points"), solver=interrupted)


SQUARE = np.array([[0, 0], [1, 1], [0, 1], [1, 0]])  # its radius is √½
CAUSES = [
    (Problem(SQUARE, [1, 1, -1, -1]), []),
    (Problem(SQUARE, [1, 1, -1, -1], 2e12), ["C·R² is 1e+12"]),
    (
        Problem(SQUARE * [1, 1e9], [1, 1, -1, -1], 1e-18, feature_names=["age", "net. income"]),
        ["Column 'net. income' spans 1e+09 times"],
    ),
    (
        Problem([[-1], ["-1e-6"], ["1e-6"], [1]], [-1, -1, 1, 1], math.inf),
        ["The margin 1/‖w‖ is 1e-06"],
    ),
]


@pytest.mark.parametrize(("problem", "starts"), CAUSES)
def test_the_likely_cause_is_measured(problem, starts):
    report = verify(problem, solver=failing)
    assert len(report.causes) == len(starts) and report.to_dict()["causes"] == [*report.causes]
    for cause, start in zip(report.causes, starts):
        assert cause.startswith(start) and f"Likely cause: {cause}" in str(report)


def test_a_report_survives_pickling():
    report = verify(known("three_points"))
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


@pytest.mark.parametrize("scale", [1e-170, 1e-152, 1, 1e170])
@pytest.mark.parametrize("C", [1e-200, 1, math.inf])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_squares_that_leave_float64_never_refute(scale, C, loss):
    problem = known("three_points")
    assert verify(problem.replace(X=problem.X * scale, C=C, loss=loss)).verdict != "refuted"


SPOILS = [  # a check, a program, and the variable or the number of the constraint that is spoilt
    ("equal_objectives", "hinge", "w"),
    ("w_from_alpha", "dual", "alpha"),
    ("alpha_balance", "dual", "alpha"),
    ("slack_multipliers", "soft_margin", 1),
    ("slack_is_hinge", "soft_margin", "xi"),
    ("complementary_slackness", "soft_margin", 0),
    ("kkt_categories", "dual", "alpha"),
    ("kkt_categories", "soft_margin", "b"),
    ("same_classifier", "hinge", "b"),
    ("hard_margin_limit", "hard_margin", "w"),
]


def name_of(program):
    if "w" not in program.var_dict:
        return "dual"
    return ["hinge", "hard_margin", "soft_margin"][len(program.constraints)]


@pytest.mark.parametrize(("check", "program", "part"), SPOILS)
def test_each_check_fails_on_a_spoilt_answer(check, program, part):
    def spoiling(posed):
        status = float_solvers.run(posed)
        if name_of(posed) == program and status == "optimal":
            is_variable = isinstance(part, str)
            spoilt = (
                posed.var_dict[part] if is_variable else posed.constraints[part].dual_variables[0]
            )
            spoilt.value = spoilt.value + 0.01 * (1 + np.abs(spoilt.value).max())
        return status

    report = verify(known("three_points").replace(C=1), solver=spoiling)
    assert report.verdict == "inconclusive" and not report
    assert {c.name: c.status for c in report.checks}[check] == "inconclusive"
    assert f"fell short on {program}" in str(report)


def test_a_failing_solver_is_inconclusive_and_the_optimum_stands():
    report = verify(known("far_from_origin"), solver=failing)
    assert (report.verdict, report.optimum.exact.b) == ("inconclusive", -12)
    assert report.proven and not any(report.checks)
    assert "inconclusive: the programs are proven equivalent for all data, but" in str(report)


@pytest.mark.parametrize("solver", ["OSQP", "scs", "HIGHS"])
def test_other_solvers_never_refute(solver):
    X, y = load_iris(return_X_y=True)
    report = verify(Problem(X[50:], y[50:]), solver=solver, tol=1e-5)
    assert report.verdict != "refuted"
    assert report.solutions["hinge"].solver == solver.upper()
    assert report.solutions["hinge"].objective == pytest.approx(0.1575987, rel=1e-3)


@pytest.mark.quick
def test_highs_verifies_the_built_in_example():
    result = CliRunner().invoke(app, ["verify", "--solver", "HIGHS", "--json"])
    assert result.exit_code == 0, result.output
    solutions = json.loads(result.stdout)["solutions"]
    assert {solution["solver"] for solution in solutions.values()} == {"HIGHS"}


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


def test_an_offset_under_a_kernel_is_not_called_a_narrow_margin():
    far = Problem(
        1e6 + np.array([[0], [1], [5], [6]]), [-1, -1, 1, 1], kernel=cvxsvm.Polynomial(3, 1, 1)
    )
    (cause,) = likely_causes(cvxsvm.solve(far))
    assert "Centre the data" in cause
