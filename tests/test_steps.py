"""`check_steps` passes textbook derivations in odd spellings, and names the first slip."""

import dataclasses
import re
from fractions import Fraction
from functools import partial

import cvxpy as cp
import numpy as np
import primals
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import ROOT

from cvxsvm import InputError, Steps, check_steps, solve_exactly

ALL = "lagrangian", "stationarity", "dual"


def variables(size, names):
    return [cp.Variable(size, name=name) for name in names.split()]


def soft(X, y, C, how=""):
    m, d = X.shape
    (w, b), (xi, a, mu) = primals.classifier(X), variables(m, "xi alpha mu")
    if how == "unnamed":
        w, b, xi, a, mu = (cp.Variable(shape) for shape in (d, (), m, m, m))
    f, g = cp.sum_squares(w) / 2 + C * cp.sum(xi), cp.multiply(y, X @ w + b) - 1 + xi
    v = X.T @ cp.multiply(y, a)
    lagrangian = {
        "scaled": f - C * a @ g - mu @ xi / m,
        "L sign": f + a @ g - mu @ xi,
        "L no xi": f - a @ (g - xi) - mu @ xi,
        "L no y": f - a @ (cp.multiply(y, X @ w) + b - 1 + xi) - mu @ xi,
        "L no half": f + cp.sum_squares(w) / 2 - a @ g - mu @ xi,
        "L y twice": f - cp.multiply(y, a) @ g - mu @ xi,
        "L one multiplier": f - a @ g - a @ xi,
        "partial": f - a @ g,
        "L no margin": f - mu @ xi,
    }.get(how, f - a @ g - mu @ xi)
    stationarity = {
        "odd": [3 * (mu + a - C), -(y @ a) / C, v - w],
        "combined": [w == v, y @ (C - mu) == 0, a == C - mu],
        "scaled": [w == C * v, y @ a == 0, C * a + mu / m == C],
        "S no y": [w == X.T @ a, y @ a == 0, a + mu == C],
        "S balance": [w == v, cp.sum(a) == 0, a + mu == C],
        "S sign": [w == v, y @ a == 0, a - mu == C],
        "S no b": [w == v, a + mu == C],
        "inequality": [w == v, y @ a == 0, a <= C],
    }.get(how, [w == v, y @ a == 0, C - a - mu == 0])
    value = {
        "odd": cp.sum(a) - cp.sum_squares(w) / 2,
        "D no half": cp.sum(a) - cp.sum_squares(v),
        "D shifted": cp.sum(a) - cp.sum_squares(v) / 2 + 1,
        "D twice": 2 * cp.sum(a) - cp.sum_squares(v),
        "D penalty": cp.sum(a) - cp.sum_squares(v) / 2 - 100 * cp.abs(y @ a),
        "D sign": cp.sum(a) + cp.sum_squares(v) / 2,
        "D slight": cp.sum(a) - cp.sum_squares(v) * (0.5 + 2**-24),
    }.get(how, cp.sum(a) - cp.sum_squares(v) / 2)
    constraints = {
        "odd": [w == v, a + mu == C, a >= 0, mu >= 0, y @ a == 0],
        "D turned": [a <= 0, y @ a == 0],
        "D no box": [a >= 0, y @ a == 0],
        "D no balance": [a >= 0, a <= C],
        "D penalty": [a >= 0, a <= C],
        "D short w": [a >= 0, a <= C, y @ a == 0, cp.abs(v) <= 20],
        "D far bound": [a >= 0, a <= C, y @ a == 0, cp.sum(a) <= 2**40],
        "D below": [a >= -C, a <= C, y @ a == 0],
    }.get(how, [a >= 0, a <= C, y @ a == 0])
    if how == "D direction":
        primal = cp.Problem(cp.Minimize(f), [g >= 0, xi >= 0])
        return Steps(primal, dual=cp.Problem(cp.Minimize(value), constraints))
    dual = cp.Problem(cp.Minimize(-value) if how == "D min" else cp.Maximize(value), constraints)
    return Steps(cp.Problem(cp.Minimize(f), [g >= 0, xi >= 0]), lagrangian, stationarity, dual)


