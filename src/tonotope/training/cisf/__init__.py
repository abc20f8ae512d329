"""Training the network of CISF."""
