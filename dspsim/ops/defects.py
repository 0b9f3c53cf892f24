"""The defects that an operator's own kernel has on every core. Operators name them to `ctx.meet_defect`."""

OPERATOR_DEFECTS = frozenset(
    {
        "broken-add",
        "broken-broadcast",
        "empty-window",
        "groups-without-bias",
        "int32-zero-points",
        "one-row-convolution",
        "per-channel-dim-order",
        "scratch-too-small",
        "transposed-convolution",
    }
)
