"""Seeded cases for every model, which vary what solvers get wrong.

A case is one level of each factor. A suite's fixed sample has every pair of levels, since most
bugs need one or two things to be so at once. The numbers come from `random()` by sums and
products alone, so they are the same on every machine.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np

from cvxsvm.core.rationals import Array
from cvxsvm.solver.kernels import RBF, Kernel, Linear, Polynomial, Precomputed

Levels = Mapping[str, Any]
Factors = Mapping[str, Sequence[Any]]
REGRESSIONS, SEVERAL = ("svr", "nu_svr"), ("one_vs_one", "one_vs_rest")

# Rows and columns go just past the usual sizes of a block or a cache.
COMMON: Factors = {
    "rows": [(9, 15), (65, 90), (257, 270)],
    "columns": [(1, 3), (17, 35), (129, 135)],
    "size": [1, 0.013, 310],
    "zeros": ["no zeros", "mostly zeros", "a zero row and a zero column"],
    "price": [0.07, 0.8, 11],  # C, for rows of length 1; or which ν
    "order": ["shuffled", "sorted", "sorted backward"],
}
KERNELS: Mapping[str, Factors] = {
    "polynomial": {"degree": [2, 3, 5], "coef0": [0, 0.6, 1.7]},
    "rbf": {"width": [0.3, 1, 2.7]},
}
WEIGHTS: Factors = {"weights": ["uneven weights", "some weights of 0", "large whole weights"]}
# Larger than a pair needs, and so tried with the other factors at their first level.
EXTREMES: Sequence[Levels] = [
    {"rows": (1030, 1100), "columns": (5, 9), "price": 3},
    {"rows": (20, 30), "columns": (515, 530), "price": 0.8},
]


def factors_of(model: str, kernel: str, is_weighted: bool) -> Factors:
    factors = {**COMMON, **KERNELS.get(kernel, {}), **(WEIGHTS if is_weighted else {})}
    if model in ("nu_svc", "one_class") and kernel in ("linear", "precomputed"):
        # No C makes up for the data's size here, and LIBSVM's stopping rule is an absolute one.
        factors["size"] = [3, 7, 40]
    if model in REGRESSIONS:
        factors["targets"] = [3, 9, 37]  # their size
    if model == "svr":
        factors["tube"] = [0.3, 0, 1.1]  # ε, beside the noise
    if model in SEVERAL:
        factors["labels"] = [(1, 2, 3), (10, 2, -1, 7), (0, 33, 5, 12, 4)]
    if model == "one_vs_rest":
        # In fewer columns the rest surround some class. Its w* is then nearly 0, and a sound
        # solver's stopping rule leaves its w far off.
        factors["columns"] = [(5, 8), *COMMON["columns"][1:]]
    return factors


def sample(model: str, kernel: str, is_weighted: bool) -> Iterator[Levels]:
    """With weights, only the pairs that have a weight: the rest are in the sample without."""
    factors, rng = factors_of(model, kernel, is_weighted), random.Random(0)
    settings = [[(name, level) for level in levels] for name, levels in factors.items()]
    wanted = {pair for two in combinations(settings, 2) for pair in product(*two)}
    wanted = {pair for pair in wanted if not is_weighted or "weights" in dict(pair)}
    while wanted:
        tries = [_drawn(factors, rng) for _ in range(200)]
        best = max(tries, key=lambda levels: len(wanted & set(combinations(levels.items(), 2))))
        wanted -= set(combinations(best.items(), 2))
        yield best
    for extreme in () if is_weighted else EXTREMES:
        yield {name: levels[0] for name, levels in factors.items()} | dict(extreme)


def drawn(model: str, kernel: str, is_weighted: bool, rng: random.Random) -> Levels:
    return _drawn(factors_of(model, kernel, is_weighted), rng)


def _drawn(factors: Factors, rng: random.Random) -> Levels:
    return {name: levels[int(rng.random() * len(levels))] for name, levels in factors.items()}


def arguments(model: str, kernel: str, levels: Levels, seed: str) -> tuple[str, dict[str, Any]]:
    """Words for the case, and the arguments of its model's constructor."""
    rng = random.Random(seed)
    ranges = levels["rows"], levels["columns"]
    m, d = (low + int(rng.random() * (high - low + 1)) for low, high in ranges)
    classes = levels.get("labels", (-1, 1))
    ranks = _ranks(rng, m, len(classes), levels["order"])
    X = _points(rng, ranks, d, model, levels["zeros"])
    given: dict[str, Any] = {}
    if model in REGRESSIONS:
        given["t"] = _targets(rng, X, levels["order"]) * levels["targets"]
    elif model != "one_class":
        given["y"] = np.array(classes)[ranks]
    if "weights" in levels:
        given["sample_weight"] = _weights(rng, ranks, levels["weights"])

    size = levels["size"] * _near_one(rng)
    X, given["kernel"] = X * size, _kernel(rng, kernel, levels, size)
    given["X"] = _inner_products(X) if kernel == "precomputed" else X
    # K grows with the square of the size only where no γ makes up for it.
    unit = size * size if kernel in ("linear", "precomputed") else 1
    given |= _numbers(rng, model, levels, unit, ranks, given.get("sample_weight", np.ones(m)))
    words = [f"{m:,} × {d:,} of size {size:.2g}", levels["zeros"], levels["order"]]
    words += [f"{len(classes)} classes" if model in SEVERAL else "", levels.get("weights")]
    return f"Generated: {', '.join(filter(None, words))}.", given


