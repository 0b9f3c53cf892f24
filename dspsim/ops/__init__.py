"""One function for each operator: it checks, resizes, and describes the kernel calls. Private."""
