"""Pattern to bits and back, with no added delay."""
