"""Checksums by which a golden header's log is tied to its program and its inputs. They are part of that format."""

import zlib
from collections.abc import Sequence
from typing import Any

from dspsim.analysis.comparison.differences import crc32
from dspsim.program.records import MethodSpec, OperatorCall, TensorSpec


def program_fingerprint(spec: MethodSpec) -> int:
    """Of the operators and the constants, and so the same for a program in any container."""
    operators = [call.operator if isinstance(call, OperatorCall) else "" for call in spec.instructions]
    constants = {zlib.crc32(v.data.data) for v in spec.values if isinstance(v, TensorSpec) and v.data is not None}
    return zlib.crc32(" ".join([*operators, *map(str, sorted(constants))]).encode())


def inputs_fingerprint(spec: MethodSpec, inputs: Sequence[Any]) -> int:
    pairs = zip(spec.input_specs, inputs, strict=True)
    checksums = [crc32(array, value.dim_order) for value, array in pairs if isinstance(value, TensorSpec)]
    return zlib.crc32(" ".join(map(str, checksums)).encode())