def squared(X, y, C, how=""):
    (w, b), (xi, a) = primals.classifier(X), variables(len(y), "xi alpha")
    a, sign = (cp.Variable(len(y), nonpos=True), -1) if how == "nonpos" else (a, 1)
    f, g = w @ w / 2 + C * cp.sum_squares(xi), cp.multiply(y, X @ w + b) - 1 + xi
    p = sign * a
    v = (y[:, None] * X).T @ p
    value = cp.sum(p) - cp.sum_squares(v) / 2 - cp.sum_squares(p) / (2 if how == "D" else 4) / C
    return Steps(
        cp.Problem(cp.Minimize(f), [g >= 0]),
        f - p @ g,
        [w == v, y @ p == 0, xi == p / (C if how == "S" else 2 * C)],
        cp.Problem(cp.Maximize(value), [p >= 0, y @ p == 0]),
    )


def least_squares(X, y, gamma, how=""):
    (w, b), (e, a) = primals.classifier(X), variables(len(y), "e a")
    f, h = w @ w / 2 + gamma / 2 * e @ e, cp.multiply(y, X @ w + b) - 1 + e
    p = {"negated": -a, "with y": cp.multiply(y, a)}.get(how, a)
    v = X.T @ cp.multiply(y, p)
    value = cp.sum(p) - cp.sum_squares(v) / 2 - cp.sum_squares(p) / (2 * gamma)
    return Steps(
        cp.Problem(cp.Minimize(f), [h == 0]),
        f - p @ h,
        [w == v, y @ p == 0, p == (e / gamma if how == "S" else gamma * e)],
        cp.Problem(cp.Maximize(value), [y @ p == 0, *([p >= 0] if how == "D" else [])]),
    )


def nu_svc(X, y, nu, how=""):
    m = len(y)
    (w, b), (xi, a, r) = primals.classifier(X), variables(m, "xi alpha beta")
    rho, delta = variables((), "rho delta")
    f, g = w @ w / 2 - nu * rho + 1 / m * cp.sum(xi), cp.multiply(y, X @ w + b) - rho + xi
    v, top = X.T @ cp.multiply(y, a), 1 if how == "D" else 1 / m
    return Steps(
        cp.Problem(cp.Minimize(f), [g >= 0, xi >= 0, rho >= 0]),
        f - a @ g - r @ xi + (1 if how == "L" else -1) * delta * rho,
        [w == v, a + r == 1 / m, y @ a == 0, cp.sum(a) - delta == nu],
        cp.Problem(
            cp.Maximize(-cp.sum_squares(v) / 2), [a >= 0, a <= top, y @ a == 0, cp.sum(a) >= nu]
        ),
    )


def one_class(X, nu, how=""):
    m = len(X)
    (w, rho), (xi, a, r) = primals.classifier(X), variables(m, "xi alpha r")
    f, g = w @ w / 2 - rho + cp.sum(xi) / (nu * m), X @ w - rho + xi
    value = -cp.quad_form(a, X @ X.T, assume_PSD=True) / 2
    total = cp.sum(a) <= 1 if how == "D" else cp.sum(a) == 1
    return Steps(
        cp.Problem(cp.Minimize(f), [g >= 0, xi >= 0]),
        f - a @ g - r @ xi,
        [w == X.T @ a, cp.sum(a) == (nu if how == "S" else 1), a == 1 / (nu * m) - r],
        cp.Problem(cp.Maximize(value), [a >= 0, a <= 1 / (nu * m), total]),
    )


def svr(X, t, C, epsilon, how=""):
    w, b = primals.classifier(X)
    xi, xs, a, s, r, rs, beta = variables(len(t), "xi xi* alpha alpha* r r* beta")
    f = w @ w / 2 + C * cp.sum(xi + xs)
    above, below = epsilon + xi - t + X @ w + b, epsilon + xs + t - X @ w - b
    c, size, box = a - s, cp.sum(a + s), [a >= 0, s >= 0, a <= C, s <= C]
    if "beta" in how:
        c, size, box = beta, cp.norm1(beta), [cp.abs(beta) <= C]
    value = t @ c - epsilon * size * (2 if "D" in how else 1) - cp.sum_squares(X.T @ c) / 2
    return Steps(
        cp.Problem(cp.Minimize(f), [above >= 0, below >= 0, xi >= 0, xs >= 0]),
        f - a @ above - s @ below - r @ xi - rs @ xs,
        [cp.sum(s - a), w - X.T @ (a + s if how == "S" else a - s), C - a - r, C - s - rs],
        cp.Problem(cp.Maximize(value), [*box, cp.sum(c) == 0]),
    )


