"""Lines of text as rows of cells. clevercsv finds the delimiter and the quote."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import clevercsv

from cvxsvm import limits
from cvxsvm.errors import InputError
from cvxsvm.files.reading.lines import COMMENT, SMALLER
from cvxsvm.files.reading.notation import marks
from cvxsvm.files.reading.wording import quoted

Row = tuple[str, ...]
DELIMITERS = {";": "semicolon", "\t": "tab", "|": "bar", ",": "comma", " ": "space"}
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)  # Excel reads and writes this
_WIDE_GAP = re.compile(r"[ \t]{2,}|\t")


@dataclass
class Cells:
    """The rows that hold something, with the line on which each starts."""

    delimiter: str  # "" for the cells of a workbook
    rows: list[Row] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    comments: list[int] = field(default_factory=list)
    multiline: list[int] = field(default_factory=list)
    top_comment: Row = ()  # the last comment above the rows, where numpy.savetxt puts the header


def split(lines: list[str], delimiter: str | None) -> Cells:
    """The cells of `lines`, without the spaces around them. The delimiter " " is any blanks."""
    if declared := _SEP_LINE.fullmatch(lines[0]):
        delimiter, lines = delimiter or declared[1], ["", *lines[1:]]
    sample = list(islice((s for s in lines if s.strip() and not COMMENT.match(s)), 60))
    dialect = _sniff(sample[-40:], delimiter)
    cells = Cells(dialect["delimiter"])
    spaced = cells.delimiter == " "
    total = sum(len(s.split()) if spaced else s.count(cells.delimiter) + 1 for s in lines)
    limits.require(total, limits.FILE_CELLS, "cells", SMALLER)
    if spaced and _has_spaces_in_cells(sample):
        lines = [_WIDE_GAP.sub("\t", line.strip()) for line in lines]
        dialect["delimiter"] = "\t"
    elif spaced:
        lines = [line.strip().replace("\t", " ") + "\n" for line in lines]

    for number, row in _records(lines, dialect, cells):
        if any(row):
            cells.rows.append(row)
            cells.lines.append(number)
    if not cells.rows:
        raise InputError("It has no rows: every line is empty or a # comment. Save the data again.")
    if above := [n for n in cells.comments if n < cells.lines[0]]:
        text = lines[above[-1] - 1].strip().lstrip("#%").strip(" \t")[: csv.field_size_limit()]
        cells.top_comment = tuple(map(str.strip, next(csv.reader([text], **dialect), [])))
    return cells


def _sniff(sample: list[str], delimiter: str | None) -> dict[str, Any]:
    # Padding would pass for empty cells, and the sniffer is slow on long lines.
    trimmed = (re.sub(" +", " ", line[:1000].strip(" \n")) for line in sample)
    text = "\n".join(re.sub(r"[ \t]?([,;|])[ \t]*| ?(\t) ?", r"\1\2", line) for line in trimmed)
    found = clevercsv.Detector().detect(text, delimiters=delimiter or DELIMITERS)
    if found is None and delimiter is None:
        raise InputError(
            "What separates its columns is not clear. Name it, as in --delimiter ';' or "
            "--delimiter space."
        )
    if delimiter is None and found and found.delimiter == "," and all(map(_is_spaced_too, sample)):
        raise InputError(
            f"In {quoted(sample[0].strip())}, the commas may be decimal marks or may separate "
            "columns. Say which with --delimiter space or --delimiter comma."
        )
    delimiter = delimiter or (found and found.delimiter) or " "
    if delimiter in "\"'\\\r\n":
        raise InputError(f"{delimiter!r} cannot separate columns. Give another --delimiter.")
    return {
        "delimiter": delimiter,
        "quotechar": "'" if found and found.quotechar == "'" else '"',
        "escapechar": "\\" if found and found.escapechar == "\\" and '\\"' in text else None,
        "skipinitialspace": True,
    }


def _is_spaced_too(line: str) -> bool:
    """Whether a line is like "1,5 2,5 yes", with every comma inside a number between blanks."""
    words = line.split()
    inside = ("," in marks(word) and word == word.strip(",") for word in words if "," in word)
    return len(words) > 1 and all(inside)


def _has_spaces_in_cells(sample: list[str]) -> bool:
    """Whether only wide gaps give every line the same columns, as under "bill length  mass"."""
    widths = [len(_WIDE_GAP.split(line.strip())) for line in sample]
    while widths[:1] == [1]:  # titles
        del widths[0]
    words = {len(line.split()) for line in sample[len(sample) - len(widths) :]}
    return len(set(widths)) == 1 and len(words) > 1


def _records(lines: list[str], dialect: dict[str, Any], cells: Cells) -> Iterator[tuple[int, Row]]:
    """Each record with its first line. Comments and records of several lines go into `cells`."""
    taken: list[int] = []  # the lines of the record being read

    def source() -> Iterator[str]:
        for number, line in enumerate(lines, 1):
            if not taken and COMMENT.match(line):  # inside quotes, # is text
                cells.comments.append(number)
            else:
                taken.append(number)
                yield line

    try:
        for record in csv.reader(source(), **dialect):
            if len(taken) > 1:
                # A stray quote would swallow the rows after it, and strict reading notices.
                next(csv.reader(lines[taken[0] - 1 : taken[-1]], strict=True, **dialect))
                cells.multiline.append(taken[0])
            yield taken[0], tuple(map(str.strip, record))
            taken.clear()
    except csv.Error:
        raise InputError(
            f"Line {taken[0]} opens a quote that is not closed, or has a cell of more than "
            f"{csv.field_size_limit():,} characters. Correct that line."
        ) from None
