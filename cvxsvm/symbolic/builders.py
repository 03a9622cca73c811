"""A builder: a user's function from data to cvxpy programs, and what its parameters stand for."""

from __future__ import annotations

import inspect
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import cvxpy as cp
import numpy as np

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.text import GREEK
from cvxsvm.symbolic.formula import (
    FEATURES,
    KINDS,
    MORE_ROWS,
    ROWS,
    C,
    K,
    S,
    Symbol,
    T,
    X,
    Y,
    kind_of,
)
from cvxsvm.symbolic.notation import SHORT_NAMES, TEXT
from cvxsvm.symbolic.numeric import as_problem, new_variables, with_sizes
from cvxsvm.symbolic.program import Program, data_of, unused_name

BY_NAME = {symbol.name: symbol for symbol in (X, K, Y, T, S)}
Values = Mapping[Symbol, Any]
Programs = dict[str, cp.Problem]  # by role, such as "primal" and "dual"


class Raised(InputError):
    """The builder itself raised an error, which is this one's `__cause__`."""


@dataclass(frozen=True, eq=False)
class Builder:
    """`make` takes a value for each symbol. `defaults` are the options that were left alone."""

    make: Callable[[Values], Programs]
    symbols: tuple[Symbol, ...]
    defaults: tuple[str, ...] = ()
    undeclared: tuple[Symbol, ...] = ()  # taken for positive numbers, for want of another meaning
    readings: dict[Any, Any] = field(default_factory=dict, init=False)  # see `read_builder`

    @staticmethod
    def by_name(
        function: Callable[..., Any],
        kinds: Mapping[str, str] | None,
        as_programs: Callable[[Any], Programs],
    ) -> Builder:
        """For a function whose parameters mean what their names, or `kinds`, say."""
        if not callable(function):
            raise InputError("Pass a function such as primal(X, y, C) that returns your program.")
        parameters = named_parameters(function)
        known = declared(kinds)
        if unknown := set(known) - set(parameters):
            raise InputError(
                f"symbols= names {min(unknown)}, but the builder takes {', '.join(parameters)}."
            )
        symbols, undeclared = [], []
        for name, parameter in parameters.items():
            default = parameter.default
            if name in (ROWS, FEATURES):
                raise InputError(f"A builder cannot take {name}. Get it from X.shape.")
            if symbol := known.get(name) or BY_NAME.get(name):
                symbols.append(symbol)
            elif default is parameter.empty or (type(default) in (int, float) and default > 0):
                symbols.append(C._replace(name=name))
                undeclared.append(symbols[-1])
        left_alone = [p for name, p in parameters.items() if name not in {s.name for s in symbols}]

        def make(values: Values) -> Programs:
            arguments = {symbol.name: value for symbol, value in values.items()}
            return as_programs(call(lambda: function(**arguments), undeclared))

        return Builder(make, tuple(symbols), defaults_of(left_alone), tuple(undeclared))

    @staticmethod
    def of_formulas(**programs: Program) -> Builder:
        """For programs whose formulas are known. Those that share a symbol share its variable."""
        symbols = data_of(*programs.values())
        unknowns = dict.fromkeys(v for program in programs.values() for v in program.variables)

        def make(given: Values) -> Programs:
            values = with_sizes(given)
            variables = new_variables(list(unknowns), values)
            with warnings.catch_warnings(action="ignore"):
                return {role: as_problem(p, values, variables) for role, p in programs.items()}

        return Builder(make, symbols)

    def of_kind(self, *kinds: str) -> list[Symbol]:
        return [symbol for symbol in self.symbols if kind_of(symbol) in kinds]

    def assumptions(self) -> str:
        """Such as "for any labels y = ±1 and any C > 0"."""
        words = {
            "more_points": "any second set of points {}",
            "kernel": "any kernel matrix {}",
            "labels": "any labels {} = ±1",
            "reals": "any real {}",
            "weights": "any weights {} > 0",
            "positive": "any {} > 0",
        }
        facts = []
        for kind, phrase in words.items():
            if names := [TEXT.name(symbol.name) for symbol in self.of_kind(kind)]:
                facts.append(phrase.format(", ".join(names)))
        listed = " and ".join(filter(None, [", ".join(facts[:-1]), *facts[-1:]])) or "any data"
        return f"for {listed}" + (f", with {', '.join(self.defaults)}" if self.defaults else "")

    def with_vector(self, number: Symbol, kind: str) -> Builder | None:
        """The same builder with a vector of this kind for `number`, if it would take one."""
        vector = KINDS[kind]._replace(name=number.name)
        symbols = tuple(vector if symbol == number else symbol for symbol in self.symbols)
        other, lengths = replace(self, symbols=symbols, undeclared=()), {ROWS: 5, FEATURES: 3}
        lengths |= dict(zip(MORE_ROWS, (4, 6)))
        try:
            built = [b.make(random_values(b.symbols, lengths)) for b in (self, other)]
        except InputError:
            return None
        shapes = [
            [part.shape for p in programs.values() for part in (*p.variables(), *p.constraints)]
            for programs in built
        ]
        return other if shapes[0] == shapes[1] else None