def l1(X, y, C, how=""):
    a = cp.Variable(len(y), nonneg=True)
    v = X.T @ cp.multiply(y, a)
    bound = v <= 1 if how == "D" else cp.norm(v, "inf") <= 1
    dual = cp.Problem(cp.Maximize(cp.sum(a)), [a <= C, y @ a == 0, bound])
    return Steps(primals.l1_norm(X, y, C), dual=dual)


def loops(X, y, C, how=""):
    rows = range(len(y))
    (w, b), (xi, a, r) = primals.classifier(X), variables(len(y), "xi alpha r")
    f, g = w @ w / 2 + C * sum(xi), [y[i] * (X[i] @ w + b) - 1 + xi[i] for i in rows]
    v = sum(a[i] * y[i] * X[i] for i in rows)
    return Steps(
        cp.Problem(cp.Minimize(f), [c for i in rows for c in (g[i] >= 0, xi[i] >= 0)]),
        f - sum(a[i] * g[0 if how == "L" else i] + r[i] * xi[i] for i in rows),
        [w == v, y @ a == 0, [a[i] + r[0 if how == "S" else i] == C for i in rows]],
        cp.Problem(cp.Maximize(sum(a) - v @ v / 2), [a >= 0, a <= C, y @ a == 0]),
    )


def thirds(X, y, C, how=""):
    """The primal has exact thirds, and the steps have Python's rounded ones."""
    (w, b), (xi, a, r) = primals.classifier(X), variables(len(y), "xi alpha r")
    g, v = cp.multiply(y, X @ w + b) - 1 + xi, X.T @ cp.multiply(y, a)
    top = C * 0.33 if how == "D" else C / 3
    return Steps(
        cp.Problem(cp.Minimize(cp.sum_squares(w) / 3 + C * cp.sum(xi) / 3), [g >= 0, xi >= 0]),
        1 / 3 * cp.sum_squares(w) + C / 3 * cp.sum(xi) - a @ g - r @ xi,
        [2 / 3 * w == v, y @ a == 0, a + r == C / 3],
        cp.Problem(
            cp.Maximize(cp.sum(a) - 0.75 * cp.sum_squares(v)), [a >= 0, a <= top, y @ a == 0]
        ),
    )


def logistic(X, y, C, how=""):
    w, a = cp.Variable(X.shape[1]), cp.Variable(len(y))
    loss = cp.sum(cp.logistic(-cp.multiply(y, X @ w)))
    v = C * X.T @ cp.multiply(y, a)
    value = C * cp.sum(cp.entr(a) + cp.entr(1 - a)) - cp.sum_squares(v) / (1 if how else 2)
    primal = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * loss))
    return Steps(primal, dual=cp.Problem(cp.Maximize(value)))


def check(model, how="", only=ALL):
    def build(**data):
        left_out = {step: None for step in ALL if step not in only}
        return dataclasses.replace(model(**data, how=how), **left_out)

    build.__wrapped__ = partial(model, how=how)  # so that it has the model's parameters
    return check_steps(build)


@pytest.mark.parametrize(
    ("model", "how", "only", "proof"),
    [
        *((soft, how, ALL, "all data") for how in ("", "unnamed", "odd", "scaled")),
        (soft, "combined", ALL[:2], "all data"),
        (soft, "odd", ["stationarity"], "all data"),
        (soft, "scaled", ["stationarity"], "exact cases"),
        (squared, "", ALL, "all data"),
        (squared, "nonpos", ALL, "all data"),
        *((least_squares, how, ALL, "all data") for how in ("", "negated", "with y")),
        (least_squares, "with y", ["stationarity"], "all data"),
        *((model, "", ALL, "all data") for model in (nu_svc, one_class, svr)),
        (svr, "", ["stationarity"], "all data"),
        (svr, "beta", ["dual"], "all data"),
        (l1, "", ALL, "all data"),
        (loops, "", ALL, "exact cases"),
        (loops, "", ["stationarity"], "exact cases"),
        (thirds, "", ALL, "float cases"),
        (logistic, "", ALL, "float cases"),
    ],
)
@pytest.mark.sampled
def test_right_steps_pass(model, how, only, proof):
    result = check(model, how, only)
    assert (result.verdict, result.proof, result.first_wrong) == ("verified", proof, None), result
    assert result


