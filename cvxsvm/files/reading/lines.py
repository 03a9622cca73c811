"""A file as bytes, unpacked if it is compressed, and those as lines of text."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import chardet

from cvxsvm import limits
from cvxsvm.errors import InputError
from cvxsvm.files.reading.wording import short

# A spreadsheet's #N/A or #DIV/0! starts a row of data. ``` comes with text copied from Markdown.
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%[%\s]|```)")
SMALLER = "Use fewer rows or columns, or give the arrays to cvxsvm.Problem in Python."
_BINARY = (
    "If it is a .gz, .bz2, .xz, .xlsx, .xls, .mat or .npz file, end its name so. Unpack any other "
    "archive, such as a .zip or .tar.gz, or save its data as CSV."
)
_COMPRESSED: dict[str, Callable[[Path], io.BufferedIOBase]] = {
    ".gz": gzip.GzipFile,
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
}


@contextmanager
def reading_as(kind: str, fix: str) -> Iterator[None]:
    """Turn a library's complaint about a damaged file, of whatever type, into an InputError."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = short(str(error) or type(error).__name__, 120).rstrip(".")
        raise InputError(f"It cannot be read as {kind} ({cause}). {fix}") from None


def read_bytes(path: Path) -> tuple[bytes, str]:
    """The unpacked content, and the suffix that names its format: ".arff" for iris.arff.gz."""
    suffix = path.suffix.lower()
    try:
        if path.is_dir():
            raise InputError("This is a folder. Name a data file in it.")
        if not path.exists():
            raise InputError("There is no such file. Check the name and the folder.")
        if not path.is_file():
            raise InputError("This is not a regular file. Save the data to a file and name that.")
        limits.require(path.stat().st_size, limits.FILE_BYTES, "bytes", SMALLER)
        if suffix not in _COMPRESSED:
            return path.read_bytes(), suffix
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}. Check the file.") from None
    fix = f"Download it again, or take {suffix} off its name if it is already unpacked."
    with reading_as(f"a {suffix} file", fix), _COMPRESSED[suffix](path) as file:
        content = file.read(limits.FILE_BYTES + 1)
    if len(content) > limits.FILE_BYTES:
        raise InputError(
            f"Unpacked, it is past the limit of {limits.FILE_BYTES:,} bytes. {SMALLER}"
        )
    return content, Path(path.stem).suffix.lower()


def open_zip(content: bytes) -> zipfile.ZipFile:
    """The archive that a .xlsx or .npz file is, unless it unpacks to more than the limit."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    size = sum(member.file_size for member in archive.infolist())
    limits.require(size, limits.FILE_BYTES, "bytes, unpacked,", SMALLER)
    return archive


def read_lines(path: Path, encoding: str | None) -> tuple[list[str], str]:
    return decode(read_bytes(path)[0], encoding)


def decode(content: bytes, encoding: str | None) -> tuple[list[str], str]:
    """The lines with their ends, and the encoding. Line n of the file is at index n − 1."""
    most = limits.ROWS + 1_000  # room for a header and comments
    encoding = encoding or chardet.detect(content, max_bytes=len(content) + 1)["encoding"]
    if encoding is None:
        raise InputError(f"This is not a text file. {_BINARY}")
    try:
        lines = list(islice(io.TextIOWrapper(io.BytesIO(content), encoding), most + 1))
    except UnicodeError:
        raise InputError(
            f"This is not {encoding} text throughout. Name the encoding that it was saved in with "
            f"--encoding. {_BINARY}"
        ) from None
    except LookupError:
        raise InputError(f"The encoding {encoding!r} is unknown. Leave out --encoding.") from None
    if len(lines) > most:
        raise InputError(f"It has more lines than the limit of {limits.ROWS:,} rows. {SMALLER}")
    if any("\0" in line for line in lines):
        raise InputError(f"This is not a text file. {_BINARY}")
    if not any(map(str.strip, lines)):
        raise InputError("The file is empty. Save the data again.")
    limits.require(max(map(len, lines)), limits.FILE_LINE, "characters in one line", SMALLER)
    lines[0] = lines[0].removeprefix("\ufeff")
    return lines, encoding
