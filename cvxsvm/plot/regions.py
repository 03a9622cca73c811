"""Pictures of the relatives: a regression's tube, and the region of a one-class SVM or a ν-SVC."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.rationals import Array
from cvxsvm.core.text import show
from cvxsvm.models.model import Model
from cvxsvm.models.nu_svc import NuSVC
from cvxsvm.models.one_class import OneClass
from cvxsvm.models.optimum import Optimum
from cvxsvm.models.regression import Regression
from cvxsvm.plot import boundary, points, style
from cvxsvm.plot.boundary import sketch
from cvxsvm.plot.results import chosen_offsets, dimension, heading
from cvxsvm.plot.style import GREEN, MARGIN, Entry

Result = Model | Optimum


def overview(result: Result, *, ax: Axes | None = None) -> Axes:
    problem = result if isinstance(result, Model) else result.problem
    return tube(result, ax=ax) if isinstance(problem, Regression) else region(result, ax=ax)


def tube(result: Result, *, ax: Axes | None = None) -> Axes:
    """The targets, f, the tube f ± ε and the slacks, of an `SVR` or a `NuSVR`.

    With more than one feature, each target is drawn against its own f(x).

    Args:
        result: An optimum, or a problem to solve.
        ax: Where to draw; by default on new Axes.

    Returns:
        The Axes.

    >>> from matplotlib.figure import Figure
    >>> from cvxsvm.relatives import SVR
    >>> tube(SVR([[0], [1], [2]], [0, 3, 2], epsilon=0.5), ax=Figure().subplots()).get_title()
    'ε-SVR, C = 1, ε = 0.5, linear kernel'
    """
    optimum: Any = _optimum(result, (Regression,), "an SVR or a NuSVR")
    ax, problem, epsilon = style.axes(ax), optimum.problem, optimum.epsilon
    fitted = sketch(optimum, problem.X)
    if dimension(problem) == 1:
        x, grid = problem.X[:, 0], _span(problem.X[:, 0], 601)
        f, name = sketch(optimum, grid[:, None]), points.axis_names(problem)[0]
    else:
        x, grid = fitted, _span(fitted, 2)
        f, name = grid, "f(x)"
    ax.fill_between(grid, f - epsilon, f + epsilon, color=GREEN, alpha=0.12, linewidth=0)
    ax.plot(grid, f, color=GREEN, linewidth=2, gid="f")
    for sign in (-1, 1):
        ax.plot(grid, f + sign * epsilon, gid="tube", **style.inked(ax, MARGIN))
    entries = [
        style.key("f(x)", color=GREEN, linewidth=2),
        style.key(f"the tube: f(x) ± {show(epsilon, 4)}", **style.inked(ax, MARGIN)),
    ]
    places = np.column_stack([x, problem.t])
    rows, marks = points.draw_categories(ax, optimum, places)
    outside = np.isin(np.array(optimum.categories, dtype=str), ["above_tube", "below_tube"])
    ends = np.column_stack([x, fitted + epsilon * np.sign(problem.t - fitted)])
    marks += boundary.draw_slacks(ax, rows[outside[rows]], places, ends, "slack")
    ax.margins(x=0)
    return _finish(ax, optimum, [name, "target t"], marks + entries)


def region(result: Result, *, ax: Axes | None = None) -> Axes:
    """The boundary f = 0 of a `OneClass` or a `NuSVC`, and each row's KKT category.

    With one feature f is drawn against x, and with more than two against each row's rank.

    Args:
        result: An optimum, or a problem to solve.
        ax: Where to draw; by default on new Axes.

    Returns:
        The Axes.

    >>> from matplotlib.figure import Figure
    >>> region(OneClass([[1], [2], [4]]), ax=Figure().subplots()).get_title()
    'one-class SVM, ν = 0.5, linear kernel'
    """
    optimum = _optimum(result, (OneClass, NuSVC), "a OneClass or a NuSVC")
    ax, problem, d = style.axes(ax), optimum.problem, dimension(optimum.problem)
    if d == 2:
        equal = not points.is_lopsided(problem.X)
        boundary.in_the_plane(ax, optimum, equal, outlines=True, show_w=False)
        return ax
    f = sketch(optimum, problem.X)
    x = problem.X[:, 0] if d == 1 else f.argsort().argsort()
    entries = points.draw_categories(ax, optimum, np.column_stack([x, f]))[1]
    if d == 1:
        grid = _span(x, 601, pad=0.2)
        ax.plot(grid, sketch(optimum, grid[:, None]), color=GREEN, linewidth=2, gid="f")
        entries.append(style.key("f(x)", color=GREEN, linewidth=2))
    for gid, levels, look, words in boundary.levels_of(problem):
        for level in levels:
            ax.axhline(level, gid=gid, **style.inked(ax, look))
        entries.append(style.key(words, **style.inked(ax, look)))
    name = points.axis_names(problem)[0] if d == 1 else "rows, in the order of f"
    return _finish(ax, optimum, [name, "f(x)"], entries)


def _optimum(result: Result, kinds: tuple[type, ...], wanted: str) -> Optimum:
    problem = getattr(result, "problem", result)
    if not isinstance(problem, kinds):
        raise InputError(
            f"This picture is of {wanted}, or its optimum, and not of a {type(problem).__name__}. "
            "plot.overview chooses one that suits."
        )
    return result if isinstance(result, Optimum) else result.solved()


def _span(values: Array, n: int, pad: float = 0.05) -> Array:
    room = pad * (np.ptp(values) or np.abs(values).max() or 1)
    return np.linspace(values.min() - room, values.max() + room, n)


def _finish(ax: Axes, optimum: Optimum, names: list[str], entries: list[Entry]) -> Axes:
    points.name_axes(ax, *names)
    style.title(ax, heading(optimum), chosen_offsets(optimum))
    style.legend(ax, entries)
    return ax
