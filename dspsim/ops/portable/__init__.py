"""ExecuTorch's portable and primitive operators."""
