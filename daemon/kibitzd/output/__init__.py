"""Consumers of the journal."""
