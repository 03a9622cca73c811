"""The generated cases, one against the rest, and the causes, for every model."""

import json
from collections import defaultdict
from fractions import Fraction
from itertools import combinations, product

import cvxpy as cp
import numpy as np
import pytest
from sklearn import datasets, svm
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

import cvxsvm
from cvxsvm import RBF, Candidate, InputError, Problem, audit, audit_estimator, solve
from cvxsvm.cli.commands import app
from cvxsvm.oracle import generated_cases
from cvxsvm.relatives import SVR, NuSVC, NuSVR, OneClass, OneVsOne, OneVsRest
from cvxsvm.testing import cases, check_solver

IRIS, KINDS = datasets.load_iris(return_X_y=True)
RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 3)) * [1, 2, 0.5] + 1
T = X @ [50, 30, 20] + RNG.normal(size=80)
Y = X[:, 0] + RNG.normal(size=80) > 1
WEIGHTS = RNG.integers(0, 9, 80)


def codes(result):
    return [diagnosis.code for diagnosis in result.diagnoses]


def black_box(problem):
    return Candidate(decision=solve(problem).decision_function)


def scikit_learn(problem, **more):
    kinds = {"svr": svm.SVR, "nu_svr": svm.NuSVR, "nu_svc": svm.NuSVC, "one_class": svm.OneClassSVM}
    numbers = {name: float(value) for name, value in problem.numbers().items()}
    model = kinds.get(problem.model, svm.SVC)(
        **numbers, **problem.kernel.sklearn_parameters(), **more
    )
    model = OneVsRestClassifier(model) if problem.model == "one_vs_rest" else model
    model.fit(problem.X, getattr(problem, "labels", getattr(problem, "t", None)))
    return Candidate.from_sklearn(problem, model)


def test_the_sample_has_every_pair_of_levels():
    factors = generated_cases.factors_of("svr", "polynomial", False)
    seen = defaultdict(set)
    for levels in generated_cases.sample("svr", "polynomial", False):
        for a, b in combinations(factors, 2):
            seen[a, b].add((levels[a], levels[b]))
    assert all(pairs >= set(product(factors[a], factors[b])) for (a, b), pairs in seen.items())


def test_random_cases_follow_their_seed():
    first, again, other = (cases(model="svr", random=3, seed=k)[-3:] for k in (5, 5, 6))
    assert [c.problem.to_dict() for c in first] == [c.problem.to_dict() for c in again]
    assert first[0].problem.to_dict() != other[0].problem.to_dict()
    assert len(cases(random=4)) == len(cases()) + 4
    with pytest.raises(InputError, match="whole number"):
        cases(random=-1)


@pytest.mark.parametrize("model", cvxsvm.models.registry.EVERY_MODEL)
@pytest.mark.sampled
def test_scikit_learn_passes_the_default_suite(model):
    assert check_solver(scikit_learn, model=model, verbose=False).failed == []


@pytest.mark.parametrize("model", ["svr", "nu_svc"])
@pytest.mark.filterwarnings("ignore:Solver terminated")
def test_a_cap_of_1000_steps_fails_the_slow_case(model):
    (slow,) = (case.problem for case in cases(model=model) if case.name.endswith("_slow"))
    assert audit(slow, scikit_learn(slow)) and not audit(slow, scikit_learn(slow, max_iter=1000))


@pytest.mark.parametrize(
    "bug", [lambda X: X.astype(np.float16), lambda X: X * (np.arange(X.shape[1]) < 128)]
)
def test_only_a_generated_case_shows_a_bug_of_type_or_width(bug):
    def fails(case):
        problem = case.problem.replace(
            X=np.nan_to_num(bug(case.problem.X) ** 2) ** 0.5 * np.sign(case.problem.X)
        )
        return not audit(case.problem, Candidate(decision=solve(problem).decision_function))

    with np.errstate(over="ignore"):
        assert any(fails(case) for case in cases() if case.name.startswith("generated"))


