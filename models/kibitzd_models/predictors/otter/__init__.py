"""Otter, a published model of human moves."""
