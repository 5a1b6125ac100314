"""All that depends on the kind of answer: what to ask for, its schema, and how to read it."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Protocol

from nextlabel.errors import NextlabelError
from nextlabel.ledger.state import State
from nextlabel.oracles.replies import Reply, Token
from nextlabel.tasks.classes import SKIP, loose
from nextlabel.tasks.kinds import NUMBER, PREFERENCE
from nextlabel.tasks.numbers import Numbers

Outcome = Literal["answered", "unsure", "refused", "cut off", "unreadable", "failed"]
MOST_LISTED_SCORES = 101
NO_ANSWER = ("cut off", "unreadable", "failed")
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

    def read(self, reply: Reply) -> Verdict: ...

    def value(self, answer: Any, state: State) -> Any:
        """What the ledger keeps for an answer, or None if it no longer applies."""


class ClassForm:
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
            f"- {_spelt(name)}: {classes.descriptions[key]}"
            for name, key in self._keys.items()
            if classes.descriptions.get(key)
        ]
        self.task = "\n".join(["Put the row in the one class that fits it best.", *meanings])
        self.instruction = (
            'Reply with only a JSON object, {"label": ...}, whose label is one of '
            f"{', '.join(map(_spelt, self._keys))}. If you cannot tell, it is {_spelt(self._unsure)}."
        )
        self.schema: dict[str, Any] = {
            "type": "object",
            "properties": {"label": {"type": "string", "enum": self._options}},
            "required": ["label"],
            "additionalProperties": False,
        }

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
    def __init__(self, state: State) -> None:
        self._numbers = numbers = Numbers(state.settings.get("scale"))
        within = " from {:g} to {:g}".format(*numbers.scale) if numbers.scale else ""
        self.task = f"Give the row a score{within}."
        self.instruction = (
            f'Reply with only a JSON object, {{"score": ...}}, whose score is a number{within}. '
            "If you cannot tell, it is null."
        )
        self.schema: dict[str, Any] = {
            "type": "object",
            "properties": {"score": {"type": ["number", "null"]}},
            "required": ["score"],
            "additionalProperties": False,
        }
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


def chance(tokens: Sequence[Token], field: str, given: str, options: Sequence[str]) -> float | None:
    """The probability of the option given, among the options, from the tokens that spell it.

    At each token, the others count only if they lead to some option. A rival that is not among
    those listed is taken to be as likely as it could be.
    """
    text = b"".join(token.text for token in tokens)
    own = _ending(given)
    starts = [found.end() for found in re.finditer(rb'"%b"\s*:\s*"' % field.encode(), text)]
    if not starts or not text.startswith(own, start := starts[-1]):
        return None
    possible, probability, end = set(map(_ending, options)), 1.0, 0
    for token in tokens:
        at, end = end, end + len(token.text)
        if end <= start:
            continue
        if len(possible) == 1:
            break
        leads = {
            other: _leading_on(possible, (text[:at] + other)[start:])
            for other in token.chances
            if at + len(other) > start and other.startswith(text[at:start])
        }
        ours = sum(token.chances[other] for other, to in leads.items() if own in to)
        total = sum(token.chances[other] for other, to in leads.items() if to)
        if possible.difference(*leads.values()):
            others = [p for other, p in token.chances.items() if other != token.text]
            total += min([*others, max(0.0, 1 - sum(token.chances.values()))])
        probability *= ours / total if total else 0.0
        possible = leads.get(token.text, possible)
    return probability


def _leading_on(endings: set[bytes], begun: bytes) -> set[bytes]:
    return {ending for ending in endings if ending.startswith(begun) or begun.startswith(ending)}


@lru_cache(maxsize=2**14)
def _ending(option: str) -> bytes:
    """What follows the opening quote."""
    return _spelt(option)[1:].encode()


def _spelt(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
