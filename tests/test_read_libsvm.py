"""LIBSVM's format, against typed values and against scikit-learn's reader and writer."""

from fractions import Fraction as F

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from cvxsvm.core.exceptions import InputError
from cvxsvm.files.libsvm import parse_pairs
from cvxsvm.files.read import read

pytestmark = pytest.mark.quick


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "data").write_bytes(text.encode())
        return read(tmp_path / "data", **options)

    return load


def test_comments_blanks_and_rows_with_no_features(load):
    data = load("# made by hand\r\n2\r\n4 1:0.1\t3:-2e1  \r\n\r\n2.0 3:1 2:5 # last\r\n")
    assert data.X.tolist() == [[0, 0, 0], [F(1, 10), 0, -20], [0, 5, 1]]
    assert (data.y.tolist(), data.index_base) == ([2, 4, 2], 1)
    assert data.feature_names == ("x1", "x2", "x3")


@pytest.mark.parametrize("zero_based", [False, True])
def test_agrees_with_scikit_learn(tmp_path, zero_based):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(30, 6)) * (rng.random((30, 6)) < 0.4)
    path = str(tmp_path / "data")
    dump_svmlight_file(
        X, [1, -1] * 15, path, zero_based=zero_based, comment="c", query_id=range(30)
    )
    data, (expected, y) = read(path), load_svmlight_file(path)
    assert data.X.astype(float).tolist() == expected.toarray().tolist()
    assert (data.y.tolist(), data.index_base) == (y.tolist(), int(not zero_based))


def test_options(load):
    text = "1 1:1 2:nan 3:3\n2 1:? 3:4\n3 1:5\n2 1:6 3:7\n"
    data = load(text, classes="1,2", features="3,x1", drop_missing=True)
    assert (data.X.tolist(), data.y.tolist(), data.dropped) == ([[3, 1], [7, 6]], [1, 2], 1)


def test_a_precomputed_kernel_is_pointed_out(load):
    data = load("1 0:1 1:4 2:6\n-1 0:2 1:6 2:18\n")
    assert (data.index_base, data.X.tolist()) == (0, [[1, 4, 6], [2, 6, 18]])
    assert "precomputed kernel" in dict(data.facts())["note"]


def test_times_do_not_make_a_table_libsvm(load):
    data = load("2021-05-01 12:30,1.5,a\n2021-05-02 13:30,2.5,b\n", label=3, features=[2])
    assert data.X.tolist() == [[F(3, 2)], [F(5, 2)]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 1:2 1:3", "Line 3 has the index 1 twice"),
        ("1 1:2 7", "Line 3: '7' is not an index:value pair"),
        ("1 -1:2", "Line 3: '-1:2' is not"),
        ("1 1: 2", "Line 3: '1:' is not"),
        ("1 1:x", "Line 3, index 1: 'x' is not a number"),
        ("1 1:1,234", "Line 3, index 1.*decimal point"),
        ("1 2:nan", "Line 3, index 2.*--drop-missing"),
        ("1:2 2:3", "Line 3 starts with '1:2'"),
        ("1,2 1:3", "Line 3 starts with '1,2'"),
        ("5 1:3", r"5 \(line 3\).*--classes"),
        ("1 2000000000:1", "Line 3.*limit of 1,500,000"),
        ("1 1:1e999999999", "Line 3.*limit"),
        ("1 100000:1\n" * 200_000, "limit of 200,000"),
    ],
    ids=lambda text: text[:20],
)
def test_refused(load, line, message):
    with pytest.raises(InputError, match=message):
        load(f"1 1:1 2:2\n-1 2:1\n{line}\n")


def test_parse_pairs():
    assert parse_pairs(["0:3", "7:-0.125"], 9) == {0: 3, 7: F(-1, 8)}
    with pytest.raises(InputError, match="Line 9, index 2"):
        parse_pairs(["2:nan"], 9)
