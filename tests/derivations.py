"""Programs as students and books write them, each with its options for `check_derivation`.

The verdicts are model-labelled. A program is in RIGHT if its solutions give the SVM's on all data,
and in WRONG if on some data they do not.
"""

import cvxpy as cp
import numpy as np


def dual_value(a, X, y):
    return cp.sum(a) - cp.sum_squares(X.T @ cp.multiply(a, y)) / 2


def box(a, y, C):
    return [a >= 0, a <= C, y @ a == 0]


def unnamed(X, y, C):
    w, b, xi = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(y))
    margins = cp.multiply(y, X @ w + b)
    return cp.Problem(
        cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi)), [margins >= 1 - xi, xi >= 0]
    )


def plain_quad_form(X, y, C):
    a = cp.Variable(len(y), name="a")
    return cp.Problem(
        cp.Maximize(cp.sum(a) - cp.quad_form(a, np.outer(y, y) * (X @ X.T)) / 2), box(a, y, C)
    )


def double_sum(X, y, C):
    a, rows = cp.Variable(len(y), name="alpha"), range(len(y))
    square = sum(a[i] * a[j] * y[i] * y[j] * (X[i] @ X[j]) for i in rows for j in rows)
    return cp.Problem(cp.Maximize(cp.sum(a) - square / 2), box(a, y, C))


def minus_b(X, y, C):
    w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
    return cp.Problem(
        cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(cp.pos(1 - cp.multiply(y, X @ w - b))))
    )


def b_folded_into_w(X, y, C):
    w = cp.Variable(X.shape[1] + 1, name="w")
    loss = cp.pos(1 - cp.multiply(y, np.c_[X, np.ones(len(y))] @ w))
    return cp.Problem(cp.Minimize(cp.sum_squares(w[:-1]) / 2 + C * cp.sum(loss)))


def with_lambda(X, y, lam):
    w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
    loss = cp.pos(1 - cp.multiply(y, X @ w + b))
    return cp.Problem(cp.Minimize(cp.sum(loss) / len(y) + lam / 2 * cp.sum_squares(w)))


def wolfe_dual(X, y, C):
    a, w = cp.Variable(len(y), name="alpha"), cp.Variable(X.shape[1], name="w")
    objective = cp.Maximize(cp.sum(a) - cp.sum_squares(w) / 2)
    return cp.Problem(objective, [*box(a, y, C), w == X.T @ cp.multiply(a, y)])


def hard_margin_without_C(X, y):
    w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2), [cp.multiply(y, X @ w + b) >= 1])


def hinge_as_hard_margin(X, y, C):
    w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
    return cp.Problem(
        cp.Minimize(cp.sum_squares(w) / 2 + 10 * cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b))))
    )


def wrong_sign(X, y, C):
    a = cp.Variable(len(y), name="alpha")
    return cp.Problem(
        cp.Maximize(cp.sum(a) + cp.sum_squares(X.T @ cp.multiply(a, y)) / 2), box(a, y, C)
    )


def b_outside_the_bracket(X, y, C):
    w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
    return cp.Problem(
        cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(cp.pos(1 - cp.multiply(y, X @ w) - b)))
    )


def balance_without_labels(X, y, C):
    a = cp.Variable(len(y), name="alpha")
    return cp.Problem(cp.Maximize(dual_value(a, X, y)), [a >= 0, a <= C, cp.sum(a) == 0])


def tiny_ridge(X, y, C):
    a = cp.Variable(len(y), name="alpha")
    return cp.Problem(cp.Maximize(dual_value(a, X, y) - 1e-9 * cp.sum_squares(a)), box(a, y, C))


# More right programs


def classifier(X):
    return cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")


def hinges(X, y, w, b):
    return cp.pos(1 - cp.multiply(y, X @ w + b))


def statisticians_names(x, g, cost):
    beta, beta0 = cp.Variable(x.shape[1], name="beta"), cp.Variable(name="beta0")
    zeta = cp.Variable(x.shape[0], name="zeta", nonneg=True)
    objective = cp.Minimize(0.5 * cp.norm(beta, 2) ** 2 + cost * cp.sum(zeta))
    return cp.Problem(objective, [cp.multiply(g, x @ beta - beta0) + zeta >= 1])


def misleading_names(X, y, C):
    normal, offset = cp.Variable(X.shape[1], name="alpha"), cp.Variable(name="xi")
    slack = cp.Variable(len(y), name="w")
    constraints = [slack >= 0, 1 - slack - np.diag(y) @ (X @ normal + offset) <= 0]
    return cp.Problem(cp.Minimize(C * sum(slack) + cp.sum(normal**2) / 2), constraints)


