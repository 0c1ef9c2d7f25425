"""Sources that follow games through Lichess's API."""
