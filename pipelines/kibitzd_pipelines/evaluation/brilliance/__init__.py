"""Measures the brilliance classifier and the flags that it leads to."""
