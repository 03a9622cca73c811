"""The commands."""

from __future__ import annotations

import inspect
import io
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer import Argument, Option
from typer.core import TyperCommand

import cvxsvm
from cvxsvm import checker
from cvxsvm.cli import answers, running
from cvxsvm.cli.export import export as export_cases
from cvxsvm.cli.options import (
    MODEL_HELP,
    NUMBERS,
    Options,
    SizeLimit,
    command_line,
    model_name,
    number_flags,
)
from cvxsvm.cli.running import FAILS, HOLDS, INCONCLUSIVE, Reply, run
from cvxsvm.core import limits
from cvxsvm.core.exceptions import InputError, NotSeparableError
from cvxsvm.core.result import Table, as_text
from cvxsvm.core.text import count
from cvxsvm.files import output
from cvxsvm.files.read_options import Unsettled
from cvxsvm.models.model import Model
from cvxsvm.models.multiclass import Multiclass
from cvxsvm.models.registry import MODELS
from cvxsvm.models.svm import Problem
from cvxsvm.models.svm_optimum import SVMOptimum, no_optimum
from cvxsvm.oracle import cases as conformance
from cvxsvm.oracle.audit import DEFAULT_TOL

app = typer.Typer(
    help="The support vector machine as an executable proof. Exit codes: 0 it holds, 1 it fails, "
    "2 bad input, 3 inconclusive, 4 an internal error.",
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)

DATA = Argument(help="A CSV, LIBSVM, ARFF, Excel, .mat or .npz file.", metavar="DATA")
Json = Annotated[bool, Option("--json", help="Print one JSON object in place of the report.")]
Plot = Annotated[Path | None, Option(help="Draw the result: .png, .svg or .pdf.", metavar="FILE")]
Certificate = Annotated[
    Path | None, Option(help="Save the proof, for cvxsvm check.", metavar="FILE")
]