def test_one_against_the_rest_is_a_problem_for_each_class():
    problem = OneVsRest(IRIS[::3], KINDS[::3], C=2)
    optimum = solve(problem)
    peer = OneVsRestClassifier(svm.SVC(kernel="linear", C=2, tol=1e-9)).fit(IRIS[::3], KINDS[::3])
    assert optimum.decision_function(IRIS) == pytest.approx(peer.decision_function(IRIS), abs=1e-3)
    assert (optimum.predict(IRIS) == peer.predict(IRIS)).all() and cvxsvm.verify(problem)
    assert audit(problem, Candidate(decision=peer.decision_function, predict=peer.predict))
    first_positive = Candidate(predict=lambda Z: (peer.decision_function(Z) > 0).argmax(axis=1))
    assert codes(audit(problem, first_positive)) == ["wrong_predict"]


@pytest.mark.parametrize("intercept", ["none", "penalized"])
def test_a_regression_takes_an_intercept(intercept):
    problem = SVR(X[:20], T[:20] / 20, C=2, epsilon=0.25, intercept=intercept)
    w, b = cp.Variable(3), cp.Variable() * (intercept == "penalized")
    loss = cp.sum(cp.pos(cp.abs(problem.t - problem.X @ w - b) - 0.25))
    best = cp.Problem(cp.Minimize((cp.sum_squares(w) + cp.square(b)) / 2 + 2 * loss)).solve(
        "CLARABEL"
    )
    assert solve(problem).objective == pytest.approx(best, rel=1e-6) and cvxsvm.verify(problem)


def test_a_close_fit_is_judged_by_its_residuals():
    problem = SVR(X, T, C=100)
    assert audit(problem, scikit_learn(problem))
    assert not audit(problem, Candidate(decision=LinearRegression().fit(X, T).predict))
    flat = SVR([[0, 0], [1, 1], [1, 3], [1, 3]], [0, 1, 1, 1], kernel=RBF(0.002))
    f = solve(flat)
    assert not audit(flat, Candidate(decision=lambda Z: 2 * f.intercept - f.decision_function(Z)))


STANDARD = (X - X.mean(axis=0)) / X.std(axis=0)
CAUSES = [
    (SVR(X, T, C=100), {"C": 7}, ["wrong_C"]),
    (SVR(X, T, C=100), {"epsilon": 1.7}, ["wrong_epsilon"]),
    (SVR(X, T + 500, C=1), {"intercept": "penalized"}, ["penalized_intercept"]),
    (SVR(X, T, C=3, kernel=RBF(0.1)), {"C": 30}, ["wrong_C"]),
    (SVR(X, T, C=30, kernel=RBF(0.1)), {"kernel": RBF(0.05)}, ["wrong_gamma"]),
    (SVR(X, T), {"t": (T - T.mean()) / T.std()}, ["standardized_targets"]),
    (NuSVR(X, T, C=2, sample_weight=WEIGHTS), {"sample_weight": None}, ["weights_ignored"]),
    (NuSVC(X, Y, 0.7, kernel=RBF(0.5)), {"kernel": RBF(1)}, ["wrong_gamma"]),
    (OneClass(X, kernel=RBF(0.25)), {"kernel": RBF(8)}, ["wrong_gamma"]),
    (Problem(X, Y, sample_weight=WEIGHTS), {"sample_weight": None}, ["weights_ignored"]),
    (
        Problem(X, Y),
        {"C": Fraction(1, 80), "intercept": "penalized"},
        ["wrong_C", "penalized_intercept"],
    ),
]


@pytest.mark.parametrize(("problem", "changes", "expected"), CAUSES)
def test_a_cause_is_named_from_coefficients_and_from_f_alone(problem, changes, expected):
    other = solve(problem.replace(**changes))
    assert codes(audit(problem, Candidate(decision=other.decision_function))) == expected
    assert (
        codes(audit(problem, Candidate(dual_coef=other.dual_coef, b=other.intercept)))[
            : len(expected)
        ]
        == expected
    )


