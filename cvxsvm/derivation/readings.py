"""The ways in which a program's unknowns could stand for the SVM's w, b or α.

All the unknowns are taken as one long vector, in the order in which the variables were made. So
separate variables, a stacked one and a list of scalars are read alike.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, permutations, product

import cvxpy as cp
import numpy as np

from cvxsvm.core.rationals import Array
from cvxsvm.crosscheck.small_cases import Variant
from cvxsvm.symbolic.builders import given_name, variables_of
from cvxsvm.symbolic.formula import FEATURES, ROWS
from cvxsvm.symbolic.tensor import UNIT

# At this shape, a length such as d + 1 + m, or that of one class, can be read in only one way.
PROBE_SHAPE = 13, 3
PROBE_LABELS = np.where(np.arange(13) % 2, -1.0, 1.0)
POSITIVES, NEGATIVES = "m₊", "m₋"
MOST_PARTS = 6
W, BETA, ALPHA = "w", "beta", "alpha"

# α over the user's variable, as a number and the powers of C and m. Dividing the primal by C or by
# C·m, or doubling it, does the same to its multipliers.
SCALES = {"": (1, 0, 0), "/C": (1, 1, 0), "/(C m)": (1, 1, 1), "·2": (0.5, 0, 0)}


@dataclass(frozen=True)
class Form:
    """What a program's main vector is: w, α, or the coefficients β in w = Σ β_i x_i.

    `sign` is that of b in a primal, and of α in a dual. A `labelled` vector is times y.
    """

    kind: str
    sign: int = 1
    labelled: bool = False
    scale: str = ""

    @property
    def departures_from_textbook(self) -> int:
        is_negated_alpha = self.kind == ALPHA and self.sign < 0
        return is_negated_alpha + (self.labelled and self.kind == ALPHA) + bool(self.scale)


def forms(variant: Variant) -> list[Form]:
    """The plainest first."""
    scales = ["", "·2"] if variant.hard_margin else SCALES
    vectors = product((ALPHA, BETA), (1, -1), (False, True), scales)
    found = [Form(W, 1), Form(W, -1), *(Form(*choice) for choice in vectors)]
    return sorted(found, key=lambda form: form.departures_from_textbook)


@dataclass(frozen=True)
class Part:
    """A run of d, m or 1 unknowns, or one for each point of a class.

    `before` has the axes of the runs that precede it.
    """

    axis: str
    before: tuple[str, ...]
    name: str | None  # if it is a whole variable that the user named
    label: str

    def places(self, X: Array, y: Array) -> slice:
        lengths = {ROWS: len(y), FEATURES: X.shape[1], UNIT: 1} | _class_sizes(y)
        start = sum(lengths[axis] for axis in self.before)
        return slice(start, start + lengths[self.axis])


@dataclass(frozen=True)
class Reading:
    """A primal without `b` has b = 0, or b = Σ β if it is penalised. A dual may keep `w`."""

    form: Form
    vector: Part
    b: Part | None = None
    w: Part | None = None

    def words(self) -> list[str]:
        form, minus = self.form, "−" if self.form.sign < 0 else ""
        y = "y·" if form.labelled else ""
        meaning = {
            W: "w",
            ALPHA: f"{minus}{y}α{form.scale}",
            BETA: f"{y}β{form.scale}, where w = Σ β_i x_i",
        }[form.kind]
        parts = [(self.vector, meaning), (self.b, f"{minus}b"), (self.w, "w")]
        return [f"your {part.label} is {text}" for part, text in parts if part is not None]

    def has_whole_variables(self, program: cp.Problem, X: Array, y: Array) -> bool:
        """Whether each of its parts is just one of the program's variables."""
        ends = [0, *np.cumsum([variable.size for variable in variables_of(program)])]
        whole = [slice(*pair) for pair in pairwise(ends)]
        return all(part.places(X, y) in whole for part in (self.vector, self.b, self.w) if part)

    @property
    def is_named(self) -> bool:
        """Whether the user's own name for the vector says what it is."""
        return self.form.kind != BETA and self.vector.name == self.form.kind


def layouts(probe: cp.Problem) -> list[tuple[Part, ...]]:
    """Each way to cut the unknowns of a program that was built at `PROBE_SHAPE` into parts."""
    variables = variables_of(probe)
    pieces = [(v.size, given_name(v)) for v in variables]
    if len(pieces) > MOST_PARTS:  # a variable for each entry
        pieces = [(sum(size for size, _ in pieces), None)]
    splits = [_axes(size) for size, _ in pieces]
    if sum(map(len, splits)) > MOST_PARTS:
        return []
    found = []
    for orders in product(*(dict.fromkeys(permutations(axes)) for axes in splits)):
        parts: list[Part] = []
        for number, ((_, name), order) in enumerate(zip(pieces, orders), 1):
            unnamed = f"variable number {number}" if len(pieces) > 1 else "variable"
            whole = f"`{name}`" if name else unnamed
            for k, axis in enumerate(order):
                before = tuple(sorted(part.axis for part in parts))
                if len(order) == 1:
                    parts.append(Part(axis, before, name, whole))
                else:
                    parts.append(Part(axis, before, None, _slice_label(name, order, k)))
        found.append(tuple(parts))
    return found


def _class_sizes(y: Array) -> dict[str, int]:
    return {POSITIVES: int((y > 0).sum()), NEGATIVES: int((y < 0).sum())}


def _axes(size: int) -> tuple[str, ...]:
    for axis, length in _class_sizes(PROBE_LABELS).items():
        if size == length:
            return (axis,)
    rows, rest = divmod(size, PROBE_SHAPE[0])
    features, units = divmod(rest, PROBE_SHAPE[1])
    return (FEATURES,) * features + (UNIT,) * units + (ROWS,) * rows


def _slice_label(name: str | None, order: Sequence[str], k: int) -> str:
    start, stop = (" + ".join(sorted(order[:end], reverse=True)) for end in (k, k + 1))
    index = (start or "0") if order[k] == UNIT else f"{start}:{stop}"
    return f"`{name}[{index}]`" if name else f"unknowns' slice [{index}]"


def readings(cuts: Sequence[tuple[Part, ...]], variant: Variant) -> list[Reading]:
    """The likeliest first. A primal that lacks the b it needs is read too, to be refuted."""
    found = (r for form in forms(variant) for parts in cuts for r in _in_form(form, parts, variant))
    return sorted(dict.fromkeys(found), key=lambda reading: not reading.is_named)


def _in_form(form: Form, parts: Sequence[Part], variant: Variant) -> Iterator[Reading]:
    features, rows, units = ([p for p in parts if p.axis == a] for a in (FEATURES, ROWS, UNIT))
    if form.kind == ALPHA:
        kept = [p for p in features if p.name == "w" and not form.scale]
        # Beside a w and a b, a vector of m entries is the slack unless its name says otherwise.
        vectors = [p for p in rows if p.name == ALPHA or not (features and units)]
        yield from (Reading(form, part, w=kept[0] if kept else None) for part in vectors)
        return
    if form.kind == BETA and (features or (not units and variant.intercept == "free")):
        return  # else a slack, or a wrong dual, would be read as β
    for vector in features if form.kind == W else rows:
        yield from (Reading(form, vector, b) for b in units)
        if (not units or variant.intercept == "none") and form.sign > 0:
            yield Reading(form, vector)
