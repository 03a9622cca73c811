import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from reference import ROOT, assert_solved
from solvers import BUGGY, correct

from cvxsvm import InputError, audit, solve
from cvxsvm.testing import assert_optimal, cases, check_solver, parametrize_with_cases

EVERYTHING = {
    "kernels": ("linear", "poly", "rbf", "precomputed"),
    "hard_margin": True,
    "sample_weight": True,
}


@parametrize_with_cases(**EVERYTHING)
def test_a_correct_smo_passes(problem):
    assert_optimal(problem, correct(problem), tol=1e-4)


def test_a_solver_gets_the_cases_that_apply():
    default = [case.problem for case in cases()]
    assert len(default) >= 40
    assert all(p.is_linear and not p.is_hard and (p.sample_weight == 1).all() for p in default)
    assert max(np.abs(p.X).max() for p in default) < 100
    for flag in ("hard_margin", "sample_weight", "ill_scaled"):
        assert len(cases(**{flag: True})) > len(default)
    assert {case.problem.kernel.name for case in cases(kernels="rbf")} == {"rbf"}
    every = cases(ill_scaled=True, **EVERYTHING)
    assert len({case.name for case in every}) == len({case.exposes for case in every}) == len(every)
    for case in cases(loss="squared_hinge", intercept="none", hard_margin=True, ill_scaled=True):
        assert (case.problem.loss, case.problem.intercept) == ("squared_hinge", "none")
        assert assert_solved(case.problem)
    with pytest.raises(InputError, match="sigmoid"):
        cases(kernels=["sigmoid"])


def test_the_cases_are_what_they_say():
    best = {c.name: solve(c.problem) for c in cases(ill_scaled=True, **EVERYTHING)}
    for name in ("intercept_interval", "narrow_interval", "three_points_at_threshold", "xor"):
        assert "on_margin_free" not in best[name].categories
    assert best["narrow_interval"].b_interval[0] < best["narrow_interval"].b_interval[1]
    for name, end in [("first_vector_bounded", 0), ("last_vector_bounded", -1)]:
        assert best[name].xi[best[name].support[end]] > 0.5
    for name in ("overlap", "rbf_overlap"):
        assert {"on_margin_free", "inside_margin"} <= set(best[name].categories)
    assert len(set(best["seven_categories"].categories)) == 7
    assert best["xor"].b_interval == (-1, 1) and best["positive_intercept"].b > 0
    assert best["zero_w"].exact.w == (0,) and not best["parallel_rows"].alpha_unique
    assert best["tiny_C"].alpha.max() < 1e-3 and best["separable_large_C"].alpha.max() < 10
    assert best["hard_narrow"].alpha.max() == 2048 and abs(best["rbf_overlap"].b) > 0.3
    assert best["one_negative"].alpha[0] == 1 and best["constant_column"].w[0] == 0
    # The cases are fixed: a change to the generator of the clouds would show here.
    assert sum(map(sum, best["hundred_rows"].problem.exact.X)) == Fraction("430")


@pytest.mark.parametrize("name", BUGGY)
def test_each_bug_is_caught_and_named(name, capsys):
    solver, code, words = BUGGY[name]
    result = check_solver(solver)
    small = result.counterexample
    assert not result and len(small.y) <= 8 and np.abs(small.X).max() <= 20
    assert not audit(small, solver(small))
    assert any(d.code == code and words in d.message for d in result.diagnoses), result.diagnoses
    assert "FAIL" in capsys.readouterr().out


def test_a_solver_that_raises_is_reported():
    def fragile(problem):
        return 1 / 0 if len(problem.y) > 4 else correct(problem)

    result = check_solver(fragile, verbose=False)
    assert len(result.counterexample.y) == 5 and result.results["two_points"].ok
    assert "ZeroDivisionError" in result.diagnoses[0].message
    assert "Wrap the answer" in str(check_solver(lambda problem: None, verbose=False))


def test_expected_failures_carry_reasons(tmp_path):
    solver = BUGGY["no_free_vector"][0]
    xfail = dict.fromkeys(check_solver(solver, verbose=False).failed, "needs a free vector")
    result = check_solver(solver, xfail=xfail, verbose=False)
    assert result and result.counterexample is None and "needs a free vector" in str(result)
    for wrong in ({"no_such_case": "why"}, ["xor"], {"xor": ""}):
        with pytest.raises(InputError, match="xfail"):
            parametrize_with_cases(xfail=wrong)

    del xfail["xor"]
    (tmp_path / "test_mine.py").write_text(
        "from cvxsvm.testing import *\nfrom solvers import BUGGY\n"
        f"@parametrize_with_cases(xfail={xfail})\n"
        "def test_it(problem):\n    assert_optimal(problem, BUGGY['no_free_vector'][0](problem))\n"
    )
    command = [sys.executable, "-m", "pytest", "-o", f"pythonpath='{ROOT / 'tests'}'"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8").stdout
    assert "1 failed" in output and f"{len(xfail)} xfailed" in output and "test_it[xor]" in output
    assert "__tracebackhide__" not in output
