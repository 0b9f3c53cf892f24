"""The traits that many portable operators share, and where upstream keeps their sources as of ExecuTorch 1.4.1."""

from dspsim.runtime.traits import Family, Roles, Traits

ELEMENTWISE = Traits(Family.ELEMENTWISE, roles=Roles(input="self"))
BINARY = ELEMENTWISE.with_roles(other="other")  # of two tensors
MOVEMENT = Traits(Family.MOVEMENT, roles=Roles(input="self"))
COMPLEX_MOVEMENT = MOVEMENT._replace(takes_complex=True)
REDUCTION = Traits(Family.REDUCTION, roles=Roles(input="self"))
FILL = Traits(Family.FILL)

PRIMITIVES_FILE = "kernels/prim_ops/register_prim_ops.cpp"


def portable_file(name: str) -> str:
    return f"kernels/portable/cpu/{name}"
