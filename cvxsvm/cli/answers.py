"""What `cvxsvm audit` is to judge: the problem and the candidate, from two files."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeGuard, cast

import numpy as np

from cvxsvm.cli.options import Options, options_of
from cvxsvm.core.exceptions import InputError
from cvxsvm.core.result import FAILS, PASSES, Block, Table, Verdict
from cvxsvm.core.text import count, show
from cvxsvm.models.model import Model
from cvxsvm.models.multiclass import REST, Multiclass, Pair, naming
from cvxsvm.models.regression import Regression
from cvxsvm.models.svm import Problem
from cvxsvm.oracle.adapters import Fitted, with_constant_column
from cvxsvm.oracle.audit import Audit, audit, checked_tol
from cvxsvm.oracle.candidate import Candidate, Samples
from cvxsvm.oracle.causes import common_causes
from cvxsvm.oracle.diagnosis import Diagnosis
from cvxsvm.oracle.matching import real_array
from cvxsvm.oracle.model_files import CASE_FORMAT, read_answer
from cvxsvm.oracle.pairs import PairsAudit

Answer = list[Fitted] | dict[str, Any]
Scalar = int | float | str | None
KEYS = {"w", "b", "alpha", "dual_coef", "indices", "decision", "labels", "pairs"}
MODEL_HINT = (
    "A model file holds neither C nor class weights. If it was trained with -c or -wi, give "
    "the same here, as -C NUMBER and --class-weight LABEL=WEIGHT."
)
RELATIVE_HINT = (
    "A model file does not hold C, ν or ε. If it was trained with -c, -n or -p, give the same "
    "here, as -C, --nu and --epsilon."
)


@dataclass(frozen=True)
class Posed:
    """A problem, and the facts of what was read. `hint` is for an answer that fails."""

    problem: Model | Multiclass
    facts: list[tuple[str, str]]
    index_base: int
    hint: str | None
    new_points: Any = None  # of an exported case


def load(data_path: Path, answer_path: Path, options: Options) -> tuple[Posed, Candidate]:
    if data_path.suffix.lower() == ".json":
        raise InputError(
            f"{data_path} is JSON. Name the data first, such as NAME.libsvm, and then the answer."
        )
    answer = read_answer(answer_path)
    if isinstance(answer, list) and len(answer) > 1 and not _case_beside(data_path):
        options = _for_pairs(options, answer[0], answer_path)
    posed = pose(data_path, options, answer, answer_path)
    return posed, candidate_for(posed, answer, answer_path)


def _for_pairs(options: Options, first: Fitted, path: Path) -> Options:
    """A model file of several classes says itself how it pairs them."""
    model = "one_vs_rest" if first.labels[-1] is REST else "one_vs_one"
    options = replace(options, model=options.model or model)
    if options.checked_model() != model:
        raise InputError(f"{path} has more than two classes. Give --model {model}.")
    if first.model == "nu_svc" and not options.numbers:
        return replace(options, numbers={"nu": "0.5"})
    return options


def _case_beside(data_path: Path) -> tuple[Path, Answer] | None:
    path = data_path.with_suffix(".json")
    case = read_answer(path) if data_path.suffix == ".libsvm" and path.is_file() else None
    return (path, case) if is_case(case) else None


def pose(
    data_path: Path,
    options: Options,
    answer: Answer | None = None,
    answer_path: Path | None = None,
) -> Posed:
    """Settings come from the flags, then an exported case, and the kernel last from a model."""
    facts, weights, hint, new_points = [], None, None, None
    case_path, case = _case_beside(data_path) or (answer_path, answer)
    if case_path and is_case(case):
        try:
            model = case.get("model", "svm")
            keys = set(options_of(model)) - {"lam", "positive", "classes"}
            keys -= {"nu"} - set(case) if model == "one_vs_one" else set()
            settings = {key: case[key] for key in keys}
            if model == "svr":  # its `intercept` is the optimum's number
                settings["intercept"] = case.get("intercept_kind", "free")
            options = options.with_defaults(case["kernel"], model=model, **settings)
            weights, new_points = case["sample_weight"], case.get("new_points")
        except (KeyError, TypeError):
            raise InputError(f"{case_path} is a damaged case. Export it again.") from None
        facts.append(("settings", f"from {case_path.name}"))
    elif isinstance(answer, list) and not options.class_weight:
        hint = MODEL_HINT
    if isinstance(answer, list):
        kind, kernel = answer[0].model, answer[0].kernel
        assert kernel is not None
        if kind == "nu_svc" and (options.given("C") or options.lam):
            kind = "svm"  # Given a C, a ν-SVC is judged as the soft margin that it is.
        options = options.with_defaults({"name": kernel.name, **vars(kernel)}, model=kind)
    # A solver that was given a LIBSVM file has used all its columns.
    data, options = options.read(
        data_path, other_tasks=(), may_have_ids=not (facts or isinstance(answer, list))
    )
    problem, facts = options.problem_on(data, weights), facts + options.facts()
    if hint and not isinstance(problem, Problem | Multiclass):
        hint = RELATIVE_HINT
    if hint and "nu" in options.numbers:
        hint = RELATIVE_HINT
    return _with_bias(
        Posed(problem, data.facts() + facts, data.index_base, hint, new_points), answer
    )


def _with_bias(posed: Posed, answer: Answer | None) -> Posed:
    """LIBLINEAR's -B k penalises b as the weight of a feature k, and its model file has k."""
    bias = answer[0].bias if isinstance(answer, list) else None
    if bias in (None, 1) or posed.problem.options().get("intercept") != "penalized":
        return posed
    fact = "bias", f"{show(bias)}, from the model file: X has it as one more column"
    problem = with_constant_column(posed.problem, float(str(bias)))
    return replace(posed, problem=problem, facts=[*posed.facts, fact])


