"""Release 0.1.0 keeps working. Its record in version1/ is added to, and never changed."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import release

import cvxsvm
from cvxsvm import checker

STORED = Path(__file__).parent / "version1"
INTERFACE = json.loads((STORED / "interface.json").read_text())
PICKLES = json.loads((STORED / "pickles.json").read_text())


def breaks(old, new):
    """The parameters on which a call that suited `old` could fail, or change its meaning."""
    broken = []
    for place, (name, kind, default) in enumerate(old):
        if kind.startswith("VAR"):
            kept = any(p[1] == kind for p in new)
        else:
            candidates = new if kind == "KEYWORD_ONLY" else new[place : place + 1]
            kept = any(
                p[0] == name and p[1] in (kind, "POSITIONAL_OR_KEYWORD") and default in (None, p[2])
                for p in candidates
            )
        if not kept:
            broken.append(name)
    known = {p[0] for p in old}
    required = [name for name, kind, default in new if default is None and "VAR" not in kind]
    return broken + [name for name in required if name not in known]


def test_additions_are_allowed_and_changes_are_not():
    X, C = ["X", "POSITIONAL_OR_KEYWORD", None], ["C", "POSITIONAL_OR_KEYWORD", "1"]
    assert breaks([X, C], [X, C, ["nu", "KEYWORD_ONLY", "None"]]) == []
    assert breaks([X, C], [X, C, ["nu", "KEYWORD_ONLY", None]]) == ["nu"]
    assert breaks([X, C], [C, X]) == ["X", "C"]
    for changed in ([], [["C", "KEYWORD_ONLY", "1"]], [["C", "POSITIONAL_OR_KEYWORD", "2"]]):
        assert breaks([X, C], [X, *changed]) == ["C"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return release.results(tmp_path_factory.mktemp("release"))


@pytest.mark.parametrize("name", INTERFACE["parameters"])
def test_parameters(name):
    assert breaks(INTERFACE["parameters"][name], release.parameters(name)) == []


@pytest.mark.parametrize("kind", INTERFACE["attributes"])
def test_attributes(made, kind):
    assert [name for name in INTERFACE["attributes"][kind] if not hasattr(made[kind], name)] == []


def test_names_and_keys(made):
    today = release.names(made)
    for kind, names in INTERFACE["names"].items():
        assert set(names) <= set(today[kind]), kind
    assert all(hasattr(cvxsvm, name) for name in INTERFACE["names"]["__all__"])


def test_errors_keep_their_bases():
    assert issubclass(cvxsvm.InputError, ValueError)
    assert issubclass(cvxsvm.InputError, cvxsvm.CvxsvmError)
    assert issubclass(cvxsvm.NotSeparableError, cvxsvm.CvxsvmError)


@pytest.mark.parametrize("command", INTERFACE["flags"])
def test_flags(command):
    assert set(INTERFACE["flags"][command]) <= set(release.flags(command))


@pytest.mark.parametrize("line", INTERFACE["runs"])
def test_exit_codes_and_json_keys(line):
    old, new = INTERFACE["runs"][line], release.outcome(line)
    assert new["code"] == old["code"]
    assert set(old["keys"]) <= set(new["keys"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", [*PICKLES, "precomputed.used", "problem.used"])
def test_pickles(name):
    thing = pickle.loads((STORED / f"pickles/{name}.pickle").read_bytes())
    expected, found = dict(PICKLES[name.removesuffix(".used")]), release.observe(thing)
    floats = found.pop("floats")
    for key, value in expected.pop("floats").items():
        np.testing.assert_allclose(floats[key], value, rtol=1e-12, atol=1e-12, err_msg=key)
    assert found == expected
    if expected.get("proof") in ("exact", "enclosure"):
        assert checker.check(getattr(thing, "optimum_", thing).certificate())
