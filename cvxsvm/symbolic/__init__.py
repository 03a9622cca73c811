"""A cvxpy program as formulas that hold for any m and d, and its Lagrangian dual."""
