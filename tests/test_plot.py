"""What the plot functions draw, read back from the axes."""

import io
import math
import subprocess
import sys

import matplotlib
import matplotlib.style
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from cvxsvm import RBF, InputError, Polynomial, Precomputed, Problem, examples, plot, solve
from cvxsvm.models.kkt import Category
from cvxsvm.models.one_class import RegionCategory
from cvxsvm.models.regression import TubeCategory
from cvxsvm.plot import style

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

SEVEN = Problem(*examples.seven_categories(), C="1/4")
X, Y = examples.gaussians(24)
X5, Y5 = examples.gaussians(60, d=5, gap=1)
LINE = Problem([[0], [1], [3.5], [4], [5]], [-1, -1, -1, 1, 1])


def draw(function, *arguments, **options):
    ax = Figure(figsize=(8, 5), layout="constrained").subplots()
    assert function(*arguments, ax=ax, **options) is ax
    return ax


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def places(ax, gid):
    return np.vstack([line.get_xydata() for line in drawn(ax, gid)])


def contour(ax, gid):
    return np.vstack([path.vertices for path in drawn(ax, gid)[0].get_paths()])


def legend(owner):
    box = owner.legends[0] if isinstance(owner, Figure) else owner.get_legend()
    return [text.get_text() for text in box.get_texts()]


def assert_tidy(ax):
    """Once laid out, the points are in view and the legend is beside them, inside the figure."""
    ax.figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert ax.bbox.x1 <= box.x0 and box.x1 <= ax.figure.bbox.x1
    assert ax.yaxis.label.get_window_extent().x0 >= 0
    assert box.y0 >= 0 and box.y1 <= ax.figure.bbox.y1
    for gid in ("positive", "negative"):
        assert all(ax.bbox.contains(*p) for p in ax.transData.transform(places(ax, gid)))


def test_classifier_draws_the_optimum():
    ax, optimum = draw(plot.classifier, SEVEN), solve(SEVEN)
    assert contour(ax, "boundary")[:, 0] == pytest.approx(4)
    assert set(contour(ax, "margins")[:, 0].round(9)) == {2, 6}
    assert places(ax, "positive").tolist() == SEVEN.X[SEVEN.y > 0].tolist()
    for category in set(optimum.categories) - {"outside_margin"}:
        rows = [c == category for c in optimum.categories]
        assert places(ax, category).tolist() == SEVEN.X[rows].tolist()
    slacks = [segment.tolist() for segment in drawn(ax, "slacks")[0].get_segments()]
    assert slacks == [[[5, 3], [6, 3]], [[4, 4], [2, 4]], [[1, 5], [6, 5]]]
    assert ax.get_aspect() == 1
    assert_tidy(ax)


def test_each_class_and_category_has_its_own_shape():
    assert len({mark.shape for mark in style.CLASSES.values()}) == 2
    for categories in (Category, TubeCategory, RegionCategory):
        shapes = [style.OUTLINES[c].shape for c in categories if c in style.OUTLINES]
        assert len(set(shapes)) == len(categories) - 1  # Only rows with α = 0 to spare have none.


@pytest.mark.parametrize("kernel", [RBF(1), Polynomial(2, 1, 1)])
def test_a_curved_boundary_is_where_f_is_zero(kernel):
    optimum = solve(Problem(X, Y, kernel=kernel))
    ax = draw(plot.classifier, optimum)
    for gid, level in (("boundary", 0), ("margins", 1)):
        near = contour(ax, gid)[np.abs(contour(ax, gid)).max(axis=1) < 2.5]
        assert len(near) > 20
        assert np.abs(optimum.sketch(near)) == pytest.approx(level, abs=0.01)


def test_one_feature():
    ax = draw(plot.classifier, LINE)
    assert places(ax, "boundary")[:, 0] == pytest.approx(3)
    assert sorted(set(places(ax, "margins")[:, 0].round(9))) == [1, 5]
    slacks = [segment.tolist() for segment in drawn(ax, "slacks")[0].get_segments()]
    assert slacks == [[[3.5, -1], [3.5, 0.25]], [[4, 1], [4, 0.5]]]


