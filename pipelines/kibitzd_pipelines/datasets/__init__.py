"""The archive as data sets, and the loop that trains on them."""
