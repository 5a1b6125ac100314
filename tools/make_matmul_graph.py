"""Write the ONNX graph that `models/linear.py` runs. Importing `onnx` would slow a first `select`.

python tools/make_matmul_graph.py
"""

from pathlib import Path

from onnx import TensorProto, helper

GRAPH = Path(__file__).parents[1] / "src/nextlabel/models/matmul.onnx"


def matmul_graph() -> bytes:
    a, b, c = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "abc")
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["a", "b"], ["c"])], "matmul", [a, b], [c]
    )
    # Old versions of the format, which every supported ONNX Runtime reads.
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    return model.SerializeToString()


if __name__ == "__main__":
    GRAPH.write_bytes(matmul_graph())
