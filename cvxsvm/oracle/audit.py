"""`audit`: judge a candidate against the whole set of optima."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

import numpy as np

from cvxsvm.display import problem_facts
from cvxsvm.errors import InputError
from cvxsvm.optimum import Optimum
from cvxsvm.oracle.candidate import Candidate
from cvxsvm.oracle.cautions import caution
from cvxsvm.oracle.diagnosis import Diagnosis, diagnose
from cvxsvm.oracle.measure import Measurement, review
from cvxsvm.oracle.pairs import PairsAudit, audit_pairs
from cvxsvm.oracle.relatives.audit import RelativeAudit, audit_relative
from cvxsvm.oracle.reproduction import audit_code
from cvxsvm.problem import Problem, require_problem
from cvxsvm.rationals import positive_number, to_float
from cvxsvm.relatives.base import Relative
from cvxsvm.relatives.one_vs_one import OneVsOne
from cvxsvm.tables import Block, Code, Shown, Table

DEFAULT_TOL = 0.03  # passes LIBSVM at its default settings; real bugs are mostly 0.1 or more off


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Shown):
    """True when the candidate passes. Diagnoses solve other problems, so they wait until used."""

    _found: Measurement
    tol: float

    @property
    def problem(self) -> Problem:
        return self._found.problem

    @property
    def candidate(self) -> Candidate:
        return self._found.candidate

    @property
    def optimum(self) -> Optimum:
        return self._found.proven.optimum

    @property
    def error(self) -> float:
        return self._found.error

    @property
    def ok(self) -> bool:
        return self.error <= self.tol

    def __bool__(self) -> bool:
        return self.ok

    @cached_property
    def _diagnosed(self) -> tuple[tuple[Diagnosis, ...], Problem | None]:
        with np.errstate(all="ignore"):  # a wrong answer can be of any size
            return ((), None) if self.ok else diagnose(self._found, self.tol)

    @property
    def diagnoses(self) -> tuple[Diagnosis, ...]:
        return self._diagnosed[0]

    @property
    def explained_by(self) -> Problem | None:
        """Another problem, whose audit this candidate passes."""
        return self._diagnosed[1]

    @property
    def caution(self) -> str | None:
        """Set when a pass says little, as when w* is so short that a wrong w is within tol."""
        return caution(self._found, self.tol) if self.ok else None

    def to_dict(self) -> dict[str, Any]:
        other = self.explained_by
        return {
            "ok": self.ok,
            "error": self.error,
            "tol": self.tol,
            "errors": {part.name: float(part.error) for part in self._found.parts},
            "caution": self.caution,
            "proof": self.optimum.proof,
            "diagnoses": [{"code": d.code, "message": d.message} for d in self.diagnoses],
            "explained_by": other
            and {
                "C": "inf" if other.is_hard else other.C,
                "loss": other.loss,
                "intercept": other.intercept,
                "positive": str(other.classes[1]),
            },
        }

    def _explanation(self) -> list[str]:
        if self.explained_by is None:
            return []
        problem = dict(problem_facts(self.explained_by))["problem"]
        flipped = "; classes swapped" * (self.explained_by.classes != self.problem.classes)
        return [f"In all, the answer passes for {problem}{flipped}."]

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [
            Table(problem_facts(self.problem)),
            *review(self._found.parts, self.tol),
            *map(str, self.diagnoses),
            *self._explanation(),
            *filter(None, [self.caution]),
        ]
        if not self.ok and (code := audit_code(self.problem, self.candidate, self.tol)):
            blocks += ["To reproduce:", Code(code)]
        return blocks


@overload
def audit(problem: Problem, candidate: Candidate, tol: float = ...) -> Audit: ...
@overload
def audit(problem: Relative, candidate: Candidate, tol: float = ...) -> RelativeAudit: ...
@overload
def audit(problem: OneVsOne, candidate: Candidate, tol: float = ...) -> PairsAudit: ...
def audit(
    problem: Problem | Relative | OneVsOne, candidate: Candidate, tol: float = DEFAULT_TOL
) -> Audit | RelativeAudit | PairsAudit:
    """Pass the candidate if it is within `tol` of some optimum: any optimal b or α will do.

    >>> problem = Problem([[1], [3]], [-1, 1])
    >>> audit(problem, Candidate(w=[1], b=-2)).ok
    True
    >>> audit(problem, Candidate(decision=lambda X: X[:, 0] + 2)).diagnoses[0].code
    'wrong_intercept'
    """
    if isinstance(problem, OneVsOne):
        return audit_pairs(problem, candidate, checked_tol(tol), audit)
    if getattr(candidate, "pairs", None) is not None:
        raise InputError("Only a OneVsOne has pairs. Pose one, or give the parts of a single f.")
    if isinstance(problem, Relative):
        return audit_relative(problem, candidate, checked_tol(tol))
    require_problem(problem)
    return Audit(Measurement(problem, candidate), checked_tol(tol))


def checked_tol(tol: float) -> float:
    return to_float(positive_number(tol, "tol"))
