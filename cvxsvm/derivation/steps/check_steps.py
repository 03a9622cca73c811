"""`check_steps`: small exact cases show what is wrong, and formulas what is right for all data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from cvxsvm.core.exceptions import InputError
from cvxsvm.derivation.steps.findings import Finding, StepsResult, undecided
from cvxsvm.derivation.steps.lagrangian_step import judge_lagrangian
from cvxsvm.derivation.steps.optimality import judge_conditions
from cvxsvm.derivation.steps.step_cases import built_on, first_cases
from cvxsvm.derivation.steps.step_formulas import Remark, remark_on
from cvxsvm.derivation.steps.values import judge_dual
from cvxsvm.derivation.steps.written import STEPS, Steps, programs_of
from cvxsvm.programs.rounding import is_rounding, is_tiny_slip
from cvxsvm.symbolic.builders import Builder, is_usual_number
from cvxsvm.symbolic.derive import which_kind
from cvxsvm.symbolic.formula import ONE
from cvxsvm.symbolic.generalising import Deviates


def check_steps(
    build: Callable[..., Steps], symbols: Mapping[str, str] | None = None
) -> StepsResult:
    """Check each step from a primal to its dual, and name the first that is wrong.

    Args:
        build: A function of the data that gives `Steps`. Its parameters are as for `derive`.
        symbols: What some names stand for, as in {"Y": "labels"}.

    Returns:
        A result with `ok`, `verdict`, `proof`, `first_wrong`, `steps` and `counterexample`.

    >>> import cvxpy as cp
    >>> def mine(C):
    ...     x, mu = cp.Variable(name="x"), cp.Variable(name="mu")
    ...     primal = cp.Problem(cp.Minimize(x**2), [x >= C])
    ...     return Steps(primal, lagrangian=x**2 - mu * (x - C), stationarity=[x == mu])
    >>> result = check_steps(mine)
    >>> result.first_wrong, result.steps["stationarity"].message
    ('stationarity', 'x = μ does not follow: ∂L/∂x = 2 x − μ.')
    """
    builder = Builder.by_name(build, symbols, programs_of)
    result = _judged(builder)
    for number in builder.undeclared:
        # A counterexample for one number is one for a vector of weights too.
        kinds = ["weights"] if result.ok else []
        if not is_usual_number(number):
            kinds += ["labels", "reals"]
        for other in filter(None, (builder.with_vector(number, kind) for kind in kinds)):
            if {result.verdict, _judged(other).verdict} == {"verified", "refuted"}:
                question = undecided(which_kind(number.name))
                return replace(result, steps=dict.fromkeys(result.steps, question))
    return result


def _judged(builder: Builder) -> StepsResult:
    given = {frozenset(built.programs) for built in built_on(builder, first_cases())}
    if not given:  # it refused them all, so let its error be seen
        builder.make(first_cases()[0].values(builder.symbols))
    if len(given) != 1:
        raise InputError("The builder must give the same steps for all data.")

    roles, findings = given.pop(), dict[str, Finding]()
    for step in (step for step in STEPS if step in roles):
        lagrangian = findings.get("lagrangian")
        if step != "dual" and lagrangian and lagrangian.verdict != "verified":
            findings[step] = undecided("It rests on the Lagrangian, so settle that first.")
            continue
        try:
            findings[step] = judge(step, builder, remark_on(step, builder, roles))
        except Deviates as reason:
            finding = judge(step, builder, None)
            findings[step] = finding if finding.verdict == "refuted" else undecided(str(reason))
    assumptions = builder.assumptions()
    for kernel, points in zip(builder.of_kind("kernel"), builder.of_kind("points")):
        assumptions += f", where {kernel.name} = {points.name} {points.name}ᵀ"
    return StepsResult(findings, assumptions)


def judge(step: str, builder: Builder, remark: Remark | None) -> Finding:
    """The verdict of the cases, together with what the formulas have to say."""
    are_exact = remark is not None and is_tiny_slip(remark.gap)
    if step == "dual":
        meant = (remark.factor or ONE) if remark else None
        is_proven = remark is not None and is_rounding(remark.gap)
        finding = judge_dual(builder, meant, is_proven, are_exact)
    else:
        finding = _by_polynomials(step, builder, are_exact)
    if remark is None:
        return finding
    if finding.verdict == "refuted":
        is_explained = remark.verdict == "refuted" and remark.message and finding.code is None
        return replace(finding, message=remark.message) if is_explained else finding
    if remark.verdict == "verified":  # the cases may fail to judge a step, but must not refute it
        return Finding("verified", remark.message, "all data")
    if remark.verdict == "inconclusive" and finding.code:
        return replace(finding, message=remark.message)
    # Equal polynomials show that formulas differ in form alone. Equal optimal values do not.
    is_shown = is_rounding(remark.gap) or (step != "dual" and finding.proof == "exact cases")
    if finding.verdict == "verified" and not is_shown:
        return undecided(
            "No case refutes it, but its formulas are not the derived ones, which may matter on "
            f"other data. {remark.message}".strip()
        )
    return finding


def _by_polynomials(step: str, builder: Builder, are_exact: bool) -> Finding:
    findings = []
    for case in built_on(builder, first_cases(), are_exact):
        try:
            finding = (
                judge_lagrangian(case) if step == "lagrangian" else judge_conditions(step, case)
            )
        except InputError as reason:
            return undecided(
                f"{reason} For this step, write the primal with sums and products alone: a "
                "slack variable and its constraints take the place of pos, abs or a norm."
            )
        # On two points a wrong equation may look like a missing one, so look further for those.
        if finding.verdict == "refuted" and finding.code != "incomplete":
            return finding
        findings.append(finding)
    return max(
        findings,
        key=lambda f: (f.verdict == "refuted", f.verdict != "verified", f.proof == "float cases"),
    )
