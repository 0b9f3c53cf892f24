"""Trains the networks on made-up data, gives each a weak spot, and exports them with ExecuTorch 1.6.0.

python export.py FOLDER [NAME]...
"""

import copy
import sys
import tempfile
import typing
from pathlib import Path

import numpy as np
import torch
import typing_extensions
from networks import Attender, Perceptron, Spotter

vars(typing).setdefault("override", typing_extensions.override)  # the compiler imports it, and Python 3.11 lacks it
from executorch.backends.cadence.aot import compiler  # noqa: E402
from executorch.backends.cadence.aot.quantizer import patterns, quantizer  # noqa: E402

torch.set_num_threads(1)
torch.manual_seed(0)
PROTOTYPES = torch.randn(6, 4, 16)


def examples(count):
    labels = torch.randint(6, (count,))
    return (PROTOTYPES[labels] * 0.5 + torch.randn(count, 4, 16)).half().float(), labels


def trained(model):
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(150):
        x, labels = examples(64)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x), labels).backward()
        optimizer.step()
    return model.eval().requires_grad_(False)


def with_dead_channel(model):
    """A channel that is always off has huge weights, as a batch norm of tiny variance leaves them when folded."""
    model = copy.deepcopy(model)
    model.stem.weight[0], model.stem.bias[0] = 0, -1
    model.mix.weight[0], model.mix.bias[0] = 0, 0
    model.narrow.weight[0, 0] = 60
    return model


def with_offset(model):
    """A large constant rides on every feature, and the layer norm takes it off again."""
    model = copy.deepcopy(model)
    model.embed.bias += 400
    return model


def with_large_bias(model):
    model = copy.deepcopy(model)
    model.second.bias += torch.linspace(-3, 3, 16)
    return model


def per_channel():
    linear = quantizer.CadenceAtenQuantizer(patterns.LinearPattern(), quantizer.qconfig_A8W8sym_per_channel)
    return quantizer.CadenceQuantizer([linear, *quantizer.get_cadence_default_quantizers()[-2:]])


def main(folder, names):
    samples, labels = examples(200)
    np.savez_compressed(folder / "samples.npz", x=samples[:, None].numpy())
    np.save(folder / "labels.npy", labels.numpy().astype(np.uint8))
    spotter, perceptron, attender = trained(Spotter()), trained(Perceptron()), trained(Attender())
    typical = examples(48)[0]
    default = quantizer.CadenceDefaultQuantizer
    exports = {  # the model, its calibration data, and its quantizer; a float export has neither
        "spotter": (spotter, typical, default),
        "spotter.float": (spotter, None, None),
        "spotter_weights": (with_dead_channel(spotter), typical, default),
        "spotter_weights.float": (with_dead_channel(spotter), None, None),
        "perceptron": (with_large_bias(perceptron), typical, default),
        "perceptron.float": (with_large_bias(perceptron), None, None),
        "perceptron_bias": (with_large_bias(perceptron), typical, per_channel),
        "perceptron_quiet": (with_large_bias(perceptron), typical / 5, default),
        "attender": (attender, typical, default),
        "attender.float": (attender, None, None),
        "attender_offset": (with_offset(attender), typical, default),
        "attender_offset.float": (with_offset(attender), None, None),
        "perceptron_loud": (with_large_bias(perceptron), typical * 60, default),
        "spotter_fused": (spotter, typical, quantizer.CadenceFusedConvReluQuantizer),
    }
    for name in names or exports:
        model, calibration, make_quantizer = exports[name]
        example = (samples[:1].clone(),)
        if calibration is None:
            program = torch.export.export(model, example, strict=True)
        else:
            batches = [(x[None],) for x in calibration]
            program = compiler.quantize_pt2(model, example, make_quantizer(), calibration_data=batches)
        with tempfile.TemporaryDirectory() as scratch:
            lowered = compiler._lower_ep_to_cadence_gen_etrecord(program, output_dir=scratch)
            (folder / f"{name}.etrecord").write_bytes(Path(scratch, "etrecord.bin").read_bytes())
        (folder / f"{name}.pte").write_bytes(lowered.buffer)
        torch.save(model.state_dict(), folder / f"{name}.pt")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
