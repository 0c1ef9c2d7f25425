"""Idempotent functions of the events, which run in the daemon or in a Faust worker."""
