"""The boundary, the margins and the slacks of an optimum, in the plane or on a line."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.transforms import Bbox

from cvxsvm.core.rationals import Array
from cvxsvm.core.text import show
from cvxsvm.models.model import Classifier, Model
from cvxsvm.models.optimum import Optimum
from cvxsvm.models.svm_optimum import SVMOptimum
from cvxsvm.plot import points, style
from cvxsvm.plot.results import chosen_offsets, heading
from cvxsvm.plot.style import BLUE, BOUNDARY, GREEN, GREY, MARGIN, ORANGE, SLACK, Entry

REACH = 8  # f is drawn to so many radii of the data, since equal axes widen the view
BATCH = 2_000  # grid points at a time: each needs its kernel value with every support vector
CROWD = 300  # more points than this would hide the lines, so the lines go on top
DISTORTED = "unequal axes: widths and angles are distorted"
UNLIKE = "the features differ in scale: equal=False stretches them"
OUT_OF_VIEW = "no boundary lies in view"
# Equal axes widen the view by an amount that is known only once the figure is laid out.
BEYOND = "the boundary lies beyond the points,\nand may be out of view"
LEVELS = (("boundary", [0], BOUNDARY, "f(x) = 0"), ("margins", [-1, 1], MARGIN, "f(x) = ±1"))


def in_the_plane(ax: Axes, optimum: Optimum, equal: bool, outlines: bool, show_w: bool) -> None:
    problem, X = optimum.problem, optimum.problem.X
    rows, entries = points.draw_categories(ax, optimum, X, outlines)
    radii = np.ptp(X, axis=0) / 2
    radii = np.where(equal | (radii == 0), radii.max() or _unit(X), radii)
    if isinstance(optimum, SVMOptimum) and optimum.w is not None and optimum.w.any():
        # A slack runs along w to the point's own margin line, or until it is far out of view.
        norm = np.hypot(*optimum.w)
        length = np.minimum(optimum.xi, 2 * REACH * radii.max() * norm) / norm
        ends = X + np.outer(problem.signs * length, optimum.w / norm)
        entries += draw_slacks(ax, rows[optimum.xi[rows] > 0], X, ends, "slack, of length ξ/‖w‖")

    centre, steps = X.min(axis=0) + np.ptp(X, axis=0) / 2, _steps(problem.is_linear)
    across, up = np.meshgrid(*(centre + np.outer(steps, radii)).T)
    f = sketch(optimum, np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    half = np.maximum(np.ptp(X, axis=0) / 2, radii / 4) + radii / 12  # room for the outlines
    ax.update_datalim([centre - half, centre + half])
    if show_w:
        entries += points.draw_w(ax, optimum, centre, radii.min())
    view = ax.dataLim.frozen()
    entries += _contours(ax, problem, across, up, f, on_top=len(rows) > CROWD)
    ax.dataLim.set(view)  # the view follows the points, not the far larger grid

    points.label_axes(ax, problem)
    ax.margins(0.04)
    remark, scale = _remark(optimum, f, near=_values_in(view, optimum)), DISTORTED
    if equal:
        style.equal_axes(ax)
        scale = UNLIKE if points.is_lopsided(X) else ""
    style.title(ax, heading(optimum), remark, scale)
    style.legend(ax, entries)


def on_a_line(ax: Axes, optimum: SVMOptimum, outlines: bool) -> None:
    """f against x. A point's height is its label, so its slack is the gap up or down to f."""
    problem, places = optimum.problem, points.coordinates(optimum.problem)
    rows, entries = points.draw_categories(ax, optimum, places, outlines)
    ends = np.column_stack([problem.X, problem.y * optimum.margins])
    entries += draw_slacks(ax, rows[optimum.xi[rows] > 0], places, ends, "slack ξ")

    pad = np.ptp(problem.X) / 10 or _unit(problem.X)
    x = np.linspace(problem.X.min() - pad, problem.X.max() + pad, 801)
    f = sketch(optimum, x[:, None])
    ax.plot(x, f, color=GREEN, linewidth=2, gid="f")
    entries.append(style.key("f(x)", color=GREEN, linewidth=2))
    for gid, levels, look, words in LEVELS:
        crossings = [at for level in levels for at in _crossings(x, f - level)]
        for at in crossings:
            ax.axvline(at, gid=gid, **style.inked(ax, look))
        if crossings:
            entries.append(style.key(words, **style.inked(ax, look)))

    points.label_axes(ax, problem)
    height = 1.25 * max(2, optimum.xi.max() - 1)
    ax.set(xlim=(x[0], x[-1]), ylim=(-height, height), ylabel="label y, and f(x)")
    ax.grid(axis="y", color=GREY, alpha=0.25)
    style.title(ax, heading(optimum), _remark(optimum, f, near=f))
    style.legend(ax, entries)


