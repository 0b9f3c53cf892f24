"""The files that hold a compiled program or its weights."""
