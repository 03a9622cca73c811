"""The conformance cases. Every number is a short binary fraction, so floats hold it exactly."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from cvxsvm import examples
from cvxsvm.core.rationals import Array
from cvxsvm.solver.kernels import RBF, Polynomial, Precomputed

# Its name, what it exposes, the data (X, and any y or t), and the constructor's other arguments.
Entry = tuple[str, str, tuple[Any, ...], dict[str, Any]]


def entry(name: str, exposes: str, data: tuple[Any, Any], C: float = 1, **options: Any) -> Entry:
    return name, exposes, data, {"C": C, **options}


def _line(negative: list[float], positive: list[float]) -> tuple[Array, Array]:
    return _plane([[x] for x in negative], [[x] for x in positive])


def _plane(negative: list[Any], positive: list[Any]) -> tuple[Array, Array]:
    return np.array(negative + positive), np.repeat([-1, 1], [len(negative), len(positive)])


def clouds(
    negatives: int, positives: int, d: int, gap: float, seed: int, centre: float = 1
) -> tuple[Array, Array]:
    """Two bell-shaped clouds. Python promises that `random()` never changes; numpy does not."""
    rng = random.Random(seed)
    y = np.array(sorted([-1] * negatives + [1] * positives, key=lambda _: rng.random()))
    noise = [[2 * math.fsum(rng.random() - 0.5 for _ in range(3)) for _ in range(d)] for _ in y]
    return np.round(16 * (noise + y[:, None] * gap / 2 / math.sqrt(d) + centre)) / 16, y


def _grid(n: int) -> Array:
    return np.array([(i, j) for i in range(n) for j in range(n)])


THREE = examples.three_points()
BOUNDED = _line([0, 1, 3.5], [4, 5])
OVERLAP, APART = clouds(14, 16, 2, 1.5, seed=1), clouds(12, 12, 2, 6, seed=2)


def standard() -> Iterator[Entry]:
    """Linear kernel, finite C, no weights, well scaled."""
    X, y = OVERLAP
    grid = _grid(4)
    levels, signs = clouds(12, 12, 4, 2, seed=5)
    yield from [
        entry(
            "two_points",
            "The smallest problem: a wrong factor or sign in w or b shows at once.",
            _line([1], [3]),
        ),
        entry("three_points", "A row outside the margin must not pull on w or b.", THREE),
        entry(
            "five_points",
            "Three free vectors with unequal α expose a loop that stops early.",
            _plane([[2, 1], [3, 2]], [[1, 2], [2, 3], [3, 3]]),
            4,
        ),
        entry(
            "three_points_at_threshold",
            "α = C with no slack: code that needs a free vector for b finds none.",
            THREE,
            1 / 4,
        ),
        entry(
            "three_points_below_threshold",
            "A solver that ignores C returns the hard margin here.",
            THREE,
            1 / 8,
        ),
        entry(
            "intercept_interval",
            "With no free vector, a mean over the free vectors is NaN.",
            _line([0, 1], [3, 7]),
            1 / 64,
        ),
        entry(
            "narrow_interval",
            "With no free vector, b from one bounded vector misses the interval.",
            _line([0, 1, 2.25], [1.75, 3.5, 6]),
            1 / 4,
        ),
        entry(
            "bounded_vectors",
            "A mean of b over all support vectors is wrong when some are at C.",
            BOUNDED,
        ),
        entry(
            "first_vector_bounded",
            "b from the first support vector is wrong when that one is at C.",
            _line([4.5, 0, 1, 2], [4, 5, 6]),
            2,
        ),
        entry(
            "last_vector_bounded",
            "b from the last support vector is wrong when that one is at C.",
            _line([0, 1, 2], [4, 5, 6, 0.5]),
            2,
        ),
        entry(
            "far_from_origin",
            "A penalised or missing intercept gives another model.",
            _line([10, 11], [13, 14]),
        ),
        entry(
            "positive_intercept",
            "b > 0 exposes a flipped sign or an absolute value.",
            _line([-6, -5], [-3, -1]),
        ),
        entry(
            "negative_slope",
            "The positive class lies on the left, which exposes labels inferred from order.",
            _line([3, 4.5], [0, 1]),
        ),
        entry("zero_w", "w = 0 is right, so dividing by ‖w‖ fails.", _line([1], [0, 2])),
        entry(
            "xor", "No line helps: every α is C, and any b from −1 to 1 is optimal.", examples.xor()
        ),
        entry(
            "touching_point",
            "A point on the margin with α = 0 confuses tests for support vectors.",
            _plane([[-1, 0]], [[1, 0], [1, 1]]),
            8,
        ),
        entry(
            "parallel_rows",
            "Many α are optimal, and the Gram matrix is singular.",
            _plane([[-1, 0], [-1, 1], [-1, 2]], [[1, 0], [1, 1], [1, 2]]),
        ),
        entry(
            "seven_categories",
            "Every KKT category occurs, so each branch of a KKT test is used.",
            examples.seven_categories(),
            1 / 4,
        ),
        entry(
            "duplicate_rows",
            "Equal rows give SMO a step of zero curvature.",
            _line([0, 0, 1, 1], [2, 2, 2, 4]),
        ),
        entry(
            "both_labels",
            "One point under both labels: skipping pairs of zero curvature leaves α short.",
            _line([0, 2], [2, 5]),
        ),
        entry(
            "all_rows_equal",
            "Every pair has zero curvature, and the majority decides b.",
            _line([1, 1, 1], [1, 1]),
        ),
        entry(
            "zero_row",
            "A row of zeros has K_ii = 0, a divisor in coordinate descent.",
            _plane([[0, 0], [-1, 1]], [[2, 1], [1, 3]]),
        ),
        entry(
            "zero_column",
            "A feature that is always 0 must get weight 0.",
            _plane([[0, 1], [0, 2.5]], [[0, 2], [0, 4]]),
        ),
        entry(
            "constant_column",
            "A constant feature must get weight 0, and must not act as the intercept.",
            _plane([[1, 3], [1, 4]], [[1, 6], [1, 7]]),
        ),
        entry(
            "repeated_column",
            "Equal features make XᵀX singular, and must get equal weights.",
            (X[:10, [0, 0, 1]], y[:10]),
        ),
        entry(
            "one_positive",
            "With one positive row, every useful pair must include it.",
            _plane([[0, 0], [1, 0], [0, 1], [1, 1.5], [-1, 1]], [[2, 2]]),
        ),
        entry(
            "one_negative",
            "The only negative row is at its bound, so its class has no free vector for b.",
            _line([1], [1.5, 2, 3, 4, 6]),
        ),
        entry(
            "outlier",
            "One far, mislabelled row: the squared hinge bends to it and the hinge does not.",
            _line([0, 0.5, 1, 1.5, 9], [3, 3.5, 4, 4.5, 5]),
        ),
        entry(
            "far_correct_point",
            "A far, correct row has no loss, unless the hinge lacks its max with 0.",
            _line([0, 1], [3, 12]),
        ),
        entry(
            "square_matrix",
            "With as many rows as features, a transposed X raises no error.",
            clouds(2, 2, 4, 2, seed=3),
        ),
        entry(
            "more_features_than_rows",
            "With d > m nearly every row is a free vector.",
            clouds(3, 4, 12, 2, seed=4),
        ),
        entry(
            "unequal_features",
            "Features of unequal spread expose a solver that rescales and does not undo it.",
            (X * [2, 0.5], y),
        ),
        entry(
            "lattice_ties",
            "Many rows share each margin, so ties in the choice of a pair matter.",
            (grid, np.where(grid.sum(axis=1) > 3, 1, -1)),
        ),
        entry(
            "binary_features",
            "0/1 features repeat rows and tie margins.",
            ((levels > 1) * 1, signs),
        ),
        entry("overlap", "Free and bounded vectors together: the ordinary case.", OVERLAP),
        entry(
            "overlap_small_C",
            "At small C, w is proportional to C, so C/m, 2C or λ show directly.",
            OVERLAP,
            1 / 32,
        ),
        entry(
            "overlap_large_C",
            "At large C convergence is slow, which exposes a cap on iterations.",
            OVERLAP,
            16,
        ),
        entry(
            "tiny_C",
            "All α are below a fixed cutoff such as 1e-3 for support vectors.",
            _line([0, 4, 12], [20, 28, 36]),
            1 / 2048,
        ),
        entry(
            "separable_large_C",
            "The α are far below C, so a cutoff relative to C loses them.",
            APART,
            1024,
        ),
        entry(
            "sorted_labels",
            "All negatives come first, which defeats a search among neighbouring rows.",
            (X[np.argsort(y, kind="stable")], np.sort(y)),
            1 / 2,
        ),
        entry(
            "imbalanced",
            "With few positives, b is far from the midpoint of the class means.",
            clouds(34, 6, 3, 2.5, seed=6),
            2,
        ),
        entry(
            "ten_features",
            "Many free vectors must all reach margin 1 together.",
            clouds(25, 25, 10, 2, seed=7, centre=0.5),
            1 / 2,
        ),
        entry(
            "hundred_rows",
            "One pass over the rows is not enough.",
            clouds(45, 55, 4, 2, seed=8),
            1 / 2,
        ),
    ]


def weighted() -> Iterator[Entry]:
    X, y = OVERLAP
    yield from [
        entry(
            "weights",
            "A weight only bounds α, so on a free vector it must change nothing.",
            _line([0, 2], [1, 5]),
            sample_weight=[3, 1, 1, 2],
        ),
        entry(
            "weights_at_bounds",
            "A whole-number weight must equal repeating the row.",
            _line([0, 2], [1, 5]),
            sample_weight=[1, 3, 2, 1],
        ),
        entry(
            "zero_weight",
            "A row of weight 0 plays no part, but keeps its index.",
            _line([9, 0, 1], [3, 4]),
            sample_weight=[0, 1, 1, 1, 1],
        ),
        entry(
            "class_weights",
            "SMO must clip each α of a pair to its own bound.",
            OVERLAP,
            1 / 4,
            sample_weight=np.where(y > 0, 4, 1),
        ),
        entry(
            "weights_not_normalised",
            "Weights scale C; normalising them changes the problem.",
            OVERLAP,
            1 / 8,
            sample_weight=[1 / 8, 1 / 4, 1 / 2] * 10,
        ),
    ]


def hard() -> Iterator[Entry]:
    yield from [
        entry(
            "hard_three_points", "C = ∞ gives NaN in a bound such as C − α or C·0.", THREE, math.inf
        ),
        entry(
            "hard_narrow",
            "α = 2048 exposes a large finite C standing in for ∞.",
            _line([0, 1], [1 + 1 / 32, 2]),
            math.inf,
        ),
        entry("hard_clouds", "Only the few nearest rows may have α > 0.", APART, math.inf),
    ]


def ill_scaled() -> Iterator[Entry]:
    X, y = OVERLAP
    yield from [
        entry(
            "large_offset",
            "A float32 kernel matrix loses the differences between rows.",
            _line([100000.125, 100001.125], [100002.25, 100003.25]),
            8,
        ),
        entry(
            "scaled_up",
            "α near 1e-9 falls under absolute tolerances.",
            (THREE[0] * 2**14, THREE[1]),
        ),
        entry(
            "scaled_down",
            "Curvatures near 1e-12 fall under absolute tolerances.",
            (THREE[0] / 2**20, THREE[1]),
            2**40,
        ),
        entry(
            "mixed_scales",
            "Features 4,000 times apart in size make the Gram matrix ill-conditioned.",
            (X * [256, 1 / 16], y),
        ),
        entry("huge_C", "w is a small difference of large terms α·y·x.", OVERLAP, 2**17),
    ]


def kernelised() -> Iterator[Entry]:
    X, y = OVERLAP
    ring = (X - 1, np.where(((X - 1) ** 2).sum(axis=1) > 2, 1, -1))
    quadratic = Polynomial(2, 1, 1)
    yield from [
        entry("polynomial_xor", "XOR needs the cross term x₁x₂.", examples.xor(), kernel=quadratic),
        entry(
            "polynomial_ring",
            "b must come from kernel values, not from a linear w.",
            ring,
            kernel=quadratic,
        ),
        entry(
            "polynomial_parameters",
            "gamma, coef0 and degree all differ from their defaults.",
            OVERLAP,
            kernel=Polynomial(4, 1 / 8, 1 / 2),
        ),
        entry(
            "polynomial_homogeneous",
            "coef0 = 0 exposes a built-in + 1.",
            ring,
            1 / 2,
            kernel=Polynomial(2, 1 / 2, 0),
        ),
        entry(
            "polynomial_hard",
            "A hard margin exists in feature space though no line separates.",
            examples.xor(),
            math.inf,
            kernel=quadratic,
        ),
        entry(
            "rbf_xor",
            "gamma taken for σ, or for 1/(2σ²), changes every α.",
            examples.xor(),
            8,
            kernel=RBF(1 / 4),
        ),
        entry(
            "rbf_ring",
            "A distance left unsquared gives another kernel.",
            ring,
            2,
            kernel=RBF(1 / 2),
        ),
        entry(
            "rbf_overlap",
            "Bounded and free vectors together, with b far from 0.",
            clouds(22, 8, 2, 2, seed=9),
            kernel=RBF(1),
        ),
        entry(
            "rbf_narrow",
            "K is nearly the identity, so b alone carries the class balance.",
            clouds(7, 3, 2, 1, seed=10),
            2,
            kernel=RBF(64),
        ),
        entry(
            "rbf_duplicates",
            "Equal rows make K singular.",
            _line([0, 0, 3], [1, 1, 2]),
            4,
            kernel=RBF(1),
        ),
        entry(
            "rbf_weights",
            "Weights bound α under a kernel too.",
            BOUNDED,
            kernel=RBF(1 / 2),
            sample_weight=[1, 1, 4, 1 / 2, 1],
        ),
        entry(
            "rbf_hard",
            "Distinct points always have a hard margin under RBF.",
            _line([0, 2], [1, 3.5]),
            math.inf,
            kernel=RBF(1),
        ),
        entry(
            "precomputed_linear",
            "X is the Gram matrix, not a table of features.",
            (BOUNDED[0] @ BOUNDED[0].T, BOUNDED[1]),
            kernel=Precomputed(),
        ),
        entry(
            "precomputed_quadratic",
            "A Gram matrix of low rank defeats a plain Cholesky factorisation.",
            ((X @ X.T / 4 + 1) ** 2, y),
            kernel=Precomputed(),
        ),
    ]