@pytest.mark.parametrize("data", [examples.xor(), ([[1], [0], [2]], [-1, 1, 1])])
def test_zero_w_has_no_boundary(data):
    ax = draw(plot.classifier, Problem(*data))
    assert "w = 0" in ax.get_title() and not drawn(ax, "boundary")


def test_unequal_axes_say_so():
    ax = draw(plot.classifier, Problem(X * [1, 1000], Y), equal=False)
    assert ax.get_aspect() == "auto" and "distorted" in ax.get_title()


def test_features_of_unlike_scale_name_the_fix():
    assert "equal=False" in draw(plot.classifier, Problem(X * [1, 1000], Y)).get_title()
    assert "equal=False" not in draw(plot.classifier, Problem(X, Y)).get_title()


@pytest.mark.parametrize("kernel", [{}, {"kernel": Polynomial(1, 1, 0)}])
@pytest.mark.parametrize("C", [0.003, 0.01, 0.02, 0.05])
def test_the_title_says_when_the_boundary_is_out_of_view(C, kernel):
    optimum = solve(Problem(X, Y, C, **kernel))
    ax = draw(plot.classifier, optimum)
    ax.figure.draw_without_rendering()
    f = optimum.decision_function(ax.viewLim.corners())
    in_view = f.min() < 0 < f.max()
    assert ("view" not in ax.get_title()) == in_view


def test_points_can_be_numbered():
    problem = Problem([[0, 0], [2, 1], [0, 0]], [-1, 1, -1])
    for function in (plot.classifier, plot.data):
        labels = drawn(draw(function, problem, numbers=True), "number")
        assert {label.get_text(): label.xy for label in labels} == {"0, 2": (0, 0), "1": (2, 1)}
    assert len(drawn(draw(plot.alpha_vs_margin, SEVEN, numbers=True), "number")) >= 7
    assert not drawn(draw(plot.classifier, problem), "number")


def test_the_arrow_for_w_spans_half_the_margin():
    (arrow,) = drawn(draw(plot.classifier, SEVEN, show_w=True), "w")
    assert arrow.xyann == pytest.approx((4, 2.5)) and arrow.xy == pytest.approx((6, 2.5))
    far = solve(Problem(X, Y, 0.001))
    (arrow,) = drawn(draw(plot.classifier, far, show_w=True), "w")
    ratios = np.subtract(arrow.xy, arrow.xyann) / far.w
    assert ratios[0] == pytest.approx(ratios[1]) and ratios[0] > 0


@pytest.mark.parametrize("function", [plot.classifier, plot.alpha_vs_margin, plot.overview])
def test_outlines_can_be_left_out(function):
    ax = draw(function, SEVEN, outlines=False)
    assert not drawn(ax, "misclassified") and "α" not in "".join(legend(ax))
    assert len(places(ax, "positive")) == 5


def test_rows_that_are_only_sometimes_support_vectors_are_marked():
    ax = draw(plot.classifier, Problem([[0, 0], [2, 1], [2, -1], [2, 0], [5, 0]], [0, 1, 1, 1, 1]))
    assert places(ax, "sometimes").tolist() == [[2, 1], [2, -1], [2, 0]]
    words = "\n".join(legend(ax))
    assert "always a support vector (1)" in words and "never a support vector (1)" in words
    assert_tidy(ax)


def test_a_hard_margin_has_no_C_in_its_legend():
    ax = draw(plot.classifier, Problem(*examples.three_points(), C=math.inf))
    assert "C" not in "".join(legend(ax)) and "α > 0" in "".join(legend(ax))


def test_nothing_is_black_under_a_dark_style():
    with matplotlib.style.context("dark_background"):
        plane = draw(plot.classifier, SEVEN)
        others = [draw(plot.classifier, LINE), draw(plot.witness, SEVEN), draw(plot.losses)]
    assert to_hex(drawn(plane, "boundary")[0].get_edgecolor()[0]) == "#ffffff"
    for ax in [plane, *others]:
        for line in [*ax.lines, *ax.get_legend().get_lines()]:
            assert style.BLACK not in (to_hex(line.get_color()), to_hex(line.get_markeredgecolor()))


