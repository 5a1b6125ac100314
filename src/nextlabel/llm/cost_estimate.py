"""What a run is likely to cost, worked out without sending anything."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from nextlabel.llm.config import dollars
from nextlabel.llm.reply_cache import earlier_replies, reusable
from nextlabel.llm.row_order import shuffled
from nextlabel.llm.run import JudgeContext
from nextlabel.notes import counted

SAMPLE, IMAGE_SAMPLE = 20_000, 100
USUAL_REPLY_TOKENS = 10


@dataclass(frozen=True)
class Bill:
    rows: int
    likely: float
    worst: float
    """If every call used all the tokens that it could, and none were repeated."""
    left: float
    """Under the cap."""
    is_measured: bool
    """Whether `likely` rests on the server's own counts for earlier replies."""
    example: str
    """One row's prompt."""

    def __str__(self) -> str:
        basis = (
            "by the server's counts for earlier replies"
            if self.is_measured
            else "by the length of the text, and if the model does not reason"
        )
        enough = ""
        if self.likely > self.left:
            enough = (
                f", enough for about {counted(int(self.rows * self.left / self.likely), 'row')}"
            )
        return (
            f"{counted(self.rows, 'row')} would cost about {dollars(self.likely)} ({basis}), and at "
            f"worst about {dollars(self.worst)}. The cap leaves {dollars(self.left)}{enough}."
        )


def estimate_bill(
    context: JudgeContext, first: list[int], rows: np.ndarray, budget: int | None, *, again: bool
) -> Bill:
    """For the pilot's `first` rows, and then as many of `rows` as the budget allows."""
    config, past = context.config, earlier_replies(context.charges, context.config)
    rows = rows[~np.isin(rows, first)]
    wanted = len(rows) if budget is None else min(budget, len(rows))
    most = min(wanted, IMAGE_SAMPLE if context.view.images else SAMPLE)
    sample = shuffled(rows, context.ledger.state)[:most].tolist()
    weights = [1.0] * len(first) + [wanted / max(most, 1)] * most
    usages = [one.usage for one in past if one.usage]
    scale = sum(sent for sent, _ in usages) / sum(one.usual for one in past) if past else 1.0
    reply = fmean(made for _, made in usages) if past else USUAL_REPLY_TOKENS
    likely = worst = 0.0
    seen, example = set(), ""
    with context.ledger.reading():
        for at, (shown, weight) in enumerate(
            zip(context.view(first + sample), weights, strict=True)
        ):
            prompt = context.system.prompt(shown)
            example = example or f"{context.system.text}\n\n{prompt.text}"
            is_bought = reusable(context.charges, prompt, config, strict=again or at < len(first))
            if not (shown.is_empty or prompt.digest in seen or is_bought):
                seen.add(prompt.digest)
                likely += weight * config.cost(
                    scale * prompt.usual_tokens, min(reply, config.max_tokens)
                )
                worst += weight * config.cost(prompt.most_tokens, config.max_tokens)
    left = max(0.0, config.max_cost - context.charges.total)
    return Bill(len(first) + wanted, likely, max(worst, likely), left, bool(past), example)
