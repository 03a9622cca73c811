"""`verify`: prove the programs equivalent, and hold cvxpy's answers against the optimum."""