@pytest.mark.parametrize(
    ("model", "how", "step", "alone", "words"),
    [
        (soft, "L sign", "lagrangian", False, "wrong sign"),
        (soft, "L no xi", "lagrangian", True, "lacks the term −Σ α_i ξ_i"),
        (soft, "L no y", "lagrangian", True, "has −Σ α_i b where"),
        (soft, "L no half", "lagrangian", True, "has ‖w‖² where"),
        (soft, "L one multiplier", "lagrangian", True, "α_i ξ_i"),
        (soft, "L y twice", "lagrangian", True, "where the right one has −Σ α_i y_i"),
        (soft, "D direction", "dual", True, "The dual of a minimum is a maximum"),
        (soft, "D penalty", "dual", True, "value"),
        (soft, "D short w", "dual", True, "value"),
        (soft, "D below", "dual", True, "α_i ≥ −C should be α_i ≥ 0"),
        (soft, "S no y", "stationarity", False, "Σ α_i y_i x_i"),
        (soft, "S no y", "stationarity", True, "Σ α_i y_i x_i"),
        (soft, "S balance", "stationarity", False, "Σ α_i = 0"),
        (soft, "S sign", "stationarity", True, "μ_i"),
        (soft, "S no b", "stationarity", False, "incomplete: ∂L/∂b"),
        (soft, "S no b", "stationarity", True, "incomplete: ∂L/∂b"),
        (soft, "D no half", "dual", False, "½"),
        (soft, "D shifted", "dual", True, "shifted: its objective is the dual's plus 1"),
        (soft, "D far bound", "dual", True, "have Σ α_i ≤"),
        (soft, "L no margin", "lagrangian", True, "no term for"),
        (soft, "D sign", "dual", True, "objective has"),
        (soft, "D slight", "dual", True, "objective has"),
        (soft, "D turned", "dual", False, "α_i"),
        (soft, "D no box", "dual", True, "lack α_i ≤ C"),
        (soft, "D no balance", "dual", True, "lack Σ α_i y_i = 0"),
        (squared, "S", "stationarity", False, "∂L/∂ξ_i"),
        (squared, "D", "dual", True, "(1/(4 C))"),
        (least_squares, "S", "stationarity", True, "∂L/∂e_i"),
        (least_squares, "D", "dual", True, "a_i ≥ 0"),
        (nu_svc, "L", "lagrangian", True, "wrong sign"),
        (nu_svc, "D", "dual", True, "1/m"),
        (one_class, "S", "stationarity", False, "ν"),
        (one_class, "D", "dual", True, "Σ α_i = 1"),
        (svr, "S", "stationarity", True, "α*_i"),
        (svr, "beta D", "dual", True, "value"),
        (l1, "D", "dual", True, "lack Σ_i α_i y_i x_ik ≥ −1"),
        (thirds, "D", "dual", False, "C"),
        (loops, "L", "lagrangian", True, "alpha[1]"),
        (loops, "S", "stationarity", False, "r[0]"),
    ],
)
@pytest.mark.sampled
def test_the_first_wrong_step_is_named(model, how, step, alone, words):
    result = check(model, how, [step] if alone else ALL)
    assert (result.verdict, result.first_wrong) == ("refuted", step), result
    assert words in result.steps[step].message
    assert not result
    assert len(result.counterexample.data["X"]) <= 8


@pytest.mark.parametrize(
    ("model", "how", "only", "words"),
    [
        (soft, "inequality", ALL[:2], "=="),
        (soft, "", [], "no step"),
        (logistic, "D", ALL, "floats"),
    ],
)
def test_what_cannot_be_judged_is_inconclusive(model, how, only, words):
    result = check(model, how, only)
    assert (result.verdict, result.proof, result.first_wrong) == ("inconclusive", None, None)
    assert words in str(result)


@pytest.mark.parametrize(
    ("how", "step", "words"),
    [
        ("D twice", "dual", "its value is 2 times the primal's"),
        ("D min", "dual", "negated"),
        ("partial", "lagrangian", "partial Lagrangian: ξ_i ≥ 0 has no multiplier"),
    ],
)
def test_another_convention_passes_with_a_remark(how, step, words):
    result = check(soft, how, [step])
    assert result.proof == "all data" and words in result.steps[step].message


