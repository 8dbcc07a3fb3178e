"""Stand-ins for Hugging Face classifiers: ONNX exports that give fixed logits, by whether a text holds "idiot"."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "idiot"]


def stand_in(folder, labels, usual, insulted, *, file="model.onnx", shape=("texts", "tokens"), card="", **config):
    """`usual` and `insulted` are the logits. `shape` may hold numbers, as an export with no dynamic axes has."""
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    constants = {
        "marks": np.float32([[word == "idiot"] for word in WORDS]),
        "usual": np.float32(usual),
        "rise": np.float32(insulted) - np.float32(usual),
    }
    nodes = [
        helper.make_node("Gather", ["marks", "input_ids"], ["marked"]),
        helper.make_node("ReduceMax", ["marked"], ["found"], axes=[1], keepdims=0),
        helper.make_node("Mul", ["found", "rise"], ["risen"]),
        helper.make_node("Add", ["risen", "usual"], ["logits"]),
    ]
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, shape) for name in ("input_ids", "attention_mask")]
    output = helper.make_tensor_value_info("logits", TensorProto.FLOAT, [shape[0], len(labels)])
    stored = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "stand-in", inputs, [output], stored)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), folder / file)
    config |= {"model_type": "bert", "vocab_size": len(WORDS), "id2label": dict(enumerate(labels))}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    if card:
        (folder / "README.md").write_text(f"---\n{card}\n---\n")
    return folder
