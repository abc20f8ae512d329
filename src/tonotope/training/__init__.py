"""Training, and the only place that imports JAX or SMAC."""
