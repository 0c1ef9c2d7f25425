"""Trains the brilliance classifier on annotated moves."""
