"""Remake the figures: python figures/make.py [DIR]"""

import argparse
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import cvxsvm
from cvxsvm import RBF, Problem, examples, formulations, plot, solve
from cvxsvm.plot import style

OUTLIER = (2.5, 1)


def new_figure(width: float, height: float, title: str) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(title, fontsize="x-large")
    return figure


def with_outlier() -> Problem:
    """Two separable groups. The last row is a positive point that lies by the negative ones."""
    negative = [[2, 2], [2, 3.5], [1, 1.5], [1, 4.5], [0, 1], [0, 3], [1, 6]]
    positive = [[6, 3], [6, 5.5], [7, 0.5], [7, 2], [7, 4.5], [8, 1.5], [8, 4]]
    return Problem([*negative, *positive, OUTLIER], [-1] * 7 + [1] * 8, C=math.inf)


def outlier() -> Figure:
    spoilt = with_outlier()
    figure = new_figure(11, 4.6, "One outlier tilts the hard margin, and the soft margin holds")
    panels = {
        "hard margin": spoilt.take(slice(-1)),
        "hard margin, one point added": spoilt,
        "soft margin (C = 1/5), the same points": spoilt.replace(C="1/5"),
    }
    middle = plot.side_by_side(panels, outlines=False, ax=figure.subplots(1, 3))[1]
    middle.annotate("outlier", OUTLIER, (4, 0), arrowprops={"arrowstyle": "->", "shrinkB": 6})
    return figure


def small_and_large_C() -> Figure:
    X, y = examples.gaussians(30, gap=3, seed=4)
    figure = new_figure(9.5, 5.6, "A larger C buys less slack with a narrower margin")
    panels = {}
    for C in ("0.03", "30"):
        optimum = solve(Problem(X, y, C))
        width = optimum.width
        panels[f"C = {C}: width 2/‖w‖ = {width:.2f}, Σ ξ = {optimum.xi.sum():.2f}"] = optimum
    plot.side_by_side(panels, ax=figure.subplots(1, 2))
    return figure


def seven_categories() -> Figure:
    optimum = solve(Problem(*examples.seven_categories(), C="1/4"))
    figure = new_figure(11.5, 4.9, "Nine points in all seven KKT categories (C = 1/4)")
    left, right = figure.subplots(1, 2, width_ratios=(5, 4))
    style.title(plot.classifier(optimum, ax=left), "in the plane")
    style.title(
        plot.alpha_vs_margin(optimum, ax=right), "α against the margin; grey is what KKT allows"
    )
    right.set_yticks([0, 0.25], ["0", "C"])
    right.get_legend().remove()
    return figure


def four_formulations() -> Figure:
    hard = Problem(*examples.gaussians(24, gap=5, seed=3), C=math.inf)
    optimum = solve(hard)
    C = math.ceil(2 * optimum.alpha.max())
    soft = hard.replace(C=C)
    figure = new_figure(9, 5, "Four programs, each solved on its own, give one line")
    ax = plot.data(hard, ax=figure.subplots())
    style.title(ax, f"separable points, and C = {C} ≥ max α ≈ {optimum.alpha.max():.2f}")
    programs = [
        (formulations.hard_margin, hard, "hard margin", style.SKY),
        (formulations.soft_margin, soft, "soft margin", style.GREEN),
        (formulations.dual, soft, "dual", style.PURPLE),
        (formulations.hinge, soft, "hinge loss", style.RED),
    ]
    entries = [
        style.key(f"y = {y:+}".replace("-", "−"), **style.CLASSES[y].style()) for y in (1, -1)
    ]
    for k, (program, problem, name, colour) in enumerate(programs):
        found = cvxsvm.solve_formulation(program, problem)
        # Whole lines would hide each other, so each program draws a stretch of its own.
        start, end = along(found.w, found.b, [1.6 * k - 3.6, 1.6 * k - 2.1])
        look = {"color": colour, "linewidth": 7, "solid_capstyle": "butt"}
        ax.plot(*zip(start, end), gid="program", zorder=0.5, **look)
        turn = {"rotation": math.degrees(math.atan(-found.w[0] / found.w[1])), "ha": "center"}
        ax.text(*(start + end) / 2 + 0.45 * found.w, name, va="center", fontsize="small", **turn)
        numbers = f"w = ({found.w[0]:.6f}, {found.w[1]:.6f})\nb = {found.b:.6f}".replace("-", "−")
        entries.append(style.key(f"{name}\n{numbers}", **look))
    for level, line in ((0, style.BOUNDARY), (1, style.MARGIN), (-1, style.MARGIN)):
        ax.axline(*along(optimum.w, optimum.b - level, [0, 1]), zorder=1, **line)
    entries.append(style.key("the exact optimum", **style.BOUNDARY))
    style.legend(ax, [*entries, style.key("its margins", **style.MARGIN)])
    return figure


