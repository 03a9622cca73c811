"""`check_notes`, from both sides: odd spellings of right formulas, and slightly wrong ones."""

import json
import pickle
import re
from fractions import Fraction
from pathlib import Path

import primals
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import cvxsvm
from cvxsvm import InputError, check_notes, derive
from cvxsvm.cli.commands import app

EXAMPLE = Path(__file__).parent.parent / "notebooks" / "my_notes.md"
HARD = r"\min_{w,b} \frac12\|w\|^2 \quad \text{s.t.} \quad y_i(w^Tx_i+b) \ge 1"
SOFT = (
    r"\min_{w,b,\xi} \frac12\|w\|^2 + C\sum_i \xi_i \quad \text{s.t.} \quad "
    r"y_i(w^Tx_i+b) \ge 1-\xi_i, \xi_i \ge 0"
)
LAGRANGIAN = (
    r"L = \frac12\|w\|^2 + C\sum_i \xi_i - \sum_i \alpha_i (y_i(w^Tx_i+b) - 1 + \xi_i)"
    r" - \sum_i \mu_i \xi_i"
)
VALUE = r"\sum_i \alpha_i - \frac12 \sum_i \sum_j \alpha_i \alpha_j y_i y_j x_i^T x_j"
BALANCE = r"\sum_i \alpha_i y_i = 0"
DUAL = rf"\max_\alpha {VALUE} \quad \text{{s.t.}} \quad 0 \le \alpha_i \le C, {BALANCE}"
HARD_DUAL = DUAL.replace(r" \le C", "")
SVR = (
    r"\min \frac12\|w\|^2 + C\sum_i (\xi_i + \hat\xi_i) \text{ s.t. } "
    r"y_i - w^Tx_i - b \le \epsilon + \xi_i, w^Tx_i + b - y_i \le \epsilon + \hat\xi_i, "
    r"\xi_i, \hat\xi_i \ge 0"
)


def notes(*formulas, **options):
    """Formula k stands on line 2k − 1, after a line of prose."""
    prose = (
        "\nThe next formula is a new thought, and no constraint of the one that came before it.\n"
    )
    return check_notes(text=prose.join(f"$${formula}$$" for formula in formulas), **options)


def refuted(result):
    return [finding.line for finding in result.findings if finding.verdict == "refuted"]


@pytest.mark.parametrize(
    ("primal", "name"),
    [
        (r"min\ {1\over 2}||w|{|^2} \\ s.t. y_i(w{x_i}+b)-1\geq0, i=1,2,...,N", "the hard margin"),
        (r"\underset{v,c}{\text{minimize}} v\cdot v \text{ subject to } z_n(<v,u_n>+c)\geqslant 1", "the hard margin"),
        (r"\max_{w,b} \frac{2}{\Vert w\Vert} \; s.t. \; y^{(i)}(w^\top x^{(i)}+b) \ge 1 \; \forall i", "the hard margin"),
        (r"\min \frac12 w^Tw \text{ s.t. } y_i w^T\phi(x_i) \ge 1", "the hard margin with no intercept"),
        (r"\min_{\beta,\beta_0} \sum_{i=1}^N [1-y_i(x_i^T\beta+\beta_0)]_+ + \frac\lambda2\|\beta\|^2", "the hinge form of the soft margin, with 1/λ for C"),
        (r"\min \frac1n\sum_{i=1}^n \max\{0,1-y_i(w x_i-b)\}^2+\lambda\|w\|_2^2", "the hinge form of the soft margin with squared slacks, with 1/(2 λ n) for C"),
        (r"\min_{w,b,s} \frac12\sum_k w_k^2 + \frac Cl \sum_{i=1}^l s_i \text{ s.t. } y_i(\sum_k w_k x_{ik}+b)+s_i \ge 1, s_i \ge 0", "the soft margin, with C/l for C"),
        (r"\min_{w,b,\xi\ge0} \frac12\|w\|^2 + C\mathbf 1^T\xi \text{ s.t. } y\odot(Xw+b) \ge 1-\xi", "the soft margin"),
        (r"\min ½‖w‖² + C∑_i ξ_i s.t. y_i(w·x_i+b) ≥ 1−ξ_i，ξ_i ≥ 0".replace("½", "0.5"), "the soft margin"),
        (HARD.replace(r"\frac12\|w\|^2", r"\frac{\|w\|^2}{2} \\"), "the hard margin"),
        (SVR, "ε-SVR"),
        (r"\min_{w,\rho,\xi} \frac12\|w\|^2-\rho+\frac1{\nu n}\sum_{i=1}^n\xi_i \text{ s.t. } w\cdot\Phi(x_i)\ge\rho-\xi_i,\xi_i\ge0", "the one-class SVM"),
    ],
)  # fmt: skip
def test_a_primal_is_named(primal, name):
    (finding,) = notes(primal).findings
    assert (finding.kind, finding.verdict) == ("primal", "verified")
    assert finding.message.startswith(f"It is {name}.")


