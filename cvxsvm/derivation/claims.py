"""`find_counterexample`: search small problems for an optimum on which a claim is false."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from cvxsvm.errors import InputError, NotSeparableError
from cvxsvm.oracle.cases import cases
from cvxsvm.oracle.reproduction import problem_code
from cvxsvm.oracle.shrink import is_flat, shrink
from cvxsvm.problem import Problem
from cvxsvm.proof.optimum import Optimum
from cvxsvm.proof.solver import solved


def find_counterexample(
    claim: Callable[[Optimum], Any], *, tries: int = 500, hard_margin: bool = False
) -> Problem | None:
    """A small problem whose optimum makes `claim(optimum)` false, or None, which proves nothing.

    The claim gives a bool, or one for each row. It is tried on `tries` linear problems with
    finite C, and with C = ∞ too if `hard_margin` is set.
    """
    if not callable(claim):
        raise InputError("claim must be a function that takes an Optimum and gives True or False.")

    def is_false(problem: Problem) -> bool:
        try:
            optimum = solved(problem)
        except NotSeparableError:
            return False
        try:
            holds = claim(optimum)
        except Exception as error:
            error.add_note(f"The claim raised this on:\n{problem_code(problem) or problem}")
            raise
        if np.asarray(holds).dtype != bool and np.size(holds):
            raise InputError(
                f"The claim gave {type(holds).__name__}. Return True or False, as all(...) does."
            )
        return not np.all(holds)

    flat = None
    for problem in filter(is_false, islice(_problems(hard_margin), tries)):
        if not is_flat(problem):
            return shrink(problem, is_false)
        flat = flat or problem
    return flat and shrink(flat, is_false)


def _problems(hard_margin: bool) -> Iterator[Problem]:
    """The degenerate conformance cases, then points on a small lattice, where ties are common."""
    yield from sorted((c.problem for c in cases(hard_margin=hard_margin)), key=lambda p: len(p.y))
    rng = random.Random(0)
    while True:
        m, d = rng.randint(3, 8), rng.randint(1, 3)
        X = [[rng.randint(-2, 3) for _ in range(d)] for _ in range(m)]
        y = [1, -1, *rng.choices([1, -1], k=m - 2)]
        yield Problem(X, y, rng.choice([1 / 8, 1 / 4, 1 / 2, 1, 2, 8] + [math.inf] * hard_margin))