def is_case(answer: Answer | None) -> TypeGuard[dict[str, Any]]:
    return isinstance(answer, dict) and answer.get("format") == CASE_FORMAT


def candidate_for(posed: Posed, answer: Answer, path: Path) -> Candidate:
    if isinstance(answer, list):  # It was trained on the file, and so on the labels as given.
        return Candidate.from_fitted(posed.problem, answer, posed.index_base, maybe_on_y=False)
    problem = posed.problem
    if "proof" in answer:
        return _from_our_json(posed, answer, path)
    # A misspelt b would go unjudged, so only our own output may have other keys.
    if unknown := sorted(set(answer) - KEYS):
        raise InputError(
            f"{path} has the unknown key {unknown[0]!r}. Use w, b (which is −rho), alpha, "
            "dual_coef, indices, decision, labels and pairs."
        )
    parts = {key: value for key, value in answer.items() if value is not None or key == "b"}
    samples = _samples(posed, parts.pop("decision", None), parts.pop("labels", None))
    if isinstance(problem, Multiclass) and set(parts) - {"pairs"}:
        raise InputError("Each pair of classes has its own w, b and α. List them under pairs.")
    if "pairs" in parts:
        parts["pairs"] = _by_pair(posed, parts["pairs"], path)
    if "b" in parts and parts["b"] is None:  # how JavaScript and Rust write NaN
        parts["b"] = math.nan
    if "indices" not in parts:
        return Candidate(**parts, samples=samples)
    w = parts.pop("w", None)
    return replace(Candidate.from_support(cast(Model, problem), **parts), w=w, samples=samples)


def _by_pair(posed: Posed, answers: Any, path: Path) -> dict[Pair, Candidate]:
    if not isinstance(posed.problem, Multiclass):
        raise InputError("Only a case of several classes has pairs. Give w, b or α themselves.")
    pairs, found = posed.problem.pairs, {}
    is_list = isinstance(answers, list) and all(isinstance(answer, dict) for answer in answers)
    if not is_list or len(answers) != len(pairs):
        raise InputError(f"pairs must list an object for each of the case's {len(pairs)} pairs.")
    for (pair, binary), answer in zip(pairs.items(), answers):
        with naming(pair):
            if {"decision", "labels"} & set(answer):
                raise InputError("Give decision and labels beside pairs, for all pairs at once.")
            found[pair] = candidate_for(replace(posed, problem=binary), answer, path)
    return found


