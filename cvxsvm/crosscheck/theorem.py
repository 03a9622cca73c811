"""`theorem`: read the four cvxpy programs as formulas, and prove them equivalent for all data."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from cvxsvm.crosscheck.steps import Programs, Step, steps
from cvxsvm.floats.solutions import NAMES, builder
from cvxsvm.formulations import Formulation
from cvxsvm.kernels import Linear, Polynomial
from cvxsvm.problem import Problem
from cvxsvm.symbolic.board import Board, Section
from cvxsvm.symbolic.derive import lagrangian_lines, slackness_lines, stationarity_lines
from cvxsvm.symbolic.duality import Duality
from cvxsvm.symbolic.formula import ZERO
from cvxsvm.symbolic.notation import TEXT, Notation
from cvxsvm.symbolic.program import Constraint, Program
from cvxsvm.symbolic.reading import Sizes
from cvxsvm.symbolic.tensor import Unreadable
from cvxsvm.symbols import ALPHA, IGNORED, read
from cvxsvm.tables import Block, Table

PREAMBLE = (
    "For any m points x with labels y = ±1, any weights s > 0 and any C > 0.\n"
    "Under a kernel, x stands for a point's features, and ⟨x, z⟩ for K(x, z)."
)


@dataclass(frozen=True, repr=False, eq=False)
class Theorem(Board):
    """True when every step holds. It then holds for all data, kernels and weights."""

    loss: str
    intercept: str
    steps: tuple[Step, ...]

    @property
    def ok(self) -> bool:
        return all(self.steps)

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        """Plain data for `json`."""
        steps = [
            {
                "name": step.name,
                "statement": step.statement,
                "ok": step.ok,
                "derived": _lines(step, TEXT),
                "faults": list(step.faults),
            }
            for step in self.steps
        ]
        return {"ok": self.ok, "loss": self.loss, "intercept": self.intercept, "steps": steps}

    def summary(self) -> list[Block]:
        """For the report of `verify`: what is proven, or else each step and its faults."""
        if not self.ok:
            rows = [(step.statement, "proven" if step else "FAILS") for step in self.steps]
            faults = [
                f"Step {k}: {f}." for k, step in enumerate(self.steps, 1) for f in step.faults
            ]
            return [Table(rows, ("for all data", "")), "\n".join(faults)]
        if self.loss == "hinge":
            rest = "hard margin = soft margin once C ≥ max α; KKT leaves seven categories"
        else:
            rest = "the hard margin's dual is its limit at C = ∞; KKT leaves five categories"
        return [
            "Proven for all data, by algebra on the cvxpy programs themselves:\n"
            f"  soft margin = dual = C·m × hinge, with w = Σ α y x\n  {rest}"
        ]

    def sections(self, notation: Notation) -> list[Section]:
        sections: list[Section] = [(PREAMBLE, [])]
        for number, step in enumerate(self.steps, 1):
            faults = [notation.words(f"FAILS: {fault}") for fault in step.faults]
            sections.append((f"{number}. {step.statement}.", _lines(step, notation) + faults))
        if self.ok:
            return [*sections, ("proven: the four programs are equivalent for all data.", [])]
        return [*sections, ("not proven: a step fails.", [])]


def _lines(step: Step, notation: Notation) -> list[str]:
    lines = []
    for item in step.shown:
        if isinstance(item, Duality):
            lines += notation.program(item.primal) + lagrangian_lines(item, notation)
            lines += stationarity_lines(item, notation)
            slackness = notation.comma.join(slackness_lines(item, notation))
            lines.append(notation.words("complementary slackness:  ") + slackness)
        elif isinstance(item, Program):
            lines += notation.program(item)
        elif isinstance(item, Constraint):
            lines.append(notation.constraint(item))
        else:
            lines.append(notation.words(item))
    return lines


def theorem(loss: str = "hinge", intercept: str = "free") -> Theorem:
    """Prove that the programs in `formulations`, or in `variants`, are equivalent for all data.

    >>> proof = theorem()
    >>> proof.ok, proof.steps[0].statement
    (True, "The soft margin's dual is the dual program")
    """
    return _prove(loss, intercept, [])


def theorem_for(problem: Problem, built: Iterable[tuple[Problem, Formulation]]) -> Theorem:
    """The theorem for the problem's loss and intercept. It covers the `built` programs too."""
    return _prove("squared_hinge" if problem.is_squared else "hinge", problem.intercept, built)


def _prove(loss: str, intercept: str, built: Iterable[tuple[Problem, Formulation]]) -> Theorem:
    readings: dict[str, list[Program]] = {}
    name = ""
    try:
        for name, problem in _stock_problems(loss, intercept):
            program = builder(name, problem)(problem).program
            readings.setdefault(_role(name, problem), []).append(_read(name, program, problem))
        for problem, formulation in built:
            name = formulation.name
            readings[_role(name, problem)].append(_read(name, formulation.program, problem))
    except Exception as error:
        if not name:  # the loss or the intercept is at fault, and no program
            raise
        reason = str(error) if isinstance(error, Unreadable) else f"It raised {error!r}."
        fault = f"{name} cannot be read. {reason}".rstrip(".")
        step = Step("read", "Each program can be read as formulas", (name,), (), (fault,))
        return Theorem(loss, intercept, (step,))

    # A program is normally one formula however it was built. If not, each reading must pass.
    first = Programs(**{role: programs[0] for role, programs in readings.items()})
    others = [replace(first, **{role: p}) for role, programs in readings.items() for p in programs]
    for programs in dict.fromkeys(others):
        proof = Theorem(loss, intercept, steps(programs, loss == "squared_hinge", intercept))
        if not proof:
            break
    return proof


def _read(name: str, program: cp.Problem, problem: Problem) -> Program:
    """The program's formulas on the rows of positive weight, once it is seen to ignore the rest."""
    m = problem.has_weight.sum() if name == "hard_margin" else len(problem.y)
    formulas = read(program, Sizes(int(m), problem.features.shape[1]))
    has_no_bound = name == "dual" and (problem.is_hard or problem.is_squared)
    if problem.has_weight.all() or not has_no_bound:
        return formulas
    held_at_zero = Constraint(ZERO, IGNORED.formula * ALPHA.formula)
    if held_at_zero not in formulas.constraints:
        raise Unreadable("It does not hold α at 0 on the rows of weight 0.")
    return replace(
        formulas, constraints=tuple(c for c in formulas.constraints if c != held_at_zero)
    )


def _role(name: str, problem: Problem) -> str:
    return "hard_dual" if name == "dual" and problem.is_hard else name


def _stock_problems(loss: str, intercept: str) -> Iterator[tuple[str, Problem]]:
    """A problem to build each program on. Its numbers play no part: only its symbols are read."""
    X, y = np.arange(6).reshape(3, 2), [1, -1, 1]
    # The programs branch on the kernel, and on whether a row has weight 0.
    for kernel, s in ((Linear(), None), (Polynomial(2, gamma=1), [1, 2, 0])):
        soft = Problem(X, y, 2, kernel=kernel, sample_weight=s, loss=loss, intercept=intercept)
        hard = soft.replace(C=math.inf)
        yield from ((name, hard if name == "hard_margin" else soft) for name in NAMES)
        yield "dual", hard
