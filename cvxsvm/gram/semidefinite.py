"""Proving that a precomputed matrix is a kernel matrix. Nothing is proven about one that is not."""

from __future__ import annotations

import numpy as np
from flint import arb_mat, fmpz_mat

from cvxsvm import progress
from cvxsvm.gram.precision import precision
from cvxsvm.rationals import EPS, Array, Rationals

SMALL = 40


def shown_semidefinite(K: Rationals) -> bool:
    """True only if K is exactly symmetric and positive semidefinite."""
    progress.report("checking that the matrix is positive semidefinite")
    if not (K.values == K.values.T).all():
        return False
    distinct = np.unique(K.first_equal)
    K = K[np.ix_(distinct, distinct)]
    if _definite_in_floats(K.floats):
        return True
    if len(K) > 2 * SMALL and _plainly_indefinite(K[: 2 * SMALL, : 2 * SMALL]):
        return False
    # A symmetric matrix is semidefinite exactly when it is definite on a basis of its columns.
    echelon, _, rank = K.integer_matrix()[0].rref()
    basis, j = [], 0
    for i in range(rank):
        while echelon[i, j] == 0:
            j += 1
        basis.append(j)
    core = K[np.ix_(basis, basis)]
    if rank <= SMALL:
        return rank == 0 or not _plainly_indefinite(core)
    with precision(512):
        return _definite_in_floats(core.floats) or _definite_in_balls(core.integers()[0].tolist())


def _plainly_indefinite(K: Rationals) -> bool:
    """The eigenvalues are all ≥ 0 exactly when det(tI + K) has no negative coefficient."""
    return any(c < 0 for c in (-fmpz_mat(K.integers()[0].tolist())).charpoly().coeffs())


def _definite_in_floats(K: Array) -> bool:
    """Verified Cholesky: K = LLᵀ + shift·I + E is definite if ‖E‖ < shift, rounding included."""
    n = len(K)
    shift = 64 * (n + 4) * EPS * np.abs(K).sum(axis=1).max() + 1e-290
    try:
        L = np.linalg.cholesky(K - shift * np.eye(n))
    except np.linalg.LinAlgError:
        return False
    rounding = (n + 4) * EPS * (np.abs(L) @ np.abs(L).sum(axis=0) + np.abs(K).sum(axis=1))
    return bool((np.abs(K - shift * np.eye(n) - L @ L.T).sum(axis=1) + rounding).max() < shift / 2)


def _definite_in_balls(K: list[list[object]]) -> bool:
    """[[A, B], [Bᵀ, D]] is definite exactly when A and its Schur complement D − BᵀA⁻¹B are."""
    if len(K) == 1:
        return bool(arb_mat(K)[0, 0] > 0)
    h = len(K) // 2
    A, B, D = [r[:h] for r in K[:h]], arb_mat([r[h:] for r in K[:h]]), [r[h:] for r in K[h:]]
    if not _definite_in_balls(A):
        return False
    rest = arb_mat(D) - B.transpose() * arb_mat(A).solve(B, nonstop=True)
    return _definite_in_balls(rest.tolist())
