from dspsim.program.dtypes import Array, DType

CHANNEL_PADDING: int
FORMATS: dict[str, int]

class InstructionSet:
    name: str
    lanes: int
    panel_columns: int
    narrow_dtype: DType | None
    has_chains: bool

def supported() -> list[InstructionSet]: ...

class Epilogue:
    itemsize: int
    per_channel: bool
    def __init__(
        self,
        rounding: int,
        dtype: DType,
        zero: int,
        postscale: float,
        scales: Array,
        multipliers: Array,
        shifts: Array,
        bounded: bool,
        scalar: bool,
        fused_factor: int,
        table: Array | None,
    ) -> None: ...
    def reordered(self, channels: Array) -> Epilogue: ...
