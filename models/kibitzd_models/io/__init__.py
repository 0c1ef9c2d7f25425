"""Reading and writing files: text, PGN, Lichess JSON and weights."""
