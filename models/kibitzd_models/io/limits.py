"""How much input is accepted. Each is well above real use; docs/input.md lists them."""

MAX_LINE_CHARS = 4_000_000
MAX_PLIES = 5000
MAX_NESTING = 1000
MAX_TAGS, MAX_TAG_CHARS = 200, 2000
# Of one game, with its comments and what stands before it; or of settings or a list of players.
MAX_TEXT_LINES, MAX_TEXT_CHARS = 200_000, 16_000_000
# A file of games is streamed, so it may be of any size. Real ones shrink tenfold or so.
MAX_INFLATION, INFLATION_GRACE_BYTES = 200, 32_000_000
MAX_FEED_BYTES = 64_000_000  # PGN that is being followed is held in memory.
