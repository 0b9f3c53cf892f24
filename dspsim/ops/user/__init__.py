"""Operators whose kernels are users' own NumPy functions. docs/own-kernels.md gives the contract."""
