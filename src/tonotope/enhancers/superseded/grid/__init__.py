"""The denoiser of release 0.2.0, which hears one microphone and does not look ahead."""
