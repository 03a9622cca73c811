"""The audit of a relative: the verdict, what a wrong answer matches, and the review."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cvxsvm.oracle.candidate import Candidate
from cvxsvm.oracle.diagnosis import Diagnosis
from cvxsvm.oracle.measure import DUAL, LABELS, VALUES
from cvxsvm.oracle.relatives.cautions import caution
from cvxsvm.oracle.relatives.measure import FEASIBILITY, Measurement
from cvxsvm.oracle.verdict import Verdict
from cvxsvm.rationals import Array
from cvxsvm.relatives.base import Relative
from cvxsvm.relatives.display import problem_facts
from cvxsvm.relatives.optimum import RelativeOptimum
from cvxsvm.relatives.regression import Regression
from cvxsvm.tables import show

SCALES = {
    "nu_svc": " LIBSVM divides f by ρ.",
    "one_class": " LIBSVM scales f so that Σ α = ν·m.",
}


class RelativeAudit(Verdict):
    """As `Audit`. No other problem is tried, so `explained_by` is None."""

    _found: Measurement
    explained_by = None

    @property
    def problem(self) -> Relative:
        return self._found.problem

    @property
    def optimum(self) -> RelativeOptimum:
        return self._found.optima.optimum

    @cached_property
    def diagnoses(self) -> tuple[Diagnosis, ...]:
        with np.errstate(all="ignore"):  # a wrong answer can be of any size
            return () if self.ok else _diagnose(self._found, self.tol)

    @property
    def caution(self) -> str | None:
        return caution(self._found, self.tol) if self.ok else None

    def _facts(self) -> list[tuple[str, str]]:
        return problem_facts(self.problem)


def audit_relative(problem: Relative, candidate: Candidate, tol: float) -> RelativeAudit:
    return RelativeAudit(Measurement(problem, candidate), tol)


def _diagnose(found: Measurement, tol: float) -> tuple[Diagnosis, ...]:
    if not np.isfinite(found.error):
        message = "It holds NaN or infinity. Look for a division by zero, or a mean over no rows."
        return (Diagnosis("suboptimal", message, ("not finite",)),)
    failed = {part.name: part for part in found.parts if part.error > tol}
    first = next(iter(failed.values()))
    where = f"{first.name}: {show(first.found, 6)}, against {show(first.expected, 6)}"
    if first.name in (VALUES, LABELS) and first is not found.parts[0]:
        return (Diagnosis(f"wrong_{first.name}", f"The other parts pass, but not {where}."),)

    match = _match(found, first.name, tol) if first.name in found.values else None
    is_rescaled = match is not None and match.code != "wrong_intercept"  # and so is its box
    if not is_rescaled and (broken := [failed[name] for name in failed if name in FEASIBILITY]):
        facts = (f"{p.name}: {show(p.found, 6)}, against {show(p.expected, 6)}" for p in broken)
        return (Diagnosis("infeasible_alpha", f"It is not feasible. {'; '.join(facts)}."),)
    if match:
        return (match,)
    if first.name == LABELS:
        return (Diagnosis("wrong_predict", f"No optimum gives its {where}."),)
    advice = "Check the stopping rule, and how the parameters reach the solver."
    if found.problem.model == "nu_svc":
        rho = found.optima.optimum.rho
        advice += f" f is divided by ρ = {rho:.3g}, so a small ρ needs a tight stopping rule."
    if _is_far_from_origin(found.problem):
        advice += " The rows lie far from 0, where a kernel in float32, as LIBSVM's is, loses them."
    return (Diagnosis("suboptimal", f"It is no optimum. See {where}. {advice}"),)


def _is_far_from_origin(problem: Relative) -> bool:
    """Whether ⟨x, z⟩ is over a thousand times its variation. Under RBF only differences count."""
    if not (problem.kernel.has_coordinates and problem.kernel.is_rational):
        return False
    return bool((problem.X.mean(axis=0) ** 2).sum() > 1000 * problem.X.var(axis=0).sum())


def _match(found: Measurement, name: str, tol: float) -> Diagnosis | None:
    """A simple change to the candidate's f with which it would pass, if there is one."""
    optima, f, b = found.optima, found.values[name], found.candidate.b
    best = optima.f[: len(f)]
    error = next(part.error for part in found.parts if part.name == name)

    def passes(f: Array, any_shift: bool = found.lacks_b(name)) -> bool:
        # A near miss is near many things, so a match must be far nearer than the answer is.
        return bool(optima.errors(f, f, any_shift).max() <= min(tol, error / 3))

    if passes(f, any_shift=True):
        if any(part.name == DUAL and part.error > tol for part in found.parts):
            return None
        recipes = {"the sign flipped (rho, as in w·x − b)": bool(b) and passes(f - 2 * b)}
        causes = tuple(k for k, fits in (recipes | {"the constant 0": b == 0}).items() if fits)
        message = f"f is right but for a constant: it is {np.median(f - best):+.6g} off."
        return Diagnosis(
            "wrong_intercept", message + "".join(f" b is {c}." for c in causes), causes
        )
    if isinstance(found.problem, Regression):
        return None
    if passes(-f):
        return Diagnosis("flipped_labels", "−f is optimal: the two sides are swapped.")
    factor = np.ptp(f) / np.ptp(best)
    if 0 < factor < np.inf and passes(f / factor):
        message = f"f is {factor:.6g} times an optimal f.{SCALES[found.problem.model]}"
        return Diagnosis("wrong_scale", message)
    return None