@pytest.mark.parametrize(
    "formula",
    [
        DUAL,
        DUAL.replace("x_i^T x_j", r"K(x_i \cdot x_j)"),
        r"\min_a \frac12\sum_{m,n} a_m a_n y_m y_n k(x_m,x_n) - \sum_n a_n \text{ s.t. } a_n\in[0,C], \sum_n y_n a_n=0",
        r"\max_{0\le\lambda\le C} e^T\lambda - \frac12\lambda^TQ\lambda \text{ s.t. } y^T\lambda=0 \text{ where } Q_{ij}=y_iy_jK_{ij}",
        rf"\max_{{\alpha,\mu}} {VALUE} \text{{ s.t. }} {BALANCE}, C-\alpha_i-\mu_i=0, \alpha_i,\mu_i\ge0",
        r"\max_\alpha \sum_i\alpha_i - \frac12\|\sum_i\alpha_iy_ix_i\|^2 s.t. \begin{cases} C\ge\alpha_i\ge0 \\ \sum\alpha_iy_i=0 \end{cases}",
        rf"\min_{{w,b,\xi}} L = {VALUE}",
        r"L = \frac12 w^Tw - w^T\sum_i\alpha_iy_ix_i - b\sum_i\alpha_iy_i + \sum_i\alpha_i + \sum_i(C-\alpha_i-\mu_i)\xi_i",
        r"\frac{\partial L}{\partial w_k} = w_k - \sum_i \alpha_i y_i x_{ik}",
        r"\nabla_\xi L = C - \alpha_i - \mu_i = 0",
        r"0 = \frac{\partial}{\partial b} L(w,b,\xi) = -\sum_j y_j \alpha_j",
        r"w^* = \sum_i \alpha_i^* y_i \phi(x_i)",
        r"w = \sum_i \alpha_i y_i x_i \ (2)",
        rf"\Theta(\alpha) = \inf_{{w,b}} ({VALUE}), {BALANCE}",
        r"(C-\alpha_i)\xi_i = 0",
        r"\alpha_i [1 - \xi_i - y_i(\sum_j \alpha_j y_j K(x_j,x_i) + b)] = 0",
        r"0<\alpha_i<C \Rightarrow y_i(w^Tx_i+b) = 1",
        r"0<\alpha_i<C \Rightarrow w^Tx_i+b = y_i",
        r"\alpha_i<C \implies \mu_i>0 \implies \xi_i=0",
        r"y_i(w^Tx_i+b)<1 \to \alpha_i=C",
        r"\alpha_i = C \iff \mu_i = 0",
    ],
)  # fmt: skip
def test_a_right_formula_is_verified(formula):
    result = notes(SOFT, LAGRANGIAN, formula)
    assert result.ok and [f.verdict for f in result.findings if f.line == 5][0] == "verified"


@pytest.mark.parametrize(
    "formula",
    [
        DUAL.replace(r"\frac12", r"\frac14"),
        DUAL.replace(r"\le C", r"\le \frac{C}{2}"),
        DUAL.replace(BALANCE, r"\sum_i \alpha_i = 0"),
        DUAL.replace(r"\max", r"\min"),
        DUAL.replace(r"y_i y_j", "y_i y_i"),
        DUAL.replace(r"\sum_j", ""),
        DUAL.replace(r"\sum_j", r"\sum_i"),
        DUAL.replace(r"x_i^T x_j", "x_i"),
        HARD_DUAL,
        LAGRANGIAN.replace(r"- \sum_i \mu", r"+ \sum_i \mu"),
        LAGRANGIAN.replace("w^Tx_i", "w"),
        "L = " + VALUE.replace(" - ", " + "),
        r"\frac{\partial L}{\partial b} = \sum_i \alpha_i y_i",
        r"\nabla_w L = w - \sum_i \alpha_i y_i = 0",
        r"\frac{\partial L}{\partial w} = 0 \Rightarrow w = \sum_i \alpha_i x_i",
        r"w = \alpha_i y_i x_i",
        r"w = \sum_i \alpha_i y_i x_i = 0",
        r"\alpha_i = C + \mu_i",
        r"\alpha_i (y_i(w^Tx_i+b) - 1) = 0",
        r"\alpha_i \xi_i = 0",
        r"\alpha_i = C \Rightarrow \xi_i > 0",
        r"\alpha_i = 0 \Rightarrow y_i(w^Tx_i+b) > 1",
        r"\alpha_i > 0 \Rightarrow y_i(w^Tx_i+b) = 1",
        r"\xi_i = 0 \iff \alpha_i < C",
    ],
)
def test_a_wrong_formula_is_refuted_at_its_line(formula):
    result = notes(SOFT, LAGRANGIAN, formula)
    assert refuted(result) == [5] and result.verdict == "refuted"


@pytest.mark.parametrize(
    "formula",
    [
        r"y_k(w^Tx_k+b) = 1",
        r"\alpha_i = 0",
        r"b = y_j - \sum_i \alpha_i y_i x_i^T x_j",
        r"w^Tx + b = 0",
        r"\gamma = \min_i \frac{y_i(w^Tx_i+b)}{\|w\|}",
        r"\alpha_1 y_1 + \alpha_2 y_2 = -\sum_{i=3}^m \alpha_i y_i",
        r"\min_z f(z) \text{ s.t. } g_i(z) \le 0",
        r"\max_{\alpha \ge 0} \min_{w,b} L(w,b,\alpha)",
        r"f(x) = \operatorname{sign}(\sum_i \alpha_i y_i K(x_i, x) + b)",
        r"\alpha_i > 0 \Rightarrow \xi_i > 0 \text{ or } y_i(w^Tx_i+b) = 1",
        r"\gamma = \min_{x_i,y_i} y_i(w^Tx_i+b), \gamma > 0",
        r"L(x,\lambda) = f(x) - \sum_n \alpha_n g_n(x)",
        r"w = \sum_{i \in S} \alpha_i y_i x_i",
    ],
)
def test_what_may_hold_in_a_case_is_left_alone(formula):
    result = notes(SOFT, LAGRANGIAN, formula)
    assert result.ok and {f.verdict for f in result.findings if f.line == 5} == {"inconclusive"}


@pytest.mark.parametrize(
    "formula",
    [
        DUAL.replace(r"\sum_j", r"\sum_{j \ne i}"),
        DUAL.replace(r"\sum_j", r"\sum_{j=1}^i"),
        DUAL.replace(r"\max_\alpha", r"\max_w"),
        DUAL.replace(r"\max", r"\mad"),
        DUAL.replace("x_i^T x_j", "(1 + x_i^T x_j)^2"),
        DUAL.replace("x_i^T x_j", "K(1 + x_i^T x_j)"),
        LAGRANGIAN.replace("L =", r"\min_{\alpha, \mu} \max_{w, b, \xi}"),
        SOFT.replace(r"\sum_i \xi_i", r"\sum_i |\xi_i|_\epsilon"),
    ],
)
def test_a_program_that_is_not_read_is_neither_passed_nor_refuted(formula):
    assert notes(SOFT, formula).verdict == "inconclusive"


