"""A stream project's figures. They need only the ledger."""

from dataclasses import replace
from typing import Any

from nextlabel.evaluation.figures import GO_ON, Advice, Figures
from nextlabel.project import Ledger
from nextlabel.project.history import stream_batches
from nextlabel.stream.figures import Asked, StreamEstimate, estimate
from nextlabel.stream.pace import Mark


def record_asks(ledger: Ledger, asks: list[tuple[int, Mark, float, Any]], now: Mark) -> None:
    """Each ask is a project row, its place in the stream, its chance and the model's guess. Every
    value of the setting adds some, and the last says how far the stream has come."""
    ledger.set(stream={"asks": asks, "now": now})


def recorded_mark(ledger: Ledger) -> Mark:
    recorded = ledger.state.settings.stream
    assert recorded is not None
    return Mark(*recorded["now"])


def stream_estimate(ledger: Ledger) -> StreamEstimate | None:
    """The production model's accuracy and the class shares; None if no stream feeds the project.

    Only people's labels and imported ones count: a judge's would measure agreement with the judge.
    A label from before one of today's classes counts as no answer.
    """
    with ledger.reading() as state:
        if state.settings.stream is None:
            return None
        batches = stream_batches(ledger)
        records = [record for batch in batches for record in batch["asks"]]
        # A guess that is none of the classes is wrong whatever the answer.
        guesses = {guess: state.classes.find(guess) for *_, guess in records if guess is not None}
        keys = {guess: -1 if key is None else key for guess, key in guesses.items()}
        asks, early = [], state.consensus.before_newest_class()
        for row, mark, chance, guess in records:
            label = None if state.consensus.sources.get(row) == "judge" else state.labels.get(row)
            settled = label is not None or row in state.consensus.skipped
            label = None if row in early else label
            asks.append(Asked(Mark(*mark), chance, keys.get(guess), label, settled))
        return estimate(asks, {}, Mark(*batches[-1]["now"]), dict(state.classes.names))


def with_stream(found: Figures, streamed: StreamEstimate | None) -> Figures:
    """A stream's rows are a biased sample, which only their recorded chances can correct."""
    if streamed is None:
        return found
    return replace(
        found,
        no_estimate="A stream has its own figures: see `nextlabel stream --estimate`.",
        advice=Advice(GO_ON, "A stream's figures last only while its rows are answered."),
        sentences=found.sentences | {"accuracy": streamed.lines(), "advice": []},
    )
