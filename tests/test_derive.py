import html
import inspect
import math
import re
from fractions import Fraction

import cvxpy as cp
import numpy as np
import primals
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import MathTextParser

from cvxsvm import InputError, derive, solve_exactly, theorem
from cvxsvm.symbolic.builders import Builder
from cvxsvm.symbolic.derive import one_program
from cvxsvm.symbolic.formula import D, M
from cvxsvm.symbolic.generalising import read_builder
from cvxsvm.symbolic.numeric import evaluate

DOUBLE_SUM = "Σ_i Σ_j α_i α_j y_i y_j ⟨x_i, x_j⟩"
TWO_BOXES = "0 ≤ α_i ≤ C_pos where y_i = 1,  0 ≤ α_i ≤ C_neg where y_i = −1,  Σ α_i y_i = 0"
# The duals as textbooks give them.
DUALS = {
    "hard_margin": (f"Σ α_i − ½ {DOUBLE_SUM}", "α_i ≥ 0,  Σ α_i y_i = 0"),
    "soft_margin": (f"Σ α_i − ½ {DOUBLE_SUM}", "0 ≤ α_i ≤ C,  Σ α_i y_i = 0"),
    "weighted": (f"Σ α_i − ½ {DOUBLE_SUM}", "0 ≤ α_i ≤ C s_i,  Σ α_i y_i = 0"),
    "hinge": (f"Σ α_i − (1/(2 λ)) {DOUBLE_SUM}", "0 ≤ α_i ≤ 1/m,  Σ α_i y_i = 0"),
    "squared_slack": (f"Σ α_i − ½ {DOUBLE_SUM} − (1/(4 C)) Σ α_i²/s_i", "α_i ≥ 0,  Σ α_i y_i = 0"),
    "least_squares": (f"Σ α_i − ½ {DOUBLE_SUM} − (1/(2 γ)) Σ α_i²", "Σ α_i y_i = 0"),
    "l1_norm": ("Σ α_i", "−1 ≤ Σ_i α_i y_i x_ik ≤ 1,  0 ≤ α_i ≤ C,  Σ α_i y_i = 0"),
    "nu_svc": (f"−½ {DOUBLE_SUM}", "0 ≤ α_i ≤ 1/m,  Σ α_i ≥ ν,  Σ α_i y_i = 0"),
    "one_class": ("−½ Σ_i Σ_j α_i α_j ⟨x_i, x_j⟩", "0 ≤ α_i ≤ 1/(m ν),  Σ α_i = 1"),
    "svr": (
        "−ε Σ (α_i + α*_i) + Σ t_i (α_i − α*_i) − ½ Σ_i Σ_j (α_i − α*_i)(α_j − α*_j) ⟨x_i, x_j⟩",
        "0 ≤ α_i ≤ C,  0 ≤ α*_i ≤ C,  Σ (α_i − α*_i) = 0",
    ),
    "lasso": ("Σ α_i t_i − ½ Σ α_i²", "−λ ≤ Σ_i α_i x_ik ≤ λ,  Σ α_i = 0"),
    "sphere": ("Σ α_i ‖x_i‖² − Σ_i Σ_j α_i α_j ⟨x_i, x_j⟩", "0 ≤ α_i ≤ C,  Σ α_i = 1"),
    "two_costs": (f"Σ α_i − ½ {DOUBLE_SUM}", TWO_BOXES),
    "two_hinges": (f"Σ α_i − ½ {DOUBLE_SUM}", TWO_BOXES),
    "kernel_primal": ("Σ α_i − ½ Σ_i Σ_j α_i α_j y_i y_j K_ij", "0 ≤ α_i ≤ C,  Σ α_i y_i = 0"),
}


@pytest.mark.quick
@pytest.mark.parametrize("name", DUALS)
def test_the_dual_is_the_textbooks(name):
    expected = "The dual\n  maximise  {}\n  subject to  {}".format(*DUALS[name])
    assert expected in str(derive(getattr(primals, name)))