@pytest.mark.parametrize(
    "text",
    [
        rf"$${SOFT}$$ $${DUAL}$$ $$\alpha_i = 0 \Rightarrow y_i(w^Tx_i+b) \ge 1$$",
        f"$$f(x) = w^Tx + b$$ $${HARD.replace('(w^Tx_i+b)', 'f(x_i)')}$$",
        f"$${HARD.replace('x_i', 'h(x_i)')}$$",
        f"$${HARD}$$\n# Dual\n$$L_D = {VALUE}$$".replace(r"\frac12", "½"),
        "$$" + DUAL.replace("_j", "_{i'}") + "$$",
        r"$$\min_{w,b} \frac12 w^Tw \text{ s.t. } \mathrm{diag}(y)(Xw + b\mathbf 1) \ge \mathbf 1$$",
        "$$"
        + SVR.replace(r"\xi_i, \hat\xi_i", r"\xi_i^{(*)}").replace(r"\hat\xi_i", r"\xi_i^*")
        + "$$",
        r"$$\min_{R,a,\xi} R^2 + C\sum_i \xi_i \text{ s.t. } \|x_i-a\|^2 \le R^2+\xi_i, \xi_i \ge 0$$ "
        r"$$\max_\alpha \sum_i \alpha_i x_i^Tx_i - \sum_{i,j} \alpha_i\alpha_j x_i^Tx_j "
        r"\text{ s.t. } 0 \le \alpha_i \le C, \sum_i \alpha_i = 1$$",
        r"$$\min_\alpha \frac12\alpha^T(Q+D)\alpha - e^T\alpha \text{ s.t. } \alpha_i \ge 0$$ "
        r"where $Q_{ij} = y_iy_jx_i^Tx_j$ and $D_{ii} = 1/(2C)$",
    ],
)
def test_the_spellings_of_books(text):
    assert check_notes(text=text).ok


def test_a_letter_may_be_that_of_a_size():
    wrong = DUAL.replace(r"\frac12", "").replace("y_", "d_").replace(r"\alpha", " m")
    result = notes(SOFT.replace("y_", "d_"), wrong)
    assert refuted(result) == [3] and "#" not in result.findings[-1].correction


def test_each_formula_is_held_against_its_own_primal():
    assert notes(HARD, SOFT, HARD_DUAL, DUAL).ok
    assert notes(HARD, HARD_DUAL, SOFT, LAGRANGIAN, DUAL, HARD_DUAL).ok
    assert refuted(notes(HARD, HARD_DUAL, SOFT, LAGRANGIAN, HARD_DUAL)) == [9]
    assert notes(SOFT, SVR, DUAL).ok


def test_a_dual_with_no_primal_is_held_against_our_models():
    assert "of the soft margin." in notes(DUAL).findings[0].message
    assert "with C/m for C" in notes(DUAL.replace("C", r"\frac Cm")).findings[0].message
    assert refuted(notes(DUAL.replace("y_i y_j", "y_i"))) == [1]


def test_a_lagrangian_is_held_against_its_primal_before_our_models():
    assert refuted(notes(SOFT, LAGRANGIAN.replace("+b", ""))) == [3]
    assert notes(LAGRANGIAN).ok


def test_one_slip_gives_one_finding():
    lost = [r"w = \sum_i \alpha_i x_i", r"\sum_i \alpha_i x_i - w = 0"]
    assert refuted(notes(SOFT, LAGRANGIAN, *lost, DUAL)) == [5]
    doubled = [formula.replace("C", "2C") for formula in (LAGRANGIAN, r"\alpha_i+\mu_i=C", DUAL)]
    assert refuted(notes(SOFT, *doubled)) == [3]
    assert refuted(notes(SOFT.replace(r"\ge 1", r"\le 1"), LAGRANGIAN, DUAL)) == [1]


def test_the_whole_is_verified_only_if_something_was_checked_and_nothing_went_unread():
    assert check_notes(text="Nothing but $a + b = c$.").verdict == "inconclusive"
    assert notes(SOFT, DUAL.replace("x_i^T x_j", r"\heartsuit")).verdict == "inconclusive"
    assert notes(SOFT, LAGRANGIAN.replace("^2", "")).verdict == "inconclusive"
    assert check_notes(text=f"$${SOFT}$$\n\n$${DUAL}\n").verdict == "inconclusive"


def test_constraints_may_follow_in_displays_or_in_prose():
    head, bounds = DUAL.split(r"\quad \text{s.t.} \quad")
    first, second = bounds.split(",")
    for rest in (f"\n使得\n$${first}$$\n$${second}$$", f" where ${first}$ and ${second}$."):
        result = check_notes(text=f"$${SOFT}$$\n# Dual\n$${head}$${rest}")
        assert [(f.kind, f.verdict) for f in result.findings][1:] == [("dual", "verified")]


def test_a_counterexample_is_one_and_a_correction_is_right():
    wrong = DUAL.replace(f", {BALANCE}", "").replace("x_j", r"\mathbf{x}_j")
    primal, dual = notes(SOFT, wrong).findings
    data = dual.counterexample.data
    optimum = cvxsvm.solve(cvxsvm.Problem(data["X"], data["y"], data["C"])).exact.objective
    assert cvxsvm.solve_exactly(primal.builder(**data)).value == optimum
    assert cvxsvm.solve_exactly(dual.builder(**data)).value > optimum
    assert r"\mathbf{x}_{j}" in dual.correction and notes(SOFT, dual.correction).ok


