"""A correct SMO, and solvers that each have one realistic bug."""

from functools import partial

import numpy as np

from cvxsvm import Candidate


def smo(K, y, C, *, tol=1e-6, steps=200_000):
    """Move the pair that breaks the KKT conditions most, until none does. Gives α and b."""
    alpha, g, C = np.zeros(len(y)), np.zeros(len(y)), np.broadcast_to(C, len(y))
    for _ in range(steps):
        up = np.where(y > 0, C - alpha, alpha)  # how far each y·α can rise
        down = np.where(y > 0, alpha, C - alpha)
        low, high = np.where(up > 0, y - g, -np.inf), np.where(down > 0, y - g, np.inf)
        i, j = low.argmax(), high.argmin()
        curvature = K[i, i] + K[j, j] - 2 * K[i, j]
        if low[i] - high[j] < tol:
            break
        step = min((low[i] - high[j]) / max(curvature, 1e-12), up[i], down[j])
        alpha[i] += y[i] * step
        alpha[j] -= y[j] * step
        g += step * (K[i] - K[j])
    return alpha, (low[i] + high[j]) / 2


def correct(p, **options):
    alpha, b = smo(p.gram, p.y, p.costs, **options)
    return Candidate(alpha=alpha, b=b)


def with_intercept(recipe, p):
    alpha, b = smo(p.gram, p.y, p.costs)
    return Candidate(alpha=alpha, b=recipe(b, p.y - p.gram @ (alpha * p.y), alpha, p.C))


def primal_answer(p, C, y=None):
    y = p.y if y is None else y
    alpha, b = smo(p.gram, y, C)
    return Candidate(w=(alpha * y) @ p.X, b=b)


def coordinate_descent(K, y, C, sweeps=20_000):
    alpha, Q = np.zeros(len(y)), K * np.outer(y, y)
    for _ in range(sweeps):
        before = alpha.copy()
        for i in range(len(y)):
            alpha[i] = np.clip(alpha[i] + (1 - Q[i] @ alpha) / max(Q[i, i], 1e-12), 0, C)
        if np.abs(alpha - before).max() < 1e-6 * min(C, 1):
            break
    return alpha


def constant_feature(p):
    c = coordinate_descent(p.gram + 1, p.y, p.C) * p.y
    return Candidate(w=c @ p.X, b=c.sum())


def through_origin(p):
    return Candidate(w=(coordinate_descent(p.gram, p.y, p.C) * p.y) @ p.X, b=0)


def squared_slack(p):
    alpha, b = smo(p.gram + np.eye(len(p.y)) / (2 * p.C), p.y, np.inf)
    return Candidate(w=(alpha * p.y) @ p.X, b=b)


def signed_alpha(p):
    alpha, b = smo(p.gram, p.y, p.C)
    return Candidate(alpha=alpha * p.y, b=b)


def mean_over_free(b, t, alpha, C):
    free = (alpha > 1e-9) & (alpha < C - 1e-9)
    return t[free].mean() if free.any() else np.nan


def unlabelled_kernel(p):
    return Candidate(alpha=smo(p.gram * np.outer(p.y, p.y), p.y, p.C)[0])


# name: (solver, a code that it must get, words that its message must hold)
BUGGY = {
    "rho": (partial(with_intercept, lambda b, t, a, C: -b), "wrong_intercept", "sign flipped"),
    "mean_over_support": (
        partial(with_intercept, lambda b, t, a, C: t[a > 1e-9].mean()),
        "wrong_intercept",
        "all support vectors",
    ),
    "mean_over_rows": (
        partial(with_intercept, lambda b, t, a, C: t.mean()),
        "wrong_intercept",
        "all rows",
    ),
    "largest_alpha_taken_as_free": (
        partial(with_intercept, lambda b, t, a, C: t[a.argmax()]),
        "wrong_intercept",
        "bounded support vector",
    ),
    "no_free_vector": (partial(with_intercept, mean_over_free), "suboptimal", "NaN"),
    "first_class_positive": (lambda p: primal_answer(p, p.C, -p.y), "flipped_labels", "positive"),
    "mean_loss": (lambda p: primal_answer(p, p.C / len(p.y)), "wrong_C", "C/m"),
    "doubled_C": (lambda p: primal_answer(p, 2 * p.C), "wrong_C", "2C"),
    "C_as_lambda": (lambda p: primal_answer(p, 1 / (p.C * len(p.y))), "wrong_C", "λ"),
    "constant_feature": (constant_feature, "penalized_intercept", "½b²"),
    "through_origin": (through_origin, "no_intercept", "b = 0"),
    "squared_slack": (squared_slack, "squared_hinge", "Σξ²"),
    "signed_alpha": (signed_alpha, "infeasible_alpha", "dual_coef"),
    "stops_early": (partial(correct, steps=3), "suboptimal", "of the gap"),
    "labels_applied_twice": (unlabelled_kernel, "suboptimal", "of the gap"),
}
