"""`audit` for several classes: the ordinary audit of each pair, and then the vote."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.labels import label_key
from cvxsvm.core.rationals import Array
from cvxsvm.core.result import FAILS, PASSES, Block, Table, Verdict
from cvxsvm.models.multiclass import Multiclass, OneVsOne, Pair, naming, pair_name, tally
from cvxsvm.models.optimal_set import NEW_POINTS
from cvxsvm.oracle.candidate import Candidate, Samples
from cvxsvm.oracle.cautions import constant_label
from cvxsvm.oracle.diagnosis import Diagnosis
from cvxsvm.oracle.measure import optimal_set

Function = Callable[[Array], Any]


class Vote(NamedTuple):
    """How `predict` fared. `example` tells of the first label that could not have won."""

    points: int
    wrong: int
    example: str | None
    constants: tuple[str, ...]  # the classes that would pass as the label of every point


@dataclass(frozen=True, repr=False, eq=False)
class PairsAudit(Verdict):
    """`pairs[a, b]` is that pair's audit. `vote` is None unless a `predict` was given."""

    problem: Multiclass
    pairs: Mapping[Pair, Any]  # each an `Audit`
    vote: Vote | None
    tol: float
    wrong_score: str | None = None  # the first score of a class that the pairs cannot give
    remark: str | None = None
    explained_by = None

    @property
    def failed(self) -> tuple[Pair, ...]:
        return tuple(pair for pair, result in self.pairs.items() if not result.ok)

    @property
    def verdict(self) -> str:
        return FAILS if self.failed or self._wrong_output else PASSES

    @property
    def _wrong_output(self) -> Diagnosis | None:
        if self.failed:  # A wrong pair explains a wrong vote.
            return None
        if self.vote and self.vote.wrong:
            return Diagnosis("wrong_predict", f"The vote is wrong: {self.vote.example}")
        return Diagnosis("wrong_decision", self.wrong_score) if self.wrong_score else None

    @property
    def error(self) -> float:
        """The largest of the pairs' errors; ∞ if a label is wrong, since a vote has no size."""
        if self._wrong_output:
            return math.inf
        return max((result.error for result in self.pairs.values()), default=0.0)

    @property
    def diagnoses(self) -> tuple[Diagnosis, ...]:
        found = [
            replace(diagnosis, message=f"For {pair_name(pair)}: {diagnosis.message}")
            for pair in self.failed
            for diagnosis in self.pairs[pair].diagnoses
        ]
        return *found, *filter(None, [self._wrong_output])

    @property
    def caution(self) -> str | None:
        cautions = [f"{pair_name(p)}: {r.caution}" for p, r in self.pairs.items() if r.caution]
        if self.remark:
            cautions.append(f"Caution: {self.remark}")
        if not self.pairs and self.vote and self.vote.constants:
            cautions.append(constant_label(self.vote.constants[0]))
        return "\n\n".join(cautions) if self.ok and cautions else None

    def to_dict(self) -> dict[str, Any]:
        vote = self.vote and self.vote._asdict()
        verdict = {"ok": self.ok, "error": self.error, "tol": self.tol, "caution": self.caution}
        diagnoses = [{"code": d.code, "message": d.message} for d in self.diagnoses]
        pairs = self.problem.pair_dicts(self.pairs)
        return verdict | {
            "diagnoses": diagnoses,
            "explained_by": None,
            "pairs": pairs,
            "vote": vote,
            "remark": self.remark,
        }

    def blocks(self) -> list[Block]:
        rows = [
            (pair_name(pair), f"{result.error:.2g}", "" if result.ok else "too far")
            for pair, result in self.pairs.items()
        ]
        if self.vote:
            wrong = f"{self.vote.wrong:,} of {self.vote.points:,} labels"
            rows.append(("the vote", wrong, "wrong" if self.vote.wrong else ""))
        head: list[Block] = [Table(self.problem.facts()), Table(rows, ("judged", "error", ""))]
        if self.remark and not self.ok:
            head.append(self.remark)
        if self.failed:
            names, first = ", ".join(map(pair_name, self.failed)), self.failed[0]
            lead = f"fails: {names}.\nThe audit of {pair_name(first)} counts its own rows alone:"
            return [*head, lead, *self.pairs[first].blocks()]
        if self._wrong_output:
            return [*head, f"fails: {self._wrong_output.message}"]
        cautions = [self.caution] if self.caution else []
        if not self.pairs:
            cautions.append("No pair was judged on its own. Give decision with a column for each.")
        return [*head, f"passes: all that was judged is within tol, {self.tol:g}.", *cautions]


