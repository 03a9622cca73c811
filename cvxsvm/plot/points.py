"""Drawing the points: their classes, their KKT categories, and a sample where there are many."""

from __future__ import annotations

from collections import Counter, defaultdict

import numpy as np
from matplotlib.axes import Axes

from cvxsvm.core import limits
from cvxsvm.core.exceptions import InputError
from cvxsvm.core.rationals import Array
from cvxsvm.models.model import Classifier, Model
from cvxsvm.models.optimum import Optimum
from cvxsvm.models.svm import Problem
from cvxsvm.models.svm_optimum import SVMOptimum
from cvxsvm.plot import style
from cvxsvm.plot.results import Result, dimension, problem_of
from cvxsvm.plot.style import CLASSES, GREEN, OUTLINES, SOMETIMES, Entry

SAMPLE = 2_000  # more points than this only hide each other
RARE = 20  # a sample keeps up to so many of each kind, so that none goes missing
LOPSIDED = 25  # past this ratio of the two spreads, equal axes flatten the data to a line


def data(problem: Result, *, numbers: bool = False, ax: Axes | None = None) -> Axes:
    """The points and their classes. More than two features are projected on two principal axes.

    Args:
        problem: A `Problem`.
        numbers: Write each row's number by its point.
        ax: Where to draw; by default on new Axes.

    Returns:
        The Axes.

    >>> from cvxsvm import Problem, examples
    >>> problem = Problem(*examples.seven_categories(), C="1/4")
    >>> ax = data(problem)
    """
    problem = problem_of(problem)
    ax = style.axes(ax)
    if dimension(problem) in (1, 2):
        places = coordinates(problem)
        label_axes(ax, problem)
    else:
        places = _projected(problem.features if dimension(problem) is None else problem.X)
        ax.set(xlabel="first principal axis", ylabel="second principal axis")
    rows = sample(places, problem.y)
    style.legend(ax, draw_classes(ax, problem, places, rows))
    if numbers:
        number_points(ax, places)
    if dimension(problem) != 1 and not is_lopsided(places):
        style.equal_axes(ax)
    return ax


