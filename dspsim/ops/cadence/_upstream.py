"""Where upstream keeps the kernels that this package models."""


def generic(name: str) -> str:
    return f"backends/cadence/generic/operators/op_{name}.cpp"
