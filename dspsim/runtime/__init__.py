"""ExecuTorch's runtime: tensors, the kernel context, and the loading and running of a method. Private."""
