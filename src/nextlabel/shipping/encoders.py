"""A project's encoders as files for a folder."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from nextlabel.features.encoders.encoder import WEIGHTS, Encoder
from nextlabel.features.encoders.hub import folder_of, needed, reading
from nextlabel.features.encoders.networks import written_graph
from nextlabel.features.encoders.text import load_text_model
from nextlabel.features.encoders.transformer import Transformer
from nextlabel.features.images import PATCH, load_image_model
from nextlabel.runner.encoders import TEXT_GRAPH, TOKENS
from nextlabel.shipping.graphs import halved


def text_files(encoder: Encoder) -> tuple[dict[str, bytes], dict[str, Any]]:
    """Its files, and what `TextEncoder` must know."""
    with needed(encoder):
        model = load_text_model(encoder)
        with reading(model.folder):
            graph = written_graph(replace(encoder, bits=8), model.folder)
    about = {
        "name": Path(encoder.name).name if Path(encoder.name).is_absolute() else encoder.name,
        "inputs": model.network.inputs,
        "output": model.network.outputs[0],
        "most_tokens": encoder.most_tokens,
        "prefix": encoder.prefix,
        "lower_case": encoder.lower_case,
        "pooling": encoder.pooling or ["mean"],
        "first_position": encoder.first_position,
        "first_word": model.first_word,
    }
    return {TEXT_GRAPH: graph, TOKENS: model.tokenizer.to_str().encode()}, about


def image_graph(encoder: Encoder, side: int) -> bytes:
    """DINOv2, for images of one size."""
    import torch

    with needed(encoder):
        model, weights = load_image_model(encoder), load_file(folder_of(encoder) / WEIGHTS)
    config, across = model.network.config, side // PATCH
    with torch.inference_mode():  # of a blank image, they are the class token, biases and positions
        blank = torch.zeros(1, 3, side, side, device=model.device)
        start = model.network.embeddings(blank).cpu().numpy()
    graph = Transformer(weights, config.to_dict(), bits=32)
    patches = graph("Reshape", "pixels", [0, across, PATCH, across, PATCH, 3])
    patches = graph("Transpose", patches, perm=[0, 1, 3, 5, 2, 4])
    patches = graph("Reshape", patches, [0, across**2, 3 * PATCH**2])
    kernel = weights["embeddings.patch_embeddings.projection.weight"]
    states = graph.product(patches, kernel.reshape(len(kernel), -1).T)
    states = graph("Add", graph("Pad", states, [0, 1, 0, 0, 0, 0]), start)

    def added(states: str, update: str, name: str) -> str:
        return graph("Add", states, graph("Mul", update, weights[f"{name}.lambda1"]))

    for layer in (f"encoder.layer.{number}" for number in range(config.num_hidden_layers)):
        names = f"{layer}.attention.attention", f"{layer}.attention.output.dense"
        update = graph.attended(graph.norm(states, f"{layer}.norm1"), *names)
        states = added(states, update, f"{layer}.layer_scale1")
        names = f"{layer}.mlp.fc1", f"{layer}.mlp.fc2"
        update = graph.fed_forward(graph.norm(states, f"{layer}.norm2"), *names)
        states = added(states, update, f"{layer}.layer_scale2")
    graph.norm(graph("Gather", states, 0, axis=1), "layernorm", out="embedding")
    return halved(graph.saved({"pixels": (np.float32, 4)}, {"embedding": 2}))
