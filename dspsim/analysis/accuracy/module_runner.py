"""Runs a `torch.nn.Module` as the reference. This is the only module that imports torch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from dspsim.analysis.accuracy.activations import Activation, Tapes
from dspsim.errors import invalid
from dspsim.formats.tensors.samples import FirstFrame
from dspsim.program.dtypes import Array
from dspsim.runtime.traits import Family, Layout

_FUNCTIONS = {
    Family.CONVOLUTION: (functional.conv1d, functional.conv2d, functional.conv3d),
    Family.TRANSPOSED_CONVOLUTION: (functional.conv_transpose1d, functional.conv_transpose2d),
    Family.LINEAR: (functional.linear,),
    Family.MATMUL: (torch.matmul, torch.bmm, torch.mm, torch.addmm, torch.Tensor.matmul, torch.Tensor.bmm),
    Family.RELU: (functional.relu, torch.relu, torch.relu_, torch.Tensor.relu, torch.Tensor.relu_),
    Family.NORMALIZATION: (functional.batch_norm, functional.layer_norm, functional.group_norm),
}
_FAMILIES = {function: family for family, functions in _FUNCTIONS.items() for function in functions}
_LAYOUTS = {
    Family.CONVOLUTION: Layout.CHANNELS_FIRST,
    Family.TRANSPOSED_CONVOLUTION: Layout.CHANNELS_FIRST,
    Family.LINEAR: Layout.FEATURES_LAST,
}


class ModuleRunner:
    """It sees each call of a torch function, so `torch.relu(x)` and `x + y` count as much as a layer does.

    Its buffers are its state. With `frames`, they carry over from one sample to the next.
    """

    def __init__(self, module: Any, frames: bool) -> None:
        self._module, self._frames = module, frames
        self._buffers = [
            (part, name, buffer, buffer.clone())
            for part in module.modules()
            for name, buffer in part.named_buffers(recurse=False)
        ]
        self._device = next((parameter.device for parameter in module.parameters()), "cpu")
        self._places: dict[Activation, int] = {}  # its number among all the tensors that a run shows
        self._functions: list[Any] = []  # that made each of those
        self._tapes: dict[int, Array] = {}
        self.steady = True

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Without gradients, dropout or new statistics. The module is left as it was."""
        modes = {part: part.training for part in self._module.modules()}
        for part in modes:  # an exported module refuses eval()
            part.training = False
        try:
            with torch.no_grad():
                yield
        finally:
            self._reset()
            for part, training in modes.items():
                part.training = training

    def survey(self, inputs: list[Any]) -> list[Activation]:
        writers: dict[int, tuple[Activation, Any]] = {}  # by address; the tensor is held so that it stays its own

        def note(function: Any, arguments: Any, result: Any) -> None:
            read = [writers[_address(tensor)][0] for tensor in _tensors(arguments) if _address(tensor) in writers]
            self._functions.append(function)
            earlier = writers.get(_address(result))
            in_place = any(result is tensor for tensor in _tensors(arguments))
            is_view = earlier is not None and not in_place
            if (function is not None and not read) or (earlier and is_view and earlier[0].size == result.numel()):
                return
            family = None if function is None else _FAMILIES.get(function, Family.OTHER)
            axis = _LAYOUTS[family].axes(result.ndim).channel if family in _LAYOUTS else None
            name, dtype = getattr(function, "__name__", "input"), _array(result).dtype
            made = Activation(len(self._places), name, family, dtype, tuple(result.shape), axis, [*dict.fromkeys(read)])
            self._places[made] = len(self._functions) - 1
            if not is_view:
                writers[_address(result)] = made, result

        self._call(inputs, note)
        self._reset()
        return list(self._places)

    def tapes_for(self, activations: Sequence[Activation], rows: int) -> Tapes:
        tapes = {item: np.empty((rows, *item.shape), item.dtype) for item in activations}
        self._tapes = {self._places[activation]: tape for activation, tape in tapes.items()}
        return tapes

    def run(self, inputs: list[Any], row: int | None) -> list[Array]:
        functions: list[Any] = []

        def keep(function: Any, arguments: Any, result: Any) -> None:
            tape = self._tapes.get(len(functions))
            if tape is not None and tape.shape[1:] == result.shape:
                tape[row] = _array(result)
            elif tape is not None:
                self.steady = False
            functions.append(function)

        if not self._frames or isinstance(inputs, FirstFrame):
            self._reset()
        outputs = self._call(inputs, None if row is None else keep)
        if row is not None and functions != self._functions:
            self.steady = False
        return [_array(tensor).copy() for tensor in _tensors(outputs)]

    def _reset(self) -> None:
        """A module may change a buffer in place, or assign another tensor to its name."""
        for part, name, buffer, content in self._buffers:
            if getattr(part, name) is not buffer:
                setattr(part, name, buffer)
            if not torch.equal(buffer, content):
                buffer.copy_(content)

    def _call(self, inputs: list[Any], see: Callable[[Any, Any, Any], None] | None) -> Any:
        values = [torch.tensor(x, device=self._device) if isinstance(x, np.ndarray) else x for x in inputs]
        try:
            if see is None:
                return self._module(*values)
            for tensor in _tensors(values):
                see(None, (), tensor)
            with _Watching(see):
                return self._module(*values)
        except (RuntimeError, TypeError, ValueError, IndexError, AssertionError) as error:
            raise invalid(f"the module fails on the program's inputs: {type(error).__name__}: {error}") from error


class _Watching(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, see: Callable[[Any, Any, Any], None]) -> None:
        super().__init__()
        self._see = see

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        results = function(*args, **(kwargs or {}))
        for result in _tensors(results):
            self._see(function, (args, kwargs), result)
        return results


def _tensors(value: Any) -> list[Any]:
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, Mapping):
        value = list(value.values())
    return [tensor for item in value for tensor in _tensors(item)] if isinstance(value, list | tuple) else []


def _address(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def _array(tensor: Any) -> Array:
    return np.asarray((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True))
