"""In regression with ε = 0, raising a row's α and α* together changes nothing. Choose a vertex."""

from __future__ import annotations

import numpy as np

from cvxsvm.qp.form import StandardForm
from cvxsvm.rationals import Array


def untie_mirrors(form: StandardForm, alpha: Array) -> Array:
    """A guess with the same w and value, in which at most one row has both variables free."""
    up, down = np.flatnonzero(form.signs > 0), np.flatnonzero(form.signs < 0)
    if not np.array_equal(form.rows[up], form.rows[down]):
        return alpha
    shared = np.minimum(alpha[up], alpha[down])
    if not shared.any() or (form.p.floats[up] != -form.p.floats[down]).any():
        return alpha
    alpha = alpha.copy()
    alpha[up] -= shared
    alpha[down] -= shared
    if len(form.r) == 2:  # each sign keeps its sum, so put it back, filling the rows in turn
        rooms = [form.upper[side] - alpha[side] for side in (up, down)]
        room = np.minimum(*rooms)
        added = (shared.sum() - (room.cumsum() - room)).clip(0, room)
        for side, own_room in zip((up, down), rooms):
            alpha[side] = np.where(added == own_room, form.upper[side], alpha[side] + added)
    return alpha
