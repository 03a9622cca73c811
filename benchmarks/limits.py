"""Run each command at its limits, under a 2 GB cap:  python benchmarks/limits.py [word ...]

Prints the table of docs/limits.md. Words choose rows by name. It needs Linux.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np
from sklearn.datasets import dump_svmlight_file

from cvxsvm.examples import gaussians


def in_python(call, m, d, options=""):
    code = f"{call}(Problem(*examples.gaussians({m}, {d}), {options}))"
    return lambda: ["-c", f"from cvxsvm import *; assert {code}"]


def on_table(m, d, *options):
    def arguments():
        X, y = gaussians(m, d)
        np.savetxt("data.csv", np.column_stack([X, y]), delimiter=",", fmt="%.17g")
        return ["-m", "cvxsvm", "solve", "data.csv", *options]

    return arguments


def on_sparse_file():
    rng = np.random.default_rng(0)
    X = (rng.random((50_000, 300)) < 0.04) * 1.0
    dump_svmlight_file(X, X @ rng.standard_normal(300) > rng.standard_normal(50_000), "data.txt")
    return ["-m", "cvxsvm", "solve", "data.txt"]


ROWS = {
    "`solve`, 2,000,000 × 20": in_python("solve", 2_000_000, 20),
    "`solve`, 50 × 100,000": in_python("solve", 50, 100_000),
    "`solve`, 2,200 × 2,200": in_python("solve", 2_200, 2_200),
    "`solve`, RBF, 50,000 × 20": in_python("solve", 50_000, 20, "kernel=RBF()"),
    "`solve`, polynomial, 5,000 × 20": in_python("solve", 5_000, 20, "kernel=Polynomial()"),
    "`verify`, 200,000 × 20": in_python("verify", 200_000, 20),
    "`verify`, RBF, 2,000 × 20": in_python("verify", 2_000, 20, "kernel=RBF()"),
    "file, CSV, 50,000 × 20": on_table(50_000, 20),
    "file, CSV, 100,000 × 20": on_table(100_000, 20),
    "file, CSV, 238,000 × 20": on_table(238_000, 20),
    "file, LIBSVM, 50,000 × 300": on_sparse_file,
    "`--certificate`, 125,000 × 20": on_table(125_000, 20, "--certificate", "proof.json"),
    "`check` of that certificate": lambda: ["-m", "cvxsvm", "check", "proof.json"],
}


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))


if __name__ == "__main__":
    print("| work | time | peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, arguments in ROWS.items():
            if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
                continue
            command, start = [sys.executable, *arguments()], time.perf_counter()
            child = subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=cap)
            _, status, usage = os.wait4(child.pid, 0)
            seconds = f"{time.perf_counter() - start:.0f} s" if status == 0 else "**failed**"
            print(f"| {name} | {seconds} | {usage.ru_maxrss / 2**20:.1f} GB |", flush=True)
