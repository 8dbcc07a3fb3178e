"""Runs one of the built-in model's two encoders, from tokens to the state that its last layer reads.

A file of weights holds what training changed. A matrix is stored in int8, with a scale for each row. What training left
alone is read from the public encoder that the file names, of which only the words in use come into memory.
"""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from safetensors import safe_open
from tokenizers import AddedToken, Tokenizer

from ooc_stream.mentions.marking import GROUP, SLUR
from ooc_stream.predictors import hub
from ooc_stream.predictors.builtin import CATEGORIES
from ooc_stream.predictors.hf import bert
from ooc_stream.predictors.hf.session import Session

WORDS = "embeddings.word_embeddings.weight"

_PUBLIC_FILES = ("tokenizer.json", "model.safetensors")
_LUCK, _MOST_WINDOWS = 0.4, 8
"""Among many harmless windows one scores high by chance, so `_LUCK` times the log of their number comes off the logit.
Only so many count, or enough padding would hide anything."""


class Read(NamedTuple):
    logits: np.ndarray
    """One for each category."""
    state: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        return _sigmoid(self.logits)


def pooled(windows: Sequence[Read]) -> Read:
    """A text is as bad as its worst window."""
    if len(windows) == 1:
        return windows[0]
    logits = np.array([window.logits for window in windows])
    luck = _LUCK * np.log(min(len(windows), _MOST_WINDOWS))
    return windows[int(logits.max(1).argmax())]._replace(logits=logits.max(0) - luck)


def with_markers(tokenizer: Tokenizer) -> Tokenizer:
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.add_tokens([AddedToken(marker, normalized=False, lstrip=True) for marker in (GROUP, SLUR)])
    return tokenizer


class Network:
    def __init__(self, file: Path) -> None:
        """Raises `SetupError` if it needs a public encoder that cannot be had."""
        with safe_open(file, "numpy") as opened:
            described, stored = _described(opened), {key: opened.get_tensor(key) for key in opened.offset_keys()}
        self.head = {name.removeprefix("head."): stored.pop(name) for name in list(stored) if name.startswith("head.")}
        self._words: Callable[[np.ndarray], np.ndarray]
        if WORDS in stored:
            words, scales = stored.pop(WORDS), stored.pop(f"{WORDS}.scale")
            self._words = lambda ids: words[ids] * scales[ids]
            vocabulary = file.with_suffix(".tokenizer.json")
        else:
            vocabulary, whole = (hub.fetch(described["name"], name, described["revision"]) for name in _PUBLIC_FILES)
            public: Any = safe_open(whole, "numpy")
            stored |= {name: public.get_tensor(name) for name in {*public.keys()} - {WORDS, *stored}}
            self._public, self._table = public, public.get_slice(WORDS)
            self._markers, self._words = stored.pop("markers"), self._public_words
        self.tokenizer = with_markers(Tokenizer.from_file(str(vocabulary)))
        for name in [name for name in stored if name.endswith(".scale")]:
            stored[name.removesuffix(".scale")] = stored[name.removesuffix(".scale")] * stored.pop(name)
        self._session = Session(*bert.assemble(SimpleNamespace(**described["config"]), stored, False, int8=True))

    @staticmethod
    def is_held(file: Path) -> bool:
        """Whether the public encoder that it needs is on this machine already."""
        with safe_open(file, "numpy") as opened:
            described = _described(opened)
        return all(hub.cached(described["name"], name, described["revision"]) for name in _PUBLIC_FILES)

    def read(self, windows: Sequence[Sequence[int]]) -> list[Read]:
        return self.judged(self.states(windows))

    def judged(self, states: np.ndarray) -> list[Read]:
        # Unlike a matrix product, this sums in one order whatever the batch, so a text always gets the same score.
        outputs = np.einsum("ws,os->wo", states, self.head["weight"]) + self.head["bias"]
        logits, guessed = np.hsplit(outputs, [len(CATEGORIES)])
        # The fairness step. A blinded text still hints at its group, and hate against some groups is harder to see.
        return list(map(Read, logits + np.einsum("wg,cg->wc", _sigmoid(guessed), self.head["leaning"]), states))

    def states(self, windows: Sequence[Sequence[int]]) -> np.ndarray:
        """For each, the mean over its tokens and beside it their maximum, which no harmless padding waters down."""
        lengths = np.array([[len(window)] for window in windows])
        mask = np.arange(lengths.max()) < lengths
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(windows)
        given = {"input_ids": ids, "inputs_embeds": self._words(ids), "attention_mask": mask, "kept": lengths.max(0)}
        hidden = self._session(given)["last_hidden_state"]
        inside = mask[..., None]
        return np.hstack([hidden.mean(1, where=inside), hidden.max(1, where=inside, initial=-np.inf)])

    def _public_words(self, ids: np.ndarray) -> np.ndarray:
        table, first = self._table, self.tokenizer.token_to_id(GROUP)
        used, places = np.unique(ids, return_inverse=True)
        return np.array([table[at] if at < first else self._markers[at - first] for at in used.tolist()])[places]


def _described(opened: Any) -> Any:
    return json.loads(opened.metadata()["encoder"])


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))
