"""Wires the weights of a BERT-like model to ONNX Runtime's own operators.

Exporting a model to ONNX takes PyTorch, which is fifty times the download of everything else here. The families below
differ only in what they call their weights and in their last step, and most moderation classifiers belong to them.
"""

from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper

from ooc_stream.predictors.hf.session import FEATURES

Weights = dict[str, np.ndarray]

_INPUTS = {"input_ids": ["texts", "tokens"], "attention_mask": ["texts", "tokens"], "kept": [1]}
_WORDS = "embeddings.word_embeddings.weight"
_UINT8_ZERO = helper.make_tensor("zero", TensorProto.UINT8, [], [128])


class Layer(NamedTuple):
    """The names of a layer's parts in a checkpoint."""

    prefix: str
    attention: tuple[str, str, str]
    """Query, key and value."""
    merge: str
    merge_norm: str
    widen: str
    narrow: str
    narrow_norm: str


class Family(NamedTuple):
    layer: Layer
    head: tuple[str, str, str]
    """A dense layer, its activation, and the dense layer that gives the logits."""
    positions_follow_padding: bool = False
    """Whether positions count from the padding token's id, and not from 0."""


_BERT = Layer(
    "encoder.layer",
    ("attention.self.query", "attention.self.key", "attention.self.value"),
    *("attention.output.dense", "attention.output.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm"),
)
_DISTILBERT = Layer(
    "transformer.layer",
    ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
    *("attention.out_lin", "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
)
_ROBERTA = Family(_BERT, ("classifier.dense", "Tanh", "classifier.out_proj"), positions_follow_padding=True)

# From transformers' models/NAME/modeling_NAME.py.
FAMILIES = {
    "bert": Family(_BERT, ("pooler.dense", "Tanh", "classifier")),
    "distilbert": Family(_DISTILBERT, ("pre_classifier", "Relu", "classifier")),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
}


def fits(config: Any) -> bool:
    """Whether the model is of a known family, with none of the options that change its arithmetic."""
    usual = {"hidden_act": "gelu", "activation": "gelu", "position_embedding_type": "absolute", "is_decoder": False}
    unquantized = not getattr(config, "quantization_config", None)
    return (
        config.model_type in FAMILIES
        and unquantized
        and all(getattr(config, *pair) == pair[1] for pair in usual.items())
    )


def assemble(config: Any, checkpoint: Weights, classifies: bool, int8: bool = False) -> tuple[bytes, Weights]:
    """The graph, and the weights that it refers to. Raises `KeyError` if the checkpoint lacks one.

    `checkpoint` has the stored arrays by name. It is emptied, so that each is freed once it has been copied.

    Beside a tokenizer's arrays it takes `kept`: for how many tokens the last layer is computed. Logits need only one.
    If the checkpoint has no table of words, it also takes their vectors, as `inputs_embeds`.
    """
    family = FAMILIES[config.model_type]
    graph = _Graph(checkpoint, getattr(config, "layer_norm_eps", 1e-12), int8)
    hidden = graph.embeddings(config.pad_token_id if family.positions_follow_padding else None)
    mask = graph.node("Cast", "attention_mask", to=TensorProto.INT32)
    states = []
    for number in range(config.num_hidden_layers):
        states.append(graph.first_tokens(hidden, "kept"))
        asking = states[-1] if number == config.num_hidden_layers - 1 else hidden
        hidden = graph.layer(family.layer, number, asking, hidden, mask, config.num_attention_heads)
    outputs = {"last_hidden_state": hidden}
    if classifies:
        outputs[FEATURES] = graph.node("Mean", *states, hidden)
        dense, activation, last = family.head
        first_token = graph.node("Gather", hidden, graph.number(0), axis=1)
        outputs["logits"] = graph.dense(last, graph.node(activation, graph.dense(dense, first_token)))
    return graph.finish(outputs), graph.weights


class _Graph:
    """Each method adds nodes or a weight, and returns the name of the result."""

    def __init__(self, checkpoint: Weights, epsilon: float, int8: bool) -> None:
        self._stored = {_plain(name): array for name, array in checkpoint.items()}
        checkpoint.clear()
        self._epsilon, self._int8, self._embedded = epsilon, int8, _WORDS not in self._stored
        self._nodes: list[Any] = []
        self.weights: Weights = {}

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        domain, _, operator = operator.rpartition(".")
        result = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [result], result, domain=domain, **attributes))
        return result

    def number(self, value: int) -> str:
        return self.node("Constant", value_int=value)

    def weight(self, *names: str, turned: bool = False) -> str:
        """Several are joined into one. PyTorch keeps a dense layer's matrix turned."""
        joined = np.concatenate([self._stored.pop(name) for name in names])
        self.weights[names[0]] = np.ascontiguousarray(joined.T if turned else joined, dtype=np.float32)
        return names[0]

    def dense(self, name: str, source: str) -> str:
        return self.node("Gemm", source, self.weight(f"{name}.weight"), self.weight(f"{name}.bias"), transB=1)

    def first_tokens(self, hidden: str, count: str) -> str:
        start, axis = (self.node("Constant", value_ints=[value]) for value in (0, 1))
        return self.node("Slice", hidden, start, count, axis)

    def embeddings(self, padding: int | None) -> str:
        counted = "attention_mask"
        if padding is not None:
            is_text = self.node("Not", self.node("Equal", "input_ids", self.number(padding)))
            counted = self.node("Cast", is_text, to=TensorProto.INT64)
        count = self.node("CumSum", counted, self.number(1))
        if padding is None:
            positions = self.node("Sub", count, self.number(1))
        else:
            positions = self.node("Add", self.node("Mul", count, counted), self.number(padding))
        total = "inputs_embeds" if self._embedded else self.node("Gather", self.weight(_WORDS), "input_ids")
        if (types := "embeddings.token_type_embeddings.weight") in self._stored:
            total = self.node("Add", total, self.node("Gather", self.weight(types), self.number(0)))
        placed = self.node("Gather", self.weight("embeddings.position_embeddings.weight"), positions)
        return self._norm("embeddings.LayerNorm", total, placed)

    def layer(self, names: Layer, number: int, asking: str, hidden: str, mask: str, heads: int) -> str:
        """The new state of the tokens in `asking`, which attend to all of `hidden`."""
        at = f"{names.prefix}.{number}."
        query, key, value = map(self._product, (at + name for name in names.attention), (asking, hidden, hidden))
        bias = self.weight(*(f"{at}{name}.bias" for name in names.attention))
        attended = self.node("com.microsoft.MultiHeadAttention", query, key, value, bias, mask, num_heads=heads)
        merged = self._product(at + names.merge, attended)
        hidden = self._norm(at + names.merge_norm, merged, asking, self.weight(f"{at}{names.merge}.bias"))
        wide = self._product(at + names.widen, hidden)
        wide = self.node("com.microsoft.BiasGelu", wide, self.weight(f"{at}{names.widen}.bias"))
        narrow = self._product(at + names.narrow, wide)
        return self._norm(at + names.narrow_norm, narrow, hidden, self.weight(f"{at}{names.narrow}.bias"))

    def _product(self, name: str, source: str) -> str:
        matrix = self.weight(f"{name}.weight", turned=True)
        if not self._int8:
            return self.node("MatMul", source, matrix)
        # Seven bits, since AVX2 adds pairs of products in 16 bits, which eight would overflow.
        self.weights[f"{name}.scale"] = scale = np.maximum(abs(self.weights[matrix]).max(0) / 63, 1e-12)
        self.weights[matrix] = np.round(self.weights[matrix] / scale).astype(np.int8)
        # Each token is rounded on a scale of its own, so a text's score does not depend on the others in its batch.
        high, low = (self.node(extreme, source, axes=[-1]) for extreme in ("ReduceMax", "ReduceMin"))
        largest = self.node("Max", high, self.node("Neg", low), self.node("Constant", value_float=1e-12))
        step, zero = self.node("Constant", value_float=1 / 127), self.node("Constant", value=_UINT8_ZERO)
        rounded = self.node("QuantizeLinear", self.node("Mul", source, self.node("Reciprocal", largest)), step, zero)
        product = self.node("com.microsoft.MatMulIntegerToFloat", rounded, matrix, step, f"{name}.scale", zero)
        return self.node("Mul", product, largest)

    def _norm(self, name: str, *terms: str) -> str:
        """Of the sum of all."""
        scale, shift = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        total = reduce(partial(self.node, "Add"), terms)
        return self.node("LayerNormalization", total, scale, shift, epsilon=self._epsilon)

    def finish(self, outputs: dict[str, str]) -> bytes:
        # The weights stay outside the graph, which saves a copy of them and has no limit of 2 GB.
        outside: dict[str, Any] = {
            "data_location": TensorProto.EXTERNAL,
            "external_data": [{"key": "location", "value": "memory"}],
        }
        graph = helper.make_graph(
            self._nodes + [helper.make_node("Identity", [result], [name]) for name, result in outputs.items()],
            "bert",
            [helper.make_tensor_value_info(name, TensorProto.INT64, shape) for name, shape in _INPUTS.items()]
            + [helper.make_tensor_value_info("inputs_embeds", TensorProto.FLOAT, None)] * self._embedded,
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            [
                TensorProto(
                    name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype), **outside
                )
                for name, array in self.weights.items()
            ],
        )
        versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString())


def _plain(name: str) -> str:
    """Without the model's own prefix, and without TensorFlow's names, which old checkpoints keep."""
    name = name.removeprefix("bert.").removeprefix("distilbert.").removeprefix("roberta.")
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
