"""Ids, the options that choose columns, and advice, which is tested by pasting it."""

import json
import re
import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import cvxsvm
from cvxsvm import read
from cvxsvm.cli.commands import app
from cvxsvm.core.exceptions import InputError

IDS = [700113, 700458, 7010021, 702777, 703190, 90411207, 905233, 9061118, 907640, 908015, 911, 704]
A = [1, 2, 2, 3, 4, 3, 4, 4, 5, 6, 5, 2]
B = [2, 1, 3, 2, 4, 3, 2, 5, 3, 5, 6, 2]
KIND = list("BBBBBMMMMMMB")
BITS = [int(kind == "M") for kind in KIND]
COLOUR = list("红绿蓝") * 4
COUNT = range(1, 13)


def table(header, *columns):
    return "\n".join([header, *(",".join(map(str, row)) for row in zip(*columns))]).lstrip() + "\n"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("columns") / "data.csv"


def solve(path, flags):
    return CliRunner().invoke(app, ["solve", str(path), "--json", *shlex.split(flags)])


def follow(path, flags):
    """Paste the command that a refusal ends with. Gives its flags, and the objective."""
    done = solve(path, flags)
    if done.exit_code:
        assert done.exit_code == 2 and not done.stdout
        command = done.stderr.splitlines()[-1].strip()
        flags = command.partition("--json ")[2]
        done = CliRunner().invoke(app, shlex.split(command)[1:])
    assert (done.exit_code, done.stderr) == (0, "")
    result = json.loads(done.stdout)
    return flags, result["exact"]["objective"] if "exact" in result else None


LIBSVM = "".join(f"{y} 1:{i} 2:{a} 3:{b}\n" for y, i, a, b in zip(BITS, IDS, A, B))
ADVICE = [
    (table("", IDS, KIND, A, B), "", "--ignore 1"),
    (table("", KIND, IDS, A, B), "", "--ignore 2"),
    (table("", A, IDS, B, KIND), "", "--ignore 2"),
    (
        table("", A, B, [f"{i:04}" for i in IDS[-1:] + [*range(20, 75, 5)]][::-1], KIND),
        "",
        "--ignore 3",
    ),
    (table("", KIND, A, B, range(1001, 1013)), "", "--ignore 4"),
    (table("a,code,b,kind", A, [f"P-{i}" for i in IDS], B, KIND), "--one-hot", "--ignore code"),
    (table("", IDS, KIND, A, B, A), "--ignore -1", "--ignore 1"),
    (table("", [f"{i:e}" for i in COUNT], A, B, KIND), "", "--ignore 1"),
    (table("case no,a,b,kind", COUNT, A, B, KIND), "", '--ignore "case no"'),
    (table("a,b,ward_id,kind", A, B, A, KIND), "", "--ignore ward_id"),
    (table("2,1,$0,label", IDS, A, B, KIND), "", "--ignore 2"),
    (
        table("", [f"{i:_}".replace("_", ".") for i in IDS], A, B, KIND).replace(",", ";"),
        "--decimal ,",
        "--ignore 1",
    ),
    (LIBSVM, "", "--ignore 1"),
    (LIBSVM.replace(" 1:", " 4:").replace(" 2:", " 1:"), "", "--ignore 4"),
    (table("$n,a,b,label", COUNT, A, B, KIND), "", "--ignore '$n'"),
    (table(",a,b,label", A, A, B, KIND), "", "--ignore 1"),
    (
        table("", [*A, 7], [*B, 7], [*(f'"{k}, x"' for k in KIND), "z"]),
        "--loss hinge",
        """--classes '"B, x","M, x"'""",
    ),
]


@pytest.mark.parametrize(("text", "flags", "advice"), ADVICE, ids=[row[2] for row in ADVICE])
def test_pasted_advice_leads_to_the_answer(path, text, flags, advice):
    path.write_text(text, encoding="utf-8")
    assert follow(path, flags) == (f"{flags} {advice}".strip(), "9/2")


