"""Fits the detector of assistance to synthetic help, and calibrates it on honest players."""
