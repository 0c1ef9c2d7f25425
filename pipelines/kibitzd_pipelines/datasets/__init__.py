"""The archive as data sets: export, splits, pseudonyms and erasure."""
