"""Records read to find 95% of the relevant ones, beside ASReview's default, from the same starts.

python benchmarks/screening.py FILE.parquet CLASS     with `text` and `label`; needs `asreview`
"""

import sys

import numpy as np
import pandas as pd
from asreview import ActiveLearningCycle, Simulate
from asreview.models.models import get_ai_config

import nextlabel as nl

rows = pd.read_parquet(sys.argv[1])
relevant = (rows["label"] == sys.argv[2]).to_numpy()
enough = np.ceil(0.95 * relevant.sum())


class AtRecall:
    def stop(self, results, data):
        return results["label"].sum() >= enough


cycle = ActiveLearningCycle.from_meta(get_ai_config()["value"])
features = cycle.transform(pd.DataFrame({"title": "", "abstract": rows["text"]}))
for seed in range(3):
    random = np.random.default_rng(seed)
    start = [int(random.choice(np.flatnonzero(side))) for side in (relevant, ~relevant)]

    review = Simulate(
        features, relevant.astype(int), cycle, AtRecall(), skip_transform=True, print_progress=False
    )
    review.label(start)
    review.review()

    learner = nl.Learner(rows[["text"]], find=True, seed=seed)
    learner.tell(start, relevant[start])
    while sum(learner.labels.values()) < enough:
        ids = learner.ask(1)
        learner.tell(ids, relevant[ids])
    print(f"start {seed}: ours {len(learner.labels)}, ASReview {len(review._results)}", flush=True)
