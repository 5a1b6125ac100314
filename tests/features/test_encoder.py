"""The real encoders."""

import shutil
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from encoder_models import available, meanings

import nextlabel as nl
from nextlabel.features import embeddings
from nextlabel.features.encoders.choice import named_encoder
from nextlabel.features.encoders.encoder import (
    CONFIG,
    ENGLISH,
    FORMER_ENGLISH,
    MULTILINGUAL,
    TOKENIZER,
    WEIGHTS,
    Encoder,
)
from nextlabel.features.encoders.graphs import weights_in_steps
from nextlabel.features.encoders.hub import folder_of
from nextlabel.features.encoders.text import TextModel


@pytest.fixture(scope="module")
def encoder():
    return available(ENGLISH)


TEXTS = ["I want my money back", "The app crashes " * 9, "Please refund me", "", "Thanks a lot"]


def test_meaning_counts_and_batching_does_not(encoder):
    vectors = meanings(encoder, TEXTS)
    assert vectors[0] @ vectors[2] > vectors[0] @ vectors[1] + 0.3
    np.testing.assert_array_equal(vectors, [meanings(encoder, [text])[0] for text in TEXTS])


def test_the_same_model_gives_the_same_vectors_from_onnx_or_its_weights(encoder):
    exported = available(FORMER_ENGLISH)
    exact = meanings(exported, TEXTS)
    np.testing.assert_allclose(meanings(replace(encoder, bits=32), TEXTS), exact, atol=1e-5)
    for small in (encoder, replace(exported, bits=8)):
        assert 0.98 < np.vecdot(meanings(small, TEXTS), exact).mean() < 0.99999


def test_no_two_neighbouring_products_can_overflow_16_bits():
    weights = np.random.default_rng(0).standard_t(3, (400, 300))
    whole, steps = weights_in_steps(weights)
    assert np.abs(whole * steps - weights).max() <= steps.max() / 2
    assert 255 * np.abs(whole[1:].astype(int) + whole[:-1]).max() < 2**15


def test_a_damaged_graph_is_written_again(encoder, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", "assets")
    first = TextModel(shallow := replace(encoder, depth=0.1), folder_of(encoder)).encode(TEXTS)
    (kept,) = Path("assets").rglob("*.onnx")
    kept.write_bytes((whole := kept.read_bytes())[:999])
    np.testing.assert_array_equal(TextModel(shallow, folder_of(encoder)).encode(TEXTS), first)
    assert kept.read_bytes() == whole


def test_an_older_project_keeps_its_encoder_until_it_is_told(encoder, tickets):
    def opened():
        return nl.Learner(tickets[0][:20], encoder="auto", path="p")

    (learner := opened()).ask(1)
    older = {"encoder": asdict(available(FORMER_ENGLISH))}
    del older["encoder"]["bits"], older["encoder"]["depth"]
    learner.ledger.set(recipe=learner.ledger.state.settings.recipe | older)
    assert opened().store.corpus.recipe.encoder == FORMER_ENGLISH
    opened().set_columns(encoder="auto")
    assert opened().store.corpus.recipe.encoder == encoder


def test_e5_gives_the_vectors_of_its_model_card():
    transformers = pytest.importorskip("transformers")
    name = "intfloat/e5-small-v2"
    folder = folder_of(available(Encoder(name, "main", (CONFIG, WEIGHTS, TOKENIZER))))
    texts = ["I want my money back", "The app crashes " * 120 + "but I want a refund " * 40]
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / TOKENIZER))
    model = transformers.AutoModel.from_pretrained(folder)
    encoder = named_encoder(name)
    assert encoder.bits == 8
    for text, found in zip(texts, meanings(replace(encoder, bits=32), texts), strict=True):
        tokens = tokenizer(f"query: {text}", max_length=512, truncation=True, return_tensors="pt")
        mean = model(**tokens).last_hidden_state[0].mean(dim=0).detach().numpy()
        np.testing.assert_allclose(found, mean / np.linalg.norm(mean), atol=1e-3)


def test_an_encoder_can_be_a_folder(encoder):
    shutil.copytree(folder_of(encoder), "mine")
    assert meanings(named_encoder("mine"), ["a"])[0] @ meanings(encoder, ["a"])[0] > 0.9999


def test_other_languages_get_an_encoder_that_reads_them():
    available(MULTILINGUAL)
    texts = ["请把钱退给我", "程序一打开就崩溃", "Верните мне деньги", "Die App stürzt ständig ab"]
    learner = nl.Learner(texts, encoder="auto")
    learner.tell([0, 1], ["a", "b"])
    assert learner.store.corpus.recipe.encoder == MULTILINGUAL
    assert learner.predict().tolist() == ["a", "b", "a", "b"]


def test_class_names_help_and_misleading_ones_are_overruled(encoder):
    things = {
        "animal": ["dog", "cat", "horse", "sparrow", "rabbit", "wolf", "goat", "otter"],
        "vehicle": ["truck", "bus", "tram", "scooter", "van", "taxi", "tractor", "jeep"],
        "fruit": ["apple", "pear", "mango", "plum", "lemon", "cherry", "peach", "grape"],
    }
    frames = ["I saw a {}", "that {} over there", "one more {}", "is it a {}?"]
    texts = [frame.format(thing) for each in things.values() for thing in each for frame in frames]
    truth = np.repeat([0, 1, 2], 32)

    def accuracy(classes, labelled):
        learner = nl.Learner(texts, classes=classes, encoder=ENGLISH.name)
        names = np.array(learner.classes)[truth]
        learner.tell(labelled, names[labelled])
        return np.mean(learner.predict() == names), learner

    assert accuracy([0, 1, 2], [0, 32])[0] < 0.7
    assert accuracy(list(things), [0, 32])[0] > 0.85
    described, learner = accuracy(dict(enumerate(things)), [0, 32])
    assert described > 0.85
    assert 2 in truth[learner.ask(10)]
    assert accuracy(["fruit", "animal", "vehicle"], list(range(0, 96, 3)))[0] > 0.95


def test_each_text_is_encoded_once(encoder, monkeypatch):
    seen = []
    encode = TextModel.encode
    monkeypatch.setattr(
        TextModel, "encode", lambda model, texts: seen.extend(texts) or encode(model, texts)
    )
    first = embeddings.embed(["a", "b", "a"], encoder, Path("cache"))
    second = embeddings.embed(["c", "a"], encoder, Path("cache"))
    assert seen == ["a", "b", "c"]
    np.testing.assert_array_equal(first[0], second[1])
    for texts in (["not kept", "in a folder"], ["in a folder", "any folder"]):
        embeddings.embed(texts, encoder)
    assert seen[3:] == ["not kept", "in a folder", "any folder"]


def test_a_project_records_its_encoder(encoder, cli):
    Path("t.txt").write_text("one text\nanother text\n")
    cli("init", "t.txt", "--encoder", "no/such/folder", fails="no/such/folder")
    cli("init", "t.txt", "--encoder", ENGLISH.name)
    assert f"{ENGLISH.name} {encoder.revision}" in cli("columns", "t.nextlabel").out
