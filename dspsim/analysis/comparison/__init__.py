"""Measures how two tensors differ."""
