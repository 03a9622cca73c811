"""What in the data is known to defeat float solvers. Each cause is a measurement, not a proof."""

from __future__ import annotations

import numpy as np

from cvxsvm.core.rationals import EPS, to_float
from cvxsvm.models.model import Model
from cvxsvm.models.optimum import Optimum
from cvxsvm.models.svm_optimum import SVMOptimum

WIDE_COLUMN = 1e4  # Its square enters K, and so takes half of float64's 16 digits.
LARGE_COST = 1e10  # Past this C·R², the dual's α stops giving a good w.
CANCELLATION = 1e4  # The same half of the digits goes if the terms of w are this much longer.


def likely_causes(optimum: Optimum) -> tuple[str, ...]:
    """A sentence for each cause that is present, with what was measured and what to change."""
    if isinstance(optimum, SVMOptimum) and not optimum.xi.any():
        size = _narrow_margin(optimum)
    else:
        size = _large_cost(optimum.problem) or _cancellation(optimum)
    return tuple(cause for cause in (_wide_column(optimum.problem), size) if cause)


def too_narrow(hard: SVMOptimum) -> bool:
    """Whether rounding K to float64 can move the hard margin's objective by a relative 1e-9."""
    problem = hard.problem
    size = np.square(problem.radius) if problem.is_linear else np.abs(problem.gram).max()
    return bool(hard.alpha.sum() * size * EPS > 1e-9)


def _wide_column(problem: Model) -> str | None:
    widths = np.ptp(problem.X[problem.has_weight], axis=0)
    varying = np.sort(widths[widths > 0])
    if not problem.kernel.has_coordinates or len(varying) < 2:
        return None
    ratio = varying[-1] / np.median(varying[:-1])
    if not ratio >= WIDE_COLUMN:
        return None
    j = int(widths.argmax())
    name = problem.feature_names[j] if problem.feature_names else f"x{j + 1}"
    return (
        f"Column {name!r} spans {ratio:.0e} times the median range of the other columns. "
        "Put the columns on one scale."
    )


def _large_cost(problem: Model) -> str | None:
    R = np.float64(problem.radius)
    cost = to_float(problem.price) * problem.sample_weight.max() * R * R / problem.f_size
    if "C" not in problem.parameters or not cost > LARGE_COST:
        return None
    return (
        f"C·R² is {cost:.0e}, where R = {R:.3g} is the radius of the data. Past {LARGE_COST:.0e}, "
        "w is a tiny difference of huge terms. Lower C, or scale the data down."
    )


def _cancellation(optimum: Optimum) -> str | None:
    terms = optimum.solution.rounded_alpha().sum() * optimum.problem.radius
    if not 0 < optimum.norm * CANCELLATION < terms:
        return None
    fix = "Lower C" if "C" in optimum.problem.parameters else "Raise nu"
    return (
        f"‖w‖ is only {optimum.norm / terms:.0e} of Σ α times the radius of the data, so w is a "
        f"tiny difference of large terms. {fix}, or take a kernel whose values are smaller."
    )


def _narrow_margin(optimum: SVMOptimum) -> str | None:
    if not too_narrow(optimum):
        return None
    margin = np.divide(1, optimum.norm)
    if not optimum.problem.is_linear and margin > 1e-3 * optimum.problem.radius:
        return (
            f"The kernel's values reach {np.abs(optimum.problem.gram).max() / margin**2:.0e} times "
            "the square of the margin. Centre the data, and scale it down."
        )
    return (
        f"The margin 1/‖w‖ is {margin:.3g}, which is {margin / optimum.problem.radius:.0e} of "
        "the radius of the data. Use a C small enough to allow some slack."
    )
