"""Rigorous error terms, each tested where it decides the answer."""

import numpy as np
import pytest

from cvxsvm.proof.semidefinite import _definite_in_floats


@pytest.mark.parametrize("excess", [2.0**-10, 2.0**-24, 2.0**-36])
def test_an_inaccurate_cholesky_factor_proves_nothing(monkeypatch, excess):
    # The proof rests on the residual K − LLᵀ, and not on LAPACK's word that it found a factor.
    # Here the factor is that of a nearby matrix, as one made at a low precision would be.
    definite = np.array([[1, 1 - excess], [1 - excess, 1]])
    indefinite = np.array([[1, 1 + excess], [1 + excess, 1]])  # its determinant is negative
    assert _definite_in_floats(definite) and not _definite_in_floats(indefinite)

    cholesky = np.linalg.cholesky
    monkeypatch.setattr(np.linalg, "cholesky", lambda K: cholesky(K - indefinite + definite))
    assert not _definite_in_floats(indefinite)
