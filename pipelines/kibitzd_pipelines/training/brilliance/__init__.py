"""Training the brilliance classifier on annotated moves, and measuring it."""
