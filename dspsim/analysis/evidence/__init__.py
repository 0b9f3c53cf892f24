"""Turns what came back from a device into runs to compare with."""
