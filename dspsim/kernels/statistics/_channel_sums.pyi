from dspsim.program.dtypes import Array

def add_sums(
    ours: tuple[Array, int, float, float],
    theirs: tuple[Array, int, float, float],
    limits: tuple[float, float],
    pivots: Array,
    sums: Array,
    vector_bits: int,
) -> None: ...
