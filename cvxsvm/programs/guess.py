"""A float guess of the active constraints. It saves time, and no answer depends on it."""

from __future__ import annotations

import clarabel
import numpy as np
from scipy import sparse

from cvxsvm.programs.matrices import floats
from cvxsvm.programs.quadratic import QuadraticProgram


def guess_active(program: QuadraticProgram) -> list[int]:
    """The rows of G that seem to hold with equality at the optimum, the surest first."""
    rows, right = np.vstack([program.A, program.G]), np.concatenate([program.b, program.h])
    P, q, rows, right = data = [floats(part) for part in (program.P, program.q, rows, right)]
    if not program.G.size or not all(np.isfinite(part).all() for part in data):
        return []
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-13
    settings.static_regularization_constant = 1e-12
    equalities = len(program.b)
    cones = [clarabel.ZeroConeT(equalities), clarabel.NonnegativeConeT(len(program.h))]
    found = clarabel.DefaultSolver(
        sparse.csc_matrix(np.triu(P)), q, sparse.csc_matrix(rows), right, cones, settings
    ).solve()
    # An active row has a multiplier and no slack, and an idle row the reverse.
    with np.errstate(all="ignore"):
        ratio = (np.array(found.z) / np.array(found.s))[equalities:]
    return [int(i) for i in np.argsort(-ratio) if ratio[i] > 1]
