"""Chooses what runs a model, and loads it. No code from the model's repository is ever run."""

import os
import re
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ooc_stream.clients.cores import threads
from ooc_stream.errors import SetupError
from ooc_stream.predictors import hub
from ooc_stream.predictors.hf.session import FEATURES, Arrays, Session

Forward = Callable[[Arrays], Arrays]
"""From a tokenizer's arrays to logits and hidden states, as far as the model gives them.

`kept` says of how many tokens the state is wanted, which a runtime may ignore.
"""

LESS_MEMORY = "give the process more memory, or choose a smaller model"

_ONNX_FILES = ("model.onnx", "onnx/model.onnx")
_ROUNDED = re.compile(r"quant|int8|fp16|q4|q8|bnb")
_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_PROCESS_BYTES = 200 << 20


def find(name: str, int8: bool) -> tuple[hub.Files, Any, Any]:
    """The model's files, configuration and tokenizer."""
    # Read as the library is imported.
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    import transformers

    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    files = hub.gather(name, partial(_choose, name, int8))
    config, tokenizer = (_read(name, files.folder, part) for part in ("AutoConfig", "AutoTokenizer"))
    # Given no vocabulary, transformers makes a tokenizer that reads every word as unknown.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise SetupError(f"{name!r} has no tokenizer; put the model's tokenizer.json beside its config.json")
    if not files.weights:
        raise _no_weights(name, files.folder, config, int8)
    return files, config, tokenizer


def load(name: str, files: hub.Files, config: Any, classifies: bool, int8: bool = False) -> Forward:
    """An ONNX file if one was chosen, else PyTorch on a GPU, else the lightest runtime that can."""
    from safetensors.numpy import load_file

    from ooc_stream.predictors.hf import bert

    _require_room(name, files.weights, copies=3 if int8 else 2)
    if (first := files.weights[0]).suffix == ".onnx":
        return Session(first, padding=getattr(config, "pad_token_id", None) or 0)
    if first.suffix == ".safetensors" and bert.fits(config) and (int8 or not (find_spec("torch") and _gpu())):
        stored = {key: array for file in files.weights for key, array in load_file(file).items()}
        try:
            return Session(*bert.assemble(config, stored, classifies, int8))
        except KeyError:
            raise _untrained(name) from None
    return _torch(name, files.folder, classifies)


def _read(name: str, folder: Path, part: str) -> Any:
    import transformers

    if not (folder / "config.json").is_file():
        raise SetupError(f"{name!r} has no config.json; name the folder that holds it, the tokenizer and the weights")
    try:
        return getattr(transformers, part).from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError):
        raise SetupError(
            f"transformers cannot read the configuration or tokenizer of {name!r}; check that the files are whole, or "
            "upgrade it. A model that brings its own code is never run: call it from a classifier function instead"
        ) from None


def _choose(name: str, int8: bool, folder: Path, names: Collection[str]) -> list[str]:
    """An export in the user's own folder goes first. One on the hub may be older than the weights, and goes last."""
    from ooc_stream.predictors.hf import bert

    assembled = hub.checkpoint(folder, names) if bert.fits(_read(name, folder, "AutoConfig")) else []
    if int8:
        return assembled
    exports = sorted(
        (file for file in names if re.fullmatch(r"(?:onnx/)?[^/]+\.onnx", file)),
        key=lambda file: (file not in _ONNX_FILES, bool(_ROUNDED.search(file)), "quantized" not in file, file),
    )
    # A large export keeps its weights in files beside it, whose names start with its own.
    exported = sorted(file for file in names if exports and file.startswith(exports[0]))
    if exports and folder == Path(name).expanduser() and (exports[0] in _ONNX_FILES or "/" not in exports[0]):
        return exported
    if not find_spec("torch"):
        return assembled or exported
    return hub.checkpoint(folder, names) or exported or hub.torch_checkpoint(folder, names)


def _no_weights(name: str, folder: Path, config: Any, int8: bool) -> SetupError:
    from ooc_stream.predictors.hf import bert

    if int8:
        families = ", ".join(bert.FAMILIES)
        return SetupError(f'int8 needs the model.safetensors of one of {families}; set precision = "float32"')
    held = [file.name for file in folder.iterdir()]
    on_hub = folder != Path(name).expanduser()
    if not find_spec("torch") and (on_hub or hub.torch_checkpoint(folder, held)):
        cause = "has no model.safetensors" if bert.fits(config) else f"is a {config.model_type} model"
        return SetupError(
            f'{name!r} {cause}, so it needs PyTorch; in the checkout, run pip install ".[hf]", '
            "or name a folder with its ONNX export"
        )
    if index := next((file for file in held if file.endswith(".index.json")), None):
        return SetupError(f"{name!r} lacks some of the files that its {index} lists; copy them all")
    return SetupError(f"{name!r} has no weights; it needs model.safetensors, pytorch_model.bin or an .onnx file")


def _require_room(name: str, weights: list[Path], copies: int) -> None:
    """A container that outgrows its memory is killed without a word, so this looks first."""
    needed = copies * sum(file.stat().st_size for file in weights) + _PROCESS_BYTES
    for limit in _MEMORY_LIMITS:
        with suppress(OSError, ValueError):
            if (room := int(Path(limit).read_text())) < needed:
                raise SetupError(
                    f"{name!r} needs over {needed >> 20} MiB to load, and the limit is {room >> 20}; {LESS_MEMORY}"
                )


def _gpu() -> Any:
    import torch

    return torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None


def _torch(name: str, folder: Path, classifies: bool) -> Forward:
    import torch
    import transformers

    torch.set_num_threads(min(torch.get_num_threads(), threads()))
    kind = transformers.AutoModelForSequenceClassification if classifies else transformers.AutoModel
    model, report = kind.from_pretrained(folder, dtype=torch.float32, trust_remote_code=False, output_loading_info=True)
    # transformers fills in missing weights at random.
    if classifies and report["missing_keys"]:
        raise _untrained(name)
    model.to(_gpu() or "cpu").eval()

    def forward(batch: Arrays) -> Arrays:
        with torch.inference_mode():
            given = {key: torch.from_numpy(array).to(model.device) for key, array in batch.items() if key != "kept"}
            found = model(**given, output_hidden_states=True)
        states = found.get("hidden_states") or found["decoder_hidden_states"]
        outputs = {"last_hidden_state": states[-1]}
        if classifies:
            alike = [state for state in states if state.shape == states[-1].shape]
            outputs = {"logits": found.logits, FEATURES: sum(alike) / len(alike)}
        return {key: tensor.cpu().numpy() for key, tensor in outputs.items()}

    return forward


def _untrained(name: str) -> SetupError:
    return SetupError(f"{name!r} lacks some of a text classifier's weights; name a model that was trained as one")
