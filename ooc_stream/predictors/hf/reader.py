"""Gets texts of any length through a model: in windows, batched by length with those of other items."""

import asyncio
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from ooc_stream.errors import OocError, SetupError
from ooc_stream.logs import whereabouts
from ooc_stream.predictors.batches import Batches, SideThread
from ooc_stream.predictors.hf import runtimes
from ooc_stream.predictors.hf.session import FEATURES, Session
from ooc_stream.predictors.turns import haste

_BATCH_TOKENS = 2048
"""A processor gains nothing from more, and the first answers would wait."""
_HASTY_BATCH_TOKENS = 192
"""A batch cannot be stopped, so a request with a deadline waits for the one that is running."""
_LONGEST_WINDOW = 2048
"""Attention costs the square of this, whatever length the model would take."""
_PASSAGE = 48
"""Tokens, for a text that is too long for one window."""
_WINDOWS_AT_ONCE = 32
"""Of one text, so that a long one takes turns with the others."""
_OUT_OF_MEMORY = ("bad_alloc", "allocate", "out of memory", "failed to map segment", "start new thread")


Window = np.ndarray
"""A row for each token: its id and, if the model takes one, its type."""


Detail = Literal["rough", "logits", "vector"]
"""From the cheapest: logits in int8, logits in float32, and those with the hidden state."""


class _Job(NamedTuple):
    detail: Detail
    window: Window


class Reading(NamedTuple):
    """Of one window. A model may lack either."""

    logits: np.ndarray | None
    vector: np.ndarray | None


