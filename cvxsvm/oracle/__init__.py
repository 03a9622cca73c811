"""Ground truth for other solvers: the audit, its diagnoses, the cases and the shrinker."""