def _near_one(rng: random.Random) -> float:
    return 0.8 + 0.4 * rng.random()


def _noise(rng: random.Random, *shape: int) -> Array:
    """Bell-shaped, with variance 1."""
    draws = np.array([rng.random() for _ in range(3 * math.prod(shape))]).reshape(3, *shape)
    return 2 * (draws[0] + draws[1] + draws[2]) - 3


def _ranks(rng: random.Random, m: int, n_classes: int, order: str) -> Array:
    """Each row's class. The classes are of unequal sizes, and each has a row."""
    shares = [1 + 2 * rng.random() for _ in range(n_classes)]
    ends = np.cumsum(shares) / math.fsum(shares)
    rest = np.searchsorted(ends[:-1], (np.arange(m - n_classes) + 0.5) / (m - n_classes))
    ranks = sorted([*range(n_classes), *rest.tolist()], reverse=order == "sorted backward")
    return np.array(sorted(ranks, key=lambda _: rng.random()) if order == "shuffled" else ranks)


def _points(rng: random.Random, ranks: Array, d: int, model: str, zeros: str) -> Array:
    """Overlapping clouds away from the origin, with columns of unequal size and rows near 1."""
    centres = _noise(rng, int(ranks.max()) + 1, d)
    if len(centres) == 2:
        centres = np.where(centres[0] > 0, 1, -1) * np.array([[-1], [1]])
    # Under ν, classes that overlap much leave ρ = 0, and so no classifier.
    apart = {"nu_svc": 1.3, "one_class": 0}.get(model, 0.8) / math.sqrt(min(d, 9))
    X = _noise(rng, len(ranks), d) + apart * centres[ranks] + (1.5 if model == "one_class" else 0.6)
    X *= np.array([0.5 + rng.random() for _ in range(d)]) / math.sqrt(d)
    if zeros == "mostly zeros":
        X[:, 1:] *= 1.6 * (_noise(rng, len(ranks), d - 1) > 0.3)
    elif zeros != "no zeros":
        X[len(X) // 2], X[:, max(d - 1, 1) :] = 0, 0
    return X + 0.0


def _targets(rng: random.Random, X: Array, order: str) -> Array:
    """A plane with noise of size ¼, and every seventh target far above it."""
    slopes = _noise(rng, X.shape[1])
    t = np.array([math.fsum(x * slopes) for x in X]) + _noise(rng, len(X)) / 4
    t[3::7] += 1.5
    return t + (-6 if order == "sorted" else 2)


def _weights(rng: random.Random, ranks: Array, kind: str) -> Array:
    draws = np.array([rng.random() for _ in ranks])
    if kind == "large whole weights":
        return np.floor(1 + 9 * draws)
    weights = 0.2 + 2.5 * draws * draws
    if kind == "some weights of 0":
        weights[draws < 0.25] = 0
        weights[np.unique(ranks, return_index=True)[1]] = 1  # each class keeps a row
    return weights


def _kernel(rng: random.Random, name: str, levels: Levels, size: float) -> Kernel:
    gamma = _near_one(rng) / (size * size)
    if name == "polynomial":  # ⟨x, x⟩ is near 2, so this keeps a high power of it moderate
        return Polynomial(levels["degree"], gamma / 2, levels["coef0"] * _near_one(rng))
    if name == "rbf":
        return RBF(gamma * levels["width"])
    return Linear() if name == "linear" else Precomputed()


def _inner_products(X: Array) -> Array:
    """Of X rounded to 16 bits, so that the sums are exact and the matrix is semidefinite."""
    step = 2.0 ** (math.frexp(np.abs(X).max())[1] - 16)
    rounded = np.round(X / step) * step
    return rounded @ rounded.T


def _numbers(
    rng: random.Random, model: str, levels: Levels, unit: float, ranks: Array, weights: Array
) -> dict[str, float]:
    price = levels["price"] * _near_one(rng)
    share = price / (price + 0.8)  # from 0.07 to 0.94
    if model == "one_class":
        return {"nu": 0.1 + 0.75 * share}
    if model == "nu_svc":
        most = 2 * min(math.fsum(weights[ranks == k]) for k in (0, 1)) / math.fsum(weights)
        return {"nu": most * (0.6 + 0.35 * share)}
    numbers = {"C": price * levels.get("targets", 1) / unit}
    if model == "nu_svr":
        numbers["nu"] = 0.1 + 0.8 * rng.random()
    if model == "svr":
        numbers["epsilon"] = levels["tube"] * levels["targets"] * _near_one(rng) / 4
    return numbers
