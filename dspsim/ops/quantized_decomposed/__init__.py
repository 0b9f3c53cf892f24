"""PyTorch's own quantization operators, as the kernels in ExecuTorch's kernels/quantized compute them."""