RENT = [812.5, 905.25, 1460.75, 515.5, 1875, 1210.25, 790.5, 1395.75, 1150, 760.25, 2040.5, 999]
THREE, GAPS = [1, 2, 3] * 4, ["?", *B[1:]]
ASKED = [
    (table("smoker,a,b,outcome", [0, 1] * 6, A, B, BITS), "", "--label outcome"),
    (table("a,kind,b", RENT, KIND, RENT), "--lambda 1", "--label kind"),
    (table("a,balcony,price", A, BITS, RENT), "", "--label price --model svr"),
    (table("sex,age,grade", BITS, RENT, THREE), "--loss hinge", "--label sex"),
    (table("rent,a,id", RENT, A, COUNT), "--model svr", "--label rent"),
    (table("rent,a,n", RENT, A, COUNT), "--model svr", "--label rent --ignore n"),
    (table("mpg,w,origin", RENT, RENT, THREE), "--model svr", "--label mpg"),
    (
        table("mpg,power,origin,name", RENT, GAPS, THREE, "abcdefghijkl"),
        "",
        "--label mpg --model svr --ignore name --drop-missing",
    ),
    (
        table("species,a,b,sex,year", COLOUR, A, GAPS, KIND, THREE),
        "",
        "--label species --model one_vs_one --one-hot --drop-missing",
    ),
    (table("a,label", range(60), [*range(55), *range(5)]), "", "--model svr"),
    (table("a,label", range(60), [f"c{i % 55}" for i in range(60)]), "", "--classes c0,c1"),
    (table("a,b,label", A, B, THREE), "--loss squared_hinge", "--classes 1,2"),
    ("1,5 2 a\n2,5 1 b\n3,5 7 a\n", "", "--delimiter space"),
    (table("alive,age,sex", BITS, RENT, KIND), "", "--label sex"),
    (table("a,outcome,sex", RENT, BITS, KIND), "", "--label outcome --one-hot"),
    (table("way,a,ok", [2 * bit - 1 for bit in BITS], RENT, BITS), "", "--label ok"),
    (table("price,a,b", RENT, RENT, RENT), "--model svr", "--label price"),
    (
        table("Roll No,a,ok", [5, 91, 17, 40, 3, 66, 72, 8, 29, 54, 12, 80], A, KIND),
        "",
        '--ignore "Roll No"',
    ),
    (table("400,450,type", RENT, RENT, KIND), "", "--header"),
    (table("a,sample_weight,label", RENT, A, KIND), "", "--ignore sample_weight"),
    ("1.200;a\n950;b\n6;b\n", "", "--decimal ,"),
    ("1,234;a\n5;b\n6;b\n", "", "--decimal ,"),
    (table("smoker,a,price", BITS, A, RENT), "", "--label price --model svr"),
    (table("a,price,x,y,z", A, RENT, B, B, RENT), "--model svr", "--label price"),
    (table("X,Y,wind,area", A, B, RENT, RENT), "--model svr", "--label area"),
    (table("a,is_fraud,country", RENT, BITS, KIND), "", "--label is_fraud --one-hot"),
    (table("0,1,0", RENT, RENT, BITS), "", "--header"),
    (table("0,0,1", BITS, RENT, RENT), "", "--header"),
    (table("0,1", RENT, RENT), "--model one_class", "--header"),
    (table("2019,2020,2021", RENT, RENT, RENT), "--model svr", "--header"),
]


@pytest.mark.parametrize(("text", "flags", "advice"), ASKED, ids=[row[2] for row in ASKED])
def test_every_question_is_asked_at_once(path, text, flags, advice):
    path.write_text(text, encoding="utf-8")
    assert follow(path, flags)[0] == f"{flags} {advice}".strip()


KINDS = [IDS, A, B, KIND, BITS, COLOUR, COUNT, RENT, THREE, GAPS, "abcdefghijkl"]


@given(st.lists(st.sampled_from(KINDS), min_size=1, max_size=4), st.integers(0, 4), st.booleans())
def test_python_is_given_a_call_that_works(path, columns, place, has_header):
    columns = [*columns[:place], RENT, A, *columns[place:]]
    header = ",".join("pqrstu"[: len(columns)]) * has_header
    path.write_text(table(header, *columns), encoding="utf-8")
    try:
        data = read(path, header=has_header)
    except InputError as error:
        data = eval(str(error).splitlines()[-1].strip(), {"cvxsvm": cvxsvm})
    assert len(data.X) >= 11


@pytest.mark.parametrize("label", [KIND, BITS, [2 * bit - 1 for bit in BITS]])
@pytest.mark.parametrize("header", ["", "p,q,r"])
def test_a_clean_table_needs_no_flag(path, label, header):
    halves = [b + 0.5 for b in B]
    for columns in ([label, A, halves], [A, halves, label]):
        path.write_text(table(header, *columns))
        assert follow(path, "") == ("", "9/2")


def test_features_settles_it_and_a_name_says_so(path, tmp_path):
    path.write_text(table("", IDS, KIND, A, B))
    assert read(path, features="1,3-4").X[0, 0] == IDS[0]
    path.write_text(table("a,flat id,b,rent", A, [f"{i}.0" for i in COUNT], B, RENT))
    assert read(path, task="regression").feature_names == ("a", "b")
    np.savez(tmp_path / "data.npz", X=np.c_[A, IDS], y=BITS)
    with pytest.raises(InputError, match=r"ignore=\['2'\]"):
        read(tmp_path / "data.npz")


