import copy
import json
import math
import shutil
import subprocess
import sys
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import KNOWN, ROOT, VARIANTS, known, lattices

import cvxsvm
from cvxsvm import Problem, checker, solve
from cvxsvm.examples import gaussians

STORED = ROOT / "tests/version1"
TINY = Fraction(1, 10**40)


def certify(problem):
    try:
        return solve(problem).certificate()
    except cvxsvm.NotSeparableError as error:
        return error.certificate()


def stored(claim):
    return json.loads((STORED / f"{claim}.json").read_text())


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    path = tmp_path_factory.mktemp("checker") / "certificate.json"

    def check(content):
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return checker.check_file(str(path))

    return check


def changed(certificate, path, value):
    """A copy with the value at a path such as "problem/X/0/1" set, or moved by a Fraction."""
    place = forged = copy.deepcopy(certificate)
    *steps, last = [int(step) if step.isdigit() else step for step in path.split("/")]
    for step in steps:
        place = place[step]
    place[last] = str(Fraction(place[last]) + value) if isinstance(value, Fraction) else value
    return forged


@pytest.mark.parametrize("claim", ["optimal", "not_separable", "bounds"])
def test_version_1_files_pass_a_checker_that_stands_alone(claim, tmp_path):
    shutil.copy(checker.__file__, tmp_path)
    command = [sys.executable, "-I", "-S", "checker.py", STORED / f"{claim}.json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout[:10]) == (0, "confirmed:")


@pytest.mark.parametrize("name", KNOWN)
def test_known_answers(name, check):
    certificate = certify(known(name))
    assert check(certificate)[0] == 0
    assert certificate.get("objective") == KNOWN[name].get("objective")


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@settings(max_examples=25)
@given(
    lattices(),
    st.booleans(),
    st.sampled_from([cvxsvm.Linear(), cvxsvm.Polynomial(2, "1/3", "1/2")]),
)
def test_honest_claims_pass_and_nudged_ones_fail(check, variant, data, hard, kernel):
    X, y, C = data
    certificate = certify(Problem(X, y, math.inf if hard else C, kernel=kernel, **variant))
    assert check(certificate)[0] == 0
    for path in ["weights/0"] if "weights" in certificate else ["objective", "alpha/0"]:
        assert check(changed(certificate, path, TINY))[0] == 1
    if "b" in certificate:
        high = solve(
            Problem(X, y, math.inf if hard else C, kernel=kernel, **variant)
        ).exact.b_interval[1]
        assert check(changed(certificate, "b", str(high + TINY)))[0] == 1


@pytest.mark.parametrize(
    ("claim", "path", "value", "code", "words"),
    [
        ("optimal", "alpha/0", TINY, 1, "sum of alpha y"),
        ("optimal", "b", TINY, 1, "row 0"),
        ("optimal", "b", -TINY, 1, "row 0"),
        ("optimal", "objective", -TINY, 1, "objective"),
        ("optimal", "alpha/2", -TINY, 1, "row 2: alpha is negative"),
        ("optimal", "alpha/4", TINY, 1, "row 4: alpha is above C"),
        ("optimal", "problem/X/4/0", TINY, 1, "row"),
        ("optimal", "problem/X/7/0", "3", 1, "row 7"),
        ("optimal", "problem/C", TINY, 1, "row 4"),
        ("optimal", "problem/C", "inf", 1, "row 4: the margin is below 1"),
        ("optimal", "problem/sample_weight/0", "0", 1, "row 0"),
        ("optimal", "problem/loss", "squared_hinge", 1, "2 C xi"),
        ("optimal", "problem/intercept", "none", 1, "no intercept"),
        ("optimal", "problem/intercept", "penalized", 1, "b is not"),
        ("optimal", "problem/kernel", {"name": "rbf", "gamma": "1"}, 1, "irrational"),
        ("optimal", "problem/kernel", {"name": "precomputed"}, 2, "square"),
        ("optimal", "problem", list(stored("optimal")["problem"]), 2, "an object"),
        ("optimal", "alpha", ["0"], 2, "9 numbers"),
        ("optimal", "problem/X/3", ["1"], 2, "2 numbers"),
        ("optimal", "problem/y", [1, -1], 2, "one label"),
        ("optimal", "problem/y/0", 0, 2, "-1 or 1"),
        ("optimal", "problem/y/0", True, 2, "-1 or 1"),
        ("optimal", "problem/y", [1] * 9, 2, "both classes"),
        ("optimal", "problem/X", [], 2, "empty"),
        ("optimal", "problem/C", "-1", 2, "positive"),
        ("optimal", "version", 2, 2, "version"),
        ("optimal", "version", True, 2, "version"),
        ("optimal", "claim", "best", 2, "claim"),
        ("optimal", "w", ["1"], 2, "unknown"),
        ("optimal", "problem/nu", "1", 2, "unknown"),
        ("optimal", "problem/kernel/gamma", "1", 2, "unknown"),
        ("optimal", "b", -2.0, 2, "numbers such as"),
        ("optimal", "b", "1e999999999", 2, "numbers such as"),
        ("optimal", "b", "1/0", 2, "numbers such as"),
        ("optimal", "b", "nan", 2, "numbers such as"),
        ("bounds", "problem/kernel/gamma", "-1", 2, "semidefinite"),
        (
            "bounds",
            "problem/kernel",
            {"name": "polynomial", "degree": 2, "gamma": "1", "coef0": "-1"},
            2,
            "semidefinite",
        ),
        (
            "bounds",
            "problem/kernel",
            {"name": "polynomial", "degree": 21, "gamma": "1", "coef0": "1"},
            2,
            "degree",
        ),
        ("bounds", "lower", TINY * 10**4, 1, "lower is above"),
        ("bounds", "upper", -TINY * 10**4, 1, "upper is below"),
        ("bounds", "b", Fraction(1, 10**20), 1, "upper is below"),
        ("bounds", "problem/kernel/gamma", Fraction(1, 10**20), 1, "is"),
        ("bounds", "problem/C", "inf", 1, "no upper bound"),
        ("not_separable", "weights", ["0"] * 4, 1, "sum to 1"),
        ("not_separable", "weights", ["1", "0", "1", "0"], 1, "not 0"),
        ("not_separable", "weights", ["2", "-1", "1", "0"], 1, "negative"),
        ("not_separable", "problem/X/0/0", TINY, 1, "not 0"),
        ("not_separable", "problem/sample_weight/0", "0", 1, "row 0"),
        ("not_separable", "problem/kernel", {"name": "rbf", "gamma": "1e-99"}, 1, "not 0"),
    ],
)
def test_forgeries(check, claim, path, value, code, words):
    found, message = check(changed(stored(claim), path, value))
    assert found == code and words in message


@pytest.mark.parametrize(
    "K", [[[1, 0, 0], [0, 1, 0], [0, 0, -1]], [[1, 0, 0], [0, 1, 1], [0, 0, 1]]]
)
def test_a_kkt_point_of_a_matrix_that_is_no_kernel_proves_nothing(check, K):
    honest = certify(
        Problem(np.eye(3), [1, -1, 1], 4, kernel=cvxsvm.Precomputed(), sample_weight=[1, 1, 0])
    )
    forged = changed(honest, "problem/X", [[str(v) for v in row] for row in K])
    assert check(honest)[0] == 0
    assert check(forged) == (1, "not confirmed: X is not positive semidefinite")


def test_a_soft_margin_at_C_1_is_not_taken_for_the_hard_margin(check):
    soft = certify(Problem([["-1/2"], ["1/2"]], [-1, 1], 1))
    assert soft["alpha"] == ["1", "1"] and check(soft)[0] == 0
    hard = changed(soft, "problem/C", "inf")
    assert check(hard) == (1, "not confirmed: row 0: the margin is below 1")


@pytest.mark.parametrize(("limit", "words"), [("MAX_BYTES", "bytes"), ("MAX_KERNEL_ROWS", "rows")])
def test_a_certificate_past_a_limit_is_refused(check, monkeypatch, limit, words):
    monkeypatch.setattr(checker, limit, 2)
    code, message = check(stored("bounds"))
    assert code == 2 and words in message


def test_numbers_of_more_than_4300_digits(check):
    X, y = gaussians(28, 100)
    certificate = certify(Problem(X, y, math.inf, kernel=cvxsvm.Polynomial(5, "1/100", 1)))
    assert len(certificate["b"]) > 2 * 4300 and check(certificate)[0] == 0
    assert sys.get_int_max_str_digits() == 4300


@given(st.fractions() | st.decimals(allow_nan=False, allow_infinity=False, places=7))
def test_numbers_are_read_exactly(value):
    assert checker.number(str(value), "x") == Fraction(value)


junk = st.recursive(
    st.none() | st.booleans() | st.integers(2) | st.floats() | st.text("ab/e. -"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab"), inner, max_size=2),
    max_leaves=4,
)
FIELDS = "X X/0 X/0/0 y y/0 C kernel kernel/name kernel/gamma sample_weight loss intercept"
PATHS = ["format", "version", "claim", "alpha", "alpha/0", "b", "lower", "problem"]
PATHS += [f"problem/{field}" for field in FIELDS.split()]


@settings(max_examples=400)
@given(st.sampled_from(PATHS), junk)
def test_junk_anywhere_is_malformed(check, path, value):
    assert check(changed(stored("bounds"), path, value))[0] == 2


@given(
    st.binary(max_size=40)
    | st.integers(0, 300).map(lambda n: (STORED / "optimal.json").read_bytes()[:n])
)
def test_any_bytes_are_malformed(check, content):
    assert check(content)[0] == 2


@pytest.mark.parametrize(
    "start",
    [b"[" * 100_000, b'{"b": "1", ', b'{"n": ' + b"9" * 5000 + b","],
    ids=["deep", "twice", "long"],
)
def test_hostile_json_is_malformed(check, start):
    assert check(start + (STORED / "optimal.json").read_bytes()[1:])[0] == 2


@pytest.mark.parametrize(
    ("X", "y", "side"), [([0, 1], [-1, 1], "upper"), ([0, 1, 1000, 2000], [1, 1, -1, -1], "lower")]
)
def test_the_rounding_of_the_rbf_kernel_cannot_confirm_a_false_bound(check, X, y, side):
    # At this small C every α is C, b = 0 is optimal, and the optimum is m C − (C²/2) Σ y y K.
    # The checker rounds K(0, 1) down. That lowers the objective if the two labels differ, and
    # raises it if they agree, by far more than the 1e-100 by which the claim is false.
    m, C = len(y), Fraction(1, 4)
    with localcontext(prec=150):
        k = Fraction(Decimal(-1).exp())  # the other pairs have K below 1e-400000
    optimum = m * C - C**2 / 2 * (m + 2 * y[0] * y[1] * k)
    honest = stored("bounds") | {"alpha": [str(C)] * m, "b": "0"}
    honest |= {"lower": str(optimum - TINY), "upper": str(optimum + TINY)}
    honest["problem"] |= {"X": [[str(x)] for x in X], "y": y, "sample_weight": ["1"] * m}
    honest["problem"] |= {"C": str(C), "kernel": {"name": "rbf", "gamma": "1"}}
    assert check(honest)[0] == 0
    miss = Fraction(1 if side == "lower" else -1, 10**100)
    code, message = check(honest | {side: str(optimum + miss)})
    assert code == 1 and f"{side} is" in message


def test_the_rounding_of_the_rbf_kernel_cannot_raise_a_margin(check):
    # With α far below C, the error in the slacks outweighs the room that is left for ‖w‖².
    alpha = Fraction(1, 100)
    with localcontext(prec=150):
        margin = alpha * (1 - Fraction(Decimal(-1).exp()))
    primal = alpha * margin + 2 * (1 - margin)
    claim = stored("bounds") | {"alpha": [str(alpha)] * 2, "b": "0", "lower": "0"}
    claim["problem"] |= {"X": [["0"], ["1"]], "y": [-1, 1], "sample_weight": ["1", "1"]}
    claim["problem"] |= {"C": "1", "kernel": {"name": "rbf", "gamma": "1"}}
    assert check(claim | {"upper": str(primal + TINY)})[0] == 0
    code, message = check(claim | {"upper": str(primal - Fraction(1, 10**100))})
    assert code == 1 and "upper is below" in message
