"""What the builds for all of Cadence's DSPs share: routes for the generic kernels, and conditions on a call."""

from dspsim.program.dtypes import FLOAT32, INT16, is_floating
from dspsim.program.records import Dynamism
from dspsim.runtime.operator import tensors_in
from dspsim.runtime.tensor import Tensor
from dspsim.targets.groups import named
from dspsim.targets.rules import GENERIC_KERNEL, Code, Invocation, Route, When
from dspsim.targets.target import Label, Release

FLOAT_LIBRARY = Code("a vendor's float kernel", vendor=True)

ADD_TENSORS = named("add and sub of tensors", aten="add.out sub.out")
SUB = named("sub", aten="sub.out")
SOFTMAX = named("softmax", aten="_softmax.out")
PERMUTE = named("permute", aten="permute_copy.out")
_ADD_SCALAR = named("add and sub of a scalar", aten="add.Scalar_out sub.Scalar_out rsub.Scalar_out")
_FUSABLE = named(
    "sums of products",
    aten="""
        _native_batch_norm_legit.no_stats_out _native_batch_norm_legit.out _native_batch_norm_legit_no_training.out
        _upsample_bicubic2d_aa.out _upsample_bilinear2d_aa.out addmm.out arange.start_out convolution.out
        grid_sampler_2d.out native_group_norm.out native_layer_norm.out upsample_bilinear2d.vec_out var.correction_out
        var.out var_mean.correction_out
    """,
    cadence="""
        conv1d.out conv2d.out conv3d.out fully_connected.out rope.out rope_rotate_stacked_halves.out
        transposed_convolution.out
    """,
)
_MATRIX_PRODUCTS = named("mm and bmm", aten="bmm.out mm.out")


def as_portable(release: Release) -> Release:
    """For a build whose add, embedding, full and view_copy are not the narrower ones of early host builds."""
    return release._replace(replaced_by_cadence=frozenset())


def inputs_of(invocation: Invocation) -> list[Tensor]:
    parameters = invocation.operator.schema.parameters
    return tensors_in(invocation[parameter.name] for parameter in parameters if not parameter.is_result)


def outputs_of(invocation: Invocation) -> list[Tensor]:
    parameters = invocation.operator.schema.parameters
    return tensors_in(invocation[parameter.name] for parameter in parameters if parameter.is_result)


def first_of_types(tensors: list[Tensor], names: tuple[str, ...]) -> str:
    return next((f"it is {tensor.dtype.name}" for tensor in tensors if tensor.dtype.name in names), "")


def is_int16(invocation: Invocation) -> bool:
    return invocation.dtype == INT16


def has_rank_0(invocation: Invocation) -> bool:
    return invocation.source.rank == 0


def across_rows(invocation: Invocation) -> bool:
    """For a softmax that is not along the last dimension."""
    return invocation["dim"] not in (-1, invocation.source.rank - 1)


def softmax_transposes(invocation: Invocation) -> list[int]:
    """The library's softmax takes float32 rows, so for another dimension the input and the result are transposed."""
    return [invocation.source.nbytes] * 2 if invocation.dtype == FLOAT32 and across_rows(invocation) else []


def negative_dims(invocation: Invocation) -> str:
    return f"dims is {invocation['dims']}" if min(invocation["dims"], default=0) < 0 else ""


def below_bound(invocation: Invocation) -> str:
    """For a kernel that never resizes, whose output therefore keeps the shape that the program declares."""
    outputs = [out for out in outputs_of(invocation) if out.shape != out.bound]
    return f"it stays {list(outputs[0].bound)}, and should be {list(outputs[0].shape)}" if outputs else ""


def has_dynamic_output(invocation: Invocation) -> bool:
    """`check` sees a program at its bounds, so it needs this to warn of what `below_bound` would find."""
    return any(out.dynamism != Dynamism.STATIC for out in outputs_of(invocation))


def _has_floats(invocation: Invocation) -> bool:
    return any(tensor.declared and is_floating(tensor.dtype) for tensor in tensors_in(invocation.arguments.values()))


ALL_INTEGERS = When("all tensors are integers", lambda invocation: not _has_floats(invocation))
SCALED_FLOATS = When("alpha scales floats", lambda invocation: invocation["alpha"] != 1 and _has_floats(invocation))

# For generic kernels with a float product that feeds a sum, which a DSP's compiler may fuse in its own way.
FUSABLE_ROUTES = (
    Route(operators=_ADD_SCALAR, when=SCALED_FLOATS, runs=GENERIC_KERNEL, label=Label.APPROXIMATE),
    Route(operators=_FUSABLE, when=ALL_INTEGERS, runs=GENERIC_KERNEL),
    Route(operators=_FUSABLE, runs=GENERIC_KERNEL, label=Label.APPROXIMATE),
)
FUSABLE_PRODUCT_ROUTES = (  # for a core that has no matrix product of its own
    Route(operators=_MATRIX_PRODUCTS, when=ALL_INTEGERS, runs=GENERIC_KERNEL),
    Route(operators=_MATRIX_PRODUCTS, runs=GENERIC_KERNEL, label=Label.APPROXIMATE),
)