def test_an_implication_is_refuted_at_a_true_optimum():
    example = (
        notes(SOFT, LAGRANGIAN, r"\alpha_i = C \Rightarrow \xi_i > 0").findings[-1].counterexample
    )
    (X, y, C), point = example.data.values(), example.point
    margins = cvxsvm.lagrangian.margins(X, y, point["w"], point["b"][0])
    cost = sum(v**2 for v in point["w"]) / 2 + C * sum(max(0, 1 - margin) for margin in margins)
    assert cost == cvxsvm.solve(cvxsvm.Problem(X, y, C)).objective
    assert (Fraction(C), 1) in zip(point["alpha"], margins)


def test_each_program_can_be_solved():
    X, y = cvxsvm.examples.gaussians(20, gap=1)
    best = cvxsvm.solve(cvxsvm.Problem(X, y, 2)).objective
    for finding in notes(SOFT, DUAL).findings:
        assert finding.builder(X, y, C=2).solve("CLARABEL") == pytest.approx(best, rel=1e-6)
    assert derive(SOFT).dual(X, y, 2).solve("CLARABEL") == pytest.approx(best, rel=1e-6)


def test_symbols_correct_a_meaning():
    assert "labels ±1: y" in notes(SOFT).findings[0].message
    result = notes(SOFT, symbols={"y": "reals"})
    assert "real numbers: y" in result.findings[0].message and not result.ok
    assert "any real y" in str(derive(SOFT, symbols={"y": "reals"}))
    with pytest.raises(InputError, match="The kinds are"):
        notes(SOFT, symbols={"y": "apples"})
    with pytest.raises(InputError, match="0 programs"):
        derive("a + b")


WRONG = DUAL.replace(r"\frac12", "")
FILES = {
    "a.md": (f"```\n$${WRONG}$$\n```\n`${WRONG}$` costs $5 or $6.\n\n> $$\n> {DUAL}\n> $$", 7, None),
    "b.md": (f"<!-- $${WRONG}$$ -->\r\n```math\r\n{DUAL}\r\n```", 3, None),
    "c.txt": (f"\ufeff对偶问题如下所示，它是一个二次规划\n\\[ {DUAL} \\]", 2, None),
    "d.tex": (
        "\\newcommand{\\half}[1]{\\frac{#1}{2}}\\def\\be{\\begin{equation}}\\def\\ee{\\end{equation}}\n"
        f"% ${WRONG}$\n\\input{{missing}}\n\\be " + DUAL.replace(r"\frac12", r"\half1") + r"\ee",
        4,
        None,
    ),
    "e.rst": (f".. include:: missing\n\n.. dropdown:: It\n\n  .. math::\n     :label: d\n\n     {DUAL}\n", 8, None),
    "f.ipynb": (
        json.dumps({"cells": [{"cell_type": "code", "source": f"${WRONG}$"}, {"cell_type": "markdown", "source": ["So\n", f"${DUAL}$"]}]}),
        2,
        2,
    ),
}  # fmt: skip


@pytest.mark.quick
@pytest.mark.parametrize("name", FILES)
def test_the_mathematics_is_found_with_its_line(tmp_path, name):
    text, line, cell = FILES[name]
    (tmp_path / name).write_bytes(text.encode())
    (finding,) = check_notes(tmp_path / name).findings
    assert (finding.line, finding.cell, finding.verdict) == (line, cell, "verified")


def test_the_command_reports_as_a_compiler_does(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, ["notes", *map(str, arguments)])

    (tmp_path / "right.md").write_text(f"$${SOFT}$$")
    (tmp_path / "empty.md").write_text("")
    (tmp_path / "broken.ipynb").write_text("{")
    report = run(EXAMPLE)
    assert report.exit_code == 1 and re.findall(r"md:(\d+): error", report.output) == ["27", "33"]
    assert run(tmp_path / "right.md").exit_code == 0
    assert run(tmp_path / "right.md", tmp_path / "empty.md").exit_code == 3
    for bad in ([tmp_path / "broken.ipynb"], [tmp_path / "absent.md"], [EXAMPLE, "--symbol", "y"]):
        assert run(*bad).exit_code == 2
    found = json.loads(run(EXAMPLE, "--json").output)
    assert found["verdict"] == "refuted" and found["findings"][0]["kind"] == "primal"


def test_the_authors_text_stays_text():
    result = notes(SOFT, DUAL.replace("x_i^T x_j", r"\href{x}{<script>} x_i"))
    html = result._repr_html_()
    assert "<script>" not in html and r"\href" not in result.latex()
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


@pytest.mark.parametrize(
    "formula",
    [
        "{" * 100 + "x" + "}" * 100,
        r"\def\a{\a\a} \a",
        DUAL.replace("x_i^T x_j", "(" * 100 + "x_i^T x_j" + ")" * 100),
        DUAL.replace("x_i^T x_j", r"(\alpha_i + \alpha_j + y_i + C + m + x_i^T x_j)^8"),
        DUAL.replace("x_i^T x_j", r"x_i^T x_j (\sum_k \alpha_k)^8"),
        DUAL.replace("x_i^T x_j", r"(x_i^T x_j)^{99}"),
    ],
)
def test_a_formula_past_a_limit_is_refused_and_the_run_goes_on(formula):
    result = notes(formula, SOFT)
    assert "past the limit" in result.findings[0].message
    assert result.findings[-1].verdict == "verified" and result.verdict == "inconclusive"


def test_a_text_past_the_limit_is_refused():
    with pytest.raises(InputError, match="past the limit"):
        check_notes(text="x" * 2_000_001)


@pytest.mark.parametrize(
    "primal", [*primals.MODELS, primals.sphere, primals.widest_margin, primals.in_a_ball]
)
@pytest.mark.sampled
def test_what_derive_prints_is_verified(primal):
    result = check_notes(text=derive(primal).latex())
    kinds = {finding.kind for finding in result.findings if finding.verdict == "verified"}
    assert result.ok and kinds >= {"primal", "lagrangian", "derivative", "dual"}


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("intercept", ["free", "none", "penalized"])
def test_what_prove_prints_is_verified(loss, intercept):
    result = check_notes(text=cvxsvm.theorem(loss, intercept).latex())
    assert {finding.verdict for finding in result.findings} == {"verified"}


