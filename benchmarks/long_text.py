"""What the model makes of boilerplate, of columns of credits, and of long documents.

python benchmarks/long_text.py FILLER.parquet SHORT.parquet...

Each file has `text` and `label`. The short files give the sentences that decide the labels, from
their eight commonest classes. The filler file, of longer texts, gives everything around them.
Figures are accuracies on the other rows after random labels, as means over some draws of those.
"Start only" is the same project when it reads the first 256 tokens, boilerplate included.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from nextlabel.features.corpus import Corpus
from nextlabel.features.passages import sentences
from nextlabel.models.default.setup import default_model
from nextlabel.notes import hushed

CLASSES, WORDS, DRAWS = 8, 2000, 3


def short_texts(path, rows):
    frame = pl.read_parquet(path)
    counts = frame["label"].value_counts().sort("count", "label", descending=True)
    frame = frame.filter(pl.col("label").is_in(counts["label"][:CLASSES].implode()))[:rows]
    return frame["text"].to_list(), np.unique(frame["label"].to_numpy(), return_inverse=True)[1]


def words_from(filler, size, random):
    words = []
    while len(words) < size:
        words += filler[random.integers(len(filler))].split()
    return words[:size]


def chats(texts, prompts, random):
    def chat(at, text):
        prompt = f"Session {at}. {prompts[random.integers(len(prompts))]}" if prompts else None
        return [{"role": "system", "content": prompt}] * bool(prompt) + [
            {"role": "user", "content": text}
        ]

    return [{"messages": chat(at, text)} for at, text in enumerate(texts)]


def documents(texts, filler, random, *, between_sentences):
    def document(text):
        parts = words_from(filler, WORDS, random)
        parts = sentences(" ".join(parts)) if between_sentences else parts
        at = random.integers(len(parts) + 1)
        return " ".join([*parts[:at], text, *parts[at:]])

    return list(map(document, texts))


def with_credits(texts, filler, random):
    """As in an export from a database of papers, with the text last."""
    names = sorted({word for text in filler[:300] for word in text.split() if word.istitle()})

    def people(size):
        return "; ".join(f"{name.strip('.,')} {name[0]}." for name in random.choice(names, size))

    return [
        {
            "Authors": people(40),
            "Link": f"https://example.org/record?id={random.bytes(30).hex()}",
            "References": "; ".join(f"{people(2)}, ({1990 + at})" for at in range(30)),
            "Abstract": text,
        }
        for text in texts
    ]


def accuracy(rows, y, labels, *, encoder=None, start_only=False):
    corpus = Corpus.of(rows, encoder=encoder)
    if start_only:
        corpus.choose_columns([*rows[0]] if isinstance(rows[0], dict) else (), ())
        columns = [replace(one, is_read_whole=False) for one in corpus.recipe.columns]
        corpus.recipe = replace(corpus.recipe, columns=columns)
    began, features = time.process_time(), corpus.features.take()
    cost, model = (time.process_time() - began) / len(y), default_model(corpus)
    blocks, scores = model.preprocessor(features), []
    for seed in range(DRAWS):
        known, others = np.split(np.random.default_rng(seed).permutation(len(y)), [labels])
        scores.append(
            np.mean(model.fit(blocks[known], y[known]).predict(blocks[others]) == y[others])
        )
    return f"{100 * np.mean(scores):.1f}% ({1000 * cost:.0f} ms a row)"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filler", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--labels", type=int, default=100)
    parser.add_argument("--only", choices=["shared", "documents"])
    given = parser.parse_args()
    filler = pl.read_parquet(given.filler)["text"].to_list()
    for path in given.files:
        random, (texts, y) = np.random.default_rng(0), short_texts(path, given.rows)
        prompts = [" ".join(words_from(filler, 300, random)) for _ in range(5)]
        shared = {
            "no prompt": chats(texts, [], random),
            "one prompt": chats(texts, prompts[:1], random),
            "five prompts": chats(texts, prompts, random),
            "a header and a footer": [f"{prompts[0]} {text} {prompts[1]}" for text in texts],
            "a footer on a third": [
                t + f"\n{prompts[0]}" * (at % 3 == 0) for at, t in enumerate(texts)
            ],
            "authors and links first": with_credits(texts, filler, random),
        }
        long = {
            f"{WORDS} words, between {name}": documents(
                texts, filler, random, between_sentences=name == "sentences"
            )
            for name in ("sentences", "words")
        }
        cases = {"shared": shared, "documents": long}.get(given.only, shared | long)
        for name, rows in cases.items():
            found = {
                "default": accuracy(rows, y, given.labels),
                "start only": accuracy(rows, y, given.labels, start_only=True),
                "words alone": accuracy(rows, y, given.labels, encoder="none"),
            }
            print(
                path.stem,
                name,
                *(f"{way} {one}" for way, one in found.items()),
                sep=" | ",
                flush=True,
            )


if __name__ == "__main__":
    with hushed():
        main()
