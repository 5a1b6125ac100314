"""The model of spans against brute force, and on what it must manage."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from encoder_models import WORD_STATES, WORDS, available, tiny_encoder
from span_texts import CLASSES, characters, joined, trips

import nextlabel as nl
from nextlabel.features.encoders import words as word_models
from nextlabel.features.encoders.choice import named_encoder
from nextlabel.features.encoders.encoder import ENGLISH, ENGLISH_WORDS
from nextlabel.features.word_states import WordStates
from nextlabel.features.words import Words
from nextlabel.tasks.spans import query, scorer, trainer
from nextlabel.tasks.spans.crf import Lattice, Tags, WordSpans, tags_of
from nextlabel.tasks.spans.encoded import Encoding, Examples
from nextlabel.tasks.spans.texts import Texts


def taggings(words, classes, start=0):
    """Every set of spans that do not overlap."""
    yield []
    for first, last, label in product(range(start, words), range(words), range(classes)):
        if first <= last:
            yield from (
                [(first, last, label), *rest] for rest in taggings(words, classes, last + 1)
            )


def test_the_lattice_against_every_tagging():
    random, tags, sizes = np.random.default_rng(0), Tags(2), np.array([1, 0, 4])
    scores, steps = random.normal(size=(5, 9)), random.normal(size=(9, 9))
    lattice, every = Lattice(tags, scores, steps, sizes), list(taggings(4, 2))
    paths = [tags_of(WordSpans(*np.array(one, int).reshape(-1, 3).T), 4) for one in every]
    odds = np.exp(
        [scores[range(1, 5), path].sum() + steps[path[:-1], path[1:]].sum() for path in paths]
    )
    chances = odds / odds.sum()
    assert np.allclose(
        [np.exp(lattice.log_chances(np.append(0, one))[2]) for one in paths], chances
    )
    assert np.allclose(lattice.marginals[1:], np.tensordot(chances, np.eye(9)[paths], 1))
    spans, found = lattice.spans(0.03)
    listed = {(a - 1, b - 1, c): p for a, b, c, p in zip(*spans, found, strict=True) if a}
    exact = {span: chances @ [span in one for one in every] for some in every for span in some}
    assert listed == pytest.approx({span: p for span, p in exact.items() if p > 0.03})
    expected = np.zeros((9, 9))
    for path, chance in zip(paths, chances, strict=True):
        np.add.at(expected, (path[:-1], path[1:]), chance)
    expected[0, 0] -= 3
    assert np.allclose(lattice.excess_steps(np.zeros(5, int)), expected)


def test_held_out_evidence_is_that_of_a_model_without_the_row():
    (texts, truth), encode = trips(12), Encoding(WordStates(None), [0, 1])
    values = [[[s["start"], s["end"], CLASSES.index(s["label"])] for s in one] for one in truth]
    known = Examples(encode(Texts.of(texts)), values, [0, 1], np.zeros(12, bool))
    names = encode(Texts.of(CLASSES))
    whole, block = scorer.Scorer(Tags(2), known.rows, known.truth, names), known.blocks[3]
    others = np.delete(np.arange(len(known.truth)), block)
    features = whole._features(known.rows, np.arange(len(known.truth))).astype(float)
    targets, rest = np.eye(9)[known.truth], features[others]
    rates, gram = targets.mean(axis=0), rest @ rest.T + scorer.NOISE * np.eye(len(rest))
    ridge = features[block] @ rest.T @ np.linalg.solve(gram, targets[others] - rates) + rates
    keys = known.rows.words.keys
    counts = (keys[block, None] == keys[others]) @ targets[others]
    seen = counts.sum(axis=1, keepdims=True)
    found = whole.held_out(known.rows, known.truth, known.blocks[2:5])[:, len(known.blocks[2]) :]
    assert np.allclose(found[1, : len(block), 1:], ridge[:, 1:], atol=1e-4)
    assert np.allclose(
        found[5, : len(block), 1:], ((counts - seen * rates) / (seen + 1))[:, 1:], atol=1e-5
    )


def test_every_word_of_a_long_text_gets_its_own_state_once(monkeypatch):
    encoder = named_encoder(str(tiny_encoder(nodes="last_hidden_state = Identity(of_words)")))
    monkeypatch.setattr(word_models, "TOPIC", 0)
    ids = np.random.default_rng(0).integers(4, len(WORDS), size=2000)
    words = Words.of(["", " \r\n".join(WORDS[at] for at in ids), "🙂 crash"])
    expected = WORD_STATES[[*ids, 1, WORDS.index("crash")]]
    assert np.allclose(WordStates(encoder, Path("cache")).of(words), expected, atol=0.01)
    (model := word_models.load_word_model(encoder)).kept.clear()
    monkeypatch.setattr(model, "encode", None)
    assert np.allclose(WordStates(encoder, Path("cache")).of(words), expected, atol=0.01)


def test_a_long_document_is_learnt_from_and_marked_to_its_end():
    def document(seed):
        rows = zip(*trips(400, seed), strict=True)
        pieces = []
        for text, spans in rows:
            ends = [0, *(span[end] for span in spans for end in ("start", "end")), len(text)]
            for at, (start, end) in enumerate(zip(ends, ends[1:], strict=False)):  # noqa: RUF007
                pieces.append(
                    (text[start:end], spans[at // 2]["label"]) if at % 2 else text[start:end]
                )
            pieces.append("\r\n🙂 ")
        return joined(*pieces)

    (text, spans), (other, expected) = document(0), document(1)
    learner = nl.Learner([text, other], task="spans")
    learner.tell([0], [spans])
    assert learner.predict([other])[0] == expected


def test_text_without_spaces():
    places = ["北京", "上海", "乌鲁木齐", "广州"]
    rows = [
        joined(a, (city, "地名"), b)
        for a, city, b in product(["我去", "他在", "从"], places, ["玩", "工作", "出发"])
    ]
    learner = nl.Learner([text for text, _ in rows], task="spans")
    learner.tell(range(len(rows)), [spans for _, spans in rows])
    text = "😀她在乌鲁木齐玩"
    assert characters(text, learner.predict([text])[0]) == [("乌鲁木齐", "地名")]


def test_the_confidence_is_the_chance_that_the_whole_answer_is_right():
    """People here leave a city out at random, or stop a letter short, which the model cannot do."""
    (texts, truth), random = trips(1500), np.random.default_rng(0)
    for spans in filter(None, truth):
        if (slip := random.random()) < 0.2:
            spans.pop()
        elif slip < 0.35:
            spans[-1]["end"] -= 1
    learner = nl.Learner(texts, task="spans", classes=CLASSES)
    learner.tell(range(400), truth[:400])
    frame = learner.export()[400:]
    is_right = np.array(
        [a == b for a, b in zip(learner.predict(texts[400:]), truth[400:], strict=True)]
    )
    sure = frame["nl_confidence"].to_numpy()
    for some in (sure < 0.85, sure >= 0.85):
        assert some.sum() > 200
        assert abs(sure[some].mean() - is_right[some].mean()) < 0.06


def test_rows_from_before_a_class_do_not_speak_against_it():
    texts, truth = trips(260)
    learner = nl.Learner(texts, task="spans", classes=["city"])
    learner.tell(range(180), [[s for s in spans if s["label"] == "city"] for spans in truth[:180]])
    learner.add_classes("day")
    learner.tell(range(180, 215), truth[180:215])
    assert learner.estimate(test=(texts[215:], truth[215:])).by_class["day"].recall.value > 0.8


def test_a_second_look_starts_with_the_slips():
    texts, truth = trips(150)
    learner, slips = nl.Learner(texts, task="spans"), [at for at in range(150) if truth[at]][:3]
    learner.tell(range(150), [truth[at][:-1] if at in slips else truth[at] for at in range(150)])
    assert {one["id"]: one["likelier"] for one in learner.doubts()[:3]} == {
        at: truth[at] for at in slips
    }
    assert sorted(learner.recheck(k=3)) == sorted(learner.ask(3)) == slips


def test_auto_finds_a_rare_class_beyond_the_rows_that_it_reads(monkeypatch):
    monkeypatch.setattr(query, "MOST_SCORED", 40)
    texts, truth = trips(2000)
    for at in range(100, 2000, 400):
        texts[at], truth[at] = joined(f"trip {at} has a voucher ", (f"ZX{at}", "voucher"))
    learner = nl.Learner(texts, task="spans", classes=[*CLASSES, "voucher"])
    learner.tell(range(40), truth[:40])
    for _ in range(2):
        learner.tell(ids := learner.ask(10), [truth[at] for at in ids])
    assert learner.status().class_counts[2] >= 3


def _hinted(size, right):
    """Nothing in these texts says which word is marked. The hint knows, that share of the time."""
    random, rows = np.random.default_rng(0), []
    for _ in range(size):
        words, at = (
            [f"w{word}" for word in random.choice(10**6, 5, replace=False)],
            random.integers(5),
        )
        text, spans = joined(
            " ".join([*words[:at], ""]), (words[at], "code"), " ".join(["", *words[at + 1 :]])
        )
        rows.append(
            (text, f"code: {words[at if random.random() < right else random.integers(5)]}", spans)
        )
    return pd.DataFrame(rows, columns=["text", "gpt", "truth"])


@pytest.mark.parametrize(("right", "expected"), [(0.9, 0.92), (0, 0.2)])
def test_a_hint_counts_as_far_as_answers_bear_it_out(right, expected):
    rows = _hinted(500, right)
    rows.loc[499, "gpt"] = "code: not in the text"
    learner = nl.Learner(rows[["text", "gpt"]], task="spans", hints=["gpt"], audit=0.4)
    assert learner.classes == ["code"]
    learner.tell(ids := learner.ask(100), rows.truth[ids].tolist())
    frame = learner.export()
    assert pd.isna(frame.nl_changed[499])
    guesses = frame[(frame.nl_source == "model") & frame.nl_hint_score.notna()]
    assert guesses.nl_hint_score.mean() == pytest.approx(expected, abs=0.12)
    is_right = guesses.nl_label == rows.truth[guesses.index]
    assert guesses.nl_confidence.mean() == pytest.approx(is_right.mean(), abs=0.12)
    assert is_right.mean() > 0.85 or not right
    assert (
        learner.estimate().hints["gpt"].f1.low < expected < learner.estimate().hints["gpt"].f1.high
    )
    assert len(learner.predict(rows.text[:3].tolist())) == 3


def test_a_goal_is_reached_with_whole_answers_right():
    texts, truth = trips(900)
    learner = nl.Learner(texts, task="spans", classes=CLASSES, goal=0.95)
    while len(ids := learner.ask(30)):
        learner.tell(ids, [truth[at] for at in ids])
    assert learner.progress().done
    assert len(learner.labels) < 400
    labels = learner.export()["nl_label"].to_list()
    assert np.mean([a == b for a, b in zip(labels, truth, strict=True)]) >= 0.95


def test_empty_texts_and_a_single_word():
    learner = nl.Learner(["Oslo", "", None, " \n", "to Lima"], task="spans", classes=CLASSES)
    learner.tell([0, 1], ["city: Oslo", []])
    assert sorted(learner.ask(5)) == [2, 3, 4]
    assert learner.predict(["", " "]).tolist() == [[], []]
    assert (len(learner.predict([])), len(learner.export()), learner.doubts()[1:]) == (0, 5, [])


def test_a_sample_of_many_labels_keeps_the_rare_class(monkeypatch):
    monkeypatch.setattr(trainer, "MOST_LEARNT", 1000)
    texts, truth = trips(400)
    texts[200], truth[200] = joined("use ", ("ZX9", "voucher"))
    learner = nl.Learner(texts, task="spans")
    learner.tell(range(400), truth)
    counts = learner.trainer.fit().model.counts
    assert (counts[2], counts.sum() < 100) == (1, True)


def test_strategies_that_need_classes_are_refused():
    texts, truth = trips(50)
    for name in ("random", "coreset"):
        learner = nl.Learner(texts, task="spans", strategy=name)
        assert learner.run(lambda rows: [truth[texts.index(row)] for row in rows], budget=20) == 20
    with pytest.raises(nl.NextlabelError, match="Choose from 'auto'"):
        nl.Learner(texts, task="spans", strategy="margin").ask(2)


def test_the_default_encoder_marks_words_that_it_was_never_taught():
    available(ENGLISH), available(ENGLISH_WORDS)
    texts, truth = trips(40)
    learner = nl.Learner(texts, task="spans", encoder="auto")
    learner.tell(range(40), truth)
    new = ["we fly to Buenos Aires on Tuesday", "Helsinki is cold"]
    assert list(map(characters, new, learner.predict(new))) == [
        [("Buenos Aires", "city"), ("Tuesday", "day")],
        [("Helsinki", "city")],
    ]
