"""What release 0.1.0 (commit f213985) documents, and how its record in version1/ was made.

`python release.py FOLDER`, with that release on PYTHONPATH, writes the record. test_release.py
makes the same observations of today's code. Only documented names are used here.
"""

import contextlib
import inspect
import io
import json
import math
import pickle
import pkgutil
import re
import sys
import tempfile
from importlib.metadata import entry_points
from pathlib import Path
from unittest import mock

import numpy as np

import cvxsvm
from cvxsvm import RBF, Candidate, Polynomial, Precomputed, Problem, examples, solve
from cvxsvm.estimator import ReferenceSVC

FUNCTIONS = {
    "cvxsvm": "Problem Problem.from_lambda Problem.from_mean_slack Problem.replace Problem.take "
    "Linear Polynomial RBF Precomputed read solve solve_formulation verify audit check_derivation "
    "find_counterexample Candidate Candidate.from_support Candidate.from_sklearn "
    "Candidate.from_model_file Optimum.decision_function Optimum.predict Optimum.sketch "
    "Optimum.certificate Optimum.to_dict NotSeparableError.certificate",
    "cvxsvm.examples": "three_points seven_categories xor gaussians",
    "cvxsvm.formulations": "hard_margin soft_margin dual hinge",
    "cvxsvm.variants": "hard_margin soft_margin dual hinge",
    "cvxsvm.lagrangian": "lagrangian gap_terms primal_objective dual_objective w_from_alpha "
    "margins",
    "cvxsvm.testing": "assert_optimal cases parametrize_with_cases check_solver",
    "cvxsvm.estimator": "ReferenceSVC ReferenceSVC.fit ReferenceSVC.predict "
    "ReferenceSVC.decision_function",
    "cvxsvm.plot": "overview classifier witness alpha_vs_margin sweep data losses side_by_side",
}
VALUES = "w b b_interval alpha xi margins objective"
ATTRIBUTES = {
    "problem": "X y C lam sample_weight gram exact classes labels kernel",
    "problem.exact": "X y C lam sample_weight",
    "optimum": f"{VALUES} problem exact norm alpha_unique support categories proof "
    "objective_bounds is_narrow",
    "optimum.exact": VALUES,
    "formulation": "program multipliers",
    "solution": "w b xi alpha r margins objective status solver",
    "report": "verdict ok checks optimum solutions witness to_dict",
    "check": "name statement scale residual tolerance status note",
    "audit": "ok error diagnoses explained_by caution to_dict",
    "diagnosis": "code message",
    "survey": "ok counterexample diagnoses failed results",
    "derivation": "ok counterexample diagnoses",
    "error": "problem weights proof certificate",
    "data": "X y feature_names label_name dropped index_base facts",
    "estimator": "optimum_ classes_ coef_ intercept_ dual_coef_ support_ support_vectors_ "
    "n_support_ class_weight_",
}
COMMANDS = ["verify", "solve", "check", "audit", "cases"]
FILES = {
    "data.csv": "x,kind\n0,no\n1,no\n3,yes\n7,yes\n",
    "xor.txt": "-1 1:1 2:1\n-1\n+1 1:1\n+1 2:1\n",
    "right.json": '{"w": [1], "b": -2}',
    "wrong.json": '{"w": [1], "b": 2}',
}
RUNS = [
    "solve data.csv --json",
    "solve data.csv -C 0.1 --certificate proof.json",
    "solve data.csv --json --kernel rbf --gamma 1",
    "solve xor.txt --json -C inf",
    "verify data.csv --json",
    "verify xor.txt --json -C inf",
    "audit data.csv right.json --json",
    "audit data.csv wrong.json --json",
    "check optimal.json --json",
    "check forged.json --json",
    "check right.json",
    "cases --json",
    "solve absent.csv",
    "solve data.csv -C 0",
    "solve data.csv --no-such-flag",
]
POINTS = [[0, 0], [4, 1], [-1.5, 2], [6, -3], [0.25, 0.75]]


