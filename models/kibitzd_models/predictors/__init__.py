"""Models of human moves: one interface, the bundled scorer, and models that others published."""
