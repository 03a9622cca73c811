"""What a candidate that failed matches. Each match is shown by a computation.

One answer can match by chance, so nothing here names a cause. `causes` does, from many failures.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxsvm.core.rationals import Array, to_float
from cvxsvm.core.text import letter, show
from cvxsvm.models.model import Model
from cvxsvm.models.regression import Regression
from cvxsvm.models.svm import Problem
from cvxsvm.oracle import slips
from cvxsvm.oracle.cautions import wrong_w
from cvxsvm.oracle.measure import (
    BOX,
    LABELS,
    PARTS_OF_F,
    SAMPLED_LABELS,
    SAMPLED_VALUES,
    TOTAL,
    VALUES,
    Measurement,
    SVMMeasurement,
)
from cvxsvm.oracle.neighbours import C_CHANGES, Explanation, as_plane, explain
from cvxsvm.oracle.slips import float32_message, gap_message


@dataclass(frozen=True)
class Diagnosis:
    """`causes` names the recipes for b, or the formulas for C, γ or ε, that this answer matches."""

    code: str
    message: str
    causes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def diagnose(found: Measurement, tol: float) -> tuple[tuple[Diagnosis, ...], Model | None]:
    """The diagnoses, and the other problem that the candidate solves, if there is one."""
    candidate, failed = found.candidate, found.fails(tol)
    numbers = candidate.numeric_parts() | found.outputs.values
    if candidate.samples and candidate.samples.values is not None:
        numbers[SAMPLED_VALUES] = candidate.samples.values
    broken = [k for k, v in numbers.items() if not np.isfinite(v).all()]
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
    if isinstance(found, SVMMeasurement) and (rounded := float32_message(found)):
        return (Diagnosis("float32_kernel", rounded),), None
    if isinstance(found, SVMMeasurement) and (loss := slips.loss_with_bias(found, tol)):
        return _penalised_by_bias(found, loss), None
    if candidate.samples and (plane := as_plane(found)) and plane.error > tol:
        return diagnose(plane, tol)

    diagnoses = []
    if failed - {SAMPLED_VALUES, SAMPLED_LABELS} <= PARTS_OF_F and _right_but_for_b(found, tol):
        diagnoses.append(_wrong_intercept(found))
    # A flipped b with w = 0, or b = 0, can be another problem's answer as well as a recipe's.
    explanation = explain(as_plane(found) or found, tol, vary_C=not diagnoses)
    has_no_f = found.has_only_labels or not (candidate.numeric_parts() or found.outputs.values)
    if has_no_f and not explanation:
        return (_wrong_outputs(found, failed, tol),), None
    # A C that was fitted to the answer is weak evidence, so a slip that matches goes before it.
    if not diagnoses and not has_no_f and (explanation is None or explanation.changes >= C_CHANGES):
        diagnoses = _wrong_sign_or_scale(found, tol)
        diagnoses += _standardised(found, tol)
        if isinstance(found, SVMMeasurement):
            diagnoses = _slips_of_the_svm(found, tol, diagnoses)
        if diagnoses and explanation and not explanation.names:
            explanation = None
    if explanation:
        diagnoses += _differences(found.problem, explanation)
    # Where f is all that is judged, its wrong sign or scale explains the box and the sums too.
    if failed & {BOX, found.balance_name, TOTAL} and (found.judges_w or not diagnoses):
        diagnoses.append(_infeasible(found, tol))
    if not diagnoses:
        diagnoses.append(_suboptimal(found, tol))
    return tuple(diagnoses), explanation.problem if explanation else None


def _right_but_for_outputs(found: Measurement, failed: set[str]) -> bool:
    """Whether only functions fail, and another part shows that f itself is right."""
    if failed <= {LABELS, SAMPLED_LABELS}:
        return not found.has_only_labels and (
            found.has_w or found.candidate.b is None or VALUES in found.outputs.values
        )
    return failed <= {VALUES, LABELS, SAMPLED_VALUES, SAMPLED_LABELS} and found.has_w


def _own_f(found: Measurement) -> Array:
    """The answer's f at the rows, and for a black box at the new points too."""
    if found.has_w or not found.outputs.values:
        return found.f[found.rows]
    return next(iter(found.outputs.values.values()))


def _right_but_for_b(found: Measurement, tol: float) -> bool:
    """Whether adding one number to the answer's f would make it pass."""
    f = _own_f(found)
    if found.b is None or found.has_only_labels or (found.has_w and found.candidate.b is None):
        return False
    if not (found.judges_w and found.has_w):  # Then no part of its own has judged the slope.
        slope_error = found.slope_error(f[: len(found.rows)], found.optimal.f)
        if slope_error > tol or (not found.judges_w and wrong_w(found)):
            return False
    # Unless w has passed by itself, a slope that is a little wrong would look like a wrong b.
    limit = tol if found.judges_w else min(tol, found.error / 3)
    return bool(found.errors_of(f, any_shift=True).max() <= limit)