def parameters(name):
    """[name, kind, default] for each parameter. The default is None where there is none."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(pkgutil.resolve_name(name)).parameters.values()
    ]


def keys(data, prefix=""):
    """Every key of JSON data, nested ones as "checks/name"."""
    if isinstance(data, list):
        return {key for item in data for key in keys(item, prefix)}
    if not isinstance(data, dict):
        return set()
    nested = {key for name, item in data.items() for key in keys(item, f"{prefix}{name}/")}
    return {prefix + name for name in data} | nested


def run(line, *more):
    """The exit code and output of the installed command, run in this process among `FILES`."""
    certificate = solve(Problem(*examples.three_points())).certificate()
    certificates = {"optimal.json": certificate, "forged.json": certificate | {"b": "7"}}
    (script,) = set(entry_points(group="console_scripts", name="cvxsvm"))
    output = io.StringIO()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, text in (FILES | {k: json.dumps(v) for k, v in certificates.items()}).items():
            Path(name).write_text(text)
        arguments = ["cvxsvm", *line.split(), *more]
        with mock.patch("sys.argv", arguments), contextlib.redirect_stdout(output):
            try:
                code = script.load()()
            except SystemExit as stop:
                code = stop.code
    return code, output.getvalue()


def flags(command):
    """The flags that start the rows of a command's help."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", run(f"{command} --help")[1])
    rows = re.findall(r"^\W {1,26}((?:--?[\w-]+ +)+)", text, flags=re.MULTILINE)
    return sorted(" ".join(rows).split())


def outcome(line):
    code, text = run(line)
    return {"code": code, "keys": sorted(keys(json.loads(text))) if "--json" in line else []}


def results(folder):
    """One of each kind of result, under the names of `ATTRIBUTES`."""
    problem = Problem(*examples.three_points())
    report, audit = cvxsvm.verify(problem), cvxsvm.audit(problem, Candidate(w=[0.5, 0.5], b=2))
    (folder / "data.csv").write_text(FILES["data.csv"])
    run("cases --export", str(folder / "cases"))
    try:
        solve(Problem(*examples.xor(), math.inf))
    except cvxsvm.NotSeparableError as raised:
        error = raised

    def dual(X, y, C):
        return cvxsvm.formulations.dual(Problem(X, y, C)).program

    def solver(problem):
        return Candidate(w=solve(problem).w)

    return {
        "problem": problem,
        "problem.exact": problem.exact,
        "optimum": solve(problem),
        "optimum.exact": solve(problem).exact,
        "formulation": cvxsvm.formulations.soft_margin(problem),
        "solution": cvxsvm.solve_formulation(cvxsvm.formulations.dual, problem),
        "report": report,
        "check": report.checks[0],
        "audit": audit,
        "diagnosis": audit.diagnoses[0],
        "survey": cvxsvm.testing.check_solver(solver, verbose=False),
        "derivation": cvxsvm.check_derivation(dual),
        "error": error,
        "exported case": json.loads((folder / "cases/overlap_large_C.json").read_text()),
        "data": cvxsvm.read(folder / "data.csv"),
        "estimator": ReferenceSVC(kernel="linear").fit(problem.X, problem.y),
    }


def names(made):
    """The documented names that are data: keys, checks, categories and cases."""
    cases = cvxsvm.testing.cases(
        kernels=("linear", "poly", "rbf", "precomputed"),
        sample_weight=True,
        hard_margin=True,
        ill_scaled=True,
    )
    programs = {
        name: getattr(cvxsvm.formulations, name)(made["problem"])
        for name in FUNCTIONS["cvxsvm.formulations"].split()
    }
    found = {
        "__all__": cvxsvm.__all__,
        "Category": [f"{category.name}={category.value}" for category in cvxsvm.Category],
        "cases": [case.name for case in cases],
        "checks": [check.name for check in made["report"].checks],
        "solutions": made["report"].solutions,
        "exported case": keys(made["exported case"]),
        **{f"{name} variables": p.program.var_dict for name, p in programs.items()},
        **{f"{name} multipliers": p.multipliers for name, p in programs.items()},
        **{f"{k}.to_dict": keys(made[k].to_dict()) for k in ("optimum", "report", "audit")},
        **{f"{k}.certificate": keys(made[k].certificate()) for k in ("optimum", "error")},
    }
    return {name: sorted(items) for name, items in found.items()}


