"""Rows of plain values, shown as text or as HTML. Users' text is never read as markup."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import singledispatch
from typing import Any

from cvxsvm.rationals import to_float


@dataclass(frozen=True)
class Table:
    rows: Sequence[Sequence[Any]]
    header: Sequence[str] = ()

    def cells(self) -> list[list[str]]:
        rows = [self.header, *self.rows] if self.header else self.rows
        return [[printable(show(cell)) for cell in row] for row in rows]


@dataclass(frozen=True)
class Code:
    """Lines to paste, kept as they are."""

    text: str


Block = Table | Code | str


@singledispatch
def blocks_of(result: object) -> list[Block]:
    """How a result is shown, if that is written apart from it, as in `display.py`."""
    raise NotImplementedError


class Shown:
    """A result that is a tidy table in Jupyter and text elsewhere."""

    def blocks(self) -> list[Block]:
        return blocks_of(self)

    def __repr__(self) -> str:
        return as_text(self.blocks())

    def _repr_html_(self) -> str:
        return as_html(self.blocks())


def show(value: Any, digits: int = 10) -> str:
    """A number or a vector for a reader. A fraction stays one when it is short."""
    if value is None:
        return ""
    if isinstance(value, Fraction):
        if abs(value.numerator) < 10**6 and value.denominator < 10**5:
            return str(value)
        value = to_float(value)
    if isinstance(value, float):
        shortest = repr(float(value) + 0.0).removesuffix(".0")  # + 0.0 turns −0 into 0
        return shortest if digits >= 17 else f"{value + 0.0:.{digits}g}"
    if isinstance(value, tuple | list) or getattr(value, "ndim", 0) == 1:
        first = ", ".join(show(v, min(digits, 6)) for v in value[:4])
        return f"({first}, … {len(value):,} in all)" if len(value) > 4 else f"({first})"
    return str(value)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def printable(text: str) -> str:
    """Control characters spelled out, so that a label cannot move the terminal's cursor."""
    return "".join(
        repr(c)[1:-1] if unicodedata.category(c) == "Cc" and c != "\n" else c for c in text
    )


def as_text(blocks: Sequence[Block]) -> str:
    return "\n\n".join(_text(block) for block in blocks)


def _text(block: Block) -> str:
    from rich.cells import cell_len, set_cell_size

    if not isinstance(block, Table):
        return printable(block if isinstance(block, str) else block.text)
    cells = block.cells()
    widths = [max(map(cell_len, column)) for column in zip(*cells)]
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells)


def as_html(blocks: Sequence[Block]) -> str:
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, blocks))}</div>'


def _html(block: Block) -> str:
    if isinstance(block, str):
        return f'<p style="white-space: pre-wrap">{_escape(block)}</p>'
    if isinstance(block, Code):
        return f'<pre style="font-family: monospace">{_escape(block.text)}</pre>'
    rows = []
    for k, row in enumerate(block.cells()):
        tag = "th" if block.header and k == 0 else "td"
        cells = "".join(f'<{tag} style="text-align: left">{_escape(c)}</{tag}>' for c in row)
        rows.append(f"<tr>{cells}</tr>")
    return f"<table>{''.join(rows)}</table>"


def _escape(text: str) -> str:
    # MathJax reads $...$ as mathematics unless an element's edge comes between the two.
    return html.escape(text).replace("$", "<span>$</span>")
