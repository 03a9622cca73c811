"""`audit`: judge a candidate against the whole set of optima."""

from __future__ import annotations

from functools import cached_property
from typing import Any, overload

import numpy as np

from cvxsvm.display import problem_facts
from cvxsvm.errors import InputError
from cvxsvm.optimum import Optimum
from cvxsvm.oracle.candidate import Candidate
from cvxsvm.oracle.cautions import caution
from cvxsvm.oracle.diagnosis import Diagnosis, diagnose
from cvxsvm.oracle.measure import Measurement
from cvxsvm.oracle.pairs import PairsAudit, audit_pairs
from cvxsvm.oracle.relatives.audit import RelativeAudit, audit_relative
from cvxsvm.oracle.verdict import Verdict
from cvxsvm.problem import Problem, require_problem
from cvxsvm.rationals import positive_number, to_float
from cvxsvm.relatives.base import Relative
from cvxsvm.relatives.one_vs_one import OneVsOne

DEFAULT_TOL = 0.03  # passes LIBSVM at its default settings; real bugs are mostly 0.1 or more off


class Audit(Verdict):
    """True when the candidate passes. Diagnoses solve other problems, so they wait until used."""

    _found: Measurement

    @property
    def problem(self) -> Problem:
        return self._found.problem

    @property
    def optimum(self) -> Optimum:
        return self._found.proven.optimum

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
        return caution(self._found, self.tol) if self.ok else None

    def to_dict(self) -> dict[str, Any]:
        other = self.explained_by
        explained_by = other and {
            "C": "inf" if other.is_hard else other.C,
            "loss": other.loss,
            "intercept": other.intercept,
            "positive": str(other.classes[1]),
        }
        return super().to_dict() | {"explained_by": explained_by}

    def _explanation(self) -> list[str]:
        if self.explained_by is None:
            return []
        problem = dict(problem_facts(self.explained_by))["problem"]
        flipped = "; classes swapped" * (self.explained_by.classes != self.problem.classes)
        return [f"In all, the answer passes for {problem}{flipped}."]

    def _facts(self) -> list[tuple[str, str]]:
        return problem_facts(self.problem)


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
