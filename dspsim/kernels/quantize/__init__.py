"""Quantization, dequantization and the rounding rules."""
