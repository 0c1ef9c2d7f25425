"""The source that follows a PGN file or address as it is rewritten."""