def test_one_hot_one_against_the_rest_and_class_weights(path):
    path.write_text(table("colour,a,label", COLOUR, A, THREE), encoding="utf-8")
    X = np.c_[[[c == value for value in sorted(set(COLOUR))] for c in COLOUR], A]
    assert read(path, one_hot=True, task="multiclass").X.tolist() == X.tolist()
    y = np.array(THREE) == 2
    best = cvxsvm.solve(cvxsvm.Problem(X, y, "0.1", sample_weight=1 + 2 * y)).exact.objective
    assert follow(path, "--one-hot --positive 2 --class-weight 2=3 -C 0.1")[1] == str(best)


@pytest.mark.parametrize("first", [["#f00", "blue", "#0f0", "red"], ["#1", "#2", "#3", "#4"]])
@pytest.mark.parametrize("header", ["", "colour,a,b,label"])
def test_a_row_may_start_with_a_hash(path, first, header):
    path.write_text("# a note, of sorts\n" + table(header, first, A, B, "nyyn"))
    assert len(read(path, features="2,3", label=4).y) == 4


def test_things_are_shown_as_they_were_written(path):
    path.write_text("y,x0,body mass\n21.6,0.1,0\n0.3,2.1,0\n")
    text = CliRunner().invoke(app, ["solve", str(path), "-C", "21.6"]).stdout
    assert "-x0 + 11/10 = 0" in text and "C = 21.6" in text and "21.6 is positive" in text
    assert "108/5" not in text and re.search(r"2\.1 +0 +0\.3", text)
    with pytest.raises(InputError, match=r"'1\.1' and '1\.10'"):
        cvxsvm.Problem([[0], [1], [2]], ["1.1", "1.10", "2"])


@pytest.mark.parametrize("name", ["ID_Number", "Sample code number", "编号", "序号", "Sr. No."])
def test_a_plain_name_is_skipped_even_if_ids_repeat(path, name):
    path.write_text(table(f"{name},kind,a,b", IDS[:6] * 2, KIND, A, B), encoding="utf-8")
    assert follow(path, "") == ("", "9/2")
    assert f"column 1 ({name})" in dict(read(path).facts())["skipped"]


@pytest.mark.parametrize(
    "first", [[63, 37, 41, 56, 57, 44, 52, 54, 48, 49, 64, 29], [i + 0.5 for i in IDS], IDS[:3] * 4]
)
def test_measurements_are_kept(path, first):
    path.write_text(table("", first, A, KIND))
    assert read(path).X.shape == (12, 2)


def test_a_gram_matrix_is_no_ids(path):
    x = np.array([101, 33, 57, 79, 91, 13])
    path.write_text(table("", *np.outer(x, x), "abbaab"))
    done = solve(path, "--kernel precomputed")
    assert (done.exit_code, done.stderr) == (0, "")


@given(st.integers(1, 6), st.integers(0, 5), st.sets(st.integers(1, 6)))
def test_ranges_and_ignore(path, first, more, ignored):
    last = min(6, first + more)
    wanted = [j for j in range(first, last + 1) if j not in ignored]
    libsvm = "".join(f"{y} 1:1 2:2 3:3 4:4 5:5 6:6\n" for y in "01")
    for text, label in [("1,2,3,4,5,6,a\n1,2,3,4,5,6,b\n", -1), (libsvm, None)]:
        path.write_text(text)
        options = {"label": label, "features": f"{first}-{last}", "ignore": sorted(ignored)}
        if wanted:
            assert read(path, **options).X[0].tolist() == wanted
        else:
            with pytest.raises(InputError, match="No feature is left"):
                read(path, **options)


def test_a_name_comes_before_a_range(path):
    path.write_text(table("a,b,1-2,label", A, B, B, KIND))
    assert read(path, features="1-2").feature_names == ("1-2",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "2-999999999"}, "range within 1-3"),
        ({"features": "2-1"}, "rising range"),
        ({"label": -4}, "no column '-4'"),
        ({"label": -1, "ignore": "kind"}, "kind is the label"),
        ({"ignore": "1-3"}, "No column is left"),
    ],
)
def test_refused(path, options, message):
    path.write_text(table("a,b,kind", A, B, KIND))
    with pytest.raises(InputError, match=message):
        read(path, **options)


@pytest.mark.parametrize("last", [f",{sum(A)},{sum(RENT)}", "Average,3.4,1152.1"])
def test_a_row_of_totals_is_no_data(path, last):
    path.write_text(table("id,a,price", COUNT, A, RENT) + last)
    with pytest.raises(InputError, match="Line 14 is a total"):
        read(path, task="regression")
    path.write_text(table("id,a,price", COUNT, A, RENT) + f"13,{sum(A)},{sum(RENT) + 1}")
    assert len(read(path, task="regression").y) == 13


def test_whole_numbers_that_count_up_are_data_among_others(path):
    path.write_text(table("1,2,0", A, B, BITS))
    assert len(read(path).y) == 13
