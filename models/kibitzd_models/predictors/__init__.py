"""Models that others have published, behind the same interface as the bundled one."""
