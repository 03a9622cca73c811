"""Ball arithmetic at a chosen precision, safely among threads."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flint import ctx

_LOCK = threading.RLock()


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """FLINT has one precision for the whole process, so one thread at a time may set it."""
    with _LOCK, ctx.workprec(bits):
        yield
