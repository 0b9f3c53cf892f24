"""Finds out why one instruction's results differ."""
