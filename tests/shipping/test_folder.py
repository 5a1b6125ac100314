"""A model folder, for each kind of answer and of column."""

import json
import pickle
import re
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import nextlabel as nl
from nextlabel.features.words import Words
from nextlabel.shipping import inputs
from nextlabel.shipping.folder import open_model
from nextlabel.shipping.watch import DOUBT, Watcher

BARE = """
import pickle, sys
for name in "nextlabel sklearn scipy polars pandas onnx torch dateutil joblib".split():
    sys.modules[name] = None
sys.path.insert(0, "model")
from predict import predict
pickle.dump(predict(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
"""


def bare_labels(rows):
    """From a process that can import neither nextlabel nor what nextlabel needs."""
    ran = subprocess.check_output([sys.executable, "-I", "-c", BARE], input=pickle.dumps(rows))
    said = pickle.loads(ran)
    assert said == open_model(Path("model")).predict(rows)
    return [one["label"] for one in said]


def shipped(pool, labels, told=150, **options):
    learner = nl.Learner(pool, **options)
    learner.tell(range(told), labels[:told])
    learner.save_model("model")
    return learner


def share_equal(said, labels):
    return np.mean([one == label for one, label in zip(said, labels, strict=True)])


def test_texts_need_no_hint_and_no_nextlabel(tickets):
    texts, labels = tickets
    shipped(pl.DataFrame({"data.text": texts, "gpt": labels})[:250], labels, 30, hints=["gpt"])
    assert (
        share_equal(bare_labels([{"data": {"text": t}} for t in texts[250:]]), labels[250:]) > 0.9
    )
    assert Path("model/requirements.txt").read_text() == "numpy>=2.1\nonnxruntime>=1.20\n"
    assert "not measured" in Path("model/README.md").read_text()
    line = json.dumps({"Data.Text": "refund invoice"}).encode()
    said = subprocess.check_output([sys.executable, "-I", "model/predict.py"], input=line)
    assert json.loads(said)["confidence"] > 0.5
    for lines, words in (line + b"\n{oops", b"Error: Line 2"), (b"{}", b"Error: These rows lack"):
        ran = subprocess.run(
            [sys.executable, "-I", "model/predict.py"],
            input=lines,
            capture_output=True,
            check=False,
        )
        assert (ran.returncode, ran.stderr.startswith(words)) == (1, True)


def test_a_table_of_cells_as_people_write_them():
    random = np.random.default_rng(0)
    price, day, plan = random.uniform(0, 4000, 400), random.integers(1, 29, 400), ["a", "b"] * 200
    rows = pl.DataFrame(
        {
            "price": [f"${one:,.2f}" for one in price],
            "when": [f"{one:02}/03/2024" for one in day],
            "plan": plan,
        }
    )
    labels = ((price > 2000) * 1 + (day > 14) + (np.array(plan) == "a") > 1).tolist()
    shipped(rows[:300], labels, 250)
    assert share_equal(bare_labels(rows[300:].to_dicts()), labels[300:]) > 0.88
    model, usual = open_model(Path("model")), {"price": 3900, "when": "2024-03-27", "plan": "a"}
    said = model.predict([usual, usual | {"price": 1e12}, dict.fromkeys(usual)])
    assert [(one["label"], one["unfamiliar"]) for one in said] == [
        (True, False),
        *[(None, True)] * 2,
    ]
    assert model.predict([]) == []
    with pytest.raises(nl.NextlabelError, match="lack the column 'when'"):
        model.predict([{"price": 1, "plan": "a"}])
    with pytest.raises(nl.NextlabelError, match="takes a list"):
        model.predict(usual)


def test_a_matrix_and_a_model_without_probabilities(blobs):
    X, y = blobs
    learner = shipped(X[:300], y, model=LinearSVC())
    assert share_equal(bare_labels(X[300:].tolist()), learner.predict(X[300:])) > 0.9


def test_a_pipeline_that_reads_the_pool_in_its_own_type(tickets):
    texts, labels = tickets
    shipped(texts[:250], labels, model=make_pipeline(TfidfVectorizer(), LinearSVC()))
    said = open_model(Path("model")).predict(texts[250:])
    assert share_equal([one["label"] for one in said], labels[250:]) > 0.9


def test_a_pandas_frame_of_text_categories_and_vectors(tickets, blobs):
    texts, labels = tickets
    frame = pd.DataFrame({"text": texts, "tier": [1.5, None, 3] * 100, "at": list(blobs[0][:300])})
    shipped(frame[:250].assign(plan=["a", None] * 125), labels)
    said = open_model(Path("model")).predict(frame[250:].assign(plan="a").to_dict("records"))
    assert share_equal([one["label"] for one in said], labels[250:]) > 0.9


def test_several_classes_for_a_row(blobs):
    X, _ = blobs
    labels = [[name for name, on in zip("ab", row[:2] > 1, strict=True) if on] for row in X]
    shipped(X[:300], labels, task="multilabel", classes=["a", "b"])
    assert share_equal(bare_labels(X[300:].tolist()), labels[300:]) > 0.85