def test_every_step_is_shown():
    derivation = derive(primals.soft_margin)
    for line in (
        "L = ½‖w‖² + C Σ ξ_i − Σ α_i (y_i (⟨w, x_i⟩ + b) − 1 + ξ_i) − Σ r_i ξ_i",
        "∂L/∂w = w − Σ α_i y_i x_i = 0,  so  w = Σ α_i y_i x_i",
        "∂L/∂ξ_i = C − α_i − r_i = 0",
        "r_i = C − α_i ≥ 0,  so  α_i ≤ C",
        "α_i (y_i (⟨w, x_i⟩ + b) − 1 + ξ_i) = 0",
    ):
        assert line in str(derivation)
    assert r"\frac{1}{2} \lVert w \rVert^{2} + C \sum_{i} \xi_{i}" in derivation.latex()
    assert derivation.latex().startswith(r"\begin{flalign*}")  # needs no math mode around it
    rows = [line.rstrip(" &\\") for line in derivation.latex().splitlines() if line.startswith("&")]
    assert len(rows) > 10 and all(row in derivation._repr_latex_() for row in rows)
    assert html.escape(rows[1]) in derivation._repr_html_()


def test_a_name_is_never_a_latex_command():
    def primal(X):
        w = cp.Variable(X.shape[1], name=r"$\input{a}%_#")
        return cp.Problem(cp.Minimize(cp.sum_squares(w)), [X @ w >= 1])

    latex = derive(primal).latex()
    assert r"\input" not in latex and not re.search(r"(?<!\\)[$%#]", latex)


def small_data(builder, seed):
    """Whole numbers and powers of two, so that the builders' own floats are exact."""
    rng = np.random.default_rng(seed)
    m, d = rng.choice([2, 4, 8]), rng.integers(1, 4)
    X = rng.integers(-2, 4, (m, d)).astype(float)
    y = np.array([1.0, -1.0, *rng.choice([1, -1], m - 2)])
    arrays = {"X": X, "K": X @ X.T, "y": y, "t": rng.integers(-3, 4, m) * 1.0}
    arrays["s"] = rng.choice([0.5, 1, 2], m)
    names = inspect.signature(builder).parameters
    return [arrays.get(name, rng.choice([0.125, 0.5, 2.0])) for name in names]


@pytest.mark.parametrize("model", primals.MODELS)
def test_a_derived_dual_has_its_primals_exact_value(model):
    dual = derive(model).dual

    @settings(max_examples=8)
    @given(st.integers(0, 10**6))
    def check(seed):
        data = small_data(model, seed)
        ours, theirs = solve_exactly(model(*data)), solve_exactly(dual(*data))
        assert ours.value == theirs.value
        assert "unbounded" not in (ours.status, theirs.status) or ours.status != theirs.status
        assert dual(*data).is_dcp()

    check()


@pytest.mark.parametrize(
    "name", ["sphere", "widest_margin", "in_a_ball", "universum", "two_kernels", "quartic"]
)
def test_a_derived_dual_has_its_primals_value_in_floats(name):
    model, rng = getattr(primals, name), np.random.default_rng(0)
    y, noise = np.resize([1.0, -1, 1], 8), rng.normal(size=(8, 2))
    arrays = {"X": noise / 3 + y[:, None] / 2, "y": y, "U": noise[:5], "K": np.eye(8)}
    data = [arrays.get(name, 0.4) for name in inspect.signature(model).parameters]
    dual = derive(model, {"U": "more_points"} if name == "universum" else None).dual
    assert dual(*data).solve("CLARABEL") == pytest.approx(model(*data).solve("CLARABEL"), rel=1e-6)


def test_it_is_printed_as_a_book_would():
    def scaled_slack(X, y, C, tau):
        (w, b), xi = primals.classifier(X), cp.Variable(len(y), name="xi")
        cost = cp.sum_squares(w) / 2 + b**2 / 2 + C * tau * cp.sum(xi)
        return cp.Problem(cp.Minimize(cost), [cp.multiply(y, X @ w + b) >= 1 - tau * xi, xi >= 0])

    assert "− ½ (Σ α_i y_i)²\n  subject to  0 ≤ α_i ≤ C\n" in str(derive(scaled_slack))
    assert (
        "− ½ Σ_i Σ_j (α_i − α*_i)(α_j − α*_j)" in str(derive(primals.svr_loss)).split("dual\n")[1]
    )
    assert "R + ξ_i ≥ ‖x_i − c‖²" in str(derive(primals.sphere))
    assert "β₀" in str(derive(primals.lasso)) and r"\beta_{0}" in derive(primals.lasso).latex()


def test_a_long_formula_is_broken_between_its_terms():
    derivation = derive(primals.svr)
    for latex in (derivation.latex(), html.unescape(derivation._repr_html_())):
        first, second = (
            row for row in latex.splitlines() if r"_{i} \left(\epsilon" in row and "sum" in row
        )
        assert second.startswith(r"& \qquad {} - \sum_{i} \alpha^{*}_{i} \left(")
        assert first.count(r"\left") == first.count(r"\right")


