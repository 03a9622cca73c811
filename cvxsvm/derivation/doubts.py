"""Why a program that fails under every reading may be right after all, in other variables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

from cvxsvm.crosscheck.small_cases import Case, Variant
from cvxsvm.derivation.judging import differs_only_in_scale, mismatch
from cvxsvm.derivation.other_problems import Cuts, has_classes_swapped
from cvxsvm.derivation.readings import Reading, readings
from cvxsvm.derivation.runs import Runs
from cvxsvm.derivation.steps.values import common_factor
from cvxsvm.symbolic.formula import ONE, C, Formula
from cvxsvm.symbolic.notation import TEXT

HOW_TO_WRITE = (
    'Give it variables for w and b, as in cp.Variable(d, name="w") and cp.Variable(name="b"), or '
    "one for the dual's multipliers, with an entry for each row."
)
OTHER_SCALE = (
    "Where it could be solved, its w has the right direction, at a scale that depends on the "
    "data. Fix the scale so that the nearest points have margin 1."
)
OTHER_ORIGIN = (
    "Its w is right, but its intercept is not the b in w·x + b. If it "
    "centres or shifts the data, leave that out."
)


def doubt(
    runs: Runs, cases: Sequence[Case], variant: Variant, cuts: Cuts, reading: Reading, is_near: bool
) -> str | None:
    """`reading` is the likeliest. With `is_near`, only a few terms are not the SVM's."""
    if variant.hard_margin and any(
        differs_only_in_scale(runs, cases, other) for other in readings(cuts, variant)
    ):
        return OTHER_SCALE
    factor = value_factor(runs, cases)
    if factor is None:
        is_right = not is_near and _has_value_but_for_rounding(runs, cases)
        return _other_variables(ONE) if is_right else None
    if not is_near:
        return _other_variables(factor)
    faults = (mismatch(runs.on(c.problem), c, reading) for c in cases if c.divides_exactly)
    broken = {name for fault in faults if fault and fault.refutes for name in fault.broken}
    if broken <= {"b"}:
        return OTHER_ORIGIN
    # Three slips keep the value: a wrong w beside a right α, a hard margin's wrong scale, and
    # swapped classes.
    if reading.w is not None and all(name.startswith("w") for name in broken):
        return None
    if variant.hard_margin and factor != ONE:
        return None
    if has_classes_swapped(runs, variant, cuts, reading.form.kind):
        return None
    return _other_variables(factor)


def _other_variables(factor: Formula) -> str:
    value = "right" if factor == ONE else f"{TEXT.formula(factor)} times the SVM's"
    return f"Its optimal value is {value}, but its variables are not known. {HOW_TO_WRITE}"


def value_factor(runs: Runs, cases: Sequence[Case]) -> Formula | None:
    """The q, a number times powers of C and m, that takes the SVM's value to the program's."""
    ratios = []
    for case in cases:
        solution, svm = runs.on(case.problem).solution, case.problem.solved().exact
        if case.divides_exactly:
            if solution is None or not solution.value or svm is None:
                return None
            ratios.append((case, abs(solution.value) / svm.objective))
    return common_factor(ratios, () if cases[0].problem.is_hard else (C,), Fraction(0))


def _has_value_but_for_rounding(runs: Runs, cases: Sequence[Case]) -> bool:
    """Whether it rounds a matrix, such as a factor of K, and has the SVM's value in floats."""
    for problem in (case.problem for case in cases if case.well_conditioned):
        solution = runs.on(problem).solution
        if solution is None or solution.value is None:
            return False
        if not math.isclose(abs(solution.value), problem.solved().objective, rel_tol=1e-6):
            return False
    return any(runs.on(c.problem).constants.have_rounded_matrix for c in cases if c.generic)