def _wrong_intercept(found: Measurement) -> Diagnosis:
    b, optimal = found.b, found.optimal
    assert b is not None
    low, high = np.median(optimal.f - found.g[found.rows]) + np.array(optimal.shifts)
    nearest = float(np.clip(b, low, high))
    close = min(2e-3 * optimal.largest_unit, 0.05 * abs(b - nearest))
    recipes: dict[str, list[float]] = {
        "the sign flipped (rho, as in w·x − b)": [-np.clip(-b, low, high)],
        "the constant 0": [0],
    }
    bounded_row, advice = None, ""
    if isinstance(found, SVMMeasurement):
        recipes |= slips.recipes_for_b(found)
        bounded_row = slips.bounded_row_behind(found, b, close)
        if found.problem.is_textbook:
            advice = (
                " Take y − w·x at a row with 0 < α < C. With no such row, take the middle of the"
                " range that the KKT conditions leave."
            )
    causes = [name for name, values in recipes.items() if any(abs(b - v) <= close for v in values)]
    said = list(causes)
    if bounded_row is not None:
        causes.append("a bounded support vector taken for a free one")
        said.append(f"{causes[-1]}: y − w·x at row {bounded_row}, which has α = C")
    message = f"All is right but b, which is {b:.6g}; the nearest optimal b is {nearest:.6g}."
    if said:
        message += f" That b matches {', or '.join(said)}."
    return Diagnosis("wrong_intercept", message + advice, tuple(causes))


def _wrong_sign_or_scale(found: Measurement, tol: float) -> list[Diagnosis]:
    """Whether −f or a multiple of f is optimal. Neither is a slip that a regression makes."""
    if isinstance(found.problem, Regression):
        return []
    any_shift, f = found.b is None, _own_f(found)
    # The SVM with its classes swapped is one of the neighbours that `explain` tries.
    if not found.judges_w and found.errors_of(-f, any_shift).max() <= min(tol, found.error / 3):
        return [Diagnosis("flipped_labels", "−f is optimal: the two sides are swapped.")]
    if k := slips.scale_factor(found, tol):
        lead = "f" if any_shift else "The boundary is right, but f"
        message = f"{lead} is {k:.4g} times the optimal f. {found.optimum.scale_rule}"
        return [Diagnosis("wrong_scale", message)]
    return []


def _penalised_by_bias(found: SVMMeasurement, loss: str) -> tuple[Diagnosis, ...]:
    k = show(found.candidate.bias)
    message = (
        f"It matches the optimum if ½(b/{k})² is added to the objective, as by a constant feature "
        f"of {k}. If you mean that, give --intercept penalized on the command line, or use "
        "audit_estimator."
    )
    same_but_for_loss = Explanation(found.problem.replace(loss=loss), 0, 1)
    return *_differences(found.problem, same_but_for_loss), Diagnosis(
        "penalized_intercept", message
    )


def _differences(problem: Any, explanation: Explanation) -> list[Diagnosis]:
    other: Any = explanation.problem
    found = []
    if isinstance(problem, Problem) and other.classes != problem.classes:
        negative, positive = problem.classes
        message = (
            f"It matches the optimum with {negative!r} as the positive class, not {positive!r}."
        )
        found.append(Diagnosis("flipped_labels", message))
    ours, theirs = (p.numbers() | vars(p.kernel) for p in (problem, other))
    for name in ("C", "gamma", "epsilon"):
        if ours.get(name) != theirs.get(name):
            values = [show(to_float(numbers[name]), 4) for numbers in (theirs, ours)]
            message = f"It matches the optimum for {letter(name)} = {values[0]}, not {values[1]}. "
            if explanation.names:
                message += f"It fits {', or '.join(explanation.names)} in place of {letter(name)}."
            else:
                message += "A solver that stops early can look like this too."
            found.append(Diagnosis(f"wrong_{name}", message, explanation.names))
    if problem.is_weighted and not other.is_weighted:
        message = "It matches the optimum with every row's weight at 1."
        found.append(Diagnosis("weights_ignored", message))
    losses = {
        "squared_hinge": "It matches the optimum if slack costs C·Σξ².",
        "hinge": "It matches the optimum if slack costs C·Σξ.",
    }
    if isinstance(problem, Problem) and other.loss != problem.loss:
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
    alpha, failed = found.alpha, found.fails(tol)
    outside, faults = found.outside_box > tol, {}
    if (negative := np.flatnonzero(outside & (alpha < 0))).size:
        faults["negative"] = f"α is negative at rows {show(negative)}."
        if (alpha * found.problem.signs >= 0).all():
            faults["negative"] += " Its signs are those of y, so pass it as dual_coef."
    if (above := np.flatnonzero(outside & (alpha > 0))).size:
        faults["above C"] = f"α is above its bound at rows {show(above)}."
    for name, cause in ((found.balance_name, "unbalanced"), (TOTAL, "over budget")):
        if name in failed:
            part = found.part(name)
            faults[cause] = f"{name} is {show(part.found, 6)}, not {show(part.expected, 6)}."
    return Diagnosis("infeasible_alpha", " ".join(faults.values()), tuple(faults))


