"""Whether every optimum of a program is, under a reading, an optimum of the SVM."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from flint import fmpq

from cvxsvm.core.rationals import Array, to_fmpq, to_fraction
from cvxsvm.core.text import show
from cvxsvm.crosscheck.small_cases import Case
from cvxsvm.derivation.readings import ALPHA, BETA, SCALES, Form, Part, Reading
from cvxsvm.derivation.runs import Run, Runs
from cvxsvm.models.svm import Problem
from cvxsvm.oracle.candidate import Candidate
from cvxsvm.programs.matrices import exact_array, floats, times, zeros

BALANCE = "Σ α y"


@dataclass(frozen=True, eq=False)
class Condition:
    """At the SVM's optima, row·answer lies from `low` to `high`. `unit` is its natural size."""

    name: str
    row: Array
    low: fmpq
    high: fmpq | None
    unit: fmpq

    def miss(self, answer: Array) -> fmpq:
        value = self.row @ answer
        above = fmpq(0) if self.high is None else value - self.high
        return max(self.low - value, above, fmpq(0))

    def expected(self) -> str:
        low = show(to_fraction(self.low))
        if self.high is None:
            return f"at least {low}"
        return low if self.low == self.high else f"from {low} to {show(to_fraction(self.high))}"


@dataclass(frozen=True, eq=False)
class Mismatch:
    """How a program differs from the SVM on a case. `rows` has a name, its value and the SVM's."""

    case: Case
    summary: str
    rows: tuple[tuple[str, str, str], ...] = ()
    refutes: bool = True  # False if the builder's own rounding could explain it
    status: str = "optimal"
    candidate: Candidate | None = None
    broken: tuple[str, ...] = ()  # the names of the rows that differ


@lru_cache(maxsize=1024)
def conditions(problem: Problem, is_dual: bool, keeps_w: bool = False) -> list[Condition]:
    """The SVM's optimal set. An answer is (w, b) for a primal, and α or (α, w) for a dual."""
    svm, (m, d) = problem.solved().exact, problem.X.shape
    assert svm is not None and svm.w is not None
    X, y, w = exact_array(problem.X), exact_array(problem.y), exact_array(np.array(svm.w))
    alpha, b = exact_array(np.array(svm.alpha)), to_fmpq(svm.b)
    names = [f"w[{k}]" for k in range(d)] if d > 1 else ["w"]
    w_unit = max(*abs(w), 1 / abs(X).max())
    entry = exact_array(np.eye(m + d * keeps_w if is_dual else d + 1))
    if not is_dual:
        low, high = map(to_fmpq, svm.b_interval)
        found = [Condition(names[k], entry[k], w[k], w[k], w_unit) for k in range(d)]
        return [*found, Condition("b", entry[d], low, high, 1 + abs(b))]

    # These are the KKT conditions at the SVM's w and b, which just the optimal α meet.
    unit, found = alpha.max(), []
    for i, margin in enumerate(svm.margins):
        is_open = margin == 1 and (problem.is_hard or not problem.is_squared)
        if is_open and not problem.solved().alpha_unique:
            top = None if problem.is_hard else to_fmpq(problem.C)
            found.append(Condition(f"α[{i}]", entry[i], fmpq(0), top, unit))
        else:
            found.append(Condition(f"α[{i}]", entry[i], alpha[i], alpha[i], unit))
    if problem.intercept != "none":
        found.append(Condition(BALANCE, y @ entry[:m], y @ alpha, y @ alpha, unit))
    for k in range(d):
        name, row = names[k].replace("w", "Σ α y x"), (y * X[:, k]) @ entry[:m]
        found.append(Condition(name, row, w[k], w[k], unit * abs(X).max()))
        if keeps_w:
            found.append(Condition(names[k], entry[m + k], w[k], w[k], w_unit))
    return found


def weights(form: Form, problem: Problem) -> Array:
    """What the user's vector is multiplied by, entry by entry, to give α or β."""
    number, C_power, m_power = SCALES[form.scale]
    scale = number * (problem.C if C_power else 1) * len(problem.y) ** m_power
    sign = form.sign if form.kind == ALPHA else 1
    return sign * scale * (problem.y if form.labelled else np.ones(len(problem.y)))


def answer_map(reading: Reading, problem: Problem, unknowns: int) -> Array:
    """The matrix that takes the user's unknowns to an answer. Its floats are exact."""

    def entries(part: Part) -> Array:
        return np.eye(unknowns)[part.places(problem.X, problem.y)]

    form, vector = reading.form, entries(reading.vector)
    if form.kind in (ALPHA, BETA):
        vector = weights(form, problem)[:, None] * vector
    if form.kind == ALPHA:
        return vector if reading.w is None else np.vstack([vector, entries(reading.w)])
    b = np.zeros(unknowns) if reading.b is None else form.sign * entries(reading.b)
    if form.kind == BETA and reading.b is None and problem.intercept == "penalized":
        b = vector.sum(axis=0)
    return np.vstack([problem.X.T @ vector if form.kind == BETA else vector, b])


