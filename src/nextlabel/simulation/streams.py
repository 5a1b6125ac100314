"""Replay rows as a stream: each is asked about or passed over as it comes."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from nextlabel.data.containers import Rows, take
from nextlabel.data.labels import places_in
from nextlabel.features.corpus import Corpus
from nextlabel.features.features import Features
from nextlabel.models.training import View, needs_features
from nextlabel.stream.learner import StreamLearner
from nextlabel.tasks.experiment import Experiment


def _inputs(model: Any, corpus: Corpus) -> Rows:
    """Rows as a stream learner's model reads them."""
    is_raw = corpus.given is not None and model is not None
    is_raw = is_raw or not needs_features(model, corpus)
    return (View(False) if is_raw else View(True, Features.matrix)).of(corpus).take()


def replay_stream(experiment: Experiment, model: Any, strategy: Any, run: int) -> Iterator[float]:
    """The score at each step. The rest of the budget is paced over the rows after the start."""
    pool, y, start, test, truth, seed = experiment.split(run)
    names, steps, rows, held = (
        experiment.names,
        experiment.steps,
        _inputs(model, pool),
        _inputs(model, test),
    )
    coming, budget = np.setdiff1d(np.arange(len(y)), start), steps[-1] - len(start)
    learner = StreamLearner(
        LogisticRegression(max_iter=300) if model is None else model,
        classes=names,
        rate=budget / len(coming),
        budget=budget,
        strategy=strategy,
        seed=seed,
    )
    learner.teach(take(rows, start), [names[at] for at in y[start]])
    blocks, asked, spent = deque(np.array_split(coming, budget)), deque[int](), len(start)
    for step in steps:
        while blocks and spent + len(asked) < step:
            block = blocks.popleft()
            asked.extend(block[learner.offer_many(take(rows, block), ids=block).ask].tolist())
        while asked and spent < step:
            learner.tell(row := asked.popleft(), names[y[row]])
            spent += 1
        yield experiment.score(truth, places_in(names, learner.predict(held).tolist()))