def along(w: np.ndarray, b: float, steps: np.ndarray | list[float]) -> np.ndarray:
    """Points of the line w·x + b = 0, at these distances from the one nearest the origin."""
    return -b * w / (w @ w) + np.outer(steps, [-w[1], w[0]]) / np.linalg.norm(w)


def hinge_and_zero_one() -> Figure:
    figure = new_figure(8, 4.4, "The hinge is a convex upper bound on the 0-1 loss")
    ax = plot.losses(squared=False, ax=figure.subplots())
    ax.axvspan(0, 1, color=style.GREY, alpha=0.12, linewidth=0)
    for x, words in ((-0.7, "wrong side"), (0.5, "right side,\ntoo close"), (2, "no loss")):
        ax.text(x, 2.85, words, ha="center", va="top")
    return figure


def soft_meets_hard() -> Figure:
    hard = solve(with_outlier())
    threshold = max(hard.exact.alpha)
    Cs = [threshold * 2 ** (k / 3) if k else threshold for k in range(-24, 13)]
    figure = new_figure(9, 4.4, "From C = max α on, the soft margin is the hard margin")
    ax = plot.sweep(hard, Cs, ax=figure.subplots())
    style.title(ax, f"separable points, whose hard margin has max α ≈ {float(threshold):.2f}")
    ax.axvline(float(threshold), **style.MARGIN)
    ax.axvspan(float(threshold), Cs[-1], color=style.GREY, alpha=0.12, linewidth=0)
    words = "C ≥ max α\n\nno slack, and the\nhard margin's w"
    ax.text(math.sqrt(threshold * Cs[-1]), ax.get_ylim()[1] / 2, words, ha="center", va="center")
    return figure


def rbf_grid() -> Figure:
    rng = np.random.default_rng(1)
    y, angle = np.repeat([-1, 1], 25), np.tile(np.linspace(0, np.pi, 25), 2)
    moons = y[:, None] * np.column_stack([np.cos(angle) - 0.5, np.sin(angle) - 0.25])
    X = moons + 0.25 * rng.standard_normal(moons.shape)
    figure = new_figure(
        10.5, 9.2, "RBF kernel: gamma sets a point's reach, and C the price of slack"
    )
    panels = {
        f"C = {C}, gamma = {gamma}": Problem(X, y, C, kernel=RBF(gamma))
        for C in ("0.3", "3", "100")
        for gamma in ("0.1", "1", "10")
    }
    for ax in plot.side_by_side(panels, ax=figure.subplots(3, 3)).flat:
        ax.label_outer()
    return figure


FIGURES = (
    outlier,
    small_and_large_C,
    seven_categories,
    four_formulations,
    hinge_and_zero_one,
    soft_meets_hard,
    rbf_grid,
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Draw the figures as PNG files.")
    parser.add_argument("DIR", nargs="?", type=Path, default=Path(__file__).parent)
    folder = parser.parse_args().DIR
    folder.mkdir(parents=True, exist_ok=True)
    for draw in FIGURES:
        path = folder / f"{draw.__name__}.png"
        draw().savefig(path, dpi=140, metadata={"Software": None})
        print(f"wrote {path}")
