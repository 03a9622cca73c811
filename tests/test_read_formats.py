"""One small data set in each container, and files that are damaged or too large."""

import bz2
import datetime
import gzip
import io
import lzma
import re
import zipfile
from fractions import Fraction as F

import numpy as np
import openpyxl
import pytest
import scipy.io
import scipy.sparse
import xlwt
from hypothesis import given
from hypothesis import strategies as st

from cvxsvm import Problem, read, solve
from cvxsvm.core import limits
from cvxsvm.core.exceptions import InputError

pytestmark = pytest.mark.quick

X = [[1, 2], [2, 1], [2, 3], [3, 2], [4, 4], [3, 3], [4, 2], [4, 5], [5, 3], [6, 5], [5, 6], [2, 2]]
Y = list("BBBBBMMMMMMB")
SIGNS = [1 if label == "M" else -1 for label in Y]
TABLE = [["a", "b", "kind"], *([*row, label] for row, label in zip(X, Y))]
ROWS = "".join(f"{a},{b},{label}\n" for a, b, label in TABLE[1:])
SVM = "".join(f"{s} 1:{a} 2:{b}\n" for (a, b), s in zip(X, SIGNS)).encode()
HEAD = "@relation small\n@attribute a numeric\n@attribute b numeric\n@attribute kind {B,M}\n@data\n"


def saved(save):
    out = io.BytesIO()
    save(out)
    return out.getvalue()


def xlsx(rows, *other_sheets):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for name in other_sheets:
        book.create_sheet(name)
    return saved(book.save)


