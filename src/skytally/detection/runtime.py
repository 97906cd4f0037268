"""ONNX Runtime sessions, with its telemetry off."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


def disable_telemetry() -> None:
    """Call before anything imports ONNX Runtime, whose official builds report usage."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # Windows ignores the variable.


def open_session(model_bytes: bytes) -> "InferenceSession":
    """A session that runs on the calling thread; callers share tiles among their own threads."""
    disable_telemetry()
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model_bytes, options, providers=["CPUExecutionProvider"])
