"""Tables and LIBSVM files are written from known numbers, and must read back as those numbers."""

import contextlib
import csv
import io
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvxsvm.core.exceptions import InputError
from cvxsvm.files.libsvm import parse_pairs
from cvxsvm.files.numerals import Numbers
from cvxsvm.files.read import read

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
decimals = st.builds(
    lambda n, places: Decimal(n).scaleb(-places), st.integers(-(10**7), 10**7), st.integers(0, 6)
)
CLASSES = [("no", "yes"), ("-1", "+1"), ("0", "1"), ("да", "нет"), ("猫", "犬"), ("-", "+")]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("read") / "data"


@st.composite
def samples(draw):
    """Rows of decimals, and for each the index of its class. Each class has two rows or more."""
    d = draw(st.integers(1, 4))
    sides = draw(st.permutations([0, 0, 1, 1, *draw(st.lists(st.integers(0, 1), max_size=4))]))
    return [draw(st.lists(decimals, min_size=d, max_size=d)) for _ in sides], sides


def fractions(rows):
    return [[Fraction(value) for value in row] for row in rows]


@seeded
@given(samples(), st.data())
def test_a_table_reads_the_same_however_it_was_saved(path, sample, data):
    rows, sides = sample
    choose = lambda *values: data.draw(st.sampled_from(values))  # noqa: E731
    classes, delimiter, mark = choose(*CLASSES), choose(*",;\t| "), choose(*".,")
    at = choose(0, len(rows[0]))
    table = [[f"{value:f}".replace(".", mark) for value in row] for row in rows]
    for cells, side in zip(table, sides):
        cells.insert(at, classes[side])
    if choose(False, True):
        table.insert(0, [f"m{j}" for j in range(len(table[0]))])
    out = io.StringIO()
    quoting = choose(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    csv.writer(out, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(table)
    padding = choose("", " ", "   ")
    lines = out.getvalue().splitlines()
    if delimiter != mark:
        lines = [line.replace(delimiter, delimiter + padding) for line in lines]
    lines = [line + ending for ending in [choose("", delimiter)] for line in lines]
    lines.insert(2, choose("", "# a note, with a comma", "  "))
    text = choose("\n", "\r\n", "\r").join(choose([], ["My measurements", ""]) + lines)
    path.write_bytes(text.encode(choose("utf-8", "utf-8-sig", "utf-16")))

    in_doubt = (delimiter, mark) == (" ", ",")  # "1,5 a" is two cells either way
    result = read(path, label=at + 1, decimal=mark, delimiter=" " if in_doubt else None)
    assert result.X.tolist() == fractions(rows)
    labels = [int(c) if c[-1].isdigit() else c for c in classes]
    assert result.y.tolist() == [labels[side] for side in sides]


@seeded
@given(samples(), st.sampled_from(["1.o", "oops", "1..2", "5kg", "<3"]), st.booleans(), st.data())
def test_a_typo_is_always_reported_with_its_line(path, sample, typo, header, data):
    rows, sides = sample
    table = [[*(f"{v:f}" for v in row), "ab"[side]] for row, side in zip(rows, sides)]
    i, j = data.draw(st.integers(0, 1)), data.draw(st.integers(0, len(rows[0]) - 1))
    table[i][j] = typo
    names = [[f"m{k}" for k in range(len(table[0]))]] * header
    path.write_text("\n".join(map(",".join, names + table)))
    with pytest.raises(InputError, match=f"Line {i + 1 + header}, column {j + 1}"):
        read(path, label=len(table[0]), drop_missing=True)


@seeded
@given(samples())
def test_libsvm_rows_read_back(path, sample):
    rows, sides = sample
    y = [2 * side - 1 for side in sides]
    pairs = [" ".join(f"{j}:{value:f}" for j, value in enumerate(row, 1)) for row in rows]
    path.write_text("".join(f"{label:+} {row}\n" for label, row in zip(y, pairs)))
    result = read(path)
    assert (result.X.tolist(), result.y.tolist()) == (fractions(rows), y)


@seeded
@given(st.dictionaries(st.integers(0, 100_000), decimals), st.sampled_from(["f", "e", "+E"]))
def test_pairs_are_exact_in_any_notation(values, style):
    tokens = [f"{index}:{value:{style}}" for index, value in values.items()]
    assert parse_pairs(tokens, 1) == {index: Fraction(value) for index, value in values.items()}


@seeded
@given(decimals, st.sampled_from([",.", ".,", "\xa0,", "'.", " ."]))
def test_thousands_separators(value, marks):
    cell = f"{value:,f}".translate(str.maketrans(",.-", marks + "−"))
    assert Numbers(marks[1])[cell] == Fraction(value)


PIECES = [
    *"012,,;\t  \n\n\n\"'#:.-e|\\/",
    "NA",
    "a",
    "b",
    "label",
    "y",
    "1:",
    "sep=",
    "\ufeff",
    "²",
]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode) | st.binary())
def test_any_file_gives_two_classes_or_an_input_error(path, content):
    path.write_bytes(content)
    for options in ({}, {"label": 1, "drop_missing": True}, {"header": True}):
        with contextlib.suppress(InputError):
            result = read(path, **options)
            assert result.X.shape == (len(result.y), len(result.feature_names))
            assert len(set(result.y)) == 2
