"""Finds the core, release and build traits that reproduce the evidence."""
