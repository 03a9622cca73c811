"""For the reader with a pencil: test a hand-derived program, or a claim about optima."""
