"""Writing files so that a failure never leaves half of one, or damages an older one."""

from __future__ import annotations

import json
import math
import os
import shutil
import uuid
from fractions import Fraction
from pathlib import Path
from typing import Any

from cvxsvm.errors import InputError


def require_writable(path: Path, *inputs: Path | None) -> None:
    """Refuse now what would fail, or do harm, after a long solve."""
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is not an ordinary file. Give a file's name.")
    if not path.resolve().parent.is_dir():
        raise InputError(f"Cannot write {path}: its folder does not exist. Create it first.")
    if any(other and other.resolve() == path.resolve() for other in inputs):
        raise InputError(f"Writing {path} would overwrite a file in use. Choose another name.")


def write(path: Path, content: bytes) -> None:
    require_writable(path)
    target = path.resolve()  # a symbolic link keeps pointing at the file
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
    finally:
        if draft.exists():
            draft.unlink()


def to_json(data: Any, indent: int | None = None) -> str:
    """JSON has no infinity or NaN, so those become null."""
    return json.dumps(_finite(data), indent=indent, allow_nan=False)


def _finite(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_finite(value) for value in data]
    if isinstance(data, Fraction):
        return float(data)
    return None if isinstance(data, float) and not math.isfinite(data) else data
