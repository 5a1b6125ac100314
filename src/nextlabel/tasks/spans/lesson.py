"""A shipped model of spans. Its student gives each word's tag, from that word and its neighbours."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from nextlabel.data.softmax import softmax
from nextlabel.features.columns import TEXT, Column
from nextlabel.features.corpus import Corpus
from nextlabel.features.encoders.words import WINDOW, lower_in_place, windows
from nextlabel.features.recipes import TableRecipe
from nextlabel.features.words import WORD, in_lots
from nextlabel.runner.cells import column_cells, spelt
from nextlabel.runner.encoders import unit_rows
from nextlabel.runner.model import Model
from nextlabel.runner.reader import Read, Reader
from nextlabel.tasks.lesson import Lesson
from nextlabel.tasks.spans.crf import Lattice, Tags, tags_of
from nextlabel.tasks.spans.tagger import LEAST_CHANCE
from nextlabel.tasks.spans.trainer import SpanTrainer
from nextlabel.tasks.trainer import Snapshot

MOST_CHARACTERS_TAUGHT, SKETCH_ALONE, SKETCH_BESIDE_STATES = 2**18, 1024, 256


class WordReader(Reader):
    def __init__(self, folder: Path, about: dict[str, Any]) -> None:
        from tokenizers import Regex, pre_tokenizers

        super().__init__(folder, about)
        self.split = pre_tokenizers.Split(Regex(about["word"]), "removed", invert=True)
        if self.encoder:
            self.encoder.tokenizer.no_truncation()

    def __call__(self, rows: Sequence[Any]) -> Read:
        cells = column_cells(rows, self.about["columns"][0]["name"])
        texts = [
            c.encode(errors="replace").decode() if isinstance(c, str) else spelt(c) for c in cells
        ]
        words = [self.split.pre_tokenize_str(text) for text in texts]
        offsets = [np.array([ends for _, ends in some], np.int64).reshape(-1, 2) for some in words]
        inputs = np.concatenate([self._sketch([word for word, _ in some]) for some in words])
        if self.encoder:
            states = self._states(texts, offsets)
            places = unit_rows(np.array([own.sum(axis=0) for own in states]))
            padded = [np.pad(own, ((1, 1), (0, 0))) for own in states]
            around = [np.hstack([own[1:-1], own[:-2] / 2, own[2:] / 2]) for own in padded]
            inputs = np.hstack([np.concatenate(around), inputs / 2])
        else:
            places = self.bag(self.texts(rows))
        sizes = np.array(list(map(len, words)))
        return Read(inputs, places, sizes == 0, sizes, np.concatenate(offsets))

    def plain_inputs(self, rows: Sequence[Any]) -> np.ndarray:
        return np.zeros((len(rows), 0), np.float32)

    def _sketch(self, words: list[str]) -> np.ndarray:
        """Hashes of each word's spelling and shape, and of those around it."""
        width = SKETCH_BESIDE_STATES if self.encoder else SKETCH_ALONE
        found, lower = (
            np.zeros((len(words), width), np.float32),
            ["", "", *map(str.lower, words), "", ""],
        )
        shapes = [
            "",
            "",
            *(f"{w[0].isupper()}{w.isupper()}{w.isdigit()}{w.isalnum()}" for w in words),
            "",
            "",
        ]
        for at, line in enumerate(found):
            own = lower[at + 2]
            for kind, trait in enumerate(
                [own, own[:3], own[-3:], *lower[at : at + 5], *shapes[at : at + 5]]
            ):
                code = crc32(f"{kind} {trait}".encode())
                line[(code >> 1) % width] += 0.25 if code & 1 else -0.25
        return found

    def _states(self, texts: list[str], offsets: list[np.ndarray]) -> list[np.ndarray]:
        """For each text, the mean state of the tokens that touch each word."""
        tokenizer, about = self.encoder.tokenizer, self.encoder.about
        texts = list(map(lower_in_place, texts)) if about["lower_case"] else texts
        framed = tokenizer.encode("a")
        inner = [at for at, text in enumerate(framed.sequence_ids) if text is not None]
        before, after = framed.ids[: inner[0]], framed.ids[inner[-1] + 1 :]
        size = min(WINDOW, about["most_tokens"]) - len(before + after)
        encoded = tokenizer.encode_batch(texts, add_special_tokens=False)
        parts = [(at, *part) for at, one in enumerate(encoded) for part in windows(len(one), size)]
        read = [[*before, *encoded[at].ids[span], *after] or [0] for at, span, _ in parts]
        tokens: list[list[np.ndarray]] = [[] for _ in texts]
        for number, states in sorted(self.encoder.states(read), key=lambda entry: entry[0]):
            at, span, own = parts[number]
            shift = len(before) - span.start
            tokens[at].append(states[own.start + shift : own.stop + shift])
        found = []
        for one, pieces, words in zip(encoded, tokens, offsets, strict=True):
            starts, ends = np.array(one.offsets, np.int64).reshape(-1, 2).T
            sums = np.pad(np.concatenate(pieces).cumsum(axis=0, dtype=float), ((1, 0), (0, 0)))
            first, last = ends.searchsorted(words[:, 0], "right"), starts.searchsorted(words[:, 1])
            found.append(unit_rows(sums[np.maximum(last, first)] - sums[first]).astype(np.float32))
        return found


