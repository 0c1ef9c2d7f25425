"""Builds the events, writes them to the journal, and delivers them from there."""
