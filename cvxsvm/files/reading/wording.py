"""Pieces of the readers' messages."""

from __future__ import annotations

import re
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
    """An option to paste into a shell. Double quotes are preferred: Windows knows no others.

    >>> print(flag("features", ["长", "宽"]), flag("label", ["body mass"]))
    --features 长,宽 --label "body mass"
    """
    # A value with a comma is quoted as in CSV, which is how the options are read.
    text = ",".join('"' + v.replace('"', '""') + '"' if re.search('^"|,', v) else v for v in values)
    if re.fullmatch(r"[\w,.+/-]+", text):
        return f"--{option} {text}"
    return f"--{option} " + (shlex.quote(text) if re.search(r'["$`!\\]', text) else f'"{text}"')
