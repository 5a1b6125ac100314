"""How sure a judge was of its answer, from the probabilities of the reply's tokens."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache

from nextlabel.llm.replies import Token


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
    return as_json(option)[1:].encode()


def as_json(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
