"""A folder's model: read the rows, run the student, and abstain."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.runner.cells import require_column
from nextlabel.runner.encoders import open_graph
from nextlabel.runner.reader import Read, Reader

ABOUT, STUDENT = "model.json", "model.onnx"
FORMAT = 4
"""It must rise with any change to what a folder predicts, which would void its promise."""
ROWS_AT_ONCE = 1024


class Model:
    """Each kind of answer supplies `decode`."""

    reader_class = Reader

    def __init__(self, folder: Path) -> None:
        self.about = json.loads((folder / ABOUT).read_text("utf-8"))
        self.read = self.reader_class(folder, self.about)
        self.student = open_graph(folder / STUDENT)

    def decode(self, outputs: np.ndarray, read: Read) -> dict[str, list[Any]]:
        """Each row's `label`, its `confidence`, and whatever else the kind says of it."""
        raise NotImplementedError

    def predict(self, rows: Iterable[Any], abstain: bool = True) -> list[dict[str, Any]]:
        if isinstance(rows, Mapping | str | bytes) or hasattr(rows, "columns"):
            raise NextlabelError('predict takes a list with a dict for each row: [{"text": "…"}].')
        rows = [row if type(row) is dict else self._named(row) for row in rows]
        for column in self.about["columns"] if rows else ():
            if not column.get("is_optional"):
                require_column(rows, column["name"])
        found = []
        for start in range(0, len(rows), ROWS_AT_ONCE):
            found += self._answers(self.read(rows[start : start + ROWS_AT_ONCE]), abstain)
        return found

    def _answers(self, read: Read, abstain: bool) -> list[dict[str, Any]]:
        outputs, distances = self.student.run(None, {"inputs": read.inputs, "places": read.places})
        are_strange = (read.is_unread | ~(distances <= self.about["farthest"])).tolist()
        said, least = self.decode(outputs, read), self.about["threshold"]
        labels, confidences = said.pop("label"), said.pop("confidence")
        found = [
            {
                "label": None
                if abstain and (is_strange or (least and confidence < least))
                else label,
                "confidence": confidence,
                "unfamiliar": is_strange,
            }
            for label, confidence, is_strange in zip(labels, confidences, are_strange, strict=True)
        ]
        for name, values in said.items():
            for answer, value in zip(found, values, strict=True):
                answer[name] = None if answer["unfamiliar"] else value
        return found

    def _named(self, row: Any) -> Any:
        """A model of one column also takes bare cells, and a model of a matrix bare lists."""
        names = [column["name"] for column in self.about["columns"]]
        if isinstance(row, Mapping):
            return row
        if len(names) == 1 and not self.about["is_matrix"]:
            return {names[0]: row}
        if not self.about["is_matrix"] or np.shape(row) != (len(names),):
            raise NextlabelError(f"Each row must be a dict with the columns {', '.join(names)}.")
        return dict(zip(names, row, strict=True))
