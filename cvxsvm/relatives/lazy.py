"""`cp`, which is cvxpy, imported when a program is first built.

The oracle and the command line import the models, and cvxpy takes half a second to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["cp"]


class _Cvxpy:
    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):  # doctest and the like look for these on every object
            raise AttributeError(name)
        return getattr(import_module("cvxpy"), name)


if TYPE_CHECKING:
    import cvxpy as cp
else:
    cp = _Cvxpy()
