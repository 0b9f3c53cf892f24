"""The files that record a run: console logs, ETDumps and traces."""