SLIPS = [
    (r" \+ ", " - "),
    (" - ", " + "),
    (r"\\frac\{1\}\{2\}", r"\frac{1}{3}"),
    (r" y_\{i\}", " "),
    (r"_\{j\}", "_{i}"),
    (r"\\sum_\{i\} ", ""),
    (r"x_\{i\}", "x"),
    ("maximise", "minimise"),
]


@pytest.fixture(scope="module")
def printed():
    return derive(primals.soft_margin).latex().split("\n")


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.data())
def test_a_mechanical_slip_is_refuted_at_its_line(printed, data):
    after_primal = next(k for k, line in enumerate(printed) if "L = " in line)
    slips = [
        (k, line[: found.start()] + new + line[found.end() :])
        for k, line in enumerate(printed)
        for old, new in SLIPS
        for found in re.finditer(old, line)
        if k >= after_primal and line.startswith(r"& \quad")
    ]
    k, line = data.draw(st.sampled_from(slips))
    assert refuted(check_notes(text="\n".join([*printed[:k], line, *printed[k + 1 :]]))) == [k + 1]


PIECES = [
    *re.findall(r"\\[a-z]+|\S", " ".join([SOFT, LAGRANGIAN, DUAL])),
    *[
        r"\\",
        r"&",
        r"\left",
        r"\right",
        r"\over",
        r"\begin{cases}",
        r"\end{cases}",
        r"\partial",
        r"\nabla",
        r"\Rightarrow",
    ],
    *[
        r"\langle",
        r"\rangle",
        r"|",
        r"'",
        r"$",
        r"#",
        r"%",
        r"\in",
        r"\dots",
        r"\forall",
        r"K",
        r"Q",
        r"\phi",
        r"\max(",
        r"]_+",
        r"/",
        r"0",
        r"\text{",
        r"\mathbf",
        r"的",
    ],
]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6), st.sampled_from(PIECES)), max_size=4))
def test_no_damage_stops_the_run(edits):
    text = "\n".join(f"$${f}$$" for f in (HARD, r"w = \sum_i \alpha_i y_i x_i", "L = " + VALUE))
    for where, length, piece in edits:
        k = int(where * len(text))
        text = f"{text[:k]} {piece} {text[k + length :]}"
    result = check_notes(text=text)
    assert all(1 <= finding.line <= 3 for finding in result.findings) and str(result)
    assert json.loads(json.dumps(result.to_dict()))["verdict"] == result.verdict


GRADIENT = r"\frac{\partial L}{\partial w} = w - \sum_i \alpha_i y_i x_i"


@pytest.mark.parametrize(
    "formulas",
    [
        [SOFT, LAGRANGIAN, r"\mu_i = \alpha_i = 0"],
        [HARD, rf"g(\alpha) = {VALUE}", r"\max_{\alpha_i \ge 0} g(\alpha)", HARD_DUAL],
    ],
)
def test_a_case_or_a_dual_function_by_name_is_no_error(formulas):
    assert refuted(notes(*formulas)) == []


def test_the_lagrangian_keeps_its_name_beside_the_dual_functions():
    least = LAGRANGIAN.replace("L =", r"g(\alpha, \mu) = \inf_{w,b,\xi}")
    assert notes(SOFT, LAGRANGIAN, least, GRADIENT).findings[-1].verdict == "verified"
    assert refuted(notes(SOFT, LAGRANGIAN, least, GRADIENT.replace("w -", "w +"))) == [7]


@pytest.mark.parametrize(
    "label", ["(关系2)", r"(complementary\ slackness)", r"\quad (\text{KKT 3})"]
)
def test_an_equations_name_is_no_part_of_it(label):
    assert notes(SOFT, LAGRANGIAN, r"\mu_i \xi_i = 0" + label).findings[-1].verdict == "verified"
    assert refuted(notes(SOFT, LAGRANGIAN, r"\alpha_i \xi_i = 0" + label)) == [5]


def test_a_macro_from_another_file_is_named():
    (finding,) = notes(HARD.replace(r"\|w", r"\|\V{w}")).findings
    assert finding.kind == "primal" and r"It has \V" in finding.message


def test_a_correction_has_the_authors_index_letters():
    primal = re.sub(r"_i\b", "_n", SOFT)
    dual = re.sub(r"_j\b", "_m", re.sub(r"_i\b", "_n", DUAL))
    correction = notes(primal, dual.replace("y_n y_m", "")).findings[-1].correction
    assert set(re.findall(r"_\{([a-z])\}", correction)) == {"n", "m"}
    assert notes(primal, correction).ok


@pytest.mark.parametrize("width", [r"\frac{2}{\|w\|}", r"1/\|w\|_2^2"])
def test_derive_takes_the_widest_margin(width):
    text = HARD.replace(r"\min", r"\max").replace(r"\frac12\|w\|^2", width)
    assert repr(derive(text)) == repr(derive(HARD))


def test_a_chapter_takes_its_macros_from_a_preamble(tmp_path):
    preamble, chapter = tmp_path / "book.sty", tmp_path / "svm.tex"
    preamble.write_text("\\newcommand{\\V}[1]{\\mathbf{#1}}\n% \\newcommand{\\V}[1]{2 #1}\n")
    chapter.write_text("$$" + HARD.replace("w^T", r"\V{w}^T") + "$$")
    for flags, code in ([], 3), (["--macros", str(preamble)], 0), (["--macros", "none.tex"], 2):
        assert CliRunner().invoke(app, ["notes", str(chapter), *flags]).exit_code == code


