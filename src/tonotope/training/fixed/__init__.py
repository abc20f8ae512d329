"""Training the tables of `fixed-K`."""
