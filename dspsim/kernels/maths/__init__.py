"""The float32 maths functions, as each modelled C library computes them."""