def test_standardised_columns_are_named_for_a_regression():
    f = solve(SVR(STANDARD, T)).decision_function
    answer = Candidate(decision=lambda Z: f((Z - X.mean(axis=0)) / X.std(axis=0)))
    assert codes(audit(SVR(X, T), answer)) == ["standardized_columns"]


TIGHT = {"tol": 1e-8, "max_iter": 10**6}


@pytest.mark.parametrize(
    "estimator",
    [
        svm.SVC(kernel="linear"),
        svm.SVC(decision_function_shape="ovo"),
        svm.LinearSVC(class_weight={0: 2, 2: 0.5}, intercept_scaling=3, **TIGHT),
        svm.LinearSVC(class_weight="balanced", **TIGHT),
        svm.LinearSVR(epsilon=0.1, **TIGHT),
        OneVsRestClassifier(svm.SVC(class_weight="balanced")),
        OneVsRestClassifier(make_pipeline(StandardScaler(), svm.LinearSVC(**TIGHT))),
        GridSearchCV(make_pipeline(StandardScaler(), svm.SVC()), {"svc__C": [0.5, 2]}, cv=2),
    ],
    ids=repr,
)
def test_a_sound_estimator_passes(estimator):
    assert audit_estimator(estimator.fit(IRIS[::2], KINDS[::2]), IRIS[::2], KINDS[::2])


class NegatedCoefficients(svm.SVC):
    coef_ = property(lambda self: -svm.SVC.coef_.fget(self))


class NegatedScores(svm.SVC):
    def decision_function(self, X):
        return -super().decision_function(X)


@pytest.mark.parametrize("y", [KINDS, KINDS == 1])
@pytest.mark.parametrize("kind", [NegatedCoefficients, NegatedScores])
def test_all_that_a_user_sees_is_judged(kind, y):
    assert not audit_estimator(kind(kernel="linear").fit(IRIS, y), IRIS, y)


@pytest.mark.filterwarnings("ignore:Solver terminated")
def test_a_fit_that_stopped_early_or_is_another_model_is_said_to_be():
    assert "max_iter=5" in str(audit_estimator(svm.SVC(max_iter=5).fit(X, Y), X, Y))
    with pytest.raises(InputError, match="Crammer"):
        audit_estimator(svm.LinearSVC(multi_class="crammer_singer").fit(IRIS, KINDS), IRIS, KINDS)


def test_scores_for_three_classes_are_told_from_the_pairs():
    scores = svm.SVC(kernel="linear").fit(IRIS, KINDS).decision_function
    assert audit(OneVsOne(IRIS, KINDS), Candidate(decision=scores))
    assert not audit(OneVsOne(IRIS, KINDS, C=0.01), Candidate(decision=scores))


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_the_bias_of_a_liblinear_model_is_read(tmp_path):
    fitted = svm.LinearSVC(intercept_scaling=10, tol=1e-8).fit(X + 25, Y)
    weights = "\n".join(map(repr, [*fitted.coef_[0].tolist(), float(fitted.intercept_[0]) / 10]))
    header = "solver_type L2R_L2LOSS_SVC\nnr_class 2\nlabel 1 0\nnr_feature 3\nbias 10\nw\n"
    (tmp_path / "m").write_text(header + weights)
    np.savetxt(tmp_path / "d.csv", np.column_stack([X + 25, Y]), delimiter=",")
    command = "audit", tmp_path / "d.csv", tmp_path / "m", "--loss", "squared_hinge", "--json"
    assert run(*command, "--intercept", "penalized").exit_code == 0
    assert [d["code"] for d in json.loads(run(*command).output)["diagnoses"]] == [
        "penalized_intercept"
    ]


