"""Searching for another problem that a candidate solves: the same data under other settings."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from cvxsvm.core.exceptions import CvxsvmError
from cvxsvm.core.rationals import Array, to_float
from cvxsvm.models.model import INTERCEPTS, Model
from cvxsvm.models.regression import Regression
from cvxsvm.models.svm import LOSSES, Problem
from cvxsvm.models.svr import SVR
from cvxsvm.oracle.candidate import Candidate, Samples
from cvxsvm.oracle.cautions import wrong_w
from cvxsvm.oracle.measure import Measurement, Outputs, SVMMeasurement, measure, optimal_set
from cvxsvm.solver.kernels.gram import gamma_for

SIDE_EFFORT = 5e5  # for each neighbour, in the units of `Effort`
SMALL = 20_000  # up to so many numbers, C is searched together with the loss and the intercept
C_CHANGES = 3  # a fitted C can take any value, so it counts as several changes
FITTED = "fitted"
FITTED_C_ERROR = 0.005  # the largest error of a match with a C that no formula gives


@dataclass(frozen=True)
class Explanation:
    problem: Model
    error: float
    changes: float
    names: tuple[str, ...] = ()  # the formulas for C, γ or ε that fit


def explain(found: Measurement, tol: float, vary_C: bool) -> Explanation | None:
    """The simplest neighbour whose audit the candidate passes, unless another fits far better."""
    problem, passing = found.problem, []
    # On many rows each solve is slow and a close match is no accident, so the search ends sooner.
    close = min(1e-3, found.error / 30) if problem.shape[0] > 100 else 1e-6
    for option in _options(found, tol, vary_C):
        # A near miss is near many problems, so a neighbour must also fit far better than ours.
        if option.error <= min(tol, found.error / 3):
            passing.append(option)
        if option.error <= min(tol, close):
            break
    best = min(passing, key=_cost, default=None)
    if best is None or _price(best.problem) == _price(problem):
        return best
    named = [(name, _try(found, best.problem, C=C)) for name, C in _formulas(problem).items()]
    fits = [(name, e) for name, e in named if e and e.error <= min(tol, 5 * best.error + 1e-3)]
    if not fits:
        # With C free to take any value, an answer that merely stopped early often comes this near.
        if best.error <= min(FITTED_C_ERROR, found.error / 30):
            return best
        same_C = [e for e in passing if _price(e.problem) == _price(problem)]
        return min(same_C, key=_cost, default=None)
    closest = min(fits, key=lambda fit: round(fit[1].error, 6))[1]
    return Explanation(closest.problem, closest.error, best.changes, tuple(n for n, _ in fits))


def _cost(option: Explanation) -> float:
    """Each change is one more way to fit by chance, so each must halve the error."""
    return (option.error + 1e-6) * 2**option.changes


def _price(problem: Model) -> Any:
    return problem.numbers().get("C")


def _formulas(problem: Model) -> dict[str, Any]:
    C, m = problem.exact.C, problem.shape[0]
    found: dict[str, Any] = {"a hard margin (no bound on α)": math.inf}
    if math.inf != C:
        found |= {
            "C/m (a mean of the slacks)": C / m,
            "C·m": C * m,
            "2C": 2 * C,
            "C/2 (‖w‖² without its ½)": C / 2,
            "1/C": 1 / C,
            "1/(C·m) (C taken for λ)": 1 / (C * m),
            "1/(2C·m) (λ‖w‖² with λ = C)": 1 / (2 * C * m),
        }
    return {name: value for name, value in (found | {"a fixed C = 1": 1}).items() if value != C}


def _options(found: Measurement, tol: float, vary_C: bool) -> Iterator[Explanation]:
    """Neighbours and the candidate's error in each, the simpler ones first."""
    problem, kinds = found.problem, _kinds(found, tol)
    for changes, kind in kinds:
        if changes and (option := _try(found, kind, changes)):
            yield option
    if not vary_C or found.has_only_labels:  # labels are too coarse to tell one C from another
        return
    yield from _other_settings(found)
    if "C" not in problem.parameters:
        return
    small = problem.size <= SMALL and (problem.is_linear or problem.shape[0] <= 60)
    for changes, kind in kinds:
        C = _fitted_C(found, kind) if small or not changes else None
        if C and (option := _try(found, kind, changes + C_CHANGES, C=C)):
            yield option
    if not found.has_w:  # f alone fixes C less well, so try the formulas too
        tried = (_try(found, problem, C_CHANGES, C=C) for C in _formulas(problem).values())
        yield from filter(None, tried)


