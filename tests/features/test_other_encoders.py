"""An encoder is run as its files say, or is refused before anything is made. Then it stays."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from encoder_models import (
    WIDTH,
    WORD_STATES,
    WORDS,
    meanings,
    modules,
    states_of,
    tiny_encoder,
    write_files,
    write_tokenizer,
)
from safetensors.numpy import load_file

import nextlabel as nl
from nextlabel.features.encoders import hub
from nextlabel.features.encoders.choice import named_encoder
from nextlabel.features.encoders.text import load_text_model

TEXTS = ["refund invoice error crash refund", "", "crash"]
USAGE, LENGTH = "config_sentence_transformers.json", "sentence_bert_config.json"
MATRIX, BIAS = WORD_STATES[:3].copy(), np.float32([0.5, 0, -1])
DENSE = {
    "2_Dense/config.json": {"activation_function": "torch.nn.modules.activation.Tanh"},
    "2_Dense/model.safetensors": {"linear.weight": MATRIX, "linear.bias": BIAS},
}
INPUTS = "int64[b,t] input_ids, int64[b,t] attention_mask, int64[b,t] position_ids"


def unit(vector):
    return vector / np.linalg.norm(vector)


def mean(text):
    return states_of(text).mean(axis=0)


def shortened(words):
    return lambda text: mean(" ".join(text.split()[:words]))


SETTINGS = {
    "none": ({}, mean),
    "cls": (modules({"pooling_mode_cls_token": True}), lambda text: states_of(text)[0]),
    "max": (modules({"pooling_mode": "max"}), lambda text: states_of(text).max(axis=0)),
    "last": (modules({"pooling_mode_lasttoken": True}), lambda text: states_of(text)[-1]),
    "weighted": (
        modules({"pooling_mode": "weightedmean"}),
        lambda text: sum(place * state for place, state in enumerate(states_of(text), 1)),
    ),
    "two poolings": (
        modules({"pooling_mode_mean_sqrt_len_tokens": True, "pooling_mode_cls_token": True}),
        lambda text: np.r_[states_of(text)[0], mean(text) * len(states_of(text)) ** 0.5],
    ),
    "dense": (
        modules({"pooling_mode": "mean"}, "Dense", "Normalize") | DENSE,
        lambda text: np.tanh(MATRIX @ mean(text) + BIAS),
    ),
    "fewer numbers": ({USAGE: {"truncate_dim": 3}}, lambda text: mean(text)[:3]),
    "its own length": ({LENGTH: {"max_seq_length": 4}}, shortened(2)),
    "its tokenizer's length": ({"tokenizer_config.json": {"model_max_length": 5}}, shortened(3)),
    "its positions": ({"config.json": {"max_position_embeddings": 6}}, shortened(4)),
    "positions from 2": (
        {"config.json": {"model_type": "xlm-roberta", "pad_token_id": 1}},
        lambda text: states_of(text, 2).mean(axis=0),
    ),
    "lower case": (
        {LENGTH: {"do_lower_case": True}, USAGE: {"prompts": {"Classification": "QUERY "}}},
        lambda text: mean(f"query {text}"),
    ),
    "a prompt for search only": ({USAGE: {"prompts": {"query": "query: "}}}, mean),
    "a prompt that is not pooled": (
        modules({"pooling_mode": "mean", "include_prompt": False})
        | {USAGE: {"prompts": {"usual": "query: "}, "default_prompt_name": "usual"}},
        lambda text: states_of(f"query : {text}")[3:].mean(axis=0),
    ),
    "e5 by its card": ({"README.md": "# E5-small-v2\n"}, lambda text: mean(f"query : {text}")),
    "compared with e5": ({"README.md": "# Tiny\nBeats e5-small.\n"}, mean),
}


@pytest.mark.parametrize(("files", "expected"), SETTINGS.values(), ids=SETTINGS)
def test_its_settings_are_followed(files, expected):
    found = meanings(named_encoder(str(tiny_encoder(files=files))), TEXTS)
    np.testing.assert_allclose(found, [unit(expected(text)) for text in TEXTS], atol=1e-5)


def test_the_first_word_is_the_texts_and_not_the_prefixs():
    found = load_text_model(named_encoder(str(tiny_encoder("multilingual-e5-base")))).encode(
        ["crash error"]
    )
    np.testing.assert_allclose(found[0, WIDTH:], unit(states_of("query : crash")[3]), atol=1e-5)


GRAPHS = {
    "at the top": ({"graph": "model.onnx"}, mean),
    "weights apart": ({"save_as_external_data": True, "location": "model.onnx_data"}, mean),
    "short integers": ({"inputs": INPUTS.replace("64", "32")}, mean),
    "half floats": (
        {"outputs": "float16[b,t,8] output_0", "nodes": "output_0 = Cast<to=10>(states)"},
        mean,
    ),
    "its own pooling": (
        {
            "outputs": "float[b,8] sentence_embedding, float[b,t,8] token_embeddings",
            "nodes": """token_embeddings = Identity(states)
                first = Constant<value_int=0>()
                sentence_embedding = Gather<axis=1>(states, first)""",
        },
        lambda text: states_of(text)[0],
    ),
}


@pytest.mark.parametrize(("graph", "expected"), GRAPHS.values(), ids=GRAPHS)
def test_graphs_as_exporters_write_them(graph, expected):
    found = meanings(named_encoder(str(tiny_encoder(**graph))), TEXTS)
    np.testing.assert_allclose(found, [unit(expected(text)) for text in TEXTS], atol=1e-3)


def test_weights_may_be_links_to_elsewhere_as_in_the_hubs_cache():
    folder = tiny_encoder(save_as_external_data=True, location="model.onnx_data")
    for at, path in enumerate(sorted((folder / "onnx").iterdir())):
        (store := Path(f"store-{at}").absolute()).mkdir()
        path.symlink_to(path.rename(store / "blob"))
    found = meanings(named_encoder("tiny"), TEXTS)
    np.testing.assert_allclose(found, [unit(mean(text)) for text in TEXTS], atol=1e-5)


def random_model(family, width=8, **settings):
    """It is saved in a folder of the family's name."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"hidden_size": width, "intermediate_size": 2 * width, "max_position_embeddings": 160}
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(WORDS), num_hidden_layers=2, num_attention_heads=2, **sizes
    )
    config.update(settings)
    model = transformers.AutoModel.from_config(config).eval().requires_grad_(False)
    for weights in model.parameters():
        weights.normal_(0, 0.5)
    model.save_pretrained(write_tokenizer(family))
    return model


