"""Let a stream of raw rows choose by a folder's doubts."""

from pathlib import Path
from typing import Any

from nextlabel.project import Capability
from nextlabel.runner.cells import has_column
from nextlabel.shipping.folder import open_model
from nextlabel.tasks.base import new_task

DOUBT, GUESS = "nl_doubt", "nl_guess"


class Watcher:
    def __init__(self, folder: Path) -> None:
        self.model = open_model(folder)
        new_task(self.model.about["task"]).require(Capability.STREAM)
        self.classes = self.model.about["classes"]

    def __call__(self, record: dict[str, Any]) -> dict[str, Any]:
        """With the model's best guess, even where it would abstain. Unfamiliar rows come first."""
        names = [column["name"] for column in self.model.about["columns"]]
        absent = [name for name in names if not has_column([record], name)]
        blanks = dict.fromkeys(absent if absent != names else ())  # JSON often leaves a blank out
        (said,) = self.model.predict([record | blanks], abstain=False)
        return record | {DOUBT: 1 - said["confidence"] + said["unfamiliar"], GUESS: said["label"]}
