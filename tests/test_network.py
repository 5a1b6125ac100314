"""Nothing is requested but an announced download. Each case runs in a process behind a proxy."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from encoder_models import available, modules, tiny_encoder
from PIL import Image
from recording_proxy import HUB

import nextlabel as nl
from nextlabel.features.encoders.encoder import ENGLISH, IMAGES
from nextlabel.features.encoders.hub import folder_of

COMMANDS = """
import sys
from nextlabel.cli import main

for command in sys.argv[1:]:
    try:
        main(command.split())
    except SystemExit as stop:
        assert not stop.code, command
"""
SELECT = """
import time
import numpy as np
import nextlabel as nl
from sklearn.linear_model import LogisticRegression

X = np.random.default_rng(0).standard_normal((5000, 8), np.float32)
nl.select(X, 5, model=LogisticRegression().fit(X, X[:, :3].argmax(axis=1)))
import sys
assert "onnxruntime" in sys.modules
first_report = time.monotonic() + 12  # ONNX Runtime's comes about 9 seconds after it starts
"""
WAIT = """
time.sleep(max(first_report - time.monotonic(), 0))
import contextlib, urllib.request
with contextlib.suppress(OSError):
    urllib.request.urlopen("https://control.invalid")
"""
PREDICT = """
import pickle
model, rows = pickle.load(open("model.pickle", "rb"))
print(*model.predict(rows))
"""
WORK = ["tell t.nextlabel s.csv", "ask t.nextlabel", "export t.nextlabel -o out.csv"]


def python(code, *arguments, fails=None):
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert bool(done.returncode) == bool(fails), done.stderr
    assert (fails or "") in done.stderr
    return done


@pytest.fixture
def files(write_csv, tickets):
    texts, labels = tickets
    write_csv("t.csv", [{"text": text} for text in texts])
    write_csv("s.csv", [{"nl_id": at, "nl_label": labels[at]} for at in range(30)])


def test_no_library_reports_to_its_maker(files, proxy, serve):
    tiny_encoder()
    page = serve("label", "t.csv", "-p", "live", "--classes", "a,b", "--encoder", "tiny")
    page.wait_for_the_model()
    commands = ["init t.csv --encoder tiny", *WORK, "report t.nextlabel -o report.html"]
    python(SELECT + COMMANDS + WAIT, *commands)
    page.stop()
    assert proxy.requests == ["control.invalid:443"]
    left = [path for path in proxy.home.rglob("*") if path.is_file()]
    assert not [path for path in left if "onnxruntime" in str(path.relative_to(proxy.home))]


@pytest.mark.parametrize("settings", [{}, modules({"pooling_mode": "cls"})], ids=["plain", "cls"])
def test_an_encoder_is_downloaded_once_and_nothing_else_is_sent(settings, files, proxy):
    unwanted = {"onnx/model_int8.onnx": "", "model.safetensors": ""}
    saving = {"save_as_external_data": True, "location": "model.onnx_data"}
    proxy.publish("some/tiny", tiny_encoder(files=settings | unwanted, **saving))
    imported_first = "import huggingface_hub.constants"
    said = python(imported_first + COMMANDS, "init t.csv --encoder some/tiny").stderr
    assert said.count("Downloading the encoder some/tiny") == 1
    fetched = {url.partition("/resolve/")[2].partition("/")[2] or url for url in proxy.requests}
    network = {"onnx/model.onnx", "onnx/model.onnx_data", "tokenizer.json"}
    assert fetched == {f"{HUB}/api/models/some/tiny", *network, *settings}
    assert not any("torch" in agent or "agent/" in agent for agent in proxy.agents)

    proxy.requests.clear()
    said = python(COMMANDS, *WORK, "init t.csv -p again --encoder some/tiny").stderr
    assert not proxy.requests
    assert "Downloading" not in said
    recipes = [nl.open(folder).ledger.state.settings.recipe for folder in ("t.nextlabel", "again")]
    assert recipes[0] == recipes[1]
    assert recipes[0]["encoder"]["revision"] == proxy.revision


def test_weights_that_another_library_cached_are_joined_by_their_settings(files, proxy):
    proxy.publish("some/tiny", tiny_encoder(files=modules({"pooling_mode": "cls"})))
    fetch = "import huggingface_hub as hub, sys; [hub.hf_hub_download('some/tiny', f) for f in sys.argv[1:]]"
    python(fetch, "tokenizer.json", "onnx/model.onnx")
    models, proxy.models = proxy.models, {}
    assert "used as it is" in python(COMMANDS, "init t.csv -p a --encoder some/tiny").stderr
    proxy.models = models
    python(COMMANDS, "init t.csv -p b --encoder some/tiny")
    assert list(nl.open("b").store.corpus.recipe.encoder.pooling) == ["cls"]


@pytest.mark.parametrize("name", ["none", "auto"])
def test_everything_works_with_the_network_blocked(name, files, proxy):
    said = python(COMMANDS, f"init t.csv --encoder {name}", *WORK).stderr
    assert ",model," in Path("out.csv").read_text()
    downloads = name != "none"
    assert bool(proxy.requests) == ("(91 MB)" in said) == ("words alone" in said) == downloads
    assert all(url.startswith(f"{HUB}/{ENGLISH.name}/") for url in proxy.requests)


def test_a_default_that_is_asked_for_by_name_does_not_give_way(files, proxy):
    python(COMMANDS, f"init t.csv --encoder {ENGLISH.name}", fails="could not be downloaded")
    assert not Path("t.nextlabel").exists()


@pytest.fixture(params=[ENGLISH, IMAGES], ids=["text", "images"])
def pickled(request, tickets):
    """A default encoder, the cache that holds it, and what a pickled model that needs it predicts."""
    if request.param == IMAGES:
        pytest.importorskip("transformers")
        rows, labels = [f"{at}.png" for at in range(12)], ["dark"] * 6 + ["light"] * 6
        for at, name in enumerate(rows):
            Image.fromarray(np.full((20, 20), 20 * at, np.uint8)).save(name)
    else:
        rows, labels = tickets[0][:12], tickets[1][:12]
    cache = folder_of(available(request.param)).parents[2]
    learner = nl.Learner(rows, encoder="auto")
    learner.tell(range(12), labels)
    Path("model.pickle").write_bytes(pickle.dumps((learner.model, rows)))
    return request.param, cache, learner.model.predict(rows).tolist()


def test_a_pickled_model_needs_its_encoder_and_no_request_if_that_is_cached(
    pickled, proxy, monkeypatch
):
    encoder, cache, predicted = pickled
    python(PREDICT, fails=f"NextlabelError: The encoder {encoder.name} is needed")
    proxy.requests.clear()
    monkeypatch.setenv("HF_HUB_CACHE", str(cache))
    assert python(PREDICT).stdout.split() == predicted
    assert not proxy.requests


@pytest.mark.parametrize(("ci", "outcome"), [("", "1 skipped"), ("true", "1 error")])
def test_a_broken_download_fails_in_ci_and_skips_elsewhere(ci, outcome, proxy, monkeypatch):
    monkeypatch.setenv("CI", ci)
    test = f"{Path(__file__).parent}/features/test_encoder.py::test_an_encoder_can_be_a_folder"
    options = ["-n0", "-p", "no:cacheprovider", "--basetemp", "inner"]
    done = subprocess.run([sys.executable, "-m", "pytest", test, *options], capture_output=True)
    assert outcome in done.stdout.decode()
    assert done.returncode == bool(ci)