class SpanModel(Model):
    reader_class = WordReader

    def decode(self, outputs: np.ndarray, read: Read) -> dict[str, list[Any]]:
        tags, names = Tags(len(self.about["classes"])), self.about["classes"]
        # The teacher's chances for a span's words already agree, so each says the same thing over.
        lattice = Lattice(
            tags, self.about["softness"] * outputs, np.zeros((len(tags),) * 2), read.sizes
        )
        spans, owners = (
            lattice.likely_spans(LEAST_CHANCE),
            np.repeat(range(len(read.sizes)), read.sizes),
        )
        labels: list[list[Any]] = [[] for _ in read.sizes]
        for first, last, place in zip(*spans, strict=True):
            start, end = read.offsets.item(first, 0), read.offsets.item(last, 1)
            labels[owners[first]].append({"start": start, "end": end, "label": names[place]})
        chances = np.exp(lattice.log_chances(tags_of(spans, len(outputs))))
        return {"label": labels, "confidence": chances.round(6).tolist()}


class SpanLesson(Lesson):
    trainer: SpanTrainer
    runner, takes_made_up_rows = SpanModel, False
    claim = (
        "of the answers that it gives are wholly right, with no span missing, extra or misplaced"
    )

    def recipe(self, corpus: Corpus) -> TableRecipe:
        column = Column(self.trainer.questions.column, TEXT)
        return TableRecipe([column], self.trainer.word_states(corpus).encoder, None)

    def settings(self) -> dict[str, Any]:
        """The project's own pattern for a word, as the tokenizers library spells it."""
        pattern = re.sub(r"\]--\[", "]&&[^", WORD.replace("Script=", "").replace(r"\u{", r"\x{"))
        return {"word": pattern, "softness": 0.7}

    def affordable(self, order: np.ndarray) -> np.ndarray:
        sizes = list(map(len, self.trainer.questions.texts(order)))
        return order[next(in_lots(sizes, MOST_CHARACTERS_TAUGHT), slice(0))]

    def targets(self, snapshot: Snapshot, corpus: Corpus, read: Read | None = None) -> np.ndarray:
        assert read is not None
        rows = snapshot.model.encode(self.trainer.reader(snapshot)(corpus.rows))
        shifts, words = np.cumsum([0, *map(len, rows.words.texts)]), rows.words
        starts = read.offsets[:, 0] + np.repeat(shifts[:-1], read.sizes)
        same = (words.starts + shifts[words.owners]).searchsorted(starts, "right") - 1
        return snapshot.model.lattice(rows).marginals[same]

    @staticmethod
    def link(outputs: np.ndarray) -> np.ndarray:
        return softmax(outputs.copy(), axis=1)

    def terms(self, snapshot: Snapshot, outputs: np.ndarray) -> dict[str, Any]:
        return {"classes": list(snapshot.names)}
