"""Makes a program for ExecuTorch's XNNPACK back end from a statically quantized ONNX network.

The network is read back into PyTorch in float, quantized again by XNNPACK's own quantizer, and lowered. That takes up
to a minute, so programs are kept in build/xnnpack/.
"""

import hashlib
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from peer import peer_session
from torch import Tensor
from torch.nn import functional

KEPT = Path(__file__).parents[1] / "build" / "xnnpack"
LEAST_CORRELATION = 0.9  # of the float network's output with the quantized one's: less means that it was misread


def _convolution(x: Tensor, weight: Tensor, bias: Tensor | None = None, **options: Any) -> Tensor:
    rank = x.dim() - 2
    before, after = options["pads"][:rank], options["pads"][rank:]
    if before != after:
        x = functional.pad(x, [side for pair in zip(before[::-1], after[::-1], strict=True) for side in pair])
        before = [0] * rank
    convolve = functional.conv1d if rank == 1 else functional.conv2d
    return convolve(x, weight, bias, options["strides"], before, options["dilations"], options["group"])


def _max_pool(x: Tensor, kernel_shape: list, strides: list, pads: list, ceil_mode: int, **_: Any) -> Tensor:
    return functional.max_pool2d(x, kernel_shape, strides, pads[:2], ceil_mode=bool(ceil_mode))


def _mean(x: Tensor, axes: list[int], keepdims: int = 1, **_: Any) -> Tensor:
    if x.dim() == 4 and sorted(axis % 4 for axis in axes) == [2, 3]:  # the form that XNNPACK takes
        pooled = functional.adaptive_avg_pool2d(x, 1)
        return pooled if keepdims else pooled.flatten(1)
    return x.mean(axes, bool(keepdims))


# Integer constants arrive as lists, and attributes as keywords.
OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _convolution,
    "Div": torch.div,
    "Gelu": lambda x, approximate: functional.gelu(x, approximate=approximate.decode()),
    "Gemm": lambda x, weight, bias=None, **_: functional.linear(x, weight, bias),
    "HardSigmoid": lambda x, **_: functional.hardsigmoid(x),
    "HardSwish": functional.hardswish,
    "Identity": lambda x: x,
    "LayerNormalization": lambda x, weight, bias, epsilon, **_: torch.layer_norm(
        x, weight.shape, weight, bias, epsilon
    ),
    "LeakyRelu": lambda x, alpha: functional.leaky_relu(x, alpha),
    "MatMul": torch.matmul,
    "MaxPool": _max_pool,
    "Mul": torch.mul,
    "ReduceMean": _mean,
    "Relu": torch.relu,
    "Relu6": lambda x: functional.hardtanh(x, 0.0, 6.0),
    "Reshape": lambda x, shape, **_: x.reshape(shape),
    "Sigmoid": torch.sigmoid,
    "Softmax": lambda x, axis: x.softmax(axis),
    "Tanh": torch.tanh,
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": lambda x, axes: x.unsqueeze(*axes),
}


