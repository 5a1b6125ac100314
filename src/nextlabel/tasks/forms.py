"""What a judge is shown and asked for, and how its reply is read."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from nextlabel.data.labels import SKIP, loose
from nextlabel.errors import NextlabelError
from nextlabel.features.images import Source, as_png
from nextlabel.features.roles import ColumnRoles
from nextlabel.project import Classes, State

Outcome = Literal["answered", "unsure", "refused", "cut off", "prompt cut", "unreadable", "failed"]
NO_ANSWER = ("cut off", "prompt cut", "unreadable", "failed")
"""These say nothing of the row, which stays in the pool."""
IMAGE_SIDE = 512
Chance = Callable[[str, str, Sequence[str]], float | None]
"""From a reply's field, the option that it gives and all the options, that option's probability."""


class Verdict(NamedTuple):
    outcome: Outcome
    answer: Any = None
    """As the prompt words it, so that it holds wherever the same prompt comes again."""
    probability: float | None = None


@dataclass(frozen=True)
class Shown:
    """What a judge sees of a row, or of a question."""

    cells: dict[str, Any]
    """Texts, and chats as lists of `{"role", "content"}`."""
    sources: list[Source]
    is_cut: bool

    @cached_property
    def images(self) -> list[bytes]:
        return [png for source in self.sources if (png := as_png(source, IMAGE_SIDE))]

    @property
    def is_empty(self) -> bool:
        return not self.cells and not self.images


class Form(ABC):
    task: str
    """What to do. The user's own prompt takes its place."""
    instruction: str
    """How to reply."""
    schema: dict[str, Any]
    has_probabilities = False
    """Whether `read` finds how sure the judge was."""
    needs_whole_rows = False
    """Whether an answer about the start of a row would be wrong for the row."""

    def __init__(self, state: State) -> None:
        self._task = state.task

    @abstractmethod
    def read(self, text: str, chance: Chance) -> Verdict: ...

    def placed(self, verdict: Verdict, shown: Shown) -> Verdict:
        """An answered verdict, once it is set against the row that it speaks of."""
        return verdict

    def value(self, answer: Any, state: State) -> Any:
        """What the ledger keeps for a verdict's answer, or None if it no longer applies."""
        return state.task.current(self._task.parse(answer))

    def columns(self, names: list[str], roles: ColumnRoles) -> list[str]:
        """Those that the judge reads, from those that it may see of a row."""
        return names

    def combined(self, sides: Sequence[Shown], roles: ColumnRoles) -> Shown:
        """A question, from the rows that it shows."""
        return sides[0]

    def agree(self, theirs: Any, its: Any) -> bool:
        """Whether a pilot counts the judge's value as people's."""
        return not self._task.differ([theirs, its])

    def error(self, pairs: list[tuple[Any, Any]]) -> tuple[float | None, list[str]]:
        """How far the judge's values are from people's, if that can be said, and that in words."""
        return None, []


def schema_of(field: str, values: dict[str, Any]) -> dict[str, Any]:
    only_it = {"required": [field], "additionalProperties": False}
    return {"type": "object", "properties": {field: values}, **only_it}


def meanings_of(classes: Classes) -> list[str]:
    """A line for each class that has a description."""
    return [
        f"- {as_json(str(name))}: {classes.descriptions[key]}"
        for key, name in classes.names.items()
        if classes.descriptions.get(key)
    ]


class ChoiceForm(Form):
    """For one of the classes."""

    has_probabilities = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        classes = state.classes
        if len(classes.names) < 2:
            raise NextlabelError(
                "A judge needs two classes or more to choose from. "
                "Add them with `nextlabel classes PROJECT add` (classes=)."
            )
        self._keys = {str(name): key for key, name in classes.names.items()}
        self._unsure = "unsure" if classes.find("unsure", former=False) is None else SKIP
        self._options = [*self._keys, self._unsure]
        task = "Put the row in the one class that fits it best."
        self.task = "\n".join([task, *meanings_of(classes)])
        self.instruction = (
            'Reply with only a JSON object, {"label": ...}, whose label is one of '
            f"{', '.join(map(as_json, self._keys))}. If you cannot tell, it is {as_json(self._unsure)}."
        )
        self.schema = schema_of("label", {"type": "string", "enum": self._options})

    def read(self, text: str, chance: Chance) -> Verdict:
        said = field_of(text, "label")
        near = [said] if said in self._options else self._spelt_like(said)
        if len(near) != 1:
            return Verdict("unreadable")
        if near[0] == self._unsure:
            return Verdict("unsure")
        return Verdict("answered", near[0], chance("label", near[0], self._options))

    def _spelt_like(self, said: Any) -> list[str]:
        spelling = None if said is None else loose(said)
        return [option for option in self._options if loose(option) == spelling]

    def value(self, answer: Any, state: State) -> int | None:
        return state.classes.current(self._keys[answer])


def field_of(text: str, name: str) -> Any:
    """A field of a reply. A server with no schemas may think aloud, fence it or give it bare.

    >>> field_of('<think>ham?</think> {"label": "spam"}', "label"), field_of("ham", "label")
    ('spam', 'ham')
    """
    text = text.rpartition("</think>")[2].strip()
    text = text.removeprefix("```json").strip("`").strip()
    with suppress(ValueError, RecursionError):
        found = json.loads(text, parse_int=str, parse_float=str)  # 1.10 may be a code
        return found.get(name) if isinstance(found, dict) else found
    return text


def as_json(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
