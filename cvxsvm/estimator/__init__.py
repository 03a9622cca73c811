"""The proven optima behind the interfaces of scikit-learn's SVMs."""

try:
    from sklearn.utils.validation import validate_data  # noqa: F401 (it is new in 1.6)
except ImportError as error:
    raise ImportError("The estimators need scikit-learn 1.6+: pip install scikit-learn") from error

# Stored models name cvxsvm.estimator.ReferenceSVC.
from cvxsvm.estimator.classifiers import ReferenceNuSVC, ReferenceSVC
from cvxsvm.estimator.relatives import ReferenceNuSVR, ReferenceOneClassSVM, ReferenceSVR

__all__ = [
    "ReferenceNuSVC",
    "ReferenceNuSVR",
    "ReferenceOneClassSVM",
    "ReferenceSVC",
    "ReferenceSVR",
]
