"""A guess at α, by the method that suits the kernel."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import numpy as np

from cvxsvm import limits
from cvxsvm.gram.sparse import SparseGram
from cvxsvm.guess.features import guess_from_features
from cvxsvm.guess.mirrors import untie_mirrors
from cvxsvm.guess.polish import polish
from cvxsvm.guess.smo import Iterate, smo
from cvxsvm.guess.sparse import guess_from_sparse_rows
from cvxsvm.qp.form import StandardForm
from cvxsvm.qp.presolve import Presolved
from cvxsvm.rationals import Array

TINY = 14  # up to so many variables, exact steps from α = 0 cost less than any guess
SMALL = 30  # and up to so many, less than a careful one


def propose(form: StandardForm) -> Array:
    """α in the box, exactly 0 or `form.upper` where it seems to be on a bound."""
    for method in _methods(form):
        with np.errstate(all="ignore"), contextlib.suppress(np.linalg.LinAlgError):
            alpha = method(form)
            if alpha is not None and np.isfinite(alpha).all():
                return untie_mirrors(form, np.clip(alpha, 0, form.upper))
    return np.zeros(len(form))


def _methods(form: StandardForm) -> list[Callable[[StandardForm], Array | None]]:
    if isinstance(form.gram, SparseGram):
        return [guess_from_sparse_rows]
    if len(form) <= TINY:
        return []
    if len(form) <= SMALL:
        return [_rough_guess] if form.gram.dimension is not None and form.has_upper.all() else []
    may_be_unbounded = form.is_hard.any() and form.gram.error == 0  # SMO finds no ray
    if form.gram.dimension is not None or may_be_unbounded:
        return [guess_from_features]
    # SMO stalls where K is nearly singular. Its rank is then low, and its features are few.
    return (
        [_guess_from_columns, guess_from_features] if _can_factor(form) else [_guess_from_columns]
    )


def _can_factor(form: StandardForm) -> bool:
    return len(form.gram.points) <= limits.KERNEL_ROWS


def _rough_guess(form: StandardForm) -> Array:
    """A few steps of SMO, which find most of the variables at their bounds."""
    state = Iterate(form)
    smo(state, 1e-2 * state.scale(), most_steps=len(form))
    return np.abs(state.c)


def _guess_from_columns(form: StandardForm) -> Array | None:
    """SMO and a polish, with equal rows merged. None if they stall and features can be tried."""
    merged = Presolved(form, np.ones(len(form), dtype=bool))
    state = Iterate(merged.form(bits=0))
    steps = (10 if _can_factor(form) else 100) * len(state.c) + 1_000
    smo(state, 1e-3 * state.scale(), steps)
    if not polish(state) and _can_factor(form):
        return None
    return merged.fill(np.abs(state.c), at_upper=np.abs(state.c) >= state.form.upper)
