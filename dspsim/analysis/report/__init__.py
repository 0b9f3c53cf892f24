"""Verdicts and findings, as records, text and pages."""
