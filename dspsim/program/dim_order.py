"""ExecuTorch's questions about dim order."""

from collections.abc import Sequence

from dspsim.program.records import Shape


def channels_last(rank: int) -> Shape:
    return (0, *range(2, rank), 1)


def is_contiguous(dim_order: Shape) -> bool:
    return dim_order == tuple(range(len(dim_order)))


def is_channels_last(dim_order: Shape) -> bool:
    return len(dim_order) in (4, 5) and dim_order == channels_last(len(dim_order))


def are_same(dim_orders: Sequence[Shape]) -> bool:
    """As upstream decides it: all are contiguous or all are channels-last, whatever their ranks.

    So two equal dim orders of any other kind are not the same.
    """
    return len(dim_orders) < 2 or all(map(is_contiguous, dim_orders)) or all(map(is_channels_last, dim_orders))
