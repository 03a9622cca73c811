"""The figures can be remade, and they show what their titles say."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from cvxsvm import Category

FOLDER = Path(__file__).parent.parent / "figures"


@pytest.fixture(scope="module")
def make():
    return runpy.run_path(str(FOLDER / "make.py"))


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def test_one_command_remakes_the_committed_files(tmp_path):
    target = tmp_path / "new folder"
    subprocess.run([sys.executable, FOLDER / "make.py", target], cwd=tmp_path, check=True)
    names = sorted(path.name for path in target.iterdir())
    assert names == sorted(path.name for path in FOLDER.glob("*.png")) and len(names) == 7
    for name in names:
        # Fonts differ between versions of matplotlib, so only the mean colour is compared.
        new, old = imread(target / name), imread(FOLDER / name)
        assert new.shape == old.shape and new.std() > 0.02
        assert new.mean(axis=(0, 1)) == pytest.approx(old.mean(axis=(0, 1)), abs=0.02)


def test_the_outlier_tilts_only_the_hard_margin(make):
    clean, hard, soft = (
        drawn(ax, "boundary")[0].get_paths()[0].vertices[:, 0] for ax in make["outlier"]().axes
    )
    assert clean == pytest.approx(4) and soft == pytest.approx(4)
    assert np.ptp(hard) > 10


def test_all_seven_categories_show(make):
    left, right = make["seven_categories"]().axes
    for category in list(Category)[1:7]:
        assert drawn(left, category.value) and drawn(right, category.value)
    assert any("outside margin (2)" in text.get_text() for text in left.get_legend().get_texts())


def test_four_formulations_mark_one_line(make):
    (ax,) = make["four_formulations"]().axes
    marks = [line.get_xydata() for line in drawn(ax, "program")]
    assert all(line.get_marker() == "None" for line in drawn(ax, "program"))  # only data has marks
    assert len(marks) == 4
    assert np.linalg.matrix_rank(np.vstack(marks) - marks[0][0], tol=1e-5) == 1


def test_the_slack_ends_at_the_marked_C(make):
    curve, threshold = make["soft_meets_hard"]().axes[0].lines
    C, slack = curve.get_data()
    assert list(np.equal(slack, 0)) == list(np.greater_equal(C, threshold.get_xdata()[0]))
    assert min(slack) == 0 < max(slack)
