import dataclasses
import math
import re

import cvxpy as cp
import derivations
import numpy as np
import primals
import pytest
from derivations import box, classifier, dual_value, hinges
from hypothesis import given, settings
from hypothesis import strategies as st

from cvxsvm import InputError, check_derivation, solve, solve_exactly


def primal(half=0.5, sign=True, price=lambda C, m: C, factor=1, slack=1, labels=1):
    def build(X, y, C):
        w, b, xi = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b"), cp.Variable(len(y))
        value = factor * (half * cp.sum_squares(w) + price(C, len(y)) * cp.sum(xi))
        constraints = [cp.multiply(labels * y, X @ w + b) >= 1 - slack * xi] + [xi >= 0] * sign
        return cp.Problem((cp.Minimize if factor > 0 else cp.Maximize)(value), constraints)

    return build


def dual(half=0.5, balance=True, upper=True, lower=True, labels=True, factor=1):
    def build(X, y, C):
        alpha, Z = cp.Variable(len(y), name="alpha"), X * (y[:, None] if labels else 1)
        value = factor * (cp.sum(alpha) - half * cp.sum_squares(Z.T @ alpha))
        constraints = [alpha >= 0] * lower + [y @ alpha == 0] * balance + [alpha <= C] * upper
        return cp.Problem((cp.Maximize if factor > 0 else cp.Minimize)(value), constraints)

    return build


def gram(X, y):
    return np.outer(y, y) * (X @ X.T)


def matrices(P=gram, parts=6, price=lambda C, m: C):
    def build(X, y, C):
        m = len(y)
        G, h = np.vstack([-np.eye(m), np.eye(m)]), np.repeat([0, price(C, m)], m)[:, None]
        return (P(X, y), -np.ones((m, 1)), G, h, y, 0.0)[:parts]

    return build


def mean_hinge(X, y, C):
    w, b = cp.Variable((X.shape[1], 1), name="w"), cp.Variable(1, name="b")
    loss = cp.mean(cp.pos(1 - cp.multiply(y[:, None], X @ w + b)))
    return cp.Problem(cp.Minimize(loss + cp.sum_squares(w) / (2 * C * len(y))))


def names(entries):
    return [entry[0].__name__ for entry in entries]


@pytest.mark.parametrize(("build", "options"), derivations.RIGHT, ids=names(derivations.RIGHT))
@pytest.mark.sampled
def test_a_right_program_passes_however_it_is_spelt(build, options):
    result = check_derivation(build, **options)
    assert result and result.verdict == "verified"
    assert result.counterexample is None and result.diagnoses == ()
    assert ("not a proof" in str(result)) == (result.proof != "all data")


@pytest.mark.parametrize(("build", "options"), derivations.WRONG, ids=names(derivations.WRONG))
@pytest.mark.sampled
def test_a_wrong_program_is_refuted_on_a_few_points(build, options):
    result = check_derivation(build, **options)
    assert not result and (result.verdict, result.proof) == ("refuted", "exact cases")
    assert len(result.counterexample.y) <= 4 and result.diagnoses
    assert "<table>" in result._repr_html_() and "early" not in str(result)
    assert "α" not in str(result) or "α" in result.reading[0]


@pytest.mark.parametrize(
    ("build", "proof", "words"),
    [
        (primal(factor=-1e-7), "all data", "your objective is minus 1e-07 times the primal's"),
        (derivations.twice_the_dual, "all data", "your objective is twice the dual's"),
        (derivations.statisticians_names, "all data", "your `beta0` is −b"),
        (mean_hinge, "all data", "1/(C m) times"),
        (derivations.bias_first, "exact cases", "your `theta[0]` is b"),
    ],
)
def test_the_result_says_how_it_read_the_program(build, proof, words):
    result = check_derivation(build)
    assert result.proof == proof and words in str(result)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.proof = None