@pytest.mark.parametrize("in_loops", [False, True])
def test_a_dual_may_be_the_primals_over_two_lambda(in_loops):
    def build(X, y, lam):
        (w, b), a = primals.classifier(X), cp.Variable(len(y))
        cost = cp.mean(cp.pos(1 - cp.multiply(y, X @ w + b))) + lam * cp.sum_squares(w)
        v = sum(a[i] * y[i] * X[i] for i in range(len(y))) if in_loops else X.T @ cp.multiply(a, y)
        box = [a >= 0, a <= 1 / (2 * len(y) * lam), a @ y == 0]
        dual = cp.Problem(cp.Minimize(cp.sum_squares(v) / 2 - cp.sum(a)), box)
        return Steps(cp.Problem(cp.Minimize(cost)), dual=dual)

    result = check_steps(build)
    assert result and "its value is −1/(2 λ) times the primal's" in str(result)


@pytest.mark.parametrize(
    ("half", "verdict"), [(0.5, "verified"), (0.25, "verified"), (1, "refuted")]
)
def test_a_hard_margins_lost_half_is_no_convention(half, verdict):
    def build(X, y):
        a = cp.Variable(len(y))
        value = cp.sum(a) - half * cp.sum_squares(X.T @ cp.multiply(a, y))
        dual = cp.Problem(cp.Maximize(value), [a >= 0, a @ y == 0])
        return Steps(primals.hard_margin(X, y), dual=dual)

    assert check_steps(build).verdict == verdict


def with_slackness(claims, given=ALL[:2]):
    def build(X, y, C):
        steps = soft(X, y, C)
        known = {v.name(): v for v in steps.lagrangian.variables()}
        w, b, xi, a, mu = (known[name] for name in ("w", "b", "xi", "alpha", "mu"))
        g = cp.multiply(y, X @ w + b) - 1 + xi
        kept = {step: getattr(steps, step) for step in given}
        return Steps(steps.primal, **kept, slackness=claims(a, mu, g, xi, C))

    return check_steps(build)


@pytest.mark.parametrize("given", [ALL[:2], ALL[1:2], ()])
@pytest.mark.parametrize(
    ("claims", "verdict"),
    [
        (lambda a, mu, g, xi, C: [cp.multiply(a, g), cp.multiply(mu, xi) == 0], "verified"),
        (lambda a, mu, g, xi, C: [cp.multiply(C - a, xi), -2 * cp.multiply(g, a)], "verified"),
        (lambda a, mu, g, xi, C: [a @ g, mu @ xi], "verified"),
        (lambda a, mu, g, xi, C: [cp.multiply(a, g)], "inconclusive"),
        (lambda a, mu, g, xi, C: [cp.multiply(a, g - xi), cp.multiply(mu, xi)], "refuted"),
        (lambda a, mu, g, xi, C: [cp.multiply(a, g), cp.multiply(C + a, xi)], "refuted"),
        (lambda a, mu, g, xi, C: [cp.multiply(mu, g), cp.multiply(mu + a, xi)], "refuted"),
    ],
)
@pytest.mark.sampled
def test_complementary_slackness(claims, verdict, given):
    result = with_slackness(claims, given)
    assert result.verdict == verdict, result
    assert result.first_wrong == ("slackness" if verdict == "refuted" else None)


def test_a_partial_lagrangian_has_no_derivative_by_the_slack():
    def build(X, y, C, more=False):
        steps = soft(X, y, C, "partial")
        (a,) = (v for v in steps.lagrangian.variables() if v.name() == "alpha")
        return Steps(steps.primal, steps.lagrangian, [*steps.stationarity[:2], *[a == C] * more])

    assert check_steps(build).proof == "all data"
    assert check_steps(partial(build, more=True)).first_wrong == "stationarity"


def test_a_name_that_could_be_the_labels_is_asked_about():
    def build(X, Y, C, sample_weight=None):
        (w, b), (xi, a) = primals.classifier(X), variables(len(X), "xi alpha")
        margins = [cp.multiply(Y, X @ w + b) >= 1 - xi, xi >= 0]
        cost = cp.sum_squares(w) / 2 + C * cp.sum(xi)
        value = cp.sum(a) - cp.sum_squares(X.T @ cp.multiply(Y, a)) / 2
        dual = cp.Problem(cp.Maximize(value), [a >= 0, a <= C, cp.sum(a) == 0])
        return Steps(cp.Problem(cp.Minimize(cost), margins), dual=dual)

    unsure = check_steps(build)
    assert unsure.verdict == "inconclusive" and 'symbols={"Y": "labels"}' in str(unsure)
    declared = check_steps(build, symbols={"Y": "labels"})
    assert declared.verdict == "refuted"
    assumed = "for any labels Y = ±1 and any C > 0, with sample_weight=None"
    assert assumed in str(declared).splitlines()[0]
    assert check_steps(build, symbols={"Y": "positive"})


