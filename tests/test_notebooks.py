"""Each notebook runs afresh as it is stored, and its exercises tell right from wrong."""

import copy
import math
import re
from decimal import Decimal
from fractions import Fraction

import cvxpy as cp
import nbformat
import numpy as np
import pytest
from course import CHECKERS, check, hint_and_solution, solution
from course.reading import number
from course.refresh import FOLDER, run
from hypothesis import given, settings
from hypothesis import strategies as st

from cvxsvm import Candidate, InputError, Problem, solve

NAMES = sorted(path.stem for path in FOLDER.glob("*.ipynb"))
NUMBER = re.compile(r"(-?\d+(?:\.\d*)?(?:e[-+]?\d+)?)")

MOVE_SLIDER = """\
drawn, original = [], plot.classifier
plot.classifier = lambda problem: drawn.append(problem.C)
slider.value = 4
plot.classifier = original
assert drawn == [4]
"""


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def exercises_of(name):
    return [label for label in CHECKERS if label.split(".")[0] == name.split("_")[0]]


def has_picture(cell):
    return any("image/png" in output.get("data", {}) for output in cell.outputs)


def text_of(cell):
    """All that the cell shows, but for its pictures."""
    parts = []
    for output in cell.outputs:
        data = output.get("data", {})
        if "image/png" in data:
            parts.append("[picture]")
        else:
            parts += [output.get("text", ""), *(data[kind] for kind in sorted(data))]
    return "".join(parts)


def words_of(cell):
    return set(re.findall("[A-Za-z_]{2,}", text_of(cell)))