@pytest.mark.parametrize(
    ("build", "code", "words"),
    [
        (dual(balance=False), "dropped_balance", "lack Σ α_i y_i = 0"),
        (matrices(parts=4), "dropped_balance", "lack Σ α_i y_i = 0"),
        (dual(upper=False), "dropped_upper_bound", "α_i ≤ C"),
        (dual(lower=False), "dropped_lower_bound", "α_i ≥ 0"),
        (dual(half=1), "lost_half", "½"),
        (dual(labels=False), "missing_labels", "y_i y_j"),
        (matrices(lambda X, y: np.diag((X**2).sum(axis=1))), "repeated_index", "second index"),
        (primal(sign=False), "dropped_slack_sign", "ξ_i ≥ 0"),
        (primal(half=1), "lost_half", "C/2"),
        (primal(price=lambda C, m: C / m), "wrong_C", "C/m"),
        (primal(price=lambda C, m: 1 / (C * m)), "wrong_C", "λ"),
        (primal(price=lambda C, m: 1), "wrong_C", "1 in place of C"),
        (primal(slack=0), "infeasible", "slack"),
        (primal(labels=-1), "flipped_labels", "swapped"),
        (matrices(lambda X, y: -gram(X, y)), "not_dcp", "A sign is wrong"),
        (derivations.squared_slack, "squared_hinge", 'loss="squared_hinge"'),
        (derivations.b_folded_and_penalized, "penalized_intercept", "½ b²"),
        (derivations.b_outside_the_bracket, "wrong_constraint", "has b where the SVM has y_i b"),
        (derivations.balance_without_labels, "wrong_constraint", "Σ α_i = 0 should be Σ α_i y_i"),
        (derivations.loop_that_skips_a_row, "wrong_constraint", "never uses the first"),
    ],
)
@pytest.mark.sampled
def test_a_slip_is_put_into_words(build, code, words):
    result = check_derivation(build)
    assert result.verdict == "refuted" and len(result.counterexample.y) <= 4
    assert result.diagnoses[0].code == code and words in str(result)
    assert "psd_wrap" not in str(result)


@pytest.mark.parametrize(
    "build",
    [
        derivations.with_lambda,
        derivations.dual_in_the_unit_box,
        primal(price=lambda C, m: 10 * C / m),
        matrices(price=lambda C, m: C / m),
    ],
)
@pytest.mark.sampled
def test_the_suggested_given_passes_when_pasted(build):
    (code,) = re.findall("given=(lambda.*)", str(check_derivation(build)))
    assert check_derivation(build, given=eval(code))


def square_root(K):
    values, vectors = np.linalg.eigh(K)
    return vectors * np.sqrt(np.maximum(values, 0))


def factored_dual(K, y, C):
    a = cp.Variable(len(y))
    return cp.Problem(cp.Maximize(dual_value(a, square_root(K), y)), box(a, y, C))


def factored_primal(K, y, C):
    beta, b = cp.Variable(len(y)), cp.Variable()
    norm = cp.sum_squares(square_root(K).T @ beta)
    return cp.Problem(cp.Minimize(norm / 2 + C * cp.sum(hinges(K, y, beta, b))))


def root_of_a_half(X, y, C):
    w, b = classifier(X)
    value = cp.sum_squares(math.sqrt(0.5) * w) + C * cp.sum(hinges(X, y, w, b))
    return cp.Problem(cp.Minimize(value))


def a_tenth_as_matrices(X, y, C):
    P, q, *constraints = matrices()(X, y, C)
    return 0.1 * P, 0.1 * q, *constraints


@pytest.mark.parametrize("build", [factored_dual, root_of_a_half, a_tenth_as_matrices])
def test_a_builders_own_rounding_is_right_in_floats(build):
    result = check_derivation(build)
    assert result and result.proof == "float cases"


def test_rounding_that_a_singular_kernel_magnifies_does_not_refute():
    assert check_derivation(factored_primal).verdict != "refuted"


@pytest.mark.parametrize(
    "build",
    [
        primal(price=lambda C, m: C * (1 + 2e-15)),
        primal(half=0.5 + 1e-15),
        matrices(lambda X, y: gram(X, y) + 1e-15 * np.eye(len(y))),
        matrices(lambda X, y: gram(X, y) - 1e-15 * np.eye(len(y))),
        matrices(price=lambda C, m: C * (1 + 1e-9)),
    ],
)
def test_a_tiny_slip_is_refuted(build):
    assert check_derivation(build).verdict == "refuted"


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.floats(1e-12, 0.4), st.sampled_from([1, -1]))
def test_a_counterexample_holds_when_solved_afresh(error, sign):
    build = primal(half=0.5 + sign * error)
    problem = check_derivation(build).counterexample
    program = build(problem.X, problem.y, problem.C)
    assert tuple(solve_exactly(program)[program.var_dict["w"]]) != solve(problem).exact.w