def test_steps_that_branch_on_the_size_are_not_verified():
    def build(X, y, C):
        return Steps(soft(X, y, C).primal, dual=soft(X, y, C if len(y) < 1000 else 2 * C).dual)

    result = check_steps(build)
    assert result.verdict == "inconclusive" and "2,500 rows" in str(result)


def test_the_steps_of_a_sphere_pass():
    def build(X, C):
        primal, (a, r) = primals.sphere(X, C), variables(len(X), "alpha r")
        c, R, xi = (primal.var_dict[name] for name in ("c", "R", "xi"))
        lagrangian = primal.objective.expr + a @ primal.constraints[0].expr - r @ xi
        value = a @ (X * X).sum(axis=1) - cp.sum_squares(X.T @ a)
        dual = cp.Problem(cp.Maximize(value), [a >= 0, a <= C, cp.sum(a) == 1])
        return Steps(primal, lagrangian, [cp.sum(a) == 1, c == X.T @ a, a + r == C], dual)

    assert check_steps(build).proof == "all data"


def test_a_dual_that_takes_nu_for_a_share_is_not_refuted():
    def build(X, t, C, nu):
        m = len(t)
        (w, b), (xi, xi2, a, a2) = primals.classifier(X), variables(m, "xi xi2 a a2")
        eps, miss = cp.Variable(name="eps"), t - X @ w - b
        cost = cp.sum_squares(w) / 2 + C * (nu * eps + cp.sum(xi + xi2) / m)
        tube = [miss <= eps + xi, -miss <= eps + xi2, xi >= 0, xi2 >= 0, eps >= 0]
        value = t @ (a - a2) - cp.sum_squares(X.T @ (a - a2)) / 2
        sums = [cp.sum(a - a2) == 0, cp.sum(a + a2) == C * nu]
        box = [a >= 0, a2 >= 0, a <= C / m, a2 <= C / m]
        dual = cp.Problem(cp.Maximize(value), sums + box)
        return Steps(cp.Problem(cp.Minimize(cost), tube), dual=dual)

    result = check_steps(build)  # it is the derived dual only for ν ≤ 1, which is not shown
    assert result.verdict == "inconclusive" and "should be Σ (a_i + a₂_i) ≤ C ν" in str(result)


def test_a_beta_dual_is_not_corrected_in_variables_that_stand_for_its_abs():
    def build(X, t, C, epsilon):
        beta = cp.Variable(len(t), name="beta")
        value = t @ beta - epsilon * cp.sum(beta) - cp.sum_squares(X.T @ beta) / 2
        dual = cp.Problem(cp.Maximize(value), [cp.sum(beta) == 0, cp.abs(beta) <= C])
        return Steps(svr(X, t, C, epsilon).primal, dual=dual)

    assert check_steps(build).steps["dual"].message == "Its value is not the primal's."


def test_a_builder_that_refuses_all_the_far_cases_can_still_pass():
    def build(X, y, C):
        assert np.abs(X).max() < 100 and C < 1000
        return soft(X, y, C)

    assert check_steps(build).steps["dual"].verdict == "verified"


def test_a_counterexample_to_a_dual_can_be_replayed():
    example = check(soft, "D no half", ["dual"]).counterexample
    steps = soft(**example.data, how="D no half")
    assert solve_exactly(steps.primal).value != solve_exactly(steps.dual).value


def test_a_counterexample_to_an_equation_is_a_stationary_point():
    example = check(soft, "S balance", ALL[:2]).counterexample
    X, y, C = (example.data[name] for name in "XyC")
    w, alpha, mu = (np.array(example.point[name], dtype=float) for name in ("w", "alpha", "mu"))
    assert np.allclose([*(w - X.T @ (y * alpha)), y @ alpha, *(C - alpha - mu)], 0)
    assert sum(example.point["alpha"]) != 0


