"""Read how a text encoder is meant to be run from its files, as sentence-transformers lays them out."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nextlabel.features.encoders.encoder import CONFIG, GRAPHS, TOKENIZER, WEIGHTS, Encoder
from nextlabel.features.encoders.hub import Unusable
from nextlabel.features.encoders.networks import external_data
from nextlabel.features.encoders.text import NORMALIZE, POOLINGS

MODULES, CARD = "modules.json", "README.md"
LENGTH, USAGE = "sentence_bert_config.json", "config_sentence_transformers.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
MOST_TOKENS = 512
"""Even if the model takes more: attention's time and memory grow with the square of the length."""
POOLING_FLAGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
"""Older files have a flag for each pooling. Their vectors are joined in this order."""
PREFIXES = {
    r"(?<![a-z\d])e5-(small|base|large)(?!-instruct)": "query: ",
    "nomic-embed-text": "classification: ",
}
"""Families whose prefix for classification is given only in the prose of their model cards."""
POSITIONS_FOLLOW_PADDING = ("roberta", "xlm-roberta", "camembert", "mpnet")
BERT_SETTINGS = {
    "model_type": ("bert", *POSITIONS_FOLLOW_PADDING),
    "hidden_act": ("gelu", "gelu_new", "gelu_pytorch_tanh", None),
    "position_embedding_type": ("absolute", None),
    "is_decoder": (False, None),
    "auto_map": (None,),  # the model brings code of its own
    "dtype": ("float32", "float16", None),
    "torch_dtype": ("float32", "float16", None),
}
"""The values with which a graph can be written from weights. None is a setting that is left out."""


def settings_files(files: Sequence[str]) -> list[str]:
    """The small files among a model's, from which `read_encoder` can tell whether it will run."""
    if TOKENIZER not in files or not {*GRAPHS, WEIGHTS} & {*files}:
        raise Unusable(
            f"A text encoder needs {TOKENIZER}, and one of {', '.join(GRAPHS)} or {WEIGHTS}."
        )
    known = (MODULES, CARD, LENGTH, USAGE, TOKENIZER_CONFIG, CONFIG)
    return [TOKENIZER, *(name for name in files if name in known or name.endswith(f"/{CONFIG}"))]


def read_encoder(name: str, revision: str | None, folder: Path, files: Sequence[str]) -> Encoder:
    """`files` are all of the model's. Only its `settings_files` need be in `folder` so far."""
    present = settings_files(files)

    def read(file: str) -> Any:
        return json.loads((folder / file).read_text("utf-8")) if file in present else {}

    config, lengths = read(CONFIG), read(LENGTH)
    graph = next((graph for graph in GRAPHS if graph in files), None)
    odd = [name for name, values in BERT_SETTINGS.items() if config.get(name) not in values]
    if odd and graph is None:
        raise Unusable(
            "Only a plain BERT, RoBERTa or MPNet model can be run without an ONNX file, and its "
            f"{odd[0]} is {config.get(odd[0])!r}. Use a copy that has been exported to ONNX."
        )
    pooling_folder, layers = _modules(read(MODULES)) if MODULES in files else (None, [])
    dense = [f"{one}/{file}" for one in layers if one != NORMALIZE for file in (CONFIG, WEIGHTS)]
    pooling_file = f"{pooling_folder or '1_Pooling'}/{CONFIG}"
    for file in dense + [pooling_file] * bool(pooling_folder):
        if file not in files:
            raise Unusable(f"Its {MODULES} calls for {file}, which it lacks.")
    pooling = read(pooling_file)
    if pooling and not odd and WEIGHTS in files:
        graph = None  # one written from the weights is faster

    follows_padding = config.get("model_type") in POSITIONS_FOLLOW_PADDING
    first_position = config.get("pad_token_id", 1) + 1 if follows_padding else 0
    limits = [lengths.get("max_seq_length") or read(TOKENIZER_CONFIG).get("model_max_length")]
    if (positions := config.get("max_position_embeddings", 0)) > 0:
        limits.append(positions - first_position)
    card = (folder / CARD).read_text("utf-8", "replace") if CARD in present else ""
    names = [name, str(config.get("_name_or_path")), *re.findall(r"(?m)^# .*", card)[:1]]
    network = [*external_data(graph, files), graph] if graph else [CONFIG, WEIGHTS]
    return Encoder(
        name,
        revision,
        (TOKENIZER, *dense, *network),
        prefix=_prefix(read(USAGE), " ".join(names)),
        lower_case=bool(lengths.get("do_lower_case")),
        most_tokens=int(min(MOST_TOKENS, min(filter(None, limits), default=Encoder.most_tokens))),
        first_position=first_position,
        pooling=_pooling_modes(pooling) if pooling else (),
        pools_prefix=pooling.get("include_prompt", True),
        layers=tuple(layers),
        width=read(USAGE).get("truncate_dim"),
    )


def _modules(modules: list[dict[str, str]]) -> tuple[str, list[str]]:
    """The pooling's subfolder, and the layers after it."""
    kinds = [re.sub(r"^sentence_transformers\..*\.", "", module["type"]) for module in modules]
    if kinds[:2] != ["Transformer", "Pooling"] or {*kinds[2:]} - {"Dense", "Normalize"}:
        raise Unusable(
            f"Its modules are {', '.join(kinds)}. nextlabel runs Transformer and Pooling, followed "
            "by any number of Dense and Normalize."
        )
    later = zip(kinds[2:], modules[2:], strict=True)
    layers = [module["path"] if kind == "Dense" else NORMALIZE for kind, module in later]
    return modules[1]["path"], layers


def _pooling_modes(config: dict[str, Any]) -> tuple[str, ...]:
    flagged = [
        POOLING_FLAGS.get(flag, flag)
        for flag in POOLING_FLAGS | {key.removeprefix("pooling_mode_"): "" for key in config}
        if config.get(f"pooling_mode_{flag}")
    ]
    given = config.get("pooling_mode") or flagged or "mean"
    modes = (given,) if isinstance(given, str) else tuple(given)
    if unknown := [mode for mode in modes if mode not in POOLINGS]:
        raise Unusable(f"nextlabel does not know its pooling, {unknown[0]!r}.")
    return modes


def _prefix(config: dict[str, Any], names: str) -> str:
    prompts = {name.lower(): prompt for name, prompt in (config.get("prompts") or {}).items()}
    if default := config.get("default_prompt_name"):
        return prompts[default.lower()]
    by_family = (prefix for family, prefix in PREFIXES.items() if re.search(family, names.lower()))
    return prompts.get("classification") or next(by_family, "")
