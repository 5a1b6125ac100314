"""The widget: it hands the page's files to `host.js`, and carries the page's calls to the kernel."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from nextlabel.errors import NextlabelError, whole_number
from nextlabel.learner.learner import Learner
from nextlabel.notes import note
from nextlabel.web.notebook.backend import Backend
from nextlabel.web.notebook.files import page_files
from nextlabel.web.session import Site

try:
    from anywidget import AnyWidget
    from traitlets import Dict, Int
except ImportError as error:
    raise NextlabelError(
        "The widget needs anywidget: pip install anywidget, and restart Jupyter."
    ) from error

LEAST_HEIGHT = 300


class LabellingWidget(AnyWidget):
    _esm = Path(__file__).with_name("host.js").read_text("utf-8")
    _files: Any = Dict().tag(sync=True)
    height = Int().tag(sync=True)

    def __init__(
        self, learner: Learner, who: str | None, height: int, images: Sequence[str | PathLike[str]]
    ) -> None:
        height, folders = whole_number("height", height, LEAST_HEIGHT), list(map(Path, images))
        Site(Path(), images=folders).check()
        if folders:
            learner.ledger.set(images=[str(folder.resolve()) for folder in folders])
        if learner.widget_backend is None:
            learner.widget_backend = Backend(learner)
            if learner.store.folder is None:
                note(
                    "Answers last only as long as the kernel. To keep them, give the Learner a path."
                )
        call = learner.widget_backend.caller(who)
        super().__init__(_files=page_files(learner.ledger.state.settings.task), height=height)
        self.on_msg(lambda _, request, __: call(request, self.send))

    def __repr__(self) -> str:
        return "<nextlabel's widget: run this cell in Jupyter to label here>"