def loop_of_constraints(X, y, C):
    (w, b), xi = classifier(X), [cp.Variable() for _ in y]
    constraints = []
    for i in range(len(y)):
        constraints.append(y[i] * (w @ X[i] + b) >= 1 - xi[i])
        constraints.append(xi[i] >= 0)
    return cp.Problem(cp.Minimize(0.5 * cp.sum_squares(w) + C * sum(xi)), constraints)


def one_class_at_a_time(X, y, C):
    (w, b), P, N = classifier(X), X[y == 1], X[y == -1]
    u, v = cp.Variable(len(P), name="u"), cp.Variable(len(N), name="v")
    constraints = [P @ w - b >= 1 - u, N @ w - b <= -(1 - v), u >= 0, v >= 0]
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * (cp.sum(u) + cp.sum(v))), constraints)


def bias_first(X, y, C):
    theta = cp.Variable(X.shape[1] + 1, name="theta")
    scores = np.hstack([np.ones((len(y), 1)), X]) @ theta
    cost = cp.sum(cp.maximum(0, 1 - cp.multiply(y, scores)))
    return cp.Problem(cp.Minimize(C * cost + 0.5 * cp.sum(cp.square(theta[1:]))))


def column_primal(X, y, C):
    m, d = X.shape
    w, b, xi = cp.Variable((d, 1)), cp.Variable((1, 1)), cp.Variable((m, 1))
    constraints = [cp.multiply(y.reshape(-1, 1), X @ w + b) >= np.ones((m, 1)) - xi, xi >= 0]
    return cp.Problem(cp.Minimize(0.5 * cp.sum_squares(w) + C * cp.sum(xi)), constraints)


def column_dual(X, y, C):
    a, Y = cp.Variable((len(y), 1), name="lambda"), y.reshape(-1, 1)
    value = np.ones((1, len(y))) @ a - 0.5 * cp.sum_squares((Y * X).T @ a)
    return cp.Problem(cp.Maximize(value), [a >= 0, a <= C, Y.T @ a == 0])


def matrix_product(X, y, C):
    a, Q = cp.Variable(len(y)), np.diag(y) @ X @ X.T @ np.diag(y)
    return cp.Problem(cp.Minimize(0.5 * (a.T @ Q @ a) - np.ones(len(y)) @ a), box(a, y, C))


def dual_that_keeps_r(X, y, C):
    a, r = cp.Variable(len(y), name="a"), cp.Variable(len(y), name="r")
    constraints = [C - a - r == 0, a >= 0, r >= 0, cp.sum(cp.multiply(a, y)) == 0]
    return cp.Problem(cp.Maximize(dual_value(a, X, y)), constraints)


def signed_coefficients(X, y, C):
    c = cp.Variable(len(y), name="c")
    constraints = [cp.sum(c) == 0, cp.multiply(y, c) >= 0, cp.multiply(y, c) <= C]
    return cp.Problem(cp.Maximize(y @ c - cp.sum_squares(X.T @ c) / 2), constraints)


def signed_coefficients_in_a_box(K, y, C):
    c = cp.Variable(len(y), name="alpha")
    constraints = [c >= np.minimum(0, C * y), c <= np.maximum(0, C * y), cp.sum(c) == 0]
    return cp.Problem(cp.Maximize(c @ y - cp.quad_form(c, cp.psd_wrap(K)) / 2), constraints)


def kernel_dual(K, y, C):
    a = cp.Variable(len(y), name="alpha", nonneg=True)
    value = cp.sum(a) - 0.5 * cp.quad_form(cp.multiply(y, a), K)
    return cp.Problem(cp.Maximize(value), [a <= C, a @ y == 0])


def kernel_primal(K, y, C):
    beta, b = cp.Variable(len(y), name="beta"), cp.Variable(name="b")
    return cp.Problem(cp.Minimize(cp.quad_form(beta, K) / 2 + C * cp.sum(hinges(K, y, beta, b))))


def primal_in_coefficients(X, y, C):
    u, b, xi = cp.Variable(len(y)), cp.Variable(), cp.Variable(len(y))
    w = X.T @ cp.multiply(y, u)
    constraints = [cp.multiply(y, X @ w + b) >= 1 - xi, xi >= 0]
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi)), constraints)


