"""What a candidate that failed matches. Each match is shown by a computation.

One answer can match by chance, so nothing here names a cause. `causes` does, from many failures.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxsvm.oracle import slips
from cvxsvm.oracle.float32 import float32_message
from cvxsvm.oracle.gap import gap_message
from cvxsvm.oracle.measure import BALANCE, BOX, DECISION, LABELS, VALUES, Measurement
from cvxsvm.oracle.neighbours import C_CHANGES, Explanation, explain
from cvxsvm.oracle.outputs import targets
from cvxsvm.problem import Problem
from cvxsvm.tables import show


@dataclass(frozen=True)
class Diagnosis:
    """`causes` names the recipes for b, or the formulas for C, that this answer matches."""

    code: str
    message: str
    causes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def diagnose(found: Measurement, tol: float) -> tuple[tuple[Diagnosis, ...], Problem | None]:
    """The diagnoses, and the other problem that the candidate solves, if there is one."""
    candidate, failed = found.candidate, found.fails(tol)
    numbers = candidate.numeric_parts() | {"decision": found.outputs.decision}
    broken = [k for k, v in numbers.items() if v is not None and not np.isfinite(v).all()]
    if broken or not np.isfinite(found.error):
        cause = (
            f"{' and '.join(broken)} holds NaN or infinity" if broken else "It overflows float64"
        )
        message = f"{cause}. Look for a division by zero, or a mean over no rows."
        return (Diagnosis("suboptimal", message, ("not finite",)),), None
    if candidate.declared:
        message = (
            f"By its declared type it is {candidate.declared}, which minimises another objective. "
            "Fit a model with the hinge or squared hinge loss and the penalty ½‖w‖²."
        )
        return (Diagnosis("other_model", message, (candidate.declared,)),), None
    if _right_but_for_outputs(found, failed):
        return (_wrong_outputs(found, failed, tol),), None
    if rounded := float32_message(found):
        return (Diagnosis("float32_kernel", rounded),), None
    if found.has_only_labels:
        if swapped := explain(found, tol, vary_C=False):
            return tuple(_differences(found.problem, swapped)), swapped.problem
        return (_wrong_outputs(found, failed, tol),), None
    return _matches(found, failed, tol)


def _matches(
    found: Measurement, failed: set[str], tol: float
) -> tuple[tuple[Diagnosis, ...], Problem | None]:
    diagnoses = []
    if failed <= {DECISION, VALUES, LABELS} and _right_but_for_b(found, tol):
        diagnoses.append(_wrong_intercept(found))
    # A flipped b with w = 0, or b = 0, can be another problem's answer as well as a recipe's.
    explanation = explain(found, tol, vary_C=not diagnoses)
    # A C that was fitted to the answer is weak evidence, so a slip that matches goes before it.
    if not diagnoses and (explanation is None or explanation.changes >= C_CHANGES):
        diagnoses = _slips(found, tol)
        if diagnoses and explanation and not explanation.names:
            explanation = None
    if explanation:
        diagnoses = diagnoses + _differences(found.problem, explanation)
    if failed & {BOX, BALANCE}:
        diagnoses.append(_infeasible(found, tol))
    if not diagnoses:
        diagnoses.append(_suboptimal(found, tol))
    return tuple(diagnoses), explanation.problem if explanation else None


def _right_but_for_outputs(found: Measurement, failed: set[str]) -> bool:
    """Whether only functions fail, and another part shows that the classifier itself is right."""
    if failed == {LABELS}:
        return found.has_w or found.outputs.decision is not None
    return failed <= {VALUES, LABELS} and found.has_w


def _right_but_for_b(found: Measurement, tol: float) -> bool:
    """Whether adding one number to the answer's f would make it pass."""
    if found.b is None:
        return False
    proven = found.proven
    miss, units = found.f[found.problem.has_weight] - proven.f, proven.row_units
    if not found.has_w and found.outputs.decision is not None:
        if proven.variation_error(found.outputs.decision[: len(miss)]) > tol:
            return False
        f, units = targets(found.problem)
        miss = found.outputs.decision - f
    return (miss - tol * units).max() <= (miss + tol * units).min()


def _wrong_intercept(found: Measurement) -> Diagnosis:
    problem, b, g = found.problem, found.b, found.g
    assert b is not None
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
        "the constant 0": [0],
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
        message += f" That b matches {', or '.join(said)}."
    if problem.is_textbook:
        message += (
            " Take y − w·x at a row with 0 < α < C. With no such row, take the middle of the range"
            " that the KKT conditions leave."
        )
    return Diagnosis("wrong_intercept", message, tuple(causes))


