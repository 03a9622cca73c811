"""The options that turn a data file into a `Problem`, shared by verify, solve and audit."""

from __future__ import annotations

import contextlib
import inspect
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from cvxsvm import examples
from cvxsvm.core import limits
from cvxsvm.core.exceptions import InputError
from cvxsvm.core.result import Facts
from cvxsvm.files import read_options
from cvxsvm.files.dataset import Dataset
from cvxsvm.files.read import read_with
from cvxsvm.files.read_options import BINARY, MULTICLASS, REGRESSION, UNLABELLED
from cvxsvm.models.inputs import require_choice
from cvxsvm.models.model import Classifier, Model
from cvxsvm.models.multiclass import Multiclass, OneVsOne
from cvxsvm.models.registry import EVERY_MODEL, MODELS
from cvxsvm.models.regression import Regression
from cvxsvm.models.svm import Problem
from cvxsvm.oracle.estimators import with_class_weights
from cvxsvm.solver.kernels import Kernel, Precomputed, kernel_by_name


def _of_problem(text: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, help=text, metavar=metavar, rich_help_panel="The problem")


def _of_file(text: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, help=text, metavar=metavar, rich_help_panel="The data file")


Text = str | None
SizeLimit = Callable[[int, int, str], None]
MODEL_HELP = f"One of {', '.join(EVERY_MODEL)}; svm by default."
USUAL_MODEL = {BINARY: "svm", MULTICLASS: "one_vs_one", REGRESSION: "svr"}
# Each model's numbers, by name, with what each means. Every one has a flag.
NUMBERS = {name: meaning for kind in MODELS.values() for name, meaning in kind.parameters.items()}


def options_of(model: str) -> tuple[str, ...]:
    """Those of the options that only some models take."""
    if model == "one_vs_one":
        return "C", "nu"
    kind = EVERY_MODEL[model]
    choices = (name for name in ("loss", "intercept") if name in inspect.signature(kind).parameters)
    labels = ("positive", "classes") if issubclass(kind, Classifier) else ()
    lam = ("lam",) if kind is Problem else ()
    return *kind.parameters, *lam, *choices, *labels


def flag(name: str) -> str:
    return {"C": "-C", "lam": "--lambda"}.get(name, f"--{name.replace('_', '-')}")


def task_of(model: str) -> str:
    kind = EVERY_MODEL[model]
    if issubclass(kind, Classifier | Multiclass):
        return BINARY if issubclass(kind, Classifier) else MULTICLASS
    return REGRESSION if issubclass(kind, Regression) else UNLABELLED


def command_line(words: list[str], answers: Mapping[str, Any]) -> str:
    """The command with flags for the reader's answers, to paste into a shell.

    >>> print(command_line(["solve", "a.csv"], {"label": "body mass", "ignore": ["长", "宽"]}))
    cvxsvm solve a.csv --label "body mass" --ignore 长,宽
    """
    words = ["cvxsvm", *words]
    for name, value in answers.items():
        if name == "task":
            name, value = "model", USUAL_MODEL[value]
        elif name == "delimiter":
            value = read_options.DELIMITERS[value]
        elif isinstance(value, list):  # An item with a comma is quoted as in CSV.
            cells = (str(item) for item in value)
            value = ",".join(
                '"' + c.replace('"', '""') + '"' if re.search('^"|,', c) else c for c in cells
            )
        words += [flag(name)] if value is True else [flag(name), value]
    return " ".join(map(_shell_word, words))


def _shell_word(text: str) -> str:
    """Double quotes are preferred, since Windows knows no others."""
    if re.fullmatch(r"[\w,.+/=:@-]+", text):
        return text
    return shlex.quote(text) if re.search(r'["$`!\\]', text) else f'"{text}"'


def number_flags() -> dict[str, Any]:
    """For each of `NUMBERS`, the annotation that makes its flag."""
    flags = {}
    for name, meaning in NUMBERS.items():
        takers = [kind for kind in MODELS.values() if name in kind.parameters]
        default = inspect.signature(takers[0]).parameters[name].default
        text = f"For {', '.join(kind.model for kind in takers)}: {meaning}; {default} by default."
        if name == "C":
            text += " inf is the hard margin."
        flags[name] = Annotated[Text, _of_problem(text, flag(name), metavar="NUMBER")]
    return flags


