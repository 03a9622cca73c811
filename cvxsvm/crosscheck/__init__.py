"""`verify`: solve each formulation on its own, and hold them against the proven optimum."""
