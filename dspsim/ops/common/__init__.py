"""Checks and building blocks that several families of operators share."""
