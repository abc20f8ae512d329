"""One chain from audio to audio."""