@pytest.mark.parametrize(
    "primal",
    [
        SOFT.replace(r"\text{s.t.}", r"subject \space to \space"),
        SOFT.replace(r"\text{s.t.}", r"\mathrm{subject}\ to"),
        SOFT.replace(r"C\sum_i \xi_i", r"\underset{loss}{\underbrace{C\sum_i \xi_i}}"),
        SOFT.replace(r"\quad \text{s.t.}", r", C > 0 \\ \text{s.t.}"),
        SOFT.replace(r", \xi_i \ge 0", r"\quad (\xi_i \ge 0)"),
        r"\min_{w,b} \frac12\|w\|^2 + C\sum_i [1-y_i(w^Tx_i+b)]_+ \\ [z]_+ = \max(0, z)",
    ],
)
def test_words_and_remarks_beside_a_primal(primal):
    ones = DUAL.replace(r"\sum_i \alpha_i -", r"\boldsymbol{1}^m \cdot \alpha -")
    assert notes(primal, DUAL).ok and notes(primal, ones).ok
    assert refuted(notes(primal, DUAL.replace("y_i y_j", ""))) == [3]


@pytest.mark.parametrize("parameter", [r"\theta", "w"])
def test_an_objective_f_is_not_the_classifiers(parameter):
    claim = r"0 < \alpha_i < C \Rightarrow y_i f(x_i) = 1"
    assert refuted(notes(rf"f({parameter}) = \frac12\|w\|^2", SOFT, DUAL, claim)) == []


def test_a_lagrangian_minimised_over_its_multipliers_is_not_verified():
    assert not notes(SOFT, LAGRANGIAN.replace("L =", r"\min_{w,b,\xi,\alpha,\mu}")).ok


def test_half_of_an_equivalence_is_its_correction():
    claim = r"\alpha_i = 0 \iff y_i(w^Tx_i+b) \ge 1"
    finding = notes(SOFT, LAGRANGIAN, claim).findings[-1]
    assert finding.verdict == "refuted" and notes(SOFT, LAGRANGIAN, finding.correction).ok
    assert finding.correction.startswith(r"\alpha_{i} = 0 \implies y_{i}")


PENALISED = HARD.replace(r"\frac12\|w\|^2", r"\frac12\|w\|^2 + \frac12 b^2")
HARD_LAGRANGIAN = r"L = \frac12\|w\|^2 - \sum_i \alpha_i (y_i(w^Tx_i+b) - 1)"
W = r"w = \sum_i \alpha_i y_i x_i"
B = r"\frac{\partial L}{\partial b} = 0 \Rightarrow "


@pytest.mark.parametrize(
    "formulas",
    [
        [HARD, PENALISED, W, B + BALANCE],
        [HARD, HARD_LAGRANGIAN, PENALISED, B + r"b = \sum_i \alpha_i y_i"],
        [HARD, HARD_LAGRANGIAN, PENALISED, r"\nabla_b L = b - \sum_i \alpha_i y_i"],
        [HARD, HARD_LAGRANGIAN, HARD_LAGRANGIAN + r" + \half b^2", r"\nabla_b L = b - \sum_i \alpha_i y_i"],
        [HARD, HARD_LAGRANGIAN, r"b = y_k - \sum_i \alpha_i y_i x_i^T x_k = y_k - w^T x_k"],
        [SOFT, LAGRANGIAN, r"b = y_k - w^T x_k = y_k - \sum_i \alpha_i y_i x_i^T x_k"],
    ],
)  # fmt: skip
def test_a_condition_is_not_refuted_by_a_lagrangian_that_may_not_be_its_own(formulas):
    assert refuted(notes(*formulas)) == []


def test_a_derivative_is_judged_by_its_lagrangian_though_the_primal_is_unread():
    slip = r"\frac{\partial L}{\partial b} = \sum_i \alpha_i y_i"
    assert refuted(notes(SOFT.replace(r"\|w", r"\|\V{w}"), LAGRANGIAN, slip)) == [5]


@pytest.mark.parametrize(
    "formulas",
    [
        [SOFT.replace(r"\ge 0", r"\ge 0 \ \forall_i"), LAGRANGIAN],
        [SOFT.replace("w^Tx_i", "w.x_i"), LAGRANGIAN.replace(r"\alpha_i (", r"\alpha_i . (")],
        [r"\hat{y}_i = w^Tx_i + b", SOFT, LAGRANGIAN.replace("(w^Tx_i+b)", r"\hat{y}_i")],
        [SOFT, LAGRANGIAN + r". (3)"],
        [SOFT, LAGRANGIAN.removeprefix("L =") + rf"$$ $$= {VALUE}"],
    ],
)
def test_more_spellings_of_a_lagrangian(formulas):
    result = notes(*formulas)
    assert result.ok and result.findings[-1].kind == "lagrangian"
    slipped = (
        formulas[-1].replace(r"\frac12 \sum", r"\sum").replace(r"- \sum_i \mu", r"+ \sum_i \mu")
    )
    assert refuted(notes(*formulas[:-1], slipped))


def test_a_function_phi_elsewhere_is_no_feature_map():
    finding = notes(r"\varphi(u, v) = M", HARD.replace("x_i", "x")).findings[-1]
    assert finding.verdict == "refuted" and "phi" not in finding.correction


def test_a_kernel_matrix_may_stand_before_a_bracket():
    dual = (
        r"\min \frac12 (a - c)^T K (a - c) + \epsilon e^T (a + c) - y^T (a - c) \text{ s.t. } "
        r"0 \le a_i \le C, 0 \le c_i \le C, e^T (a - c) = 0"
    )
    assert notes(SVR, dual).ok and refuted(notes(SVR, dual.replace(r"+ \eps", r"- \eps"))) == [3]