@pytest.mark.parametrize("far", [3, 90])
def test_the_alpha_plot_has_one_line_and_names_its_scale(far):
    ax = draw(plot.alpha_vs_margin, Problem([[0], [1], [2], [far]], [0, 0, 1, 1], C=9))
    assert [line.get_gid() for line in ax.lines if line.get_linestyle() == "-"] == ["allowed"]
    assert ("logarithmic" in ax.get_xlabel()) == (ax.get_xscale() != "linear") == (far == 90)


def test_shared_axes_stay_equal():
    figure = Figure()
    for ax in figure.subplots(1, 2, sharex=True, sharey=True):
        plot.classifier(SEVEN, ax=ax)
    figure.draw_without_rendering()
    across, up = np.diff(ax.transData.transform([[0, 0], [1, 1]]), axis=0)[0]
    assert across == pytest.approx(up)


@pytest.mark.parametrize("function", [plot.witness, plot.classifier, plot.overview])
def test_the_common_point_is_in_both_hulls(function):
    ax = draw(function, Problem(X, Y, math.inf))
    (common,), hulls = places(ax, "common"), drawn(ax, "hull")
    assert len(hulls) == 2
    for hull, sign in zip(hulls, (1, -1)):
        assert hull.get_path().contains_point(common, radius=1e-9)
        assert hull.get_path().contains_points(X[sign == Y], radius=1e-9).all()


def test_a_row_of_weight_zero_is_in_no_hull():
    points, labels = examples.xor()
    problem = Problem([*points, [9, 0]], [*labels, 1], sample_weight=[1, 1, 1, 1, 0])
    ax = draw(plot.witness, problem)
    assert max(hull.get_xy().max() for hull in drawn(ax, "hull")) == 1
    assert places(ax, "common").tolist() == [[0, 0]]


def test_with_no_intercept_one_hull_holds_the_origin():
    ax = draw(plot.witness, Problem(*examples.three_points(), intercept="none"))
    (hull,) = drawn(ax, "hull")
    assert {*map(tuple, hull.get_xy())} == {(3, 3), (4, 3), (-1, -1)}
    assert places(ax, "common").tolist() == [[0, 0]]


def test_under_a_kernel_no_hull_is_drawn_in_the_plane():
    ax = draw(plot.witness, Problem([[1, 2], [-1, -2], [5, 0]], [1, -1, 1], kernel=Polynomial(2)))
    assert "feature space" in ax.get_title() and not drawn(ax, "hull")
    assert places(ax, "weighted").tolist() == [[1, 2], [-1, -2]]


def test_in_many_dimensions_the_witness_is_its_weights():
    ax = draw(plot.witness, Problem(X5, Y5))
    rows = np.array([int(label.get_text()) for label in ax.get_xticklabels()])
    means = [u @ X5[rows[at.astype(int)]] for at, u in (line.get_data() for line in ax.lines)]
    assert means[0] == pytest.approx(means[1])
    assert places(ax, "positive")[:, 1].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "options",
    [{}, {"loss": "squared_hinge"}, {"sample_weight": 1 + np.arange(60) % 3}, {"C": "1/8"}],
)
def test_every_alpha_lies_on_the_allowed_curve(options):
    ax = draw(plot.alpha_vs_margin, Problem(X5, Y5, **options))
    margin, alpha = np.vstack([places(ax, "positive"), places(ax, "negative")]).T
    curve, off_the_wall = places(ax, "allowed"), margin != 1
    assert len(margin) == 60
    assert alpha[off_the_wall] == pytest.approx(np.interp(margin[off_the_wall], *curve.T))


@pytest.mark.parametrize("kernel", [{}, {"kernel": Polynomial(1, 1, 0)}])
def test_sweep_draws_slack_and_norm(kernel):
    ax = draw(plot.sweep, Problem(*examples.three_points(), **kernel), [1, "1/8", 0.25])
    slack, norm = (side.lines[0].get_xydata() for side in ax.figure.axes)
    assert slack.tolist() == [[1 / 8, 1], [1 / 4, 0], [1, 0]]
    assert norm[:, 1] ** 2 == pytest.approx([1 / 8, 1 / 2, 1 / 2])


