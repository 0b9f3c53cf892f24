"""The files that hold inputs, outputs and data sets."""
