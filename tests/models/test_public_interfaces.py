"""scikit-learn may change its private names in any release, so the source uses none."""

import ast
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn.svm import SVC

import nextlabel as nl

SOURCE = Path(nl.__file__).parent
PRIVATE = re.compile(r"_[a-zA-Z]\w*(?<!__)")
PROTOCOLS = {"_asdict", "_fields", "_replace", "_repr_html_"}
"""Public names of named tuples and of Jupyter."""


def private_names(code):
    """Private parts of its imports, and private attributes of anything but `self` and `cls`."""
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Import(names=names):
                paths = [one.name for one in names]
            case ast.ImportFrom(module=module, names=names):
                paths = [f"{module}.{one.name}" for one in names]
            case ast.Attribute(value=ast.Name(id="self" | "cls")):
                continue
            case (
                ast.Attribute(attr=name)
                | ast.Call(
                    func=ast.Name(id="getattr" | "hasattr" | "setattr"),
                    args=[_, ast.Constant(value=name), *_],
                )
            ):
                paths = [f"sklearn.{name}"]
            case _:
                continue
        parts = (part for path in paths if path.startswith("sklearn") for part in path.split("."))
        yield from filter(PRIVATE.fullmatch, parts)


@pytest.fixture(scope="module")
def theirs():
    files = (
        path for path in Path(sklearn.__file__).parent.rglob("*.py") if "tests" not in path.parts
    )
    return {word for path in files for word in re.findall(r"\b_\w+", path.read_text("utf-8"))}


@pytest.mark.parametrize(
    "code",
    [
        "model._gamma",
        "getattr(model, '_dual_coef_', None)",
        "import sklearn.svm._base",
        "from sklearn.utils import _safe_indexing",
        "from sklearn.utils._tags import get_tags",
    ],
)
def test_a_private_name_would_be_found(code, theirs):
    assert theirs.intersection(private_names(code))


def test_the_source_uses_no_private_name_of_scikit_learn(theirs):
    used = {path: {*private_names(path.read_text("utf-8"))} for path in SOURCE.rglob("*.py")}
    assert not {(path.name, name) for path in used for name in used[path] & theirs - PROTOCOLS}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("gamma", ["scale", "auto"])
def test_a_named_gamma_is_the_one_that_the_model_used(gamma, form, blobs):
    X, y = 3 * blobs[0] + 1, blobs[1]
    number = 1 / (5 * X[:60].var()) if gamma == "scale" else 1 / 5
    known = {"X_labelled": form(X[:60]), "y_labelled": y[:60], "strategy": "error-reduction"}
    named, same, other = (
        nl.select(form(X[60:]), 10, model=SVC(gamma=one), **known).tolist()
        for one in (gamma, number, 3 * number)
    )
    assert named == same != other


def test_the_onnx_graph_is_what_its_script_builds():
    onnx = pytest.importorskip("onnx")
    script = runpy.run_path(Path(__file__).parents[2] / "tools/make_matmul_graph.py")
    stored = onnx.load(SOURCE / "models/matmul.onnx")
    assert stored == onnx.load_from_string(script["matmul_graph"]())