def test_the_default_sweep_follows_the_scale():
    plain, scaled = (draw(plot.sweep, Problem(X * t, Y)).lines[0].get_ydata() for t in (1, 1e9))
    assert scaled == pytest.approx(plain) and plain[0] > 2 * plain[-1]


def test_losses():
    ax = draw(plot.losses)
    for gid, expected in (
        ("zero_one", [1, 0, 0]),
        ("hinge", [2, 0.5, 0]),
        ("squared_hinge", [4, 0.25, 0]),
    ):
        assert np.interp([-1, 0.5, 2], *places(ax, gid).T) == pytest.approx(expected)
    assert not drawn(draw(plot.losses, squared=False), "squared_hinge")


def test_data_in_a_tilted_plane_keeps_its_distances():
    ax = draw(plot.data, Problem(X @ [[0.6, 0.8, 0], [0, 0, 1]], Y))
    found, given = (np.diff(p, axis=0) for p in (places(ax, "positive"), X[Y > 0]))
    assert np.hypot(*found.T) == pytest.approx(np.hypot(*given.T))


VIEWS = {
    "far away": (Problem(X + 1e9, Y), "boundary"),
    "huge": (Problem(X * 1e9, Y), "boundary"),
    "tiny": (Problem(X * 1e-9, Y, 1e18), "boundary"),
    "tiny, no boundary near": (Problem(X * 1e-9, Y), "slacks"),
    "far away, RBF": (Problem(X + 1e9, Y, kernel=RBF(1)), "boundary"),
    "far away, one feature": (Problem(X[:, :1] + 1e9, Y), "f"),
    "far away, overlapping": (Problem(X + 1e9, Y, math.inf), "hull"),
    "one feature, overlapping": (Problem(X[:, :1], Y, math.inf), "hull"),
    "constant column": (Problem(X * [1, 0], Y), "boundary"),
    "variant": (Problem(X, Y, loss="squared_hinge", intercept="penalized"), "boundary"),
    "weights": (Problem(X, Y, sample_weight=np.arange(24) % 3), "ignored"),
    "lopsided": (Problem(X * [1, 1000], Y), "boundary"),
    "lopsided, RBF": (Problem(X * [1, 1000], Y, kernel=RBF("scale")), "boundary"),
    "one feature too narrow for floats": (Problem(X * [1e-40, 1], Y), "allowed"),
    "too far for floats": (Problem(X + 1e15, Y), "allowed"),
    "all points equal": (Problem([[1, 1]] * 3, [1, 1, -1]), "allowed"),
    "five features": (Problem(X5, Y5), "allowed"),
    "hard, five features": (Problem(X5 + 3 * Y5[:, None], Y5, math.inf), "allowed"),
    "2 × 2 Gram matrix": (Problem([[2, 1], [1, 2]], [-1, 1], kernel=Precomputed()), "allowed"),
}


@pytest.mark.parametrize("problem, gid", VIEWS.values(), ids=VIEWS)
def test_overview_picks_a_view_that_fits(problem, gid):
    ax = draw(plot.overview, problem)
    assert drawn(ax, gid)
    assert_tidy(ax)


@pytest.mark.parametrize("stretch", [1, 1000])
def test_overview_says_when_it_stretches_the_axes(stretch):
    problem, figure = Problem(X * [1, stretch], Y), Figure(layout="constrained")
    panels = plot.side_by_side({"mine": problem}, ax=[figure.subplots()])
    for ax in [draw(plot.overview, problem), *panels]:
        assert ("distorted" in ax.get_title()) == (ax.get_aspect() == "auto") == (stretch > 1)


def test_a_numerical_answer_is_marked_as_not_proven():
    problem = Problem(X @ X.T, Y, kernel=Precomputed())
    assert "not proven" in draw(plot.overview, problem).get_title()
    (ax,) = plot.side_by_side({"mine": problem}, ax=[Figure(layout="constrained").subplots()])
    assert ax.get_title() == "mine\nnumerical, not proven"