def _standardised(found: Measurement, tol: float) -> list[Diagnosis]:
    fix = "That is another problem: if you mean it, pose it on the standardised"
    if form := slips.standardized_form(found, tol):
        written = f", with w {form}" if found.candidate.w is not None else ""
        message = f"It matches the optimum for columns of mean 0 and variance 1{written}. {fix} X."
        return [Diagnosis("standardized_columns", message)]
    if slips.has_standardized_targets(found, tol):
        message = f"It matches the optimum for targets of mean 0 and variance 1. {fix} t."
        return [Diagnosis("standardized_targets", message)]
    return []


def _slips_of_the_svm(found: SVMMeasurement, tol: float, scale: list[Diagnosis]) -> list[Diagnosis]:
    """A missing y, then any wrong `scale`, and weights on the classes."""
    matches = []
    if slips.is_w_without_y(found, tol):
        matches.append(Diagnosis("w_without_y", "Its w matches Σ α·x. It must be Σ α·y·x."))
    matches += scale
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
    if not failed & {VALUES, LABELS}:
        name = SAMPLED_VALUES if SAMPLED_VALUES in failed else SAMPLED_LABELS
        _, _, given, expected = found.part(name)
        code = "wrong_decision" if name == SAMPLED_VALUES else "wrong_predict"
        return Diagnosis(code, f"Its {name} have {given}, where the optimum has {expected}.")
    f, units = found.probes.f, found.probes.units
    b = found.optimum.intercept if found.b is None else found.b
    g = f - found.optimum.intercept
    recipes = {"the classes swapped": -g - b, "b left out": g, "the sign of b flipped": g - b}
    part = VALUES if VALUES in failed else LABELS
    if part in found.outputs.values:
        errors = {name: abs(found.outputs.values[part] - v) / units for name, v in recipes.items()}
    else:
        signs = found.outputs.signs
        errors = {name: abs(v) / units * (np.sign(v) != signs) for name, v in recipes.items()}
    causes = tuple(k for k, error in errors.items() if error.max() <= slips.closeness(found, tol))
    worst = found.part(part)
    message = f"{part} gives {worst.found}, where the optimum gives {worst.expected}."
    if part not in found.outputs.values:
        wrong, m = found.label_errors > tol, len(found.rows)
        message += (
            f" It is wrong at {wrong[:m].sum():,} of {m:,} training rows, and at "
            f"{wrong[m:].sum():,} of {len(wrong) - m:,} new points."
        )
    if causes:
        message += f" That matches {', or '.join(causes)}."
    return Diagnosis(f"wrong_{part}", message, causes)


def _suboptimal(found: Measurement, tol: float) -> Diagnosis:
    message = "It is not optimal, and it matches nothing that was tried."
    if isinstance(found, SVMMeasurement) and found.has_w:  # A black box has no objective.
        return Diagnosis("suboptimal", message + gap_message(found, tol))
    worst = max(found.parts, key=lambda part: part.error)
    message += (
        f" It gives {show(worst.found, 6)} ({worst.name}), where the optimum gives "
        f"{show(worst.expected, 6)}. Check the stopping rule, and how the parameters reach the "
        "solver."
    )
    if found.problem.divides_by_rho:
        rho = 1 / float(found.optimum.scale)
        message += f" f is divided by ρ = {rho:.3g}, so a small ρ needs a tight stopping rule."
    if _is_far_from_origin(found.problem):
        message += (
            " The rows lie far from 0, where a kernel in float32, as LIBSVM's is, loses them."
        )
    return Diagnosis("suboptimal", message)


def _is_far_from_origin(problem: Model) -> bool:
    """Whether ⟨x, z⟩ is over a thousand times its variation. Under RBF only differences count."""
    if problem.is_sparse or not (problem.kernel.has_coordinates and problem.kernel.is_rational):
        return False
    return bool((problem.X.mean(axis=0) ** 2).sum() > 1000 * problem.X.var(axis=0).sum())