def audit_pairs(
    problem: Multiclass, candidate: Candidate, tol: float, judge: Callable[..., Any]
) -> PairsAudit:
    """Judge `candidate.pairs`; `decision`, with a column for each pair; and `predict`'s labels.

    `judge` is the audit of two classes.

    >>> from cvxsvm import audit
    >>> problem = OneVsOne([[0], [2], [4]], ["a", "b", "c"])
    >>> answers = [Candidate(w=[-1], b=1), Candidate(w=[-0.5], b=1), Candidate(w=[-1], b=-3)]
    >>> audit(problem, Candidate(pairs=dict(zip(problem.pairs, answers)))).failed
    (('b', 'c'),)
    """
    _require_pairs(problem, candidate)
    audits, decision, samples = {}, candidate.decision, candidate.samples
    used = np.flatnonzero(problem.has_weight)
    points, ends = probes_between(problem.stored_X[used])
    wrong_score = None
    if isinstance(problem, OneVsOne) and decision is not None:
        values = np.asarray(decision(points.copy()))
        if isinstance(decision, ClassScores) or _are_scores(problem, values):
            wrong_score = _wrong_score(problem, values, *_bounds(problem, points, ends, tol))
            decision = None
    sampled = None if samples is None else samples.values
    if samples and sampled is not None:
        if isinstance(problem, OneVsOne) and _are_scores(problem, sampled):
            bounds = _bounds(problem, samples.points, None, tol)
            wrong_score, sampled = _wrong_score(problem, sampled, *bounds), None
        else:
            sampled = _by_pair(problem, sampled, len(samples.points))
    for column, (pair, binary) in enumerate(problem.pairs.items()):
        parts: dict[str, Any] = {}
        if decision is not None:
            parts["decision"] = partial(_column, problem, pair, decision, column)
        if samples and sampled is not None:
            own = problem.points_by_pair(samples.points)[pair].floats
            parts["samples"] = Samples(own, sampled[:, column])
        if parts or candidate.pairs is not None:
            answer = (
                replace(candidate.pairs[pair], **parts) if candidate.pairs else Candidate(**parts)
            )
            with naming(pair):
                audits[pair] = judge(binary, answer, tol)
    vote = None
    if candidate.predict is not None:
        labels = np.asarray(candidate.predict(points.copy()))
        vote = _judge_vote(problem, labels, _bounds(problem, points, ends, tol), used)
    elif samples and samples.labels is not None:
        vote = _judge_vote(
            problem, samples.labels, _bounds(problem, samples.points, None, tol), used[:0]
        )
    return PairsAudit(problem, audits, vote, tol, wrong_score, candidate.remark)


class ClassScores(partial):
    """A function that is known to give a score for each class, and not an f for each pair."""


def _are_scores(problem: OneVsOne, values: Array) -> bool:
    """Three classes have three pairs. Then only scores are each within ⅓ of a number of votes."""
    if values.ndim != 2 or values.shape[1] != len(problem.classes) or values.shape[1] < 3:
        return False
    votes = np.round(values)
    is_tally = (votes.sum(axis=1) == 3).all() and (np.abs(values - votes) <= 1 / 3).all()
    return len(problem.classes) > 3 or bool(is_tally)


def _wrong_score(problem: OneVsOne, scores: Array, low: Array, high: Array) -> str | None:
    """scikit-learn's score is a class's votes, plus s/(3(|s| + 1)) for the sum s of its f."""
    n = len(problem.classes)
    if scores.shape != (len(low), n):
        raise InputError(f"decision gave shape {scores.shape}. It must give {n} scores a row.")
    sums = tally(low, -high, n), tally(high, -low, n)
    votes = problem.vote_bounds(low, high)
    least, most = (v + s / (3 * (np.abs(s) + 1)) for v, s in zip(votes, sums))
    wrong = np.argwhere(~((least <= scores) & (scores <= most)))
    if not len(wrong):
        return None
    at = tuple(wrong[0])
    return (
        f"At one point the score of {problem.classes[at[1]]} is {scores[at]:.4g}, but its votes "
        f"and the pairs' f give from {least[at]:.4g} to {most[at]:.4g}."
    )


