"""The relatives' conformance cases. Every number is a short binary fraction."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from cvxsvm.core.rationals import Array
from cvxsvm.oracle.catalogue import Entry, clouds
from cvxsvm.solver.kernels import RBF, Polynomial, Precomputed


def _case(name: str, exposes: str, *data: ArrayLike, **options: object) -> Entry:
    return name, exposes, data, options


def _column(*x: float) -> Array:
    return np.array(x, dtype=float)[:, None]


def _noisy_plane(m: int, d: int, seed: int) -> tuple[Array, Array]:
    points = clouds(m, 0, d + 1, 0, seed, centre=0)[0]
    X, noise = points[:, :d] + 1, points[:, d]
    return X, X @ np.resize([1.5, -1, 0.5], d) + 2 + noise / 2


def _uneven(m: int, d: int, sizes: list[int]) -> tuple[Array, Array]:
    """Columns of very unequal size make SMO zigzag."""
    X, y = clouds(m // 2, m // 2, d, 2, seed=7, centre=0.5)
    return X * np.resize(sizes, d), y


ZIGZAG, ONE_LONG = _uneven(120, 12, [1, 16, 64, 128]), _uneven(300, 16, [1, 1, 1, 64])[0]


def _extras(X: Array, *rest: Array, **options: object) -> Iterator[Entry]:
    """What every model needs: weights, and each kernel."""
    unequal, some_zero = np.resize([1, 4, 0.5, 2, 0.25], len(X)), np.resize([1, 0, 2], len(X))
    changes: list[tuple[str, str, dict[str, object]]] = [
        ("weighted", "Weights scale each row's bound.", {"sample_weight": unequal}),
        ("zero_weights", "Rows of weight 0 play no part.", {"sample_weight": some_zero}),
        ("rbf", "γ multiplies the squared distance.", {"kernel": RBF(0.5)}),
        ("rbf_narrow", "Most rows are support vectors.", {"kernel": RBF(4)}),
        ("poly", "γ and coef0 go inside the power.", {"kernel": Polynomial(2, 0.5, 1)}),
    ]
    for name, exposes, more in changes:
        yield name, exposes, (X, *rest), options | more
    gram = (X @ X.T, *rest)
    yield "precomputed", "X is the kernel matrix.", gram, options | {"kernel": Precomputed()}


PLANE, WIDE, LONG = _noisy_plane(30, 2, 1), _noisy_plane(8, 12, 2), _noisy_plane(120, 3, 3)
LINE = _column(0, 1, 2, 3, 4), [1, 3, 5, 7, 9]
STEPS = _column(0, 1, 2, 3), [1, 2, 6, 9]
REPEATS = _column(0, 0, 1, 1, 2, 2, 2), [0, 2, 1, 1, 2, 4, 4]
OUTLIER = _column(0, 1, 2, 3, 4, 5, 6), [1, 2, 3.5, 40, 5, 5.5, 7]
OVERLAP, APART = clouds(14, 18, 2, 1.5, seed=1), clouds(12, 12, 2, 6, seed=2)
CLOUD = clouds(32, 0, 2, 0, seed=4, centre=2)[0]


def _regression(**tube: object) -> Iterator[Entry]:
    """The cases that the two regressions share."""
    X, t = PLANE
    shared: list[tuple[str, str, tuple[ArrayLike, ...], float]] = [
        ("two_points", "A wrong factor or sign shows at once.", (_column(1, 3), [2, 6]), 1),
        ("collinear", "Every row lies on one line.", LINE, 4),
        ("b_interval", "No vector is free, so b fills an interval.", STEPS, 0.125),
        ("repeated_rows", "Equal rows, with equal and with unequal targets.", REPEATS, 1),
        ("outlier", "A far target pulls no harder than C.", OUTLIER, 1),
        ("noisy_plane", "Rows inside, on and outside the tube.", PLANE, 1),
        ("small_C", "The bound on α is C, and not C/m or 1.", PLANE, 0.125),
        ("negative_targets", "Targets are not labels, and b is far from 0.", (X, -t - 20), 2),
        ("wide", "More features than rows.", WIDE, 0.25),
        ("many_rows", "Hundreds of SMO steps.", LONG, 2),
        ("slow", "A cap of 1,000 steps stops far from the optimum.", _noisy_plane(90, 8, 4), 32),
    ]
    for name, exposes, data, C in shared:
        yield name, exposes, data, {"C": C, **tube}
    yield from _extras(X, t, C=0.5, **tube)


def svr() -> Iterator[Entry]:
    yield from _regression(epsilon=0.5)
    yield _case("all_in_tube", "There is no support vector, and b ≠ 0.", *STEPS, C=1, epsilon=5)
    yield _case("zero_epsilon", "The two edges of the tube coincide.", *PLANE, C=1, epsilon=0)


def nu_svr() -> Iterator[Entry]:
    yield from _regression(nu=0.5)
    yield _case("small_nu", "The tube widens to hold nearly every row.", *PLANE, C=1, nu=0.0625)
    yield _case("nu_one", "The tube shrinks to ε = 0.", *PLANE, C=0.25, nu=1)


def nu_svc() -> Iterator[Entry]:
    X, y = OVERLAP
    line, signs = _column(0, 1, 4, 7), [-1, -1, 1, 1]
    six, halves = _column(0, 1, 2, 4, 7, 8), np.repeat([-1, 1], 3)
    grid = [[0, 0], [0, 1], [0, 2], [2, 0], [2, 1], [2, 2]]
    yield from [
        _case("two_points", "f is divided by ρ.", _column(1, 4), [-1, 1], nu=0.5),
        _case("intervals", "No vector is free: b and ρ fill intervals.", line, signs, nu=0.5),
        _case("one_side_free", "One margin is fixed, and one is not.", six[1:], halves[1:], nu=0.5),
        _case("tied_margin", "Every row is on a margin: α is not unique.", grid, halves, nu=0.25),
        _case("repeated_rows", "Equal rows.", _column(0, 1, 1, 3, 3, 5), halves, nu=0.5),
        _case(
            "both_labels", "One point in both classes.", _column(0, 1, 3, 3, 5, 6), halves, nu=0.75
        ),
        _case("separable", "A small ν gives the hard margin.", *APART, nu=0.0625),
        _case("overlap", "Rows on both sides of each margin.", X, y, nu=0.625),
        _case("large_nu", "ν is near the largest that the classes allow.", X, y, nu=0.8125),
        _case("shifted", "b is far from 0.", X + 8, y, nu=0.625),
        _case("imbalanced", "Each class has half of Σ α.", *clouds(30, 6, 2, 3, seed=3), nu=0.25),
        _case("many_rows", "Hundreds of SMO steps.", *clouds(60, 60, 4, 2, seed=5), nu=0.5),
        _case("slow", "A cap of 1,000 steps is too few.", *ZIGZAG, nu=0.40625),
    ]
    yield from _extras(X, y, nu=0.625)


def one_class() -> Iterator[Entry]:
    line, grid = _column(1, 2, 4, 7), [[1, 0], [1, 1], [1, -1], [2, 0], [3, 1]]
    yield from [
        _case("two_points", "Σ α is ν·m, and not 1.", _column(1, 3), nu=0.25),
        _case("rho_interval", "No vector is free, so ρ fills an interval.", line, nu=0.5),
        _case("fraction", "ν·m is not whole, so one vector is free.", line, nu=0.625),
        _case("tied_boundary", "Three rows on the boundary: α is not unique.", grid, nu=0.25),
        _case("repeated_rows", "Equal rows.", _column(1, 2, 2, 2, 5, 5), nu=0.5),
        _case("negative_side", "w points away from the origin.", -CLOUD, nu=0.25),
        _case("row_at_origin", "One row has K(x, x) = 0.", _column(0, 1, 2, 3, 5), nu=0.5),
        _case("cloud", "Rows inside, on and outside the boundary.", CLOUD, nu=0.4375),
        _case("small_nu", "ν·m < 1, so no α reaches its bound.", CLOUD, nu=0.015625),
        _case("large_nu", "Nearly every α is at its bound.", CLOUD, nu=0.9375),
        _case("wide", "More features than rows.", WIDE[0], nu=0.5),
        _case("many_rows", "Many SMO steps.", LONG[0], nu=0.3125),
        _case("slow", "Many SMO steps, on columns of unequal size.", ONE_LONG, nu=0.40625),
    ]
    yield from _extras(CLOUD, nu=0.3125)


def several_classes() -> Iterator[Entry]:
    three = _column(0, 1, 3, 4, 7, 9), [1, 1, 2, 2, 3, 3]
    corners = [[0, 0], [0, 1], [4, 0], [5, 1], [0, 4], [1, 5], [4, 4], [5, 5]]
    X = clouds(45, 0, 2, 0, seed=6)[0] + np.resize([[0, 0], [2, 0], [1, 2]], (45, 2))
    y = np.resize([3, 1, 2], 45)
    yield from [
        _case("three_points", "One row a class.", [[0, 0], [2, 0], [0, 2]], [1, 2, 3], C=4),
        _case("two_classes", "Several classes may be two.", *OVERLAP, C=1),
        _case("middle_class", "No line parts the middle class from the rest.", *three, C=2),
        _case("label_order", "The labels come unsorted.", corners, np.repeat([7, 0, 10, -2], 2)),
        _case("lone_row", "One class has one row.", X, np.append(y[:-1], 9), C=2),
        _case("overlap", "Many points are claimed by two classes, or by none.", X, y, C=0.5),
        _case("small_C", "Every vector is at its bound.", X[:40], y[:40], C=0.015625),
        _case("twelve_classes", "10 sorts after 9.", X[:36] * 4, np.arange(36) % 12, C=0.25),
    ]
    order = np.argsort(y, kind="stable")  # so that weights of 0 fall in every class
    yield from _extras(X[order], y[order], C=0.5)