def candidate_of(reading: Reading, problem: Problem, answer: Array) -> Candidate:
    if reading.form.kind == ALPHA:
        return Candidate(alpha=answer[: len(problem.y)])
    return Candidate(w=answer[:-1], b=answer[-1])


def mismatch(
    run: Run, case: Case, reading: Reading, constants_are_exact: bool = False
) -> Mismatch | None:
    """None if the run has no solution, or if it agrees."""
    if run.solution is None:
        return None
    problem, status = case.problem, run.solution.status
    if run.error and not reading.has_whole_variables(run.program, problem.X, problem.y):
        return None
    # Under a singular K, a huge β costs nothing and turns any rounding into a margin.
    magnifies = not case.well_conditioned or (
        reading.form.kind == BETA and not case.has_independent_points
    )
    allowed = run.constants.allowance(not magnifies, constants_are_exact and case.divides_exactly)
    if status != "optimal":
        summary = f"Your program is {status} here, but the SVM has an optimum."
        return Mismatch(case, summary, refutes=allowed is not None, status=status)

    wanted = conditions(problem, reading.form.kind == ALPHA, reading.w is not None)
    found = None
    for is_first, answer in _answers(run, problem, reading, wanted):
        if worst := max(condition.miss(answer) / condition.unit for condition in wanted):
            refutes = allowed is not None and to_fraction(worst) > allowed
            summary = "Solved exactly:" if is_first else "One of your program's exact optima:"
            rows = tuple(_row(condition, answer) for condition in wanted)
            candidate = candidate_of(reading, problem, floats(answer))
            broken = tuple(condition.name for condition in wanted if condition.miss(answer))
            found = Mismatch(case, summary, rows, refutes, status, candidate, broken)
            if refutes or allowed is None:
                break
    return found


def _answers(
    run: Run, problem: Problem, reading: Reading, wanted: Sequence[Condition]
) -> Iterator[tuple[bool, Array]]:
    """The answer that the solver found, and then the optima that strain each condition most."""
    assert run.solution is not None
    z = run.solution.answer.z
    to_answer = np.zeros((len(wanted[0].row), len(z)))
    to_answer[:, run.columns] = answer_map(reading, problem, len(run.columns))
    matrix = zeros(*to_answer.shape)
    matrix[to_answer != 0] = exact_array(to_answer[to_answer != 0])
    yield True, times(matrix, z)
    for condition in wanted:
        for other in run.extremes(condition.row @ matrix):
            yield False, times(matrix, other)


def _row(condition: Condition, answer: Array) -> tuple[str, str, str]:
    found = show(to_fraction(condition.row @ answer))
    if miss := condition.miss(answer):
        is_slight = miss < condition.unit / 10**6
        found += f"  ✗ off by {show(to_fraction(miss), 3)}" if is_slight else "  ✗"
    return condition.name, found, condition.expected()


def refutation(
    runs: Runs, chosen: Sequence[Case], reading: Reading, constants_are_exact: bool = False
) -> Mismatch | None:
    """The first case that refutes the program under this reading."""
    found = (mismatch(runs.on(case.problem), case, reading, constants_are_exact) for case in chosen)
    return next((fault for fault in found if fault and fault.refutes), None)


def differs_only_in_scale(runs: Runs, chosen: Sequence[Case], reading: Reading) -> bool:
    """Whether each w is the hard margin's, times a positive number that depends on the data.

    Such a program fixes the scale in another way, as by ‖w‖ = 1, and may have a threshold for each
    class in place of b. Floats do, as nothing is claimed.
    """
    ratios = []
    for case in chosen:
        problem, run = case.problem, runs.on(case.problem)
        if run.solution is None or run.error or not case.well_conditioned:
            continue
        if run.solution.status != "optimal":
            return False
        z, svm = floats(run.solution.answer.z[run.columns]), problem.solved()
        answer = answer_map(reading, problem, len(z)) @ z
        is_dual = reading.form.kind == ALPHA
        w = problem.X.T @ (answer[: len(problem.y)] * problem.y) if is_dual else answer[:-1]
        found, expected = problem.X @ w, problem.X @ svm.w
        ratios.append(found @ expected / (expected @ expected))
        if ratios[-1] <= 0 or not np.allclose(found / ratios[-1], expected):
            return False
    return all(2 * np.isclose(ratios, ratio).sum() < len(ratios) for ratio in ratios or [1])
