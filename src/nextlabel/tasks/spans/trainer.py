"""Fit the model of spans on a project's labels, and pick and predict with it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from nextlabel.data.containers import Matrix, Rows, as_dense, take
from nextlabel.data.labels import has_value, objects
from nextlabel.data.pool import Pool
from nextlabel.data.sampling import sample_rows, uniform_keys
from nextlabel.evaluation.audit import Sample
from nextlabel.evaluation.label_issues import LABEL_ISSUES, MOST_ISSUES
from nextlabel.features.corpus import LANGUAGE_SAMPLE, Corpus
from nextlabel.features.encoders.choice import choose_encoder
from nextlabel.features.encoders.words import word_encoder
from nextlabel.features.hints import Hint
from nextlabel.features.recipes import TableRecipe
from nextlabel.features.word_states import WordStates
from nextlabel.features.words import in_lots
from nextlabel.notes import counted, detail, hushed, progress
from nextlabel.query.round import Context
from nextlabel.tasks.lists.estimate import ListEstimate, estimate_of_lists
from nextlabel.tasks.spans.encoded import Encoding, Examples
from nextlabel.tasks.spans.query import SpanPicker
from nextlabel.tasks.spans.questions import SpanQuestions
from nextlabel.tasks.spans.tagger import Tagger
from nextlabel.tasks.spans.task import Spans, Value
from nextlabel.tasks.spans.texts import TextReader, Texts, texts_of
from nextlabel.tasks.trainer import Snapshot, Trainer, as_predictions

MOST_LEARNT, PREDICTED_AT_ONCE = 2**20, 2**17
"""In characters."""
GRAVE_DOUBT = 0.97
"""Higher than for a row's one class, since a label has many words to be unlucky in."""


def _predicted(tagger: Tagger, read: TextReader, rows: Rows) -> np.ndarray:
    texts, values, chances = read(rows), list[Value](), list[float]()
    for lot in _lots(texts):
        with hushed():
            some, sure = tagger.predict(texts[lot])
        values += some
        chances += sure.tolist()
    return as_predictions(objects(values), np.array(chances))


def _lots(texts: Texts) -> Iterator[slice]:
    lots = list(in_lots(texts.sizes, PREDICTED_AT_ONCE))
    with progress(
        f"Reading {counted(len(texts), 'text')}", len(lots), shown=len(lots) > 2
    ) as advance:
        for lot in lots:
            yield lot
            advance(1)


