"""The embedded model, run by transformers. Importing this needs no torch; the first call loads it."""

import asyncio
import re
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from ooc_stream.clients.cores import threads
from ooc_stream.clients.model import Reply, Request
from ooc_stream.errors import OocError, SetupError
from ooc_stream.logs import whereabouts
from ooc_stream.messages.reasons import Cause
from ooc_stream.settings.model import ModelSettings

# A token's keys and values take 384 KiB with the default model in float32, so a batch holds 1.5 GiB at most.
_BATCH_TOKENS = 4096
# Leaves out tokens that are 20 times less likely than the best, which derail a small model, and no others.
_SAMPLING = {"min_p": 0.05, "top_k": 0, "top_p": 1.0}
# Starts the reply, so that a choice comes next, spelt with a leading space as it is in the prompt.
_LEAD_IN = "Answer:"


class LocalModel:
    """One thread owns the weights. The requests that arrive during one batch make up the next."""

    def __init__(self, settings: ModelSettings, folder: Path) -> None:
        """`folder` holds the model's files."""
        self.name = settings.local_model
        self._settings, self._folder = settings, folder
        self._inbox: SimpleQueue[tuple[Request, Future[Reply]] | None] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._loaded = self._closing = False
        self._open: set[Future[Reply]] = set()
        self._ended: Future[OocError] = Future()

    async def complete(self, request: Request) -> Reply:
        if self._thread is None:
            # A daemon, so that Ctrl-C need not wait for the weights to load.
            self._thread = threading.Thread(target=self._serve, name="local-model", daemon=True)
            self._thread.start()
        future: Future[Reply] = Future()
        self._open.add(future)
        try:
            if self._ended.done():
                raise self._ended.result()
            self._inbox.put((request, future))
            return await asyncio.wrap_future(future)
        finally:
            self._open.discard(future)

    async def close(self) -> None:
        """Waits for the step in hand, since torch aborts a process that exits during one, but not for the loading."""
        self._closing = True
        self._inbox.put(None)
        if self._thread and self._loaded:
            await asyncio.to_thread(self._thread.join)

    def _serve(self) -> None:
        ending: OocError = SetupError("the local model has been closed")
        try:
            self._work()
        except SetupError as error:
            ending = error
        except Exception as error:
            ending = SetupError(f"the local model failed with {whereabouts(error)}; check memory and model.local_model")
        # In this order, a request either sees the ending or is among those that are open.
        self._ended.set_result(ending)
        for future in self._open.copy():
            if not future.done() and future.set_running_or_notify_cancel():
                future.set_exception(ending)

    def _work(self) -> None:
        weights = _Weights(self._settings, self._folder)
        self._loaded = True
        rows: list[_Row] = []
        while not self._closing:
            if rows and self._inbox.empty():
                weights.write(_next_batch(rows), lambda: self._closing)
            elif (job := self._inbox.get()) and not job[1].done():
                request, future = job
                if request.choices:
                    _answer(future, weights.choose(request))
                elif row := weights.row(request, future):
                    rows.append(row)
                else:
                    _answer(future, Reply(void="too_long"))
            rows = [row for row in rows if not row.future.done()]


class _Row(NamedTuple):
    prompt: list[int]
    cap: int
    temperature: float
    future: Future[Reply]


def _next_batch(rows: list[_Row]) -> list[_Row]:
    """The oldest row, and as many of those that are sampled like it as fit, once padded."""
    batch = [row for row in rows if row.temperature == rows[0].temperature][:64]
    while (
        batch[1:]
        and len(batch) * (max(len(row.prompt) for row in batch) + max(row.cap for row in batch)) > _BATCH_TOKENS
    ):
        batch.pop()
    return batch


