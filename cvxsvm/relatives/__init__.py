"""The SVM's relatives. Each has one file: its primal, its dual and its map to the standard form."""

from cvxsvm.dispatch import solved
from cvxsvm.relatives import display, solve, vote  # noqa: F401 (they register themselves)
from cvxsvm.relatives.nu_svc import NuSVC
from cvxsvm.relatives.nu_svr import NuSVR
from cvxsvm.relatives.one_class import OneClass
from cvxsvm.relatives.one_vs_one import OneVsOne
from cvxsvm.relatives.svr import SVR

__all__ = ["SVR", "NuSVC", "NuSVR", "OneClass", "OneVsOne", "solved"]
