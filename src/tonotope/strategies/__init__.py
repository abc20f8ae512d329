"""Audio to pattern."""