def dual_matrices(X, y, C):
    m = len(y)
    G, h = np.vstack([-np.eye(m), np.eye(m)]), np.hstack([np.zeros(m), C * np.ones(m)])
    return np.outer(y, y) * (X @ X.T), -np.ones((m, 1)), G, h, y.reshape(1, -1), np.zeros(1)


def primal_matrices(X, y, C):
    m, d = X.shape
    P, q = np.diag([1.0] * d + [0.0] * (1 + m)), np.r_[np.zeros(d + 1), np.full(m, C)]
    G = np.block([[-y[:, None] * X, -y[:, None], -np.eye(m)], [np.zeros((m, d + 1)), -np.eye(m)]])
    return P, q, G, np.r_[-np.ones(m), np.zeros(m)], None, None


def hard_primal_matrices(X, y):
    m, d = X.shape
    P, G = np.diag([0.0] + [1.0] * d), -y[:, None] * np.c_[np.ones(m), X]
    return P, np.zeros(d + 1), G, -np.ones(m), np.zeros((0, d + 1)), np.zeros(0)


def hard_dual(X, y):
    a = cp.Variable(len(y))
    return cp.Problem(cp.Maximize(dual_value(a, X, y)), [a >= 0, y @ a == 0])


def hard_margin_by_the_norm(X, y):
    w, b = classifier(X)
    return cp.Problem(cp.Minimize(cp.norm(w)), [cp.multiply(y, X @ w + b) >= 1])


def hard_margin_without_the_half(X, y, C):
    w, b = classifier(X)
    constraints = [label * (x @ w - b) - 1 >= 0 for x, label in zip(X, y)]
    return cp.Problem(cp.Minimize(cp.sum_squares(w)), constraints)


def mean_slack(X, y, C):
    w, b = classifier(X)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C / len(y) * cp.sum(hinges(X, y, w, b))))


def loss_plus_penalty(X, y, lam):
    w, b = classifier(X)
    return cp.Problem(cp.Minimize(cp.sum(hinges(X, y, w, b)) + lam * cp.sum_squares(w)))


def dual_in_the_unit_box(X, y, lam):
    a = cp.Variable(len(y), name="alpha")
    value = cp.sum(a) - cp.sum_squares(X.T @ cp.multiply(a, y)) / (2 * lam)
    return cp.Problem(cp.Maximize(value), box(a, y, 1))


def twice_the_dual(X, y, C):
    a = cp.Variable(len(y), name="alpha")
    value = 2 * cp.sum(a) - cp.sum_squares(X.T @ cp.multiply(a, y))
    return cp.Problem(cp.Maximize(value), box(a, y, C))


def a_third_of_the_primal(X, y, C):
    w, b = classifier(X)
    return cp.Problem(cp.Minimize((cp.sum_squares(w) / 2 + C * cp.sum(hinges(X, y, w, b))) / 3))


def a_tenth_of_the_dual(X, y, C):
    a = cp.Variable(len(y), name="alpha")
    return cp.Problem(cp.Minimize(-0.1 * dual_value(a, X, y)), box(a, y, C))


def squared_slack(X, y, C):
    (w, b), xi = classifier(X), cp.Variable(len(y), name="xi")
    objective = cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum_squares(xi))
    return cp.Problem(objective, [cp.multiply(y, X @ w + b) >= 1 - xi])


def squared_hinge_dual(X, y, C):
    a, Q = cp.Variable(len(y)), np.outer(y, y) * (X @ X.T) + np.eye(len(y)) / (2 * C)
    return cp.Problem(cp.Minimize(cp.quad_form(a, Q) / 2 - cp.sum(a)), [a >= 0, y @ a == 0])


def dual_without_balance(X, y, C):
    a = cp.Variable(len(y), name="alpha")
    return cp.Problem(cp.Maximize(dual_value(a, X, y)), [a >= 0, a <= C])


def b_folded_and_penalized(X, y, C):
    w = cp.Variable(X.shape[1] + 1, name="w")
    loss = hinges(np.c_[X, np.ones(len(y))], y, w, 0)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(loss)))


def squared_hinge_through_the_origin(X, y, C):
    w = cp.Variable(X.shape[1], name="w")
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(hinges(X, y, w, 0) ** 2)))


# More wrong programs. Some right ones above are also wrong under other options.


def slack_of_either_sign(X, y, C):
    w, b, xi = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(y))
    objective = cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi))
    return cp.Problem(objective, [cp.multiply(y, X @ w + b) >= 1 - xi])


