"""Stockfish: searches, their cache, and judgements of moves."""
