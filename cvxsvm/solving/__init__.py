"""Floating-point work with cvxpy. Nothing here is trusted."""
