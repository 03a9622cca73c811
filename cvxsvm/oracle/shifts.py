"""How far the intercept may move, when a weight or ν is known only to its last digit.

Where weights balance, a whole interval of b is optimal. Rounding one of them, as in 0.1 + 0.2
against 0.3, leaves only an end of it, though the objective along it changes in its 16th digit.
No solver in floats can see that, so the audit takes the whole interval.
"""

from __future__ import annotations

import numpy as np

from cvxsvm.rationals import Array

ROUNDING = 1e-12  # of Σ α: an α this near to a bound may be off it by rounding alone


def shift_range(signs: Array, shortfall: Array, alpha: Array, upper: Array) -> tuple[float, float]:
    """The least and greatest t for which f + t meets the KKT conditions with α.

    A row's `shortfall`, such as 1 − y f(x), falls by sign·t. It must stay at least 0 where α > 0,
    and at most 0 where α is below `upper`.

    >>> shift_range(np.array([-1, 1]), np.array([0.0, 0.5]), np.ones(2), np.ones(2))
    (0.0, 0.5)
    """
    near = np.minimum(ROUNDING * alpha.sum(), upper / 1000)  # a row of tiny weight still counts
    is_positive, is_below = alpha > near, alpha < upper - near
    kinks = signs * shortfall  # the t at which each shortfall is 0
    low = kinks[np.where(signs > 0, is_below, is_positive)].max(initial=-np.inf)
    high = kinks[np.where(signs > 0, is_positive, is_below)].min(initial=np.inf)
    return min(0.0, float(low)), max(0.0, float(high))
