#!/usr/bin/env python3
"""Export example networks with ExecuTorch's Cadence compiler. Their weights are random and seeded.

Needs `pip install executorch==1.4.1 torch==2.13.0`, and for peers `onnxruntime` and `onnxscript`. It writes:

  FOLDER/models/generic/NAME.pte   the program
  FOLDER/models/generic/NAME.npz   example inputs, as forward/RUN/input/I
  FOLDER/peers/NAME.onnx           with --peers: the same network in int8 for ONNX Runtime, whose bits differ

It writes no expected outputs: only upstream's kernels or a device can give those, as forward/RUN/output/I.
"""

import argparse
import sys
import tempfile
import typing
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
import typing_extensions
from networks import NETWORKS, Inputs, Network, instantiate

CALIBRATION_RUNS = 8
EXAMPLE_RUNS = 2


def compile_program(model: torch.nn.Module, samples: list[Inputs], network: Network) -> bytes:
    vars(typing).setdefault("override", typing_extensions.override)  # the compiler imports it, and Python 3.11 lacks it
    from executorch.backends.cadence.aot import compiler
    from executorch.backends.cadence.aot.quantizer import quantizer as quantizers

    quantizer = getattr(quantizers, f"Cadence{network.quantizer}Quantizer")()
    quantized = compiler.quantize_pt2(model, samples[0], quantizer, calibration_data=samples)
    return bytes(compiler._lower_ep_to_cadence_gen_etrecord(quantized, opt_level=network.opt_level).buffer)


def unshare_weights(path: Path) -> None:
    """Gives each use of a weight its own copy. The exporter merges equal tensors, and once they are quantized
    ONNX Runtime cannot load the model with `session.x64quantprecision`, which keeps its sums from saturating.
    """
    import onnx

    model = onnx.load(path)
    weights = {t.name: t for t in model.graph.initializer if t.dims and t.data_type == onnx.TensorProto.FLOAT}
    uses: Counter[str] = Counter()
    for node in model.graph.node:
        for i, name in enumerate(node.input):
            uses[name] += 1
            if name in weights and uses[name] > 1:
                model.graph.initializer.append(weights[name])
                model.graph.initializer[-1].name = node.input[i] = f"{name}_use{uses[name]}"
    onnx.save(model, path)


def write_peer(model: torch.nn.Module, samples: list[Inputs], path: Path) -> None:
    """Opset 20, statically quantized: QDQ format, uint8 activations, int8 weights, one scale per tensor."""
    from onnxruntime import quantization

    names = [f"input{i}" for i in range(len(samples[0]))]
    feeds = ({name: x.numpy() for name, x in zip(names, sample, strict=True)} for sample in samples)

    class Calibration(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(feeds, None)

    path.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        floating = Path(scratch, "float.onnx")
        torch.onnx.export(model, samples[0], floating, input_names=names, opset_version=20, verbose=False)
        unshare_weights(floating)
        quantization.quantize_static(
            floating,
            path,
            Calibration(),
            quant_format=quantization.QuantFormat.QDQ,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )


def export(name: str, network: Network, folder: Path, peer: bool) -> Path:
    torch.manual_seed(0)
    model = instantiate(network)
    samples = [network.inputs.draw() for _ in range(CALIBRATION_RUNS)]
    examples = [network.inputs.draw() for _ in range(EXAMPLE_RUNS)]
    program = compile_program(model, samples, network)

    path = folder / "models" / "generic" / f"{name}.pte"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(program)
    arrays = {f"forward/{run}/input/{i}": x.numpy() for run, xs in enumerate(examples) for i, x in enumerate(xs)}
    np.savez_compressed(path.with_suffix(".npz"), **arrays)
    if peer:
        write_peer(model, samples, folder / "peers" / f"{name}.onnx")
    return path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(NETWORKS)}")
    parser.add_argument("--opt-level", type=int, choices=range(1, 5), help="export at this level N, as NAME_optN")
    parser.add_argument("--peers", action="store_true", help="also write an ONNX peer of each network")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in NETWORKS]:
        parser.error(f"no network is called {', '.join(unknown)}; choose from {', '.join(NETWORKS)}")

    failures = 0
    for name in args.names or NETWORKS:
        network = NETWORKS[name]
        if args.opt_level:
            name, network = f"{name}_opt{args.opt_level}", network._replace(opt_level=args.opt_level)
        try:
            with ProcessPoolExecutor(1) as process:  # within one process, each export is slower than the last
                print(process.submit(export, name, network, args.folder, args.peers).result(), flush=True)
        except Exception as error:  # the compiler refuses some networks at some levels, such as conv2d at level 4
            print(f"{name}: {type(error).__name__}: {error}", file=sys.stderr, flush=True)
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