def complaints(notebook):
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    return [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"]


def same_number(a, b):
    if not re.search("[.e]", a + b):
        return int(a) == int(b)
    # Machines differ in a solver's residuals, and so in how the last printed digit rounds.
    longer = Decimal(max(a, b, key=len)).as_tuple()
    last_digit = 10.0**longer.exponent if len(longer.digits) > 1 else 0
    return math.isclose(float(a), float(b), rel_tol=1e-6, abs_tol=max(1e-5, 1.5 * last_digit))


def same_text(stored, fresh):
    """Words, whole numbers and fractions must be equal. Spacing and last digits may differ."""
    old, new = NUMBER.split(stored), NUMBER.split(fresh)
    words = [[re.sub(r"\s", "", part) for part in parts[::2]] for parts in (old, new)]
    return words[0] == words[1] and all(map(same_number, old[1::2], new[1::2]))


@pytest.mark.parametrize(
    "stored, fresh, same",
    [
        ("residual  1e-12  verified", "residual 0 verified", True),
        ("error 2.1e-07", "error 9.3e-07", True),
        ("[0.5556 0.    ]", "[ 0.5555 -0. ]", True),
        ("b = -1.357142857142857", "b = -1.3571428571428572", True),
        ("43.7% of the gap", "43.8% of the gap", True),
        ("b = 0.5556", "b = 0.5559", False),
        ("b = 0.5", "b = 0.6", False),
        ("error 0", "error 2e-03", False),
        ("All 52 cases", "All 53 cases", False),
        ("2/8000000001", "2/8000000002", False),
        ("verified", "refuted", False),
        ("rows 1", "rows 1 2", False),
    ],
)
def test_stale_text_is_told_from_rounding(stored, fresh, same):
    assert same_text(stored, fresh) == same


@pytest.mark.parametrize("name", NAMES)
def test_runs_as_stored_and_its_worked_solutions_are_right(name):
    stored = read(name)
    notebook = copy.deepcopy(stored)
    solved = []
    for label in exercises_of(name):
        (code,) = re.findall(r"```python\n(.*?)```", solution(label).data, flags=re.DOTALL)
        solved.append(nbformat.v4.new_code_cell(f'{code}check("{label}", answer)'))
    slide = [nbformat.v4.new_code_cell(MOVE_SLIDER) for _ in tagged(notebook, "slider")]
    notebook.cells += [*solved, *slide]

    run(notebook)

    assert complaints(notebook) == []
    for cell in solved:
        assert text_of(cell) == "Right!\n", cell.source
    fix = f"Stale output. Run: python notebooks/course/refresh.py notebooks/{name}.ipynb"
    for old, new in zip(code_cells(stored), code_cells(notebook)):
        if old in tagged(stored, "slider"):
            assert has_picture(new)
        elif old in tagged(stored, "numbers-vary"):
            # Rounding chooses among many right answers here, such as witnesses.
            assert words_of(old) == words_of(new), fix
        elif not same_text(text_of(old), text_of(new)):
            assert text_of(old) == text_of(new), fix


@pytest.mark.parametrize("name", NAMES)
def test_is_saved_as_run_from_the_top(name):
    notebook = read(name)
    nbformat.validate(notebook)
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert has_picture(cells[0])
    assert complaints(notebook) == []
    for cell in cells:
        assert cell.outputs or "assert " not in cell.source, "Show what the cell confirmed."
    for link in re.findall(r"\]\((.*?\.ipynb)\)", "".join(c.source for c in notebook.cells)):
        assert (FOLDER / link).is_file()


def test_every_exercise_is_set_with_nothing_given_away():
    cells = [cell for name in NAMES for cell in tagged(read(name), "exercise")]
    assert [cell.source for cell in cells] == [
        f'answer = ...\ncheck("{label}", answer)' for label in CHECKERS
    ]
    assert all(text_of(cell).startswith("Not answered yet") for cell in cells)


def test_a_still_picture_comes_before_the_slider():
    notebook = read("1_hard_to_soft_margin")
    (slider,) = tagged(notebook, "slider")
    cells = code_cells(notebook)
    assert has_picture(cells[cells.index(slider) - 1])


def squared_primal(X, y, C):
    w, b, xi = cp.Variable(X.shape[1], name="α"), cp.Variable(), cp.Variable(len(y))
    cost = cp.sum_squares(w) / 2 + C * cp.sum_squares(xi)
    return cp.Problem(cp.Minimize(cost), [cp.multiply(y, X @ w + b) >= 1 - xi])


def squared_dual_with_a_slip(X, y, C):
    a = cp.Variable(len(y), name="alpha")
    value = cp.sum(a) - cp.sum_squares(X.T @ cp.multiply(y, a)) / 2 - cp.sum_squares(a) / (2 * C)
    return cp.Problem(cp.Maximize(value), [a >= 0, y @ a == 0])


def squared_dual_as_matrices(X, y, C):
    m = len(y)
    P = np.outer(y, y) * (X @ X.T) + np.eye(m) / (2 * C)
    return P, -np.ones(m), -np.eye(m), np.zeros(m), y[None, :], [0]


def exact_solver(problem):
    optimum = solve(problem)
    return Candidate(w=optimum.w, b=optimum.b)


def swaps_the_labels(problem):
    return exact_solver(Problem(problem.X, -problem.y, problem.C))


def ignores_weights(problem):
    return exact_solver(Problem(problem.X, problem.y, problem.C))


def negates_b(problem):
    optimum = solve(problem)
    return Candidate(w=optimum.w, b=-optimum.b)


# A plausible wrong answer, and what it should be told.
WRONG = [
    ("1.1", 0.5, "not enough"),
    ("1.1", 1.501, "more than it needs"),
    ("1.2", [5.9, 3], "becomes w ="),
    ("1.2", [1, 3], "no line separates"),
    ("1.2", [7, 3], "below 7"),
    ("1.3", "1/5", "-3/4: it is misclassified"),
    ("1.3", 100, "margin is 1:"),
    ("1.3", -1, "must be positive"),
    ("2.1", [0, 0, 2, 0, 2], "between 0 and C"),
    ("2.1", [1, 1, 0, 0, 0], "Σ α·y is 2"),
    ("2.1", [1, 0, 0, 0, 1], "only D = 0"),
    ("2.1", "5/9, 0, 8/9, 4/9, 1", "you have 4"),
    ("2.2", 1 / 4, "D = 0"),
    ("3.1", "misclassified", "ξ = 5/2"),
    ("3.1", "on margin", "one of these names"),
    ("3.2", [1 / 3] * 6, "D = 0"),
    ("3.2", [0.5, 0, 0, 0.5, 0, 0], "row 1 has α = 0"),
    ("3.3", 1, "on_margin_free"),
    ("3.3", 0.499, "inside_margin"),
    ("4.1", 100, "λ = 1/20000"),
    ("4.2", 4, "too large"),
    ("4.2", 1.34, "too large"),
    ("4.2", "3/4", "a larger one"),
    ("4.3", 0.05, "a margin moves"),
    ("5.1", 5, "a lower one"),
    ("5.1", 3, "No polynomial"),
    ("5.2", 1, "training errors"),
    ("6.1", squared_primal, "That is the primal"),
    ("6.1", squared_dual_with_a_slip, "where the dual has −(1/(4 C)) Σ α_i²"),
    ("6.2", Problem([[0], [1]], [-1, 1]), "equally many"),
    ("7.1", negates_b, "wrong_intercept"),
    ("7.2", ignores_weights, "weighted rows"),
    ("8.1", 1, "too large"),
    ("8.2", "5/4", "a smaller one"),
    ("8.2", 0.62, "total slack"),
    ("8.3", 6, "1200 errors"),
]
ODDLY_RIGHT = [
    ("1.1", " 3 / 2 "),
    ("1.2", "(13/2, −1)"),
    ("1.3", np.float32(1)),
    ("2.1", np.array([0, 0, 0.75, 0, 0.75])),
    ("2.2", ".125"),
    ("3.1", "on hyperplane"),
    ("3.1", "On the Hyperplane"),
    ("3.2", [1 / 6] * 6),
    ("3.2", (0.2, 0.1, 0.2, 0.1, 0.3, 0.1)),
    ("3.3", "1/2"),
    ("4.1", 1 / (0.01 * 200)),
    ("4.2", 1.33),
    ("4.2", 4 / 3),
    ("4.3", 5e-3),
    ("5.1", "4.0"),
    ("5.2", "30/2"),
    ("6.1", squared_dual_as_matrices),
    ("6.2", Problem([[0, 0], [1, 1], [1, -1]], ["b", "a", "a"], math.inf)),
    ("7.1", swaps_the_labels),
    ("7.2", exact_solver),
    ("8.1", Fraction(2, 4)),
    ("8.2", 0.625),
    ("8.3", 6 / 200),
]


def test_every_checker_is_tried_from_both_sides():
    assert {row[0] for row in WRONG} == {row[0] for row in ODDLY_RIGHT} == set(CHECKERS)


@pytest.mark.parametrize("label, answer, reason", WRONG)
def test_a_wrong_answer_is_told_why_and_gets_the_hint(label, answer, reason, capsys):
    check(label, answer)
    verdict, hint = capsys.readouterr().out.split("\n\nHint: ")
    assert verdict.startswith("Not right yet. ") and reason in verdict
    assert hint.startswith(hint_and_solution(label)[0]) and f'solution("{label}")' in hint


@pytest.mark.parametrize("label, answer", ODDLY_RIGHT)
def test_an_odd_spelling_of_a_right_answer_passes(label, answer, capsys):
    check(label, answer)
    assert capsys.readouterr().out == "Right!\n"


@pytest.mark.parametrize("label", CHECKERS)
def test_nonsense_is_told_what_to_give(label, capsys):
    for answer in ("no idea", None, [], math.nan):
        check(label, answer)
        assert capsys.readouterr().out.startswith("Not right yet. Give ")


def test_an_unknown_exercise_is_refused():
    with pytest.raises(InputError, match="in quotes"):
        solution(1.1)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(-999, 999), st.integers(1, 999))
def test_a_typed_quotient_means_the_fraction(p, q):
    assert number(p / q) == number(f"{p} / {q}") == Fraction(p, q)
