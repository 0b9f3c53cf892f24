#!/usr/bin/env python3
"""Export example networks with ExecuTorch's Cadence compiler. Their weights are seeded or pretrained.

Needs `executorch` 1.6.0 or 1.4.1 with its `torch`, for peers `onnxruntime` and `onnxscript`, and for pretrained
networks `transformers`. It writes:

  FOLDER/models/generic/NAME.pte   the program
  FOLDER/models/generic/NAME.npz   example inputs, as forward/RUN/input/I
  FOLDER/peers/NAME.onnx           with --peers: the same network in int8 for the benchmarks' peers, whose bits differ

It writes no expected outputs: only upstream's kernels or a device can give those, as forward/RUN/output/I.
"""

import argparse
import sys
import tempfile
import typing
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
import typing_extensions
from networks import NETWORKS, PRETRAINED, Inputs, Network, instantiate

CALIBRATION_RUNS = 8
EXAMPLE_RUNS = 2
MODES = {"minimal": 0, "default": 3, "size": 4}  # the opt_level that each was before ExecuTorch 1.5


def quantizer_of(network: Network) -> Any:
    from executorch.backends.cadence.aot.quantizer import quantizer as quantizers

    quantizer = getattr(quantizers, f"Cadence{network.quantizer}Quantizer")()
    if network.per_channel:
        if not hasattr(quantizers, "qconfig_A8W8sym_per_channel"):
            raise NotImplementedError("per-channel weights need ExecuTorch 1.6.0")
        for part in quantizer.quantizers:
            # That is the convolutions'. Linear layers stay per tensor, or the compiler would drop their biases.
            if part.quantization_config is quantizers.qconfig_A8W8sym:
                part.quantization_config = quantizers.qconfig_A8W8sym_per_channel
    return quantizer


def compile_program(model: torch.nn.Module, samples: list[Inputs], network: Network) -> bytes:
    vars(typing).setdefault("override", typing_extensions.override)  # the compiler imports it, and Python 3.11 lacks it
    from executorch.backends.cadence.aot import compiler

    quantized = compiler.quantize_pt2(model, samples[0], quantizer_of(network), calibration_data=samples)
    if hasattr(compiler, "CompileMode"):
        mode = next((name for name, level in MODES.items() if level == network.opt_level), "default")
        options = {"mode": compiler.CompileMode(mode)}
    else:
        options = {"opt_level": network.opt_level}
    return bytes(compiler._lower_ep_to_cadence_gen_etrecord(quantized, **options).buffer)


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
    names = f"default: all of {', '.join(NETWORKS)}; pretrained, and downloaded only if named: {', '.join(PRETRAINED)}"
    parser.add_argument("names", nargs="*", metavar="NAME", help=names)
    level = parser.add_mutually_exclusive_group()
    level.add_argument("--mode", choices=MODES, help="export in this mode, as NAME_MODE; for 1.4.1, at level 0, 3 or 4")
    level.add_argument(
        "--opt-level", type=int, choices=range(1, 5), help="export at level N, as NAME_optN; for 1.6.0, 1 and 2 mean 3"
    )
    parser.add_argument(
        "--per-channel", action="store_true", help="give convolutions a scale for each channel, as NAME_per_channel"
    )
    parser.add_argument("--peers", action="store_true", help="also write an ONNX peer of each network")
    args = parser.parse_args()
    known = NETWORKS | PRETRAINED
    if unknown := [name for name in args.names if name not in known]:
        parser.error(f"no network is called {', '.join(unknown)}; choose from {', '.join(known)}")

    failures = 0
    for name in args.names or NETWORKS:
        network = known[name]
        if args.per_channel:
            name, network = f"{name}_per_channel", network._replace(per_channel=True)
        if args.mode:
            name, network = f"{name}_{args.mode}", network._replace(opt_level=MODES[args.mode])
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