@pytest.mark.parametrize("model", ["svr", "one_vs_one"])
def test_an_answer_may_give_values_at_the_new_points(tmp_path, model):
    folder, answers = tmp_path / "cases", tmp_path / "answers"
    assert run("cases", "--model", model, "--no-generated", "--export", folder).exit_code == 0
    answers.mkdir()
    chosen = cases(model=model, generated=False)
    for case, shift in zip(chosen[1:], [5, *[0] * len(chosen)]):
        record = json.loads((folder / f"{case.name}.json").read_text())
        assert record["features"] == case.problem.shape[1]
        optimum = solve(case.problem)
        answer = {"decision": (optimum.decision_function(record["new_points"]) + shift).tolist()}
        if model == "one_vs_one":
            answer["labels"] = optimum.predict(record["new_points"]).tolist()
        (answers / f"{case.name}.json").write_text(json.dumps(answer))
    missing, wrong = chosen[0].name, chosen[1].name
    assert run("audit", folder, answers, "--skip", missing).exit_code == 1
    result = run("audit", folder, answers, "--skip", missing, "--xfail", f"{wrong}=b is off")
    assert result.exit_code == 0, result.output
    assert run("audit", folder, answers, "--skip", "nonsense").exit_code == 2


@pytest.mark.parametrize("C", [0.1, 1, 2])
def test_a_nearly_flat_regression_must_still_have_its_slope(C):
    X, t = (part[:120] for part in datasets.load_diabetes(return_X_y=True))
    problem, fitted = SVR(X, t, C=1), svm.SVR(kernel="linear", C=C).fit(X, t)
    result = audit(problem, Candidate(w=fitted.coef_, b=fitted.intercept_))
    assert [d.code for d in result.diagnoses] == ([] if C == 1 else ["wrong_C"])


@pytest.mark.parametrize("model", ["one_vs_one", "one_vs_rest"])
def test_an_answer_for_several_classes_may_list_its_pairs(tmp_path, model):
    assert run("cases", "--model", model, "--no-generated", "--export", tmp_path).exit_code == 0
    case = cases(model=model, generated=False)[0]
    fits = [
        svm.SVC(kernel="linear", C=pair.C, tol=1e-6).fit(pair.X, pair.y)
        for pair in case.problem.pairs.values()
    ]
    pairs = [{"w": fit.coef_[0].tolist(), "b": fit.intercept_[0]} for fit in fits]

    def exit_code(listed):
        (tmp_path / "answer").mkdir(exist_ok=True)
        answer = tmp_path / "answer" / "a.json"
        answer.write_text(json.dumps({"pairs": listed}))
        return run("audit", tmp_path / f"{case.name}.libsvm", answer).exit_code

    moved = [*pairs[:-1], pairs[-1] | {"b": pairs[-1]["b"] + 3}]
    assert [exit_code(listed) for listed in (pairs, moved, pairs[:-1], "all")] == [0, 1, 2, 2]


@pytest.mark.parametrize("gamma", [0.5, "scale", "auto"])
@pytest.mark.parametrize(("rows", "y"), [(X, Y), (IRIS[::3], KINDS[::3])])
def test_the_gamma_that_was_asked_for_is_the_one_posed(gamma, rows, y):
    fitted = svm.SVC(gamma=gamma, tol=1e-6).fit(rows, y)
    assert audit_estimator(fitted, rows, y).ok
    doubled = svm.SVC(gamma=2 * fitted._gamma, tol=1e-6).fit(rows, y).set_params(gamma=gamma)
    assert set(codes(audit_estimator(doubled, rows, y))) == {"wrong_gamma"}


@pytest.mark.parametrize("method", ["predict", "decision_function"])
@pytest.mark.parametrize(
    ("wrapper", "y"),
    [
        (make_pipeline(StandardScaler(), svm.SVC()), KINDS),
        (GridSearchCV(svm.SVC(), {"C": [1]}, cv=2), KINDS),
        (OneVsRestClassifier(svm.NuSVC()), np.where(KINDS == 1, 1, 2)),
        (OneVsRestClassifier(make_pipeline(StandardScaler(), svm.SVC())), KINDS),
    ],
)
def test_a_wrapper_that_changes_the_outputs_does_not_pass(wrapper, y, method):
    fitted = clone(wrapper).fit(IRIS[::3], y[::3])
    assert audit_estimator(fitted, IRIS[::3], y[::3]).ok
    reversed_rows = getattr(fitted, method)(IRIS[::3])[::-1] + 1
    fitted.__class__ = type("Wrong", (type(fitted),), {method: lambda self, X: reversed_rows})
    with pytest.raises(InputError, match=f"{method} differs"):
        audit_estimator(fitted, IRIS[::3], y[::3])


