"""What to set aside for a call, and how many may be out, with a server that may break its limits."""

from nextlabel.llm.config import JudgeConfig
from nextlabel.llm.prompts import Prompt

RUNAWAY_TOKENS = 32_768
"""What a call is taken to come to, if the server stops keeping to its limits."""
REPLIES_PER_STEP = 2


class RateLimit:
    def __init__(self, config: JudgeConfig) -> None:
        self._config = config
        self._extra_in = self._extra_out = 0
        self.replies = 0
        """In this run."""

    @property
    def calls(self) -> int:
        """How many may be out at once. It starts at one, and grows with the replies."""
        return 1 + self.replies // REPLIES_PER_STEP

    def worst(self, prompt: Prompt) -> float:
        return self._config.cost(
            prompt.most_tokens + self._extra_in, self._config.max_tokens + self._extra_out
        )

    def headroom(self, others: int) -> float:
        """What the cap must have to spare for a call to join others: enough for all to run away.

        So the cap can be passed only by a call that is out alone.
        """
        runaway = max(self._config.cost(RUNAWAY_TOKENS, 0), self._config.cost(0, RUNAWAY_TOKENS))
        return (others + 1) * runaway if others else 0.0

    def learn(self, excess_in: int, excess_out: int) -> bool:
        """Set aside twice what a call was billed past its limits. True if more must be for prompts."""
        if excess_out > self._extra_out:
            self._extra_out = 2 * excess_out
        if is_more := excess_in > self._extra_in:
            self._extra_in = 2 * excess_in
        return is_more
