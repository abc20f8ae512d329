"""Training the autoencoder codecs, and searching for their settings."""
