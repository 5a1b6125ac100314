"""A judge quotes each span, since language models count characters badly."""

from contextlib import suppress
from typing import Any

from nextlabel.errors import NextlabelError
from nextlabel.features.roles import ColumnRoles
from nextlabel.project import State
from nextlabel.tasks.forms import Chance, Form, Shown, Verdict, as_json, field_of, schema_of
from nextlabel.tasks.spans.answers import Mark, free_places, mark_of, placed
from nextlabel.tasks.spans.task import Spans


class SpanForm(Form):
    _task: Spans
    needs_whole_rows = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        classes, self._column = state.classes, state.settings.roles.use[0]
        if not classes.names:
            raise NextlabelError(
                "A judge needs a class to mark. Add one with `nextlabel classes PROJECT add` (classes=)."
            )
        self._keys = {str(name): key for key, name in classes.names.items()}
        meanings = [
            f"- {as_json(name)}: {classes.descriptions[key]}"
            for name, key in self._keys.items()
            if classes.descriptions.get(key)
        ]
        task = (
            f"Mark every span of the row's {as_json(self._column)} that is of one of the classes."
        )
        self.task = "\n".join([task, *meanings])
        self.instruction = (
            'Reply with only a JSON object, {"spans": [{"text": ..., "label": ...}]}. Each text is '
            f"copied exactly from the row's {as_json(self._column)}, and each label is one of "
            f"{', '.join(map(as_json, self._keys))}. List the spans in the order in which they come, "
            "and a repeated one each time. They must not overlap. If there are none, the list is empty."
        )
        fields = {"text": {"type": "string"}, "label": {"type": "string", "enum": [*self._keys]}}
        span = {"type": "object", "properties": fields, "required": [*fields]}
        self.schema = schema_of(
            "spans", {"type": "array", "items": span | {"additionalProperties": False}}
        )

    def columns(self, names: list[str], roles: ColumnRoles) -> list[str]:
        return list(dict.fromkeys([*names, self._column]))

    def read(self, text: str, chance: Chance) -> Verdict:
        if isinstance(said := field_of(text, "spans"), list):
            with suppress(NextlabelError, ValueError, TypeError, AttributeError):
                marks = [mark_of(_with_numbers(span)) for span in said]
                if all(self._task.classes.find(mark.label) is not None for mark in marks):
                    return Verdict("answered", [mark._asdict() for mark in marks])
        return Verdict("unreadable")

    def placed(self, verdict: Verdict, shown: Shown) -> Verdict:
        """One phrase that is not in the text voids the reply, whose other spans may not be all."""
        text, found = shown.cells.get(self._column, ""), list[Mark]()
        with suppress(NextlabelError):
            for mark in map(mark_of, verdict.answer):
                found.append(_next_mention(mark, text, found) if mark.text else mark)
            answer = [mark._asdict() for mark in placed(found, text)]
            self._task.parse(answer)
            return verdict._replace(answer=answer)
        return Verdict("unreadable")


def _with_numbers(span: dict[str, Any]) -> dict[str, Any]:
    """A server without schemas may give offsets, and `field_of` leaves numbers as text."""
    return span | {name: int(span[name]) for name in ("start", "end") if name in span}


def _next_mention(mark: Mark, text: str, earlier: list[Mark]) -> Mark:
    if not (places := free_places(mark.text or "", text, earlier)):
        raise NextlabelError("It is not in the text.")
    after = earlier[-1].end or 0 if earlier else 0
    return Mark(mark.label, *next((one for one in places if one[0] >= after), places[0]))
