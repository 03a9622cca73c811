"""Those pickles name the function `prove` in this module."""

from cvxsvm.svm.solve import solve_from as prove

__all__ = ["prove"]
