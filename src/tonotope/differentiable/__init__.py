"""The maths that training needs, written once for NumPy, JAX and PyTorch arrays. Tests hold it equal to the kernels."""