def _kinds(found: Measurement, tol: float) -> list[tuple[int, Model]]:
    """The problem under each choice of class, loss and intercept, with its number of changes."""
    problem, b = found.problem, found.candidate.b
    own = _settings(problem)
    choices = {name: [value] for name, value in own.items()}
    if isinstance(found, SVMMeasurement):
        is_opposed = found.w @ found.optimal.w < 0 or found.f[found.rows] @ found.optimal.f < 0
        if is_opposed or found.has_only_labels or found.candidate.samples:
            choices["positive"].insert(0, found.problem.classes[0])
        if not found.problem.is_hard and not found.has_only_labels:
            choices["loss"] = list(LOSSES)
    if "intercept" in own and not found.has_only_labels:
        # A b that is not 0 rules out "none" with no need to solve.
        large_b = b is not None and abs(b) > 2 * tol * max(1, np.abs(found.f).max())
        choices["intercept"] = [i for i in INTERCEPTS if i != "none" or not large_b]
    kinds = [dict(zip(choices, values)) for values in product(*choices.values())]
    counted = [
        (len(kind.items() - own.items()), _variant(problem, problem, **kind)) for kind in kinds
    ]
    return sorted(counted, key=lambda kind: kind[0])


def _other_settings(found: Measurement) -> Iterator[Explanation]:
    """With its weights dropped, or with another γ or ε."""
    problem = found.problem
    if problem.is_weighted and not problem.is_sparse:
        # Rows of weight 0 come back, and the candidate's functions were not tried on those.
        other = problem.neighbour("no weights", sample_weight=None)
        yield from _explanations(other, as_numbers(found), Outputs({}), 1, ())
    by_value: dict[tuple[str, Any], list[str]] = defaultdict(list)
    for name, gamma in _gammas(problem).items():
        by_value["kernel", gamma].append(name)
    for name, epsilon in _epsilons(found).items():
        by_value["epsilon", epsilon].append(name)
    for (setting, value), names in by_value.items():
        if setting == "kernel":
            value = type(problem.kernel)(**vars(problem.kernel) | {"gamma": value})
        other = problem.neighbour((setting, repr(value)), **{setting: value})
        named = tuple(name for name in names if not name.startswith(FITTED))
        changes = 2 if named else C_CHANGES
        yield from _explanations(other, found.candidate, found.outputs, changes, named)


def _gammas(problem: Model) -> dict[str, Fraction]:
    if (gamma := vars(problem.kernel).get("gamma")) is None:
        return {}
    points = problem.exact.points
    found = {
        "2γ": 2 * gamma,
        "γ/2 (as in exp(−γ‖x − z‖²/2))": gamma / 2,
        "1/(2γ²) (γ taken for σ)": 1 / (2 * gamma**2),
        "1/(2γ) (γ taken for σ²)": 1 / (2 * gamma),
        "1/γ": 1 / gamma,
        "γ²": gamma**2,
        "a fixed γ = 1": Fraction(1),
        '1/d (gamma="auto")': Fraction(gamma_for("auto", points)),
        'gamma="scale"': Fraction(gamma_for("scale", points)),
    }
    short = {
        name: Fraction(to_float(value)) for name, value in found.items() if 1e-290 < value < 1e290
    }
    return {name: value for name, value in short.items() if abs(value / gamma - 1) > 1e-6}


def _epsilons(found: Measurement) -> dict[str, Fraction]:
    """The formulas, and the residual that several rows share, as those on the tube's edge do."""
    problem = found.problem
    if not isinstance(problem, SVR):
        return {}
    epsilon = problem.exact.epsilon
    values = {"2ε": 2 * epsilon, "ε/2": epsilon / 2, "no tube": Fraction(0)}
    values["a fixed ε = 0.1"] = Fraction(1, 10)
    residuals = np.sort(np.abs(problem.t - found.f)[found.rows])
    for k in np.argsort(np.diff(residuals))[:3] if not found.candidate.samples else ():
        values[f"{FITTED} {k}"] = Fraction(f"{residuals[k : k + 2].mean():.4g}")
    return {name: value for name, value in values.items() if value != epsilon}


def as_numbers(found: Measurement) -> Candidate:
    """The candidate, with what its functions gave in place of them."""
    candidate, samples = found.candidate, found.candidate.samples
    if found.outputs.values:
        points = np.vstack([found.probes.rows, found.probes.new])
        samples = Samples(points, next(iter(found.outputs.values.values())))
    return replace(candidate, decision=None, predict=None, samples=samples)


def as_plane(found: Measurement) -> Measurement | None:
    """A black box whose f is linear, as its w and b. Those tell C much more sharply."""
    problem = found.problem
    if found.has_w or found.has_only_labels or not problem.is_linear or problem.is_sparse:
        return None
    samples = as_numbers(found).samples
    if samples is None or samples.values is None:
        return None
    centre = samples.points.mean(axis=0)
    points, f = samples.points - centre, samples.values - samples.values.mean()
    w, _, rank, _ = np.linalg.lstsq(points, f)
    is_plane = np.abs(points @ w - f).max() <= 1e-5 * np.abs(f).max()
    if not is_plane or rank < np.count_nonzero(np.ptp(problem.X, axis=0)):
        return None
    return measure(problem, Candidate(w=w, b=samples.values.mean() - centre @ w))


