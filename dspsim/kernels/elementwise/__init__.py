"""Kernels in which each result depends on the operands at its own position."""
