"""Let a stream of raw rows choose by a folder's doubts."""

from pathlib import Path
from typing import Any

from nextlabel.project import Capability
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
        (said,) = self.model.predict([record], abstain=False)
        return record | {DOUBT: 1 - said["confidence"] + said["unfamiliar"], GUESS: said["label"]}
