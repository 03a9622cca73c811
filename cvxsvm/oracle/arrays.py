"""A solver's numbers as float64 arrays. NaN and infinity are kept, and fail the audit."""

from __future__ import annotations

from typing import Any

import numpy as np

from cvxsvm.errors import InputError
from cvxsvm.rationals import Array, frozen, rational, to_float
from cvxsvm.sparse_rationals import SparseRationals


def real_array(values: Any, name: str) -> Array:
    """`name` is what errors call the values.

    >>> real_array([["1/2", 3]], "rows")
    array([[0.5, 3. ]])
    """
    try:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        if array.dtype.kind in "UO":
            array = np.asarray(np.frompyfunc(_read_text, 1, 1)(array))
        return array.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold real numbers in a regular shape: {error}.") from None


def real_rows(values: Any, name: str, sparse: bool) -> Array:
    """`real_array`, but if `sparse` is set, a scipy matrix stays one."""
    if sparse and hasattr(values, "tocsr"):
        return SparseRationals.from_scipy(values, name).stored
    return real_array(values, name)


def real_vector(values: Any, name: str) -> Array:
    """A number, a row or a column, as a read-only vector."""
    array = real_array(values, name)
    if np.squeeze(array).ndim > 1 and array.size:
        raise InputError(f"{name} has shape {array.shape}. Give one vector, for two classes.")
    return frozen(array.ravel())


def _read_text(value: Any) -> Any:
    """Text such as "1/2", "0.5" or "nan" as a float."""
    if not isinstance(value, str):
        return value
    return to_float(rational(value)) if "/" in value else float(str(value))