@pytest.mark.parametrize("name", ["svr", "two_hinges", "sphere", "two_kernels", "theorem"])
def test_typeset_lines_fit_a_window_of_1280_pixels(name):
    """Measured by Matplotlib's TeX engine. JupyterLab's side panel and prompts leave 860."""
    result = theorem() if name == "theorem" else derive(getattr(primals, name))
    rows = re.findall(r"(?m)^& (.*?)(?: \\\\)?$", html.unescape(result._repr_html_()))
    spelled = {r"\\[lr]Vert": r"\\Vert", r"\\([lg])e\b": r"\\\1eq", r"\\tfrac12": r"\\frac{1}{2}"}
    widths = []
    for row in rows:
        for theirs, ours in spelled.items():
            row = re.sub(theirs, ours, row)
        widths.append(MathTextParser("path").parse(f"${row}$", prop=FontProperties(size=16)).width)
    assert 300 < max(widths) < 860


def test_symbols_say_what_a_name_is():
    assert "for any real y and any λ > 0" in str(
        derive(lambda X, y, lam: primals.ridge(X, y, lam), {"y": "reals"})
    )
    for symbols, words in [({"y": "real"}, "The kinds are"), ({"z": "reals"}, "takes X, y, C")]:
        with pytest.raises(InputError, match=words):
            derive(primals.soft_margin, symbols)


def test_one_over_m_is_not_rounded():
    X, y = np.array([[0.0], [1], [3]]), np.array([1, -1, 1])
    assert solve_exactly(derive(primals.hinge).dual(X, y, 2)).value == Fraction(2, 3)


EXPRESSIONS = [
    lambda X, y, s, C, w, a, b: cp.sum(cp.multiply(y, X @ w + b)) / len(y),
    lambda X, y, s, C, w, a, b: cp.sum_squares((y[:, None] * X).T @ a) / (2 * C),
    lambda X, y, s, C, w, a, b: a @ (np.outer(y, y) * (X @ X.T) + np.eye(len(y)) / C) @ a,
    lambda X, y, s, C, w, a, b: cp.square(y @ a - b) + (1 / s) @ cp.square(a - 1),
    lambda X, y, s, C, w, a, b: X.mean(axis=0) @ w * b + np.dot(y, s) * cp.mean(w),
    lambda X, y, s, C, w, a, b: cp.sum(cp.multiply(a[:, None], X), axis=0) @ w,
    lambda X, y, s, C, w, a, b: cp.sum(cp.multiply(cp.outer(a, a), X.dot(X.T) ** 2)),
    lambda X, y, s, C, w, a, b: np.diag(X @ X.T) @ cp.diag(a) @ ((1 + y) / 2) * X.shape[1],
    lambda X, y, s, C, w, a, b: cp.sum(a + b + 1) * C**2 - cp.norm(X @ w - s) ** 2,
]


def variables(X):
    return cp.Variable(X.shape[1], name="w"), cp.Variable(len(X), name="a"), cp.Variable(name="b")


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_a_formula_has_cvxpys_value(expression):
    def builder(X, y, s, C):
        return cp.Problem(cp.Minimize(expression(X, y, s, C, *variables(X))))

    read = Builder.by_name(builder, None, one_program)
    symbols, program = read.symbols, read_builder(read)

    @settings(max_examples=10)
    @given(st.integers(2, 9), st.integers(2, 9), st.integers(0, 1000))
    def check(m, d, seed):
        rng = np.random.default_rng(seed)
        data = rng.normal(size=(m, d)), rng.choice([-1.0, 1], m), rng.random(m), rng.random() * 9
        built = builder(*data)
        values = dict(zip(symbols, data)) | {M: m, D: d}
        for symbol in program.variables:
            variable = built.var_dict[symbol.name]
            values[symbol] = variable.value = rng.normal(size=variable.shape)
        assert evaluate(program.objective, values) == pytest.approx(built.objective.value)

    check()


def minimising(expression, *constraints):
    def builder(X, y, C):
        w, _, b = variables(X)
        objective = cp.Minimize(cp.sum_squares(w) + expression(X, y, C, w, b))
        return cp.Problem(objective, [constraint(X, y, C, w, b) for constraint in constraints])

    return builder


