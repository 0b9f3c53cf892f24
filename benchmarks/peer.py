"""The peer: ONNX Runtime's int8 engine, set up so that its sums are exact as ours are."""

from pathlib import Path

import onnxruntime


def peer_session(model: Path | bytes, threads: int = 1) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # its threads must not spin in our rounds
    options.add_session_config_entry("session.x64quantprecision", "1")  # without VNNI its sums would saturate
    return onnxruntime.InferenceSession(model, options)
