"""Verdicts: comparing a run with a device or another target, explaining differences, and checking programs. Private."""
