"""Writing a certificate. docs/certificates.md has the format, and `checker.py` reads it."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from cvxsvm import limits
from cvxsvm.problem import Problem
from cvxsvm.rationals import to_text


def build(problem: Problem, claim: str, evidence: dict[str, Any]) -> dict[str, Any]:
    return {
        "format": "cvxsvm-certificate",
        "version": 1,
        "problem": describe(problem),
        "claim": claim,
        **{key: as_text(value) for key, value in evidence.items()},
    }


def describe(problem: Problem) -> dict[str, Any]:
    """The whole problem as plain data, with every real number exact."""
    if problem.is_sparse:
        m, d = problem.shape
        fix = "It would list every 0 of these sparse rows, so there is none."
        limits.require(m * d, limits.CERTIFICATE_CELLS, "cells in a certificate", fix)
    parameters = vars(problem.kernel)
    return {
        "X": as_text(problem.exact.X),
        "y": problem.y.astype(int).tolist(),
        "C": "inf" if problem.is_hard else to_text(problem.exact.C),
        "sample_weight": as_text(problem.exact.sample_weight),
        "kernel": {"name": problem.kernel.name, **{k: as_text(v) for k, v in parameters.items()}},
        "loss": problem.loss,
        "intercept": problem.intercept,
    }


def as_text(value: Any) -> Any:
    """Fractions as strings, inside lists too."""
    if isinstance(value, list | tuple):
        return [as_text(v) for v in value]
    return to_text(value) if isinstance(value, Fraction) else value
