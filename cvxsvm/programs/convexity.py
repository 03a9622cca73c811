"""An exact test that a quadratic form is convex."""

from __future__ import annotations

import numpy as np

from cvxsvm.programs.errors import NotConvex
from cvxsvm.programs.matrices import exact_array, flint_matrix, floats, pivot_columns
from cvxsvm.rationals import Array

SMALL = 20  # up to this size, determinants are quicker than floats
ROUNDING = 1e-12  # chooses the advice in a message, and never the verdict


def require_convex(P: Array) -> None:
    """Refuse a symmetric matrix that is not positive semidefinite."""
    used = np.flatnonzero(P.astype(bool).any(axis=0))
    P = P[np.ix_(used, used)]
    if _is_semidefinite(P):
        return
    eigenvalues = np.linalg.eigvalsh(_scaled_floats(P))
    curvature = min(float(eigenvalues[0] / np.abs(eigenvalues).max()), 0.0)
    fix = "Check its signs. It must be so everywhere, not only where the constraints hold."
    if curvature > -ROUNDING:
        fix = "That may be rounding: for a Gram matrix Z @ Z.T, write sum_squares(Z.T @ a)."
    raise NotConvex(
        "The objective is not convex if minimised, or not concave if maximised: an eigenvalue has "
        f"the wrong sign, and about {abs(curvature):.1g} times the largest size. {fix}",
        curvature,
    )


def _is_semidefinite(P: Array) -> bool:
    """A symmetric matrix is semidefinite exactly when it is definite on a basis of its columns."""
    if np.count_nonzero(P) == np.count_nonzero(P.diagonal()):
        return all(P.diagonal() >= 0)
    echelon, _, rank = flint_matrix(P).numer_denom()[0].rref()
    basis = pivot_columns(echelon, rank)
    core = P[np.ix_(basis, basis)]
    if rank > SMALL and _is_plainly_definite(core):
        return True
    # Sylvester's criterion.
    return all(flint_matrix(core[:k, :k]).det() > 0 for k in range(1, rank + 1))


def _is_plainly_definite(P: Array) -> bool:
    """P is definite if TᵀPT is strictly diagonally dominant, whatever T is. Floats propose T."""
    eigenvalues, vectors = np.linalg.eigh(_scaled_floats(P))
    if eigenvalues[0] <= 0:
        return False
    T = flint_matrix(exact_array(vectors / np.sqrt(eigenvalues)))
    rows = (T.transpose() * flint_matrix(P) * T).numer_denom()[0].tolist()
    return all(2 * row[i] > sum(map(abs, row)) for i, row in enumerate(rows))


def _scaled_floats(P: Array) -> Array:
    return floats(P / np.abs(P).max())
