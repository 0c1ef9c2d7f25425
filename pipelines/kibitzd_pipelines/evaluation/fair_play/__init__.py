"""Measures profiles and alerts on a roster of real players, and sets the alerts' thresholds."""
