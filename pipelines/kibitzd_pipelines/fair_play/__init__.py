"""Evidence about players, the alerts that it raises, and reports on both."""
