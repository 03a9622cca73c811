"""The arrays X and y of a MATLAB .mat file or a numpy .npz file. Nothing is unpickled."""

from __future__ import annotations

import io
import math
from collections.abc import Collection

import numpy as np
import scipy.io
import scipy.sparse
from numpy.lib import format as npy

from cvxsvm import limits
from cvxsvm.errors import InputError
from cvxsvm.files.reading import ids
from cvxsvm.files.reading.classes import Selection
from cvxsvm.files.reading.dataset import Dataset
from cvxsvm.files.reading.lines import SMALLER, open_zip, reading_as
from cvxsvm.files.reading.options import NoClasses, Options, numbered_features
from cvxsvm.files.reading.wording import Facts, listed
from cvxsvm.rationals import Array, rational

_PLAIN = "Save X as a matrix of real numbers, and y as a vector of numbers or of text."


def read_arrays(content: bytes, suffix: str, options: Options, facts: Facts) -> Dataset:
    if options.label not in (None, "y", "Y"):
        raise InputError("Its label is the array y. Leave out --label.")
    X, y = _npz(content) if suffix == ".npz" else _mat(content)
    if X.dtype.kind not in "biuf" or y.dtype.kind not in "biufSU":
        raise InputError(f"X holds {X.dtype.name} and y holds {y.dtype.name}. {_PLAIN}")
    if X.ndim != 2 or not X.size or y.shape not in [(len(X),), (len(X), 1), (1, len(X))]:
        raise InputError(
            f"X has the shape {X.shape} and y has {y.shape}. Save X as a matrix with a row for "
            "each entry of the vector y."
        )
    limits.require_shape(*X.shape)
    features = numbered_features(options, range(1, X.shape[1] + 1))
    X = X[:, np.array(features) - 1]
    facts.insert(0, ("label", "the array y"))
    labels = [_text(value, options.classes is NoClasses.TARGETS) for value in y.ravel().tolist()]
    selection = Selection(labels, range(1, len(X) + 1), "y", options.classes, facts)
    rows = np.array(selection.rows, dtype=np.intp)
    for i in rows[np.isinf(X[rows]).any(axis=1)][:1]:
        raise InputError(f"Row {i + 1} of X has an infinite value. Correct it.")
    is_missing = np.isnan(X[rows]).any(axis=1)
    for i in rows[is_missing].tolist():
        selection.miss(i, f"Row {i + 1} of X: a value is missing (NaN)")
    y, dropped = selection.finish(options.drop_missing)
    options.check_shape(len(y), len(features))
    X = X[rows[~is_missing]].astype(np.uint8 if X.dtype == bool else X.dtype)
    first = min(features)
    if len(features) > 1 and ids.look_like_ids(X[:, features.index(first)].tolist()):
        facts.append(ids.warning(f"x{first}", str(first), options))
    names = tuple(f"x{index}" for index in features)
    return Dataset(X, y, names, "y", dropped, 1, f"arrays in a {suffix} file", tuple(facts))


def _npz(content: bytes) -> list[Array]:
    fix = "Save it with numpy.savez(file, X=X, y=y)."
    with reading_as("a .npz file", fix), open_zip(content) as archive:
        arrays = []
        for name in _x_and_y([name.removesuffix(".npy") for name in archive.namelist()]):
            with archive.open(f"{name}.npy") as file:
                is_old = npy.read_magic(file) == (1, 0)
                header = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
                shape, _, dtype = header(file)
                if dtype.hasobject:
                    raise InputError(f"{name} holds pickled objects, which are not read. {_PLAIN}")
                _require_size(name, shape, dtype.itemsize)
                file.seek(0)
                arrays.append(npy.read_array(file, allow_pickle=False))
        return arrays


def _mat(content: bytes) -> list[Array]:
    with reading_as("a .mat file", "Save it with save('data.mat', 'X', 'y', '-v7')."):
        declared = scipy.io.whosmat(io.BytesIO(content), chars_as_strings=False)
        names = _x_and_y([name for name, _, _ in declared])
        for name, shape, kind in declared:
            if name in names:
                if kind in ("cell", "struct", "object", "function", "opaque"):  # of unknown size
                    raise InputError(f"{name} is a MATLAB {kind}. {_PLAIN}")
                _require_size(name, shape, 8)
        found = scipy.io.loadmat(io.BytesIO(content), variable_names=names)
        return [found[n].toarray() if scipy.sparse.issparse(found[n]) else found[n] for n in names]


def _x_and_y(names: Collection[str]) -> list[str]:
    x, y = ([name for name in spellings if name in names] for spellings in ("Xx", "yY"))
    if not (x and y):
        held = listed(list(names)) or "nothing"
        raise InputError(f"It holds {held}. Save the rows as X and their labels as y.")
    return [x[0], y[0]]


def _require_size(name: str, shape: tuple[int, ...], bytes_each: int) -> None:
    size = math.prod(map(int, shape)) * max(bytes_each, 8)  # the solver needs a float64 for each
    limits.require(size, limits.FILE_BYTES, f"bytes for {name}, of shape {shape},", SMALLER)


def _text(value: float | str | bytes, is_target: bool) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    if isinstance(value, bool) or (is_target and isinstance(value, float) and math.isfinite(value)):
        return str(rational(value))
    return str(value).strip()
