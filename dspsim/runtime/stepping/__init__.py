"""Runs a method without a plan, and holds its loops to their limit."""
