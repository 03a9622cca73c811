"""Changes to a problem that must change its exact optimum in a known way."""

from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st
from reference import dot, lattices

from cvxsvm import Problem, solve

fractions = st.fractions(-(10**9), 10**9, max_denominator=1000)


def assert_related(before, after, w, objective, interval, alpha):
    assert list(after.exact.w) == list(w)
    assert (after.exact.objective, after.exact.b_interval) == (objective, tuple(interval))
    assert after.alpha_unique == before.alpha_unique
    assert not before.alpha_unique or list(after.exact.alpha) == list(alpha)


@given(lattices(), st.randoms())
def test_reordering_rows(data, random):
    X, y, C = data
    order = random.sample(range(len(y)), len(y))
    before = solve(Problem(X, y, C))
    after, e = solve(Problem([X[i] for i in order], [y[i] for i in order], C)), before.exact
    assert_related(before, after, e.w, e.objective, e.b_interval, [e.alpha[i] for i in order])


@given(lattices())
def test_swapping_the_classes(data):
    before, after = solve(Problem(*data)), solve(Problem(*data, positive=-1))
    e = before.exact
    assert_related(
        before, after, [-v for v in e.w], e.objective, [-b for b in e.b_interval[::-1]], e.alpha
    )


@given(lattices(), st.lists(fractions, min_size=3, max_size=3))
def test_shifting(data, shift):
    X, y, C = data
    shift, before = shift[: len(X[0])], solve(Problem(X, y, C))
    after, e = solve(Problem([[v + t for v, t in zip(x, shift)] for x in X], y, C)), before.exact
    assert_related(
        before, after, e.w, e.objective, [b - dot(e.w, shift) for b in e.b_interval], e.alpha
    )


@given(lattices(), fractions.filter(bool))
def test_scaling(data, s):
    X, y, C = data
    before = solve(Problem(X, y, C))
    after, e = solve(Problem([[v * s for v in x] for x in X], y, C / s**2)), before.exact
    assert_related(
        before,
        after,
        [v / s for v in e.w],
        e.objective / s**2,
        e.b_interval,
        [a / s**2 for a in e.alpha],
    )


@given(lattices(), st.lists(st.integers(0, 3), min_size=6, max_size=6))
def test_repeating_rows_in_place_of_weights(data, more):
    X, y, C = data
    weights = [2, 1, *more][: len(y)]
    rows = [i for i, n in enumerate(weights) for _ in range(n)]
    weighted = solve(Problem(X, y, C, sample_weight=weights))
    repeated, e = (
        solve(Problem([X[i] for i in rows], [y[i] for i in rows], C)).exact,
        weighted.exact,
    )
    assert (repeated.w, repeated.objective, repeated.b_interval) == (e.w, e.objective, e.b_interval)
    totals = [
        sum((a for a, j in zip(repeated.alpha, rows) if j == i), Fraction(0)) for i in range(len(y))
    ]
    assert not weighted.alpha_unique or totals == list(e.alpha)