class _KeepsWords(TyperCommand):
    """A command that remembers how it was typed."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta["words"] = list(args)
        return super().parse_args(ctx, args)


def _asking(work: Callable[[], Reply], words: list[str]) -> Reply:
    try:
        return work()
    except Unsettled as doubt:
        raise InputError(f"{doubt.questions}\n  {command_line(words, doubt.answers)}") from None


def command(function: Callable[..., Reply]) -> Callable[..., Reply]:
    """Register a command. A parameter named `options` stands for all the fields of `Options`."""
    own = inspect.signature(function, eval_str=True).parameters
    shared = {}
    if "options" in own:
        fields = inspect.get_annotations(Options, eval_str=True)
        del fields["numbers"]
        shared = {"model": fields.pop("model")} | number_flags() | fields

    def entry(context: typer.Context, **given: Any) -> None:
        if shared:
            numbers = {name: v for name in NUMBERS if (v := given.pop(name)) is not None}
            others = {name: given.pop(name) for name in shared if name not in NUMBERS}
            given["options"] = Options(numbers=numbers, **others)
        words = [function.__name__, *context.meta["words"]]
        raise typer.Exit(run(partial(_asking, partial(function, **given), words)))

    keyword = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    context = keyword("context", annotation=typer.Context)
    parameters = [*(p for name, p in own.items() if name != "options"), context]
    parameters += [
        keyword(name, annotation=kind, default=getattr(Options, name, None))
        for name, kind in shared.items()
    ]
    entry.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    entry.__annotations__ = {p.name: p.annotation for p in parameters}
    app.command(function.__name__, cls=_KeepsWords, help=function.__doc__)(entry)
    return function


@command
def verify(
    options: Options,
    data: Annotated[Path | None, DATA] = None,
    solver: Annotated[str | None, Option(help="The cvxpy solver; Clarabel by default.")] = None,
    tol: Annotated[float, Option(help="The relative tolerance of the checks.")] = 1e-8,
    json: Json = False,
    plot: Plot = None,
    certificate: Certificate = None,
) -> Reply:
    """Prove the four formulations equivalent, and solve each on DATA or a built-in example."""
    problem, facts = _load(data, options, plot, certificate, limits.require_verifiable)
    report = cvxsvm.verify(problem, solver=solver, tol=tol)
    code = {"verified": HOLDS, "refuted": FAILS, "inconclusive": INCONCLUSIVE}[report.verdict]
    files = {}
    if plot or certificate:
        files = running.files_for(report.optimum or report.witness, plot, certificate)
    return Reply(code, running.render(report, problem, facts, json), files)


@command
def prove(
    loss: Annotated[str, Option(help="hinge or squared_hinge.")] = "hinge",
    intercept: Annotated[str, Option(help="free, none or penalized.")] = "free",
    latex: Annotated[bool, Option("--latex", help="Print the proof as LaTeX.")] = False,
    json: Json = False,
) -> Reply:
    """Prove the four formulations equivalent for all data, and show each step."""
    _require_one_format(latex, json)
    theorem = cvxsvm.theorem(loss, intercept)
    text = theorem.latex() if latex else str(theorem)
    return Reply(
        HOLDS if theorem else INCONCLUSIVE, output.to_json(theorem.to_dict()) if json else text
    )


@command
def notes(
    files: Annotated[
        list[Path],
        Argument(help="Markdown, plain text, .tex, .rst or .ipynb.", metavar="FILE..."),
    ],
    symbol: Annotated[
        list[str] | None,
        Option(help="What a name is, as in y=reals. May be repeated.", metavar="NAME=KIND"),
    ] = None,
    macros: Annotated[
        Path | None, Option(help="A LaTeX file that defines their macros.", metavar="FILE")
    ] = None,
    everything: Annotated[
        bool, Option("--all", help="Show every formula, and how it was read.")
    ] = False,
    json: Json = False,
) -> Reply:
    """Check a derivation as it is written, in LaTeX."""
    if any("=" not in pair for pair in symbol or []):
        raise InputError("--symbol takes a name and a kind, as in --symbol y=reals.")
    symbols = dict(pair.replace(" ", "").split("=", 1) for pair in symbol or [])
    results = [cvxsvm.check_notes(file, symbols=symbols, macros=macros) for file in files]
    verdicts = {result.verdict for result in results}
    code = FAILS if "refuted" in verdicts else HOLDS if all(results) else INCONCLUSIVE
    if not json:
        return Reply(code, as_text([b for result in results for b in result.blocks(everything)]))
    reports = [result.to_dict() for result in results]
    verdict = {HOLDS: "verified", FAILS: "refuted", INCONCLUSIVE: "inconclusive"}[code]
    findings = [{"file": r["file"]} | finding for r in reports for finding in r["findings"]]
    each = {report["file"]: report["verdict"] for report in reports}
    whole = {"ok": code == HOLDS, "verdict": verdict, "files": each, "findings": findings}
    return Reply(code, output.to_json(whole))


@command
def solve(
    options: Options,
    data: Annotated[Path, DATA],
    json: Json = False,
    latex: Annotated[bool, Option("--latex", help="Print an answer key as LaTeX.")] = False,
    first_row: Annotated[int, Option(help="For --latex: 1 numbers the rows from 1.")] = 0,
    time_limit: Annotated[
        float | None, Option(help="Stop then, with true but wide bounds.", metavar="SECONDS")
    ] = None,
    plot: Plot = None,
    certificate: Certificate = None,
) -> Reply:
    """Give the proven optimum alone."""
    _require_one_format(latex, json)
    if latex:
        _require_svm(options, "--latex")
    elif first_row:
        raise InputError("--first-row is for an answer key. Give --latex too.")
    limit = limits.require_key if latex else None
    problem, facts = _load(data, options, plot, certificate, limit, is_for_svm=latex)
    try:
        optimum = cvxsvm.solve(problem, time_limit=time_limit)
    except NotSeparableError as witness:
        text = running.with_facts([*problem.blocks(), str(witness)], facts)
        if json:
            text = running.as_json(no_optimum(witness), witness.problem, facts)
        code = FAILS if witness.proof == "exact" else INCONCLUSIVE
        return Reply(code, text, running.files_for(witness, plot, certificate))
    code = HOLDS if optimum.is_narrow else INCONCLUSIVE
    text = (
        cast(SVMOptimum, optimum).latex(first_row=first_row)
        if latex
        else running.render(optimum, problem, facts, json)
    )
    return Reply(code, text, running.files_for(optimum, plot, certificate))


@command
def path(
    options: Options, data: Annotated[Path, DATA], json: Json = False, plot: Plot = None
) -> Reply:
    """Give the exact optimum for every C, and the values of C at which it bends."""
    _require_svm(options, "The path")
    if options.numbers or options.lam is not None:
        raise InputError("The path covers every C. Leave out -C and --lambda, or use solve.")
    problem, facts = _load(data, options, plot, None, limits.require_path, is_for_svm=True)
    assert isinstance(problem, Problem)
    found = cvxsvm.solve_path(problem)
    return Reply(
        HOLDS, running.render(found, problem, facts, json), running.files_for(found, plot, None)
    )


@command
def check(
    certificate: Annotated[Path, Argument(help="A file saved with --certificate.")],
    json: Json = False,
) -> Reply:
    """Confirm a certificate, with code that shares nothing with the solver."""
    code, message = checker.check_file(str(certificate))
    if code == 2:
        raise InputError(f"{certificate} is {message}. Save it again with --certificate.")
    if code == 4:
        raise RuntimeError(message)
    return Reply(code, output.to_json({"ok": code == 0, "message": message}) if json else message)


@command
def audit(
    options: Options,
    data: Annotated[
        Path, Argument(help="A data file, or a folder of exported cases.", metavar="DATA")
    ],
    answer: Annotated[
        Path,
        Argument(
            help="A LIBSVM or LIBLINEAR model, or JSON with w, b, alpha or decision; or a folder "
            "of them, as NAME.model or NAME.json."
        ),
    ],
    tol: Annotated[float, Option(help="The largest relative error that passes.")] = DEFAULT_TOL,
    json: Json = False,
    skip: Annotated[
        list[str] | None,
        Option(help="In a folder, do not judge this case. May be repeated.", metavar="NAME[=WHY]"),
    ] = None,
    xfail: Annotated[
        list[str] | None,
        Option(help="In a folder, expect this case to fail.", metavar="NAME[=WHY]"),
    ] = None,
) -> Reply:
    """Judge another solver's answer, or a folder of answers, and say what is wrong."""
    if data.is_dir() or answer.is_dir():
        found = answers.audit_folder(data, answer, options, tol, skip or [], xfail or [])
        text = output.to_json(found.to_dict()) if json else as_text(found.blocks())
        return Reply(HOLDS if found.ok else FAILS, text)
    if skip or xfail:
        raise InputError("--skip and --xfail are for a folder of cases. Leave them out.")
    posed, candidate = answers.load(data, answer, options)
    result = cvxsvm.audit(posed.problem, candidate, tol)
    text = running.render(result, posed.problem, posed.facts, json)
    codes = {diagnosis.code for diagnosis in result.diagnoses}
    has_right_C = result.explained_by is not None and "wrong_C" not in codes
    if posed.hint and not result and not has_right_C and not json:
        text += f"\n\n{posed.hint}"
    return Reply(HOLDS if result else FAILS, text)


