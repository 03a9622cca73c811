"""What `cvxsvm audit` is to judge: the problem and the candidate, from two files."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from cvxsvm.cli.options import Options
from cvxsvm.errors import InputError
from cvxsvm.files.models import CASE_FORMAT, Model, read_answer
from cvxsvm.oracle.candidate import Candidate, from_model
from cvxsvm.problem import Problem

KEYS = {"w", "b", "alpha", "dual_coef", "indices"}


def load(
    data_path: Path, answer_path: Path, options: Options
) -> tuple[Problem, Candidate, list[tuple[str, str]]]:
    """Also gives the facts of what was read."""
    if data_path.suffix.lower() == ".json":
        raise InputError(
            f"{data_path} is JSON. Name the data first, such as NAME.libsvm, and then the answer."
        )
    data, answer = options.read(data_path), read_answer(answer_path)
    facts, weights = data.facts(), None
    beside = data_path.with_suffix(".json")
    exported = data_path.suffix == ".libsvm" and beside.is_file() and beside != answer_path
    sources = [(beside, read_answer(beside))] if exported else []
    for path, case in [*sources, (answer_path, answer)]:
        if isinstance(case, dict) and case.get("format") == CASE_FORMAT:
            try:
                settings = {key: case[key] for key in ("C", "loss", "intercept")}
                options, weights = (
                    options.with_defaults(case["kernel"], **settings),
                    case["sample_weight"],
                )
            except (KeyError, TypeError):
                raise InputError(f"{path} is a damaged case. Export it again.") from None
            facts.append(("settings", f"from {path.name}"))
            break
    if isinstance(answer, Model):
        options = options.with_defaults({"name": answer.kernel.name, **vars(answer.kernel)})
    problem = options.problem_on(data, weights)
    if isinstance(answer, Model):
        return problem, from_model(problem, answer, data.index_base), facts
    return problem, _from_json(problem, answer, answer_path), facts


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
    return Candidate(**vars(Candidate.from_support(problem, **parts)) | {"w": w})
