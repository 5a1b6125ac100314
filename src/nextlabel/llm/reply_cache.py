"""What the ledger keeps of each reply, and when a kept reply stands in for a new call."""

from typing import Any, NamedTuple

from nextlabel.llm.config import JudgeConfig
from nextlabel.llm.prompts import Prompt
from nextlabel.llm.truncation import Count
from nextlabel.project.charges import Charges
from nextlabel.tasks.forms import NO_ANSWER, Verdict

REMEMBERED = 200


class CachedReply(NamedTuple):
    """Stored as JSON under these names."""

    model: str
    verdict: Verdict
    text: str
    usage: tuple[int, int] | None
    most: int
    usual: int
    max_tokens: int
    least: int = 0
    server: str | None = None
    """None in those that 0.2.0 wrote."""

    @property
    def length(self) -> Count | None:
        return Count(self.usual, self.least, self.usage[0]) if self.usage else None

    @property
    def why_no_answer(self) -> str:
        if self.verdict.outcome == "cut off":
            return (
                f"The reply was cut off at {self.max_tokens:,} tokens. A model that reasons "
                "needs a higher --max-tokens (max_tokens=)."
            )
        if self.verdict.outcome == "prompt cut" and self.usage:
            return why_cut(self.usage[0])
        return f"The reply held no answer: {self.text!r}"


def why_cut(tokens: int) -> str:
    return (
        f"By its own count, the server cut the prompt to {tokens:,} tokens. Give the model a longer "
        "context (in Ollama, OLLAMA_CONTEXT_LENGTH), or lower --max-characters (max_characters=)."
    )


def _cached(stored: dict[str, Any]) -> CachedReply:
    return CachedReply(**stored)._replace(verdict=Verdict(*stored["verdict"]))


def earlier_replies(charges: Charges, config: JudgeConfig) -> list[CachedReply]:
    """The model's latest that have a count of tokens, oldest first, and none of another server's."""
    replies = map(_cached, reversed(charges.latest_replies(REMEMBERED)))
    return [
        one
        for one in replies
        if one.usage and one.model == config.model and one.server in (config.server, None)
    ]


def last_reply(charges: Charges, prompt: Prompt, *, strict: bool) -> CachedReply | None:
    """If not `strict`, one whose server was not recorded will do."""
    stored = charges.reply(prompt.digest)
    if stored is None and not strict:
        stored = charges.reply(prompt.content_digest)
    return None if stored is None else _cached(stored)._replace(least=prompt.least_tokens)


def reusable(
    charges: Charges, prompt: Prompt, config: JudgeConfig, *, strict: bool
) -> CachedReply | None:
    """The last reply to this prompt, unless a new one might be better."""
    if (cached := last_reply(charges, prompt, strict=strict)) is None:
        return None
    outcome, length = cached.verdict.outcome, cached.length
    # The context may be longer by now, and a reply with no answer may do better under a new limit.
    was_cut = outcome == "prompt cut" or (length and length.reported < length.least)
    has_new_limit = outcome in NO_ANSWER and cached.max_tokens != config.max_tokens
    return None if was_cut or has_new_limit else cached
