"""The range of α, the width, the boundary's leave-one-out, and the key in LaTeX."""

import math
import pickle
import re
import shutil
import subprocess
import sys
from fractions import Fraction as F

import numpy as np
import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from cvxsvm import (
    RBF,
    InputError,
    Linear,
    NotSeparableError,
    Polynomial,
    Precomputed,
    Problem,
    examples,
    solve,
)
from cvxsvm.core import limits
from cvxsvm.core.text import ACCENTED
from cvxsvm.models import answer_key, geometry

RING = Problem(
    [(1, 0), (0, 1), (0, -1), (-1, 0), (0, 2), (0, -2), (-2, 0)],
    [1, 1, 1, -1, -1, -1, -1],
    C=math.inf,
    kernel=Polynomial(2, 1, 1),
)
THREE = Problem(*examples.three_points())
seeded = settings(max_examples=50, derandomize=True, deadline=None)


@st.composite
def lattice_optima(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    m = rng.integers(3, 13)
    X = rng.integers(-1, 2, (m, rng.integers(1, 4)))
    y = np.where(X[:, 0] > 0, 1, -1) if rng.random() < 0.5 else rng.choice([-1, 1], m)
    weights = rng.integers(0, 4, m) if rng.random() < 0.3 else np.ones(m)
    assume(len(set(y[weights > 0])) == 2)
    problem = Problem(
        X,
        y,
        C=rng.choice([0.125, 0.5, 1, 4, math.inf]),
        kernel=rng.choice([Linear(), Linear(), Polynomial(2, 1, 1), Polynomial(2, "1/2", 0)]),
        sample_weight=weights,
        loss=rng.choice(["hinge"] * 5 + ["squared_hinge"]),
        intercept=rng.choice(["free", "free", "none", "penalized"]),
    )
    try:
        return solve(problem)
    except NotSeparableError:
        assume(False)


def range_by_highs(optimum, rows):
    """A feasible α is optimal exactly when it has the same Qα and Σ α (Mangasarian, 1988)."""
    problem, y = optimum.problem, optimum.problem.y
    Q = np.outer(y, y) * (problem.gram + (problem.intercept == "penalized"))
    if problem.is_squared:
        Q = Q + np.diag(1 / (2 * np.where(problem.has_weight, problem.costs, 1)))
    A = np.vstack([Q, np.ones(len(y)), y * (problem.intercept == "free")])
    program = {"A_eq": A, "b_eq": A @ optimum.alpha, "bounds": [(0, u) for u in problem.upper]}
    units = np.eye(len(y))[rows]
    return np.array([[s * linprog(s * unit, **program).fun for s in (1, -1)] for unit in units])


@seeded
@given(lattice_optima())
def test_alpha_range_agrees_with_an_independent_lp(optimum):
    found = np.array(optimum.alpha_range, dtype=float)
    assert found == pytest.approx(range_by_highs(optimum, slice(None)), abs=1e-7)
    assert optimum.alpha_unique == all(low == high for low, high in optimum.alpha_range)


def test_five_rows_can_be_support_vectors_where_one_alpha_has_four():
    optimum = solve(RING)
    inner, outer = (F(5, 27), F(11, 9)), (0, F(14, 27))
    assert optimum.alpha_range == ((0, 0), inner, inner, (F(8, 9), F(8, 9)), outer, outer, (0, 0))
    assert optimum.support_roles == ("never", *["always"] * 3, *["sometimes"] * 2, "never")
    assert "3 always, 2 sometimes, 2 never" in str(optimum)
    assert re.search(r"\n5 +0 +-2 .*\[0, 14/27\] +sometimes", str(optimum))
    assert r"\text{sometimes support vectors} & \text{rows 4, 5}" in optimum.latex()
    assert "< C" not in str(optimum)
    assert pickle.loads(pickle.dumps(optimum)).alpha_range == optimum.alpha_range


def two_lines(n):
    return Problem([(side, k) for side in (-1, 1) for k in range(n)], [-1] * n + [1] * n, C="1/50")


def test_many_ties_are_not_ranged_for_printing():
    optimum, rows = solve(two_lines(60)), [0, 1, 30, 119]
    assert "alpha_range has" in str(optimum) and "alpha_range" not in vars(optimum)
    found = np.array(optimum.alpha_range, dtype=float)[rows]
    assert found == pytest.approx(range_by_highs(optimum, rows), abs=1e-7)


def test_the_limit_counts_distinct_tied_points():
    with pytest.raises(InputError, match="distinct points on the margin"):
        _ = solve(two_lines(limits.TIED_POINTS // 2 + 1)).alpha_range
    y = np.repeat([-1, 1], 100)
    X = np.column_stack([y, np.random.default_rng(0).integers(-9, 10, (200, 15))])
    with pytest.raises(InputError, match="17 independent × 183 others"):
        _ = solve(Problem(X, y)).alpha_range
    copies = solve(Problem([[0], [2]] * 2000, [-1, 1] * 2000))
    assert set(copies.alpha_range) == {(0, F(1, 2))}


def test_what_is_not_proven_is_refused():
    X, y = examples.gaussians(12)
    enclosed = solve(Problem(X, y, kernel=RBF(1)))
    numerical = solve(Problem(X @ X.T, y, kernel=Precomputed()))
    for optimum in (enclosed, numerical):
        with pytest.raises(InputError, match="needs an exact optimum"):
            _ = optimum.alpha_range
    with pytest.raises(InputError, match="cannot be proven"):
        numerical.leave_one_out()
    assert r"errors} & \text{not proven}" in numerical.latex()
    # With the middle row left out, f is 0 there by symmetry, which no interval can show.
    with pytest.raises(InputError, match="row 1 left out"):
        solve(Problem([[-1], [0], [1]], [-1, 1, 1], kernel=RBF(1))).leave_one_out()


def errors_by_brute_force(problem):
    errors = []
    for i in np.flatnonzero(problem.has_weight):
        others = problem.has_weight & (np.arange(len(problem.y)) != i)
        is_alone = len(set(problem.y[others])) == 1
        if is_alone or solve(problem.take(others)).predict(problem.X[[i]])[0] != problem.labels[i]:
            errors.append(i)
    return errors


@seeded
@given(lattice_optima())
def test_leave_one_out_agrees_with_solving_without_each_row(optimum):
    problem, errors = optimum.problem, optimum.leave_one_out().tolist()
    assert errors == errors_by_brute_force(problem)
    if optimum.width < math.inf and min(np.bincount(problem.y[problem.has_weight] > 0)) > 1:
        assert all(optimum.support_roles[i] == "always" for i in errors)


@pytest.mark.parametrize("kernel", [RBF("scale"), Linear()])
def test_leave_one_out_solves_only_where_it_must(kernel, monkeypatch):
    problem, calls = Problem(*examples.gaussians(24, gap=1.5), kernel=kernel), []
    optimum = solve(problem)
    expected, prove = errors_by_brute_force(problem), Problem.solve
    monkeypatch.setattr(Problem, "solve", lambda each: calls.append(each) or prove(each))
    assert optimum.leave_one_out().tolist() == expected != []
    assert len(calls) == ((optimum.alpha > 0) & (optimum.margins >= 0)).sum() < 24


def test_where_w_is_zero_a_row_of_alpha_zero_can_be_an_error():
    # Without either positive row, b is the middle of [−1, 1], and f = 0 predicts negative.
    optimum = solve(Problem([[0], [0], [0]], [1, 1, -1]))
    assert len(optimum.support) == 2 and optimum.leave_one_out().tolist() == [0, 1, 2]
    assert optimum.width == math.inf and "f is constant" in str(optimum)
    assert "f is constant" in optimum.latex()


@seeded
@given(lattice_optima())
def test_the_equation_and_the_width_are_those_of_f(optimum):
    problem = optimum.problem
    c = optimum.alpha * problem.y
    assert (2 / optimum.width) ** 2 == pytest.approx(c @ problem.gram @ c, abs=1e-9)
    if optimum.width == math.inf:
        return
    point = [2, -3, 5][: problem.X.shape[1]]
    left = re.split("[=≈]", geometry.boundary(optimum))[0]
    for subscript, value in zip("₁₂₃", point):
        left = left.replace(f"x{subscript}", f"({value})")
    left = left.replace("²", "**2").replace("·", "*").replace(")(", ")*(").replace("2(", "2*(")
    f = optimum.decision_function([point])[0]
    assert float(sympy.sympify(left)) == pytest.approx(f, abs=1e-3)
    written = re.split("[=≈]", geometry.width(optimum))[1]
    written = re.sub(r"(\d*)√(\d+)", lambda m: f"{m[1] or 1}*sqrt({m[2]})", written)
    assert float(sympy.sympify(written)) == pytest.approx(optimum.width, rel=1e-5)


def test_the_key_of_the_three_points():
    key = solve(THREE).latex()
    assert r"\tfrac{1}{2}\,x_{1} + \tfrac{1}{2}\,x_{2} - 2 = 0" in key
    assert r"= 2\sqrt{2} \approx 2.82843" in key
    assert r"1 & 4 & 3 & +1 & 0 & \tfrac{3}{2} & 0 & \text{outside margin}" in key
    assert r"errors} & \text{row 2}" in key


def test_rounded_numbers_are_not_called_equal():
    optimum = solve(Problem([[0.0], [3e7 + 0.1]], [-1, 1]))
    assert r"w \approx (6.66667 \cdot 10^{-8})" in optimum.latex()
    assert "x₁ - 1 ≈ 0" in str(optimum)


def test_users_text_stays_text():
    names = [r"\input{x}", "50% & $a_b^c$ #~\n}"]
    key = solve(Problem([[0, 0], [1, 1]], names, feature_names=names)).latex()
    plain = solve(Problem([[0, 0], [1, 1]], ["a", "b"], feature_names=["a", "b"])).latex()
    assert r"\input" not in key
    rows = [line for line in key.splitlines() if "begin{array}" not in line]
    assert all(re.search(r"(2pt]|hline|array}\\])$", line) for line in rows)
    assert r"50}\%" in key and r"\&" in key
    for mark in "%$#~^":
        bare = rf"(?<!\\){re.escape(mark)}"
        assert len(re.findall(bare, key)) == len(re.findall(bare, plain))
    assert len(re.findall(r"(?<!\\)\{", key)) == len(re.findall(r"(?<!\\)\}", key))


def test_large_problems_are_refused():
    optimum = solve(Problem(*examples.gaussians(20_000, gap=1)))
    with pytest.raises(InputError, match="rows in an answer key"):
        optimum.latex()
    with pytest.raises(InputError, match="solves for leave-one-out"):
        optimum.leave_one_out()


def test_the_command_line_prints_the_key(tmp_path):
    data = tmp_path / "three.txt"
    data.write_text("1 1:3 2:3\n1 1:4 2:3\n-1 1:1 2:1\n")
    command = [sys.executable, "-m", "cvxsvm", "solve", data, "--latex"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.strip() == solve(THREE).latex()
    done = subprocess.run([*command, "--json"], capture_output=True, text=True)
    assert done.returncode == 2 and "only one" in done.stderr


def test_a_long_list_of_rows_stays_within_the_page():
    # At so small a C every row is inside the margin, and the classes are balanced.
    key = solve(Problem([[i] for i in range(40)], [0, 1] * 20, C="1/1000000")).latex()
    listed = key.split(r"\text{support vectors}")[1].split(r"\text{leave-one-out")[0]
    lines = re.findall(r"& (?:\{\})?\\text\{(.*)\}", listed)
    assert len(lines) > 1 and "".join(lines) == "rows " + ", ".join(map(str, range(40)))


def test_the_key_warns_where_rounding_broke_a_tie():
    # As written, the last three points are on the line x₁ + x₂ = 0.4. As floats they are not.
    X, y = [(0, 0), (0.1, 0.3), (0.3, 0.1), (0.2, 0.2)], [-1, 1, 1, 1]
    floats = solve(Problem(X, y, C=math.inf))
    assert "Rounding decides" in str(floats) and "Rounding decides" in floats.latex()
    assert "Rounding" not in solve(Problem(np.array(X).astype(str), y, C=math.inf)).latex()


def test_the_dual_and_the_path_of_the_three_points_from_row_one():
    """Worked from the inner products of (3, 3), (4, 3) and (1, 1)."""
    key = solve(THREE).latex(first_row=1)
    flat = key.replace(" \\\\[2pt]\n & {}", "").replace(r"\alpha_", "a").replace(r"\,", "")
    assert (
        "a{1} + a{2} + a{3} - 9a{1}^{2} - 21a{1}a{2} + 6a{1}a{3} "
        "- 12.5a{2}^{2} + 7a{2}a{3} - a{3}^{2}"
    ) in flat
    assert "a{1} + a{2} - a{3} = 0" in flat and r"0 \le a{3} \le 1" in flat
    assert "K & 1 & 2 & 3" in key and "2 & 21 & 25 & 7" in key and "rounded" not in key
    assert r"0 < C \le \tfrac{1}{4} & \tfrac{1}{4} \le C" in key
    assert r"a{3} & C & \tfrac{1}{4}" in flat and "a{0}" not in flat
    assert r"\text{rows 1, 3}" in key and r"errors} & \text{row 3}" in key and "\n0 &" not in key
    with pytest.raises(InputError, match="first_row must be 0 or 1"):
        solve(THREE).latex(first_row="1")


@seeded
@given(lattice_optima())
def test_the_written_dual_has_the_primals_value_at_the_optimum(optimum):
    key = "\n".join(answer_key._dual(optimum, np.arange(len(optimum.alpha))))
    assert bool(key) == (len(optimum.alpha) <= 8)
    if key:
        text = key.split(r"\text{maximise}")[1].split(r"\text{subject")[0]
        text = re.sub(r"\\\\\[2pt]|&|\{\}|\\,|\s", "", text).replace("^{2}", "**2")
        text = re.sub(r"\\tfrac\{(\d+)\}\{(\d+)\}", r"(\1/\2)", text)
        text = re.sub(r"\\alpha_\{(\d)\}", lambda i: f"({optimum.exact.alpha[int(i[1])]})", text)
        value = sympy.sympify(re.sub(r"(?<=[\d)])\(", "*(", text))
        assert float(value) == pytest.approx(optimum.objective)


def test_what_has_no_path_keeps_its_dual():
    for options in ({"kernel": RBF(1)}, {"loss": "squared_hinge"}):
        key = solve(Problem(*examples.three_points(), **options)).latex()
        assert "maximise" in key and "path" not in key


def test_the_key_has_the_users_names_and_decimals():
    key = solve(Problem([["21.6"], ["23.6"]], [0, 1], feature_names=["age"])).latex()
    assert r"\text{row} & \text{age} & y" in key and "0 & 21.6 & -1" in key
    assert r"{\text{age}} - \tfrac{113}{5} = 0" in key


FOREIGN = Problem([[0, 0], [1, 2]], ["猫\n$x$", "собака"], feature_names=["身高", "age"])


def test_other_scripts_go_into_comments():
    optimum = solve(FOREIGN)
    lines = optimum.latex().splitlines()
    assert {"% class A is собака", "% class B is 猫 ＄x＄", "% x_1 is 身高"} <= set(lines)
    assert all(line.isascii() for line in lines if not line.startswith("%"))
    assert "身高" in optimum._repr_html_()


def wide_problems():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 30)), np.arange(40) % 2
    marks = [r"\input{x} 50% &", "$a_b^c$ #~\n}²", ACCENTED[:14], ACCENTED[-14:].upper()]
    names = ["sepal length (cm)", "petal width (cm)", "MAXIMUM WIDTH"]
    yield from (THREE, RING, FOREIGN, Problem(X[:8], y[:8]), Problem(X[:8, :2] * 1e-7, y[:8]))
    yield Problem(X[:, :3], y, sample_weight=abs(X[:, 4]), feature_names=names)
    yield Problem(X[:8, :3], y[:8], kernel=Polynomial(3, 0.3, 0.1), feature_names=names)
    yield Problem(X[:8, :2], y[:8], kernel=RBF(0.3), loss="squared_hinge", intercept="penalized")
    yield Problem(X[:2, :2], ["W" * 90, ACCENTED + ACCENTED.upper()], feature_names=["m" * 90, "b"])
    yield Problem(X[:2, :2], marks[2:], kernel=Polynomial(2, 1, 1), feature_names=marks[:2])
    yield Problem([(0, 0), (0.1, 0.3), (0.3, 0.1), (0.2, 0.2)], [-1, 1, 1, 1], C=math.inf)
    yield Problem([[2, 1], [1, 2]], [0, 1], kernel=Precomputed())


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_keys_compile_and_fit_the_page(tmp_path):
    keys = "\n\\newpage\n".join(solve(problem).latex() for problem in wide_problems())
    document = (
        rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{keys}\end{{document}}"
    )
    (tmp_path / "keys.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "keys.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout
    # TeX measures each display, and reports one that is wider or taller than the page.
    assert not re.findall("Overfull.*", done.stdout)


def test_the_key_says_that_a_penalised_b_changes_the_gram_matrix():
    keys = [solve(Problem([[0], [1]], [-1, 1], intercept=b)).latex() for b in ("free", "penalized")]
    assert ["adds 1" in key for key in keys] == [False, True]
