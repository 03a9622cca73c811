"""What makes an answer true. These checks use nothing from the method that found it."""

from __future__ import annotations

from cvxsvm.programs.matrices import times
from cvxsvm.programs.quadratic import Answer, QuadraticProgram
from cvxsvm.rationals import Array


def failed_conditions(program: QuadraticProgram, answer: Answer) -> list[str]:
    """The conditions of its status that the answer breaks. None may be."""
    check = {"optimal": _kkt, "infeasible": _farkas, "unbounded": _ray}[answer.status]
    return [name for name, holds in check(program, answer).items() if not holds]


def _kkt(p: QuadraticProgram, answer: Answer) -> dict[str, bool]:
    """The KKT conditions, which suffice because P is positive semidefinite."""
    z, lam, nu = answer.z, answer.lam, answer.nu
    return _feasible(p, z) | {
        "λ ≥ 0": all(lam >= 0),
        "λ(h − Gz) = 0": not any(lam * (p.h - times(p.G, z))),
        "Pz + q + Gᵀλ + Aᵀν = 0": not any(
            times(p.P, z) + p.q + times(p.G.T, lam) + times(p.A.T, nu)
        ),
    }


def _farkas(p: QuadraticProgram, answer: Answer) -> dict[str, bool]:
    """The constraints, so weighted, add up to 0 ≤ a negative number."""
    lam, nu = answer.lam, answer.nu
    return {
        "λ ≥ 0": all(lam >= 0),
        "Gᵀλ + Aᵀν = 0": not any(times(p.G.T, lam) + times(p.A.T, nu)),
        "hᵀλ + bᵀν < 0": bool(p.h @ lam + p.b @ nu < 0),
    }


def _ray(p: QuadraticProgram, answer: Answer) -> dict[str, bool]:
    """z + t·d is feasible for all t ≥ 0, and the objective falls at a constant rate."""
    d = answer.ray
    return _feasible(p, answer.z) | {
        "Gd ≤ 0": all(times(p.G, d) <= 0),
        "Ad = 0": not any(times(p.A, d)),
        "Pd = 0": not any(times(p.P, d)),
        "qᵀd < 0": bool(p.q @ d < 0),
    }


def _feasible(p: QuadraticProgram, z: Array) -> dict[str, bool]:
    return {"Gz ≤ h": all(times(p.G, z) <= p.h), "Az = b": all(times(p.A, z) == p.b)}