def declared(kinds: Mapping[str, str] | None) -> dict[str, Symbol]:
    """The symbols that a user's `symbols=` stands for."""
    if not isinstance(kinds, Mapping | None):
        raise InputError('symbols must be a dict from names to kinds, as in {"Y": "labels"}.')
    symbols, free_axes = {}, list(MORE_ROWS)
    for name, kind in (kinds or {}).items():
        if not isinstance(kind, str) or kind not in KINDS:
            raise InputError(f"{name} cannot be {kind!r}. The kinds are {', '.join(KINDS)}.")
        symbols[name] = KINDS[kind]._replace(name=name)
        if kind == "more_points":
            if not free_axes:
                raise InputError(f"At most {len(MORE_ROWS)} symbols can be more_points.")
            symbols[name] = symbols[name]._replace(axes=(free_axes.pop(0), FEATURES))
    return symbols


def named_parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(function).parameters
    return {k: p for k, p in parameters.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def defaults_of(parameters: Sequence[inspect.Parameter]) -> tuple[str, ...]:
    shown = (type(None), bool, int, float, str)
    return tuple(f"{p.name}={p.default!r}" for p in parameters if isinstance(p.default, shown))


def is_usual_number(symbol: Symbol) -> bool:
    """Whether books use this name for one number: C, C_pos, lam, gamma and so on."""
    stem = re.split(r"[_\d]", symbol.name)[0]
    return stem.startswith("C") or SHORT_NAMES.get(stem, stem) in GREEK


def call(function: Callable[[], Any], undeclared: Sequence[Symbol] = ()) -> Any:
    """What a user's function returns."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of forms that only cvxpy's solve minds
            return function()
    except InputError:
        raise
    except Exception as error:
        message = f"The builder raised {type(error).__name__}: {error}"
        names = [symbol.name for symbol in undeclared if not is_usual_number(symbol)]
        if names and isinstance(error, AttributeError | TypeError | IndexError | ValueError):
            kind = kind_of(BY_NAME.get(names[0].swapcase(), X))
            message += (
                f"\nIt was given one positive number for {' and for '.join(names)}. To pass an "
                f'array, declare it, as in symbols={{"{names[0]}": "{kind}"}}. The kinds are '
                f"{', '.join(KINDS)}."
            )
        raise Raised(message) from error


def random_values(symbols: Sequence[Symbol], lengths: Mapping[str, int]) -> dict[Symbol, Any]:
    """Data with no coincidence in them. A kernel matrix is not that of the points."""
    rng, values = np.random.default_rng(list(lengths.values())), {}
    for symbol in symbols:
        shape, kind = [lengths[axis] for axis in symbol.axes], kind_of(symbol)
        if kind == "kernel":
            features = rng.standard_normal((shape[0], 3))
            value = features @ features.T
        elif kind == "labels":
            value = rng.permutation(np.where(np.arange(shape[0]) < 0.3 * shape[0] - 0.2, 1.0, -1.0))
        elif kind in ("weights", "positive"):
            value = rng.uniform(0.1, 0.9, shape)
        else:
            value = rng.standard_normal(shape)
        values[symbol] = value if shape else float(value)
    return values


def variable_names(programs: Programs, d: int, reserved: Sequence[str]) -> dict[cp.Variable, str]:
    """A distinct name for each variable, the first program's first. The unnamed get letters."""
    groups = [variables_of(program) for program in programs.values()]
    variables = list(dict.fromkeys(v for group in groups for v in group))
    has_w = any(v.ndim and v.size == d for v in groups[0])
    names: dict[cp.Variable, str] = {}
    for variable in sorted(variables, key=lambda v: given_name(v) is None):
        is_first = variable in set(groups[0])
        if name := given_name(variable):
            wanted: Sequence[str] = [name]
        elif variable.ndim and variable.size == d:
            wanted = "w", "v"
        elif variable.size == 1:
            wanted = ("b", "rho", "c") if is_first else ("delta", "eta")
        else:
            wanted = ("xi", "xi*", "zeta") if is_first and has_w else ("alpha", "beta", "mu", "r")
        names[variable] = unused_name(wanted, [*names.values(), *reserved])
    return {variable: names[variable] for variable in variables}


def given_name(variable: cp.Variable) -> str | None:
    return None if variable.name() == f"var{variable.id}" else str(variable.name())


def variables_of(program: cp.Problem) -> list[cp.Variable]:
    """In the order in which they were made, which is the same on all data."""
    return sorted(program.variables(), key=lambda variable: variable.id)
