"""The tube and the region are drawn where the hand-worked optimum has them."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from cvxsvm import InputError, plot
from cvxsvm.relatives import SVR, OneClass
from cvxsvm.testing import cases


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def test_the_tube_and_a_slack():
    X, t = [[0], [0], [1], [2], [2]], [0, 0, 9, 4, 4]
    problem = SVR(X, t, C=2, epsilon=0.5, feature_names=["$x_"])  # f = 2x + 1/2
    ax = plot.tube(problem, ax=Figure().subplots())
    for line, b in zip(drawn(ax, "tube"), (0, 1), strict=True):
        assert np.allclose(line.get_ydata(), 2 * line.get_xdata() + b)
    assert np.allclose(drawn(ax, "slacks")[0].get_segments(), [[[1, 9], [1, 3]]])
    assert ax.get_xlabel() == "$x_"
    ax.figure.draw_without_rendering()


def test_the_one_class_boundary():
    ax = plot.region(OneClass([[2, 0], [0, 2], [3, 3]], nu=0.5), ax=Figure().subplots())
    assert np.allclose(drawn(ax, "boundary")[0].get_paths()[0].vertices.sum(axis=1), 2)
    assert drawn(ax, "on_boundary_free")[0].get_xydata().tolist() == [[2, 0], [0, 2]]


@pytest.mark.parametrize("model", ["nu_svr", "nu_svc", "one_class"])
def test_overview_draws_every_row(model):
    for case in cases(model=model, kernels=("linear", "precomputed"), generated=False)[::4]:
        ax = plot.overview(case.problem, ax=Figure().subplots())
        marks = [line for gid in ("rows", "positive", "negative") for line in drawn(ax, gid)]
        assert sum(len(line.get_xdata()) for line in marks) == len(case.problem.X)


def test_the_wrong_picture_is_refused():
    with pytest.raises(InputError, match="an SVR or a NuSVR"):
        plot.tube(OneClass([[1], [2]]))
