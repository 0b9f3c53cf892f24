"""Runs a function over many samples, here or on an executor's workers."""
