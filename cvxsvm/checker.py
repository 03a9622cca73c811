"""Check a cvxsvm certificate:  python checker.py FILE

This file is all that you need to trust. It uses the standard library only, and no floats.
Exit code: 0 the claim is true, 1 it is not shown, 2 the file is malformed, 4 an internal error.

The problem: minimise (|w|^2 + p b^2)/2 + sum C_i xi_i^q, with y_i f(x_i) >= 1 - xi_i, xi_i >= 0.
C_i = C s_i; p is 1 for a penalized intercept, else 0; q is 2 for the squared hinge, else 1.
The evidence alpha stands for f(x) = sum alpha_j y_j K(x_j, x) + b. Rows count from 0.
"""

import json
import math
import re
import sys
from decimal import Context, Decimal
from fractions import Fraction
from operator import mul
from typing import Any

MAX_BYTES, MAX_DIGITS, MAX_KERNEL_ROWS = 128 * 2**20, 400_000, 5_000
NUMBER = re.compile(r"(-?[0-9]+)(?:/([0-9]+)|(?:\.([0-9]+))?(?:[eE]([-+]?[0-9]{1,3}))?)")
KERNELS = {"linear": "", "precomputed": "", "rbf": "gamma", "polynomial": "degree gamma coef0"}
CLAIMS = {
    "optimal": "alpha b objective",
    "bounds": "alpha b lower upper",
    "not_separable": "weights",
}
ZERO = Fraction(0)
Vector = list[Fraction]


class Malformed(Exception):
    """The file is not a version 1 certificate."""


class NotShown(Exception):
    """The evidence does not prove the claim."""


def expect(condition: object, message: str) -> None:
    if not condition:
        raise Malformed(message)


def confirm(condition: object, message: str) -> None:
    if not condition:
        raise NotShown(message)


# Reading


def integer(digits: str) -> int:
    half = len(digits) // 2  # int() refuses more than 4,300 digits, and a process may allow 640
    return (
        int(digits) if half < 300 else integer(digits[:-half]) * 10**half + integer(digits[-half:])
    )


def number(text: Any, name: str) -> Fraction:
    match = isinstance(text, str) and len(text) <= MAX_DIGITS and NUMBER.fullmatch(text)
    if not match or (match[2] and not match[2].strip("0")):
        raise Malformed(f'{name} needs numbers such as "-7/2" or "1.5e-3", not {text!a:.40}')
    whole, below, decimals, exponent = match.groups("")
    shift, above = int(exponent or 0) - len(decimals), integer(whole.lstrip("-") + decimals)
    above *= (-1 if whole[0] == "-" else 1) * 10 ** max(shift, 0)
    return Fraction(above, integer(below or "1") * 10 ** max(-shift, 0))


def vector(items: Any, length: int, name: str) -> Vector:
    expect(isinstance(items, list) and len(items) == length, f"{name} must list {length} numbers")
    return [ZERO if item == "0" else number(item, name) for item in items]


def choice(data: Any, key: str, known: Any) -> str:
    value = data.get(key) if isinstance(data, dict) else None
    expect(isinstance(value, str) and value in known, f"{key} must be one of {', '.join(known)}")
    return str(value)


def expect_keys(data: Any, names: str) -> None:
    expect(isinstance(data, dict), f"expected an object with the keys {names}")
    expect(
        not (odd := set(data) ^ set(names.split())), f"unknown or missing key {sorted(odd)!a:.80}"
    )


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    expect(len(dict(pairs)) == len(pairs), "an object has the same key twice")
    return dict(pairs)


