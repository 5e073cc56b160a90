"""Sparse fixed-point counts, and the kernels that score and learn with them."""
