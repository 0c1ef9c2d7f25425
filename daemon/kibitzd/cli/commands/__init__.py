"""One module a command, each imported only when it runs: most need torch, and some must not."""
