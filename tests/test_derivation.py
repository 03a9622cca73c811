import cvxpy as cp
import numpy as np
import pytest

from cvxsvm import InputError, check_derivation, find_counterexample, solve


def primal(half=0.5, sign=True, price=lambda C, m: C, factor=1, slack=1):
    def build(X, y, C):
        w, b, xi = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b"), cp.Variable(len(y))
        value = factor * (half * cp.sum_squares(w) + price(C, len(y)) * cp.sum(xi))
        constraints = [cp.multiply(y, X @ w + b) >= 1 - slack * xi] + [xi >= 0] * sign
        return cp.Problem((cp.Minimize if factor > 0 else cp.Maximize)(value), constraints)

    return build


def dual(half=0.5, balance=True, upper=True, labels=True, factor=1):
    def build(X, y, C):
        alpha, Z = cp.Variable(len(y), name="alpha"), X * (y[:, None] if labels else 1)
        value = factor * (cp.sum(alpha) - half * cp.sum_squares(Z.T @ alpha))
        constraints = [alpha >= 0] + [y @ alpha == 0] * balance + [alpha <= C] * upper
        return cp.Problem((cp.Maximize if factor > 0 else cp.Minimize)(value), constraints)

    return build


def matrices(P=lambda X, y: np.outer(y, y) * (X @ X.T), parts=6):
    def build(X, y, C):
        m = len(y)
        G, h = np.vstack([-np.eye(m), np.eye(m)]), np.repeat([0, C], m)[:, None]
        return (P(X, y), -np.ones((m, 1)), G, h, y, 0.0)[:parts]

    return build


def hinge(X, y, C):
    w, b = cp.Variable((X.shape[1], 1), name="w"), cp.Variable(1, name="b")
    loss = cp.mean(cp.pos(1 - cp.multiply(y[:, None], X @ w + b)))
    return cp.Problem(cp.Minimize(loss + cp.sum_squares(w) / (2 * C * len(y))))


@pytest.mark.parametrize(
    "build", [primal(), primal(factor=-1e-7), dual(), dual(factor=-1e6), matrices(), hinge]
)
def test_a_right_derivation_agrees_as_evidence(build):
    result = check_derivation(build)
    assert result and result.counterexample is None and result.diagnoses == ()
    assert "evidence" in str(result) and "not a proof" in str(result)


@pytest.mark.parametrize(
    ("build", "code", "words"),
    [
        (dual(balance=False), "dropped_balance", "Σ α·y = 0"),
        (matrices(parts=4), "dropped_balance", "Σ α·y = 0"),
        (dual(upper=False), "dropped_upper_bound", "α ≤ C"),
        (dual(half=1), "lost_half", "½"),
        (dual(labels=False), "missing_labels", "y_i y_j"),
        (matrices(lambda X, y: np.diag((X**2).sum(axis=1))), "repeated_index", "second index"),
        (primal(sign=False), "dropped_slack_sign", "unbounded"),
        (primal(half=1), "lost_half", "C/2"),
        (primal(price=lambda C, m: C / m), "wrong_C", "C/m"),
        (primal(price=lambda C, m: 1 / (C * m)), "wrong_C", "λ"),
        (primal(slack=0), "infeasible", "slack"),
        (matrices(lambda X, y: -np.outer(y, y) * (X @ X.T)), "not_dcp", "eigenvalue"),
    ],
)
def test_a_slip_gets_a_small_counterexample_and_its_name(build, code, words):
    result = check_derivation(build)
    assert not result and len(result.counterexample.y) <= 6
    assert result.diagnoses[0].code == code and words in str(result)


def test_a_program_that_is_not_dcp_gets_advice():
    def build(X, y, C):
        alpha = cp.Variable(len(y), name="alpha")
        return cp.Problem(cp.Maximize(cp.sum(alpha) - alpha @ (X @ X.T @ alpha)), [alpha >= 0])

    result = check_derivation(build)
    (advice,) = result.diagnoses
    assert "could not be checked" in str(result) and "counterexample" not in str(result)
    assert advice.code == "not_dcp" and "psd_wrap" in advice.message


def test_a_build_that_cannot_be_read():
    assert "NameError" in str(check_derivation(lambda X, y, C: undefined))  # noqa: F821
    with pytest.raises(InputError, match="returned NoneType"):
        check_derivation(lambda X, y, C: None)
    with pytest.raises(InputError, match='name="w"'):
        check_derivation(lambda X, y, C: cp.Problem(cp.Minimize(cp.Variable() ** 2)))


@pytest.mark.parametrize(
    "claim",
    [
        lambda o: all(xi > 0 for a, xi in zip(o.alpha, o.xi) if a == o.problem.C),
        lambda o: o.alpha[o.margins == 1] > 0,
        lambda o: o.b_interval[0] == o.b_interval[1],
        lambda o: o.alpha_unique,
        lambda o: o.w.any(),
    ],
)
def test_a_false_claim_gets_a_counterexample(claim):
    problem = find_counterexample(claim)
    assert len(problem.y) <= 5 and not np.all(claim(solve(problem)))


def test_a_true_claim_gets_none():
    def slack_means_bound(o):
        return all(a == o.problem.exact.C for a, xi in zip(o.exact.alpha, o.exact.xi) if xi > 0)

    assert find_counterexample(slack_means_bound, hard_margin=True) is None
    with pytest.raises(InputError, match="True or False"):
        find_counterexample(lambda o: None)


def test_a_claim_that_raises_names_its_problem():
    with pytest.raises(ZeroDivisionError) as caught:
        find_counterexample(lambda o: 2 / o.norm > 0)
    assert "cvxsvm.Problem(" in caught.value.__notes__[0]


def test_a_hard_margin_derivation():
    assert check_derivation(dual(upper=False), hard_margin=True)
    result = check_derivation(dual(upper=False, half=1), hard_margin=True)
    assert not result and result.counterexample.is_hard