def test_a_vote_is_not_blamed_for_its_pairs():
    fitted = svm.SVC(kernel="linear", C=0.01, tol=1e-8).fit(IRIS, KINDS).set_params(C=1)
    result = audit_estimator(fitted, IRIS, KINDS)
    assert result.vote.wrong and set(codes(result)) == {"wrong_C"} and result.error < 100


@pytest.mark.parametrize(
    ("line", "damaged"),
    [("nr_sv 1 1", "nr_sv 1 0"), ("nr_class 2", "nr_class 7"), ("rho 2", "rho 2 0")],
)
def test_a_model_file_whose_counts_are_wrong_is_refused(tmp_path, line, damaged):
    text = (
        "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 2\nlabel 1 -1\n"
        "nr_sv 1 1\nSV\n0.5 1:3\n-0.5 1:1\n"
    )
    (tmp_path / "data").write_text("-1 1:1\n1 1:3\n")
    for content, code in ((text, 0), (text.replace(line, damaged), 2)):
        (tmp_path / "model").write_text(content)
        assert run("audit", tmp_path / "data", tmp_path / "model").exit_code == code


def test_an_answer_may_give_scikit_learns_scores(tmp_path):
    run("cases", "--model", "one_vs_one", "--no-generated", "--export", tmp_path)
    answer = tmp_path / "answer.txt"
    for case in cases(model="one_vs_one", generated=False):
        problem, record = case.problem, json.loads((tmp_path / f"{case.name}.json").read_text())
        fitted = svm.SVC(kernel="linear", C=problem.C, tol=1e-9).fit(problem.X, problem.labels)
        scores = fitted.decision_function(record["new_points"])
        wrong = np.roll(scores, 1, axis=1) if scores.ndim == 2 else -scores
        for values, code in ((scores, 0), (wrong, 1)):
            answer.write_text(json.dumps({"decision": values.tolist()}))
            assert run("audit", tmp_path / f"{case.name}.libsvm", answer).exit_code == code


@pytest.mark.parametrize("model", ["svm", "one_vs_one"])
@pytest.mark.parametrize(
    "answer",
    [
        {"dual_coef": [1, -1], "indices": [[0], 1]},
        {"labels": [[1], *[1] * 39]},
        {"decision": [[1], *[1] * 39]},
        {"pairs": [{"decision": [1] * 40}] * 3},
    ],
)
def test_a_malformed_answer_is_bad_input(tmp_path, model, answer):
    run("cases", "--model", model, "--no-generated", "--export", tmp_path)
    (tmp_path / "answer.txt").write_text(json.dumps(answer))
    data = tmp_path / f"{cases(model=model, generated=False)[0].name}.libsvm"
    result = run("audit", data, tmp_path / "answer.txt")
    assert result.exit_code == 2 and "Export" not in result.output


@pytest.mark.parametrize(
    "flags", [["one_vs_one"], ["one_vs_one", "--nu", "0.5"], ["one_vs_rest"]], ids=" ".join
)
def test_our_own_json_for_several_classes_is_an_answer(tmp_path, flags):
    data, answer = tmp_path / "iris.csv", tmp_path / "answer.json"
    np.savetxt(data, np.column_stack([IRIS, KINDS])[::5], delimiter=",", fmt="%g")
    answer.write_text(run("solve", data, "--json", "--model", *flags).stdout)
    assert run("audit", data, answer, "--model", *flags).exit_code == 0
    other = ["--nu", "0.9"] if "--nu" in flags else ["-C", "0.01"]
    assert run("audit", data, answer, "--model", flags[0], *other).exit_code == 1
