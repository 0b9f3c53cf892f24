"""The operators of ExecuTorch's Cortex-M backend, as CMSIS-NN's plain C computes them."""