def test_every_optimum_must_be_the_svms():
    def loose_b(X, y, C):
        (w, b), inner = classifier(X), cp.Variable(name="inner")
        value = cp.sum_squares(w) / 2 + C * cp.sum(hinges(X, y, w, inner))
        return cp.Problem(cp.Minimize(value), [b >= inner, b <= inner + 2**-30])

    # `inner` is the SVM's b, and the result says so. `b` may lie above it, so it is not.
    assert "your `inner` is b" in check_derivation(loose_b).reading


def test_a_bound_on_b_is_refuted_or_else_mentioned():
    def bounded(top):
        def build(X, y, C):
            w, b = classifier(X)
            value = cp.sum_squares(w) / 2 + C * cp.sum(hinges(X, y, w, b))
            return cp.Problem(cp.Minimize(value), [b <= top])

        return build

    assert check_derivation(bounded(1000.1)).verdict == "refuted"
    beyond_the_cases = check_derivation(bounded(2.0**40))
    assert not beyond_the_cases and "constraints have b ≤" in str(beyond_the_cases)


def soft_margin_with(constraint=None, loss=lambda xi: xi, columns=slice(None)):
    def build(X, y, C):
        (w, b), xi = classifier(X), cp.Variable(len(y), name="xi")
        margins = cp.multiply(y, X[:, columns] @ w[columns] + b)
        more = [constraint(w, margins, xi)] if constraint else []
        value = cp.sum_squares(w) / 2 + C * cp.sum(loss(xi))
        return cp.Problem(cp.Minimize(value), [margins >= 1 - xi, xi >= 0, *more])

    return build


@pytest.mark.parametrize(
    "build",
    [
        soft_margin_with(lambda w, margins, xi: margins <= 10),
        soft_margin_with(lambda w, margins, xi: margins <= 100_000),
        soft_margin_with(lambda w, margins, xi: xi <= 4),
        soft_margin_with(lambda w, margins, xi: xi <= 10),
        soft_margin_with(loss=lambda xi: cp.maximum(xi, 2 * xi - 4)),
        soft_margin_with(columns=slice(4)),
        soft_margin_with(columns=slice(10)),
    ],
)
@pytest.mark.sampled
def test_a_fault_that_needs_a_far_point_or_many_features_is_refuted(build):
    assert check_derivation(build).verdict == "refuted"


@pytest.mark.parametrize(
    "build",
    [
        soft_margin_with(lambda w, margins, xi: xi <= 20),
        soft_margin_with(lambda w, margins, xi: cp.sum(xi) <= 50),
        soft_margin_with(loss=lambda xi: cp.maximum(xi, 2 * xi - 40)),
    ],
)
@pytest.mark.sampled
def test_a_programs_own_number_gives_the_counterexample(build):
    problem = check_derivation(build).counterexample
    assert (
        solve_exactly(build(problem.X, problem.y, problem.C)).value
        != solve(problem).exact.objective
    )


def test_formulas_that_differ_beyond_any_case_are_not_verified():
    result = check_derivation(soft_margin_with(lambda w, margins, xi: xi <= 5000))
    assert result.verdict == "inconclusive" and "ξ_i ≤ 5000" in str(result)


def test_a_difference_that_cannot_matter_is_verified():
    assert check_derivation(soft_margin_with(lambda w, margins, xi: xi >= -3)).proof == "all data"


def without_repeats(X, y):
    first = np.sort(np.unique(np.column_stack([X, y]), axis=0, return_index=True)[1])
    return X[first], y[first]


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (without_repeats, "refuted"),
        (lambda X, y: (X.astype(np.float32), y), "refuted"),
        (lambda X, y: (X[:1000], y[:1000]), "inconclusive"),
        (lambda X, y: (X.clip(-1e9, 1e9), y), "inconclusive"),
        (lambda X, y: (np.where(abs(X) < 1e-12, 0, X), y), "inconclusive"),
        (lambda X, y: (X / 2 if X.shape[1] > 100 else X, y), "inconclusive"),
        (lambda X, y: (X, y if len(y) < 100 else 1 / 0), "inconclusive"),
    ],
)
@pytest.mark.parametrize("unwrap", [np.asarray, np.asanyarray])
@pytest.mark.sampled
def test_a_builder_that_alters_awkward_data_is_not_verified(change, verdict, unwrap):
    result = check_derivation(lambda X, y, C: primal()(*change(unwrap(X), unwrap(y)), C))
    assert result.verdict == verdict, result