def fractions(values, names):
    return {
        name: None if (v := getattr(values, name)) is None else np.array(v).astype(str).tolist()
        for name in names.split()
    }


def observe(thing):
    """What a user reads from a problem, an optimum or a model. "floats" may differ by rounding."""
    if isinstance(thing, Problem):
        return {
            "exact": fractions(thing.exact, ATTRIBUTES["problem.exact"]),
            "labels": [str(label) for label in (*thing.classes, *thing.labels)],
            "objective": str(solve(thing).exact.objective),
            "floats": {"X": thing.X.tolist(), "gram": thing.gram.tolist(), "C": thing.C},
        }
    optimum = getattr(thing, "optimum_", thing)
    points = optimum.problem.X if isinstance(optimum.problem.kernel, Precomputed) else POINTS
    floats = "b b_interval alpha xi margins objective norm" + " w" * (optimum.w is not None)
    floats = {name: getattr(optimum, name) for name in floats.split()}
    floats |= {"f": thing.decision_function(points), "sketch": optimum.sketch(points)}
    if thing is not optimum:
        floats |= {"dual_coef_": thing.dual_coef_, "intercept_": thing.intercept_}
    return {
        "proof": optimum.proof,
        "predict": thing.predict(points).tolist(),
        "exact": optimum.exact and fractions(optimum.exact, VALUES),
        "support": optimum.support.tolist(),
        "categories": [category.value for category in optimum.categories],
        "alpha_unique": optimum.alpha_unique,
        "is_narrow": optimum.is_narrow,
        "floats": {name: np.asarray(value).tolist() for name, value in floats.items()},
    }


def things_to_pickle():
    X, y = examples.gaussians(12, 2, 1)
    words, weights = np.where(np.array(y) > 0, "yes", "no"), [1, 2, 0, "1/3"] * 3
    linear = ReferenceSVC(kernel="linear", C=2, class_weight={"no": 1.5, "yes": 3})
    return {
        "svc_linear": linear.fit(X, words),
        "svc_rbf": ReferenceSVC(C=5).fit(X, y),
        "linear": solve(Problem(X, words, "0.7", sample_weight=weights, intercept="penalized")),
        "hard": solve(Problem(*examples.three_points(), math.inf)),
        "polynomial": solve(Problem(X, y, 2, kernel=Polynomial(2, "1/3", 1), loss="squared_hinge")),
        "rbf": solve(Problem(X, y, 3, kernel=RBF("1/2"))),
        "precomputed": solve(Problem(X @ X.T, y, kernel=Precomputed())),
        "problem": Problem(X, words, "0.1", sample_weight=weights, positive="no"),
    }


def record(folder):
    """Pickle each thing as it was made, and again if using its lazy attributes changes that."""
    (folder / "pickles").mkdir()
    pickles = {}
    for name, thing in things_to_pickle().items():
        fresh = pickle.dumps(thing)
        (folder / f"pickles/{name}.pickle").write_bytes(fresh)
        pickles[name] = observe(thing)
        if (used := pickle.dumps(thing)) != fresh:
            (folder / f"pickles/{name}.used.pickle").write_bytes(used)
    with tempfile.TemporaryDirectory() as scratch:
        made = results(Path(scratch))
    functions = [f"{module}:{name}" for module, own in FUNCTIONS.items() for name in own.split()]
    interface = {
        "parameters": {name: parameters(name) for name in functions},
        "attributes": {
            kind: [name for name in own.split() if hasattr(made[kind], name)]
            for kind, own in ATTRIBUTES.items()
        },
        "names": names(made),
        "flags": {command: flags(command) for command in COMMANDS},
        "runs": {line: outcome(line) for line in RUNS},
    }
    for name, data in {"interface": interface, "pickles": pickles}.items():
        (folder / f"{name}.json").write_text(json.dumps(data, indent=1) + "\n")


if __name__ == "__main__":
    print("recording", cvxsvm.__file__)
    record(Path(sys.argv[1]))
