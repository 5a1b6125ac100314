"""A judge gives a row a score."""

import re
from statistics import fmean
from typing import Any

from nextlabel.project import State
from nextlabel.tasks.forms import Chance, Form, Verdict, field_of, schema_of
from nextlabel.tasks.regression.task import Regression

MOST_LISTED_SCORES = 101
NEAR = 0.05


class NumberForm(Form):
    _task: Regression

    def __init__(self, state: State) -> None:
        super().__init__(state)
        scale = state.settings.scale
        within = " from {:g} to {:g}".format(*scale) if scale else ""
        self.task = f"Give the row a score{within}."
        self.instruction = (
            f'Reply with only a JSON object, {{"score": ...}}, whose score is a number{within}. '
            "If you cannot tell, it is null."
        )
        self.schema = schema_of("score", {"type": ["number", "null"]})
        if scale and all(end % 1 == 0 for end in scale):
            # Servers hold a reply to a list far more surely than to a range.
            scores = range(int(scale[0]), int(scale[1]) + 1)
            if 2 < len(scores) <= MOST_LISTED_SCORES:
                self.schema["properties"]["score"]["enum"] = [*scores, None]

    def read(self, text: str, chance: Chance) -> Verdict:
        said = field_of(text, "score")
        if said is None and re.search(r'"score"\s*:\s*null', text):
            return Verdict("unsure")
        number = self._task.find(said)
        return Verdict("unreadable") if number is None else Verdict("answered", number)

    def agree(self, theirs: float, its: float) -> bool:
        return not self._task.differ([theirs, its], NEAR)

    def error(self, pairs: list[tuple[Any, Any]]) -> tuple[float, list[str]]:
        error = fmean(abs(theirs - its) for theirs, its in pairs)
        return error, [
            f"Numbers agree if they are within {NEAR:.0%} of the scale, or else of their size.",
            f"On these rows the judge is off by {error:.3g} on average.",
        ]