def xls(rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for i, row in enumerate(rows):
        for j, value in enumerate(row):
            if value == "#DIV/0!":
                sheet.row(i).set_cell_error(j, value)
            elif isinstance(value, datetime.date):
                sheet.write(i, j, value, xlwt.easyxf(num_format_str="YYYY-MM-DD"))
            else:
                sheet.write(i, j, value)
    return saved(book.save)


def npz(**arrays):
    return saved(lambda out: np.savez_compressed(out, **arrays))


def mat(**arrays):
    return saved(lambda out: scipy.io.savemat(out, arrays, do_compression=True))


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")

    def load(name, content, **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read(folder / name, **options)

    return load


SAME = {
    "small.svm.gz": gzip.compress(SVM),
    "small.bz2": bz2.compress(SVM),
    "small.csv.XZ": lzma.compress(ROWS.encode("utf-16")),
    "small.arff": HEAD + ROWS,
    "small.arff.gz": gzip.compress((HEAD + ROWS).encode()),
    "small.xlsx": xlsx(TABLE),
    "titled.xlsx": xlsx([["Survey"], [], *([None, *row] for row in TABLE), ["# end"]], "notes"),
    "small.xls": xls(TABLE),
    "small.npz": npz(X=X, y=Y),
    "bytes.npz": npz(x=np.float32(X), Y=np.array(Y, dtype="S")),
    "truth.npz": npz(X=np.uint8(X), y=np.array(SIGNS) > 0, unused=np.array([{}])),
    "small.mat": mat(X=np.float64(X), y=SIGNS),
    "sparse.mat": mat(X=scipy.sparse.csc_array(np.float64(X)), Y=np.array(Y)),
    "names.npz": npz(data=X, target=Y, version=3),
    "names.mat": mat(Xtest=X, ytest=SIGNS),
    "turned.mat": mat(X=np.transpose(X), y=SIGNS),
    "tabs.arff": (HEAD + ROWS).replace(" ", "\t").replace(",", "\t").replace("\n", " % x\r\n"),
    "quoted.arff": HEAD.replace(" a ", r" 'it\'s, {a}' ") + ROWS.replace(",M", ', "M"'),
    "ascii.mat": ROWS.replace(",", "  "),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_answer(load, name):
    data = load(name, SAME[name])
    assert data.X.tolist() == X
    optimum = solve(Problem(data.X, data.y, 1))
    assert (optimum.objective, list(optimum.w), optimum.b) == (4.5, [1, 0], -3)


@given(st.lists(st.tuples(st.integers(1 - 10**15, 10**15 - 1), st.integers(-30, 9)), min_size=2))
def test_a_cell_is_the_decimal_that_was_typed(load, numbers):
    rows = [[float(f"{n}e{e}"), "ab"[i % 2]] for i, (n, e) in enumerate(numbers)]
    data = load("typed.xls", xls([["p", "label"], *rows]))
    assert data.X[:, 0].tolist() == [n * F(10) ** e for n, e in numbers]


@pytest.mark.parametrize(("name", "book"), [("odd.xlsx", xlsx), ("odd.xls", xls)])
def test_the_kinds_of_cell(load, name, book):
    day = datetime.date(2020, 1, 2)
    rows = [[0.1, day, True], [0.1 + 0.2, day, False], ["#DIV/0!", day, True], ["1.5", day, True]]
    content = book([["p", "day", "label"], *rows])
    with pytest.raises(InputError, match=r"day \('2020-01-02"):
        load(name, content)
    data = load(name, content, features="p", drop_missing=True)
    assert data.X[:, 0].tolist() == [F(1, 10), F(3, 10), F(3, 2)]
    assert data.y.tolist() == ["TRUE", "FALSE", "TRUE"]


def test_decimal_commas_in_text_cells_do_not_change_the_numbers(load):
    content = xlsx([["p", "label"], ["1,5", "a"], [1.234, "b"], [2, "b"]])
    with pytest.raises(InputError, match="--decimal"):
        load("commas.xlsx", content)
    assert load("commas.xlsx", content, decimal=",").X[:, 0].tolist() == [1.5, F("1.234"), 2]


def test_arff_keeps_every_digit_and_reads_sparse_rows(load):
    text = (
        "% about\n@RELATION r\n@ATTRIBUTE 'real size'\tREAL\n@attribute n integer [0,9]\n"
        "@attribute class {'é, 1',no}\n\n@DATA\n0.12345678901234567890123, 1.5, 'é, 1'\n"
        "% gap\n?,1,no\n{1 3, 2 no}\n{0 7}\n"
    )
    with pytest.raises(InputError, match="Line 10, column 1"):
        load("a.arff", text)
    data = load("a.arff", text, drop_missing=True)
    assert data.X.tolist() == [[F("0.12345678901234567890123"), 1.5], [0, 3], [7, 0]]
    assert (data.feature_names, data.y.tolist()) == (("real size", "n"), ["é, 1", "no", "é, 1"])


def test_arrays_take_the_options_and_stay_binary(load):
    content = npz(X=[[0.1, np.nan, 2], [np.nan, 1, 3], [4, 5, 6], [7, 8, 9]], y=[0.1, 1, 1, 2])
    data = load("a.npz", content, ignore="2", classes="0.1,1", drop_missing=True)
    assert (data.X.tolist(), data.feature_names) == ([[0.1, 2], [4, 6]], ("x1", "x3"))
    assert load("a.npz", content, features="3", task="regression").y[0] == F(0.1)


def test_an_accent_far_down_the_file(load):
    assert load("late.csv", "1.25,2.5,plain\n" * 21_000 + "3,4,café\n").y[-1] == "café"


def with_result(value):
    """A workbook with a formula and its stored result, which asks to be calculated on loading."""

    def save(out):
        source = zipfile.ZipFile(io.BytesIO(xlsx([*TABLE, [1, "=A2*2", "B"]])))
        with zipfile.ZipFile(out, "w") as archive:
            for name in source.namelist():
                text = re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>%d</v>" % value, source.read(name))
                archive.writestr(name, text)

    return saved(save)


def test_a_stored_result_and_the_choice_of_sheet(load):
    assert load("a.xlsx", with_result(2)).X[-1].tolist() == [1, 2]
    book = openpyxl.Workbook()
    for name, x in [("old", 1), ("new", 2), ("other", 3)]:
        sheet = book.create_sheet(name)
        for row in [["x", "label"], [x, "a"], [9, "b"]]:
            sheet.append(row)
    book["Sheet"].sheet_state = book["old"].sheet_state = "hidden"
    book.active = 2
    content = saved(book.save)
    found = [load("a.xlsx", content, sheet=s).X[0, 0] for s in (None, "other", "OLD", 4)]
    assert found == [2, 3, 1, 3]
    with pytest.raises(InputError, match="one of Sheet, old, new, other"):
        load("a.xlsx", content, sheet="none")


def test_arff_says_what_its_columns_are(load):
    head = "@attribute sex {0,1}\n@attribute n real\n@attribute grade {#1,NA,3}\n@data\n"
    text = head + "0,5,#1,{2.5}\n{0 1, 2 NA}, {3}\n1,7,3\n"
    data = load("a.arff", text, task="multiclass", weighted=True)
    assert data.feature_names == ("sex=0", "sex=1", "n") and data.y.tolist() == ["#1", "NA", 3]
    assert data.X.tolist() == [[1, 0, 5], [0, 1, 0], [0, 1, 7]]
    assert data.sample_weight.tolist() == [2.5, 3, 1]


def test_arrays_are_named_by_the_options_and_one_class_needs_no_y(load):
    content = npz(a=X, b=np.array(X) + 1, t=Y, u=SIGNS)
    assert load("a.npz", content, features="b,2", label="u").X[:2].tolist() == [[3], [2]]
    assert load("a.npz", npz(rows=X), task="unlabelled").X.tolist() == X


def declaring(shape):
    """A .npz file whose X has only a header."""

    def save(out):
        with zipfile.ZipFile(out, "w") as archive:
            archive.writestr("y.npy", saved(lambda file: np.save(file, SIGNS)))
            with archive.open("X.npy", "w") as file:
                header = {"descr": "<f8", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)

    return saved(save)


REFUSED = [
    ("cut.gz", SAME["small.svm.gz"][:40], "cannot be read as a .gz"),
    ("plain.xz", SVM, "take .xz off its name"),
    ("packed.csv", SAME["small.svm.gz"], "end its name so"),
    ("cut.xlsx", SAME["small.xlsx"][:900], "cannot be read as an Excel"),
    ("cut.xls", SAME["small.xls"][:900], "cannot be read as an Excel"),
    ("cut.mat", SAME["small.mat"][:150], "cannot be read as a .mat"),
    ("cut.npz", declaring((12, 2)), "cannot be read as a .npz"),
    ("empty.xlsx", xlsx([], "data"), "sheet 'Sheet' is empty"),
    ("far.xlsx", xlsx([{"XFD": 1}, *[[1]] * 400]), "cells.*past the limit"),
    ("long.arff", HEAD + "1,2,B\n1,2,3,M\n", "Line 7 does not fit the 3 attributes"),
    ("class.arff", HEAD + "1,2,C\n", "Line 6 does not fit"),
    ("type.arff", HEAD.replace("numeric", "thing") + ROWS, "line 2.*ARFF"),
    ("bare.arff", HEAD, "no rows"),
    ("pickle.npz", npz(X=X, y=np.array(Y, dtype=object)), "y holds pickled objects"),
    ("cell.mat", mat(X=X, y=np.array(Y, dtype=object)), "y is a MATLAB cell"),
    ("two.npz", npz(a=X, b=X, t=Y), r"label='t'.*features=\['a'\]|features=\['a'\]"),
    ("short.mat", mat(X=X, y=SIGNS[1:]), r"holds X \(12, 2\), y \(1, 11\)"),
    ("blank.xlsx", xlsx([*TABLE, [1, "=A2*2", "B"]]), "formula in B14 was never calculated"),
    ("zero.xlsx", with_result(0), "formula in B14 was never calculated"),
    ("weights.arff", HEAD + "1,2,B,{5}\n3,4,M\n", "weighted=True"),
    ("open.arff", HEAD + "1,2,'B\n", "Line 6 does not fit"),
    ("complex.npz", npz(X=np.array(X) * 1j, y=Y), "complex128"),
    ("inf.npz", npz(X=[[1], [np.inf]], y=[0, 1]), "Row 2 of X has an infinite"),
    ("nan.npz", npz(X=[[1], [np.nan]], y=[0, 1]), "Row 2.*--drop-missing"),
    ("huge.npz", declaring((12, 10**9)), "past the limit"),
    ("huge.mat", mat(X=scipy.sparse.csc_array((12, 10**7)), y=SIGNS), "past the limit"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=[r[0] for r in REFUSED])
def test_refused(load, name, content, message):
    with pytest.raises(InputError, match=message):
        load(name, content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.gz", gzip.compress(SVM * 999)),
        ("a.bz2", bz2.compress(SVM * 999)),
        ("a.xz", lzma.compress(SVM * 999)),
        ("a.xlsx", xlsx(TABLE * 20)),
        ("a.npz", npz(X=X * 999, y=Y * 999)),
        ("a.mat", mat(X=X * 999, y=SIGNS * 999)),
    ],
    ids=["gz", "bz2", "xz", "xlsx", "npz", "mat"],
)
def test_the_limit_is_on_the_unpacked_size(load, monkeypatch, name, content):
    monkeypatch.setattr(limits, "FILE_BYTES", len(content))
    with pytest.raises(InputError, match="(?i)(unpacked|of shape).*past the limit"):
        load(name, content)


def test_wekas_word_vectors_have_their_class_first(load):
    head = "@relation r\n@attribute @@class@@ {neg,pos}\n@attribute good numeric\n@data\n"
    data = load("words.arff", (head + "{1 1}\n{0 pos,1 3}\n").encode())
    assert (data.y.tolist(), data.X.tolist()) == (["neg", "pos"], [[1], [3]])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (saved(lambda out: scipy.sparse.save_npz(out, scipy.sparse.csr_array(X))), "no labels"),
        (npz(data=X, train_mask=np.array(SIGNS) > 0), "which y"),
    ],
    ids=["sparse", "mask"],
)
def test_arrays_that_are_no_labels(load, content, words):
    with pytest.raises(InputError, match=words):
        load("a.npz", content)
