"""`check_derivation`: hold a hand-derived program against the SVM, as formulas and on cases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from cvxsvm.crosscheck.small_cases import Case, Variant, around, cases, search
from cvxsvm.derivation.diagnoses import UNNAMED, diagnose, effects, without_formulas
from cvxsvm.derivation.doubts import HOW_TO_WRITE, doubt, value_factor
from cvxsvm.derivation.fitting import Probe, fitted, probe
from cvxsvm.derivation.floats import raised, try_in_floats
from cvxsvm.derivation.formulas import FormMatch, is_regression, nearest
from cvxsvm.derivation.judging import Mismatch, mismatch, refutation
from cvxsvm.derivation.nonconvex import better_point, is_not_convex
from cvxsvm.derivation.other_problems import Cuts, other_problem
from cvxsvm.derivation.outcome import ALL_DATA, EXACT_CASES, FLOAT_CASES, DerivationResult
from cvxsvm.derivation.programs import Build, Given, SVMBuilder, WrongForm
from cvxsvm.derivation.readings import ALPHA, Reading, layouts, readings
from cvxsvm.derivation.runs import Runs, UnknownLayout
from cvxsvm.models.svm import Problem
from cvxsvm.oracle.audit import checked_tol
from cvxsvm.oracle.diagnosis import Diagnosis
from cvxsvm.programs.rounding import is_rounding, is_tiny_slip
from cvxsvm.symbolic.builders import Builder, named_parameters
from cvxsvm.symbolic.formula import ONE, ZERO, Formula
from cvxsvm.symbolic.generalising import Deviates, read_builder
from cvxsvm.symbolic.notation import TEXT
from cvxsvm.symbolic.program import Program, variables_in

SMALL = 30  # the first cases, which have few points
EVIDENCE = "That is evidence that the derivation is right, not a proof."
REGRESSION = (
    "It is a regression, or takes more than X, y and C, so it is not meant for the SVM classifier. "
    "To check its dual, return cvxsvm.Steps(primal, dual=dual) and call check_steps."
)
WRONG_SIGN = (
    "A sign is wrong, and no other spelling will mend it: the program is not convex. A square or a "
    "hinge is added to what is minimised, and subtracted from what is maximised. As matrices, P "
    "has no negative eigenvalue."
)


def check_derivation(
    build: Build,
    *,
    given: Given | None = None,
    tol: float = 1e-3,
    hard_margin: bool = False,
    loss: str = "hinge",
    intercept: str = "free",
) -> DerivationResult:
    """Whether every optimum of your program is the SVM's.

    Args:
        build: A function of X, y and C. It gives a cvxpy problem, or cvxopt's (P, q, G, h, A, b).
        given: A function of C and m: what `build` wants in place of C.
        tol: The audit's tolerance, for a program that cannot be solved exactly.
        hard_margin: Try separable data only, with C = ∞.
        loss: "hinge" or "squared_hinge".
        intercept: "free"; "none", for b = 0; or "penalized", which adds ½b².

    Returns:
        A result with `ok`, `verdict`, `proof`, `reading`, `counterexample` and `diagnoses`.

    >>> import cvxpy as cp
    >>> def mine(X, y, lam):
    ...     w, rho = cp.Variable(X.shape[1], name="w"), cp.Variable(name="rho")
    ...     loss = cp.sum(cp.pos(1 - cp.multiply(y, X @ w - rho)))
    ...     return cp.Problem(cp.Minimize(loss + lam / 2 * cp.sum_squares(w)))
    >>> result = check_derivation(mine, given=lambda C, m: 1 / C)
    >>> result.verdict, result.proof, result.reading[1]
    ('verified', 'all data', 'your `rho` is −b')
    """
    builder, tol = SVMBuilder.of(build, given), checked_tol(tol)
    variant = Variant(bool(hard_margin), loss, intercept)
    general = builder.in_symbols(variant.hard_margin)
    return replace(_judged(builder, general, variant, tol), assumptions=general.assumptions())


def _judged(
    builder: SVMBuilder, general: Builder, variant: Variant, tol: float
) -> DerivationResult:
    first, formulas, deviation = cases(variant)[0].problem, None, None
    try:
        formulas = read_builder(general)
    except Deviates as reason:
        deviation = str(reason)
    except Exception:  # a builder may also fail on traced arrays; the cases still judge it
        pass
    extra = list(named_parameters(builder.build).values())[3:]
    if any(p.default is p.empty for p in extra) or (
        formulas and is_regression(formulas, bool(extra))
    ):
        return _inconclusive(Diagnosis("unread", REGRESSION), None)
    try:
        sample = probe(builder, variant)
    except WrongForm:
        raise
    except Exception as error:
        return _inconclusive(raised(error), first)

    cuts = layouts(sample[0])
    if not readings(cuts, variant):
        message = f"No variable of it has d or m entries. {HOW_TO_WRITE}"
        return _inconclusive(Diagnosis("unread", message), None)
    check = _Check(builder, variant, sample, cuts, formulas)
    for reading in check.readings:
        if check.refutation(reading) is None:
            if deviation:
                return _inconclusive(Diagnosis("unread", deviation), None)
            return check.accept(reading, tol)
    return check.refute()


class _Check:
    """One program, with its possible readings and the nearest of the SVM's formulas."""

    def __init__(
        self,
        builder: SVMBuilder,
        variant: Variant,
        sample: Probe,
        cuts: Cuts,
        formulas: Program | None,
    ) -> None:
        self.builder, self.variant, self.formulas = builder, variant, formulas
        self.runs = Runs(builder, cuts[0][-1])
        self.probe, self.cuts, self.readings = sample, cuts, readings(cuts, variant)
        self.match = None if formulas is None else nearest(formulas, variant)
        chosen = list(cases(variant))
        if (match := self.match) is not None and not match.differences:
            self.readings.sort(key=lambda reading: reading.form != match.form)
        elif (run := self.runs.on(chosen[0].problem)).program is not None:
            chosen += around((n for sizes in run.constants.sizes for n in sizes), variant)
        # The formulas can show that a tiny error is no rounding, which the cases alone cannot.
        self.is_exact = match is not None and is_tiny_slip(match.gap)
        self.cases = tuple(filter(self._is_fair, chosen))

    def _is_fair(self, case: Case) -> bool:
        if self.is_exact and not case.divides_exactly:
            return False
        return not (
            self.builder.magnifies_rounding(case.problem) or self.runs.loses_the_data(case.problem)
        )

    def refutation(self, reading: Reading) -> Mismatch | None:
        found = refutation(self.runs, self.cases, reading, self.is_exact)
        return found or better_point(self.runs, self.cases, reading)

    def accept(self, reading: Reading, tol: float) -> DerivationResult:
        """No case refutes the program under this reading. Say how much that shows."""
        runs = {case: self.runs.on(case.problem) for case in self.cases}
        for case, run in runs.items():
            if isinstance(run.error, UnknownLayout):
                return _inconclusive(Diagnosis("unread", f"{run.error} {HOW_TO_WRITE}"), None)
            if run.program is None and run.error is not None:
                return _inconclusive(raised(run.error), case.problem)
        match = self.match
        if match is not None and not match.differences and match.form == reading.form:
            summary = "As formulas, your program is the SVM's. So it is right for all data."
            words = (*reading.words(), self._objective_words(reading, match.factor))
            return DerivationResult("verified", ALL_DATA, summary, words)
        if self.formulas is not None and (match is None or not is_rounding(match.gap)):
            message = "No case refutes it, but its formulas are not the SVM's"
            if match is not None and match.is_near:
                message += f": {match.differences[0].words('your', 'the SVM')}"
            message += ". That may matter on other data. Leave out what the SVM does not need."
            return _inconclusive(Diagnosis("unread", message), None)

        # At other m, a builder's 1/m may be rounded enough to make a singular matrix indefinite.
        needed = [
            r for case, r in runs.items() if case.divides_exactly or not r.constants.are_rounded
        ]
        if obstacle := next((run.error for run in needed if run.error), None):
            return self._in_floats(tol, str(obstacle))

        judged = [case for case, run in runs.items() if run.solution is not None]
        rounded = [case for case in judged if mismatch(runs[case], case, reading)]
        words = tuple(reading.words())
        if any(case.divides_exactly for case in rounded):
            summary = (
                f"No case of {len(judged)} differs from the SVM by more than your program's "
                f"rounded constants could explain. {EVIDENCE}"
            )
            return DerivationResult("verified", FLOAT_CASES, summary, words)
        if (factor := value_factor(self.runs, self.cases)) is not None:
            words += (self._objective_words(reading, factor),)
        summary = f"Your program is exactly right on {len(judged) - len(rounded)} cases. {EVIDENCE}"
        return DerivationResult("verified", EXACT_CASES, summary, words)

    def _in_floats(self, tol: float, obstacle: str) -> DerivationResult:
        possible = [reading for reading in self.readings if self.refutation(reading) is None]
        trial = try_in_floats(self.builder, self.variant, possible, tol)
        if trial.diagnosis is not None:
            return _inconclusive(trial.diagnosis, trial.problem, obstacle)
        summary = (
            f"Your program is right in floats, within {tol:g}, on {trial.agreed} cases. {EVIDENCE} "
            f"It could not be solved exactly: {obstacle}"
        )
        return DerivationResult("verified", FLOAT_CASES, summary, tuple(trial.reading.words()))

    def refute(self) -> DerivationResult:
        """Every reading has a counterexample. Show that of the one most likely to be meant."""
        match = self.match
        if (
            match is None
            and (formulas := fitted(self.builder, self.variant, self.cuts)) is not None
        ):
            match = nearest(formulas, self.variant)
        meant = [r for r in self.readings if match is not None and r.form == match.form]
        reading = self._likeliest(meant or self.readings)
        # Having no optimum at all is the plainest fault, so such a case is shown first.
        solutions = {case: self.runs.on(case.problem).solution for case in self.cases[:SMALL]}
        without = [c for c, s in solutions.items() if s and s.value is None and c.well_conditioned]
        fault = partial(refutation, self.runs, reading=reading, constants_are_exact=self.is_exact)
        found = fault(without) or self.refutation(reading)
        assert found is not None
        is_near = match is not None and match.is_near and bool(meant)
        if why := doubt(self.runs, self.cases, self.variant, self.cuts, reading, is_near):
            return _inconclusive(Diagnosis("unread", why), found.case.problem)
        found = search([found.case], lambda case: fault([case])) or found
        return DerivationResult(
            "refuted",
            EXACT_CASES,
            "Your program does not give the SVM's answer.",
            tuple(reading.words()),
            self._diagnoses(found, reading, match),
            found.case.problem,
            found,
        )

    def _likeliest(self, choices: Sequence[Reading]) -> Reading:
        def faults(reading: Reading) -> tuple[bool, int, int]:
            wrong = [mismatch(self.runs.on(c.problem), c, reading) for c in self.cases[:SMALL]]
            departures = reading.form.departures_from_textbook
            return not reading.is_named, departures, sum(map(bool, wrong))

        return choices[0] if len(choices) == 1 else min(choices, key=faults)

    def _diagnoses(
        self, found: Mismatch, reading: Reading, match: FormMatch | None
    ) -> tuple[Diagnosis, ...]:
        price = self.builder.price if self.builder.given is None else None
        terms = [] if match is None else diagnose(match, price)
        if is_not_convex(self.runs.on(found.case.problem)):
            return Diagnosis("not_dcp", WRONG_SIGN, ("wrong sign",)), *terms
        others = other_problem(self.runs, self.variant, self.cuts, reading.form.kind, match)
        # A slip with a name leads if it is the only one. Otherwise the nearby problem says more.
        is_named_slip = len(terms) == 1 and terms[0].code not in UNNAMED
        causes = [*terms, *others] if is_named_slip else [*others, *terms]
        if not causes:
            causes = without_formulas(self.runs, self.cases)
        symptoms = effects(found, self.variant)
        if found.status != "optimal" and not is_named_slip:
            return *symptoms, *causes
        return (*causes, *symptoms) or (Diagnosis("suboptimal", "Its optimum is not the SVM's."),)

    def _objective_words(self, reading: Reading, factor: Formula) -> str:
        is_dual = reading.form.kind == ALPHA
        is_negated = (self.probe[0].objective.NAME == "maximize") != is_dual
        times = {ONE: "", ONE * 2: "twice "}.get(factor, f"{TEXT.formula(factor)} times ")
        whose = "the dual's" if is_dual else "the primal's"
        objective = ZERO if self.formulas is None else self.formulas.objective
        shift = objective - objective.holding(variables_in(objective))
        plus = f", plus {TEXT.formula(shift)}" if shift else ""
        return f"your objective is {'minus ' if is_negated else ''}{times}{whose}{plus}"


def _inconclusive(why: Diagnosis, problem: Problem | None, obstacle: str = "") -> DerivationResult:
    summary = "Your program could not be checked."
    if obstacle:
        summary += f" It could not be solved exactly: {obstacle}"
    return DerivationResult("inconclusive", None, summary, (), (why,), problem)
