"""Compiled kernels. Private."""
