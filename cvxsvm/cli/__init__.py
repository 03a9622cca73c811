"""The command line."""

from cvxsvm.cli.commands import main

__all__ = ["main"]