class Problem:
    def __init__(self, data: Any) -> None:
        expect_keys(data, "X y C sample_weight kernel loss intercept")
        X, y, kernel = data["X"], data["y"], data["kernel"]
        expect(isinstance(X, list) and X and isinstance(X[0], list) and X[0], "X is empty")
        expect(isinstance(y, list) and len(y) == len(X), "y must have one label for each row of X")
        expect(all(type(v) is int and v in (-1, 1) for v in y), "each label must be -1 or 1")
        self.y, self.m, self.hard = y, len(y), data["C"] == "inf"
        rows = [vector(row, len(X[0]), "each row of X") for row in X]
        self.unit = math.lcm(*{v.denominator for row in rows for v in row})  # X is self.X / unit
        self.X = [tuple(v.numerator * (self.unit // v.denominator) for v in row) for row in rows]
        C = Fraction(1) if self.hard else number(data["C"], "C")
        self.C = [C * s for s in vector(data["sample_weight"], self.m, "sample_weight")]
        expect(C > 0 and min(self.C) >= 0, "C must be positive, and no weight negative")
        expect({v for v, c in zip(y, self.C) if c} == {-1, 1}, "both classes must have weight")
        self.squared = choice(data, "loss", ("hinge", "squared_hinge")) != "hinge" and not self.hard
        self.intercept = choice(data, "intercept", ("free", "none", "penalized"))
        self.kernel = choice(kernel, "name", KERNELS)
        expect_keys(kernel, "name " + KERNELS[self.kernel])
        self.gamma, self.coef0 = (number(kernel.get(k, "1"), k) for k in ("gamma", "coef0"))
        self.degree = kernel.get("degree", 1)
        expect(type(self.degree) is int and 1 <= self.degree <= 20, "degree must be from 1 to 20")
        expect(
            self.gamma > 0 and self.coef0 >= 0, "a semidefinite kernel has gamma > 0, coef0 >= 0"
        )
        expect(self.kernel == "linear" or self.m <= MAX_KERNEL_ROWS, "too many rows for a kernel")
        expect(self.kernel != "precomputed" or len(X[0]) == self.m, "X must be a square matrix")
        self.summary = (
            f"{self.m} rows, {self.kernel} kernel, C = {'inf' if self.hard else short(C)}"
        )
        self.summary += f", {data['loss']} loss, intercept {self.intercept}"


# The kernel


def scores(p: Problem, alpha: Vector) -> tuple[Vector, Fraction]:
    """sum_j alpha_j y_j K(x_j, x_i) for each row i, and a bound on its error: 0 except for RBF."""
    common = math.lcm(*{a.denominator for a in alpha})
    support = [j for j in range(p.m) if alpha[j]]
    c, points = [int(alpha[j] * p.y[j] * common) for j in support], [p.X[j] for j in support]
    rate, error = p.gamma / p.unit**2, ZERO
    if p.kernel == "linear":
        w = [sum(map(mul, c, column)) for column in zip(*points)]
        return [Fraction(sum(map(mul, w, x)), common * p.unit**2) for x in p.X], error
    if p.kernel == "precomputed":
        K, unit = ([x[j] for j in support] for x in p.X), p.unit
    elif p.kernel == "polynomial":
        a, b = rate.numerator * p.coef0.denominator, p.coef0.numerator * rate.denominator
        K = ([(a * sum(map(mul, x, z)) + b) ** p.degree for z in points] for x in p.X)
        unit = (rate.denominator * p.coef0.denominator) ** p.degree
    else:
        digits = min(1000, 50 + int(sum(alpha) + sum(p.C)).bit_length() // 3)
        distances = ([sum((s - t) ** 2 for s, t in zip(x, z)) for z in points] for x in p.X)
        K, unit = ([exponential(rate * v, digits) for v in row] for row in distances), 10**digits
        error = 2 * sum(alpha, ZERO) / unit
    return [Fraction(sum(map(mul, c, row)), common * unit) for row in K], error


def exponential(t: Fraction, digits: int) -> int:
    """An integer within 2 of 10^digits exp(-t), for t >= 0."""
    if t > 3 * digits:
        return 0
    # Division and exp each err by under one unit in the last of these places, and t exp(-t) < 1.
    context = Context(prec=digits + 5, Emin=-(10**8), Emax=10**8, traps=[])
    return int(context.scaleb(context.exp(context.divide(-t.numerator, t.denominator)), digits))


def is_semidefinite(K: list[tuple[int, ...]]) -> bool:
    if list(zip(*K)) != K:
        return False
    distinct = list({row: i for i, row in enumerate(K)}.values())  # a repeated point adds nothing
    A = [[K[i][j] for j in distinct] for i in distinct]
    if is_clearly_definite(A):
        return True
    previous = 1
    while A:  # symmetric elimination; dividing by the previous pivot is exact (Bareiss)
        (pivot, *top), A = A[0], [row[1:] for row in A[1:]]
        if pivot < 0 or (pivot == 0 and any(top)):
            return False
        if pivot:
            A = [[(pivot * v - s * t) // previous for v, t in zip(r, top)] for r, s in zip(A, top)]
            previous = pivot
    return True


def is_clearly_definite(A: list[list[int]]) -> bool:
    """A shortcut: Cholesky's method in integers writes 2^256 A as L L' + shift I + E.

    Each entry of E is a remainder, of at most 2 max L_jj, so shift I + E is diagonally dominant.
    """
    shift = 2 * len(A) * (math.isqrt(max(map(abs, map(max, A))) << 256) + 1)
    L: list[list[int]] = []
    for i, row in enumerate(A):
        new: list[int] = []
        for j, old in enumerate(L):
            new.append(((row[j] << 256) - sum(map(mul, new, old))) // old[j])
        if (rest := (row[i] << 256) - shift - sum(map(mul, new, new))) <= 0:
            return False
        L.append([*new, math.isqrt(rest)])
    return True


# The three claims


def confirm_signs(p: Problem, values: Vector, name: str) -> None:
    for i, (v, C) in enumerate(zip(values, p.C)):
        confirm(v >= 0, f"row {i}: {name} is negative")
        confirm(C or not v, f"row {i}: {name} must be 0 where the sample weight is 0")


def evaluate(p: Problem, alpha: Vector, b: Fraction) -> tuple[Vector, Fraction, Fraction, Fraction]:
    """Confirm feasibility. Bound the margins and D from below, and |w|^2 + p b^2 from above."""
    confirm_signs(p, alpha, "alpha")
    for i, (a, C) in enumerate(zip(alpha, p.C)):
        confirm(a <= C or p.hard or p.squared, f"row {i}: alpha is above C")
    balance = sum(map(mul, alpha, p.y), ZERO)
    confirm(p.intercept != "free" or balance == 0, "the sum of alpha y is not 0")
    confirm(p.intercept != "none" or b == 0, "b is not 0, but the problem has no intercept")
    g, error = scores(p, alpha)
    norm = sum((a * (y * v + error) for a, y, v in zip(alpha, p.y, g) if a), ZERO)
    penalized = p.intercept == "penalized"
    dual = sum(alpha) - (norm + penalized * balance**2) / 2
    dual -= sum(a * a / (4 * C) for a, C in zip(alpha, p.C) if a and p.squared)
    margins = [y * (v + b) - error for y, v in zip(p.y, g)]
    return margins, dual, norm + penalized * b**2, balance


def check_optimal(p: Problem, alpha: Vector, b: Fraction, objective: Fraction) -> str:
    confirm(p.kernel != "rbf", "an RBF optimum is irrational, so only bounds can be confirmed")
    margins, dual, _, balance = evaluate(p, alpha, b)
    confirm(p.intercept != "penalized" or b == balance, "b is not the sum of alpha y")
    for i, (a, C, margin) in enumerate(zip(alpha, p.C, margins)):
        if p.squared:
            confirm(a == 2 * C * max(ZERO, 1 - margin), f"row {i}: alpha is not 2 C xi")
        elif C:
            confirm(margin <= 1 or a == 0, f"row {i}: the margin is above 1, but alpha is not 0")
            confirm(margin >= 1 or not p.hard, f"row {i}: the margin is below 1")
            confirm(margin >= 1 or a == C, f"row {i}: the margin is below 1, but alpha is not C")
    confirm(objective == dual, f"the objective is not the optimal value, about {short(dual)}")
    return f"every KKT condition holds exactly, and the optimal value is {short(dual)}"


def check_bounds(p: Problem, alpha: Vector, b: Fraction, lower: Fraction, upper: Fraction) -> str:
    """A feasible dual value is at most the optimum, and a feasible primal value at least."""
    margins, dual, norm, _ = evaluate(p, alpha, b)
    if p.hard:  # dividing f by its least margin makes it feasible
        least, i = min((v, i) for i, v in enumerate(margins) if p.C[i])
        confirm(least > 0, f"row {i}: the margin is not positive, so there is no upper bound")
        primal = norm / 2 / least**2
    else:
        primal = norm / 2 + sum(
            C * max(ZERO, 1 - v) ** (1 + p.squared) for C, v in zip(p.C, margins)
        )
    confirm(lower <= dual, f"lower is above the dual value of alpha, about {short(dual)}")
    confirm(upper >= primal, f"upper is below the primal value, about {short(primal)}")
    return (
        f"the optimal value is in [lower, upper]: {short(lower)}, width {short(upper - lower, 2)}"
    )


def check_witness(p: Problem, weights: Vector) -> str:
    """Then sum u_i y_i f(x_i) = 0 for every f, so no f has all its margins positive."""
    confirm_signs(p, weights, "the weight")
    sums = [sum(u for u, y in zip(weights, p.y) if y == label) for label in (-1, 1)]
    confirm(sum(sums) == 1 if p.intercept == "none" else sums == [1, 1], "weights must sum to 1")
    if p.kernel == "rbf":  # distinct points are linearly independent in its feature space
        net = dict.fromkeys(p.X, ZERO)
        for x, y, u in zip(p.X, p.y, weights):
            net[x] += u * y
    for i, v in enumerate([net[x] for x in p.X] if p.kernel == "rbf" else scores(p, weights)[0]):
        confirm(v == 0, f"row {i}: the weighted sum of y x is not 0, as seen from this row")
    return "the weighted sum of y x is exactly 0, so no hard margin exists"


def short(value: Fraction, digits: int = 16) -> str:
    context = Context(prec=digits, Emin=-(10**8), Emax=10**8)
    return f"{context.divide(Decimal(value.numerator), value.denominator):g}"


def check(data: Any) -> str:
    """What a parsed certificate proves. Raises Malformed or NotShown."""
    choice(data, "format", ("cvxsvm-certificate",))
    expect(type(data.get("version")) is int and data["version"] == 1, "only version 1 is known")
    claim = choice(data, "claim", CLAIMS)
    expect_keys(data, "format version problem claim " + CLAIMS[claim])
    p = Problem(data["problem"])
    first, *rest = CLAIMS[claim].split()
    evidence = [vector(data[first], p.m, first), *(number(data[key], key) for key in rest)]
    confirm(p.kernel != "precomputed" or is_semidefinite(p.X), "X is not positive semidefinite")
    checks: Any = {"optimal": check_optimal, "bounds": check_bounds, "not_separable": check_witness}
    return f"{checks[claim](p, *evidence)}\nproblem: {p.summary}"


def check_file(path: str) -> tuple[int, str]:
    """The exit code, and what to say."""
    try:
        try:
            with open(path, "rb") as file:
                text = file.read(MAX_BYTES + 1)
            expect(len(text) <= MAX_BYTES, f"the file is past the limit of {MAX_BYTES:,} bytes")
            data = json.loads(text, object_pairs_hook=without_repeats)
        except (OSError, ValueError, RecursionError) as error:
            raise Malformed(f"cannot read it as a JSON file: {error}") from None
        return 0, f"confirmed: {check(data)}"
    except NotShown as error:
        return 1, f"not confirmed: {error}"
    except Malformed as error:
        return 2, f"malformed: {error}"
    except Exception as error:
        return 4, f"internal error: {error!r}"


if __name__ == "__main__":
    code, message = check_file(sys.argv[1]) if len(sys.argv) == 2 else (2, "usage: checker.py FILE")
    print(message, file=sys.stdout if code < 2 else sys.stderr)
    sys.exit(code)
