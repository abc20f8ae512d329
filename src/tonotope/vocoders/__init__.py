"""Pattern to audio."""
