"""`solve` for a relative: map it to the standard form, guess, prove, and map the answer back."""

from __future__ import annotations

import copyreg

import numpy as np

from cvxsvm.dispatch import solve_model
from cvxsvm.guess.proposal import propose
from cvxsvm.kernels import Linear
from cvxsvm.qp.solver import solve_form
from cvxsvm.rationals import EPS, Array, Rationals
from cvxsvm.relatives.base import Relative
from cvxsvm.relatives.nu_svc import NuSVCOptimum
from cvxsvm.relatives.nu_svr import NuSVROptimum
from cvxsvm.relatives.one_class import OneClassOptimum
from cvxsvm.relatives.optimum import RelativeOptimum
from cvxsvm.relatives.svr import SVROptimum

OPTIMA: dict[str, type[RelativeOptimum]] = {
    "svr": SVROptimum,
    "nu_svr": NuSVROptimum,
    "nu_svc": NuSVCOptimum,
    "one_class": OneClassOptimum,
}


@solve_model.register(Relative)
def solve_from(problem: Relative, guess: Array | None = None) -> RelativeOptimum:
    """The optimum, from any guess at the standard form's variables."""
    points = problem.exact.points
    is_proven = problem.kernel.is_semidefinite(points)
    if is_proven:
        gram = problem.kernel.gram(points)
    else:  # it is semidefinite only up to rounding, so solve on its rounded features
        gram = Linear().gram(Rationals(problem.features[points.first_equal]))
    form = problem.standard_form(gram)
    if guess is None:
        start = propose(form)
    else:  # a correctly rounded α = u can differ in its last bit from the floats' own u
        start = np.where(guess >= form.upper * (1 - 4 * EPS), form.upper, guess)
    return OPTIMA[problem.model](problem, solve_form(form, start), is_proven)


# flint's matrices cannot be pickled, so an optimum is proven anew from its problem and α. Stored
# models name `solve_from`, so it must stay importable from here.
for _kind in OPTIMA.values():
    copyreg.pickle(_kind, lambda o: (solve_from, (o.problem, o._solution.rounded_alpha())))