def _require_pairs(problem: Multiclass, candidate: Candidate) -> None:
    fix = (
        "Give Candidate(pairs=...), with a Candidate for each key (a, b) of problem.pairs, whose "
        "f is positive for a."
    )
    if not isinstance(candidate, Candidate) or candidate.numeric_parts():
        raise InputError(f"Each pair of classes has its own w, b and α. {fix}")
    if candidate.pairs is not None:
        for pair in problem.pairs:
            if not isinstance(candidate.pairs.get(pair), Candidate):
                raise InputError(f"There is no answer for the pair {pair!r}. {fix}")
        if unknown := [pair for pair in candidate.pairs if pair not in problem.pairs]:
            raise InputError(f"The problem has no pair {unknown[0]!r}. {fix}")


def _column(problem: Multiclass, pair: Pair, decision: Function, column: int, rows: Array) -> Array:
    if not problem.kernel.has_coordinates:  # this pair's f ignores the other training rows
        own, rows = rows, np.zeros((rows.shape[0], len(problem.y)))
        rows[:, problem.rows[pair]] = own
    return _by_pair(problem, np.asarray(decision(rows)), rows.shape[0])[:, column]


def _by_pair(problem: Multiclass, values: Array, n: int) -> Array:
    if values.ndim == 1 and len(problem.classes) == 2:  # one f, positive for the second class
        values = np.column_stack([-values, values])[:, : len(problem.pairs)]
    if values.shape != (n, len(problem.pairs)):
        raise InputError(
            f"decision gave shape {values.shape} for {n:,} rows. It must give a column "
            f"for each of the {len(problem.pairs)} problem.pairs."
        )
    return values


def _judge_vote(
    problem: Multiclass, labels: Array, bounds: tuple[Array, Array], used: Array
) -> Vote:
    """A label passes if it could win. Solvers break ties in different ways.

    The first points are the `used` rows.
    """
    allowed = problem.contenders(*bounds)
    n = len(allowed)
    found = _ranks(problem, labels, n)
    wrong = np.flatnonzero(~allowed[np.arange(n), found])
    constants = tuple(str(problem.classes[k]) for k in np.flatnonzero(allowed.all(axis=0)))
    if not len(wrong):
        return Vote(n, 0, None, constants)
    k = wrong[0]
    where = f"row {used[k]}" if k < len(used) else "a point between two rows"
    winners = " or ".join(str(problem.classes[c]) for c in np.flatnonzero(allowed[k]))
    example = f"at {where} predict gives {problem.classes[found[k]]}, but the vote gives {winners}."
    return Vote(n, len(wrong), example, constants)


def probes_between(rows: Array) -> tuple[Array, Array]:
    """The rows, dense or sparse, then new points; and the two rows that each new one is between."""
    from scipy import sparse

    rng = np.random.default_rng(0)
    ends = rng.integers(0, rows.shape[0], (2, NEW_POINTS))
    share = sparse.diags_array(rng.integers(0, 65, NEW_POINTS) / 64)
    new = rows[ends[0]] + share @ (rows[ends[1]] - rows[ends[0]])
    stack = partial(sparse.vstack, format="csr") if sparse.issparse(rows) else np.vstack
    return stack([rows, new]), ends


def _bounds(
    problem: Multiclass, points: Any, ends: Array | None, tol: float
) -> tuple[Array, Array]:
    """A column for each pair: the least and the greatest f that an answer which passes may have."""
    lows, highs = [], []
    for pair, own in problem.points_by_pair(points).items():
        optimal = optimal_set(problem.pairs[pair])
        f, (low, high) = optimal.optimum.sketch(own), optimal.shifts
        units = optimal.units_at(f)
        if ends is None:
            units = np.maximum(units, np.median(optimal.units))
        else:  # an error allowed at two rows carries between them
            units[-NEW_POINTS:] = np.maximum(units[-NEW_POINTS:], units[ends].max(axis=0))
        lows.append(f + low - tol * units)
        highs.append(f + high + tol * units)
    return np.column_stack(lows), np.column_stack(highs)


def _ranks(problem: Multiclass, labels: Array, n: int) -> Array:
    if labels.shape not in [(n,), (n, 1)]:
        raise InputError(f"predict gave shape {labels.shape} for {n:,} rows. Give a label a row.")
    place = {label_key(label): k for k, label in enumerate(problem.classes)}
    given = labels.ravel().tolist()
    if unknown := [label for label in given if label_key(label) not in place]:
        raise InputError(
            f"predict gave {unknown[0]!r}. It must give the labels {list(problem.classes)}."
        )
    return np.array([place[label_key(label)] for label in given])
