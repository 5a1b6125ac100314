"""Many rows times a few columns, which is where scoring a large pool spends its time.

BLAS first copies the rows into its own layout. ONNX Runtime's kernel reads them where they lie,
which is measurably quicker when so little arithmetic is done on each.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

FEWEST_ROWS = 2048


@cache
def _session() -> Any:
    return onnx_session(Path(__file__).with_name("matmul.onnx"))  # by tools/make_matmul_graph.py


def onnx_session(model: Any, weight_files: Sequence[Path] = ()) -> Any:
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
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def thin_product(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`weights @ rows.T`.

    >>> rows, weights = np.ones((5000, 3), np.float32), np.array([[1, 2, 3], [0, 0, 1]], np.float32)
    >>> thin_product(rows, weights)[:, -1]
    array([6., 1.], dtype=float32)
    """
    if (
        rows.dtype != np.float32
        or not rows.flags.c_contiguous
        or len(rows) < FEWEST_ROWS
        or len(weights) == 1
    ):
        return weights @ rows.T
    return _session().run(None, {"a": rows, "b": np.ascontiguousarray(weights.T)})[0].T