@pytest.mark.quick
@pytest.mark.parametrize(
    ("builder", "words"),
    [
        (minimising(lambda X, y, C, w, b: -cp.sum(cp.pos(X @ w))), "shown convex"),
        (minimising(lambda X, y, C, w, b: y @ cp.abs(X @ w)), "shown convex"),
        (minimising(lambda X, y, C, w, b: b * cp.norm1(w)), "shown convex"),
        (minimising(lambda X, y, C, w, b: cp.square(cp.pos(b) - 1)), "shown convex"),
        (minimising(lambda X, y, C, w, b: cp.square(cp.maximum(b, -1))), "shown convex"),
        (minimising(lambda *_: 0, lambda X, y, C, w, b: cp.abs(b) >= 1), "shown convex"),
        (minimising(lambda *_: 0, lambda X, y, C, w, b: cp.pos(b) == 1), "shown convex"),
        (minimising(lambda X, y, C, w, b: -(b**2)), "wrong sign"),
        (minimising(lambda X, y, C, w, b: (1 - C) * cp.pos(b)), "1 - tau can be negative"),
        (minimising(lambda X, y, C, w, b: cp.sum(cp.logistic(X @ w))), "logistic"),
        (minimising(lambda X, y, C, w, b: cp.norm(w)), "not squared"),
        (minimising(lambda X, y, C, w, b: w[0]), "entries"),
        (minimising(lambda X, y, C, w, b: y[0] * b), "entries"),
        (minimising(lambda X, y, C, w, b: min(C, 100) * b), "compares"),
        (minimising(lambda X, y, C, w, b: np.minimum(C, 100) * b), "minimum"),
        (minimising(lambda X, y, C, w, b: math.sqrt(C) * b), "not one formula"),
        (minimising(lambda X, y, C, w, b: min(float(C), 100) * b), "not one formula"),
        (minimising(lambda X, y, C, w, b: max(float(C), 0.001) * b), "not one formula"),
        (minimising(lambda X, y, C, w, b: b / (len(y) - 1)), "not one formula"),
        (minimising(lambda X, y, C, w, b: b * (len(y) // 2)), "not one formula"),
        (minimising(lambda X, y, C, w, b: np.arange(len(y)) @ X @ w), "not made from the data"),
        (minimising(lambda *_: 0, lambda X, y, C, w, b: cp.sum_squares(w) >= 1), "shown convex"),
        (minimising(lambda *_: 0, lambda X, y, C, w, b: b**2 == 1), "neither linear"),
        (minimising(lambda X, y, C, w, b: cp.huber(b)), "huber, which has no formula here. A loss"),
        (minimising(lambda X, y, C, w, b: cp.Parameter(name="p") * b), "p has no value"),
        (minimising(lambda X, y, C, w, b: b * (len(y) < 1000)), "2,500 rows"),
        (minimising(lambda X, y, C, w, b: cp.sum(np.asarray(X).clip(-1e6, 1e6) @ w)), "an outlier"),
        (lambda X, data: undefined, "NameError: name 'undefined' is not defined$"),  # noqa: F821
        (lambda X, Y: primals.widest_margin(X, Y), "one number or a vector for Y"),
        (lambda x, y: x.shape[1], 'symbols={"x": "points"}'),
        (lambda X, y: None, "NoneType"),
    ],
)
def test_what_cannot_be_read_is_said(builder, words):
    with pytest.raises(InputError, match=words):
        derive(builder)


def test_the_dual_checks_what_the_derivation_assumed():
    dual, X = derive(primals.soft_margin).dual, np.eye(2)
    for data, words in [
        ((X, [0, 1], 1), "only 1 and -1"),
        ((X, [1, -1], 0), "positive"),
        ((X, [1, -1, 1], 1), "m = 2"),
        ((X, [1, -1]), "C"),
    ]:
        with pytest.raises(InputError, match=words):
            dual(*data)


def test_the_rows_of_one_class_get_plain_bounds():
    def one_sided(X, y, C):
        (w, b), xi = primals.classifier(X), cp.Variable(len(y), name="xi")
        margins = cp.multiply(y, X @ w + b) >= 1 - cp.multiply(y < 0, xi)
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi)), [margins, xi >= 0])

    constraints = str(derive(one_sided)).split("The dual\n")[1]
    assert "α_i ≤ C where y_i = −1" in constraints and "2 C" not in constraints
    assert "where y_i = 1" not in constraints