class FloatNetwork(torch.nn.Module):
    """The network without its quantization. Raises NotImplementedError for an operator that is not in OPERATORS."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        super().__init__()
        self.inputs, self.outputs = [x.name for x in graph.input], [y.name for y in graph.output]
        self.nodes: dict[str, tuple[str, list[str], dict[str, Any]]] = {}  # by the name of the result
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        for node in graph.node:
            attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
            self._add(node.op_type, list(node.input), attributes, node.output[0])
        read = {name for _, arguments, _ in self.nodes.values() for name in arguments} & self.constants.keys()
        self.lists = {name: self.constants[name].tolist() for name in read if self.constants[name].dtype.kind == "i"}
        self.weight_names = sorted(read - self.lists.keys())
        self.weights = torch.nn.ParameterList(torch.tensor(self.constants[name]) for name in self.weight_names)

    def _add(self, operator: str, arguments: list[str], attributes: dict[str, Any], result: str) -> None:
        constants = [self.constants.get(name) for name in arguments]
        if operator == "Constant":
            self.constants[result] = numpy_helper.to_array(attributes["value"])
        elif operator == "Identity" and constants[0] is not None:
            self.constants[result] = constants[0]
        elif operator == "DequantizeLinear" and constants[0] is not None:
            self.constants[result] = (constants[0].astype("f4") - constants[2].astype("f4")) * constants[1]
        elif operator == "QuantizeLinear" and constants[0] is not None:
            self.constants[result] = (constants[0] / constants[1]).round() + constants[2]
        elif operator == "DequantizeLinear":
            self.nodes[result] = "Identity", arguments[:1], {}
        elif operator == "QuantizeLinear":  # a range that starts at 0 has swallowed a ReLU
            rectifies = constants[2] == 0 and self._origin(arguments[0])[0] in ("Conv", "Gemm", "Add")
            activation = "Relu6" if abs(255 * constants[1] - 6) < 1e-3 else "Relu"
            self.nodes[result] = activation if rectifies else "Identity", arguments[:1], {}
        elif operator == "MatMul" and constants[1] is not None and constants[1].ndim == 2:
            self.constants[f"{result}/weight"] = constants[1].T.copy()
            self.nodes[result] = "Gemm", [arguments[0], f"{result}/weight"], {}
        elif operator == "Add" and (layer := self._layer_with_bias(*arguments)):
            self.nodes[result] = "Gemm", layer, {}
        elif operator in OPERATORS:
            self.nodes[result] = operator, arguments, attributes
        else:
            raise NotImplementedError(f"{Path(__file__).name} does not read the operator {operator}")

    def _origin(self, name: str) -> tuple[str, list[str]]:
        operator, arguments, _ = self.nodes.get(name, ("", [], {}))
        return self._origin(arguments[0]) if operator == "Identity" else (operator, arguments)

    def _layer_with_bias(self, first: str, second: str) -> list[str] | None:
        """ONNX writes a linear layer on several rows as a product and a sum. XNNPACK has them in one."""
        product, bias = (second, first) if first in self.constants else (first, second)
        operator, arguments = self._origin(product)
        fits = operator == "Gemm" and len(arguments) == 2 and bias in self.constants and self.constants[bias].ndim == 1
        return [*arguments, bias] if fits else None

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        values = dict(zip([*self.inputs, *self.weight_names], [*inputs, *self.weights], strict=True)) | self.lists
        needed = set(self.outputs)
        for name, (_, arguments, _) in reversed(self.nodes.items()):
            needed.update(arguments if name in needed else ())
        for name, (operator, arguments, attributes) in self.nodes.items():
            if name in needed:
                values[name] = OPERATORS[operator](*(values[argument] for argument in arguments), **attributes)
        return tuple(values[name] for name in self.outputs)


def _lowered(model: torch.nn.Module, inputs: tuple[Tensor, ...]) -> bytes:
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
    from executorch.exir import to_edge_transform_and_lower
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(xnnpack_quantizer.get_symmetric_quantization_config())
    observed = prepare_pt2e(torch.export.export(model, inputs).module(), quantizer)
    observed(*inputs)
    quantized = torch.export.export(convert_pt2e(observed), inputs)
    return bytes(to_edge_transform_and_lower(quantized, partitioner=[XnnpackPartitioner()]).to_executorch().buffer)


@torch.no_grad()
def xnnpack_program(network: Path, inputs: tuple[Tensor, ...]) -> Path:
    sources = network.read_bytes() + Path(__file__).read_bytes() + version("executorch").encode()
    path = KEPT / f"{network.stem}.{hashlib.sha256(sources).hexdigest()[:16]}.pte"
    if not path.exists():
        model = FloatNetwork(onnx.load(network).graph).eval()
        feed = {name: x.numpy() for name, x in zip(model.inputs, inputs, strict=True)}
        outputs = model(*inputs)[0], torch.from_numpy(peer_session(network).run(None, feed)[0])
        if not torch.cosine_similarity(*(output.flatten() for output in outputs), dim=0) >= LEAST_CORRELATION:
            raise NotImplementedError("read back into PyTorch, the network gives other results")
        KEPT.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_bytes(_lowered(model, inputs))
        path.with_suffix(".part").replace(path)
    return path
