"""Training the denoiser."""
