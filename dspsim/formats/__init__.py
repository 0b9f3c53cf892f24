"""Bytes to records and back. Private."""