def test_the_first_line_has_the_assumptions_and_the_reading_has_a_shift():
    def build(X, y, C, sample_weight=None):
        program = primal(factor=2)(X, y, C)
        return cp.Problem(cp.Minimize(program.objective.expr + 3), program.constraints)

    result = check_derivation(build)
    assert "any C > 0, with sample_weight=None" in str(result).splitlines()[0]
    assert "your objective is twice the primal's, plus 3" in result.reading


@pytest.mark.parametrize("build", [primals.svr, primals.ridge, primals.worst_residual])
def test_a_regression_is_sent_to_check_steps(build):
    result = check_derivation(build)
    assert result.verdict == "inconclusive" and "check_steps" in str(result)


def test_a_dual_with_the_right_value_must_keep_the_right_w():
    def build(X, y, C):
        a, w = cp.Variable(len(y), name="alpha"), cp.Variable(X.shape[1], name="w")
        return cp.Problem(cp.Maximize(dual_value(a, X, y)), [*box(a, y, C), w == X.T @ a])

    assert check_derivation(build).verdict == "refuted"


def test_a_convention_that_rounds_a_huge_C_away_does_not_refute():
    def build(X, y, lam):
        w, b = classifier(X)
        loss = cp.sum(hinges(X, y, w, b))
        return cp.Problem(cp.Minimize((1 - lam) * cp.sum_squares(w) / 2 + lam * loss))

    assert check_derivation(build, given=lambda C, m: C / (1 + C))
    assert check_derivation(build, given=lambda C, m: C / (2 + C)).verdict == "refuted"


def test_the_price_of_the_probe_is_never_shown():
    result = check_derivation(matrices(price=lambda C, m: C + 1))
    assert result.verdict == "refuted" and "3.718" not in str(result)


def test_a_bare_norm_is_not_blamed_under_a_hard_margin():
    def lacks_b(X, y):
        w = cp.Variable(X.shape[1], name="w")
        return cp.Problem(cp.Minimize(cp.norm(w)), [cp.multiply(y, X @ w) >= 1])

    result = check_derivation(lacks_b, hard_margin=True)
    assert result.verdict == "refuted" and "wrong_objective" not in str(result)


def test_a_norm_in_a_constraint_is_not_blamed_on_the_objective():
    result = check_derivation(soft_margin_with(lambda w, margins, xi: cp.norm(w) <= 1000))
    assert result.verdict == "refuted" and result.diagnoses[0].code == "wrong_constraint"


@pytest.mark.parametrize("price", [10, 1e12, 1e300])
def test_no_fixed_price_passes_for_the_hard_margin(price):
    result = check_derivation(primal(price=lambda C, m: price), hard_margin=True)
    assert result.verdict == "refuted" and result.counterexample.is_hard


def test_a_hard_margin_dual_keeps_its_half():
    assert check_derivation(dual(upper=False), hard_margin=True)
    assert check_derivation(dual(), hard_margin=True)  # its bound is ∞
    result = check_derivation(dual(upper=False, half=1), hard_margin=True)
    assert result.verdict == "refuted" and result.diagnoses[0].code == "lost_half"


def kernel_plus_one(K, y, C):
    a = cp.Variable(len(y))
    value = cp.sum(a) - cp.quad_form(a, np.outer(y, y) * (K + np.ones_like(K)).tolist()) / 2
    return cp.Problem(cp.Maximize(value), [a >= 0, a <= C])


@pytest.mark.parametrize("hard_margin", [False, True])
def test_no_case_is_so_small_that_adding_one_rounds_it_away(hard_margin):
    result = check_derivation(kernel_plus_one, intercept="penalized", hard_margin=hard_margin)
    assert result and result.proof != "float cases"


def whole_lagrangian(X, y, C):
    (w, b), (xi, r) = classifier(X), (cp.Variable(len(y)) for _ in range(2))
    a = cp.Variable(len(y), name="alpha")
    value = w @ w / 2 + C * cp.sum(xi) - a @ (cp.multiply(y, X @ w + b) - 1 + xi) - r @ xi
    stationarity = [w == X.T @ cp.multiply(a, y), y @ a == 0, C - a - r == 0]
    return cp.Problem(cp.Maximize(value), [*stationarity, a >= 0, r >= 0])


def test_a_program_that_is_not_convex_may_be_right_or_wrong():
    assert check_derivation(whole_lagrangian).proof == "all data"

    def maximised(X, y, C):
        program = derivations.unnamed(X, y, C)
        return cp.Problem(cp.Maximize(program.objective.expr), program.constraints)

    result = check_derivation(maximised)
    assert result.verdict == "refuted" and "should be minimised" in str(result)


