"""The other int8 engines, each made ready to run a statically quantized ONNX network. Their bits differ from ours."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

Run = Callable[[], Sequence[object]]


def peer_session(model: Path | bytes, threads: int = 1) -> onnxruntime.InferenceSession:
    """ONNX Runtime, set up so that its sums are exact as ours are."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # its threads must not spin in our rounds
    options.add_session_config_entry("session.x64quantprecision", "1")  # without VNNI its sums would saturate
    return onnxruntime.InferenceSession(model, options)


def onnxruntime_run(network: Path, inputs: list[np.ndarray], threads: int) -> Run:
    session = peer_session(network, threads)
    return partial(session.run, None, {info.name: x for info, x in zip(session.get_inputs(), inputs, strict=True)})


def openvino_run(network: Path, inputs: list[np.ndarray], threads: int) -> Run:
    """With its defaults, in which sums may saturate without VNNI."""
    import openvino

    settings = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(str(network), "CPU", settings).create_infer_request()
    buffers = [tensor.data for tensor in request.input_tensors]

    def run() -> Sequence[object]:
        for buffer, array in zip(buffers, inputs, strict=True):  # faster than handing the arrays to `infer`
            buffer[...] = array
        return request.infer(share_outputs=True)

    return run


def xnnpack_run(network: Path, inputs: list[np.ndarray], threads: int) -> Run:
    """Through ExecuTorch's runtime, whose own kernels run what XNNPACK does not take."""
    import torch
    from executorch.extension.pybindings import portable_lib
    from xnnpack_program import xnnpack_program

    tensors = tuple(map(torch.from_numpy, inputs))
    program = xnnpack_program(network, tensors)
    portable_lib._unsafe_reset_threadpool(threads)  # it has no other setting; no earlier module is still in use
    return partial(portable_lib._load_for_executorch(str(program)).forward, tensors, clone_outputs=False)


PEERS = {
    "onnxruntime": ("ONNX Runtime", onnxruntime_run),
    "openvino": ("OpenVINO", openvino_run),
    "xnnpack": ("XNNPACK", xnnpack_run),
}
