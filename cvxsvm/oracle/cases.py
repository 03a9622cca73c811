"""Choosing the conformance cases that apply to a solver."""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from random import Random
from typing import Any

from cvxsvm.core import limits
from cvxsvm.core.exceptions import InputError, NotSeparableError
from cvxsvm.models.inputs import require_choice
from cvxsvm.models.registry import EVERY_MODEL
from cvxsvm.models.svm import Problem
from cvxsvm.oracle import catalogue, generated_cases, relative_cases, slow_cases
from cvxsvm.solver.kernels import KERNEL_NAMES, kernel_name

Variant = tuple[tuple[str, str], ...]  # the loss and the intercept, where they are not the usual
Group = Callable[[], Iterable[catalogue.Entry]]
GROUPS: dict[str, list[Group]] = {  # the named cases of each model
    "svm": [
        *(catalogue.standard, catalogue.weighted, catalogue.hard, catalogue.kernelised),
        *(catalogue.ill_scaled, slow_cases.slow, slow_cases.large),
    ],
    "svr": [relative_cases.svr],
    "nu_svr": [relative_cases.nu_svr],
    "nu_svc": [relative_cases.nu_svc],
    "one_class": [relative_cases.one_class],
    "one_vs_one": [relative_cases.several_classes],
    "one_vs_rest": [relative_cases.several_classes],
}
GENERATED_NAME = re.compile(r"(\w+_)?(generated_[a-z_]+|random_\d+_)\d+")


@dataclass(frozen=True)
class Case:
    """A problem that is built to expose a fault.

    Args:
        name: What `xfail` and `skip` call it.
        exposes: The fault, in words.
        problem: A problem of any model.

    >>> cases()[0].name
    'two_points'
    """

    name: str
    exposes: str
    problem: Any  # a Problem, or with model= a relative

    def __repr__(self) -> str:
        return f"Case({self.name}: {self.exposes})"


def cases(
    *,
    model: str = "svm",
    kernels: Iterable[str] = ("linear",),
    hard_margin: bool = False,
    sample_weight: bool = False,
    ill_scaled: bool = False,
    large: bool = False,
    loss: str = "hinge",
    intercept: str = "free",
    generated: bool = True,
    random: int = 0,
    seed: int = 0,
) -> list[Case]:
    """The cases for a solver that supports these things. Each flag adds cases to the default.

    Args:
        model: "svm", "svr", "nu_svr", "nu_svc", "one_class", "one_vs_one" or "one_vs_rest".
        kernels: Any of "linear", "poly", "rbf" and "precomputed".
        hard_margin: Add cases with C = ∞.
        sample_weight: Add weighted cases.
        ill_scaled: Add badly scaled cases.
        large: Add cases of 2,000 rows and more.
        loss: "hinge" or "squared_hinge".
        intercept: "free"; "none", for b = 0; or "penalized", which adds ½b².
        generated: Add a fixed sample of generated cases.
        random: Add so many more generated cases.
        seed: For those.

    Returns:
        A list of `Case`, with the named ones first.

    >>> [case.name for case in cases(random=1)][::46]
    ['two_points', 'generated_linear_1']
    """
    names = {kernel_name(k) for k in ([kernels] if isinstance(kernels, str) else kernels)}
    if not names:
        raise InputError(f"kernels is empty. Name some of {', '.join(KERNEL_NAMES)}.")
    require_choice("model", model, tuple(EVERY_MODEL))
    if model != "svm" and (hard_margin or ill_scaled or large):
        raise InputError(f"The cases of {model} have no hard margin, and none ill-scaled or large.")
    for name, number in (("random", random), ("seed", seed)):
        if type(number) is not int or number < 0:
            raise InputError(f"{name} must be a whole number, 0 or more, not {number!r}.")
    limits.require(random, limits.RANDOM_CASES, "random cases", "Ask for fewer, under each seed.")
    variant = _variant(model, loss, intercept)
    left_out: dict[Group, bool] = {
        catalogue.ill_scaled: not ill_scaled,
        slow_cases.large: not large,
    }

    def applies(problem: Any) -> bool:
        if problem.kernel.name not in names or (problem.is_weighted and not sample_weight):
            return False
        return not getattr(problem, "is_hard", False) or (hard_margin and _has_optimum(problem))

    groups = [group for group in GROUPS[model] if not left_out.get(group)]
    named = [case for group in groups for case in _built(model, group, variant)]
    chosen = [case for case in named if applies(case.problem)]
    kinds = [(k, w) for k in KERNEL_NAMES if k in names for w in {False, bool(sample_weight)}]
    for kernel, is_weighted in kinds if generated else ():
        chosen += _sample(model, kernel, is_weighted, variant)
    return chosen + [
        _random(model, *kinds[k % len(kinds)], variant, seed, k) for k in range(random)
    ]


def _variant(model: str, loss: str, intercept: str) -> Variant:
    usual = {"loss": "hinge", "intercept": "free"}
    given = {"loss": loss, "intercept": intercept}.items() - usual.items()
    for name, _ in given:
        if name not in inspect.signature(EVERY_MODEL[model]).parameters:
            raise InputError(f"The model {model} has no choice of {name}. Leave it out.")
    return tuple(sorted(given))


def _full_name(model: str, name: str) -> str:
    return name if model == "svm" else f"{model}_{name}"


@cache  # so that each problem is solved once, however many solvers are tested
def _built(model: str, group: Group, variant: Variant) -> list[Case]:
    return [
        Case(
            _full_name(model, name), exposes, EVERY_MODEL[model](*data, **options, **dict(variant))
        )
        for name, exposes, data, options in group()
    ]


@cache
def _sample(model: str, kernel: str, is_weighted: bool, variant: Variant) -> list[Case]:
    name = f"generated_{kernel}" + ("_weighted" if is_weighted else "")
    sample = enumerate(generated_cases.sample(model, kernel, is_weighted), 1)
    return [_generated(model, f"{name}_{k}", kernel, levels, variant) for k, levels in sample]


def _random(
    model: str, kernel: str, is_weighted: bool, variant: Variant, seed: int, k: int
) -> Case:
    name = f"random_{seed}_{k + 1}"
    levels = generated_cases.drawn(model, kernel, is_weighted, Random(name))
    return _generated(model, name, kernel, levels, variant)


def _generated(
    model: str, name: str, kernel: str, levels: generated_cases.Levels, variant: Variant
) -> Case:
    name = _full_name(model, name)
    words, arguments = generated_cases.arguments(model, kernel, levels, seed=name)
    return Case(name, words, EVERY_MODEL[model](**arguments, **dict(variant)))


def hard_margins(intercept: str) -> list[Case]:
    """The standard cases that are separable, each with C = ∞."""
    standard = _built("svm", catalogue.standard, _variant("svm", "hinge", intercept))
    hard = [replace(case, problem=case.problem.replace(C=math.inf)) for case in standard]
    return [case for case in hard if _has_optimum(case.problem)]


def is_case_name(name: str) -> bool:
    built = (_built(model, group, ()) for model, groups in GROUPS.items() for group in groups)
    named = (case.name for group in built for case in group)
    return name in named or bool(GENERATED_NAME.fullmatch(str(name)))


def _has_optimum(problem: Problem) -> bool:
    try:
        problem.solved()
    except NotSeparableError:
        return False
    return True
