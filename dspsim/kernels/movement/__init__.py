"""Kernels that move elements without changing them."""