@command
def cases(
    export: Annotated[
        Path | None, Option(help="Write the cases and their answers here.", metavar="DIR")
    ] = None,
    model: Annotated[str, Option(help=MODEL_HELP)] = "svm",
    kernel: Annotated[
        str, Option(help="Any of linear, poly, rbf, precomputed.", metavar="A,B")
    ] = "linear",
    hard_margin: Annotated[bool, Option("--hard-margin", help="Add cases with C = ∞.")] = False,
    sample_weight: Annotated[bool, Option("--sample-weight", help="Add weighted cases.")] = False,
    ill_scaled: Annotated[bool, Option("--ill-scaled", help="Add badly scaled cases.")] = False,
    large: Annotated[bool, Option("--large", help="Add cases of 2,000 rows and more.")] = False,
    loss: Annotated[str, Option(help="hinge or squared_hinge.")] = "hinge",
    intercept: Annotated[str, Option(help="free, none or penalized.")] = "free",
    generated: Annotated[bool, Option(help="The fixed sample of generated cases.")] = True,
    random: Annotated[int, Option(help="Add so many more generated cases.", metavar="N")] = 0,
    seed: Annotated[int, Option(help="For --random.")] = 0,
    json: Json = False,
) -> Reply:
    """List the conformance cases, or export them for a solver in another language."""
    chosen = conformance.cases(
        model=model_name(model),
        kernels=[name.strip() for name in kernel.split(",")],
        hard_margin=hard_margin,
        sample_weight=sample_weight,
        ill_scaled=ill_scaled,
        large=large,
        loss=loss,
        intercept=intercept,
        generated=generated,
        random=random,
        seed=seed,
    )
    text = as_text([Table([(case.name, case.exposes) for case in chosen], ("case", "exposes"))])
    if export:
        export_cases(chosen, export)
        text = as_text(
            [f"Wrote {count(len(chosen), 'case')} to {export}, as NAME.libsvm and NAME.json."]
        )
    listed = [{"name": case.name, "exposes": case.exposes} for case in chosen]
    return Reply(HOLDS, output.to_json({"cases": listed}) if json else text)


