"""Scores: predicted intelligibility, and fidelity to the uncoded pattern."""
