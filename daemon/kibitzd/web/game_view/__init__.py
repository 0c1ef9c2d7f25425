"""What the page of one game shows beyond the current position."""
