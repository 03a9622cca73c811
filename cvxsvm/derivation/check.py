"""`check_derivation`: hold a hand-derived program against the proven optimum."""

from __future__ import annotations

from dataclasses import dataclass

from cvxsvm.derivation.programs import Build, NotConvex, WrongForm, answer, program_of
from cvxsvm.derivation.slips import SLIPS
from cvxsvm.errors import InputError
from cvxsvm.oracle.audit import audit, checked_tol
from cvxsvm.oracle.candidate import Candidate
from cvxsvm.oracle.cases import cases, hard_margins
from cvxsvm.oracle.diagnosis import Diagnosis
from cvxsvm.oracle.survey import Failure, Outcome, Survey, survey
from cvxsvm.problem import Problem
from cvxsvm.tables import Block

NO_ANSWER = {
    "unbounded": "The program is unbounded, but the SVM has an optimum. A constraint is missing, "
    "or a sign is wrong.",
    "infeasible": "The program is infeasible, but the SVM is not. A slack is missing, or a "
    "constraint is too strict. To check a hard margin, pass hard_margin=True.",
}


@dataclass(frozen=True, repr=False, eq=False)
class DerivationResult(Survey):
    """True when the program agreed on every case. That is evidence, and not a proof."""

    slips: tuple[Diagnosis, ...] = ()

    @property
    def diagnoses(self) -> tuple[Diagnosis, ...]:
        return self.slips + super().diagnoses

    def blocks(self) -> list[Block]:
        total = len(self.results)
        if self.ok:
            return [
                f"Your program agrees with the proven optimum on all {total} cases. "
                "That is evidence that the derivation is right, not a proof."
            ]
        if self.diagnoses[0].code in ("not_dcp", "raised", "solver_failed"):
            summary = f"Your program could not be checked on {len(self.failed)} of {total} cases."
            return [summary, *self.review()[1:]]
        summary = (
            f"Your program does not give the SVM's answer on {len(self.failed)} of {total} cases."
        )
        # Once the slip is named, the audit's account of its effects would only distract.
        effects = {
            str(diagnosis)
            for diagnosis in super().diagnoses
            if self.slips and diagnosis.code not in NO_ANSWER
        }
        review = [
            block for block in self.review() if not isinstance(block, str) or block not in effects
        ]
        return [summary, *map(str, self.slips), *review]


def check_derivation(
    build: Build,
    *,
    tol: float = 1e-3,
    hard_margin: bool = False,
    loss: str = "hinge",
    intercept: str = "free",
) -> DerivationResult:
    """Solve `build(X, y, C)` on the conformance cases, and compare with the proven optima.

    `build` returns a cvxpy problem with variables named `w` and `b`, or `alpha`; or the matrices
    (P, q, G, h, A, b) of the dual as cvxopt takes them. Only the solution is compared, so a
    rescaled or negated objective is still right. `hard_margin` uses separable data and C = ∞.
    """
    if not callable(build):
        raise InputError("Pass a function build(X, y, C) that returns your program, uncalled.")
    tol, answers, kinds = checked_tol(tol), dict[Problem, Candidate | str](), set()

    def judge(problem: Problem) -> Outcome:
        try:
            program = program_of(build, problem)
            found = answer(program)
            outcome = (
                _no_answer(problem, found) if isinstance(found, str) else audit(problem, found, tol)
            )
        except WrongForm:
            raise
        except NotConvex as advice:
            return Failure(problem, (Diagnosis("not_dcp", str(advice)),))
        except Exception as error:
            return Failure.raised(problem, error)
        kinds.add(all(variable.name() != "w" for variable in program.variables()))
        answers[problem] = found
        return outcome

    chosen = hard_margins(intercept) if hard_margin else cases(loss=loss, intercept=intercept)
    result = survey(judge, chosen, {})
    slips = []
    if result.counterexample in answers and result.counterexample.is_textbook and not hard_margin:
        tried = [result.counterexample, *(c.problem for c in chosen if c.problem in answers)]
        for slip in SLIPS:
            if kinds == {slip.is_dual} and all(slip.fits(p, answers[p]) for p in tried):
                message = (
                    f"On every case it behaves as the {'dual' if slip.is_dual else 'primal'} "
                    f"without {slip.lacks}. {slip.reason}"
                )
                slips.append(Diagnosis(slip.code, message))
    return DerivationResult(result.results, {}, result.counterexample, result.outcome, tuple(slips))


def _no_answer(problem: Problem, status: str) -> Failure:
    if status in NO_ANSWER:
        return Failure(problem, (Diagnosis(status, NO_ANSWER[status]),))
    message = f"The solver gave up ({status}), so nothing is shown. Check the program's scaling."
    return Failure(problem, (Diagnosis("solver_failed", message),))