def split_intercept(X, y, C):
    w, up, down = cp.Variable(X.shape[1], name="w"), cp.Variable(), cp.Variable()
    value = cp.sum_squares(w) / 2 + C * cp.sum(hinges(X, y, w, up - down))
    return cp.Problem(cp.Minimize(value), [up >= 0, down >= 0])


def geometric_margin(X, y):
    (w, b), margin = classifier(X), cp.Variable()
    return cp.Problem(cp.Maximize(margin), [cp.multiply(y, X @ w + b) >= margin, cp.norm(w) <= 1])


def root_of_a_product(X, y):
    w, b = classifier(X)
    return cp.Problem(cp.Minimize(cp.sqrt(w @ w)), [cp.multiply(y, X @ w + b) >= 1])


def dual_in(alpha_of, size=len):
    def build(X, y, C):
        a = alpha_of(cp.Variable(size(y), name="v"), y, C)
        return cp.Problem(cp.Maximize(dual_value(a, X, y)), box(a, y, C))

    return build


def last_eliminated(v, y, C):
    return cp.hstack([v, -y[-1] * (y[:-1] @ v)])


def primal_in_a_factor(K, y, C):
    v, b = cp.Variable(len(y), name="v"), cp.Variable(name="b")
    loss = cp.sum(hinges(square_root(K), y, v, b))
    return cp.Problem(cp.Minimize(cp.sum_squares(v) / 2 + C * loss))


def halved_dual(X, y, C):
    a = cp.Variable(len(y))
    return cp.Problem(cp.Maximize(dual_value(2 * a, X, y) / 2), box(2 * a, y, C))


def two_planes(X, y):
    """Bennett and Bredensteiner's hard margin, whose w joins the classes' nearest points."""
    w, upper, lower = cp.Variable(X.shape[1], name="w"), cp.Variable(), cp.Variable()
    constraints = [X[y > 0] @ w >= upper, X[y < 0] @ w <= lower]
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 - (upper - lower)), constraints)


def w_over_C(X, y, C):
    v, b = cp.Variable(X.shape[1], name="v"), cp.Variable(name="b")
    return cp.Problem(cp.Minimize(cp.sum_squares(C * v) / 2 + C * cp.sum(hinges(X, y, C * v, b))))


@pytest.mark.parametrize(
    ("build", "hard_margin", "advice"),
    [
        (dual_in(lambda v, y, C: C - v), False, "optimal value is right"),
        (dual_in(lambda v, y, C: 2 * v), False, "optimal value is right"),
        (dual_in(lambda v, y, C: 2 * v), True, "optimal value is right"),
        (halved_dual, False, "optimal value is 1/2 times the SVM's"),
        (dual_in(lambda v, y, C: v / len(y)), False, "optimal value is right"),
        (primal_in_a_factor, False, "optimal value is right"),
        (w_over_C, False, "optimal value is right"),
        (dual_in(last_eliminated, lambda y: len(y) - 1), False, "unread: "),
        (split_intercept, False, 'name="b"'),
        (lambda X, y, C: derivations.minus_b(X - X.mean(axis=0), y, C), False, "centres"),
        (geometric_margin, True, "margin 1"),
        (two_planes, True, "margin 1"),
        (root_of_a_product, True, "cp.sum_squares(w)"),
        (lambda X, y, C: cp.Problem(cp.Minimize(cp.Variable() ** 2)), False, 'name="w"'),
        (lambda X, y, C: undefined, False, "NameError"),  # noqa: F821
    ],
)
def test_what_cannot_be_judged_is_inconclusive(build, hard_margin, advice):
    result = check_derivation(build, hard_margin=hard_margin)
    assert not result and (result.verdict, result.proof) == ("inconclusive", None)
    assert advice in str(result) and "counterexample" not in str(result)


@pytest.mark.parametrize("answer", [None, np.zeros(3), (np.zeros(3), 0.0), {"w": 1}])
def test_a_solved_answer_is_sent_to_check_solver(answer):
    with pytest.raises(InputError, match="check_solver"):
        check_derivation(lambda X, y, C: answer)


def test_bad_arguments():
    with pytest.raises(InputError, match="uncalled"):
        check_derivation(3)
    with pytest.raises(InputError, match="function of C and m"):
        check_derivation(primal(), given=lambda C: C)
    with pytest.raises(InputError, match="loss"):
        check_derivation(primal(), loss="l2")