def _samples(posed: Posed, decision: Any, labels: Any) -> Samples | None:
    if decision is None and labels is None:
        return None
    if posed.new_points is None:
        raise InputError(
            "decision and labels are for the new_points of an exported case, and this has none. "
            "Export the cases again."
        )
    points, problem = real_array(posed.new_points, "new_points"), posed.problem
    if labels is not None and isinstance(problem, Regression):
        raise InputError("A regression has no labels. Give its predictions as decision.")
    values = None if decision is None else real_array(decision, "decision")
    for name, given in (("decision", decision), ("labels", labels)):
        may_nest = name == "decision" and isinstance(problem, Multiclass)  # `audit` checks those
        is_list = isinstance(given, list) and len(given) == len(points)
        is_right = is_list and (may_nest or all(isinstance(v, Scalar) for v in given))
        if given is not None and not is_right:
            raise InputError(f"{name} must have one entry for each of {len(points)} new_points.")
    return Samples(points, values, None if labels is None else np.array(labels))


def _from_our_json(posed: Posed, answer: dict[str, Any], path: Path) -> Candidate:
    """What `solve --json` printed. A relative's w and b there are on the primal's scale."""
    if isinstance(posed.problem, Multiclass):
        return Candidate(pairs=_by_pair(posed, answer.get("pairs"), path))
    if "model" in answer:
        return Candidate(dual_coef=answer.get("dual_coef"), b=answer.get("intercept"))
    return Candidate(**{key: answer.get(key) for key in ("w", "b", "alpha")})


# `cvxsvm audit CASES ANSWERS`: judge a folder of answers to the exported cases.


ACCEPTED = (PASSES, "skipped", "xfail", "xpass")
ANSWER_SUFFIXES = (".json", ".model")


@dataclass(frozen=True)
class Row:
    """One case. It has an audit, or else a message that says why it has none."""

    name: str
    status: str  # "passes", "fails", "missing", "unusable", "skipped", "xfail" or "xpass"
    audit: Audit | PairsAudit | None = None
    message: str | None = None
    given: Sequence[str] = ()  # the parts of the answer

    def cells(self) -> tuple[str, ...]:
        if self.audit is None:
            return self.name, self.status, "", "", self.message or ""
        given = ", ".join(self.given)
        codes = ", ".join(dict.fromkeys(diagnosis.code for diagnosis in self.audit.diagnoses))
        note = f"matches {codes}" if codes else self.audit.caution or ""
        return self.name, self.status, f"{self.audit.error:.2g}", given, note

    def to_dict(self) -> dict[str, Any]:
        judged = {"ok": False} if self.audit is None else self.audit.to_dict()
        return {"name": self.name, "status": self.status, "message": self.message} | judged


@dataclass(frozen=True, repr=False)
class FolderAudit(Verdict):
    rows: tuple[Row, ...]
    unmatched: tuple[str, ...]  # files that look like answers, and are named after no case
    tol: float

    @property
    def verdict(self) -> str:
        return PASSES if all(row.status in ACCEPTED for row in self.rows) else FAILS

    @property
    def causes(self) -> tuple[Diagnosis, ...]:
        return common_causes(
            row.audit for row in self.rows if row.audit is not None and row.status == FAILS
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "tol": self.tol,
            "cases": [row.to_dict() for row in self.rows],
            "causes": [{"code": c.code, "message": c.message} for c in self.causes],
            "unmatched": self.unmatched,
        }

    def blocks(self) -> list[Block]:
        n = Counter(row.status for row in self.rows)
        blocks: list[Block] = [
            Table([row.cells() for row in self.rows], ("case", "answer", "error", "given", "")),
            f"{n['passes']} of {count(len(self.rows), 'case')} passed with tol = {self.tol:g}: "
            f"{n['fails']} failed, {n['missing']} missing, {n['unusable']} unusable"
            + "".join(f", {n[status]} {status}" for status in ACCEPTED[1:] if n[status])
            + ".",
        ]
        blocks += map(str, self.causes)
        if self.unmatched:
            blocks.append(f"Not judged, since no case has the name: {', '.join(self.unmatched)}.")
        if n["fails"]:
            blocks.append("For the report on one case, name its NAME.libsvm and its answer.")
        return blocks


