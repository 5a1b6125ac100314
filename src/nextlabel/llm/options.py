"""The fields of a call that not every server takes, and which to leave out after a complaint."""

import re
from typing import Any

from nextlabel.llm.config import JudgeConfig
from nextlabel.llm.prompts import SystemPrompt

LIMITS = {"max_tokens", "max_completion_tokens"}
ALTERNATIVES = 5  # the most that every server with log-probabilities allows
SPELLINGS = {
    "max_tokens": r"max_tokens",
    "max_completion_tokens": r"max_completion_tokens",
    "temperature": r"temperature",
    "logprobs": r"log[\W_]?prob",
    "response_format": r"response[\W_]?format|schema|structured[\W_]?output",
}
GUESSES = ({"logprobs"}, {"response_format"}, {"logprobs", "response_format"})
"""What to leave out, in turn, after a complaint that names nothing."""
OF_LENGTH = re.compile(r"(?i)context|too (large|long)")
QUOTES_THE_CALL = re.compile(r"""messages\\*['"]\s*:""")


class Options:
    """One row's fields, over its tries. What it leaves out binds no other row unless it succeeds."""

    def __init__(self, config: JudgeConfig, system: SystemPrompt, given_up: frozenset[str]) -> None:
        schema = {"name": "answer", "strict": True, "schema": system.schema}
        self._wanted: dict[str, Any] = {
            # A server passes over the limit whose name it does not know, so both are sent.
            **dict.fromkeys(sorted(LIMITS), int(config.max_tokens)),
            "temperature": 0,
            "response_format": {"type": "json_schema", "json_schema": schema},
            **({"logprobs": True} if system.needs_logprobs else {}),
            **({"reasoning_effort": config.reasoning} if config.reasoning else {}),
        }
        self._refused, self._guess, self._guesses = given_up, set[str](), iter(GUESSES)

    @property
    def left_out(self) -> frozenset[str]:
        return self._refused | self._guess

    def fields(self) -> dict[str, Any]:
        fields = {name: one for name, one in self._wanted.items() if name not in self.left_out}
        return fields | ({"top_logprobs": ALTERNATIVES} if "logprobs" in fields else {})

    def drop_named(self, complaint: str) -> bool:
        """Leave out a field that the server objects to, but never the last limit on the reply."""
        if QUOTES_THE_CALL.search(complaint):
            return False
        spare = set(self.fields())
        if not spare >= LIMITS or OF_LENGTH.search(complaint):
            spare -= LIMITS
        for name, spelling in SPELLINGS.items():
            if name in spare and re.search(spelling, complaint, re.IGNORECASE):
                self._refused |= {name}
                return True
        return False

    def drop_guessed(self, complaint: str) -> bool:
        """Leave out the next of the fields that servers most often lack. False if none is left."""
        if not OF_LENGTH.search(complaint):
            for guess in self._guesses:
                if guess <= self._wanted.keys() - self._refused:
                    self._guess = guess
                    return True
        return False
