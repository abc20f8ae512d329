"""Training `stream-B`."""
