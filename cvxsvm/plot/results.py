"""What the plot functions accept, and how a picture describes it."""

from __future__ import annotations

from typing import Any

from cvxsvm.core.exceptions import InputError, NotSeparableError
from cvxsvm.core.text import count, letter, show
from cvxsvm.models.model import Model
from cvxsvm.models.multiclass import Multiclass
from cvxsvm.models.optimum import Optimum
from cvxsvm.models.svm import Problem
from cvxsvm.models.svm_optimum import SVMOptimum

Result = SVMOptimum | Problem | NotSeparableError


def is_of_a_relative(result: object) -> bool:
    problem = result.problem if isinstance(result, Optimum) else result
    return isinstance(problem, Model) and not isinstance(problem, Problem)


def problem_of(result: Any) -> Problem:
    if is_of_a_relative(result):
        raise InputError("This picture is of the SVM alone. plot.overview draws its relatives.")
    if isinstance(getattr(result, "problem", result), Multiclass):
        raise InputError("A picture is of two classes at a time. Pass one of the .pairs.")
    if not isinstance(result, Result):
        raise InputError(
            f"Cannot draw a {type(result).__name__}. Pass a Problem, an Optimum or a "
            "NotSeparableError, such as cvxsvm.Problem(X, y) or a report's .optimum."
        )
    return result if isinstance(result, Problem) else result.problem


def outcome_of(result: Result) -> SVMOptimum | NotSeparableError:
    """The optimum, or the witness that there is none. A Problem is solved here."""
    problem = problem_of(result)
    if not isinstance(result, Problem):
        return result
    try:
        return problem.solved()
    except NotSeparableError as error:
        return error


def dimension(problem: Model) -> int | None:
    """The number of features. A Gram matrix gives its points no coordinates."""
    return problem.shape[1] if problem.kernel.has_coordinates else None


def require_coordinates(problem: Problem) -> None:
    if (d := dimension(problem)) not in (1, 2):
        has = "a precomputed kernel" if d is None else count(d, "feature")
        raise InputError(
            f"A classifier can be drawn for 1 or 2 features, and this problem has {has}. "
            "Use plot.alpha_vs_margin or plot.overview, which work for any problem."
        )


def heading(optimum: Optimum) -> str:
    """The problem, and a caution wherever the picture shows more than is proven."""
    problem = optimum.problem
    numbers = problem.describe_numbers(digits=4)
    if not isinstance(problem, Problem):
        numbers = f"{problem.title}, {numbers}"
    elif problem.is_hard:
        numbers = "hard margin"
    kernel, *variant = problem.describe_settings()
    lines = [f"{numbers}, {kernel}", ", ".join(variant), caution(optimum)]
    return "\n".join(filter(None, lines))


def chosen_offsets(optimum: Optimum) -> str:
    """Which of b, ρ and ε could have been drawn elsewhere."""
    if not optimum.is_narrow:
        return ""
    loose = {letter(k): ends for k, (_, ends) in optimum.offsets.items() if ends[0] != ends[1]}
    if list(optimum.offsets) == list(loose) == ["b"]:
        low, high = (show(end, 4) for end in loose["b"])
        return f"b is the middle of [{low}, {high}], all optimal"
    return f"not unique: {' and '.join(loose)}; one optimum is drawn" if loose else ""


def caution(optimum: Optimum) -> str:
    if not optimum.is_narrow:
        return "the enclosure is wide: these values may be far off"
    return "numerical, not proven" if optimum.proof == "numerical" else ""