def margin_of_zero(X, y, C):
    w, b = classifier(X)
    loss = cp.pos(-cp.multiply(y, X @ w + b))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(loss)))


def one_slack_for_all(X, y, C):
    (w, b), xi = classifier(X), cp.Variable(name="xi")
    objective = cp.Minimize(cp.sum_squares(w) / 2 + C * xi)
    return cp.Problem(objective, [cp.multiply(y, X @ w + b) >= 1 - xi, xi >= 0])


def loop_that_skips_a_row(X, y, C):
    (w, b), xi = classifier(X), cp.Variable(len(y), name="xi", nonneg=True)
    constraints = [y[i] * (X[i] @ w + b) >= 1 - xi[i] for i in range(1, len(y))]
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi)), constraints)


def norm_not_squared(X, y, C):
    w, b = classifier(X)
    return cp.Problem(cp.Minimize(cp.norm(w) / 2 + C * cp.sum(hinges(X, y, w, b))))


def hard_margin_by_the_one_norm(X, y):
    w, b = classifier(X)
    return cp.Problem(cp.Minimize(cp.norm1(w)), [cp.multiply(y, X @ w + b) >= 1])


def wrong_end_left_out(X, y, C):
    w = cp.Variable(X.shape[1] + 1, name="w")
    loss = hinges(np.c_[np.ones(len(y)), X], y, w, 0)
    return cp.Problem(cp.Minimize(cp.sum_squares(w[:-1]) / 2 + C * cp.sum(loss)))


def dual_without_the_half(X, y, C):
    a = cp.Variable(len(y))
    value = cp.sum(a) - cp.quad_form(a, np.outer(y, y) * (X @ X.T))
    return cp.Problem(cp.Maximize(value), box(a, y, C))


def kernel_dual_without_labels(K, y, C):
    a = cp.Variable(len(y), name="a")
    return cp.Problem(cp.Maximize(cp.sum(a) - 0.5 * (a.T @ K @ a)), box(a, y, C))


def half_of_the_double_sum(X, y, C):
    a, m = cp.Variable(len(y), name="alpha"), len(y)
    pairs = [(i, j) for i in range(m) for j in range(i, m)]
    square = sum(a[i] * a[j] * y[i] * y[j] * (X[i] @ X[j]) for i, j in pairs)
    return cp.Problem(cp.Maximize(cp.sum(a) - square / 2), box(a, y, C))


def r_with_the_wrong_sign(X, y, C):
    a, r = cp.Variable(len(y), name="a"), cp.Variable(len(y), name="r")
    constraints = [C - a + r == 0, a >= 0, r >= 0, y @ a == 0]
    return cp.Problem(cp.Maximize(dual_value(a, X, y)), constraints)


def wolfe_dual_without_labels(X, y, C):
    a, w = cp.Variable(len(y), name="alpha"), cp.Variable(X.shape[1], name="w")
    return cp.Problem(cp.Maximize(cp.sum(a) - cp.sum_squares(w) / 2), [*box(a, y, C), w == X.T @ a])


def signed_coefficients_of_either_sign(X, y, C):
    c = cp.Variable(len(y), name="c")
    value = y @ c - cp.sum_squares(X.T @ c) / 2
    return cp.Problem(cp.Maximize(value), [cp.sum(c) == 0, c >= -C, c <= C])


def kernel_primal_with_a_plain_norm(K, y, C):
    beta, b = cp.Variable(len(y), name="beta"), cp.Variable(name="b")
    return cp.Problem(cp.Minimize(cp.sum_squares(beta) / 2 + C * cp.sum(hinges(K, y, beta, b))))


def dual_matrices_with_plus_q(X, y, C):
    P, q, *constraints = dual_matrices(X, y, C)
    return P, -q, *constraints


def primal_matrices_with_a_ridge(X, y, C):
    P, *rest = primal_matrices(X, y, C)
    return P + 1e-8 * np.eye(len(P)), *rest


def balance_as_an_inequality(X, y, C):
    a = cp.Variable((len(y), 1), name="alpha")
    value = cp.sum(a) - cp.sum_squares((y[:, None] * X).T @ a) / 2
    return cp.Problem(cp.Maximize(value), [a >= 0, a <= C, y[None] @ a >= 0])


def strictly_positive_alpha(X, y, C):
    a = cp.Variable(len(y), name="alpha")
    return cp.Problem(cp.Maximize(dual_value(a, X, y)), [a >= 1e-8, a <= C, y @ a == 0])