def test_a_crowd_is_sampled_but_counted_in_full():
    optimum = solve(Problem(*examples.gaussians(100_000)))
    ax = draw(plot.overview, optimum)
    shown = len(places(ax, "positive")) + len(places(ax, "negative"))
    words = "\n".join(legend(ax))
    assert shown < 2_500 and f"{shown:,} of 100,000" in words
    assert f"misclassified ({optimum.categories.count('misclassified'):,})" in words
    assert len(places(ax, "on_margin_free")) == optimum.categories.count("on_margin_free")


def test_side_by_side_has_one_legend():
    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = plot.side_by_side({"$a_$": SEVEN.replace(C=100), "b": SEVEN}, ax=figure.subplots(1, 2))
    figure.draw_without_rendering()
    assert [(ax.get_title(), ax.get_legend()) for ax in axes] == [("$a_$", None), ("b", None)]
    assert len(legend(figure)) == len(set(legend(figure))) == 2 + 7 + 3 + 3  # at C = 100, α varies
    assert figure.legends[0].get_window_extent().y1 < axes[0].bbox.y0


@pytest.mark.parametrize("function", [plot.classifier, plot.witness, plot.data])
@pytest.mark.parametrize("names", [("$x_$", "_under"), ("<b>", "[red]"), ("a\\b", "\\$5 or $6")])
def test_users_text_appears_as_typed(function, names):
    ax = draw(function, Problem(X, np.where(Y > 0, *names), feature_names=names))
    picture = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(picture, format="svg")
    for name in names:
        escaped = name.replace("<", "&lt;").replace(">", "&gt;")
        assert f">{escaped}</text>" in picture.getvalue()  # the label of an axis
        assert f">{escaped} (y = " in picture.getvalue()  # the legend


def test_a_character_outside_the_usual_font_gets_another_font():
    # DejaVu Sans lacks this letter, and the STIX fonts that come with matplotlib have it.
    ax = draw(plot.data, Problem(X, Y, feature_names=["𝒜", "b"]))
    assert len(ax.xaxis.label.get_fontfamily()) == len(ax.yaxis.label.get_fontfamily()) + 1
    assert_tidy(ax)


def test_a_long_name_leaves_room_for_the_picture():
    ax = draw(plot.classifier, Problem(X, np.where(Y > 0, "b" * 500, "a")))
    assert legend(ax)[0] == "b" * 39 + "… (y = +1)"
    assert_tidy(ax)


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda: plot.overview(X), "Pass a Problem"),
        (lambda: plot.classifier(Problem(X5, Y5)), "5 features. Use plot.alpha_vs_margin"),
        (lambda: plot.classifier(VIEWS["2 × 2 Gram matrix"][0]), "precomputed"),
        (lambda: plot.classifier(LINE, show_w=True), "two features and the linear kernel"),
        (lambda: draw(plot.data, Problem(*examples.gaussians(201)), numbers=True), "numbered"),
        (lambda: plot.witness(LINE), "has a hard margin"),
        (lambda: plot.alpha_vs_margin(Problem(X, Y, math.inf)), "finite C"),
        (lambda: plot.sweep(LINE, []), "Cs must"),
        (lambda: plot.sweep(LINE, 3), "Cs must"),
        (lambda: plot.sweep(LINE, [1, math.inf]), "finite"),
        (lambda: plot.losses(ax=Figure()), "one matplotlib Axes"),
        (lambda: plot.side_by_side(LINE), "list"),
        (lambda: plot.side_by_side([LINE], ax=Figure().subplots(1, 2)), "one Axes for each"),
    ],
)
def test_bad_input_names_the_fix(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_pyplot_is_loaded_only_for_new_axes_and_no_setting_changes():
    script = """
import sys, matplotlib
from matplotlib.figure import Figure
matplotlib.use("agg")
before = dict(matplotlib.rcParams)
import cvxsvm
problem = cvxsvm.Problem(*cvxsvm.examples.seven_categories())
cvxsvm.plot.overview(problem, ax=Figure().subplots()).figure.draw_without_rendering()
assert "matplotlib.pyplot" not in sys.modules
assert cvxsvm.plot.overview(problem).figure is matplotlib.pyplot.gcf()
assert dict(matplotlib.rcParams) == before
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
