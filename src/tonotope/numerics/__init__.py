"""Building blocks of the Numba kernels."""
