"""Valid input that is hard on floats, by name."""

import math

import numpy as np

from cvxsvm import Problem
from cvxsvm.examples import gaussians


def hostile_problems(m=40, seed=1):
    rng = np.random.default_rng(seed)
    found = {}
    for kind, gap in (("overlap", 1), ("apart", 9)):
        X, y = gaussians(m, 3, gap, seed)
        for scale in (1e-9, 1e9):
            found[f"{kind}-scale{scale:g}"] = Problem(X * scale, y)
            found[f"{kind}-scale{scale:g}-hard"] = Problem(X * scale, y, math.inf)
        for C in (1e-9, 1e-6, 1e6, 1e9, 1e12):
            found[f"{kind}-C{C:g}"] = Problem(X, y, C)
        twice, labels = np.vstack([X, X[: m // 2]]), np.append(y, y[: m // 2])
        for C in (1, math.inf):
            found[f"{kind}-offset-C{C}"] = Problem(X + 1e9, y, C)
            found[f"{kind}-duplicates-C{C}"] = Problem(twice, labels, C)
            found[f"{kind}-both-labels-C{C}"] = Problem(np.vstack([X, X[0]]), [*y, -y[0]], C)
            found[f"{kind}-lone-point-C{C}"] = Problem(X, np.arange(m) == 1, C)
        found[f"{kind}-mixed-scales"] = Problem(X * [1e-4, 1, 1e4], y)
    grid = np.array([(i, j) for i in range(6) for j in range(6)])
    thin = np.column_stack([np.repeat([0, 1e-12], 4), np.tile([0, 1, 2, 3], 2)])
    for C in (0.01, 1, 100, math.inf):
        found[f"lattice-split-C{C}"] = Problem(grid, grid.sum(axis=1) > 5, C)
        found[f"lattice-chequered-C{C}"] = Problem(grid, grid.sum(axis=1) % 2, C)
        found[f"lattice-random-C{C}"] = Problem(rng.integers(0, 3, (m, 3)), np.arange(m) % 2, C)
        found[f"wide-C{C}"] = Problem(*gaussians(8, 200, 2, seed), C)
        found[f"all-zero-C{C}"] = Problem(np.zeros((7, 2)), np.arange(7) % 2, C)
        found[f"nearly-touching-C{C}"] = Problem(thin, np.repeat([-1, 1], 4), C)
    return found