class Reader:
    """The model loads in a thread, so that a download stops neither the other stages nor Ctrl-C."""

    config: Any
    tokenizer: Any
    folder: Path
    weights: str
    """A digest of the model's files."""
    sample: Reading
    """Of a greeting."""
    gives_probabilities = False
    """Whether an export has turned its logits into probabilities already."""

    def __init__(self, name: str, seconds: float, classifies: bool, int8: bool = False) -> None:
        self._name, self._classifies, self._int8 = name, classifies, int8
        self._state = FEATURES if classifies else "last_hidden_state"
        self._loading: asyncio.Future[None] | None = None
        lane = partial(Batches, self._read, f"hf:{name}", seconds, runtimes.LESS_MEMORY, self._by_length)
        self._batches, self._long_batches = lane(), lane()

    async def load(self) -> None:
        """Raises `SetupError`."""
        self._loading = self._loading or asyncio.ensure_future(SideThread().run(self._load))
        await asyncio.shield(self._loading)

    async def read(self, text: str, detail: Detail) -> list[Reading]:
        """One for each window. Raises `SetupError` or `Failure`."""
        await self.load()
        windows, readings = await asyncio.to_thread(self._windows, text), []
        for start in range(0, len(windows), _WINDOWS_AT_ONCE):
            jobs = (_Job(detail, window) for window in windows[start : start + _WINDOWS_AT_ONCE])
            readings += await asyncio.gather(*map(self._reading, jobs))
        return readings

    async def _reading(self, job: _Job) -> Reading:
        """One full window can take longer than a short request's deadline, so it runs in a thread beside those."""
        beside = (own := haste.get()) and own.bulky and len(job.window) > _HASTY_BATCH_TOKENS
        return await (self._long_batches if beside else self._batches).result(job)

    def _load(self) -> None:
        try:
            files, self.config, self.tokenizer = runtimes.find(self._name, self._int8)
            self.folder, self.weights = files.folder, files.digest()
            load = partial(runtimes.load, self._name, files, self.config, self._classifies)
            self._forward = load()
            self._rough = load(int8=True) if self._int8 else self._forward
            # Two of RoBERTa's positions are not for text, and some tokenizers state no limit.
            positions = getattr(self.config, "max_position_embeddings", 0)
            limit = self.tokenizer.model_max_length
            self._longest = min(_LONGEST_WINDOW, limit if limit <= positions or positions <= 0 else positions - 2)
            padding = getattr(self.config, "pad_token_id", None)
            self._padding = padding if padding is not None and padding >= 0 else None
            if isinstance(self._forward, Session):
                self._longest = min(self._longest, self._forward.length or self._longest)
                self._padding = self._padding if self._forward.masks else None
            self._inputs = [name for name in ("input_ids", "token_type_ids") if name in self.tokenizer("Hello.")]
            [self.sample] = self._read([_Job("vector", self._windows("Hello.")[0])])
        except OocError:
            raise
        except ModuleNotFoundError:
            raise SetupError(f'hf:{self._name} needs an extra; in the checkout, run pip install ".[hf]"') from None
        except Exception as error:
            if isinstance(error, MemoryError) or any(words in str(error).lower() for words in _OUT_OF_MEMORY):
                raise SetupError(f"there is too little memory for {self._name!r}; {runtimes.LESS_MEMORY}") from None
            raise SetupError(
                f"cannot run {self._name!r} ({whereabouts(error)}); check that its files are whole"
            ) from None
        if self._classifies and np.shape(self.sample.logits) != (self.config.num_labels,):  # type: ignore[arg-type]
            raise SetupError(f"{self._name!r} gives no score for each label of its config.json; name a text classifier")
        if not self._classifies and self.sample.vector is None:
            raise SetupError(f"{self._name!r} gives no hidden state; name a sentence encoder")

    def _windows(self, text: str) -> list[Window]:
        """A text that fits is one window, as transformers reads it."""
        found = self.tokenizer(text, return_special_tokens_mask=True, verbose=False)
        tokens, added = np.column_stack([found[name] for name in self._inputs]), found["special_tokens_mask"]
        if len(tokens) <= self._longest:
            return [tokens]
        start, end = added.index(0), len(added) - added[::-1].index(0)
        opening, body, closing = tokens[:start], tokens[start:end], tokens[end:]
        room = self._longest - len(opening) - len(closing)
        return [np.concatenate([opening, body[span], closing]) for span in _spans(len(body), room)]

    def _by_length(self, jobs: Sequence[_Job]) -> Iterator[list[int]]:
        """Which windows go together, so that little of a batch is padding."""
        batch: list[int] = []
        for detail, length, index in sorted((job.detail, len(job.window), index) for index, job in enumerate(jobs)):
            if batch and (
                self._padding is None
                or detail != jobs[batch[0]].detail
                or length > 1.05 * len(jobs[batch[0]].window) + 1
                or length * (len(batch) + 1) > (_HASTY_BATCH_TOKENS if haste.get() else _BATCH_TOKENS)
            ):
                yield batch
                batch = []
            batch.append(index)
        yield batch

    def _read(self, jobs: list[_Job]) -> list[Reading]:
        detail, windows = jobs[0].detail, [job.window for job in jobs]
        lengths = np.array([[len(window)] for window in windows])
        mask = np.arange(lengths.max()) < lengths
        # A model that reads its last token, as XLNet does, is padded at the start.
        mask = mask[:, ::-1] if getattr(self.config, "summary_type", None) == "last" else mask
        tokens = np.zeros((*mask.shape, len(self._inputs)), dtype=np.int64)
        tokens[..., 0] = self._padding or 0
        tokens[mask] = np.concatenate(windows)
        given = {name: tokens[..., column].copy() for column, name in enumerate(self._inputs)}
        given |= {
            "attention_mask": mask.astype(np.int64),
            "kept": np.array([lengths.max() if detail == "vector" else 1]),
        }
        found = (self._rough if detail == "rough" else self._forward)(given)
        # An export may call its logits anything.
        scored = next((name for name in ("logits", *found) if name in found and found[name].ndim == 2), "")
        self.gives_probabilities = "prob" in scored.lower()
        logits, states = found.get(scored), found.get(self._state) if detail == "vector" else None
        return [
            Reading(None if logits is None else logits[row], None if states is None else states[row, own].mean(0))
            for row, own in enumerate(mask)
        ]


def _spans(length: int, room: int) -> list[slice]:
    """All that transformers would read; then short, overlapping passages; then the end alone.

    One abusive line is lost in a full window: toxic-bert gave one 0.95 among 32 tokens, and 0.02 among 512.
    """
    size = min(room, _PASSAGE)
    step = size * 2 // 3
    passages = (slice(start, start + size) for start in range(0, length - size + step, step))
    return [slice(room), *passages, slice(-size // 2, None)]