def C_off_by_a_millionth(X, y, C):
    return unnamed(X, y, C * 1.000001)


def hard_dual_with_a_large_cap(X, y):
    a = cp.Variable(len(y), name="alpha")
    return cp.Problem(cp.Maximize(dual_value(a, X, y)), box(a, y, 1e6))


def b_kept_within_bounds(X, y, C):
    w, b = classifier(X)
    objective = cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(hinges(X, y, w, b)))
    return cp.Problem(objective, [b >= -1000, b <= 1000])


def squared_hinge_dual_with_a_cap(X, y, C):
    a = cp.Variable(len(y), name="alpha")
    return cp.Problem(cp.Maximize(dual_value(a, X, y) - cp.sum_squares(a) / (4 * C)), box(a, y, C))


def squared_hinge_dual_with_twice_the_ridge(X, y, C):
    return squared_hinge_dual(X, y, C / 2)


RIGHT = [
    (unnamed, {}),
    (plain_quad_form, {}),
    (double_sum, {}),
    (minus_b, {}),
    (b_folded_into_w, {}),
    (with_lambda, {"given": lambda C, m: 1 / (C * m)}),
    (wolfe_dual, {}),
    (hard_margin_without_C, {"hard_margin": True}),
    (statisticians_names, {}),
    (misleading_names, {}),
    (loop_of_constraints, {}),
    (one_class_at_a_time, {}),
    (bias_first, {}),
    (column_primal, {}),
    (column_dual, {}),
    (matrix_product, {}),
    (dual_that_keeps_r, {}),
    (signed_coefficients, {}),
    (signed_coefficients_in_a_box, {}),
    (kernel_dual, {}),
    (kernel_primal, {}),
    (primal_in_coefficients, {}),
    (dual_matrices, {}),
    (primal_matrices, {}),
    (twice_the_dual, {}),
    (a_third_of_the_primal, {}),
    (a_tenth_of_the_dual, {}),
    (hard_primal_matrices, {"hard_margin": True}),
    (hard_dual, {"hard_margin": True}),
    (hard_margin_by_the_norm, {"hard_margin": True}),
    (hard_margin_without_the_half, {"hard_margin": True}),
    (mean_slack, {"given": lambda C, m: C * m}),
    (loss_plus_penalty, {"given": lambda C, m: 1 / (2 * C)}),
    (dual_in_the_unit_box, {"given": lambda C, m: 1 / C}),
    (squared_slack, {"loss": "squared_hinge"}),
    (squared_hinge_dual, {"loss": "squared_hinge"}),
    (dual_without_balance, {"intercept": "none"}),
    (b_folded_and_penalized, {"intercept": "penalized"}),
    (squared_hinge_through_the_origin, {"loss": "squared_hinge", "intercept": "none"}),
]
WRONG = [
    (hinge_as_hard_margin, {"hard_margin": True}),
    (wrong_sign, {}),
    (b_outside_the_bracket, {}),
    (balance_without_labels, {}),
    (tiny_ridge, {}),
    (slack_of_either_sign, {}),
    (margin_of_zero, {}),
    (one_slack_for_all, {}),
    (loop_that_skips_a_row, {}),
    (norm_not_squared, {}),
    (wrong_end_left_out, {}),
    (dual_without_the_half, {}),
    (kernel_dual_without_labels, {}),
    (half_of_the_double_sum, {}),
    (r_with_the_wrong_sign, {}),
    (wolfe_dual_without_labels, {}),
    (signed_coefficients_of_either_sign, {}),
    (kernel_primal_with_a_plain_norm, {}),
    (dual_matrices_with_plus_q, {}),
    (primal_matrices_with_a_ridge, {}),
    (balance_as_an_inequality, {}),
    (strictly_positive_alpha, {}),
    (C_off_by_a_millionth, {}),
    (b_kept_within_bounds, {}),
    (b_folded_and_penalized, {}),
    (dual_without_balance, {}),
    (squared_slack, {}),
    (mean_slack, {}),
    (loss_plus_penalty, {"given": lambda C, m: 1 / C}),
    (hard_margin_by_the_one_norm, {"hard_margin": True}),
    (hard_dual_with_a_large_cap, {"hard_margin": True}),
    (squared_hinge_dual_with_a_cap, {"loss": "squared_hinge"}),
    (squared_hinge_dual_with_twice_the_ridge, {"loss": "squared_hinge"}),
    (unnamed, {"intercept": "none"}),
    (dual_without_balance, {"intercept": "penalized"}),
]
