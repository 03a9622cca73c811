"""Having cvxpy solve a program in floats, and measuring how far an answer is from the optimum."""
