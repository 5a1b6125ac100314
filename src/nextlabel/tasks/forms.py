"""All that depends on the kind of answer: what to ask for, its schema, and how to read it."""

import json
import re
from contextlib import suppress
from typing import Any, Literal, NamedTuple, Protocol

from nextlabel.errors import NextlabelError
from nextlabel.llm.logprobs import as_json, chance
from nextlabel.llm.replies import Reply
from nextlabel.project.state import State
from nextlabel.tasks.classification.classes import SKIP, loose
from nextlabel.tasks.kinds import NUMBER, PREFERENCE
from nextlabel.tasks.regression.answers import Numbers

Outcome = Literal["answered", "unsure", "refused", "cut off", "prompt cut", "unreadable", "failed"]
MOST_LISTED_SCORES = 101
NO_ANSWER = ("cut off", "prompt cut", "unreadable", "failed")
"""These say nothing of the row, which stays in the pool."""


class Verdict(NamedTuple):
    outcome: Outcome
    answer: Any = None
    """As the prompt words it, so that it holds wherever the same prompt comes again."""
    probability: float | None = None


class Form(Protocol):
    task: str
    """What to do. The user's own prompt takes its place."""
    instruction: str
    """How to reply."""
    schema: dict[str, Any]
    has_probabilities: bool
    """Whether `read` finds how sure the judge was, given log-probabilities."""

    def read(self, reply: Reply) -> Verdict: ...

    def value(self, answer: Any, state: State) -> Any:
        """What the ledger keeps for an answer, or None if it no longer applies."""


def _schema(field: str, values: dict[str, Any]) -> dict[str, Any]:
    only_it = {"required": [field], "additionalProperties": False}
    return {"type": "object", "properties": {field: values}, **only_it}


class ClassForm:
    has_probabilities = True

    def __init__(self, state: State) -> None:
        classes = state.classes
        if len(classes.names) < 2:
            raise NextlabelError(
                "A judge needs two classes or more to choose from. "
                "Add them with `nextlabel classes PROJECT add` (classes=)."
            )
        self._keys = {str(name): key for key, name in classes.names.items()}
        self._unsure = "unsure" if classes.find("unsure", former=False) is None else SKIP
        self._options = [*self._keys, self._unsure]
        meanings = [
            f"- {as_json(name)}: {classes.descriptions[key]}"
            for name, key in self._keys.items()
            if classes.descriptions.get(key)
        ]
        self.task = "\n".join(["Put the row in the one class that fits it best.", *meanings])
        self.instruction = (
            'Reply with only a JSON object, {"label": ...}, whose label is one of '
            f"{', '.join(map(as_json, self._keys))}. If you cannot tell, it is {as_json(self._unsure)}."
        )
        self.schema = _schema("label", {"type": "string", "enum": self._options})

    def read(self, reply: Reply) -> Verdict:
        said = field_of(reply.text, "label")
        near = [said] if said in self._options else self._spelt_like(said)
        if len(near) != 1:
            return Verdict("unreadable")
        if near[0] == self._unsure:
            return Verdict("unsure")
        return Verdict("answered", near[0], chance(reply.tokens, "label", near[0], self._options))

    def _spelt_like(self, said: Any) -> list[str]:
        spelling = None if said is None else loose(said)
        return [option for option in self._options if loose(option) == spelling]

    def value(self, answer: Any, state: State) -> int | None:
        return state.classes.current(self._keys[answer])


class PreferenceForm(ClassForm):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.task = (
            "The row holds two items, first and second. Say which is better. Their order is random "
            "and means nothing. It is a tie only if they are equally good."
        )


class NumberForm:
    has_probabilities = False

    def __init__(self, state: State) -> None:
        self._numbers = numbers = Numbers(state.settings.get("scale"))
        within = " from {:g} to {:g}".format(*numbers.scale) if numbers.scale else ""
        self.task = f"Give the row a score{within}."
        self.instruction = (
            f'Reply with only a JSON object, {{"score": ...}}, whose score is a number{within}. '
            "If you cannot tell, it is null."
        )
        self.schema = _schema("score", {"type": ["number", "null"]})
        if numbers.scale and all(end % 1 == 0 for end in numbers.scale):
            # Servers hold a reply to a list far more surely than to a range.
            scores = range(int(numbers.scale[0]), int(numbers.scale[1]) + 1)
            if 2 < len(scores) <= MOST_LISTED_SCORES:
                self.schema["properties"]["score"]["enum"] = [*scores, None]

    def read(self, reply: Reply) -> Verdict:
        said = field_of(reply.text, "score")
        if said is None and re.search(r'"score"\s*:\s*null', reply.text):
            return Verdict("unsure")
        number = self._numbers.find(said)
        return Verdict("unreadable") if number is None else Verdict("answered", number)

    def value(self, answer: Any, state: State) -> float:
        return answer


def form_for(state: State) -> Form:
    forms: dict[str, Any] = {NUMBER: NumberForm, PREFERENCE: PreferenceForm}
    return forms.get(state.kind, ClassForm)(state)


def verdict_on(reply: Reply, form: Form) -> Verdict:
    if reply.refused:
        return Verdict("refused")
    verdict = form.read(reply)
    # Only a closed object shows that the answer itself is whole.
    is_whole = verdict.outcome != "unreadable" and reply.text.rstrip().endswith("}")
    return Verdict("cut off") if reply.cut_off and not is_whole else verdict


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
