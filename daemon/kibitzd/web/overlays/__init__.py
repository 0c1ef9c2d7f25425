"""What goes on air: which game an address shows, and its numbers as text."""
