"""What `cvxsvm audit` is to judge: the problem and the candidate, from two files."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeGuard

from cvxsvm.cli.options import Options
from cvxsvm.errors import InputError
from cvxsvm.files.models import CASE_FORMAT, Model, read_answer
from cvxsvm.oracle.adapters import model_parts
from cvxsvm.oracle.candidate import Candidate
from cvxsvm.oracle.class_weights import with_class_weights
from cvxsvm.problem import Problem

Answer = Model | dict[str, Any]
KEYS = {"w", "b", "alpha", "dual_coef", "indices"}
MODEL_HINT = (
    "A model file holds neither C nor class weights. If it was trained with -c or -wi, give "
    "the same here, as -C NUMBER and --class-weight LABEL=WEIGHT."
)


@dataclass(frozen=True)
class Posed:
    """A problem, and the facts of what was read. `hint` is for an answer that fails."""

    problem: Problem
    facts: list[tuple[str, str]]
    index_base: int
    hint: str | None


def load(
    data_path: Path, answer_path: Path, options: Options, class_weight: Sequence[str]
) -> tuple[Posed, Candidate]:
    if data_path.suffix.lower() == ".json":
        raise InputError(
            f"{data_path} is JSON. Name the data first, such as NAME.libsvm, and then the answer."
        )
    answer = read_answer(answer_path)
    posed = pose(data_path, options, class_weight, answer, answer_path)
    return posed, candidate_for(posed, answer, answer_path)


def pose(
    data_path: Path,
    options: Options,
    class_weight: Sequence[str],
    answer: Answer | None = None,
    answer_path: Path | None = None,
) -> Posed:
    """Settings come from the flags, then an exported case, and the kernel last from a model."""
    class_weights = [_class_weight(text) for text in class_weight]
    data = options.read(data_path)
    facts, weights, hint = data.facts(), None, None
    beside, case_path, case = data_path.with_suffix(".json"), answer_path, answer
    if data_path.suffix == ".libsvm" and beside.is_file() and is_case(read := read_answer(beside)):
        case_path, case = beside, read
    if case_path and is_case(case):
        try:
            settings = {key: case[key] for key in ("C", "loss", "intercept")}
            options = options.with_defaults(case["kernel"], **settings)
            weights = case["sample_weight"]
        except (KeyError, TypeError):
            raise InputError(f"{case_path} is a damaged case. Export it again.") from None
        facts.append(("settings", f"from {case_path.name}"))
    elif isinstance(answer, Model) and not class_weights:
        hint = MODEL_HINT
    if isinstance(answer, Model):
        options = options.with_defaults({"name": answer.kernel.name, **vars(answer.kernel)})
    if class_weights:
        facts.append(("class weights", ", ".join(class_weight)))
    problem = with_class_weights(options.problem_on(data, weights), class_weights)
    return Posed(problem, facts, data.index_base, hint)


def is_case(answer: Answer | None) -> TypeGuard[dict[str, Any]]:
    return isinstance(answer, dict) and answer.get("format") == CASE_FORMAT


def candidate_for(posed: Posed, answer: Answer, path: Path) -> Candidate:
    if isinstance(answer, Model):  # it was trained on the file, and so on the labels as given
        return Candidate(**model_parts(posed.problem, answer, posed.index_base, maybe_on_y=False))
    return _from_json(posed.problem, answer, path)


def _class_weight(text: str) -> tuple[str, str]:
    label, _, weight = text.rpartition("=")
    if not label:
        raise InputError(f"--class-weight takes LABEL=WEIGHT, such as 1=3 for -w1 3, not {text!r}.")
    return label, weight


def _from_json(problem: Problem, answer: dict[str, Any], path: Path) -> Candidate:
    # A misspelt b would go unjudged, so only our own output may have other keys.
    if "proof" not in answer and (unknown := sorted(set(answer) - KEYS)):
        raise InputError(
            f"{path} has the unknown key {unknown[0]!r}. Use w, b (which is −rho), alpha, "
            "dual_coef and indices."
        )
    parts = {key: answer[key] for key in KEYS if answer.get(key) is not None}
    if "b" in answer and answer["b"] is None:  # how JavaScript and Rust write NaN
        parts["b"] = math.nan
    if "indices" not in parts:
        return Candidate(**parts)
    w = parts.pop("w", None)
    return replace(Candidate.from_support(problem, **parts), w=w)
