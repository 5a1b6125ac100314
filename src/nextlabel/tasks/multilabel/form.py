"""A judge gives a row every class that applies."""

import re

from nextlabel.errors import NextlabelError
from nextlabel.project import State
from nextlabel.tasks.forms import Chance, Form, Verdict, as_json, field_of, meanings_of, schema_of


class MultiLabelForm(Form):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        if not (names := list(map(str, state.classes.listed))):
            raise NextlabelError(
                "A judge needs classes to choose from. "
                "Add them with `nextlabel classes PROJECT add` (classes=)."
            )
        self._keys = dict(zip(names, state.classes.names, strict=True))
        task = "Give the row every class that applies to it. That may be none, one or several."
        self.task = "\n".join([task, *meanings_of(state.classes)])
        self.instruction = (
            'Reply with only a JSON object, {"labels": [...]}, whose labels are among '
            f"{', '.join(map(as_json, names))}. If none applies, the list is empty. "
            'If you cannot tell, reply {"labels": null}.'
        )
        items = {"type": "string", "enum": names}
        self.schema = schema_of("labels", {"type": ["array", "null"], "items": items})

    def read(self, text: str, chance: Chance) -> Verdict:
        said = field_of(text, "labels")
        if said is None and re.search(r'"labels"\s*:\s*null', text):
            return Verdict("unsure")
        value = self._task.find(said) if said or said == [] else None
        if value is None:
            return Verdict("unreadable")
        answer = [name for name, key in self._keys.items() if key in value]
        return Verdict("answered", answer) if len(answer) == len(value) else Verdict("unreadable")

    def value(self, answer: list[str], state: State) -> list[int]:
        return state.task.current([self._keys[name] for name in answer])
