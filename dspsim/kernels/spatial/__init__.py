"""Kernels on windows and coordinates of images."""
