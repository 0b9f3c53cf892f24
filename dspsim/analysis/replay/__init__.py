"""Runs a method beside the evidence, and judges each instruction."""
