"""Measures of whether a player had an engine's help."""