@pytest.mark.parametrize(
    ("family", "settings"),
    [("bert", {}), ("bert", {"hidden_act": "gelu_new"}), ("mpnet", {}), ("xlm-roberta", {})],
)
def test_weights_even_under_their_older_names_give_what_transformers_gives(family, settings):
    torch, model = pytest.importorskip("torch"), random_model(family, **settings)
    renamed = {
        f"{model.base_model_prefix}.{name}".replace("Norm.weight", "Norm.gamma"): array
        for name, array in load_file(f"{family}/model.safetensors").items()
    }
    encoder = named_encoder(str(write_files(family, {"model.safetensors": renamed})))
    texts = [*TEXTS, "error refund crash " * 70]
    for text, found in zip(texts, meanings(encoder, texts), strict=True):
        ids = torch.tensor([[2, *map(WORDS.index, text.split()[: encoder.most_tokens - 2]), 3]])
        np.testing.assert_allclose(found, unit(model(ids)[0][0].mean(dim=0).numpy()), atol=2e-5)


@pytest.mark.parametrize(("outlier", "bits"), [(1, 8), (1e4, 32)])
def test_an_encoder_stays_in_32_bits_if_8_would_change_it(outlier, bits):
    words = np.random.default_rng(0).standard_normal((5000, WIDTH), np.float32)
    words[:, 0] = outlier
    assert named_encoder(str(tiny_encoder(words=words))).bits == bits


def bert(weights=None, **config):
    files = {"config.json": {"model_type": "bert"} | config, "model.safetensors": weights or "cut"}
    return lambda: write_files(write_tokenizer("tiny"), files)


def tiny(files=None, **graph):
    return lambda: tiny_encoder(files=files, **graph)


MEAN = {"pooling_mode": "mean"}
REFUSED = {
    "neither a folder nor": lambda: "models--gone",
    "A text encoder needs": lambda: write_tokenizer("tiny"),
    "model_type is 't5'": bert(model_type="t5"),
    "relative_key": bert(position_embedding_type="relative_key"),
    "SafetensorError": bert(),
    "KeyError": bert({"other": BIAS}, num_attention_heads=2),
    "InvalidProtobuf": tiny({"onnx/model.onnx": "cut short"}),
    "JSONDecodeError": tiny({"config.json": "{"}),
    "cannot be loaded": tiny({"tokenizer.json": "{}"}),
    "'past_key_values'": tiny(inputs=f"{INPUTS}, float[b] past_key_values"),
    "Expected: 1": tiny(inputs=INPUTS.replace("[b,", "[1,")),
    "out of data bounds": tiny(words=WORD_STATES[:-1]),
    "not finite": tiny(words=WORD_STATES * np.nan),
    "gives predictions": tiny(outputs="float[b,t,8] logits", nodes="logits = Identity(states)"),
    "a state for each token": tiny(
        outputs="float[b,8] pooled", nodes="pooled = ReduceMean<axes=[1], keepdims=0>(states)"
    ),
    "Pooling, LSTM": tiny(modules(MEAN, "LSTM")),
    "pooling, 'median'": tiny(modules({"pooling_mode_median": True})),
    "2_Dense/config.json, which it lacks": tiny(modules(MEAN, "Dense")),
    "its layer 2_Dense": tiny(
        modules(MEAN, "Dense") | DENSE | {"2_Dense/config.json": {"use_residual": True}}
    ),
}


