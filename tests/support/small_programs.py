"""Programs written in place, as op sequences with NumPy constants."""

import numpy as np

import dspsim
from dspsim.sequence.reading import build_program


def program_of(*instructions, **sections):
    """Each instruction is a dict, or an operator's name and a dict of its arguments."""
    listed = [entry if isinstance(entry, dict) else {"op": entry[0], **entry[1]} for entry in instructions]
    return dspsim.Program(build_program({"version": 1, "instructions": listed, **sections}))


def floats(*shape, **more):
    return {"dtype": "float32", "shape": list(shape), **more}


def linear(source, out, **changed):
    """Of the constants `w` and `b`, with a scale of 2^-8."""
    return {
        "op": "cadence::quantized_linear.per_tensor_out",
        **{"src": source, "weight": "w", "bias": "b", "src_zero_point": 3, "weight_zero_point": 0},
        **{"out_multiplier": 2**30, "out_shift": -7, "out_zero_point": -5, "offset": None, "out": out, **changed},
    }


def linear_chain(layers, rows=16, width=32, **changed):
    """A program and its inputs. About one sum in 256 is a tie."""
    generator = np.random.default_rng(layers)
    weights = generator.integers(-80, 80, (width, width), np.int8)
    program = program_of(
        *(linear(f"x{layer}", f"x{layer + 1}", **changed) for layer in range(layers)),
        inputs={"x0": {"dtype": "int8", "shape": [rows, width]}},
        constants={"w": weights, "b": generator.integers(-900, 900, width, np.int32)},
    )
    return program, [generator.integers(-128, 128, (rows, width), np.int8)]
