"""The files in a data folder."""
