"""Sums over tensors for reports. No target's bits depend on them."""