def levels_of(problem: Model) -> tuple[tuple[str, list[int], dict[str, Any], str], ...]:
    """The lines to draw. Only a classifier has margins."""
    return LEVELS if isinstance(problem, Classifier) else LEVELS[:1]


def _unit(X: Array) -> float:
    """A length for the view when all the points are one."""
    return float(np.abs(X).max()) or 1.0


def _steps(linear: bool) -> Array:
    """Grid lines, in radii from the centre: close together over the data, and sparse beyond."""
    if linear:  # contours are interpolated linearly, so corners are enough
        return np.array([-REACH, REACH])
    far = np.geomspace(1.25, REACH, 25)[1:]
    return np.concatenate([-far[::-1], np.linspace(-1.25, 1.25, 151), far])


def sketch(optimum: Optimum, grid: Array) -> Array:
    batches = (grid[start : start + BATCH] for start in range(0, len(grid), BATCH))
    return np.concatenate([optimum.sketch(batch, accuracy=1e-3) for batch in batches])


def _values_in(view: Bbox, optimum: Optimum) -> Array:
    """f over the view: at its corners if f is linear, and else on a grid and at the points."""
    n = 2 if optimum.problem.is_linear else 41
    across, up = np.meshgrid(*np.linspace(view.min, view.max, n).T)
    f = sketch(optimum, np.column_stack([across.ravel(), up.ravel()]))
    return f if optimum.problem.is_linear else np.append(f, optimum.optimal_set.fitted)


def _contours(
    ax: Axes, problem: Model, across: Array, up: Array, f: Array, on_top: bool
) -> list[Entry]:
    for sign, colour in ((-1, BLUE), (1, ORANGE)):
        # Two coats of tint: one on the class's side of the boundary, one beyond its margin.
        for level in range(len(levels_of(problem))):
            if (top := (sign * f).max()) > level:
                ax.contourf(across, up, sign * f, [level, 2 * top], colors=colour, alpha=0.07)
    entries = []
    for gid, levels, plain, words in levels_of(problem):
        if crossed := [level for level in levels if f.min() < level < f.max()]:
            look = style.inked(ax, plain)
            plural: dict[str, Any] = {f"{name}s": value for name, value in look.items()}
            ax.contour(across, up, f, crossed, zorder=4.5 if on_top else 2, **plural).set_gid(gid)
            entries.append(style.key(words, **look))
    return entries


def _crossings(x: Array, g: Array) -> Array:
    """Where g changes sign, by linear interpolation."""
    x, g = x[g != 0], g[g != 0]
    i = np.flatnonzero((g[:-1] > 0) != (g[1:] > 0))
    return x[i] + (x[i + 1] - x[i]) * g[i] / (g[i] - g[i + 1])


def draw_slacks(ax: Axes, rows: Array, starts: Array, ends: Array, words: str) -> list[Entry]:
    if not len(rows):
        return []
    segments = list(np.stack([starts[rows], ends[rows]], axis=1))
    faint = float(np.clip(25 / len(rows), 0.15, 1))
    ax.add_collection(LineCollection(segments, gid="slacks", alpha=faint, **SLACK), autolim=False)
    return [style.key(words, **SLACK)]


def _remark(optimum: Optimum, f: Array, near: Array) -> str:
    """`f` has the values wherever it was drawn, and `near` those that are surely in view."""
    if optimum.w is not None and not optimum.w.any():
        return f"w = 0, so f(x) = {show(optimum.intercept, 4)} everywhere"
    if not f.min() < 0 < f.max():
        return OUT_OF_VIEW
    if not near.min() < 0 < near.max():
        return BEYOND
    return chosen_offsets(optimum)
