"""Shadow models, which predict beside the main model for the scoreboard and the archive alone."""