@pytest.mark.parametrize(("cause", "make"), REFUSED.items(), ids=REFUSED)
def test_what_cannot_be_run_is_refused_and_nothing_is_made(cause, make, cli, project):
    folder = make()
    before = sorted(os.listdir()), cli("columns", project).out  # noqa: PTH208
    cli("init", "t.csv", "-p", "new", "--encoder", folder, fails=cause)
    cli("columns", project, "--encoder", folder, fails=cause)
    with pytest.raises(nl.NextlabelError, match=cause):
        nl.Learner(TEXTS, encoder=folder, path="new")
    assert (sorted(os.listdir()), cli("columns", project).out) == before  # noqa: PTH208
    assert len(cli("ask", project, "-k", 3).rows) == 3


@pytest.fixture
def encoded(cli, write_csv, tickets):
    """A project with some labels, whose encoder is the folder `tiny`."""
    texts, labels = tickets
    rows = [{"text": text, "y": labels[at] * (at < 40)} for at, text in enumerate(texts)]
    cli("init", write_csv("t.csv", rows), "--label", "y", "--encoder", tiny_encoder())
    return "t.nextlabel"


@pytest.mark.parametrize(
    ("cause", "lose"),
    [
        ("There is no", lambda: shutil.rmtree("tiny")),
        ("have changed", lambda: tiny_encoder(words=-WORD_STATES)),
    ],
)
def test_a_project_never_goes_on_without_its_encoder(cause, lose, encoded, cli, write_csv):
    before = cli("export", encoded).rows
    lose()
    load_text_model.cache_clear()
    assert cli("export", encoded).rows == before  # from the features that it has kept
    cli("predict", encoded, write_csv("new.csv", [{"text": "refund crash now"}]), fails=cause)
    shutil.rmtree(f"{encoded}/cache")
    cli("export", encoded, fails="tiny is needed")
    cli("ask", encoded, fails="tiny is needed")
    cli("columns", encoded, "--encoder", "none")
    assert len(cli("export", encoded).rows) == len(before)


def test_a_project_keeps_its_encoder_when_its_columns_are_planned_again(
    encoded, cli, write_csv, monkeypatch
):
    line = f"Encoder: {Path('tiny').resolve()}"
    monkeypatch.chdir(tiny_encoder("elsewhere/tiny").parent)
    cli("add", project := f"../{encoded}", write_csv("new.csv", [{"text": "refund it now"}]))
    assert line in cli("columns", project).out
    assert line in cli("columns", project, "--use", "text").out
    assert "elsewhere" in cli("columns", project, "--encoder", "tiny").out


def test_a_streams_project_keeps_its_encoder(cli, tickets, monkeypatch):
    def stream(texts, *options, **more):
        rows = [{"text": text, "proba": {"a": 0.5, "b": 0.5}} for text in texts]
        Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        cli("stream", "in.jsonl", "--rate", 0.9, "--project", "p", *options, **more)

    stream(tickets[0][:20], "--encoder", "no/such/folder", fails="no/such/folder")
    assert not Path("p").exists()
    stream(tickets[0][:20])
    monkeypatch.setenv("NEXTLABEL_ENCODER", str(tiny_encoder()))
    assert "tiny" in cli("columns", "p").out
    monkeypatch.setenv("NEXTLABEL_ENCODER", "none")
    stream(tickets[0][20:])
    assert "tiny" in cli("columns", "p").out


def test_a_word_that_is_no_encoder_gets_the_built_in_choices(monkeypatch):
    def absent(name):
        raise hub.NotDownloaded("It could not be downloaded.")

    monkeypatch.setattr(hub, "files_on_hub", absent)
    with pytest.raises(nl.NextlabelError, match="choices are auto, small, strong and none"):
        named_encoder("large")
