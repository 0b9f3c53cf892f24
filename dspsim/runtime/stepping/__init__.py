"""Runs a method without a plan, holds its loops to their limit, and keeps its variables between calls."""
