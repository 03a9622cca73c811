"""What in the data is known to defeat float solvers. Each cause is a measurement, not a proof."""

from __future__ import annotations

import numpy as np

from cvxsvm.floats.frames import radius
from cvxsvm.optimum import Optimum
from cvxsvm.problem import Problem
from cvxsvm.rationals import EPS

WIDE_COLUMN = 1e4  # its square enters K, and so takes half of float64's 16 digits
LARGE_COST = 1e10  # past this C·R², the dual's α stops giving a good w


def likely_causes(optimum: Optimum) -> tuple[str, ...]:
    """A sentence for each cause that is present, with what was measured and what to change."""
    pays_for_slack = bool(optimum.xi.any())
    found = [
        _wide_column(optimum.problem),
        _large_cost(optimum.problem) if pays_for_slack else _narrow_margin(optimum),
    ]
    return tuple(cause for cause in found if cause)


def too_narrow(hard: Optimum) -> bool:
    """Whether rounding K to float64 can move the hard margin's objective by a relative 1e-9."""
    problem = hard.problem
    size = np.square(radius(problem)) if problem.is_linear else np.abs(problem.gram).max()
    return bool(hard.alpha.sum() * size * EPS > 1e-9)


def _wide_column(problem: Problem) -> str | None:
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


def _large_cost(problem: Problem) -> str | None:
    R = radius(problem)
    cost = problem.costs.max() * R * R
    if not cost > LARGE_COST:
        return None
    return (
        f"C·R² is {cost:.0e}, where R = {R:.3g} is the radius of the data. Past {LARGE_COST:.0e}, "
        "w is a tiny difference of huge terms α·y·x. Lower C, or scale the data down."
    )


def _narrow_margin(optimum: Optimum) -> str | None:
    if not too_narrow(optimum):
        return None
    margin = np.divide(1, optimum.norm)
    return (
        f"The margin 1/‖w‖ is {margin:.3g}, which is {margin / radius(optimum.problem):.0e} of "
        "the radius of the data. Use a C small enough to allow some slack."
    )
