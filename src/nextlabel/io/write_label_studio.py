"""Write rows as Label Studio's tasks, and the labelling interface that goes with them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from xml.etree import ElementTree

from nextlabel.io.cells import to_json
from nextlabel.io.layout import CONFIDENCE, DECIDED, LABEL, SOURCE, Shape, free_name

MODEL_VERSION = "nextlabel"


@dataclass(frozen=True)
class Interface:
    shape: Shape
    classes: Sequence[Any]
    columns: Sequence[str]
    """All that the tasks have."""
    shown: Mapping[str, str]
    """Each column that labellers see, with its key in a task's data. Spans are in the first."""
    images: Sequence[str] = ()
    scale: Sequence[float] | None = None

    @cached_property
    def control(self) -> str:
        """JSON-MIN would write the answers over a column of the same name."""
        return free_name("label", self.columns)

    @cached_property
    def target(self) -> str:
        return next(iter(self.shown.values()))

    def xml(self) -> str:
        view = ElementTree.Element("View")
        for name, key in self.shown.items():
            if len(self.shown) > 1:
                ElementTree.SubElement(view, "Header", value=name.replace("$", ""), size="5")
            ElementTree.SubElement(
                view, "Image" if name in self.images else "Text", name=key, value=f"${key}"
            )
        about = {"name": self.control, "toName": self.target}
        if self.shape is Shape.NUMBER:
            limits = zip(("min", "max"), map(str, self.scale or ()), strict=False)
            ElementTree.SubElement(view, "Number", about | dict(limits))
        else:
            tag = "Label" if self.shape is Shape.SPANS else "Choice"
            about |= {"choice": "multiple"} if self.shape is Shape.CLASSES else {}
            control = ElementTree.SubElement(view, f"{tag}s", about)
            for name in self.classes:
                ElementTree.SubElement(control, tag, value=str(name))
        ElementTree.indent(view)
        return ElementTree.tostring(view, "unicode") + "\n"

    def task(self, data: dict[str, Any]) -> dict[str, Any]:
        """People's labels are annotations, and any other is a prediction."""
        task: dict[str, Any] = {"data": data, "annotations": [], "predictions": []}
        if (label := data.get(LABEL)) is None:
            return task
        said: dict[str, Any] = {"result": list(self._results(label, data[self.target]))}
        if data[SOURCE] in DECIDED:
            return task | {"annotations": [said]}
        said |= {"score": data[CONFIDENCE]} if data.get(CONFIDENCE) is not None else {}
        return task | {"predictions": [said | {"model_version": MODEL_VERSION}]}

    def _results(self, label: Any, text: str) -> Iterator[dict[str, Any]]:
        about = {"from_name": self.control, "to_name": self.target}
        if self.shape is Shape.NUMBER:
            yield about | {"type": "number", "value": {"number": label}}
        elif self.shape is Shape.SPANS:
            for at, span in enumerate(label):
                start, end, names = span["start"], span["end"], [str(span["label"])]
                value = {"start": start, "end": end, "text": text[start:end], "labels": names}
                yield about | {"id": f"span{at}", "type": "labels", "value": value}
        elif names := list(map(str, label if self.shape is Shape.CLASSES else [label])):
            yield about | {"type": "choices", "value": {"choices": names}}


def can_be_named(column: str) -> bool:
    """Whether an interface can refer to it."""
    return re.fullmatch(r"[A-Za-z_]\w*", column, re.ASCII) is not None


def json_array(tasks: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    yield b"["
    for at, task in enumerate(tasks):
        yield f"{',' * bool(at)}\n{to_json(task)}".encode()
    yield b"\n]\n"