def _try(found: Measurement, kind: Model, changes: float = 0, **more: Any) -> Explanation | None:
    try:
        other = _variant(found.problem, kind, **more)
    except CvxsvmError:  # such as a regression with C = ∞
        return None
    return next(_explanations(other, found.candidate, found.outputs, changes, ()), None)


def _explanations(
    other: Model, candidate: Candidate, outputs: Outputs, changes: float, names: tuple[str, ...]
) -> Iterator[Explanation]:
    """One, or none if that problem cannot be judged by."""
    try:
        measured = measured_for(other, candidate, outputs)
    except CvxsvmError:  # such as a hard margin that does not exist
        return
    if not wrong_w(measured):  # At a tiny C nearly anything passes, and that is no match.
        yield Explanation(other, measured.error, changes, names)


def measured_for(
    other: Model, candidate: Candidate, outputs: Outputs, new_points: Array | None = None
) -> Measurement:
    """The candidate in another problem. Nobody asked about that one, so its solve has a budget.

    `new_points` are the first problem's probes, if they have other coordinates in this one.
    """
    other.solved(SIDE_EFFORT)
    probes = None
    if new_points is not None:
        optimal = optimal_set(other)
        probes = optimal.probes_at(optimal.probes.rows, new_points, optimal.probes.ends)
    return measure(other, candidate, outputs, probes)


def _variant(problem: Model, kind: Model, **changes: Any) -> Model:
    """`kind` with changes. It is kept with `problem`, so the next candidate finds it solved."""
    settings = _settings(kind) | changes
    if settings == _settings(problem):
        return problem
    return problem.neighbour(tuple(settings.values()), **settings)


def _settings(problem: Model) -> dict[str, Any]:
    arguments = problem.options() | problem.numbers()
    return {k: arguments[k] for k in ("positive", "loss", "intercept", "C") if k in arguments}


def _fitted_C(found: Measurement, kind: Model) -> Fraction | None:
    """The C at which `kind` could have this answer. The audit then decides whether it does."""
    active, s = kind.has_weight, kind.sample_weight[kind.has_weight]
    coef = found.candidate.dual_coef_for(kind)
    alpha = None if coef is None else coef * kind.y if isinstance(kind, Problem) else np.abs(coef)
    if alpha is not None and alpha.sum() < 1e-9 * np.abs(found.optimum.dual_coef).sum():
        return None  # a solver's 0, which some tiny C would fit
    try:
        if alpha is not None and isinstance(kind, Problem) and kind.is_squared:  # α = 2C·s·ξ
            margins = kind.y * measured_for(kind, found.candidate, found.outputs).f
            C = alpha.sum() / (2 * s @ np.maximum(0, 1 - margins[active]))
        elif alpha is not None:  # the largest α is C·s
            C = (alpha[active] / s).max()
        else:
            C = _C_for_size(found, kind)
    except CvxsvmError:
        return None
    return Fraction(f"{C:.6g}") if 1e-290 < C < 1e290 else None


def _C_for_size(found: Measurement, kind: Model) -> float:
    """As C grows, ‖w‖ never falls and the loss never rises. So one C gives the candidate's."""
    from scipy.optimize import brentq

    def size(w: Array | None, b: float | None, f: Array) -> float:
        if found.candidate.w is not None and w is not None:
            return math.hypot(*w, (b or 0) * kind.kernel_constant)
        return 1 / (_loss(kind, f) or 1e-300)

    target = size(found.candidate.w, found.candidate.b, found.f)
    unit = found.w_unit if isinstance(found, SVMMeasurement) else found.optimal.w_length
    start = unit**2 if math.inf == kind.exact.C else to_float(kind.exact.C)

    def excess(power: float) -> float:
        other = _variant(found.problem, kind, C=Fraction(f"{start * 10**power:.6g}"))
        optimum = other.solved(SIDE_EFFORT)
        miss = size(optimum.w, optimum.b, optimal_set(other).fitted) / target - 1
        return miss if abs(miss) > 1e-5 else 0

    is_zero = found.candidate.w is not None and target < 1e-6 * unit  # w = 0 fits any tiny C
    if not 1e-280 < start < 1e280 or is_zero or not (found.has_w or found.outputs.values):
        return math.nan
    step = -2 if excess(0) > 0 else 2
    for power in range(0, 4 * step, step):
        if excess(power) * excess(power + step) <= 0:
            return start * 10 ** brentq(
                excess, power, power + step, xtol=1e-4, maxiter=12, disp=False
            )
    return start * 1e8 if step > 0 else math.nan  # no C makes w longer than a hard margin


def _loss(problem: Model, f: Array) -> float:
    if isinstance(problem, Regression):
        slack = np.abs(problem.t - f) - getattr(problem, "epsilon", 0)
    else:
        slack = 1 - problem.signs * f
    power = 2 if isinstance(problem, Problem) and problem.is_squared else 1
    return float(problem.sample_weight @ np.maximum(slack, 0) ** power)
