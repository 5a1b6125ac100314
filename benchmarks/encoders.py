"""How fast texts are encoded, beside sentence-transformers with the same model.

    python benchmarks/encoders.py FILE... [--rows 1000] [--encoders small strong multilingual]

Each Parquet file has a `text` column. Both sides get one core, take turns, and keep their best CPU
time. The error is the share of the embeddings' variance that differs from sentence-transformers'.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["LOKY_MAX_CPU_COUNT"] = "1"
os.environ["TOKENIZERS_PARALLELISM"] = "false"

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sentence_transformers import SentenceTransformer

from nextlabel.features.encoders.encoder import ENGLISH, FORMER_ENGLISH, MULTILINGUAL, STRONG
from nextlabel.features.encoders.text import load_text_model

ENCODERS = {"small": ENGLISH, "strong": STRONG, "multilingual": MULTILINGUAL}


def best_times(jobs, rounds):
    spent, found = np.empty((rounds, len(jobs))), {}
    for turn, at in np.ndindex(spent.shape):
        start = time.process_time()
        found[at] = jobs[at]()
        spent[turn, at] = time.process_time() - start
    return spent.min(axis=0), list(found.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--encoders", nargs="+", choices=ENCODERS, default=["small"])
    args = parser.parse_args()
    for size in args.encoders:
        encoder = ENCODERS[size]
        peer = SentenceTransformer(encoder.name, device="cpu")
        peer.max_seq_length = encoder.most_tokens
        theirs = partial(peer.encode, prompt=encoder.prefix, normalize_embeddings=True)
        runs = [load_text_model(encoder).encode, theirs]
        runs += [load_text_model(FORMER_ENGLISH).encode] * (encoder == ENGLISH)
        for path in args.files:
            texts = pl.read_parquet(path)["text"].sample(args.rows, seed=0).to_list()
            spent, found = best_times([partial(run, texts) for run in runs], args.rounds)
            error = np.square(np.hsplit(found[0], 2)[0] - found[1]).mean() / found[1].var(0).mean()
            peers = zip(("sentence-transformers", "32 bits"), spent[1:], strict=False)
            ratios = ", ".join(f"{other / spent[0]:.2f}x {name}" for name, other in peers)
            speed = f"{len(texts) / spent[0]:,.0f} texts/s"
            print(f"{size:13}{path.stem:24}{speed}, {ratios}, error {error:.2%}", flush=True)


if __name__ == "__main__":
    main()
