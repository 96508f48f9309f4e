"""ONNX Runtime, as the encoders and the vector search both use it."""

from typing import Any


def open_session(model: str | bytes, optimise: bool = True) -> Any:
    """Load a model, from a path or its bytes. Each call runs on the caller's thread, without the GIL."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # Faults are raised; do not print them too.
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
