"""The real encoder, and life without a network."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nextlabel.features.embeddings import embed
from nextlabel.features.encoder import DEFAULT_NAME, Encoder, choose_encoder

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


@pytest.fixture(scope="module")
def encoder():
    return choose_encoder(DEFAULT_NAME) or pytest.skip("the encoder cannot be downloaded")


def test_meaning_counts_and_batching_does_not(encoder):
    texts = ["I want my money back", "The app crashes " * 9, "Please refund me", ""]
    vectors = encoder.embed(texts)
    assert vectors[0] @ vectors[2] > vectors[0] @ vectors[1] + 0.3
    np.testing.assert_allclose(vectors, [encoder.embed([text])[0] for text in texts], atol=1e-5)


def test_each_text_is_encoded_once(encoder, monkeypatch):
    seen, real = [], Encoder.embed
    monkeypatch.setattr(
        Encoder, "embed", lambda self, texts: seen.extend(texts) or real(self, texts)
    )
    first = embed(["a", "b", "a"], encoder, Path("cache"))
    second = embed(["c", "a"], encoder, Path("cache"))
    assert seen == ["a", "b", "c"]
    np.testing.assert_array_equal(first[0], second[1])


def test_a_project_records_its_encoder(encoder, cli):
    Path("t.txt").write_text("one text\nanother text\n")
    cli("init", "t.txt", "--encoder", "no/such/folder", fails="no/such/folder")
    cli("init", "t.txt", "--encoder", DEFAULT_NAME)
    assert f"{DEFAULT_NAME} {encoder.revision}" in cli("columns", "t.nextlabel").out


@pytest.mark.parametrize("name", ["none", DEFAULT_NAME])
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
