"""Runs a graph on ONNX Runtime, whatever its inputs are called and whether or not their shape is fixed."""

import os
from pathlib import Path

import numpy as np

from ooc_stream.clients.cores import threads
from ooc_stream.errors import SetupError

Arrays = dict[str, np.ndarray]

FEATURES = "mean_hidden_state"
"""The mean over all layers, which tells topics apart better than a classifier's last layer does."""

_INPUTS = {name: name for name in ("input_ids", "attention_mask", "token_type_ids", "inputs_embeds", "kept")} | {
    "input_mask": "attention_mask",
    "segment_ids": "token_type_ids",
}
_TYPES = {"tensor(int32)": np.int32, "tensor(int64)": np.int64, "tensor(float)": np.float32, "tensor(bool)": np.bool_}


class Session:
    def __init__(self, model: Path | bytes, weights: Arrays | None = None, padding: int = 0) -> None:
        """`weights` are those that the graph keeps outside. `padding` is the token that fills up a fixed length."""
        # Read as it is imported. ONNX Runtime would else report its use to its makers.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = threads()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(array) for name, array in (weights or {}).items()}
        if values:
            options.add_external_initializers(list(values), list(values.values()))
        wanted = ("CUDAExecutionProvider", "CPUExecutionProvider")
        providers = [name for name in wanted if name in onnxruntime.get_available_providers()]
        # On a processor, the fused operator takes six times as long as the sums and the norm that it replaces.
        slower = ["SkipLayerNormFusion"] if providers == ["CPUExecutionProvider"] else []
        self._session = onnxruntime.InferenceSession(
            model, options, providers, enable_fallback=False, disabled_optimizers=slower
        )
        inputs = self._session.get_inputs()
        if unknown := [each.name for each in inputs if each.name not in _INPUTS]:
            raise SetupError(
                f"the ONNX export takes an input called {unknown[0]!r}; export it with the inputs input_ids, "
                "attention_mask and, if it has them, token_type_ids"
            )
        self._types, self._padding = {each.name: _TYPES.get(each.type) for each in inputs}, padding
        self._outputs = [each.name for each in self._session.get_outputs()]
        shape = next(each.shape for each in inputs if each.name == "input_ids") or (None, None)
        self._rows, length = (size if isinstance(size, int) else None for size in shape)
        self.length: int | None = length
        """How many tokens it takes, if the export fixed that."""
        self.masks = any(_INPUTS[name] == "attention_mask" for name in self._types)
        """Whether it can be told to ignore padding."""

    def __call__(self, batch: Arrays) -> Arrays:
        """From a tokenizer's arrays to the graph's outputs by name."""
        batch = {"token_type_ids": np.zeros_like(batch["input_ids"])} | batch
        if not (self._rows or self.length):
            return self._run(batch)
        texts, tokens = batch["input_ids"].shape
        step = self._rows or texts
        room = (0, -texts % step), (0, (self.length or tokens) - tokens)
        filled = {
            name: np.pad(array, room, constant_values=self._padding if name == "input_ids" else 0)
            for name, array in batch.items()
            if array.ndim == 2
        }
        parts = [self._run({name: filled[name][at : at + step] for name in filled}) for at in range(0, texts, step)]
        found = {name: np.concatenate([part[name] for part in parts])[:texts] for name in parts[0]}
        return {name: array[:, :tokens] if array.ndim == 3 else array for name, array in found.items()}

    def _run(self, batch: Arrays) -> Arrays:
        given = {name: batch[_INPUTS[name]].astype(kind) for name, kind in self._types.items()}
        return dict(zip(self._outputs, self._session.run(None, given), strict=True))
