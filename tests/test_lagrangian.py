"""The mathematics, proven by SymPy for symbolic data."""

from fractions import Fraction

import pytest
import sympy as sp
from reference import known

from cvxsvm import solve
from cvxsvm.lagrangian import dual_objective, gap_terms, lagrangian, primal_objective


@pytest.fixture(params=[(2, 1), (3, 2), (4, 3)])
def symbols(request):
    m, d = request.param
    y, xi, alpha, r = (sp.symarray(name, m) for name in ("y", "xi", "alpha", "r"))
    return (
        sp.symarray("x", (m, d)),
        y,
        sp.Symbol("C"),
        sp.symarray("w", d),
        sp.Symbol("b"),
        xi,
        alpha,
        r,
    )


def test_the_gap_identity(symbols):
    X, y, C, w, b, xi, alpha, _ = symbols
    gap = primal_objective(C, w, xi) - dual_objective(X, y, alpha)
    assert sp.expand(gap - gap_terms(X, y, C, w, b, xi, alpha).total) == 0
    assert not gap.atoms(sp.Float)


def test_the_three_stationarity_conditions(symbols):
    X, y, C, w, b, xi, alpha, r = symbols
    L, rows = lagrangian(*symbols), range(len(y))
    for j, w_j in enumerate(w):
        assert sp.expand(L.diff(w_j) - (w_j - sum(alpha[i] * y[i] * X[i, j] for i in rows))) == 0
    assert sp.expand(L.diff(b) + sum(alpha[i] * y[i] for i in rows)) == 0
    for i in rows:
        assert sp.expand(L.diff(xi[i]) - (C - alpha[i] - r[i])) == 0


def test_putting_them_back_leaves_the_dual(symbols):
    X, y, C, w, b, xi, alpha, r = symbols
    L, rows = lagrangian(*symbols), range(len(y))
    (stationary,) = sp.solve([L.diff(v) for v in (*w, *xi)], [*w, *r], dict=True)
    dual = (
        sum(alpha)
        - sum(y[i] * y[j] * alpha[i] * alpha[j] * (X[i] @ X[j]) for i in rows for j in rows) / 2
    )
    assert sp.expand(L.subs(stationary) - dual - b * L.diff(b)) == 0  # and ∂L/∂b is 0
    assert sp.expand(dual_objective(X, y, alpha) - dual) == 0


def test_fractions_stay_fractions():
    problem = known("weights")
    data, best = problem.exact, solve(problem).exact
    C = [data.C * s for s in data.sample_weight]
    terms = gap_terms(data.X, problem.y, C, best.w, best.b, best.xi, best.alpha)
    assert type(terms.total) is Fraction and terms.total == 0
    assert dual_objective(data.X, [-1, 1, -1, 1], best.alpha) == Fraction(62, 25)
    assert primal_objective(1, [1], [2**60, 1]) == 2**60 + Fraction(3, 2)
    assert primal_objective(1.0, [0.5], [0.25]) == 0.375
