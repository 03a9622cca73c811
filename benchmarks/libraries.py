"""What the conformance suite finds in common libraries:  python benchmarks/libraries.py

Prints the table of docs/oracle.md. Each library runs at its defaults, but for what is shown.
"""

import ctypes
import tempfile
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

from liblinear import liblinearutil
from libsvm import svmutil
from sklearn.linear_model import SGDClassifier
from sklearn.svm import SVC, LinearSVC

from cvxsvm import Candidate, audit
from cvxsvm.testing import cases


def fitted(make, problem):
    return Candidate.from_sklearn(problem, make(problem).fit(problem.X, problem.y))


def saved(train, save, options, problem):
    ctypes.CDLL(None).srand(1)  # LIBLINEAR shuffles with C's rand()
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model"))
        save(path, train(problem.y.tolist(), problem.X.tolist(), f"-q -c {problem.C} {options}"))
        return Candidate.from_model_file(problem, path)


svc = partial(fitted, lambda p: SVC(kernel="linear", C=p.C))
linear_svc = partial(fitted, lambda p: LinearSVC(C=p.C, random_state=0))
sgd = partial(fitted, lambda p: SGDClassifier(alpha=p.lam, random_state=0))
libsvm = partial(saved, svmutil.svm_train, svmutil.svm_save_model, "-t 0")
liblinear = partial(saved, liblinearutil.train, liblinearutil.save_model)

STANDARD = "standard", cases()
ILL_SCALED = "ill-scaled only", [case for case in cases(ill_scaled=True) if case not in cases()]
PENALIZED = "squared hinge, penalized b", cases(loss="squared_hinge", intercept="penalized")
NO_B = "squared hinge, no b", cases(loss="squared_hinge", intercept="none")
ROWS = [
    ('`SVC(kernel="linear")`', svc, [STANDARD, ILL_SCALED]),
    ("LIBSVM `-t 0`", libsvm, [STANDARD, ILL_SCALED]),
    ("`LinearSVC()`", linear_svc, [STANDARD, PENALIZED]),
    ("LIBLINEAR", partial(liblinear, ""), [STANDARD, NO_B]),
    ("LIBLINEAR `-e 0.0001`", partial(liblinear, "-e 0.0001"), [NO_B]),
    ("`SGDClassifier(alpha=λ)`", sgd, [STANDARD]),
]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| solver | cases | passed | commonest diagnoses |\n|---|---|---|---|")
    for name, solver, suites in ROWS:
        for title, suite in suites:
            results = [audit(case.problem, solver(case.problem)) for case in suite]
            codes = Counter(d.code for result in results for d in result.diagnoses)
            found = ", ".join(f"`{code}` {n}" for code, n in codes.most_common(3))
            passed = f"{sum(map(bool, results))} of {len(suite)}"
            print(f"| {name} | {title} | {passed} | {found} |", flush=True)