class SpanTrainer(Trainer):
    """A snapshot's model is a `Tagger`."""

    questions: SpanQuestions
    no_model = "There is no model yet: it needs a label that has a span."
    reads_strong = False

    def fit_model(self, snapshot: Snapshot) -> Tagger | None:
        if not any(snapshot.y):
            return None
        return _fitted(snapshot, self._encoding(snapshot), self._examples(snapshot)[1])

    def shared(self, snapshot: Snapshot) -> dict[str, Any]:
        return super().shared(snapshot) | {"word states": self.word_states(snapshot.corpus)}

    def reader(self, snapshot: Snapshot) -> TextReader:
        corpus, task = snapshot.corpus, snapshot.task
        return TextReader(task, self.questions.column, corpus.roles.hints, corpus.are_logarithms)

    def _texts(self, snapshot: Snapshot, rows: np.ndarray) -> Texts:
        return self.reader(snapshot)(take(snapshot.corpus.rows, rows))

    def _encoding(self, snapshot: Snapshot) -> Encoding:
        return Encoding(self.word_states(snapshot.corpus), snapshot.keys)

    def word_states(self, corpus: Corpus) -> WordStates:
        if WordStates not in corpus.derived:
            encoder = corpus.recipe.encoder if isinstance(corpus.recipe, TableRecipe) else None
            if encoder is None:  # rows are told apart by given features, or as categories
                sample = self.questions.texts(sample_rows(len(corpus), LANGUAGE_SAMPLE, "language"))
                encoder = choose_encoder(corpus.encoder, sample)
            corpus.derived[WordStates] = WordStates(encoder and word_encoder(encoder), corpus.cache)
        return corpus.derived[WordStates]

    def _examples(self, snapshot: Snapshot) -> tuple[np.ndarray, Examples]:
        """The rows to learn from, and their spans."""
        texts, encode = self._texts(snapshot, snapshot.rows), self._encoding(snapshot)
        kept = _affordable(snapshot, texts.sizes)
        rows, texts, values = snapshot.rows[kept], texts[kept], snapshot.y[kept]

        def examples(some: slice | np.ndarray) -> Examples:
            are_judged = np.isin(rows[some], snapshot.judged)
            return Examples(encode(texts[some]), values[some].tolist(), snapshot.keys, are_judged)

        # A row that was marked before a class existed says nothing of it, so later rows fill that in.
        unasked = self._unasked(rows, snapshot)
        is_early = np.array(list(map(bool, unasked)))
        if is_early.any() and any(values[~is_early]):
            guessed = _fitted(snapshot, encode, examples(~is_early)).predict(texts[is_early])[0]
            for at, guess in zip(np.flatnonzero(is_early), guessed, strict=True):
                values[at] = _with_more(values[at], [s for s in guess if s[2] in unasked[at]])
        return rows, examples(slice(None))

    def _unasked(self, rows: np.ndarray, snapshot: Snapshot) -> list[set[int]]:
        """For each row, the classes that were added after it was labelled."""
        with self.ledger.reading() as state:
            early, since = state.consensus.before_newest_class(), state.new_classes.version_of
            return [
                {key for key in snapshot.keys if since([key]) > state.consensus.list_seen(row)}
                if row in early
                else set()
                for row in snapshot.in_the_project(rows)
            ]

    def predictions(self, snapshot: Snapshot, corpus: Corpus) -> Pool:
        step = partial(_predicted, snapshot.model, self.reader(snapshot))
        return Pool(corpus.rows).through(step, threaded=False)

    def corpus_of(self, snapshot: Snapshot, rows: Any) -> Corpus:
        """The model reads only the text, even where the pool came with features."""
        return snapshot.corpus if rows is None else Corpus.of(rows)

    def suggestions(self, snapshot: Snapshot, rows: np.ndarray) -> list[list[Value]]:
        guessed = self.predictions(snapshot, snapshot.corpus).take(rows)
        return [[value] for value in guessed["value"]]

    def chances_of(self, snapshot: Snapshot, hint: Hint) -> np.ndarray:
        said, found = objects(hint.at(slice(None))), super().chances_of(snapshot, hint)
        texts = self._texts(snapshot, rows := np.flatnonzero(has_value(said)))
        for lot in _lots(texts):
            found[rows[lot]] = snapshot.model.predict(texts[lot], said[rows[lot]].tolist())[1]
        return found

    def context(self, snapshot: Snapshot, identity: Pool, pending: np.ndarray) -> Context:
        context, tagger = super().context(snapshot, identity, pending), snapshot.model
        if tagger is None:
            return context
        picker = SpanPicker(tagger, partial(self._texts, snapshot), partial(self._probes, snapshot))
        return replace(context, auto=picker, unseen=tuple(np.flatnonzero(tagger.counts == 0)))

    def _probes(self, snapshot: Snapshot, classes: np.ndarray) -> Matrix:
        """How the rows that have each class differ from the other labelled ones, and its name."""
        corpus, names = snapshot.corpus, _class_texts(snapshot)
        known = as_dense(corpus.space.take(snapshot.rows))
        found = np.zeros((len(classes), known.shape[1]), np.float32)
        if corpus.given is None:
            found += as_dense(corpus.like([names[at] for at in classes]).space.take())
        for line, key in zip(found, np.take(snapshot.keys, classes), strict=True):
            has_it = np.array([any(span[2] == key for span in value) for value in snapshot.y])
            line += (has_it - has_it.mean()) @ known / (has_it.sum() + 1)
        return found

    def estimate_on_test(self, rows: Any, labels: list[Any]) -> ListEstimate:
        snapshot, task = self.final(), cast(Spans, self.ledger.state.task)
        sample = self.test_rows(snapshot, rows, labels)
        texts = texts_of(self.questions.column, take(sample.rows, slice(None)))
        truth = objects(map(task.parse, map(task.placed, labels, texts)))
        known, guessed = Sample(np.arange(len(truth)), truth), self.decisions(snapshot, sample)
        return estimate_of_lists(task, known, guessed.tolist(), len(snapshot.y))

    def find_label_issues(self) -> None:
        """A long text is improbable as a whole, so each is ranked by its most doubted word."""
        if (tagger := (snapshot := self.fit()).model) is None:
            return
        rows, known = self._examples(snapshot)
        lattice, worst = tagger.held_out_lattice(known), np.zeros(len(rows))
        np.maximum.at(worst, known.rows.words.owners, _doubts(lattice.marginals, known.truth))
        guessed = tagger.guesses(lattice, known.rows)
        labels = snapshot.y[snapshot.rows.searchsorted(rows)]
        chances, is_grave = np.exp(lattice.log_chances(known.truth)).round(4), worst > GRAVE_DOUBT
        issues = [
            [int(rows[at]), labels[at], float(chances[at]), guessed[at], bool(is_grave[at])]
            for at in np.argsort(-worst, kind="stable").tolist()
            if guessed[at] != labels[at] and known.are_whole_words[at]
        ]
        self.ledger.add_finding(LABEL_ISSUES, issues[:MOST_ISSUES])


def _doubts(chances: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """Of each word's tag, from 0 to 1. Half of it is how likely some other class is.

    A model often misses an unusual span, but is seldom sure of one that is not there.
    """
    words, marked = np.arange(len(tags)), np.flatnonzero(tags)
    others = chances[:, 1:].reshape(len(tags), -1, 4).sum(axis=2)
    others[marked, (tags[marked] - 1) // 4] = 0
    return (1 - chances[words, tags] + others.max(axis=1)) / 2


def _fitted(snapshot: Snapshot, encode: Encoding, known: Examples) -> Tagger:
    return Tagger(encode, known, _class_texts(snapshot), snapshot.seed)


def _class_texts(snapshot: Snapshot) -> list[str]:
    pairs = zip(snapshot.names, snapshot.descriptions, strict=True)
    return [f"{str(name).replace('_', ' ')} {about or ''}".strip() for name, about in pairs]


def _affordable(snapshot: Snapshot, sizes: np.ndarray) -> np.ndarray:
    """The places of the labels, or else of a sample in which people's and rare classes come first."""
    if sizes.sum() <= MOST_LEARNT:
        return np.arange(len(sizes))
    rows = np.bincount([key for value in snapshot.y for key in {span[2] for span in value}])
    rarest = [min((rows[span[2]] for span in value), default=len(sizes)) for value in snapshot.y]
    keys = uniform_keys(snapshot.rows, snapshot.seed, "learnt") * rarest
    order = np.lexsort((keys, np.isin(snapshot.rows, snapshot.judged)))
    kept = np.sort(order[next(in_lots(sizes[order], MOST_LEARNT))])
    detail(
        f"The model learns from {len(kept):,} of the labelled texts, which is all that it holds."
    )
    return kept


def _with_more(value: Value, more: Value) -> Value:
    free = (new for new in more if all(new[1] <= start or end <= new[0] for start, end, _ in value))
    return sorted([*value, *free])
