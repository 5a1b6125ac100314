"""Encoders for tests: real ones if they download, and tiny ones whose token states are known."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from nextlabel.features.encoders.hub import NotDownloaded, folder_of
from nextlabel.features.encoders.text import load_text_model

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "query", ":", "invoice", "refund", "crash", "error"]
WIDTH, POSITIONS = 8, 600
WORD_STATES = np.random.default_rng(0).standard_normal((len(WORDS), WIDTH), np.float32)
POSITION_STATES = np.random.default_rng(1).standard_normal((POSITIONS, WIDTH), np.float32)


@cache
def _download_fault(encoder):
    try:
        folder_of(encoder)
    except NotDownloaded as fault:
        return f"{encoder.name}: {fault}"


def available(encoder):
    return pytest.skip(fault) if (fault := _download_fault(encoder)) else encoder


def meanings(encoder, texts):
    return np.hsplit(load_text_model(encoder).encode(texts), 2)[0]


def write_files(folder, files):
    """A safetensors file is given as its arrays, and a JSON file as its value."""
    for name, content in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content)
        elif name.endswith(".safetensors"):
            save_file(content, path)
        else:
            path.write_text(json.dumps(content))
    return Path(folder)


def write_tokenizer(folder):
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return write_files(folder, {"tokenizer.json": tokenizer.to_str()})


def tiny_encoder(
    folder="tiny",
    files=None,
    *,
    graph="onnx/model.onnx",
    inputs="int64[b,t] input_ids, int64[b,t] attention_mask, int64[b,t] position_ids",
    outputs="float[b,t,8] last_hidden_state",
    nodes="last_hidden_state = Identity(states)",
    words=WORD_STATES,
    **saving,
):
    """A token's state is its word's vector plus its position's."""
    model = parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 13]>
        tiny ({inputs}) => ({outputs}) {{
            of_words = Gather(words, input_ids)
            of_positions = Gather(positions, position_ids)
            states = Add(of_words, of_positions)
            {nodes}
        }}""")
    tables = {"words": words, "positions": POSITION_STATES}
    model.graph.initializer.extend(map(numpy_helper.from_array, tables.values(), tables))
    (path := Path(folder, graph)).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, **saving)
    return write_files(write_tokenizer(folder), files or {})


def states_of(text, first_position=0):
    ids = [WORDS.index(word) for word in ["[CLS]", *text.split(), "[SEP]"]]
    return WORD_STATES[ids] + POSITION_STATES[first_position:][: len(ids)]


def modules(pooling, *later):
    """The files in which sentence-transformers says what follows the network."""
    kinds = ["Transformer", "Pooling", *later]
    listed = [
        {"type": f"sentence_transformers.models.{kind}", "path": f"{at}_{kind}" * bool(at)}
        for at, kind in enumerate(kinds)
    ]
    return {"modules.json": listed, "1_Pooling/config.json": pooling}
