"""Each notebook runs afresh, and its exercises tell a right answer from a wrong one."""

import re
import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

FOLDER = Path(__file__).parent.parent / "notebooks"
BLANK = "answer = ..."

SQUARED_DUAL = """\
def answer(X, y, C):
    alpha = cp.Variable(len(y), name="alpha")
    value = cp.sum(alpha) - cp.sum_squares((y[:, None] * X).T @ alpha) / 2
    value -= cp.sum_squares(alpha) / (4 * C)
    return cp.Problem(cp.Maximize(value), [alpha >= 0, y @ alpha == 0])
"""
FLIPPED = """\
def answer(problem):
    found = smo(problem)
    return Candidate(w=-(found.alpha * problem.y) @ problem.X, b=-found.b)
"""
WEIGHTED = """\
def room(problem, alpha):
    positive, C = problem.y > 0, problem.costs
    return np.where(positive, C - alpha, alpha), np.where(positive, alpha, C - alpha)
answer = smo
"""

# A wrong and a right answer to each exercise. Those of several lines set `answer` themselves.
ANSWERS = {
    "1_hard_to_soft_margin": [("0.5", "1.5"), ("[1, 3]", "[6.5, 1]"), ("100", "1")],
    "2_lagrangian_and_dual": [("[0, 0, 2, 0, 2]", "[0, 0, 1, 0, 1]"), ("1 / 4", "Fraction(1, 8)")],
    "3_kkt_categories": [
        ("'misclassified'", "'on_hyperplane'"),
        ("[Fraction(1, 3)] * 6", "[Fraction(1, 6)] * 6"),
        ("1", "0.5"),
    ],
    "4_hinge_loss": [("100", "0.5"), ("4", "1.333"), ("0.05", "0.005")],
    "5_kernels": [("5", "4"), ("1", "15")],
    "6_check_your_derivation": [
        ("dual", SQUARED_DUAL),
        ("Problem([[0], [1]], [-1, 1])", "Problem([[0, 0], [1, 1], [1, -1]], [-1, 1, 1], 8)"),
    ],
    "7_test_your_solver": [("smo", FLIPPED), ("smo", WEIGHTED)],
}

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


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs)


def complaints(notebook):
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    return [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"]


def answered(exercise, answer):
    assert exercise.source.count(BLANK) == 1
    code = answer if "\n" in answer else f"answer = {answer}"
    return nbformat.v4.new_code_cell(exercise.source.replace(BLANK, code))


def run(notebook, folder):
    manager = AsyncKernelManager()
    # A kernel named python3 may belong to another environment.
    manager.kernel_spec.argv = [sys.executable, "-m", "ipykernel", "-f", "{connection_file}"]
    resources = {"metadata": {"path": folder}}
    client = NotebookClient(notebook, km=manager, timeout=180, resources=resources)
    # nbclient's stand-in for a widget writes to the socket that it is waiting on, and can then
    # miss the kernel's reply for good. Without it, a widget's output lands in its cell.
    client.comm_open_handlers.clear()
    client.execute(cleanup_kc=True)


def test_every_notebook_is_listed():
    assert sorted(path.stem for path in FOLDER.glob("*.ipynb")) == list(ANSWERS)


@pytest.mark.parametrize("name", ANSWERS)
def test_runs_and_judges_answers(name, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # it would stop pictures from showing inline
    notebook = read(name)
    exercises = tagged(notebook, "exercise")
    assert len(exercises) == len(ANSWERS[name])
    wrong = [answered(cell, answer) for cell, (answer, _) in zip(exercises, ANSWERS[name])]
    right = [answered(cell, answer) for cell, (_, answer) in zip(exercises, ANSWERS[name])]
    nonsense = [answered(cell, "'no idea'") for cell in exercises]
    slide = [nbformat.v4.new_code_cell(MOVE_SLIDER) for _ in tagged(notebook, "slider")]
    notebook.cells += [*wrong, *nonsense, *right, *slide]

    run(notebook, tmp_path)

    assert complaints(notebook) == []
    assert "image/png" in code_cells(notebook)[0].outputs[0].data
    for cell in tagged(notebook, "slider"):
        assert any("image/png" in output.get("data", {}) for output in cell.outputs)
    for cell in exercises:
        assert printed(cell).startswith("Not answered yet")
    for cell in wrong:
        assert printed(cell).startswith("Not right yet. "), cell.source
    for cell in nonsense:
        assert printed(cell).startswith("Not right yet"), cell.source
    for cell in right:
        assert printed(cell) == "Right!\n", cell.source


@pytest.mark.parametrize("name", ANSWERS)
def test_is_saved_as_run_from_the_top(name):
    notebook = read(name)
    nbformat.validate(notebook)
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert "image/png" in cells[0].outputs[0].data
    assert complaints(notebook) == []
    for link in re.findall(r"\]\((.*?\.ipynb)\)", "".join(c.source for c in notebook.cells)):
        assert (FOLDER / link).is_file()


def test_a_still_picture_comes_before_the_slider():
    notebook = read("1_hard_to_soft_margin")
    (slider,) = tagged(notebook, "slider")
    cells = code_cells(notebook)
    assert "image/png" in cells[cells.index(slider) - 1].outputs[0].data