def _projected(X: Array) -> Array:
    centred = X - X.mean(axis=0)
    directions = np.linalg.svd(centred[:: len(X) // SAMPLE + 1], full_matrices=False)[2][:2]
    return np.pad(centred @ directions.T, ((0, 0), (0, 2 - len(directions))))


def coordinates(problem: Problem) -> Array:
    """Where each point goes. With one feature, its height is its label."""
    return problem.X if dimension(problem) == 2 else np.column_stack([problem.X, problem.y])


def is_lopsided(places: Array) -> bool:
    narrow, wide = np.sort(np.ptp(places, axis=0))
    return 0 < narrow < wide / LOPSIDED


def axis_names(problem: Model) -> list[str]:
    return list(problem.feature_names or (["x"] if problem.shape[1] == 1 else ["x₁", "x₂"]))


def name_axes(ax: Axes, *names: str) -> None:
    for axis, name in zip((ax.xaxis, ax.yaxis), names):
        style.as_typed(axis.label, style.name(name))


def label_axes(ax: Axes, problem: Model) -> None:
    flat = dimension(problem) == 1
    name_axes(ax, *axis_names(problem), "label y")
    if flat:
        ax.set_yticks([-1, 0, 1], ["−1", "0", "+1"])
    ax.margins(0.1, 0.4 if flat else 0.1)


def sample(places: Array, *kinds: Array) -> Array:
    """The rows to draw: all, or else a random sample with the extremes and some of every kind."""
    if len(places) <= SAMPLE:
        return np.arange(len(places))
    order = np.random.default_rng(0).permutation(len(places))
    rare = [order[kind[order] == value][:RARE] for kind in kinds for value in np.unique(kind)]
    return np.unique(np.concatenate([order[:SAMPLE], places.argmin(0), places.argmax(0), *rare]))


def mark_scale(ax: Axes, rows: Array) -> float:
    """Marks shrink as they get more crowded."""
    area = ax.bbox.width * ax.bbox.height / ax.figure.dpi**2
    return float(np.clip((1.5 * area / len(rows)) ** 0.25, 0.35, 1))


def class_name(problem: Classifier, sign: int) -> str:
    label, value = style.name(problem.classes[sign > 0]), "y = +1" if sign > 0 else "y = −1"
    return value if problem.classes == (-1, 1) else f"{label} ({value})"


def draw_classes(ax: Axes, problem: Model, places: Array, rows: Array) -> list[Entry]:
    entries, groups = [], [(1, "rows", CLASSES[-1], "rows")]
    if isinstance(problem, Classifier):
        sides = (1, "positive"), (-1, "negative")
        groups = [(y, gid, CLASSES[y], class_name(problem, y)) for y, gid in sides]
    for sign, gid, mark, words in groups:
        chosen = rows[problem.signs[rows] == sign]
        layer = 4 + sign / 10  # a cross on a disc leaves both visible
        ax.plot(*places[chosen].T, gid=gid, zorder=layer, **mark.style(mark_scale(ax, rows)))
        entries.append(style.key(words, **mark.style()))
    if len(rows) < len(places):
        note = f"a sample is drawn:\n{len(rows):,} of {len(places):,} points"
        entries.append(style.key(note, linestyle="none"))
    return entries


def draw_categories(
    ax: Axes, optimum: Optimum, places: Array, outlines: bool = True
) -> tuple[Array, list[Entry]]:
    """Each point, outlined by its category. Gives the rows drawn; the legend counts all rows."""
    categories = np.array(optimum.categories, dtype=str)
    rows = sample(places, optimum.problem.signs, categories)
    entries = draw_classes(ax, optimum.problem, places, rows)
    if not outlines:
        return rows, entries
    for category, meaning in optimum.meaning.items():
        members = categories == category.value
        if not members.any():
            continue
        conditions = ", ".join(filter(None, meaning))
        words = f"{category.replace('_', ' ')} ({members.sum():,})\n{conditions}"
        if mark := OUTLINES.get(category):
            # The few points on the margin fix the classifier, so they stay large in a crowd.
            chosen = rows[members[rows]]
            few = category.startswith("on_") and len(chosen) <= RARE
            look = style.inked(ax, mark.style(max(mark_scale(ax, rows), 0.7 * few), hollow=True))
            ax.plot(*places[chosen].T, gid=category.value, zorder=5 if few else 3, **look)
            entries.append(style.key(words, **style.inked(ax, mark.style(0.85, hollow=True))))
        else:
            entries.append(style.key(f"no outline: {words}", linestyle="none"))
    return rows, entries + _draw_roles(ax, optimum, places, rows)


def _draw_roles(ax: Axes, optimum: Optimum, places: Array, rows: Array) -> list[Entry]:
    """Where α is not unique, say which rows are support vectors always, sometimes and never."""
    if not isinstance(optimum, SVMOptimum) or optimum.alpha_unique is not False:
        return []
    if not optimum.has_quick_roles or "sometimes" not in optimum.support_roles:
        same = ",\nbut its support vectors are" if optimum.has_quick_roles else ":\none is drawn"
        return [style.key(f"α is not unique{same}", linestyle="none")]
    roles, counts = optimum.support_roles, Counter(optimum.support_roles)
    look = SOMETIMES.style(mark_scale(ax, rows), hollow=True)
    ax.plot(*places[roles == "sometimes"].T, gid="sometimes", zorder=3, **look)
    sometimes = f"sometimes a support vector ({counts['sometimes']:,})\nα is not unique"
    always = f"always a support vector ({counts['always']:,})\nthe others with α > 0"
    never = f"never a support vector ({counts['never']:,})\nthe others with α = 0"
    entries = [style.key(sometimes, **SOMETIMES.style(0.5, hollow=True))]
    for role, words in (("always", always), ("never", never)):
        if counts[role]:
            entries.append(style.key(words, linestyle="none"))
    return entries


# What a picture adds on request: the rows' numbers, and an arrow for w.


def number_points(ax: Axes, places: Array) -> None:
    """Write each row's number by its point. Rows at one place share a label."""
    fix = "Leave out numbers=True, or draw problem.take(rows)."
    limits.require(len(places), limits.NUMBERED_POINTS, "numbered points", fix)
    rows_at = defaultdict(list)
    for row, (across, up) in enumerate(places.tolist()):
        rows_at[across, up].append(str(row))
    for place, rows in rows_at.items():
        label = ax.annotate(", ".join(rows), place, xytext=(9, 9), textcoords="offset points")
        label.set(gid="number", fontsize="small", zorder=7, in_layout=False)


def require_arrow(problem: Problem) -> None:
    if not problem.is_linear or dimension(problem) != 2:
        raise InputError(
            "w is an arrow in the picture only for two features and the linear kernel. "
            "Leave out show_w=True."
        )


def draw_w(ax: Axes, optimum: Optimum, centre: Array, radius: float) -> list[Entry]:
    """An arrow along w. It spans the margin from f = 0 to f = 1, if that is of a size to see."""
    assert optimum.w is not None
    if not optimum.w.any():
        return []
    norm = np.hypot(*optimum.w)
    direction, distance = optimum.w / norm, optimum.sketch([centre])[0] / norm
    is_near = abs(distance) <= radius
    start = centre - distance * direction if is_near else centre
    if is_near and radius / 8 <= 1 / norm <= radius:
        end, words = start + direction / norm, "along w, of length 1/‖w‖"
    else:
        end, words = start + direction * radius / 3, "the direction of w"
    look = {"arrowstyle": "-|>", "color": GREEN, "linewidth": 2, "shrinkA": 0, "shrinkB": 0}
    ax.annotate("", tuple(end), tuple(start), arrowprops=look, gid="w", zorder=6)
    ax.update_datalim([start, end])
    return [style.key(words, color=GREEN, linewidth=2, marker=">")]