@settings(max_examples=3, deadline=None, derandomize=True)
@given(st.fractions(Fraction(1, 9), 9, max_denominator=9), st.permutations(range(3)))
def test_equations_may_have_any_order_and_scale(scale, order):
    def build(X, y, C):
        steps = soft(X, y, C)
        equations = [-float(scale) * steps.stationarity[k].expr for k in order]
        return Steps(steps.primal, steps.lagrangian, equations)

    assert check_steps(build)


def test_the_result_says_how_it_read_the_steps_and_is_frozen():
    result = check(soft, only=ALL[:1])
    assert "`mu` is the multiplier of ξ_i ≥ 0" in str(result)
    assert "multiplier" in result._repr_html_()
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.steps = {}


def test_the_manual_shows_real_output(capsys):
    page = (ROOT / "docs/derivations.md").read_text(encoding="utf-8")
    code, shown = (re.findall(rf"(?ms)^```{kind}\n(.*?)^```", page) for kind in ("python", "text"))
    exec("\n".join(code), {})
    assert capsys.readouterr().out == "".join(shown)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (primals.soft_margin, "Steps"),
        (lambda X: Steps(primal=3), "primal"),
        (lambda X, y: Steps(primals.hard_margin(X, y), lagrangian=cp.Variable(2)), "one number"),
        (lambda X, y: Steps(primals.hard_margin(X, y), stationarity=[True]), "=="),
        (lambda data, y: data.shape[1], "symbols="),
    ],
)
def test_bad_input_is_explained(build, words):
    with pytest.raises(InputError, match=words):
        check_steps(build)


def test_the_derivative_by_a_kept_slack_is_refuted_at_an_optimum():
    """∂L/∂ξ = C − α is that Lagrangian's true derivative, so a stationary point shows nothing."""

    def build(X, y, C):
        steps = soft(X, y, C, "partial")
        (a,) = (v for v in steps.lagrangian.variables() if v.name() == "alpha")
        return Steps(steps.primal, steps.lagrangian, [*steps.stationarity[:2], a == C])

    result = check_steps(build)
    assert "At this optimum" in str(result) and "every derivative of L is 0" not in str(result)


@pytest.mark.parametrize(
    ("total", "is_right"), [(lambda s: s == 1, True), (lambda s: s <= 1, False)]
)
def test_a_spheres_dual_needs_its_equation(total, is_right):
    """With Σ α ≤ 1 it has a value where C m < 1 leaves the primal unbounded."""

    def build(X, C):
        a, loop = cp.Variable(len(X), name="alpha"), range(len(X))
        value = sum(a[i] * (X[i] @ X[i]) for i in loop) - cp.sum_squares(X.T @ a)
        dual = cp.Problem(cp.Maximize(value), [a >= 0, a <= C, total(cp.sum(a))])
        return Steps(primals.sphere(X, C), dual=dual)

    assert check_steps(build).ok == is_right


@pytest.mark.parametrize(
    ("bounds", "words"),
    [
        (lambda a, C: [a >= 0, a <= max(C, 1 / a.size)], "the primal is unbounded"),
        (lambda a, C: [a >= 2, a <= C], "it is infeasible"),
    ],
)
def test_a_dual_in_floats_has_a_value_just_where_its_primal_does(bounds, words):
    """The first has the right value wherever the primal has one."""

    def build(X, C):
        a = cp.Variable(len(X), name="alpha")
        value = a @ (X * X).sum(axis=1) - cp.sum_squares(X.T @ a)
        dual = cp.Problem(cp.Maximize(value), [*bounds(a, C), cp.sum(a) == 1])
        return Steps(primals.sphere(X, C), dual=dual)

    result = check_steps(build)
    assert result.verdict == "inconclusive" and words in result.steps["dual"].message


@pytest.mark.parametrize(("slip", "verdict"), [(1, "verified"), (1.01, "refuted")])
def test_a_dual_whose_terms_cancel_is_judged(slip, verdict):
    def build(X, t, lam):
        u = cp.Variable(len(t), name="u")
        value = t @ t / 2 - cp.sum_squares(t - u) / 2
        dual = cp.Problem(cp.Maximize(value), [cp.abs(X.T @ u) <= slip * lam, cp.sum(u) == 0])
        return Steps(primals.lasso(X, t, lam), dual=dual)

    assert check_steps(build).verdict == verdict