def audit_folder(
    cases: Path,
    folder: Path,
    options: Options,
    tol: float,
    skip: Sequence[str] = (),
    xfail: Sequence[str] = (),
) -> FolderAudit:
    """A bad answer is one row of the result. A bad case or flag stops the run."""
    if not (cases.is_dir() and folder.is_dir()):
        raise InputError(
            f"{folder if cases.is_dir() else cases} is not a folder. Name two folders, of cases "
            "and of answers, or else two files."
        )
    tol, names = checked_tol(tol), _case_names(cases)
    skipped, expected = _reasons(skip, "--skip", names), _reasons(xfail, "--xfail", names)
    if skipped.keys() == set(names):
        raise InputError("--skip names every case, so a pass would show nothing. Skip fewer.")
    rows = []
    for name in names:
        if name in skipped:
            rows.append(Row(name, "skipped", message=skipped[name]))
            continue
        rows.append(row := _judge(cases / f"{name}.libsvm", folder, options, tol))
        if name in expected:
            status = "xpass" if row.status == PASSES else "xfail"
            rows[-1] = replace(row, status=status, message=expected[name] or row.message)
    files = [path for suffix in ANSWER_SUFFIXES for path in folder.glob(f"*{suffix}")]
    unmatched = sorted(path.name for path in files if path.stem not in names)
    return FolderAudit(tuple(rows), tuple(unmatched), tol)


def _reasons(given: Sequence[str], flag: str, names: Sequence[str]) -> Mapping[str, str]:
    """From flags such as `a,b` or `a=too slow`."""
    parts = [text.partition("=") for text in given]
    reasons = {name.strip(): why for listed, _, why in parts for name in listed.split(",")}
    if unknown := sorted(reasons.keys() - set(names)):
        raise InputError(f"{flag} names {unknown[0]!r}, but the folder has no such case.")
    return reasons


def _case_names(cases: Path) -> list[str]:
    """Half a case is refused: to skip it, or to guess its C, would make the count untrue."""
    data = {path.stem for path in cases.glob("*.libsvm")}
    settings = {path.stem for path in cases.glob("*.json") if is_case(read_answer(path))}
    if not settings:
        raise InputError(
            f"{cases} holds no cases. Write them with cvxsvm cases --export, and name that folder "
            "first."
        )
    if halves := sorted(data ^ settings):
        raise InputError(
            f"{cases} lacks the data {halves[0]}.libsvm or the exported {halves[0]}.json. Export "
            "the cases again, and keep the answers in another folder."
        )
    return sorted(data)


def _is_key(path: Path) -> bool:
    """An exported case holds the optimum, and is nobody's answer, wherever it lies."""
    try:
        return path.is_file() and is_case(read_answer(path))
    except InputError:
        return False


def _judge(data: Path, folder: Path, options: Options, tol: float) -> Row:
    name = data.stem
    posed = pose(data, options)
    paths = [folder / f"{name}{suffix}" for suffix in ANSWER_SUFFIXES]
    keys = [p for p in paths if _is_key(p)]
    found = [p for p in paths if p.exists() and p not in keys]
    if not found:
        note = f"{keys[0].name} is an exported case, and no answer. " if keys else ""
        fix = f"Write the answer as {name}.json or {name}.model."
        return Row(name, "missing", message=note + fix)
    if len(found) > 1:
        return Row(name, "unusable", message=f"Both {name}.json and {name}.model exist. Keep one.")
    try:
        answer = read_answer(found[0])
        posed = _with_bias(posed, answer)
        candidate = candidate_for(posed, answer, found[0])
        result = audit(posed.problem, candidate, tol)
    except InputError as error:
        return Row(name, "unusable", message=str(error))
    others = (
        sorted({"pairs", "decision", "labels"} & set(answer)) if isinstance(answer, dict) else []
    )
    return Row(name, result.verdict, result, given=[*candidate.numeric_parts(), *others])
