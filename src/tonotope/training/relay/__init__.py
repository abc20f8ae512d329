"""Training `relay-K`."""
