from dspsim.program.dtypes import Array, DType

FORMATS: dict[str, int]

class InstructionSet:
    name: str
    lanes: int
    panel_columns: int
    narrow_dtype: DType | None

def supported() -> list[InstructionSet]: ...

class Epilogue:
    itemsize: int
    def __init__(
        self,
        rounding: int,
        dtype: DType,
        zero: int,
        prescale: float,
        scales: Array,
        multipliers: Array,
        shifts: Array,
        bounded: bool,
        scalar: bool,
        table: Array | None,
    ) -> None: ...