@pytest.mark.parametrize(
    ("primal", "remark"),
    [
        (SOFT, r"s.t. \xi_i \ge \max(0, 1 - y_i(w^Tx_i+b))"),
        (r"\min_{w,b} \sum_i [1-y_i(w^Tx_i+b)]_+ + \lambda\|w\|^2", r"[1-y_i(w^Tx_i+b)]_+ = \xi_i"),
    ],
)
def test_a_remark_in_the_next_display_is_no_constraint(primal, remark):
    first = check_notes(text=f"$${primal}$$\nThat is:\n$${remark}$$").findings[0]
    assert first.verdict == "verified" and "the soft margin" in first.message


@pytest.mark.parametrize("name", ["", "W(w, b) =", r"\max_\alpha \min_w P ="])
def test_an_unread_lagrangian_of_any_name_keeps_the_notes_from_passing(name):
    lagrangian = LAGRANGIAN.replace("L =", name).replace(r"\mu_i", r"\mymu_i")
    assert notes(SOFT, lagrangian, DUAL).verdict == "inconclusive"


@pytest.mark.parametrize(("sign", "lines"), [(r"\le", []), (r"\ge", [5])])
def test_a_bound_that_is_drawn_from_stationarity_is_judged(sign, lines):
    result = notes(SOFT, LAGRANGIAN, rf"C - \alpha_i - \mu_i = 0 \Rightarrow \alpha_i {sign} C")
    assert refuted(result) == lines
    assert result.findings[-1].correction == (r"\alpha_{i} \le C" if lines else None)


def test_a_condition_of_an_earlier_primal_is_said_to_be_that():
    slackness = r"\alpha_i (y_i(w^Tx_i+b) - 1) = 0"
    last = notes(HARD, HARD_LAGRANGIAN, SOFT, LAGRANGIAN, slackness).findings[-1]
    assert last.verdict == "inconclusive" and "line 1, but not for" in last.message


def test_a_sum_of_two_slacks_needs_no_brackets():
    assert (
        "ε-SVR"
        in notes(SVR.replace(r"(\xi_i + \hat\xi_i)", r"\xi_i + \hat\xi_i")).findings[0].message
    )


SVR_DUAL = (
    r"\max \sum_i y_i(\hat a_i - a_i) - \epsilon\sum_i(\hat a_i + a_i)"
    r" - \frac12\sum_{i,j}(\hat a_i - a_i)(\hat a_j - a_j) x_i^Tx_j \text{ s.t. }"
    r" \sum_i(\hat a_i - a_i) = 0, 0 \le a_i, \hat a_i \le C"
)


@pytest.mark.parametrize("slack", [r"\xi_i", r"\hat\xi_i"])
def test_a_dual_does_not_tell_the_slacks_of_an_unread_primal_apart(slack):
    claim = rf"a_i (w^Tx_i + b - y_i - \epsilon - {slack}) = 0"
    assert refuted(notes(SVR.replace(r"\|w", r"\|\V{w}"), SVR_DUAL, claim)) == []


def test_an_objective_is_no_lagrangian_of_an_earlier_primal():
    objective, constraints = SVR.removeprefix(r"\min").split(r"\text{ s.t. }")
    slipped = constraints.replace(r"\xi_i, \hat\xi_i", r"\xi_i")
    text = f"$${SOFT}$$\n\n# Regression\n\n$${objective}$$\nwhere\n$${slipped}$$"
    last = check_notes(text=text).findings[-1]
    assert last.verdict == "inconclusive" and "close to ε-SVR" in last.message
    assert refuted(notes(SOFT, objective)) == []


def test_a_hat_is_not_dropped_beside_the_bare_name():
    result = notes(SOFT, LAGRANGIAN, B + r"w = \sum_i (\hat\alpha_i - \alpha_i) x_i")
    assert refuted(result) == [] and "only one of them" in result.findings[-1].message


def test_a_loss_with_a_subscript_is_no_number():
    primal = r"\min_{w,b} \frac12\|w\|^2 + C\sum_i \ell_{0/1}(y_i(w^Tx_i+b) - 1)"
    assert all(finding.builder is None for finding in notes(primal).findings)


def test_a_dual_is_corrected_towards_the_model_that_its_primal_nearly_is():
    wrong = DUAL.replace(r"\le C", r"\le 2 C")
    correction = notes(SOFT.replace(r", \xi_i \ge 0", ""), wrong).findings[-1].correction
    assert notes(SOFT, correction).ok


@pytest.mark.parametrize(
    "lagrangian",
    [
        HARD_LAGRANGIAN.replace("+b", r"+\gamma"),
        HARD_LAGRANGIAN.replace(r"\|w\|", r"\begin{Vmatrix} \Vec{w} \end{Vmatrix}"),
        r"L = \frac12\|w\|^2 - \sum\_i a\_i \bigl\\{ y\_i(w^Tx\_i+b) - 1 \bigr\\}",
    ],
)
def test_a_lagrangian_with_no_primal_in_other_spellings(lagrangian):
    assert notes(lagrangian).ok and not notes(lagrangian.replace("- 1", "+ 1")).ok


@pytest.mark.parametrize(
    "formula",
    [
        r"\frac{\partial L}{\partial \alpha_i} = 1 - \sum_j \alpha_j y_i y_j K_{ij}",
        r"\min \sum_i \alpha_i (y_i(w^Tx_i+b) - 1) = 0",
        r"\alpha_i (y_i(w^Tx_i+b) - 1) \ge 0",
        r"\sum_i \alpha_i (y_i(w^Tx_i+b) - 1)",
        HARD_DUAL.replace(r"0 \le \alpha_i,", "") + r"\\ var. \quad \alpha_i \ge 0",
    ],
)
def test_right_asides_leave_the_notes_verified(formula):
    assert notes(HARD, HARD_LAGRANGIAN, formula).ok


def test_a_stray_transpose_is_no_number():
    result = notes(HARD, HARD_LAGRANGIAN.replace("w^T", r"\bm{w^}\intercal "), f"L = {VALUE}")
    assert result.verdict == "inconclusive"


