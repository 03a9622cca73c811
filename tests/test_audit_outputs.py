"""`decision` and `predict`, judged on the training rows and on new points."""

import numpy as np
import pytest
from reference import known
from solvers import smo
from test_audit import PROBLEM, codes

from cvxsvm import RBF, Candidate, InputError, Polynomial, Precomputed, Problem, audit

LINE = Problem([[1], [2], [4], [7]], ["no", "no", "yes", "yes"], 10)  # f* = x − 3


def f(X):
    return X[:, 0] - 3


def fitted(problem):
    """The α and b of an independent SMO, and its f without b."""
    alpha, b = smo(problem.gram, problem.y, problem.costs)
    if isinstance(problem.kernel, Precomputed):
        return alpha, b, lambda K: K @ (alpha * problem.y)
    return alpha, b, lambda X: problem.kernel(X, problem.X) @ (alpha * problem.y)


@pytest.mark.parametrize(
    "problem",
    [
        PROBLEM,
        PROBLEM.replace(sample_weight=[0, 1, 2] * 10),
        PROBLEM.replace(kernel=RBF(0.5)),
        PROBLEM.replace(kernel=Polynomial(2, 0.25, 1)),
        Problem([[0, 0, 0], [0, 1, 3], [0, 3, 9]], [-1, -1, 1], kernel=Precomputed()),
    ],
    ids=["linear", "weights", "rbf", "poly", "precomputed"],
)
def test_a_black_box_is_judged(problem):
    alpha, b, g = fitted(problem)
    assert audit(problem, Candidate(decision=lambda X: g(X) + b), tol=1e-4)
    assert audit(problem, Candidate(predict=lambda X: np.sign(g(X) + b)), tol=1e-4)
    assert "wrong_intercept" in codes(audit(problem, Candidate(decision=lambda X: g(X) + b + 0.1)))
    assert codes(audit(problem, Candidate(decision=lambda X: -g(X) - b))) == ["flipped_labels"]
    swapped = {"predict": lambda X: -np.sign(g(X) + b)}
    assert codes(audit(problem, Candidate(**swapped))) == ["flipped_labels"]
    (diagnosis,) = audit(problem, Candidate(alpha=alpha, b=b, **swapped)).diagnoses
    assert (diagnosis.code, diagnosis.causes) == ("wrong_predict", ("the classes swapped",))


def test_labels_in_any_spelling_pass():
    for negative, positive in [("no", "yes"), (-1, 1), (-1.0, 1.0), ("-1", "+1")]:
        labels = np.array([negative, positive])
        result = audit(LINE, Candidate(predict=lambda X, v=labels: v[(X > 3) * 1].tolist()), 1e-9)
        assert result and result.caution is None


def test_labels_that_read_two_ways_get_a_caution():
    problem = Problem(LINE.X, [1, 1, -1, -1], 10, positive=-1)
    for sign in (1, -1):
        result = audit(problem, Candidate(predict=lambda X, s=sign: s * np.where(X > 3, 1, -1)))
        assert result and "swapped classes would pass" in result.caution


def test_a_label_counts_only_where_f_is_clear_of_zero():
    assert audit(LINE, Candidate(predict=lambda X: np.sign(f(X) - 0.02)))
    result = audit(LINE, Candidate(w=[1], b=-3, predict=lambda X: np.sign(f(X) - 0.3)))
    assert codes(result) == ["wrong_predict"] and "0 of 4 training rows" in str(result)


def test_labels_must_all_fit_one_optimal_b():
    problem = known("intercept_interval")  # f* = 0.09x + b, for b from −1 to 0.37
    for edge in (-1, 2, 9):
        assert audit(problem, Candidate(predict=lambda X, e=edge: np.sign(X - e)), tol=1e-9)
    assert not audit(problem, Candidate(predict=lambda X: np.sign(2 - X)))


def test_new_points_show_what_the_training_rows_hide():
    memory = Candidate(decision=lambda X: np.where(np.isin(X[:, 0], LINE.X), f(X), 0))
    assert "a new point" in audit(LINE, memory).diagnoses[0].message
    diagonal = Problem([[0, 0], [1, 1]], [-1, 1], 10)  # f* = x₁ + x₂ − 1
    assert not audit(diagonal, Candidate(decision=lambda X: 2 * X[:, 0] - 1))


def test_a_decision_that_disagrees_with_a_right_w():
    (diagnosis,) = audit(LINE, Candidate(w=[1], b=-3, decision=lambda X: X[:, 0])).diagnoses
    assert (diagnosis.code, diagnosis.causes) == ("wrong_decision", ("b left out",))
    assert "NaN" in str(audit(LINE, Candidate(decision=lambda X: f(X) * np.nan)))


def test_a_function_is_not_called_after_the_audit():
    calls = []
    result = audit(LINE, Candidate(decision=lambda X: calls.append(len(X)) or f(X) ** 3))
    assert "suboptimal" in str(result) and calls == [4, 200]


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"decision": lambda X: np.zeros(4)}, "one value for each row"),
        ({"decision": lambda X: ["no"] * len(X)}, "as predict"),
        ({"predict": f}, "as decision"),
    ],
)
def test_bad_functions(parts, cause):
    with pytest.raises(InputError, match=cause):
        audit(LINE, Candidate(**parts))
