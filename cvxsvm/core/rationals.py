"""Numbers that mean exactly what was given.

A float means its binary value. An int, `Fraction`, `Decimal` or numeric string means itself.
"""

from __future__ import annotations

import math
import numbers
import reprlib
from collections.abc import Callable, Iterable
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat, fmpz, fmpz_mat
from numpy.typing import NDArray

from cvxsvm.core import limits
from cvxsvm.core.exceptions import InputError

Array = NDArray[Any]
Number = float | Fraction | Decimal | str
Place = Callable[[int], tuple[int, ...]]  # where the kth number stands in the user's array
EPS = 2.0**-52
# A user's builder rounds 1/3 before we see it. That moves a coefficient by at most the first of
# these shares, and the answer to a well-conditioned problem by far less than the second.
FEW_ROUNDINGS, ROUNDING = Fraction(1, 2**50), Fraction(1, 2**36)


def rational(value: Any) -> Fraction:
    """The exact value of one finite number. The error says what is wrong, but not where."""
    if type(value) is Fraction:
        return value
    if isinstance(value, str):
        value = _parse(value)
    if isinstance(value, numbers.Integral | np.bool_):
        return Fraction(int(value))
    if isinstance(value, numbers.Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if isinstance(value, Decimal) and value.is_finite():
        # 1e999999999 is short to write and would take hours to expand.
        if abs(value.adjusted()) > limits.DIGITS:
            raise InputError(f"{value:.3e} is past the limit of 1e±{limits.DIGITS}")
    elif not isinstance(value, float | np.floating | Decimal):
        raise InputError(f"{reprlib.repr(value)} is not a real number")
    try:
        return Fraction(*value.as_integer_ratio())
    except ValueError:
        raise InputError("NaN is not a number") from None
    except OverflowError:
        raise InputError("infinity is not a finite number") from None


def _parse(text: str) -> Decimal | Fraction:
    if len(text) > limits.DIGITS:
        raise InputError(f"{reprlib.repr(text)} is past the limit of {limits.DIGITS:,} digits")
    try:
        if "_" in text:  # Python would read the name 1_2 as twelve
            raise ValueError
        return Fraction(text) if "/" in text else Decimal(text)
    except (InvalidOperation, ValueError, ZeroDivisionError):
        raise InputError(f"{reprlib.repr(text)} is not a number") from None


def positive_number(value: Any, name: str) -> Fraction:
    """The exact value of a parameter that must be positive and within float64's range."""
    try:
        number = rational(value)
    except InputError as error:
        raise InputError(f"{name} must be a positive number: {error}.") from None
    if number <= 0:
        raise InputError(f"{name} must be positive, not {to_float(number):g}.")
    if not 1e-300 < to_float(number) < 1e300:
        raise InputError(f"{name} must lie between 1e-300 and 1e300. Rescale the problem.")
    return number


def to_float(value: Any) -> float:
    """The float nearest to a `Fraction` or an `fmpq`; ±inf past float64's range."""
    if isinstance(value, float):
        return value
    if type(value) is Fraction:  # millions of these come from a file, and this way is quicker
        return divide(*value.as_integer_ratio())
    return divide(int(value.numerator), int(value.denominator))


def divide(numerator: int, denominator: int) -> float:
    """The correctly rounded quotient, for a positive denominator."""
    try:
        return numerator / denominator
    except OverflowError:
        return math.inf if numerator > 0 else -math.inf


def to_floats(values: Any) -> Array:
    return frozen(np.fromiter(map(to_float, values), dtype=float))


def to_fmpq(value: Fraction | float) -> fmpq:
    return fmpq(*value.as_integer_ratio())


def to_fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def to_text(value: Fraction) -> str:
    """The form "p/q" at any length: `str` refuses integers past 4,300 digits; flint does not."""
    p, q = fmpz(value.numerator), fmpz(value.denominator)
    return str(p) if q == 1 else f"{p}/{q}"


def signs_of(values: Iterable[fmpq]) -> Array:
    numerators = (value.numerator for value in values)  # far quicker to compare than fractions
    return np.array([1 if p > 0 else -1 if p else 0 for p in numerators], dtype=float)


def signs_beyond(values: Array, error: fmpq) -> Array:
    """The signs of numbers that are within `error` of these values; NaN where that is open."""
    return np.where(signs_of(abs(values) - error) > 0, signs_of(values), np.nan)


def root_above(value: fmpq) -> fmpq:
    """An upper bound on the square root, good to about 100 bits."""
    shift = 100 - (value.p.bit_length() - value.q.bit_length()) // 2
    scaled = (value * fmpq(4) ** shift).ceil()
    root = scaled.isqrt()
    return (root if root * root == scaled else root + 1) / fmpq(2) ** shift


def power_of_two(value: float) -> float:
    """The nearest one. Scaling by it rounds nothing."""
    return 2.0 ** round(math.log2(min(max(value, 1e-150), 1e150)))


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def column(values: Any) -> fmpq_mat:
    return fmpq_mat(len(values), 1, list(values))


class Rationals:
    """An array of exact numbers. Floats stay floats, so a million rows cost nothing extra.

    `floats` is correctly rounded. `fractions` is None when the floats are the exact values.
    """

    def __init__(self, floats: Array, fractions: Array | None = None) -> None:
        self.floats, self.fractions = frozen(floats), fractions

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, floats=frozen(state["floats"]))  # pickle makes arrays writable

    @classmethod
    def of(cls, array: Array, name: str, place: Place | None = None) -> Rationals:
        """A checked copy of `array`. `name` is what errors call it."""
        place = place or (lambda k: tuple(map(int, np.unravel_index(k, array.shape))))
        if _fits_float64(array):
            floats, fractions = np.array(array, dtype=float, order="C"), None
        else:
            fractions = _fractions(array, name, place)
            floats = to_floats(fractions.flat).reshape(array.shape)
        if not np.isfinite(floats).all():
            k = int(np.argmin(np.isfinite(floats)))
            cause = "NaN is not a number"
            if np.isinf(floats.flat[k]):
                cause = "infinity, or a value past float64's range (1.8e308), is not allowed"
            raise _bad_entry(name, place(k), cause)
        return cls(floats, fractions)

    def __getitem__(self, index: Any) -> Rationals:
        fractions = None if self.fractions is None else self.fractions[index]
        return Rationals(self.floats[index], fractions)

    def __len__(self) -> int:
        return len(self.floats)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.floats.shape

    @property
    def stored(self) -> Array:
        """The floats as they are stored: `SparseRationals` gives a scipy matrix."""
        return self.floats

    def dense(self) -> Rationals:
        return self

    @property
    def values(self) -> Array:
        """The exact values, as floats or as fractions: either compares and hashes exactly."""
        return self.floats if self.fractions is None else self.fractions

    def as_fractions(self) -> Array:
        return np.asarray(np.frompyfunc(Fraction, 1, 1)(self.values))

    def signed(self, signs: Array) -> Rationals:
        """Each value times its sign, an integer ±1."""
        fractions = None if self.fractions is None else self.fractions * signs.astype(object)
        return Rationals(self.floats * signs, fractions)

    def reciprocals(self) -> Rationals:
        distinct, position = np.unique(self.values, return_inverse=True)
        fractions = np.array([1 / Fraction(v) for v in distinct], dtype=object)
        return Rationals(to_floats(fractions)[position], fractions[position])

    def with_ones(self) -> Rationals:
        """The matrix with a last column of ones."""
        floats = np.column_stack([self.floats, np.ones(len(self))])
        if self.fractions is None:
            return Rationals(floats)
        return Rationals(floats, np.column_stack([self.fractions, [Fraction(1)] * len(self)]))

    def integers(self) -> tuple[Array, int]:
        """Python integers N and one denominator D, with values = N / D."""
        if self.fractions is not None:
            D = math.lcm(*{v.denominator for v in self.fractions.flat})
            scale = np.frompyfunc(lambda v: v.numerator * (D // v.denominator), 1, 1)
            return scale(self.fractions), D
        mantissa, exponent = np.frexp(self.floats)
        whole = np.ldexp(mantissa, 53).astype(np.int64)
        # Dropping trailing zero bits keeps small numbers, such as 0 and 1, small.
        zeros = np.frexp(np.maximum(whole & -whole, 1))[1] - 1
        exponent = np.where(whole == 0, 0, exponent - 53 + zeros)
        lowest = int(exponent.min(initial=0))
        return (whole >> zeros).astype(object) << (exponent - lowest).astype(object), 1 << -lowest

    def integer_matrix(self) -> tuple[fmpz_mat, int]:
        """`integers` for flint. A vector becomes a column."""
        N, D = self.integers()
        return fmpz_mat(len(N), N.shape[1] if N.ndim == 2 else 1, N.ravel().tolist()), D

    def matrix(self) -> fmpq_mat:
        N, D = self.integer_matrix()
        return fmpq_mat(N) / D

    @cached_property
    def first_equal(self) -> Array:
        """For each row, the index of the first row that equals it exactly."""
        first: dict[Any, int] = {}
        if self.fractions is None:  # adding 0 turns −0 into 0
            rows: Any = map(np.ndarray.tobytes, self.floats + 0.0)
        else:
            rows = map(tuple, self.fractions)
        return np.array([first.setdefault(row, i) for i, row in enumerate(rows)])

    def minus(self, origin: Array) -> Array:
        """values − origin as floats, subtracting before rounding where the order matters."""
        difference = self.floats - origin
        if self.fractions is None or np.abs(origin).max() <= 64 * np.abs(difference).max():
            return difference
        exact = self.fractions - Rationals(origin.copy()).as_fractions()
        return np.array(to_floats(exact.flat)).reshape(exact.shape)


def as_array(values: Any, name: str) -> Array:
    """Lists, arrays, data frames and sparse matrices as an array, with no number rounded."""
    shape = getattr(values, "shape", ())
    if len(shape) == 2:
        limits.require_shape(*shape)
    if hasattr(values, "toarray"):
        return values.toarray()
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries. Remove those rows or fill them in.")
    if isinstance(values, np.ndarray):
        return np.asarray(values)
    if hasattr(values, "to_numpy"):
        # One common type would round a column of large integers beside a column of floats.
        mixed = hasattr(values, "columns") and len(set(values.dtypes)) > 1
        values = (
            values.astype(object) if mixed and hasattr(values, "astype") else values
        ).to_numpy()
        return np.asarray(values)
    ragged = InputError(f"The rows of {name} differ in length. Give every row the same columns.")
    try:
        array = np.array(values, dtype=object)
    except ValueError:
        raise ragged from None
    if array.ndim == 1 and any(isinstance(v, list | tuple | np.ndarray) for v in array):
        raise ragged
    return array


def _fractions(array: Array, name: str, place: Place) -> Array:
    if set(map(type, array.flat)) == {Fraction}:
        return array.copy()
    fractions = np.empty(array.size, dtype=object)
    for k, value in enumerate(array.flat):
        try:
            fractions[k] = rational(value)
        except InputError as error:
            raise _bad_entry(name, place(k), str(error)) from None
    return fractions.reshape(array.shape)


def _fits_float64(array: Array) -> bool:
    if array.dtype.kind == "O":
        return all(
            isinstance(v, float) or (isinstance(v, int) and abs(v) <= 2**53) for v in array.flat
        )
    if array.dtype.kind in "iu":
        return array.size == 0 or max(-int(array.min()), int(array.max())) <= 2**53
    return array.dtype.kind in "bf" and array.dtype.itemsize <= 8


def _bad_entry(name: str, index: tuple[int, ...], cause: str) -> InputError:
    where = ", ".join(map(str, index))
    part = "row, or its column if that is not a feature" if len(index) == 2 else "row"
    return InputError(f"{name}[{where}]: {cause}. Correct the value or remove its {part}.")
