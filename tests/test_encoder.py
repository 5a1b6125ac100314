"""The real encoder, and life without a network."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nextlabel as nl
from nextlabel.features import embeddings
from nextlabel.features.encoder import (
    BERT,
    ENGLISH,
    MULTILINGUAL,
    Encoder,
    choose_encoder,
    folder_of,
    if_available,
)
from nextlabel.features.text_encoder import encode_texts

OFFLINE = """
import sys
from nextlabel.cli import main

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("request", file=open("requests.log", "a"))
        raise OSError("the network is blocked")

sys.addaudithook(refuse)
for command in sys.argv[1:]:
    try:
        main(command.split())
    except SystemExit as stop:
        assert not stop.code, command
"""


def available(encoder):
    return if_available(encoder) or pytest.skip("the encoder cannot be downloaded")


@pytest.fixture(scope="module")
def encoder():
    return available(ENGLISH)


def meanings(encoder, texts):
    return np.hsplit(encode_texts(encoder, texts), 2)[0]


def test_meaning_counts_and_batching_does_not(encoder):
    texts = ["I want my money back", "The app crashes " * 9, "Please refund me", ""]
    vectors = meanings(encoder, texts)
    assert vectors[0] @ vectors[2] > vectors[0] @ vectors[1] + 0.3
    np.testing.assert_allclose(vectors, [meanings(encoder, [text])[0] for text in texts], atol=1e-5)


def test_the_same_model_gives_the_same_vectors_from_onnx_or_its_weights(encoder):
    available(Encoder(name := "sentence-transformers/all-MiniLM-L6-v2", "main", BERT))
    texts = ["I want my money back", "The app crashes " * 9]
    found = encode_texts(Encoder(name, "main", BERT), texts)
    np.testing.assert_allclose(found, encode_texts(encoder, texts), atol=1e-3)


def test_an_encoder_can_be_a_folder(encoder):
    shutil.copytree(folder_of(encoder), "mine")
    np.testing.assert_array_equal(
        meanings(choose_encoder("mine", []), ["a"]), meanings(encoder, ["a"])
    )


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
    monkeypatch.setattr(
        embeddings,
        "encode_texts",
        lambda _, texts: seen.extend(texts) or encode_texts(encoder, texts),
    )
    first = embeddings.embed(["a", "b", "a"], encoder, Path("cache"))
    second = embeddings.embed(["c", "a"], encoder, Path("cache"))
    assert seen == ["a", "b", "c"]
    np.testing.assert_array_equal(first[0], second[1])


def test_a_project_records_its_encoder(encoder, cli):
    Path("t.txt").write_text("one text\nanother text\n")
    cli("init", "t.txt", "--encoder", "no/such/folder", fails="no/such/folder")
    cli("init", "t.txt", "--encoder", ENGLISH.name)
    assert f"{ENGLISH.name} {encoder.revision}" in cli("columns", "t.nextlabel").out


@pytest.mark.parametrize("name", ["none", "auto"])
def test_everything_works_with_the_network_blocked(name, write_csv, tickets, tmp_path):
    texts, labels = tickets
    write_csv("t.csv", [{"text": text} for text in texts])
    write_csv("s.csv", [{"nl_id": at, "nl_label": labels[at]} for at in range(30)])
    commands = [f"init t.csv --encoder {name}", "tell t.nextlabel s.csv", "ask t.nextlabel"]
    done = subprocess.run(
        [sys.executable, "-c", OFFLINE, *commands, "export t.nextlabel -o out.csv"],
        env=os.environ | {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_CACHE": str(tmp_path / "hub")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert ",model," in Path("out.csv").read_text()
    downloads = name != "none"
    assert Path("requests.log").exists() == downloads
    assert ("(91 MB)" in done.stderr) == ("words alone" in done.stderr) == downloads
