"""Pieces of the readers' messages."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

# What was read, as (key, text) lines for the head of a report.
Facts = list[tuple[str, str]]


def short(text: str, width: int = 40) -> str:
    text = text.replace("\n", " ")
    return text if len(text) <= width else text[: width - 1] + "…"


def quoted(text: str) -> str:
    return repr(short(text))


def listed(names: Sequence[str], width: int = 70) -> str:
    """ "a, b, c", or as many as fit in `width` and then the last."""
    shown = [short(name) for name in names[:width]]
    if len(shown) <= 2 or len(", ".join(shown)) <= width:
        return ", ".join(shown)
    last = short(names[-1])
    while len(shown) > 1 and len(", ".join([*shown, "…", last])) > width:
        shown.pop()
    return ", ".join([*shown, "…", last])


def flag(option: str, values: Sequence[str]) -> str:
    """An option to paste into a shell. A long list is cut to a pattern."""
    text = ",".join(values)
    return (
        f"--{option} {shlex.quote(text) if 0 < len(text) <= 120 and text.isprintable() else 'a,b'}"
    )
