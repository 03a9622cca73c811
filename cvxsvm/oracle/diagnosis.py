"""What is wrong with a candidate that failed. Each diagnosis is shown by a computation."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxsvm import lagrangian
from cvxsvm.floats.frames import centred_features
from cvxsvm.oracle.candidate import Candidate
from cvxsvm.oracle.measure import BALANCE, BOX, DECISION, Measurement
from cvxsvm.oracle.neighbours import Explanation, explain
from cvxsvm.problem import Problem
from cvxsvm.rationals import Array
from cvxsvm.tables import show


@dataclass(frozen=True)
class Diagnosis:
    """`causes` names the recipes for b, or the formulas for C, that give this answer."""

    code: str
    message: str
    causes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def diagnose(found: Measurement, tol: float) -> tuple[tuple[Diagnosis, ...], Problem | None]:
    """The diagnoses, and the other problem that the candidate solves, if there is one."""
    candidate, failed = found.candidate, found.fails(tol)
    broken = [k for k, v in candidate.numeric_parts().items() if not np.isfinite(v).all()]
    if broken or not np.isfinite(found.error):
        cause = (
            f"{' and '.join(broken)} holds NaN or infinity" if broken else "It overflows float64"
        )
        message = f"{cause}. Look for a division by zero, or a mean over no rows."
        return (Diagnosis("suboptimal", message, ("not finite",)),), None
    if rounded := _float32_kernel(found):
        return (rounded,), None

    diagnoses = []
    if failed == {DECISION} and _right_but_for_b(found, tol):
        diagnoses.append(_wrong_intercept(found))
    # A flipped b with w = 0, or b = 0, can be another problem's answer as well as a recipe's.
    explanation = explain(found, tol, vary_C=not diagnoses)
    if explanation:
        diagnoses += _differences(found.problem, explanation)
    if failed & {BOX, BALANCE}:
        diagnoses.append(_infeasible(found, tol))
    if not diagnoses:
        diagnoses.append(_suboptimal(found, tol))
    return tuple(diagnoses), explanation.problem if explanation else None


def _right_but_for_b(found: Measurement, tol: float) -> bool:
    miss = found.g[found.problem.has_weight] - found.proven.f
    return found.candidate.b is not None and np.ptp(miss) / 2 <= tol * found.proven.f_unit


def _wrong_intercept(found: Measurement) -> Diagnosis:
    problem, b, g = found.problem, found.candidate.b, found.g
    optimum, y, active = found.proven.optimum, problem.y, problem.has_weight
    alpha = optimum.alpha if found.alpha is None else found.alpha
    margin_at_one = y - g  # the b that would put each row on its margin
    support = alpha > 1e-6 * alpha.max()
    bounded = support & (alpha >= problem.upper * (1 - 1e-6))
    middle = np.median(found.proven.f - g[active])
    low, high = middle - found.proven.b_room, middle + found.proven.b_room
    nearest = float(np.clip(b, low, high))
    row_sets = active, np.ones_like(active)  # a solver may drop the rows of weight 0, or keep them
    recipes = {
        "the sign flipped (rho, as in w·x − b)": [-np.clip(-b, low, high)],
        "leaving b at 0": [0],
        "the mean of y − w·x over all support vectors, bounded ones included": [
            margin_at_one[support].mean()
        ],
        "the mean of y − w·x over all rows": [margin_at_one[rows].mean() for rows in row_sets],
        "the hard margin's formula, midway between the classes' extreme scores": [
            -(g[rows & (y < 0)].max() + g[rows & (y > 0)].min()) / 2 for rows in row_sets
        ],
    }
    close = min(2e-3 * found.proven.f_unit, 0.05 * abs(b - nearest))
    causes = [name for name, values in recipes.items() if any(abs(b - v) <= close for v in values)]
    said = list(causes)
    # Among many bounded vectors one is near by chance, so this match must be closer.
    rows = np.flatnonzero(bounded & (np.abs(margin_at_one - b) <= close / max(bounded.sum(), 1)))
    if len(rows):
        causes.append("a bounded support vector taken for a free one")
        said.append(f"{causes[-1]}: y − w·x at row {rows[0]}, which has α = C")
    message = f"All is right but b, which is {b:.6g}; the nearest optimal b is {nearest:.6g}."
    if said:
        message += f" That b comes from {', or from '.join(said)}."
    if problem.is_textbook:
        message += (
            " Take y − w·x at a row with 0 < α < C. With no such row, take the middle of the range"
            " that the KKT conditions leave."
        )
    return Diagnosis("wrong_intercept", message, tuple(causes))


def _differences(problem: Problem, explanation: Explanation) -> list[Diagnosis]:
    other, found = explanation.problem, []
    if other.classes != problem.classes:
        message = (
            f"It takes {problem.classes[0]!r} as the positive class, not {problem.classes[1]!r}."
        )
        found.append(Diagnosis("flipped_labels", message))
    if other.exact.C != problem.exact.C:
        message = f"It is optimal for C = {show(other.C, 4)}, not {show(problem.C, 4)}"
        message += (
            f": that fits {', or '.join(explanation.names)}."
            if explanation.names
            else ". A solver that stops early can look like this too."
        )
        found.append(Diagnosis("wrong_C", message, explanation.names))
    losses = {
        "squared_hinge": "It is optimal if slack costs C·Σξ².",
        "hinge": "It is optimal if slack costs C·Σξ.",
    }
    if other.loss != problem.loss:
        code = "squared_hinge" if other.is_squared else "plain_hinge"
        found.append(
            Diagnosis(code, f'{losses[other.loss]} If you mean that, pass loss="{other.loss}".')
        )
    intercepts = {
        "penalized": (
            "penalized_intercept",
            "It is optimal if ½b² is added to the objective, as by a constant feature.",
        ),
        "none": ("no_intercept", "It is optimal with b = 0 fixed, as by a dual without Σ α·y = 0."),
        "free": ("free_intercept", "It is optimal if b is free and unpenalised."),
    }
    if other.intercept != problem.intercept:
        code, message = intercepts[other.intercept]
        found.append(
            Diagnosis(code, f'{message} If you mean that, pass intercept="{other.intercept}".')
        )
    return found


def _infeasible(found: Measurement, tol: float) -> Diagnosis:
    problem, alpha = found.problem, found.alpha
    assert alpha is not None
    outside, faults = found.outside_box > tol, {}
    if (negative := np.flatnonzero(outside & (alpha < 0))).size:
        faults["negative"] = f"α is negative at rows {show(negative)}."
        if (alpha * problem.y >= 0).all():
            faults["negative"] += " Its signs are those of y, so pass it as dual_coef."
    if (above := np.flatnonzero(outside & (alpha > 0))).size:
        faults["above C"] = f"α is above its bound C at rows {show(above)}."
    if BALANCE in found.fails(tol):
        faults["unbalanced"] = f"Σ α·y is {alpha @ problem.y:.6g}, not 0."
    return Diagnosis("infeasible_alpha", " ".join(faults.values()), tuple(faults))


def _float32_kernel(found: Measurement) -> Diagnosis | None:
    """The rounded matrix can be indefinite and have no optimum, so compare KKT residuals."""
    problem, alpha = found.problem, found.alpha
    if alpha is None or found.fails(1e-6) & {BOX, BALANCE} or not problem.is_textbook:
        return None
    support = np.flatnonzero(alpha)
    if not 0 < len(support) * len(alpha) <= 2e9:
        return None
    c, true, rounded = (alpha * problem.y)[support], [], []
    X = problem.X
    for rows in np.array_split(np.arange(len(X)), 1 + len(support) * len(X) // 2**22):
        K = X[rows] @ X[support].T if problem.is_linear else problem.gram[np.ix_(rows, support)]
        true.append(K @ c)
        rounded.append(K.astype(np.float32) @ c)
    before, after = (_kkt_residual(found, alpha, np.concatenate(g)) for g in (true, rounded))
    if not (after <= 0.01 and before > 10 * after + 1e-9):
        return None
    return Diagnosis(
        "float32_kernel",
        f"Its KKT residual is {before:.2g}, but only {after:.2g} once the kernel matrix is rounded "
        "to float32, as LIBSVM's cache does. It solved that rounded problem, and no tolerance will "
        "help. Standardise the features, or keep K in float64.",
    )


def _kkt_residual(found: Measurement, alpha: Array, g: Array) -> float:
    """How far the rows' lower limits on b exceed their upper limits: SMO's stopping rule."""
    problem, b = found.problem, found.candidate.b
    can_grow = problem.has_weight & (alpha < problem.upper * (1 - 1e-9))
    can_shrink = alpha > 1e-12 * alpha.max()
    y, limits = problem.y, problem.y - g
    low = limits[np.where(y > 0, can_grow, can_shrink)].max(initial=-np.inf if b is None else b)
    high = limits[np.where(y > 0, can_shrink, can_grow)].min(initial=np.inf if b is None else b)
    return max(float(low - high), 0)


def _suboptimal(found: Measurement, tol: float) -> Diagnosis:
    """Split the duality gap by the gap identity. The proven α stands in for a missing one."""
    problem, optimum = found.problem, found.proven.optimum
    alpha = optimum.alpha if found.alpha is None else found.alpha
    X, margins = centred_features(problem), problem.y * found.f
    xi = np.maximum(0, 1 - margins) * problem.has_weight
    C = 2 * max(alpha.max(), optimum.alpha.max()) if problem.is_hard else problem.costs
    b = np.mean(found.f - X @ found.w)
    terms = lagrangian.gap_terms(X, problem.y, C, found.w, b, xi, alpha)
    if problem.is_squared:
        miss = np.divide(
            (2 * C * xi - alpha) ** 2, 4 * C, out=np.zeros(len(xi)), where=problem.has_weight
        )
        terms = terms._replace(bound_slackness=miss)
    by_row = np.abs(terms.margin_slackness + terms.bound_slackness)
    gap = by_row.sum() + terms.stationarity
    message = "It is not optimal, and no neighbouring problem that was tried explains it."
    message += _plain_faults(found, tol)
    if terms.stationarity > gap / 10:
        share = terms.stationarity / gap
        message += f" {share:.0%} of the duality gap is the distance from w to Σ α·y·x."
    for i in np.argsort(-by_row, kind="stable")[:3]:
        if by_row[i] > by_row.max() / 5 and by_row[i] > 1e-6 * gap:
            own = "" if found.alpha is None else f"α = {alpha[i]:.4g} and "
            message += (
                f"\n  row {i} carries {by_row[i] / gap:.1%} of the gap: the answer gives it "
                f"{own}the margin {margins[i] + 0:.4g}; the optimum gives {optimum.margins[i]:.4g}"
            )
    return Diagnosis("suboptimal", message)


def _plain_faults(found: Measurement, tol: float) -> str:
    optimum = found.proven.optimum
    if found.alpha is None:
        zero = found.proven.relative(found.w) < 1e-6 and optimum.norm > 0
        return " Its w is 0; check the shapes of y and w, and the objective." * zero
    factor = found.alpha.sum() / optimum.alpha.sum()
    if factor < 1e-6:
        return " Its α is 0 throughout; check the sign of Σ α, and which bound is which."
    rescaled = Measurement(found.problem, Candidate(alpha=found.alpha / factor))
    if rescaled.error <= tol < abs(factor - 1):
        return f" Its α is {factor:.4g} times an optimal α; here α is scaled so that w = Σ α·y·x."
    return ""
