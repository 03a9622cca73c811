"""The one look of every picture: colours, marks, axes, legends and users' text."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.text import printable

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#000000", "#777777"
LONGEST_NAME = 40  # characters; a longer one would squeeze the picture out of its figure

Entry = tuple[Artist, str]  # one line of a legend


class Mark(NamedTuple):
    shape: str
    colour: str
    size: float  # in points, chosen so that the shapes look equally large

    def style(self, scale: float = 1, hollow: bool = False) -> dict[str, Any]:
        """Keywords for `ax.plot` that draw this mark at each point, with no line."""
        return {
            "linestyle": "none",
            "marker": self.shape,
            "markersize": self.size * scale,
            "markerfacecolor": "none" if hollow else self.colour,
            "markeredgecolor": self.colour,
            "markeredgewidth": 1.4 * scale if hollow else 0,
        }


# The mark of a point gives its class, and the outline around it gives its KKT category.
CLASSES = {-1: Mark("o", BLUE, 7), 1: Mark("P", ORANGE, 8.5)}
ON_EDGE = {"zero": Mark("p", GREY, 16), "free": Mark("o", BLACK, 15), "bound": Mark("s", GREEN, 13)}
EDGES = "margin", "edge", "boundary"  # of a classifier, a tube and a one-class region
OUTLINES = {
    **{f"on_{edge}_{alpha}": mark for edge in EDGES for alpha, mark in ON_EDGE.items()},
    **dict.fromkeys(["inside_margin", "above_tube", "outside"], Mark("D", PURPLE, 12)),
    "below_tube": Mark("v", SKY, 15),
    "on_hyperplane": Mark("H", SKY, 17),
    "misclassified": Mark("X", RED, 17),
    "ignored": Mark("x", GREY, 11),
    "undecided": Mark("d", GREY, 16),
}
SOMETIMES = Mark("*", PURPLE, 32)  # around a row that is a support vector for only some optimal α
BOUNDARY: dict[str, Any] = {"color": BLACK, "linewidth": 1.6, "linestyle": "-"}
MARGIN: dict[str, Any] = {"color": BLACK, "linewidth": 1, "linestyle": "--"}
SLACK: dict[str, Any] = {"color": RED, "linewidth": 1.3, "linestyle": ":"}


def axes(ax: Axes | None) -> Axes:
    """The Axes to draw on. Only a new one needs pyplot, which is unsafe in a thread."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(8, 4.7), layout="constrained").subplots()
    if not isinstance(ax, Axes):
        raise InputError(
            f"ax must be one matplotlib Axes, not {type(ax).__name__}. Pass ax=figure.subplots(), "
            "or one element of an array of Axes, or leave it out."
        )
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def inked(ax: Axes, look: dict[str, Any]) -> dict[str, Any]:
    """`look` with the colour of the axes' text in place of black, so a dark style shows it."""
    ink = ax.xaxis.label.get_color()
    return {name: ink if value == BLACK else value for name, value in look.items()}


def equal_axes(ax: Axes) -> None:
    """One unit is as long on both axes, so that a margin has its true width."""
    # Widening the limits keeps the layout, but matplotlib forbids it when both axes are shared.
    shared = ax.get_shared_x_axes().joined(ax, ax) and ax.get_shared_y_axes().joined(ax, ax)
    ax.set_aspect("equal", adjustable="box" if shared else "datalim")


def title(ax: Axes, *lines: str) -> None:
    ax.set_title("\n".join(filter(None, lines)), fontsize="medium")


def key(text: str, **style: Any) -> Entry:
    return Line2D([], [], **style), text


def legend(ax: Axes, entries: Sequence[Entry], gap: float = 0.1) -> None:
    """A legend `gap` inches to the right of the axes, where it can cover no data."""
    beside = ax.transAxes + ScaledTranslation(gap, 0, ax.figure.dpi_scale_trans)
    _legend(ax, entries, loc="center left", bbox_to_anchor=(1, 0.5), bbox_transform=beside)


def legend_below(figure: Figure | SubFigure, entries: Sequence[Entry]) -> None:
    """A legend under all the axes of a figure that has the constrained layout."""
    inches = figure.bbox.width / figure.dpi
    _legend(figure, entries, loc="outside lower center", ncols=max(1, int(inches / 2.1)))


def _legend(owner: Axes | Figure | SubFigure, entries: Sequence[Entry], **place: Any) -> None:
    handles = [handle for handle, _ in entries]
    blanks = [""] * len(entries)  # filled in below: matplotlib may drop a label that starts with _
    box = owner.legend(handles, blanks, frameon=False, fontsize="small", labelspacing=0.9, **place)
    for text, (_, words) in zip(box.get_texts(), entries):
        as_typed(text, words)


def name(value: Any) -> str:
    """A user's label or feature name, short enough for a picture."""
    words = printable(str(value))
    return words if len(words) <= LONGEST_NAME else words[: LONGEST_NAME - 1] + "…"


def as_typed(text: Text, words: str) -> None:
    """Show `words` with no markup read into them, in fonts that have their characters."""
    usual = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    missing = sorted({c for c in words if c != "\n" and not usual.get_char_index(ord(c))})
    fallbacks = dict.fromkeys(filter(None, map(_font_with, missing)))
    text.set(text=words, parse_math=False, usetex=False)
    text.set_fontfamily([*text.get_fontfamily(), *fallbacks])


@cache
def _font_with(character: str) -> str | None:
    for font in font_manager.fontManager.ttflist:
        if font.style != "normal" or font.name.startswith("Last Resort"):  # it has only boxes
            continue
        try:
            if font_manager.get_font(font.fname).get_char_index(ord(character)):
                return font.name
        except (OSError, RuntimeError):  # matplotlib's list can outlive a font's file
            continue
    return None
