"""`check_steps`: exact small cases decide what is wrong, and formulas what is right for all data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from types import MappingProxyType

from cvxsvm.derivation.steps.cases import Case, small_cases
from cvxsvm.derivation.steps.formulas import remark_on
from cvxsvm.derivation.steps.lagrangian import judge_lagrangian
from cvxsvm.derivation.steps.result import Finding, StepsResult, undecided
from cvxsvm.derivation.steps.stationarity import judge_stationarity
from cvxsvm.derivation.steps.values import judge_dual
from cvxsvm.derivation.steps.written import STEPS, Steps
from cvxsvm.errors import InputError

# Polynomials that differ do so on almost any data. Optimal values need more cases to tell apart.
POLYNOMIAL_CASES = 12


def check_steps(build: Callable[..., Steps]) -> StepsResult:
    """Check each step from a primal to its dual, and name the first that is wrong.

    `build` returns `Steps`. Its parameters get their meaning from their names, as for `derive`.

    >>> import cvxpy as cp
    >>> def mine(C):
    ...     x, mu = cp.Variable(name="x"), cp.Variable(name="mu")
    ...     primal = cp.Problem(cp.Minimize(x**2), [x >= C])
    ...     return Steps(primal, lagrangian=x**2 - mu * (x - C), stationarity=[x == mu])
    >>> result = check_steps(mine)
    >>> result.first_wrong, result.steps["stationarity"].message
    ('stationarity', 'x = μ does not follow: ∂L/∂x = 2 x − μ.')
    """
    cases = list(small_cases(build))
    given = {tuple(step for step in STEPS if step in case.steps.programs()) for case in cases}
    if len(given) > 1:
        raise InputError("The builder must give the same steps for all data.")

    findings: dict[str, Finding] = {}
    for step in given.pop():
        lagrangian = findings.get("lagrangian")
        if step == "stationarity" and lagrangian and lagrangian.verdict != "verified":
            findings[step] = undecided("It rests on the Lagrangian, so settle that first.")
            continue
        finding = _on_cases(step, cases)
        remark = remark_on(step, build)
        if remark and remark.is_proof and _may_be_proven(step, finding):
            finding = Finding("verified", remark.message, "all data")
        elif remark and not remark.is_proof and _may_be_explained(step, finding):
            finding = replace(finding, message=remark.message)
        findings[step] = finding
    return StepsResult(MappingProxyType(findings))


def _may_be_proven(step: str, finding: Finding) -> bool:
    """A dual's proof stands where its values could not be found. No proof beats an example."""
    return finding.verdict == "verified" or (step == "dual" and finding.verdict == "inconclusive")


def _may_be_explained(step: str, finding: Finding) -> bool:
    """Formulas have better words for a wrong term, and for a constraint with no multiplier."""
    if finding.verdict == "refuted":
        return "incomplete" not in finding.message
    return step == "lagrangian" and finding.verdict == "inconclusive"


def _on_cases(step: str, cases: Sequence[Case]) -> Finding:
    if step == "dual":
        return judge_dual(cases)
    judge = judge_lagrangian if step == "lagrangian" else judge_stationarity
    findings = []
    for case in cases[:POLYNOMIAL_CASES]:
        try:
            findings.append(judge(case))
        except InputError as reason:
            return undecided(
                f"{reason} For this step, write the primal with sums and products alone: a "
                "slack variable and its constraints take the place of pos, abs or a norm."
            )
        if findings[-1].verdict == "refuted":
            return findings[-1]
    return max(findings, key=lambda f: (f.verdict == "inconclusive", f.proof == "float cases"))
