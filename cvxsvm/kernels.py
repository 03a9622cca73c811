"""Kernels, with scikit-learn's parameter meanings. Their matrices here are floats."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np

from cvxsvm import limits
from cvxsvm.errors import InputError
from cvxsvm.rationals import EPS, Array, Rationals, positive_number, rational, to_float


@dataclass(frozen=True)
class Linear:
    """K(x, z) = ⟨x, z⟩"""

    name: ClassVar[str] = "linear"

    def __call__(self, A: Array, B: Array) -> Array:
        return A @ B.T


@dataclass(frozen=True)
class Polynomial:
    """K(x, z) = (gamma ⟨x, z⟩ + coef0)^degree"""

    degree: int = 3
    gamma: Any = "scale"
    coef0: Any = 0
    name: ClassVar[str] = "polynomial"

    def __post_init__(self) -> None:
        if not isinstance(self.degree, numbers.Integral) or not 1 <= self.degree <= limits.DEGREE:
            raise InputError(
                f"degree must be a whole number from 1 to {limits.DEGREE}, not {self.degree!r}."
            )
        try:
            coef0 = rational(self.coef0)
        except InputError as error:
            raise InputError(f"coef0 must be a number: {error}.") from None
        if coef0 < 0:
            raise InputError(
                "coef0 must be 0 or more: a negative one gives a kernel that is not "
                "positive semidefinite."
            )
        object.__setattr__(self, "degree", int(self.degree))
        object.__setattr__(self, "coef0", coef0)
        object.__setattr__(self, "gamma", _checked_gamma(self.gamma))

    def __call__(self, A: Array, B: Array) -> Array:
        return (_float_gamma(self.gamma) * (A @ B.T) + to_float(self.coef0)) ** self.degree


@dataclass(frozen=True)
class RBF:
    """K(x, z) = exp(−gamma ‖x − z‖²)"""

    gamma: Any = "scale"
    name: ClassVar[str] = "rbf"

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", _checked_gamma(self.gamma))

    def __call__(self, A: Array, B: Array) -> Array:
        from scipy.spatial.distance import cdist

        # Differences first: ‖x‖² − 2⟨x, z⟩ + ‖z‖² loses every digit far from the origin.
        K = cdist(A, B, "sqeuclidean")
        K *= -_float_gamma(self.gamma)
        return np.exp(K, out=K)


@dataclass(frozen=True)
class Precomputed:
    """X is the Gram matrix. A new point is given as its kernel values with the training rows."""

    name: ClassVar[str] = "precomputed"

    def __call__(self, A: Array, B: Array) -> Array:
        return A


Kernel = Linear | Polynomial | RBF | Precomputed
KERNEL_NAMES = ("linear", "polynomial", "rbf", "precomputed")


def kernel_name(given: Any) -> str:
    """One of `KERNEL_NAMES`. scikit-learn's "poly" is taken too."""
    name = "polynomial" if given == "poly" else given
    if name not in KERNEL_NAMES:
        raise InputError(f"There is no kernel {given!r}. Choose from {', '.join(KERNEL_NAMES)}.")
    return name


def kernel_by_name(name: Any, degree: int = 3, gamma: Any = "scale", coef0: Any = 0) -> Kernel:
    name = kernel_name(name)
    if name == "polynomial":
        return Polynomial(degree, gamma, coef0)
    return RBF(gamma) if name == "rbf" else Linear() if name == "linear" else Precomputed()


def _checked_gamma(gamma: Any) -> Fraction | str:
    if isinstance(gamma, str) and gamma in ("scale", "auto"):
        return gamma
    return positive_number(gamma, 'gamma, unless it is "scale" or "auto",')


def _float_gamma(gamma: Fraction | str) -> float:
    if isinstance(gamma, str):
        raise InputError(f'gamma="{gamma}" depends on the data. Call problem.kernel instead.')
    return to_float(gamma)


def for_data(kernel: Kernel, X: Rationals) -> Kernel:
    """The kernel with gamma as a number: "auto" is 1/d, and "scale" is 1/(d · X.var()), exactly."""
    if not isinstance(kernel, Polynomial | RBF) or not isinstance(kernel.gamma, str):
        return kernel
    d = X.floats.shape[1]
    if kernel.gamma == "auto":
        return replace(kernel, gamma=Fraction(1, d))
    N, D = X.integers()
    variance = Fraction((N * N).sum(), N.size * D * D) - Fraction(N.sum(), N.size * D) ** 2
    return replace(kernel, gamma=1 / (d * variance) if variance else 1)


def require_gram_matrix(K: Array) -> None:
    """Refuse a matrix that is asymmetric or indefinite by more than rounding can explain."""
    m = len(K)
    if K.shape != (m, m):
        raise InputError(f"A precomputed kernel needs the square Gram matrix, not shape {K.shape}.")
    size = np.abs(K).max()
    with np.errstate(over="ignore"):
        single = np.array_equal(K.astype(np.float32), K)
    # Numbers as short as integers or halves fit float32 without having been rounded to it.
    short = not (np.ldexp(np.frexp(K)[0], 20) % 1).any() or not (K % 1).any()
    rounding = size * (2.0**-22 if single and not short else 64 * EPS)
    i, j = np.unravel_index(np.argmax(np.abs(K - K.T)), K.shape)
    lowest = np.linalg.eigvalsh(K / 2 + K.T / 2)[0]
    if abs(K[i, j] - K[j, i]) > 16 * rounding:
        raise InputError(
            f"The precomputed matrix is not symmetric: K[{i}, {j}] = {K[i, j]} but "
            f"K[{j}, {i}] = {K[j, i]}. Pass (K + K.T) / 2, whose smallest eigenvalue is "
            f"{lowest:.6g}, if that is what you mean."
        )
    if lowest < -m * rounding:
        raise InputError(
            f"The precomputed matrix is not positive semidefinite: it has the eigenvalue "
            f"{lowest:.6g}, so the problem is not convex. Check the kernel, give its values with "
            f"more digits, or add {-lowest * 1.01:.3g} to the diagonal."
        )


def factor(K: Array) -> Array:
    """Features Φ with ΦΦᵀ = K up to rounding, in as few columns as K's rank needs."""
    from scipy.linalg.lapack import dpstrf

    L, order, rank, _ = dpstrf(K, lower=True, tol=16 * EPS * max(K.diagonal().max(), 0))
    features = np.zeros((len(K), max(rank, 1)))
    features[order - 1, :rank] = np.tril(L[:, :rank])
    return features