def test_a_part_of_a_primal_is_not_blamed():
    objective, margins = r"\frac12\|w\|^2 + C\sum_i \xi_i", r"y_i(w^Tx_i+b) \ge 1-\xi_i"
    assert check_notes(text=f"$${objective}$$ $${margins}$$\n\n# Dual\n\n$${DUAL}$$").ok


IN_W = r"\frac12\|w\|^2 - \sum_i \alpha_i y_i w^Tx_i"
PAIRS = r"\sum_{i,j} \alpha_i \alpha_j y_i y_j x_i^T x_j"
PARTIAL = LAGRANGIAN.removesuffix(r" - \sum_i \mu_i \xi_i")


@pytest.mark.parametrize(
    "formulas",
    [
        [HARD, rf"L = {IN_W} + \text{{const}}$$ $$ {GRADIENT} = 0"],
        [HARD, HARD_LAGRANGIAN, f"L_w = {IN_W}"],
        [HARD, HARD_LAGRANGIAN, rf"\min_w {IN_W}"],
        [HARD, r"L_1 = \frac12\|w\|^2 + \sum_i \alpha_i", r"L_2 = -\sum_i \alpha_i y_i(w^Tx_i+b)"],
        [HARD, HARD_LAGRANGIAN, r"L(w) = \sum_i (y_i - w^Tx_i)^2", r"w = \sum_i \alpha_i x_i"],
        [SOFT, PARTIAL, r"\frac{\partial L}{\partial \xi_i} = C - \alpha_i \ge 0"],
        [
            SOFT,
            LAGRANGIAN,
            rf"L = \frac12{PAIRS} - \sum_i (1 + \delta_i) \alpha_i + \sum_i \mu_i (\alpha_i - C)",
            r"\mu_i (\alpha_i - C) = 0",
        ],
        [HARD, rf"\min \frac12{PAIRS} s.t. {BALANCE}, \sum_i \alpha_i = 2, \alpha_i \ge 0"],
    ],
)
def test_parts_and_asides_are_not_refuted(formulas):
    assert refuted(notes(*formulas)) == []


def test_a_lagrangian_that_lacks_terms_is_still_refuted():
    assert refuted(notes(HARD, f"L = {IN_W}")) == [3]
    assert refuted(notes(SOFT, PARTIAL, r"\nabla_\xi L = C + \alpha_i")) == [5]


@pytest.mark.parametrize(
    "formulas",
    [
        [HARD, HARD_LAGRANGIAN, HARD_DUAL.replace(r"\frac12", r"\frac14")],
        [HARD, HARD_LAGRANGIAN.replace("L", r"L(w,b,\alpha)").replace(r"\alpha_i", ""), HARD_DUAL],
        [SOFT, DUAL.replace(r"\sum_i \alpha_i -", r"\sum_i H(\alpha_i/C) C -")],
    ],
)
def test_these_slips_keep_the_notes_from_passing(formulas):
    assert not notes(*formulas).ok


def test_a_dual_must_keep_its_lagrangians_multipliers_apart():
    lagrangian = (
        r"L = \frac12\|w\|^2 + C\sum_i (\xi_i + \hat\xi_i)"
        r" + \sum_i \hat a_i (y_i - w^Tx_i - b - \epsilon - \xi_i)"
        r" + \sum_i a_i (w^Tx_i + b - y_i - \epsilon - \hat\xi_i)"
    )
    swapped = SVR_DUAL.replace(r"y_i(\hat a_i - a_i)", r"y_i(a_i - \hat a_i)")
    assert notes(SVR, lagrangian, SVR_DUAL).ok and notes(SVR, swapped).ok
    assert "swapped" in notes(SVR, lagrangian, swapped).findings[-1].message


@pytest.mark.parametrize(("first", "second"), [("x^+_i", "x^-_i"), ("x_i", "z_i")])
def test_two_sets_of_points_are_not_merged(first, second):
    primal = rf"\min \frac12\|w\|^2 \text{{ s.t. }} w^T{first} + b \ge 1, w^T{second} + b \le -1"
    with pytest.raises(InputError, match="index letter of its own"):
        derive(primal)


def test_a_slack_may_be_called_psi():
    assert "the soft margin" in notes(SOFT.replace(r"\xi", r"\psi")).findings[0].message


LEAST = r"g(\alpha) = \min_{w,b} L(w,b,\alpha) ="
SQUARED = SOFT.replace(r"C\sum_i \xi_i", r"C\sum_i \xi_i^2")
CALLED = HARD_LAGRANGIAN.replace("L", r"L(w,b,\alpha)")


@pytest.mark.parametrize(
    ("formulas", "verdict"),
    [
        ([HARD, CALLED, f"{LEAST} {VALUE}"], "verified"),
        ([HARD, CALLED, rf"{LEAST} \frac12{PAIRS} - \sum_i \alpha_i"], "refuted"),
        ([HARD, HARD_LAGRANGIAN, rf"{LEAST} -\frac12{PAIRS}"], "refuted"),
        ([HARD, CALLED, rf"f(\alpha) = \frac12{PAIRS} - \sum_i \alpha_i"], "verified"),
        ([HARD, CALLED, rf"g(\alpha) = -\frac12{PAIRS}"], "inconclusive"),
        ([HARD, CALLED, rf"q(\alpha) = {PAIRS}"], "verified"),
        ([HARD, HARD_LAGRANGIAN, SOFT, HARD_LAGRANGIAN], "inconclusive"),
        ([SOFT, LAGRANGIAN, SQUARED, LAGRANGIAN], "inconclusive"),
        ([HARD, HARD_LAGRANGIAN, SOFT, HARD_LAGRANGIAN, LAGRANGIAN], "verified"),
        ([HARD, SOFT, HARD_LAGRANGIAN], "verified"),
    ],
)
def test_a_formula_is_judged_as_what_its_place_says_it_is(formulas, verdict):
    assert notes(*formulas).verdict == verdict
