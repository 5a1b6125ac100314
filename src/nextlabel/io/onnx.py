"""Open an ONNX graph to be run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

SLOWER_FUSIONS = ["SkipLayerNormFusion"]
"""The operator that it makes takes several times as long as the two that it replaces."""


def onnx_session(model: Path | bytes, weight_files: Sequence[Path] = ()) -> Any:
    """A session on one thread, since callers run a block on each core.

    `weight_files` are handed over in memory, in place of the files of those names beside the model.
    """
    import onnxruntime

    # For a program that imported it before nextlabel, and so started its telemetry: this keeps
    # nextlabel's sessions out of that.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    contents = [np.memmap(path, np.uint8, "r") for path in weight_files]
    # Before 1.24, the first version with no build for Intel Macs, it reads linked files by itself.
    if contents and hasattr(options, "add_external_initializers_from_files_in_memory"):
        names, sizes = [path.name for path in weight_files], list(map(len, contents))
        options.add_external_initializers_from_files_in_memory(names, contents, sizes)
    return onnxruntime.InferenceSession(
        model, options, ["CPUExecutionProvider"], disabled_optimizers=SLOWER_FUSIONS
    )
