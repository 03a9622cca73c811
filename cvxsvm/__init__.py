"""The support vector machine as an executable proof: cvxpy proposes, exact arithmetic decides."""

from cvxsvm.errors import CvxsvmError, InputError, NotSeparableError
from cvxsvm.kernels import RBF, Linear, Polynomial, Precomputed
from cvxsvm.problem import Problem