def test_images():
    def image(shade):
        pixels = np.full((12, 12, 3), 128) + random.integers(-20, 20, (12, 12, 3))
        pixels[:6, :, shade] = 255
        Image.fromarray(pixels.astype(np.uint8)).save(file := BytesIO(), "PNG")
        return file.getvalue()

    random, labels = np.random.default_rng(0), [0, 1, 2] * 40
    shipped(pl.DataFrame({"photo": list(map(image, labels))}), labels, 30)
    Path("one.png").write_bytes(image(2))
    rows = [{"photo": image(1)}, {"photo": "one.png"}, {"photo": "gone.png"}]
    assert bare_labels(rows) == [1, 2, None]
    assert "pillow" in Path("model/requirements.txt").read_text()


def test_a_rare_word_that_decides_a_label_is_not_lost(monkeypatch):
    monkeypatch.setattr(inputs, "TERMS_ALONE", 10)
    random, rare = np.random.default_rng(0), [f"word{at}" for at in range(100)]
    usual = (" ".join(random.choice([*"abcdef"], 6)) for _ in range(400))
    texts = [f"{text} {rare[at % 100]}" for at, text in enumerate(usual)]
    labels = [at % 2 for at in range(400)]
    shipped(texts[:300], labels, 300, model=make_pipeline(TfidfVectorizer(), LinearSVC()))
    said = open_model(Path("model")).predict(texts[300:], abstain=False)
    assert share_equal([one["label"] for one in said], labels[300:]) > 0.95


def test_spans_point_into_the_text_as_it_was_given():
    random, texts, labels = np.random.default_rng(0), [], []
    for _ in range(200):
        start = " ".join(random.choice(["we", "fly", "😀", " soon", "cheap"], 3)) + " to "
        city = random.choice(["Paris", "New York", "Oslo"])
        texts.append(f"{start}{city} today")
        labels.append([{"start": len(start), "end": len(start + city), "label": "city"}])
    shipped(texts[:160], labels, 40, task="spans", classes=["city"])
    assert share_equal(bare_labels([{"text": text} for text in texts[160:]]), labels[160:]) > 0.9
    assert bare_labels([{"text": ""}]) == [None]
    text = "Café\u0301, 5€ 去北京 한국 हिन्दी 👩🏽‍🔬🇳🇴 a_b"
    words, read = Words.of([text]), open_model(Path("model")).read([{"text": text}])
    assert read.offsets.T.tolist() == [words.starts.tolist(), words.ends.tolist()]


def test_what_cannot_be_shipped_is_refused(blobs, tickets):
    X, y = blobs
    given = nl.Learner(tickets[0], features=X[:300])
    given.tell(range(30), y[:30])
    refusals = {
        "features that you gave it": given,
        "only hints": nl.Learner(pl.DataFrame({"gpt": y}), classes=range(3), hints=["gpt"]),
        "over 300 columns": nl.Learner(
            TfidfVectorizer(ngram_range=(1, 3)).fit_transform(tickets[0])
        ),
        "no model yet": nl.Learner(X),
        "none to ship": nl.Learner(X, task="preference"),
    }
    for words, learner in refusals.items():
        with pytest.raises(nl.NextlabelError, match=words):
            learner.save_model("model", precision=0.99 if "yet" not in words else None)
    assert not Path("model").exists()


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ("classes", r"100.0% \(95% interval [78]\d.\d% to 100.0%\) were right"),
        ("number", r"error was [\d.e-]+ \(95% interval [\d.e-]+ to [\d.]+\)"),
    ],
)
def test_a_score_on_a_few_answers_shows_how_rough_it_is(task, words):
    X = np.random.default_rng(0).normal(size=(300, 2)) + [[9, 0], [-9, 0]] * 150
    learner = nl.Learner(X, task=task, audit=0.3)
    learner.run(lambda rows: (rows[:, 0] > 0).astype(int), budget=60, batch=60)
    learner.save_model("model")
    assert re.search(words, Path("model/README.md").read_text())


def test_only_a_model_is_written_over(blobs):
    learner = shipped(*blobs, audit=0.3)
    assert learner.save_model("model").answers == 0
    learner.run(lambda rows: rows[:, :3].argmax(axis=1), budget=60, batch=60)
    assert learner.save_model("model").answers
    Path("model/notes.txt").write_text("mine")
    with pytest.raises(nl.NextlabelError, match="left as it is"):
        learner.save_model("model")
    Path("model/model.onnx").write_bytes(b"cut")
    with pytest.raises(nl.NextlabelError, match="damaged"):
        open_model(Path("model"))