class _Weights:
    def __init__(self, settings: ModelSettings, folder: Path) -> None:
        self._torch, self._tokenizer, self._model = _load(settings.local_model, folder)
        limit = self._model.config.get_text_config().max_position_embeddings
        self._context = min(limit, settings.context_tokens or limit)
        ends = self._model.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}
        controls = [token for token in self._tokenizer.get_added_vocab() if len(token.strip()) > 1]
        self._control = re.compile(f"(?={'|'.join(map(re.escape, controls)) or '(?!)'}).", re.DOTALL)

    def row(self, request: Request, future: Future[Reply]) -> _Row | None:
        prompt = self._prompt(request)
        cap = min(request.max_tokens, self._context - len(prompt))
        return _Row(prompt, cap, request.temperature, future) if cap > 0 else None

    def write(self, rows: list[_Row], closing: Callable[[], bool]) -> None:
        """Answers each row as soon as it ends, and drops one whose caller has left."""
        padded = self._tokenizer.pad({"input_ids": [row.prompt for row in rows]}, return_tensors="pt")
        start, temperature = padded["input_ids"].shape[1], rows[0].temperature

        def ended(tokens: Any, *_: Any, **__: Any) -> Any:
            for row, written in zip(rows, tokens[:, start:].tolist(), strict=True):
                if not row.future.done() and (written[-1] in self._ends or len(written) == row.cap):
                    text = self._tokenizer.decode(written[:-1]).strip()
                    ended = written[-1] in self._ends
                    void: Cause | None = "cut_off" if not ended else None if text else "empty"
                    _answer(
                        row.future, Reply(text, void, prompt_tokens=len(row.prompt), completion_tokens=len(written))
                    )
            return self._torch.tensor([row.future.done() or closing() for row in rows], device=tokens.device)

        self._model.generate(
            **padded.to(self._model.device),
            **({"do_sample": True, "temperature": temperature} | _SAMPLING if temperature else {"do_sample": False}),
            repetition_penalty=1.0,
            max_new_tokens=max(row.cap for row in rows),
            stopping_criteria=[ended],
        )

    def choose(self, request: Request) -> Reply:
        """Scores each choice by the shortest start of it that no other choice shares: mostly its first token."""
        prompt = self._prompt(request) + self._tokens(_LEAD_IN)
        spellings = {
            choice: [(*self._tokens(f" {way}"), self._tokenizer.eos_token_id) for way in {choice, choice.capitalize()}]
            for choice in request.choices
        }
        if len(prompt) + max(len(way) for ways in spellings.values() for way in ways) > self._context:
            return Reply(void="too_long")

        @cache
        def next_after(*tokens: int) -> Any:
            with self._torch.inference_mode():
                read = self._torch.tensor([[*prompt, *tokens]], device=self._model.device)
                return self._model(read, use_cache=False, logits_to_keep=1).logits[0, -1].double().softmax(-1)

        def chance(stem: Sequence[int]) -> float:
            return float(next_after(*stem[:-1])[stem[-1]]) * chance(stem[:-1]) if stem else 1.0

        chances = {}
        for choice, ways in spellings.items():
            rivals = [way for other, theirs in spellings.items() if other != choice for way in theirs]
            stems = {way[: 1 + max((_common_length(way, rival) for rival in rivals), default=0)] for way in ways}
            chances[choice] = sum(map(chance, stems))
        ranked = sorted(
            ((choice, own / sum(chances.values())) for choice, own in chances.items()), key=lambda pair: -pair[1]
        )
        best = [choice for choice, share in ranked if share == ranked[0][1]]
        # A tie names each choice, so that it is read as no answer and not as the first.
        return Reply(" or ".join(best), first_tokens=tuple(ranked), prompt_tokens=len(prompt), completion_tokens=1)

    def _prompt(self, request: Request) -> list[int]:
        # A zero-width space inside a control token's spelling leaves it as plain text.
        messages = [turn | {"content": self._control.sub("\\g<0>\u200b", turn["content"])} for turn in request.messages]
        return self._tokens(
            self._tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, tokenize=False, enable_thinking=False
            )
        )

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))


def _common_length(one: Sequence[int], other: Sequence[int]) -> int:
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def require_extra() -> None:
    if not (find_spec("torch") and find_spec("transformers")):
        raise SetupError('the local model needs an extra; in the checkout, run pip install ".[local]"')


def _load(name: str, folder: Path) -> tuple[Any, Any, Any]:
    import torch
    import transformers

    torch.set_num_threads(min(torch.get_num_threads(), threads()))
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    # bfloat16 only where it is native; emulated, it is slower than float32.
    gpu = torch.cuda.is_available()
    native = torch.cuda.is_bf16_supported(including_emulation=False) if gpu else torch.cpu._is_avx512_bf16_supported()
    dtype = torch.bfloat16 if native else torch.float32
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, padding_side="left", trust_remote_code=False)
        model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, trust_remote_code=False)
    except (OSError, ValueError):
        raise SetupError(
            f"cannot load {name!r}; set model.local_model to a model's folder, or to a Hugging Face name within reach"
        ) from None
    if not tokenizer.chat_template:
        raise SetupError(f"{name!r} is not a chat model; set model.local_model to one that has a chat template")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return torch, tokenizer, model.to("cuda" if gpu else "cpu").eval()


def _answer(future: Future[Reply], reply: Reply) -> None:
    if future.set_running_or_notify_cancel():
        future.set_result(reply)