@dataclass(frozen=True)
class Options:
    """Numbers stay text until `Problem` reads them, so that 0.1 is 1/10."""

    model: Annotated[Text, _of_problem(MODEL_HELP)] = None
    numbers: Mapping[str, str] = field(default_factory=dict)  # those of `NUMBERS` that were given
    lam: Annotated[
        Text, _of_problem("λ in place of C: C = 1/(λ·m).", "--lambda", metavar="NUMBER")
    ] = None
    kernel: Annotated[Text, _of_problem("linear (the default), poly, rbf or precomputed.")] = None
    gamma: Annotated[
        Text, _of_problem("For poly and rbf: a number, scale (the default) or auto.")
    ] = None
    degree: Annotated[int | None, _of_problem("For poly; 3 by default.")] = None
    coef0: Annotated[Text, _of_problem("For poly; 0 by default.", metavar="NUMBER")] = None
    loss: Annotated[Text, _of_problem("hinge (the default) or squared_hinge.")] = None
    intercept: Annotated[Text, _of_problem("free (the default), none or penalized.")] = None
    positive: Annotated[
        Text, _of_problem("The positive class, against all others; by default the greater label.")
    ] = None
    class_weight: Annotated[
        list[str] | None,
        _of_problem("As LIBSVM's -wi: 1=3 for -w1 3. May be repeated.", metavar="LABEL=WEIGHT"),
    ] = None
    label: Annotated[Text, _of_file("The label column, by name or number; -1 is the last.")] = None
    features: Annotated[
        Text, _of_file("The feature columns, such as a,b or 3-32.", metavar="A,B")
    ] = None
    ignore: Annotated[list[str] | None, _of_file("Columns to leave out.", metavar="A,B")] = None
    classes: Annotated[Text, _of_file("Keep the rows of these two classes.", metavar="A,B")] = None
    one_hot: Annotated[bool, _of_file("Give each word a column of its own.", "--one-hot")] = False
    sheet: Annotated[Text, _of_file("A workbook's sheet; by default the first visible one.")] = None
    drop_missing: Annotated[
        bool, _of_file("Leave out rows with a missing value.", "--drop-missing")
    ] = False
    header: Annotated[
        bool | None, _of_file("Whether the first row holds names.", "--header/--no-header")
    ] = None
    delimiter: Annotated[Text, _of_file("comma, semicolon, tab, bar, space or a character.")] = None
    decimal: Annotated[Text, _of_file("The decimal mark: . or ,")] = None
    encoding: Annotated[Text, _of_file("Such as utf-8 or cp1252.")] = None

    def given(self, name: str) -> Any:
        return self.numbers.get(name) if name in NUMBERS else getattr(self, name)

    def checked_model(self) -> str:
        """The model's name, if it takes every option that was given."""
        model = model_name(self.model or "svm")
        for name in (*NUMBERS, "lam", "loss", "intercept", "positive", "classes"):
            if self.given(name) is not None and name not in options_of(model):
                takers = " or ".join(k for k in EVERY_MODEL if name in options_of(k))
                raise InputError(
                    f"The model {model} has no {flag(name)}. Leave it out, or give "
                    f"--model {takers}."
                )
        return model

    def read(
        self, path: Path, limit: SizeLimit | None = None, **more: Any
    ) -> tuple[Dataset, Options]:
        """The data, and these options with the positive class as the file spells it."""
        kernel, given = self._kernel(), {name: getattr(self, name) for name in FILE_OPTIONS}
        given["ignore"] = ",".join(self.ignore or ())  # the flag may be repeated

        def check_shape(m: int, d: int) -> None:
            limits.require_solvable_file(m, *kernel.solved_as(m, d))
            if limit:
                limit(m, d, kernel.name)

        given |= {
            "task": task_of(self.checked_model()),
            "positive": self.positive,
            "weighted": True,
        }
        given |= {"may_have_ids": kernel.has_coordinates, "other_tasks": self._other_tasks()}
        reading = read_options.Options(**given | more, check_shape=check_shape)
        return read_with(path, reading), replace(self, positive=reading.positive)

    def _other_tasks(self) -> list[str]:
        """Those whose usual model takes every option that was given."""
        tasks = []
        for task, model in USUAL_MODEL.items():
            with contextlib.suppress(InputError):
                replace(self, model=model).checked_model()
                if task != REGRESSION or not self.class_weight:
                    tasks.append(task)
        return tasks

    def facts(self) -> Facts:
        return [("class weights", ", ".join(self.class_weight))] if self.class_weight else []

    def example(self) -> Model | Multiclass:
        if (model := self.checked_model()) != "svm":
            raise InputError(f"--model {model} needs a data file. Name one.")
        if given := [name for name in FILE_OPTIONS if getattr(self, name)]:
            raise InputError(f"{flag(given[0])} needs a data file. Name one.")
        options = self if self.numbers or self.lam else replace(self, numbers={"C": "1/4"})
        return options.problem(*examples.seven_categories())

    def problem_on(self, data: Dataset, sample_weight: Any = None) -> Model | Multiclass:
        X, names = data.X, data.feature_names
        if isinstance(self._kernel(), Precomputed) and data.index_base == 0 and X.shape[1] > len(X):
            X = X if isinstance(X, np.ndarray) else X.values
            if (X[:, 0] != np.arange(1, len(X) + 1)).any():
                raise InputError("Index 0 must number the rows 1, 2, 3, … Put them in that order.")
            X, names = X[:, 1:], names[1:]  # LIBSVM's serial numbers
        weights = data.sample_weight if sample_weight is None else sample_weight
        return self.problem(X, data.y, feature_names=names, sample_weight=weights)

    def problem(self, X: Any, y: Any, **more: Any) -> Model | Multiclass:
        problem = self._without_class_weights(X, y, **more)
        if not self.class_weight:
            return problem
        if not isinstance(problem, Classifier | Multiclass):
            raise InputError(f"The {problem.title} has no classes. Leave out --class-weight.")
        pairs = [text.rpartition("=")[::2] for text in self.class_weight]
        if not all(label and not re.search("=.*,", label) for label, _ in pairs):
            raise InputError(
                "--class-weight takes LABEL=WEIGHT, such as 1=3. Repeat it for each class."
            )
        return with_class_weights(problem, pairs)

    def _without_class_weights(self, X: Any, y: Any, **more: Any) -> Model | Multiclass:
        model = self.checked_model()
        more |= {"kernel": self._kernel(), **self.numbers}
        more |= {
            k: v for k in ("loss", "intercept", "positive") if (v := self.given(k)) is not None
        }
        if model == "one_vs_one":
            if len(self.numbers) > 1:
                raise InputError("Each pair has either a C or a ν. Give only one of -C and --nu.")
            return (OneVsOne.from_nu if "nu" in more else OneVsOne)(X, y, **more)
        if self.lam is not None:
            if "C" in more:
                raise InputError("-C and --lambda say the same thing. Give only one.")
            return Problem.from_lambda(X, y, self.lam, **more)
        kind = EVERY_MODEL[model]
        return kind(X, **more) if task_of(model) == UNLABELLED else kind(X, y, **more)

    def _kernel(self) -> Kernel:
        given = {k: v for k in KERNEL_OPTIONS if (v := getattr(self, k)) is not None}
        kernel = kernel_by_name(self.kernel or "linear", **given)
        if unused := [name for name in given if name not in vars(kernel)]:
            raise InputError(
                f"The {kernel.name} kernel has no --{unused[0]}. Leave it out, or give --kernel "
                f"{'rbf or ' if unused[0] == 'gamma' else ''}poly."
            )
        return kernel

    def with_defaults(self, kernel: dict[str, Any], **settings: Any) -> Options:
        """Fill in what the user left out from an exported case or a model file."""
        if self.lam is not None:
            settings.pop("C", None)
        if kernel_by_name(self.kernel or kernel["name"]).name == kernel["name"]:
            settings |= {"kernel": kernel["name"]} | {k: kernel.get(k) for k in KERNEL_OPTIONS}
        missing = {k: v for k, v in settings.items() if self.given(k) is None}
        numbers = {name: missing.pop(name) for name in NUMBERS if name in missing}
        return replace(self, **missing, numbers={**self.numbers, **numbers})


def model_name(given: str) -> str:
    name = given.lower().replace("-", "_")
    require_choice("--model", name, tuple(EVERY_MODEL))
    return name


KERNEL_OPTIONS = ("degree", "gamma", "coef0")
_NAMES = [each.name for each in fields(Options)]
FILE_OPTIONS = _NAMES[_NAMES.index("label") :]
