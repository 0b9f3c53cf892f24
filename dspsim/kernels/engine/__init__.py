"""Binds kernel calls to memory, and runs them on the thread pool."""
