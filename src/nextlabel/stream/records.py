"""JSON Lines records as offers and answers."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.io.limits import MOST_DEPTH, parse_json
from nextlabel.io.lines import LONGEST_LINE
from nextlabel.io.paths import ABSENT, dotted, value_at
from nextlabel.stream.sampler import Decision, StreamSampler

Record = dict[str, Any]
ID, LABEL = "nl_id", "nl_label"
USUAL_PROBA = ("proba", "probabilities", "probs")


def parse(line: bytes | None) -> Record:
    if line is None:
        raise NextlabelError(f"It is longer than {LONGEST_LINE >> 20} MiB.")
    try:
        record = parse_json(line.decode())
        if b"\\ud" in line or b"\\uD" in line:
            json.dumps(record, ensure_ascii=False).encode()
    except UnicodeError:
        raise NextlabelError("It is not UTF-8, or holds half a character.") from None
    except RecursionError:
        raise NextlabelError(f"It nests more than {MOST_DEPTH} deep.") from None
    except ValueError as error:
        raise NextlabelError(f"It is not JSON ({getattr(error, 'msg', error)}).") from None
    if not isinstance(record, dict):
        raise NextlabelError('It is not an object such as {"proba": [0.2, 0.8]}.')
    return record


def field(record: Record, name: str) -> Any:
    """A value that must be there. `name` may be a path.

    >>> field({"model": {"proba": [0.2, 0.8]}}, "model.proba")
    [0.2, 0.8]
    """
    value = record[name] if name in record else value_at(record, dotted(name))
    if value is None or value is ABSENT:
        raise NextlabelError(
            f"It has no {quoted(name)}. Its fields are {listed(record) or 'none'}."
        )
    return value


@dataclass(frozen=True)
class Fields:
    """Where a record keeps each thing."""

    proba: str | None = None
    score: str | None = None
    guess: str | None = None
    id: str | None = None
    time: str | None = None

    def after(self, state: Mapping[str, Any]) -> "Fields":
        """These, and for any that are not named, those that an earlier run's state has."""
        earlier = state.get("fields", {})
        if not isinstance(earlier, dict) or set(map(type, earlier.values())) - {str, type(None)}:
            raise NextlabelError("This is not a sampler's state: its fields are not names.")
        if self.proba or self.score:
            earlier = earlier | {"proba": None, "score": None}
        return replace(self, **{name: own or earlier.get(name) for name, own in vars(self).items()})

    def proba_in(self, record: Record) -> str | None:
        if self.proba is not None:
            return self.proba
        for name in USUAL_PROBA if self.score is None else ():
            if name in record:
                return name
        return None

    def offer(self, sampler: StreamSampler, record: Record) -> Decision:
        proba = self.proba_in(record)
        if proba is None and self.score is None:
            raise NextlabelError(
                f"It has no 'proba'. Name one of its fields with --proba or --score: {listed(record)}."
            )
        name = self.id and field(record, self.id)
        if self.id and (not isinstance(name, str | int | float) or not str(name).strip()):
            raise NextlabelError(f"An id is a text or a number: got {quoted(name)}.")
        return sampler.offer(
            proba and field(record, proba),
            id=name,
            at=self.time and field(record, self.time),
            score=self.score and field(record, self.score),  # type: ignore[arg-type]
            guess=self.guess and field(record, self.guess),
        )


def marked(line: bytes, record: Record, decision: Decision) -> bytes:
    """A chosen line, with its id, score and chance added and its own values spelt as they came."""
    added = {ID: decision.id, "nl_score": decision.score, "nl_probability": decision.probability}
    if not record.keys().isdisjoint(added):
        return json.dumps(record | added).encode() + b"\n"
    return line[:-1] + b", " + json.dumps(added).encode()[1:] + b"\n"