def _differences(problem: Problem, explanation: Explanation) -> list[Diagnosis]:
    other, found = explanation.problem, []
    if other.classes != problem.classes:
        negative, positive = problem.classes
        message = (
            f"It matches the optimum with {negative!r} as the positive class, not {positive!r}."
        )
        found.append(Diagnosis("flipped_labels", message))
    if other.exact.C != problem.exact.C:
        message = f"It matches the optimum for C = {show(other.C, 4)}, not {show(problem.C, 4)}"
        message += (
            f". It fits {', or '.join(explanation.names)} in place of C."
            if explanation.names
            else ". A solver that stops early can look like this too."
        )
        found.append(Diagnosis("wrong_C", message, explanation.names))
    losses = {
        "squared_hinge": "It matches the optimum if slack costs C·Σξ².",
        "hinge": "It matches the optimum if slack costs C·Σξ.",
    }
    if other.loss != problem.loss:
        code = "squared_hinge" if other.is_squared else "plain_hinge"
        found.append(
            Diagnosis(code, f'{losses[other.loss]} If you mean that, pass loss="{other.loss}".')
        )
    intercepts = {
        "penalized": (
            "penalized_intercept",
            "It matches the optimum if ½b² is added to the objective, as by a constant feature.",
        ),
        "none": (
            "no_intercept",
            "It matches the optimum with b = 0 fixed, as by a dual without Σ α·y = 0.",
        ),
        "free": ("free_intercept", "It matches the optimum if b is free and unpenalised."),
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


def _slips(found: Measurement, tol: float) -> list[Diagnosis]:
    """A missing y, the wrong scale, standardised columns and weights on the classes."""
    matches = []
    if slips.is_w_without_y(found, tol):
        matches.append(Diagnosis("w_without_y", "Its w matches Σ α·x. It must be Σ α·y·x."))
    if k := slips.scale_factor(found, tol):
        message = (
            f"The boundary is right, but f is {k:.4g} times the optimal f. Scale w and b so that "
            "the margins are at f = ±1."
        )
        matches.append(Diagnosis("wrong_scale", message))
    if form := slips.standardized_form(found, tol):
        written = f", with w {form}" if found.candidate.w is not None else ""
        message = (
            f"It matches the optimum for columns of mean 0 and variance 1{written}. That is "
            "another problem: if you mean it, pose it on the standardised X."
        )
        matches.append(Diagnosis("standardized_columns", message))
    if weights := slips.class_weights(found, tol):
        formula, negative, positive = weights
        classes = found.problem.classes
        message = (
            f"It matches {formula}: C times {float(negative):.4g} for {classes[0]!r}, and times "
            f"{float(positive):.4g} for {classes[1]!r}. If you mean that, pass sample_weight."
        )
        matches.append(Diagnosis("class_weights", message, (formula,)))
    return matches


def _wrong_outputs(found: Measurement, failed: set[str], tol: float) -> Diagnosis:
    """The candidate's other parts pass, so its functions disagree with them."""
    (f, units), proven = targets(found.problem), found.proven
    b = proven.b if found.b is None else found.b
    g = f - proven.b
    recipes = {"the classes swapped": -g - b, "b left out": g, "the sign of b flipped": g - b}
    if VALUES in failed:
        code, part = "wrong_decision", VALUES
        errors = {name: abs(found.outputs.decision - v) / units for name, v in recipes.items()}
    else:
        code, part, signs = "wrong_predict", LABELS, found.outputs.signs
        errors = {name: abs(v) / units * (np.sign(v) != signs) for name, v in recipes.items()}
    causes = tuple(k for k, error in errors.items() if error.max() <= slips.closeness(found, tol))
    worst = next(p for p in found.parts if p.name == part)
    message = f"{part} gives {worst.found}, where the optimum gives {worst.expected}."
    if part == LABELS:
        wrong, m = found.label_errors > tol, len(proven.f)
        message += (
            f" It is wrong at {wrong[:m].sum():,} of {m:,} training rows, and at "
            f"{wrong[m:].sum():,} of {len(wrong) - m:,} new points."
        )
    if causes:
        message += f" That matches {', or '.join(causes)}."
    return Diagnosis(code, message, causes)


def _suboptimal(found: Measurement, tol: float) -> Diagnosis:
    message = "It is not optimal, and it matches no neighbouring problem that was tried."
    if found.has_w:  # a black box has no objective
        message += gap_message(found, tol)
    else:
        worst = max(found.parts, key=lambda part: part.error)
        message += f" It gives {worst.found}, where the optimum gives {worst.expected}."
    return Diagnosis("suboptimal", message)