@app.callback()
def _version(
    version: Annotated[
        bool,
        Option(
            "--version",
            help="Print the version.",
            callback=lambda asked: asked and _print_version(),
        ),
    ] = False,
) -> None:
    pass


def _print_version() -> None:
    print(f"cvxsvm {cvxsvm.__version__}")
    raise typer.Exit


def _require_one_format(latex: bool, json: bool) -> None:
    if latex and json:
        raise InputError("--latex and --json each replace the text. Give only one.")


def _require_svm(options: Options, what: str) -> None:
    if (model := options.checked_model()) != "svm":
        raise InputError(f"{what} is for the two-class SVM alone, and not for --model {model}.")


def _load(
    data: Path | None,
    options: Options,
    plot: Path | None,
    certificate: Path | None,
    limit: SizeLimit | None,
    is_for_svm: bool = False,
) -> tuple[Model | Multiclass, running.Facts]:
    if plot and options.checked_model() not in MODELS:
        raise InputError("--plot draws two classes. Choose them with --classes, and no --model.")
    if plot:
        if plot.suffix.lower() not in output.PICTURES:
            raise InputError(f"Cannot tell how to draw {plot}. End its name in .png, .svg or .pdf.")
        output.require_writable(plot, output.PICTURES[plot.suffix.lower()], data, certificate)
    if certificate:
        _require_svm(options, "--certificate")
        output.require_writable(certificate, output.CERTIFICATE, data)
    if data is None:
        return options.example(), [("data", "the built-in example; 9 rows, 2 features")]

    def require_size(m: int, d: int, kernel: str) -> None:
        if limit:
            limit(m, d, kernel)
        if certificate:
            fix = "Leave out --certificate, or use fewer rows."
            limits.require(m * d, limits.CERTIFICATE_CELLS, "cells in a certificate", fix)

    offered = {"other_tasks": ()} if is_for_svm or certificate or plot else {}
    dataset, options = options.read(data, require_size, **offered)
    return options.problem_on(dataset), dataset.facts() + options.facts()


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would redirect in a code page without α
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    app(prog_name="cvxsvm")