def test_a_gap_that_the_file_never_had_gets_no_label():
    random = np.random.default_rng(0)
    rows = pl.DataFrame(
        {
            "price": random.uniform(0, 4000, 300),
            "age": [None if at % 7 == 0 else at % 50 for at in range(300)],
            "when": [f"2024-03-{one:02}" for one in random.integers(1, 29, 300)],
            "plan": random.choice(["basic", "pro", "team"], 300),
            "paid": random.random(300) < 0.5,
        }
    )
    shipped(rows, (rows["price"] > 2600).to_list())
    model, usual = open_model(Path("model")), rows.row(1, named=True) | {"price": 3500}
    read = [{"age": None}, {"paid": True}, {"paid": "FALSE"}, {"plan": "Pro"}, {"more": 1}]
    unread = [{"price": None}, {"price": "abc"}, {"when": "soon"}, {"plan": "gold"}]
    unread += [
        {"plan": None},
        {"paid": "yes"},
        {"price": "3.5k"},
        {"price": "3.500"},
        {"age": "4y"},
    ]
    said = model.predict([usual | cells for cells in read + unread])
    assert [one["label"] for one in said] == [True] * len(read) + [None] * len(unread)

    watch = Watcher(Path("model"))
    for name, is_strange in ("age", False), ("price", True):
        assert (watch({n: usual[n] for n in usual if n != name})[DOUBT] >= 1) == is_strange
    with pytest.raises(nl.NextlabelError, match="lack the column"):
        watch({"other": 1})


def test_rows_later_than_the_file_keep_their_labels():
    random = np.random.default_rng(0)
    price, days = random.uniform(0, 4000, 400), random.integers(1, 29, 400)
    rows = pl.DataFrame({"price": price, "opened": [f"2024-03-{day:02}" for day in days]})
    shipped(rows[:300], labels := (price > 2000).tolist())
    model = open_model(Path("model"))
    for day in "2024-04-20", "2024-09-01T15:30", "2031-01-01":
        said = model.predict([{"price": one, "opened": day} for one in price[300:]])
        assert not any(one["unfamiliar"] for one in said)
        assert share_equal([one["label"] for one in said], labels[300:]) > 0.8
    assert model.predict([{"price": 1e9, "opened": "2024-03-05"}])[0]["unfamiliar"]
    assert "A date beyond the file's" in Path("model/README.md").read_text()


def test_predict_names_the_columns_that_cost_labels(cli):
    rows = pl.DataFrame({"price": np.arange(300) % 50, "zip": ["01234", "00501", "90210"] * 100})
    shipped(rows, (rows["price"] > 20).to_list())
    Path("new.csv").write_text("price,zip\n3,1234\n4,501\n,90210\n5,90210\n")
    ran = cli("predict", "model", "new.csv")
    assert [bool(one["nl_label"]) for one in ran.rows] == [False, False, False, True]
    assert "2 rows whose 'zip'" in ran.err
    assert "1 row whose 'price'" in ran.err


def test_words_that_no_two_texts_share_stay_out_of_the_folder():
    keys = [f"secret{at}x" for at in range(200)]
    rows, labels = pl.DataFrame({"key": keys, "size": np.arange(200) % 10}), [0, 1] * 100
    shipped(rows, labels, use=["key", "size"])
    assert "secret" not in Path("model/model.json").read_text()
    assert open_model(Path("model")).predict([{"key": "other", "size": 3}])[0]["label"] is not None
    with pytest.raises(nl.NextlabelError, match="No word is in more than one"):
        shipped(keys, labels)


def test_a_text_without_a_known_word_gets_no_label(tickets):
    texts, labels = tickets
    shipped(pl.DataFrame({"text": texts, "plan": ["a", "b"] * 150}), labels)
    rows = [{"text": text, "plan": "a"} for text in (texts[0], "zzz qqq", "你好", "", None)]
    said = open_model(Path("model")).predict(rows)
    assert [one["label"] for one in said] == [labels[0], None, None, None, None]


def test_edits_and_the_working_folder_are_not_lost(blobs, monkeypatch):
    learner = shipped(*blobs)
    (program := Path("model/predict.py")).write_bytes(mine := program.read_bytes() + b"# mine")
    with pytest.raises(nl.NextlabelError, match="has been edited"):
        learner.save_model("model")
    assert program.read_bytes() == mine
    with pytest.raises(nl.NextlabelError, match="is a file"):
        learner.save_model(program / "model")
    program.unlink()
    Path("model").chmod(0o700)
    mode = Path("model").stat().st_mode
    learner.save_model("model")
    assert Path("model").stat().st_mode == mode
    monkeypatch.chdir("model")
    with pytest.raises(nl.NextlabelError, match="in use"):
        learner.save_model(".")


def test_a_repeated_text_is_not_spelt_out_and_names_are_not_markdown(tickets):
    texts, labels = list(tickets[0]), [f"{one}`\n# class" for one in tickets[1]]
    texts[3] = texts[4] = texts[3] + " my password is hunter2"
    texts[5:9] = [f"{text} card 4111111111111111" for text in texts[5:9]]
    shipped(pl.DataFrame({"a|b\n# column": texts}), labels)
    about, readme = (Path("model", name).read_text() for name in ("model.json", "README.md"))
    assert ["hunter2" in about, "41111111" in about, "refund" in about] == [False, False, True]
    assert "| `a\\|b # column` | text |" in readme
    assert "\n# c" not in readme
