from dspsim.program.dtypes import Array

def add_sums(
    ours: Array,
    our_kind: int,
    our_scale: float,
    our_zero: float,
    theirs: Array,
    their_kind: int,
    their_scale: float,
    their_zero: float,
    lowest: float,
    highest: float,
    pivots: Array,
    sums: Array,
) -> None: ...
