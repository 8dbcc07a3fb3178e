"""Writes a trained network as plain tensors, in the form that `predictors/builtin/network.py` reads."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer

from ooc_stream.predictors.builtin import CATEGORIES, WINDOW
from ooc_stream.predictors.builtin.network import WORDS
from training.groups import GROUPS
from training.network import Network

_CONFIG = ("model_type", "num_hidden_layers", "num_attention_heads", "layer_norm_eps")


def export(network: Network, file: Path, head: dict[str, np.ndarray] | None = None) -> None:
    """`head` replaces or adds to the arrays of the last layer."""
    encoder = network.encoder
    tensors = {f"head.{name}": weight.numpy() for name, weight in network.head.state_dict().items()}
    tensors["head.leaning"] = np.zeros((len(CATEGORIES), len(GROUPS)), np.float32)
    tensors |= {f"head.{name}": array.astype(np.float32) for name, array in (head or {}).items()}
    for name, weight in network.bert.named_parameters():
        array = weight.detach().numpy()
        if name.startswith("embeddings") and encoder.trains_words:
            tensors[name] = array[:WINDOW] if "position" in name else array
        elif weight.requires_grad:
            # The same seven bits that the runtime uses, so that it rounds nothing a second time.
            tensors |= _rounded(name, array, 63) if array.ndim == 2 else {name: array}
    words = network.words.weight.detach().numpy()
    if encoder.trains_words:
        tensors |= _rounded(WORDS, words, 127)
        Tokenizer.from_file(encoder.file("tokenizer.json")).save(str(file.with_suffix(".tokenizer.json")), pretty=False)
    else:
        tensors["markers"] = words[-2:]
    config = {name: getattr(network.bert.config, name) for name in _CONFIG}
    described = {"name": encoder.name, "revision": encoder.revision, "config": config}
    save_file(
        {name: np.ascontiguousarray(array) for name, array in tensors.items()}, file, {"encoder": json.dumps(described)}
    )


def _rounded(name: str, matrix: np.ndarray, steps: int) -> dict[str, np.ndarray]:
    scale = np.maximum(abs(matrix).max(1, keepdims=True) / steps, 1e-12)
    return {name: np.round(matrix / scale).astype(np.int8), f"{name}.scale": scale}
