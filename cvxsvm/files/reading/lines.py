"""A file as lines of text."""

from __future__ import annotations

import re
from itertools import islice
from pathlib import Path

from clevercsv.encoding import get_encoding

from cvxsvm import limits
from cvxsvm.errors import InputError

# A spreadsheet's #N/A or #DIV/0! starts a row of data. ``` comes with text copied from Markdown.
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%[%\s]|```)")
SMALLER = "Use fewer rows or columns, or give the arrays to cvxsvm.Problem in Python."
_BINARY = "If it is a spreadsheet, an archive or another binary file, save its data as CSV."


def read_lines(path: Path, encoding: str | None) -> tuple[list[str], str]:
    """The lines with their ends, and the encoding. Line n of the file is at index n − 1."""
    most = limits.ROWS + 1_000  # room for a header and comments
    try:
        if path.is_dir():
            raise InputError("This is a folder. Name a data file in it.")
        if not path.exists():
            raise InputError("There is no such file. Check the name and the folder.")
        if not path.is_file():
            raise InputError("This is not a regular file. Save the data to a file and name that.")
        limits.require(path.stat().st_size, limits.FILE_BYTES, "bytes", SMALLER)
        encoding = encoding or get_encoding(path)
        if encoding is None:
            raise InputError(f"This is not a text file. {_BINARY}")
        with path.open(encoding=encoding) as file:
            lines = list(islice(file, most + 1))
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}. Check the file.") from None
    except UnicodeError:
        raise InputError(
            f"This is not {encoding} text throughout. Name its encoding, as in --encoding utf-8 "
            f"or --encoding cp1252. {_BINARY}"
        ) from None
    except LookupError:
        raise InputError(f"The encoding {encoding!r} is unknown. Try --encoding utf-8.") from None
    if len(lines) > most:
        raise InputError(f"It has more lines than the limit of {limits.ROWS:,} rows. {SMALLER}")
    if any("\0" in line for line in lines):
        raise InputError(f"This is not a text file. {_BINARY}")
    if not any(map(str.strip, lines)):
        raise InputError("The file is empty. Save the data again.")
    limits.require(max(map(len, lines)), limits.FILE_LINE, "characters in one line", SMALLER)
    lines[0] = lines[0].removeprefix("\ufeff")
    return lines, encoding
